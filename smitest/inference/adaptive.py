"""The adaptive statistic: the Gaussian part of SMI and its residual, seen several ways and pooled.

The pool is a weighted mean of the views' reciprocal p-values. It is a fixed function of the
pairing, so a permutation test on it is exact however rough those p-values are.
"""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..inputs.options import check_memory
from ..inputs.seeds import stream
from ..kernels.lanes import LANES
from ..kernels.shuffling import invert_orders
from ..kernels.windows import OVERLAP_RUNS, SIDE
from .features import Features, build_features, mid_ranks, pack, project, tame, unit_rows
from .invariants import of_features
from .neighbourhoods import Windows, build_windows, cut_ranks
from .nulls import PooledLaw
from .statistic import Settings, Statistic
from .views import OverlapViews, ProductViews, RegressionViews

#: Each component's name, and in plain words what it sees.
COMPONENTS = {
    "Gaussian part": "linear or monotone trend",
    "curvature": "U-shape, or changing spread",
    "shared spread": "extremes go or avoid together",
    "k-NN on slices": "any shape, over many columns",
    "k-NN on columns": "any shape, in one column pair",
}
_PRODUCTS = [
    ("linear", "linear"),
    ("whitened", "whitened"),
    ("linear", "size"),
    ("size", "linear"),
    ("size", "size"),
    ("radius", "radius"),
]
# The component and the weight of each view: the products above; then regression on x's windows,
# regression on y's, and overlap, each as (slices, slices, columns, columns) at (coarse, fine).
VIEW_COMPONENTS = np.array([0, 0, 1, 1, 2, 2, *[3, 3, 4, 4] * 3])
VIEW_WEIGHTS = np.array([48, 6, 4, 4, 7, 7, *[2, 1, 3, 2] * 2, 2, 1, 2, 2], float)

MAX_SLICES = 1000
_MAX_COLUMNS, _MAX_COLUMN_PAIRS = 2048, 2**14  # searched one by one
_MAX_OVERLAP_PAIRS, _OVERLAP_SLICES, _MAX_SUMMED_COLUMNS = 144, 8, 32


@dataclass(frozen=True)
class Side:
    features: Features
    searched: NDArray  # the columns that get an axis-aligned slice
    columns: NDArray  # their scores
    column_invariants: NDArray
    regression: Windows
    overlap: Windows
    tamed: NDArray


class AdaptiveMethod:
    title, statistic_name = "Adaptive SMI test", "pooled evidence"

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def prepare(self, values: NDArray, role: str, other_width: int) -> Side:
        (n, d), strata = values.shape, self._settings.strata
        rng, basis = stream(self._settings.seed, f"adaptive {role}"), self._settings.covariate_basis
        count = 0 if d == 1 else self._settings.n_slices or min(6 * d, 32 if n <= 500 else 20)
        n_axes = searched_columns(d, other_width)
        needed = n * (24 * d + 12 * n_axes + 20 * count)
        check_memory(needed, f"The adaptive test on {role}", "Use fewer rows, columns or slices.")

        tamed, spreads = tame(values, self._settings.standardize, strata)
        searched = np.arange(d) if d <= _OVERLAP_SLICES else rng.permutation(d)[:n_axes]
        slices = project(_directions(rng, count, d) * spreads, tamed)
        scores, tamed = mid_ranks(tamed), tamed.astype(np.float32)
        regression, overlap = _windows(scores[searched], slices, d, other_width, rng)

        scores = unit_rows(tamed + np.float32(math.sqrt(12)) * scores)  # half values, half ranks
        columns = pack([scores[searched]], LANES, strata, basis)
        scores *= spreads[:, None]
        radius = np.sqrt(np.einsum("ij,ij,i->j", tamed, tamed, spreads.astype(np.float32) ** 2))
        sizes = [
            np.abs(tamed[searched[:_MAX_SUMMED_COLUMNS]]),
            np.abs(unit_rows(slices), out=slices),
        ]
        features = build_features(
            scores, sizes, radius, strata, basis if role == "x" else None, rng
        )
        summed = of_features(columns[:, :n_axes], rng)
        return Side(features, searched, columns, summed, regression, overlap, tamed)

    def bind(self, x: Side, y: Side) -> Statistic:
        # Counts of neighbours cannot be regressed on covariates, as features can.
        return Adaptive(x, y, with_overlaps=self._settings.covariate_basis is None)


class Adaptive(Statistic):
    rounding = 1e-4  # the kernels sum in float32
    is_evidence = True

    def __init__(self, x: Side, y: Side, with_overlaps: bool) -> None:
        self._x, self._y, self.nobs = x, y, len(x.columns)
        self.families = {"component": tuple(COMPONENTS)}
        self._products = ProductViews(x.features, y.features, _PRODUCTS)
        self._on_x = RegressionViews(x.regression, y.columns, len(y.searched), y.column_invariants)
        self._on_y = RegressionViews(y.regression, x.columns, len(x.searched), x.column_invariants)
        self._overlap = OverlapViews(x.overlap, y.overlap) if with_overlaps else None
        row_cost = self._products.row_cost + self._on_x.row_cost + self._on_y.row_cost
        self.cost = (self.nobs + 100) * (
            10 + row_cost + (self._overlap.row_cost if self._overlap else 0)
        )

    def view_scores(self, orders: NDArray) -> NDArray:
        parts = self._products.scores(orders), self._on_x.scores(orders)
        overlaps = self._overlap.scores(orders) if self._overlap else np.zeros((len(orders), 4))
        return np.hstack([*parts, self._on_y.scores(_invert(orders)), overlaps])

    def evaluate(self, orders: NDArray) -> NDArray:
        terms = self.view_scores(orders) + np.log(VIEW_WEIGHTS / VIEW_WEIGHTS.sum())
        components = [_log_sum(terms[:, c == VIEW_COMPONENTS]) for c in range(len(COMPONENTS))]
        return pool(np.column_stack(components))

    def law(self) -> PooledLaw:
        return PooledLaw(float(self._products.moments.skew[0]))

    def carriers(self, order: NDArray) -> dict[str, tuple[NDArray, NDArray]]:
        x, y, inverse = self._x, self._y, _invert(order)
        scores = self.view_scores(order)[0]

        def leading(side: Side, kind: str, other: Side, other_kind: str, rows: NDArray) -> NDArray:
            columns = side.tamed if kind == "linear" else unit_rows(np.abs(side.tamed))
            partner = other.features.of_kind(other_kind)[rows[0]]
            return _leading(np.square(columns.astype(np.float32) @ partner).sum(axis=1))

        bent = _PRODUCTS[2 + (scores[3] > scores[2])]
        found = [
            (leading(x, a, y, b, order), leading(y, b, x, a, inverse))
            for a, b in (_PRODUCTS[0], bent, _PRODUCTS[4])
        ]
        pairs = np.maximum(self._on_x.pair_progress(order), self._on_y.pair_progress(inverse).T)
        if self._overlap:
            overlap = self._overlap.pair_progress(order)
            corner = pairs[: overlap.shape[0], : overlap.shape[1]]
            np.maximum(corner, overlap, out=corner)
        pairs = pairs.clip(0)
        found.append(
            (x.searched[_leading(pairs.sum(axis=1))], y.searched[_leading(pairs.sum(axis=0))])
        )
        best = np.unravel_index(pairs.argmax(), pairs.shape)
        found.append((x.searched[[best[0]]], y.searched[[best[1]]]))
        return dict(zip(COMPONENTS, found, strict=True))


def pool(components: NDArray) -> NDArray:
    """The pooled evidence, followed by the weighted components that it is made of."""
    return np.column_stack([_log_sum(components), components])


def component_weights() -> NDArray:
    return np.bincount(VIEW_COMPONENTS, VIEW_WEIGHTS) / VIEW_WEIGHTS.sum()


def searched_columns(width: int, other_width: int) -> int:
    """How many of a side's columns get an axis-aligned slice; if not all, a random choice."""
    return min(_share(width, other_width, _MAX_COLUMN_PAIRS), _MAX_COLUMNS)


def _windows(
    column_ranks: NDArray, slices: NDArray, d: int, other_width: int, rng: np.random.Generator
) -> tuple[Windows, Windows]:
    """The windows for regression and for overlaps."""
    n_axes, n = column_ranks.shape
    n_cells = 32 if n < 400 else 64 if n < 4000 else 128
    cells = np.vstack([cut_ranks(column_ranks, n_cells), cut_ranks(mid_ranks(slices), n_cells)])
    first = max(0, n_axes - _MAX_SUMMED_COLUMNS)
    regression = build_windows(cells, n_cells, (n_cells // 8, 2), n_axes, first, rng)
    few = min(n_axes, _share(d, other_width, _MAX_OVERLAP_PAIRS))
    chosen = np.vstack([cells[:few], cells[n_axes : n_axes + _OVERLAP_SLICES]]) // (n_cells // SIDE)
    return regression, build_windows(
        chosen, SIDE, OVERLAP_RUNS, few, few if len(slices) else 0, rng
    )


def _share(width: int, other_width: int, pairs: int) -> int:
    """A side's number of columns when the two sides may make only so many pairs."""
    return min(width, max(math.isqrt(pairs), pairs // other_width))


def _directions(rng: np.random.Generator, count: int, d: int) -> NDArray:
    """Uniform directions in orthonormal frames, which cover the sphere evenly."""
    if count == 0:
        return np.empty((0, d))
    frames = np.linalg.qr(rng.standard_normal((-(-count // d), d, min(d, count)))).Q
    return frames.mT.reshape(-1, d)[:count]


def _invert(orders: NDArray) -> NDArray:
    inverse = np.empty_like(orders)
    invert_orders(orders, inverse)
    return inverse


def _log_sum(terms: NDArray) -> NDArray:
    top = terms.max(axis=1)
    return top + np.log(np.exp(terms - top[:, None]).sum(axis=1))


def _leading(shares: NDArray) -> NDArray:
    """Up to three columns that have at least half the largest share."""
    top = np.argsort(-shares, kind="stable")[:3]
    return top[shares[top] >= shares[top[0]] / 2]
