"""Distance correlation between two single columns, with no matrix of distances."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..inputs.ranking import inverted
from ..kernels.distances import distance_products
from ..kernels.matrices import paired_sums
from ..resampling.statistic import Scores, Statistic
from .mantel import invariants
from .mantel.moments import GammaLaw, mantel_moments

_BINS = 128  # of equal counts, and as many again in the tails, that stand for the rows in the null


@dataclass(frozen=True)
class Line:
    """A sorted column, in the unit that gives its doubly centred distances a norm of 1."""

    ordered: NDArray
    rows: NDArray
    means: NDArray  # each row's mean distance, less half the mean of those

    @classmethod
    def of(cls, column: NDArray) -> "Line":
        n, rows = len(column), np.argsort(column).astype(np.int32)
        ordered, below = column[rows], np.cumsum(column[rows])
        means = ((2 * np.arange(1, n + 1) - n) * ordered + below[-1] - 2 * below) / n
        norm = np.sqrt(n * n * (2 * ordered.var() - 2 * means.var() - means.mean() ** 2))
        return cls(ordered / norm, rows, (means - means.mean() / 2)[inverted(rows)] / norm)

    def invariants(self) -> NDArray:
        n = len(self.rows)
        starts = np.arange(n)
        if n > 2 * _BINS:
            tail = np.geomspace(1, n / 8, _BINS // 2).astype(int)
            starts = np.unique(np.r_[np.arange(_BINS) * n // _BINS, tail, n - tail])
        sizes = np.diff(starts, append=n).astype(float)
        centres = np.add.reduceat(self.ordered, starts) / sizes
        distances = np.abs(centres[:, None] - centres)
        means = distances @ sizes / n
        return invariants.of_cells(means + means[:, None] - means @ sizes / n - distances, sizes)


class LineAlignment(Statistic):
    """The cosine between the centred distances, which is the square of their correlation."""

    rounding = 1e-9  # it is the small difference of larger sums

    def __init__(self, x: Line, y: Line) -> None:
        self._x = x
        self._y = y
        self._y_ranks = inverted(y.rows)
        self.nobs = len(x.rows)
        self.cost = self.nobs * np.log2(self.nobs) + 100

    def evaluate(self, orders: NDArray) -> Scores:
        x = self._x
        y = self._y
        n = self.nobs
        products, crossed = np.empty((2, len(orders)))
        distance_products(x.ordered, x.rows, y.ordered, self._y_ranks, orders, products)
        paired_sums(x.means, y.means, orders, crossed)
        return Scores(products - 2 * n * crossed - 2 * x.means.sum() * y.means.sum())

    def law(self) -> GammaLaw:
        moments = mantel_moments(self._x.invariants(), self._y.invariants(), self.nobs)
        return GammaLaw(moments, self.nobs)

    def report(self, values: NDArray) -> NDArray:
        return np.sqrt(values.clip(0, 1))
