"""The terms that a regression may need, and cheap screens that point to the promising ones.

A screen scores each of its groups of terms by the sum of squares that the group alone would
explain. Only the best are built.
"""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from itertools import combinations
from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from ...estimators.search.space import distinct
from ...inputs.scaling import mid_ranks, unit_rows
from .basis import Basis
from .edges import Edges, kinks
from .ridges import Ridges, cubic_splines, explained

Score = Callable[[NDArray, NDArray | int], NDArray]  # from gains and their ranks, to -log p
_MOST_INTERVALS, _ROWS_AN_INTERVAL = 256, 3  # of a spline
_POLYNOMIALS = 160  # of all columns together, whose products are screened
_DEGREES = 1, 2, 3, 5, 8, 12  # of a surface, in each of its two columns
_MOST_FOR_TRIPLES = 12  # columns, which have 220 products of three
_MOST_CELLS = 2**27  # of one group of terms: a gigabyte
_NEARLY = 0.75  # the share of a surface's best score at which a lower degree is tried in its place
_PLAIN_GAIN = 16.0  # a squared z score
_CLIP = 3.0  # standard deviations, beyond which polynomials follow the ranks alone


class Candidate(NamedTuple):
    """`surprise` is -log p in the screen, and `penalty` the log of the number of its rivals."""

    surprise: float
    penalty: float
    key: Hashable
    build: Callable[[], NDArray]
    local: bool = False  # whether each stratum gets its own copy


class Dictionary:
    """All the terms in some standardised columns, and the simpler ones in indices of them."""

    def __init__(self, own: NDArray) -> None:
        self._own, (d, n) = own, own.shape
        counts = [2**k for k in range(_MOST_INTERVALS.bit_length()) if _ROWS_AN_INTERVAL << k <= n]
        # Raw values suit polynomials. Ranks suit wiggles in a flat law, normal scores in a bell.
        self._finest = np.array([4, counts[-1], counts[-1]])
        self._kinds = [
            (0, 1),
            (0, 4),
            *((scale, count) for scale in (1, 2) for count in counts[1:]),
        ]
        self._degrees = [
            m for m in _DEGREES if m == 1 or (m * d <= _POLYNOMIALS and 4 * m * m <= n)
        ]
        self._own_places = _places(own)
        ranks = self._own_places[:, 1]
        places = _unit_interval(own.clip(-_CLIP, _CLIP)) + ranks - 1
        self._polynomials = _orthonormal_polynomials(places, self._degrees[-1])
        # Polynomials in ranks have no spikes, so their products are near enough orthogonal to screen.
        level = _orthonormal_polynomials(2 * ranks - 1, self._degrees[-1])
        self._flat = level.reshape(-1, n).astype(np.float32)
        self._flat_sizes = (np.square(self._flat) @ np.square(self._flat).T).clip(1e-3 * n)
        self._edges, self._kinks = Edges(own), unit_rows(kinks(own))
        self._ridges = Ridges(own) if d > 1 else None
        self._oblique = False  # whether both sides have needed an oblique curve
        self._steps = own[:0]  # jumps that were taken, and may now enter products
        self.flattery: dict[Hashable, float] = {}  # by how much a screen has overstated a candidate
        self._spent_on_pairs = np.zeros(d * (d - 1) // 2)
        self.spent = np.zeros(d)  # degrees of freedom on each column's splines

    def use_indices(self, indices: NDArray) -> None:
        self._columns = np.vstack([self._own, indices])
        self._places = np.vstack([self._own_places, _places(indices)])
        self.spent = np.append(self.spent, np.zeros(len(indices)))[: len(self._columns)]

    def candidates(self, targets: NDArray, basis: Basis, score: Score) -> Iterator[Candidate]:
        yield from self._curves(targets, score)
        yield from self._jumps(targets, basis, score)
        yield from self._products(targets, score)
        yield from self._surfaces(targets, score)
        yield from self._oblique_curves(targets, basis, score)
        yield from self._own_curves(targets, basis, score)

    def note_taken(self, candidate: Candidate, rank: int, shared: bool) -> None:
        match candidate.key:
            case "curve", int(column), _:
                self.spent[column] += rank
            case "surface", int(pair), _:
                self._spent_on_pairs[pair] += rank
            case "ridge", *_:
                self._oblique |= shared
            case "jump", *_:
                self._steps = np.vstack([self._steps, unit_rows(candidate.build())])

    def _curves(self, targets: NDArray, score: Score) -> Iterator[Candidate]:
        """For each column, the best scale and number of knots of a cubic spline."""
        d, _, n = self._places.shape
        scales, counts = np.transpose(self._kinds)
        levels = np.log2(self._finest[scales] // counts).astype(int)
        found = explained(
            self._places.reshape(-1, n), np.tile(self._finest, d), levels.max() + 1, targets
        )
        gains, ranks = (part.reshape(d, 3, *part.shape[1:])[:, scales, levels] for part in found)
        surprises = score(gains.transpose(2, 0, 1), _unspent(ranks - 1.5, self.spent))
        for j, best in enumerate(surprises.argmax(axis=1)):
            scale, intervals = self._kinds[best]
            build = partial(cubic_splines, self._places[j, scale], intervals)
            # A column that is known to matter is refined readily: what is left of it is bias.
            penalty = 0 if self.spent[j] and j < len(self._own) else log(2 * d)
            yield Candidate(surprises[j, best], penalty, ("curve", j, best), build)

    def _jumps(self, targets: NDArray, basis: Basis, score: Score) -> Iterator[Candidate]:
        """For each column, the sharpest step; and the best few kinks."""
        edges, d = self._edges, len(self._own)
        places, gains = zip(*(edges.sharpest_jump(j, targets) for j in range(d)), strict=True)
        surprises = score(np.transpose(gains), 1) - len(edges.widths)  # narrow windows flatter
        for j, place in enumerate(places):
            build, penalty = partial(edges.step, j, place), log(d * edges.cuts[j].sum() + 1)
            yield Candidate(surprises[j], penalty, ("jump", j, place), build)
        # Smooth terms absorb most of a kink, so it is judged by what they have left of it.
        left = basis.nobs - np.square(basis.coordinates(self._kinks)).sum(axis=1)
        surprises = score(np.square(targets @ self._kinks.T) / left.clip(1e-4 * basis.nobs), 1)
        for k in np.argsort(-surprises)[:d]:
            yield Candidate(surprises[k], log(len(surprises)), ("kink", k), self._kinks[[k]].copy)

    def _products(self, targets: NDArray, score: Score) -> Iterator[Candidate]:
        """Products of two or three columns: the best few, and all the pairs at once."""
        right, d = np.vstack([self._columns, self._steps]), len(self._own)
        pairs = list(combinations(range(d), 2)) if d <= _MOST_FOR_TRIPLES else []
        left = np.vstack([right, *(right[i] * right[j] for i, j in pairs)])
        sizes = np.square(left) @ np.square(right).T - np.square(left @ right.T) / right.shape[1]
        gains = np.array([np.square(left * target @ right.T) for target in targets])
        gains /= sizes.clip(1e-6 * right.shape[1])
        last = np.array([*range(len(right)), *(j for _, j in pairs)])
        rows, columns = np.nonzero(last[:, None] <= np.arange(len(right)))  # each product once
        surprises = score(gains[:, rows, columns], 1)
        of_two = rows < len(right)
        penalties = np.where(of_two, log(of_two.sum()), log(len(rows)) + 1)
        for k in np.argsort(penalties - surprises)[: 2 * d]:
            build = partial(_multiply, left, rows[[k]], right, columns[[k]])
            yield Candidate(surprises[k], penalties[k], ("product", rows[k], columns[k]), build)
        own = of_two & (columns < d)
        for name, group in ("squares", own & (rows == columns)), ("pairs", own):
            i, j = rows[group], columns[group]
            if d > 1 and len(i) <= min(right.shape[1] / 3, _MOST_CELLS / right.shape[1]):
                # A product that stands out by itself is no reason to take them all.
                faint = gains[:, i, j].clip(max=_PLAIN_GAIN / right.shape[1])
                surprise = float(score(faint.sum(axis=1), len(i)))
                yield Candidate(surprise, 1, name, partial(_multiply, left, i, right, j))

    def _surfaces(self, targets: NDArray, score: Score) -> Iterator[Candidate]:
        """Polynomial surfaces in the best few pairs of columns, and low curves in all at once."""
        d, m, n = self._polynomials.shape
        if d == 1:
            return
        low = self._polynomials[:, :4].reshape(-1, n)
        gains = np.square(targets @ low.T).sum(axis=1) / n
        yield Candidate(float(score(gains, max(len(low) - d, 1))), 1, "curves", low.copy)
        flat, (i, j) = self._flat, np.triu_indices(d, 1)
        sums = np.array([flat * target @ flat.T for target in targets.astype(np.float32)])
        gains = (np.square(sums) / self._flat_sizes).reshape(-1, d, m, d, m).astype(float)
        gains = gains.swapaxes(2, 3)[:, i, j]
        corners = np.subtract(self._degrees, 1)
        gains = gains.cumsum(axis=2).cumsum(axis=3)[..., corners, corners]
        counts = np.cumsum(self._polynomials.any(axis=2), axis=1)[:, corners]
        surprises = score(gains, _unspent(counts[i] * counts[j], self._spent_on_pairs))
        for pair in np.argsort(-surprises.max(axis=1))[:d].tolist():
            penalty = 0 if self._spent_on_pairs[pair] else log(2 * len(i))
            build = partial(self._edges.corner, i[pair], j[pair], targets)
            yield Candidate(surprises[pair, :3].max(), log(len(i) * n), ("corner", pair), build)
            # Correlated columns flatter the high degrees, so the lower ones stand too.
            enough = np.argmax(surprises[pair] >= _NEARLY * surprises[pair].max())
            for k in range(enough + 1):
                build = partial(
                    _surface, *self._polynomials[[i[pair], j[pair]], : self._degrees[k]]
                )
                yield Candidate(surprises[pair, k], penalty, ("surface", pair, k), build)

    def _oblique_curves(self, targets: NDArray, basis: Basis, score: Score) -> Iterator[Candidate]:
        if self._ridges:
            directions, gains = self._ridges.screen(targets)
            surprises = score(gains, Ridges.SCREENED_RANK)
            k = int(surprises.argmax())
            build = partial(self._ridges.terms, directions[k], targets[gains[:, k].argmax()], basis)
            # The direction is fitted to the noise too. But one oblique curve makes more likely.
            penalty = 0 if self._oblique else log(len(directions)) + len(self._own) / 2
            yield Candidate(surprises[k], penalty, ("ridge", k), build)
            ranked = np.argsort(-surprises)
            for k in ranked[distinct(directions[ranked])][:3]:
                build = partial(self._ridges.curve, directions[k])
                yield Candidate(surprises[k], penalty, ("ridge", k, basis.free), build)

    def _own_curves(self, targets: NDArray, basis: Basis, score: Score) -> Iterator[Candidate]:
        """For each column, a slope or a curve of its own in every stratum."""
        if not basis.strata:
            return
        d, degrees = len(self._own), self._degrees[-1]
        most = min(degrees, basis.nobs // len(basis.strata) // 3)
        for j, column in enumerate(self._own):
            terms = np.vstack([column, self._polynomials[j, 1:most]])
            local = basis.within_strata(terms)
            gains = [np.square(c).sum(axis=1) for c in basis.local_coordinates(targets, local)]
            ranks = np.square(local).sum(axis=1).cumsum().clip(1)
            surprises = score(np.cumsum(gains, axis=0).T, ranks)
            best = surprises.argmax()
            build = terms[: best + 1].copy
            yield Candidate(surprises[best], log(d), ("own", j, best), build, local=True)


def _multiply(left: NDArray, i: NDArray, right: NDArray, j: NDArray) -> NDArray:
    return left[i] * right[j]


def _surface(a: NDArray, b: NDArray) -> NDArray:
    return (a[:, None] * b).reshape(-1, a.shape[1])


def _unspent(ranks: NDArray, spent: NDArray) -> NDArray:
    """About what groups of these ranks would add to the terms already taken from them."""
    return np.maximum(ranks - spent[:, None], ranks / 2).clip(1)


def _places(columns: NDArray) -> NDArray:
    """Each column in [0, 1] on three scales: raw, ranks and normal scores."""
    ranks = mid_ranks(columns).astype(float)
    return np.stack([_unit_interval(rows) for rows in (columns, ranks, ndtri(ranks))], axis=1)


def _unit_interval(rows: NDArray) -> NDArray:
    return (rows - rows.min(axis=1, keepdims=True)) / np.ptp(rows, axis=1, keepdims=True)


def _orthonormal_polynomials(places: NDArray, degree: int) -> NDArray:
    """Shaped (columns, degree, rows), by the three-term recurrence. Too high a degree gives 0."""
    found = [np.zeros_like(places), np.ones_like(places)]
    for _ in range(degree):
        raised = places * found[-1]
        for earlier in found[-2:]:
            raised -= earlier * (np.vecdot(raised, earlier)[:, None] / places.shape[1])
        found.append(unit_rows(raised))
    return np.stack(found[2:], axis=1)
