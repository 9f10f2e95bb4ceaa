"""The adaptive statistic: the Gaussian part of SMI and its residual, seen several ways."""

from collections.abc import Callable
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from ...designs.regression.multiplying import Adjustment
from ...inputs.checks import check_count
from ...inputs.labels import Groups
from ...inputs.options import Settings
from ...inputs.scaling import unit_rows
from ...kernels.shuffling import invert_orders
from ...resampling.statistic import Adapter, Carriers, Scores, Statistic
from ..method import Method, Multiply
from . import views
from .adjusted import AdjustedEvidence, Kind, adjusted_features
from .scoring import OverlapViews, ProductViews, RegressionViews, StratumViews, Surprises
from .sides import Side, prepare_side
from .views import STRATIFIED_VIEWS, VIEWS, Evidence, Pool, PooledLaw, leading

_MAX_SLICES = 1000  # a side's; every one meets every column of the other side
_ROWS_FOR_A_LINK = 4  # in the average stratum, for each to show a link of its own
_VARYING_COLUMNS = 32  # a side's, that can be named as carrying such links
_PLAIN, _STRATIFIED = Pool(VIEWS), Pool(STRATIFIED_VIEWS)
_PILOT_NOISE = 0.8  # one standard error of a pilot's scale is put down to chance


class AdaptiveMethod(Method):
    title, statistic_name = "Adaptive SMI test", "pooled evidence"

    @classmethod
    def check(cls, settings: Settings, nobs: int) -> None:
        check_count("n_slices", settings.n_slices or 1, most=_MAX_SLICES)
        check_count("n_neighbors", settings.n_neighbors, most=nobs - 1)
        if settings.slice_dim > 1:
            raise ValueError('slice_dim above 1 needs estimator="ksg".')

    @cached_property
    def _strata(self) -> Groups | None:
        return None if self.plan.strata is None else Groups(self.plan.strata)

    @cached_property
    def _pool(self) -> Pool:
        varying = self._strata and 1 < len(self._strata) <= len(self.plan.x) / _ROWS_FOR_A_LINK
        return _STRATIFIED if varying else _PLAIN

    def prepare(self, values: NDArray, role: str, other_width: int) -> Side:
        return prepare_side(values, role, other_width, self._strata, self.settings)

    def bind(self, x: Side, y: Side) -> Statistic:
        return Adaptive(x, y, self._pool, self._strata if self._pool is _STRATIFIED else None)

    def restrict(self, statistic: Statistic, pilot: Callable[[], Scores]) -> Statistic:
        return Rescaled(statistic, pilot().parts["component"], self._pool.component_weights)

    def features(self, adjustment: Adjustment, role: str) -> dict[str, Kind]:
        return adjusted_features(adjustment, role, self.settings)

    def flip(self, x: dict[str, Kind], y: dict[str, Kind], multiply: Multiply) -> Statistic:
        return AdjustedEvidence(x, y, multiply)

    def smi(self, statistic: float, estimate: Callable[[], float]) -> float:
        return estimate()


class Adaptive(Evidence):
    def __init__(self, x: Side, y: Side, pool: Pool, strata: Groups | None) -> None:
        self._x, self._y, self.nobs = x, y, len(x.columns)
        self._pool, self.components = pool, pool.components
        kinds = [view.name for view in VIEWS if view.family == "products"]
        self._products = ProductViews(x.features, y.features, kinds)
        self._on_x = RegressionViews(x.regression, y.columns, len(y.searched), y.column_invariants)
        self._on_y = RegressionViews(y.regression, x.columns, len(x.searched), x.column_invariants)
        self._overlap = OverlapViews(x.overlap, y.overlap)
        self._strata = strata and StratumViews(x.features, y.features, strata)
        scorers = self._products, self._on_x, self._on_y, self._overlap, self._strata
        self.cost = (self.nobs + 100) * (10 + sum(s.row_cost for s in scorers if s))

    def surprises(self, orders: NDArray) -> dict[str, Surprises]:
        """Each view's -log p, by its family and its name."""
        return {
            "products": self._products.scores(orders),
            "x predicts y": self._on_x.scores(orders),
            "y predicts x": self._on_y.scores(_invert(orders)),
            "overlap": self._overlap.scores(orders),
            "strata": self._strata.scores(orders) if self._strata else {},
        }

    def evaluate(self, orders: NDArray) -> Scores:
        found = self.surprises(orders)
        return self._pool(np.array([found[view.family][view.name] for view in self._pool.views]))

    def law(self) -> PooledLaw:
        return PooledLaw(float(self._products.moments.skew[0]))

    def carriers(self, order: NDArray) -> Carriers:
        products = self._products.scores(order)
        curve = max(("linear", "size"), ("size", "linear"), key=lambda kinds: products[kinds][0])
        pairs = self._pair_progress(order)
        best_x, best_y = np.unravel_index(pairs.argmax(), pairs.shape)
        x, y = self._x.searched, self._y.searched
        return {
            views.TREND: self._product_carriers(order, "linear", "linear"),
            views.CURVE: self._product_carriers(order, *curve),
            views.SPREAD: self._product_carriers(order, "size", "size"),
            views.SLICES: (x[leading(pairs.sum(axis=1))], y[leading(pairs.sum(axis=0))]),
            views.COLUMNS: (x[[best_x]], y[[best_y]]),
            views.VARYING: self._varying_carriers(order),
        }

    def _varying_carriers(self, order: NDArray) -> tuple[NDArray, NDArray]:
        if not self._strata:
            return np.empty(0), np.empty(0)
        x, y = (side.tamed[side.searched[:_VARYING_COLUMNS]].T for side in (self._x, self._y))
        squares = self._strata.squares(x, y, order)[0]
        return self._x.searched[leading(squares.sum(axis=1))], self._y.searched[
            leading(squares.sum(axis=0))
        ]

    def _product_carriers(
        self, order: NDArray, x_kind: str, y_kind: str
    ) -> tuple[NDArray, NDArray]:
        x_partner = self._y.features.of_kind(y_kind)[order[0]]
        y_partner = self._x.features.of_kind(x_kind)[_invert(order)[0]]
        return _correlated(self._x, x_kind, x_partner), _correlated(self._y, y_kind, y_partner)

    def _pair_progress(self, order: NDArray) -> NDArray:
        """For each pair of searched columns, the best that any k-NN view makes of it."""
        pairs = np.maximum(
            self._on_x.pair_progress(order), self._on_y.pair_progress(_invert(order)).T
        )
        overlap = self._overlap.pair_progress(order)
        corner = pairs[: overlap.shape[0], : overlap.shape[1]]
        np.maximum(corner, overlap, out=corner)
        return pairs.clip(0)


class Rescaled(Adapter):
    """Pooled evidence whose components are put back on one scale under a restricted design.

    The closed-form moments assume free permutation. Pilot orders from the design, drawn apart from
    those of the test, give each component's null median and mean excess over it; for -log p these
    would be log 2 and 1. A pilot has the same law whichever arrangement was observed, so an exact
    test stays exact.
    """

    def __init__(self, inner: Statistic, pilot: NDArray, weights: NDArray) -> None:
        super().__init__(inner)
        self._medians, self._offsets = np.median(pilot, axis=0), np.log(2 * weights)
        excess = 2 * np.maximum(pilot - self._medians, 0).mean(axis=0)
        self._scales = np.maximum(_PILOT_NOISE * excess, 1)

    def observe(self) -> Scores:
        return self._rescale(self._inner.observe())

    def evaluate(self, resamples: NDArray) -> Scores:
        return self._rescale(self._inner.evaluate(resamples))

    def _rescale(self, scores: Scores) -> Scores:
        components = scores.parts["component"]
        return views.pool_components((components - self._medians) / self._scales + self._offsets)


def _correlated(side: Side, kind: str, partner: NDArray) -> NDArray:
    columns = side.tamed if kind == "linear" else unit_rows(np.abs(side.tamed))
    return leading(np.square(columns @ partner).sum(axis=1))


def _invert(orders: NDArray) -> NDArray:
    inverse = np.empty_like(orders)
    invert_orders(orders, inverse)
    return inverse
