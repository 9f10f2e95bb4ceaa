"""The views of correlations: summed over features, in the best pair or slice, and by stratum."""

import numpy as np
from numpy.typing import NDArray

from ...inputs.labels import Groups
from ...inputs.scaling import unit_rows
from ...kernels.lanes import LANES
from ...kernels.matrices import stacked_products
from ...kernels.products import (
    single_products,
    stratum_products,
    summed_products,
    top_singular_values,
)
from ...resampling.tails import surprise
from ..mantel.moments import crossed_moments
from .boards import NO_COLUMN, Batch, Carrying, Name, Scorer, post
from .features import as_quads
from .scoring import PairScorer
from .sides import Columns, Side
from .views import NAMED, leading

_MOST_COMPONENTS, _ROWS_A_COMPONENT, _LEAST_VARIANCE = 64, 6, 0.05
_MOST_LEVERAGE = 30.0  # times the rows, less twice the components: more breaks the law below
_TRACY_WIDOM = -1.2065, 1.268, 0.2935  # its mean, spread and skewness
_PAIR_COST = 0.3  # nanoseconds for each cell of the stacked matrices
_VARYING_COLUMNS = 32  # a side's, that can be named as carrying a link that varies


def _product_cost(x_count: int, y_quads: int) -> float:
    return y_quads * (0.3 + x_count / 30)


class ProductViews(Scorer):
    """Squared correlations between kinds of features, summed over all pairs of features.

    That is also the inner product of two matrices of the rows' likeness, which is quicker where the
    features are many and the rows few.
    """

    def __init__(self, x: Side, y: Side, names: list[Name]) -> None:
        self._x, self._y, self.names = x, y, names
        weights = np.array([x.features.weights[kind] for kind, _ in names])
        count = np.flatnonzero(weights.any(axis=0))[-1] // 2 * 2 + 2
        self._x_weights = weights[:, :count].copy()
        self._y_weights = np.array([y.features.weights[kind] for _, kind in names])
        self._y_quads = y.features.quads[: np.flatnonzero(self._y_weights.any(axis=0))[-1] // 4 + 1]
        pairs = np.array([(x.features.invariants[a], y.features.invariants[b]) for a, b in names])
        moments = crossed_moments(pairs[:, :1], pairs[:, 1:], x.tamed.shape[1])
        self._scale(moments)
        self.skew, self.row_cost = moments[2, 0, 0], _product_cost(count, len(self._y_quads))
        self._stacks, pair_cost = None, _PAIR_COST * x.tamed.shape[1]
        if pair_cost < self.row_cost and len(names) <= LANES:
            self._stacks, self.row_cost = _stacks(x, y, names), pair_cost

    def write(self, batch: Batch, board: NDArray) -> None:
        if self._stacks:
            stacked_products(*self._stacks, batch.forward, batch.backward, self._scales, board)
            return
        x, y, weights = self._x.features.quads, self._y_quads, (self._x_weights, self._y_weights)
        summed_products(x, y, *weights, batch.forward, self._scales, board)

    def carriers(self, name: Name, pair: int, batch: Batch) -> Carrying:
        return _correlated_pair(self._x, self._y, name, batch)


class PairViews(PairScorer):
    """The largest correlation of two columns, whose outliers are left as they are; or with `sizes`,
    of the absolute value of one of x's."""

    def __init__(self, x: Side, y: Side, sizes: bool = False) -> None:
        self._x, self._y, self._width = x, y, len(y.searched)
        self.names = [("best", "size" if sizes else "unclipped")]
        self._own = Columns.of(unit_rows(np.abs(x.tamed[x.searched]))) if sizes else x.unclipped
        self._scale(crossed_moments(self._own.each[None], y.unclipped.each[None], x.tamed.shape[1]))
        self.row_cost = _product_cost(len(x.searched), len(y.unclipped.quads))

    def write(self, batch: Batch, board: NDArray) -> None:
        x = self._own.quads
        y = self._y.unclipped.quads
        count = len(self._x.searched)
        single_products(x, y, count, self._width, batch.forward, self._scales, board)


class CanonicalViews(Scorer):
    """The largest canonical correlation, by Johnstone's (2008) approximation to its law."""

    def __init__(self, x: Side, y: Side) -> None:
        self._x, self._y, self.names = x, y, [("best", "canonical")]
        n = x.tamed.shape[1]
        sides = [_orthonormal(s.features.of_kind("linear")) for s in (x, y)]
        self._swapped = len(sides[0]) > len(sides[1])
        self._quads = [as_quads(side) for side in sorted(sides, key=len)]
        p, q = sorted(map(len, sides))
        self._size, self.counts = p + p % 2, np.array([float(p > 1)])
        self.row_cost = _product_cost(p, q // 4 + 1) + p**3 / 30 / n
        if p > 1:
            gamma, phi = 2 * np.arcsin(np.sqrt((np.array([p, q]) - 0.5) / (n - 2)))
            sines = np.sin(phi + gamma) ** 2 * np.sin(phi) * np.sin(gamma)
            centre = 2 * np.log(np.tan((phi + gamma) / 2))
            scale = np.cbrt(16 / (n - 2) ** 2 / sines)
            self._mean = centre + scale * _TRACY_WIDOM[0]
            self._std = scale * _TRACY_WIDOM[1]

    def write(self, batch: Batch, board: NDArray) -> None:
        if self.counts[0]:
            largest = np.empty(board.shape[2], np.float32)
            orders = batch.backward if self._swapped else batch.forward
            top_singular_values(*self._quads, self._size, orders, largest)
            largest = largest.astype(float).clip(1e-9, 1 - 1e-6)
            post(
                board[0],
                (np.log(largest / (1 - largest)) - self._mean) / self._std,
                _TRACY_WIDOM[2],
            )

    def carriers(self, name: Name, pair: int, batch: Batch) -> Carrying:
        return _correlated_pair(self._x, self._y, ("linear", "linear"), batch)


class StratumViews(Scorer):
    """Squared correlations of four leading components in each stratum, less the common ones."""

    def __init__(self, x: Side, y: Side, strata: Groups) -> None:
        self._x, self._y, self._strata, self.names = x, y, strata, [("linear", "linear")]
        a, b = (side.features.of_kind("linear")[:4] for side in (x, y))
        self._quads = (as_quads(a[:, strata.rows]), as_quads(b))
        free = (strata.sizes - 1).clip(1)
        self._weights = (1 / np.append(free, free.sum())).astype(np.float32)
        a, b = (strata.sums(side[:, None] * side) / free for side in (a, b))
        share = 1 - 1 / len(strata)
        mean = share * a.trace() @ b.trace()
        std = np.sqrt(2 * share * np.sum(a * a, axis=(0, 1)) @ np.sum(b * b, axis=(0, 1)))
        self._scale(np.array([mean, std, 2 * std / max(mean, 1e-300)])[:, None, None].copy())
        self.row_cost = 1.0

    def write(self, batch: Batch, board: NDArray) -> None:
        orders = batch.forward.take(self._strata.rows, axis=1)
        edges = self._strata.edges
        stratum_products(*self._quads, edges, self._weights, orders, self._scales, board)

    def carriers(self, name: Name, pair: int, batch: Batch) -> Carrying:
        x, y = (side.tamed[side.searched[:_VARYING_COLUMNS]] for side in (self._x, self._y))
        y = y[:, batch.forward[0, :, 0]]
        sums = np.array([self._strata.sums(row * y) for row in x])
        squares = sums**2 @ self._weights[:-1] - sums.sum(axis=2) ** 2 * self._weights[-1]
        i, j = leading(squares.sum(axis=1)), leading(squares.sum(axis=0))
        return self._x.searched[i], self._y.searched[j]


def _stacks(x: Side, y: Side, names: list[Name]) -> tuple[NDArray, NDArray]:
    """Each view's matrices, as `stacked_products` takes them."""
    n = x.tamed.shape[1]
    stacks = np.zeros((n, n + 3, LANES), np.float32), np.zeros((n, n, LANES), np.float32)
    lower = 2 * np.tri(n, dtype=np.float32) - np.eye(n, dtype=np.float32)  # counts each pair twice
    for view, kinds in enumerate(names):
        a, b = x.features.of_kind(kinds[0]), y.features.of_kind(kinds[1])
        stacks[0][:, :n, view] = a.T @ a * lower
        stacks[1][:, :, view] = b.T @ b
    return stacks


def _orthonormal(components: NDArray) -> NDArray:
    """The leading components as rows of unit norm; none, if a few rows dominate them."""
    n = components.shape[1]
    rows = components[: min(_MOST_COMPONENTS, n // _ROWS_A_COMPONENT)].astype(float)
    sizes, vectors = np.linalg.eigh(rows @ rows.T)
    kept = sizes > _LEAST_VARIANCE * sizes.mean()
    rows = ((vectors[:, kept] / np.sqrt(sizes[kept])).T @ rows).astype(np.float32)
    leverage = np.square(rows).sum(axis=0).max() * n - 2 * len(rows)
    return rows if leverage < _MOST_LEVERAGE + n / 20 else rows[:0]


def _correlated_pair(x: Side, y: Side, name: Name, batch: Batch) -> Carrying:
    a, b = ("size" if kind in ("size", "radius") else "linear" for kind in name)
    return (
        _correlated(x, a, y, b, batch.forward[0, :, 0]),
        _correlated(y, b, x, a, batch.backward[0, :, 0]),
    )


def _correlated(side: Side, kind: str, other: Side, other_kind: str, order: NDArray) -> NDArray:
    """The columns that follow the other side's features by more than chance would give one of so many."""
    if len(side.tamed) == 1:
        return NO_COLUMN
    partner = other.features.of_kind(other_kind).take(order, axis=1)
    columns = side.tamed if kind == "linear" else unit_rows(np.abs(side.tamed))
    shares = np.square(columns @ partner.T).sum(axis=1)
    first, _, second = other.features.invariants[other_kind][:3]
    top, spread = leading(shares), np.sqrt(2 * second)
    evidence = surprise(shares[top], first, spread, 2 * spread / (first + 1e-300))
    return top[evidence > np.log(len(shares) / NAMED)]
