"""The terms that a regression may need, and cheap screens that point to the promising ones.

A screen scores each of its groups of terms by the sum of squares that the group alone would
explain. Only the best are built.
"""

from collections.abc import Callable, Hashable, Iterator
from functools import partial
from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...estimators.search.space import distinct
from ...inputs.scaling import unit_rows
from .basis import Basis
from .material import Factors, Material, places_of
from .ridges import Ridges
from .spline_terms import cubic_splines, explained

Score = Callable[[NDArray, NDArray | int], NDArray]  # from gains and their ranks, to -log p
_MOST_CELLS = 2**27  # of one group of terms: a gigabyte
_NEARLY = 0.75  # the share of a surface's best score at which a lower degree is tried in its place
_PLAIN_GAIN = 16.0  # a squared z score


class Candidate(NamedTuple):
    """`surprise` is -log p in the screen, and `penalty` the log of the number of its rivals."""

    surprise: float
    penalty: float
    key: tuple[Hashable, ...]  # its kind, and what tells it from others of that kind
    build: Callable[[], NDArray]
    local: bool = False  # whether each stratum gets its own copy
    oblique: bool = False  # whether it is a curve along a combination of the columns
    additive: bool = False  # whether each of its terms is a function of one column

    @property
    def interacts(self) -> bool:
        """Whether its terms are functions of all the columns at once."""
        return self.oblique or self.key == ("pairs",)


class Dictionary:
    """All the terms in some standardised columns, and the simpler ones in indices of them."""

    def __init__(self, material: Material) -> None:
        self._material = material
        self._own = material.columns
        d = len(material.columns)
        self._oblique = False  # whether both sides have needed an oblique curve
        self._steps = self._own[:0]  # jumps that were taken, and may now enter products
        self._factors: Factors | None = None  # until the columns or the steps change
        self.flattery: dict[Hashable, float] = {}  # by how much a screen has overstated a candidate
        self._spent_on_pairs = np.zeros(d * (d - 1) // 2)
        self.spent = np.zeros(d)  # degrees of freedom on each column's splines

    def use_indices(self, indices: NDArray) -> None:
        self._columns = np.vstack([self._own, indices])
        self._places = np.vstack([self._material.places, places_of(indices)])
        self._factors = None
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
                self._factors = None

    def _curves(self, targets: NDArray, score: Score) -> Iterator[Candidate]:
        """For each column, the best scale and number of knots of a cubic spline."""
        (d, _, n), kinds = self._places.shape, self._material.splines
        places = self._places.reshape(-1, n)
        finest = np.concatenate([kinds.finest] * d)
        gains, ranks = (
            part.reshape(d, 3, *part.shape[1:])[:, kinds.scales, kinds.levels]
            for part in explained(places, finest, kinds.levels.max() + 1, targets)
        )
        surprises = score(gains.transpose(2, 0, 1), _unspent(ranks - 1.5, self.spent))
        for j, best in enumerate(surprises.argmax(axis=1).tolist()):
            scale, intervals = kinds.scales[best], kinds.intervals(best)
            build = partial(cubic_splines, self._places[j, scale], intervals)
            key, own = ("curve", j, best), j < len(self._own)
            # A column that is known to matter is refined readily: what is left of it is bias.
            penalty = 0 if self.spent[j] and own else log(2 * d)
            fitted = j > len(self._own)  # the fitted means follow the columns and their radius
            yield Candidate(surprises[j, best], penalty, key, build, oblique=fitted, additive=own)

    def _jumps(self, targets: NDArray, basis: Basis, score: Score) -> Iterator[Candidate]:
        """For each column, the sharpest step; and the best few kinks."""
        edges = self._material.edges
        kinks = self._material.kinks
        d = len(self._own)
        places, gains = zip(*(edges.sharpest_jump(j, targets) for j in range(d)), strict=True)
        surprises = score(np.transpose(gains), 1) - len(edges.widths)  # narrow windows flatter
        for j, place in enumerate(places):
            build = partial(edges.step, j, place)
            penalty = log(d * edges.cuts[j].sum() + 1)
            yield Candidate(surprises[j], penalty, ("jump", j, place), build, additive=True)
        # Smooth terms absorb most of a kink, so it is judged by what they have left of it.
        left = basis.nobs - np.square(basis.coordinates(kinks)).sum(axis=1)
        surprises = score(np.square(targets @ kinks.T) / left.clip(1e-4 * basis.nobs), 1)
        for k in np.argsort(-surprises)[:d]:
            yield Candidate(surprises[k], log(len(surprises)), ("kink", k), kinks[k : k + 1].copy)

    def _products(self, targets: NDArray, score: Score) -> Iterator[Candidate]:
        """Products of two or three columns: the best few, and all the pairs at once."""
        d, n = self._own.shape
        if self._factors is None:
            self._factors = Factors(np.vstack([self._columns, self._steps]), d)
        factors = self._factors
        gains, penalties = factors.gains(targets), factors.penalties
        surprises = score(gains, 1)
        for k in np.argsort(penalties - surprises)[: 2 * d].tolist():
            key = "product", factors.rows[k], factors.columns[k]
            build, square = partial(factors.build, [k]), factors.rows[k] == factors.columns[k] < d
            yield Candidate(surprises[k], penalties[k], key, build, additive=square)
        for name, group in factors.groups.items():
            if d > 1 and len(group) <= min(n / 3, _MOST_CELLS / n):
                # A product that stands out by itself is no reason to take them all.
                faint = np.minimum(gains[:, group], _PLAIN_GAIN / n)
                surprise = float(score(faint.sum(axis=1), len(group)))
                build = partial(factors.build, group)
                yield Candidate(surprise, 1, (name,), build, additive=name == "squares")

    def _surfaces(self, targets: NDArray, score: Score) -> Iterator[Candidate]:
        """Polynomial surfaces in the best few pairs of columns, and low curves in all at once."""
        material, polynomials = self._material, self._material.polynomials
        d, m, n = polynomials.shape
        if d == 1:
            return
        low = polynomials[:, :4].reshape(-1, n)
        gains = np.square(targets @ low.T).sum(axis=1) / n
        surprise = float(score(gains, max(len(low) - d, 1)))
        yield Candidate(surprise, 1, ("curves",), low.copy, additive=True)
        flat = material.flat
        i, j = material.pairs
        corners = np.subtract(material.degrees, 1)
        # The pairs never have the last column first, nor the first column second.
        sums = np.array([flat[:-m] * row @ flat[m:].T for row in targets.astype(np.float32)])
        gains = (np.square(sums) / material.flat_sizes[:-m, m:]).reshape(-1, d - 1, m, d - 1, m)
        gains = gains.swapaxes(2, 3)[:, i, j - 1].astype(float)
        gains = gains.cumsum(axis=2).cumsum(axis=3)[..., corners, corners]
        ranks = _unspent(material.counts[i] * material.counts[j], self._spent_on_pairs)
        surprises = score(gains, ranks)
        for pair in np.argsort(-surprises.max(axis=1))[:d].tolist():
            own = surprises[pair].tolist()
            first, second = i[pair], j[pair]
            penalty = 0 if self._spent_on_pairs[pair] else log(2 * len(i))
            build = partial(material.edges.corner, first, second, targets)
            yield Candidate(max(own[:3]), log(len(i) * n), ("corner", pair), build)
            # Correlated columns flatter the high degrees, so the lower ones stand too.
            enough = np.argmax(surprises[pair] >= _NEARLY * max(own))
            for k, degree in enumerate(material.degrees[: enough + 1]):
                build = partial(_surface, polynomials[first, :degree], polynomials[second, :degree])
                yield Candidate(own[k], penalty, ("surface", pair, k), build)

    def _oblique_curves(self, targets: NDArray, basis: Basis, score: Score) -> Iterator[Candidate]:
        if not (ridges := self._material.ridges):
            return
        directions, gains, chance = ridges.screen(targets)
        surprises = score(gains, Ridges.SCREENED_RANK)
        # Any direction is then refined on the noise too. But one oblique curve makes more likely.
        penalty = 0 if self._oblique else log(len(directions)) + len(self._own) / 2
        penalties = np.maximum(chance, penalty)
        ranked = np.argsort(penalties - surprises, kind="stable")
        k = int(ranked[0])
        build = partial(ridges.terms, directions[k], targets[gains[:, k].argmax()], basis)
        yield Candidate(surprises[k], penalties[k], ("ridge", k), build, oblique=True)
        for k in ranked[distinct(directions[ranked])][:3]:
            build = partial(ridges.curve, directions[k])
            key = "ridge", k, basis.free
            yield Candidate(surprises[k], penalties[k], key, build, oblique=True)

    def _own_curves(self, targets: NDArray, basis: Basis, score: Score) -> Iterator[Candidate]:
        """For each column, a slope or a curve of its own in every stratum."""
        if not basis.strata:
            return
        d, degrees = len(self._own), self._material.degrees[-1]
        most = min(degrees, basis.nobs // len(basis.strata) // 3)
        for j, column in enumerate(self._own):
            terms = np.vstack([column, self._material.polynomials[j, 1:most]])
            local = basis.within_strata(terms)
            gains = [np.square(c).sum(axis=1) for c in basis.local_coordinates(targets, local)]
            ranks = np.square(local).sum(axis=1).cumsum().clip(1)
            surprises = score(np.cumsum(gains, axis=0).T, ranks)
            best = surprises.argmax()
            build = terms[: best + 1].copy
            key = "own", j, best
            yield Candidate(surprises[best], log(d), key, build, local=True, additive=True)


def _surface(a: NDArray, b: NDArray) -> NDArray:
    return (a[:, None] * b).reshape(-1, a.shape[1])


def _unspent(ranks: NDArray, spent: NDArray) -> NDArray:
    """About what groups of these ranks would add to the terms already taken from them."""
    return np.maximum(np.maximum(ranks - spent[:, None], ranks / 2), 1)
