"""Score each family of the adaptive test's views, as -log p under free permutation.

Every view is a Mantel statistic, or the best of several, so its permutation moments have a closed
form and a gamma tail puts all the views on one scale.
"""

import numpy as np
from numpy.typing import NDArray

from ...estimators.neighbours import identity_order
from ...inputs.labels import Groups
from ...kernels.group_sums import group_products
from ...kernels.products import squared_products
from ...kernels.windows import list_by_cell, window_overlaps, window_sums
from ...resampling.tails import LEAST_SKEW, surprise
from ..mantel import invariants
from ..mantel.moments import Moments, mantel_moments
from .features import Features
from .neighbourhoods import Windows

Surprises = dict[tuple[str, str], NDArray]  # by the name of the view
_LEADING = 4  # principal components a side, whose link may vary between strata
_GOAL = 3.09  # the normal score of p = 0.001


class BestPair:
    """Scores the most extreme of many pairs of columns, with Bonferroni's correction."""

    def __init__(self, moments: Moments) -> None:
        self._shape = moments.mean.shape
        self._moments = [part.reshape(len(part), -1) for part in moments]
        mean, std, skew = self._moments
        # Pairs differ in skewness, so compare them by their progress towards p = 0.001.
        skew = np.maximum(skew, LEAST_SKEW)
        reach = std * 2 / skew * (np.maximum(1 + skew * (_GOAL - skew / 6) / 6, 1.2) ** 3 - 1)
        self._origin = np.where(std > 0, mean, np.inf).astype(np.float32)
        self._factor = (1 / np.where(std > 0, reach, 1)).astype(np.float32)
        self._correction = np.log(np.maximum(np.count_nonzero(std, axis=1), 1))

    def progress(self, values: NDArray) -> NDArray:
        """Values are shaped (orders, scales, one side's columns, the other's)."""
        flat = values - self._origin.reshape(self._shape)
        return np.multiply(flat, self._factor.reshape(self._shape), out=flat)

    def scores(self, values: NDArray) -> NDArray:
        orders, scales = np.arange(len(values))[:, None], np.arange(self._shape[0])
        best = self.progress(values).reshape(*values.shape[:2], -1).argmax(axis=2)
        top = values[orders, scales, *np.divmod(best, self._shape[2])]
        return surprise(top, *(part[scales, best] for part in self._moments)) - self._correction


class ProductViews:
    """Squared correlations between kinds of features, summed over all pairs of features."""

    def __init__(self, x: Features, y: Features, kinds: list[tuple[str, str]]) -> None:
        self._x, self._y, self._kinds = x.values, y.values, kinds
        self._x_weights = np.array([x.weights[kind] for kind, _ in kinds])
        self._y_weights = np.zeros((len(kinds), y.values.shape[1]), np.float32)
        self._y_weights[:, : len(y.weights["linear"])] = [y.weights[kind] for _, kind in kinds]
        pairs = np.array([(x.invariants[a], y.invariants[b]) for a, b in kinds])
        self.moments = mantel_moments(pairs[:, 0], pairs[:, 1], len(x.values))
        self.row_cost = self._x_weights.shape[1] * y.values.shape[1] / 40

    def scores(self, orders: NDArray) -> Surprises:
        out = np.empty((len(orders), len(self._x_weights)))
        squared_products(self._x, self._y, self._x_weights, self._y_weights, orders, out)
        return dict(zip(self._kinds, surprise(out, *self.moments).T, strict=True))


class StratumViews:
    """Squared correlations of the leading components, within each stratum, less the common ones."""

    def __init__(self, x: Features, y: Features, strata: Groups) -> None:
        self._x, self._y = (side.of_kind("linear")[:, :_LEADING] for side in (x, y))
        self._strata, self._free = strata, (strata.sizes - 1).clip(1)
        a, b = (self._sums(v, v, identity_order(len(v)))[0] for v in (self._x, self._y))
        mean = np.einsum("sii,sjj,s->", a, b, self._free**-2.0)
        std = np.sqrt(2 * np.einsum("sij,skl,s->", a * a, b * b, self._free**-4.0))
        share = 1 - 1 / len(strata)
        mean, std = share * mean, np.sqrt(share) * std
        self._moments = Moments(mean, std, 2 * std / max(mean, 1e-300))
        self.row_cost = self._x.shape[1] * self._y.shape[1]

    def scores(self, orders: NDArray) -> Surprises:
        summed = self.squares(self._x, self._y, orders).sum(axis=(1, 2))
        return {("linear", "linear"): surprise(summed, *self._moments)}

    def squares(self, x: NDArray, y: NDArray, orders: NDArray) -> NDArray:
        sums = self._sums(x, y, orders)
        common = np.square(sums.sum(axis=1)) / self._free.sum()
        return np.einsum("bsij,bsij,s->bij", sums, sums, 1 / self._free) - common

    def _sums(self, x: NDArray, y: NDArray, orders: NDArray) -> NDArray:
        strata, (x, y) = self._strata, (np.ascontiguousarray(v, float) for v in (x, y))
        out = np.zeros((len(orders), len(strata), x.shape[1], y.shape[1]))
        group_products(x, y, strata.rows, strata.edges, orders, out)
        return out


class _WindowViews:
    """At each scale, a score for the best pair of columns."""

    _best: BestPair
    row_cost: float

    def _values(self, orders: NDArray) -> NDArray:
        raise NotImplementedError

    def scores(self, orders: NDArray) -> Surprises:
        coarse, fine = self._best.scores(self._values(orders)).T
        return {("best", "coarse"): coarse, ("best", "fine"): fine}

    def pair_progress(self, order: NDArray) -> NDArray:
        """How near each pair of columns comes to p = 0.001, at its best scale."""
        return self._best.progress(self._values(order))[0].max(axis=0)


class RegressionViews(_WindowViews):
    """How well nearest neighbours in one side's columns predict the other side's."""

    def __init__(self, windows: Windows, columns: NDArray, count: int) -> None:
        self._windows, self._columns, self._count, n = windows, columns, count, len(columns)
        self._lists = list_by_cell(windows.cells, windows.sizes.shape[1])
        each = invariants.of_columns(columns[:, :count])
        self._best = BestPair(mantel_moments(windows.each[:, :, None], each, n))
        self.row_cost = len(windows.cells) * columns.shape[1] / 12

    def _values(self, orders: NDArray) -> NDArray:
        windows, shape = self._windows, (len(self._windows.cells), self._columns.shape[1])
        out = np.empty((len(orders), len(windows.runs), *shape), np.float32)
        window_sums(*self._lists, windows.runs, self._columns, orders, out)
        return out[..., : self._count]


class OverlapViews(_WindowViews):
    """How many rows are nearest neighbours in a column of x and in a column of y at once."""

    def __init__(self, x: Windows, y: Windows) -> None:
        self._x, self._y, n = x, y, x.cells.shape[1]
        self._margins = (x.sizes / n).astype(np.float32), y.sizes.astype(np.float32)
        self._best = BestPair(mantel_moments(x.each[:, :, None], y.each[:, None], n))
        self.row_cost = len(x.cells) * len(y.cells) * (0.5 + 150 / n)

    def _values(self, orders: NDArray) -> NDArray:
        x, y, (shares, sizes) = self._x, self._y, self._margins
        out = np.empty((len(orders), len(x.runs), len(x.cells), len(y.cells)), np.float32)
        window_overlaps(x.cells, shares, y.cells, sizes, orders, out)
        return out
