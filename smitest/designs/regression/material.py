"""What terms are made of. It depends on the covariates alone, so many regressions can share it."""

from itertools import combinations
from math import log
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from ...inputs.scaling import mid_ranks, unit_rows
from ...runtime.caches import memoised
from .edges import Edges, kinks
from .ridges import Ridges

_MOST_INTERVALS, _ROWS_AN_INTERVAL = 256, 3  # of a spline
_RAW_INTERVALS = 4  # at the most, on a column's own scale
_POLYNOMIALS = 160  # of all columns together, whose products are screened
_DEGREES = 1, 2, 3, 5, 8, 12  # of a surface, in each of its two columns
_CLIP = 3.0  # standard deviations, beyond which polynomials follow the ranks alone
_MOST_FOR_TRIPLES = 12  # columns, which have 220 products of three


class Material:
    """Of some standardised `columns`."""

    def __init__(self, columns: NDArray) -> None:
        self.columns, (d, n) = columns, columns.shape
        self.places, self.splines = places_of(columns), _spline_kinds(n)
        self.degrees = [m for m in _DEGREES if m == 1 or (m * d <= _POLYNOMIALS and 4 * m * m <= n)]
        ranks = self.places[:, 1]
        mixed = _unit_interval(columns.clip(-_CLIP, _CLIP)) + ranks - 1
        both = _orthonormal_polynomials(np.vstack([mixed, 2 * ranks - 1]), self.degrees[-1])
        self.polynomials = both[:d].copy()
        #: For each column and each of `degrees`, how many polynomials up to it are not 0.
        self.counts = np.cumsum(self.polynomials.any(axis=2), axis=1)[
            :, np.subtract(self.degrees, 1)
        ]
        # Polynomials in ranks have no spikes, so their products are near enough orthogonal to screen.
        self.flat = both[d:].reshape(-1, n).astype(np.float32)
        squares = np.square(self.flat)
        self.flat_sizes = (squares @ squares.T).clip(1e-3 * n)
        self.pairs = np.nonzero(~np.tri(d, dtype=bool))
        self.edges = Edges(columns)
        self.kinks = unit_rows(kinks(columns))
        self.ridges = Ridges(columns) if d > 1 else None


class SplineKinds(NamedTuple):
    """Each scale's `finest` number of intervals; and for each kind its scale, and the halvings."""

    finest: NDArray
    scales: NDArray
    levels: NDArray

    def intervals(self, kind: int) -> int:
        return int(self.finest[self.scales[kind]] >> self.levels[kind])


@memoised
def _spline_kinds(n: int) -> SplineKinds:
    """Raw values suit polynomials. Ranks suit wiggles in a flat law, normal scores in a bell."""
    halvings = min(n // _ROWS_AN_INTERVAL, _MOST_INTERVALS).bit_length() - 1
    finer = [(scale, level) for scale in (1, 2) for level in reversed(range(halvings))]
    scales, levels = np.transpose([(0, _RAW_INTERVALS.bit_length() - 1), (0, 0), *finer])
    return SplineKinds(np.array([_RAW_INTERVALS, 1 << halvings, 1 << halvings]), scales, levels)


class Factors:
    """Product k is ``left[rows[k]] * right[columns[k]]``. Each of two or of three comes once."""

    def __init__(self, right: NDArray, d: int) -> None:
        """The first `d` of `right` are the covariates themselves."""
        pairs = list(combinations(range(d), 2)) if d <= _MOST_FOR_TRIPLES else []
        left = np.vstack([right, *(right[i] * right[j] for i, j in pairs)])
        n = right.shape[1]
        last = np.array([*range(len(right)), *(j for _, j in pairs)])
        rows, columns = np.nonzero(last[:, None] <= np.arange(len(right)))
        self._left, self._right, self.rows, self.columns = left, right, rows, columns
        sizes = np.square(left) @ np.square(right).T - np.square(left @ right.T) / n
        self._sizes = np.maximum(sizes[rows, columns], 1e-6 * n)
        of_two = rows < len(right)
        self.penalties = np.where(of_two, log(of_two.sum()), log(len(rows)) + 1)
        own = of_two & (columns < d)
        #: The products that may be taken all together.
        self.groups = {
            "squares": np.flatnonzero(own & (rows == columns)),
            "pairs": np.flatnonzero(own),
        }

    def gains(self, targets: NDArray) -> NDArray:
        sums = np.array([self._left @ (self._right * target).T for target in targets])
        return np.square(sums[:, self.rows, self.columns]) / self._sizes

    def build(self, products: NDArray | list[int]) -> NDArray:
        return self._left[self.rows[products]] * self._right[self.columns[products]]


def places_of(columns: NDArray) -> NDArray:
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
