"""The adaptive statistic: the Gaussian part of SMI and its residual, seen several ways."""

from collections.abc import Callable
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...designs.regression.multiplying import Adjustment
from ...inputs.checks import check_count
from ...inputs.labels import Groups
from ...inputs.options import Settings
from ...inputs.scaling import unit_rows
from ...inputs.seeds import fixed_stream
from ...kernels.lanes import LANES
from ...kernels.shuffling import invert_orders
from ...resampling.statistic import Adapter, Carriers, Scores, Statistic
from ...resampling.tails import surprise
from ..method import Method, Multiply
from . import views
from .adjusted import AdjustedEvidence, Kind, adjusted_features
from .confirming import Search, SearchViews, held_out_curves
from .extremes import CanonicalViews, PairViews
from .linking import GraphViews
from .scoring import OverlapViews, ProductViews, RegressionViews, StratumViews
from .sides import Side, prepare_side, too_wide
from .views import VIEWS, Evidence, Pool, PooledLaw, leading, pool_for

_MAX_SLICES = 1000  # a side's; every one meets every column of the other side
_ROWS_FOR_A_LINK = 4  # in the average stratum, for each to show a link of its own
_VARYING_COLUMNS = 32  # a side's, that can be named as carrying such links
_NAMED = 0.02  # the chance that a column is named for nothing
_MANY_ROWS, _FEWEST_TO_SEARCH = 150, 45  # from which the finer views repay their share of the level
_BLIND = np.log(2)  # the median of -log p, which keeps the pool's closed-form law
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
    def _finer(self) -> bool:
        """The search also covers the columns that are too many for every resample to look at."""
        (n, dx), dy = self.plan.x.shape, self.plan.y.shape[1]
        return n >= (_FEWEST_TO_SEARCH if too_wide(dx, dy) else _MANY_ROWS)

    @cached_property
    def _pool(self) -> Pool:
        n = len(self.plan.x)
        varying = bool(self._strata and 1 < len(self._strata) <= n / _ROWS_FOR_A_LINK)
        return pool_for(n, self._finer, varying)

    def prepare(self, values: NDArray, role: str, other_width: int) -> Side:
        return prepare_side(values, role, other_width, self._strata, self.settings)

    def bind(self, x: Side, y: Side) -> Statistic:
        scorers: dict[str, Any] = {}
        if self._strata and views.VARYING in self._pool.components:
            scorers["strata"] = StratumViews(x.features, y.features, self._strata)
        if self._finer:
            scorers["canonical"] = CanonicalViews(*(s.features.of_kind("linear") for s in (x, y)))
            # A series cannot be divided into independent parts, and a refit has no time to search.
            units = None if self.plan.rebind else getattr(self.plan.scheme, "units", None)
            rng = fixed_stream("search", x.values, y.values)
            if units is not None and (search := Search.run(x.values, y.values, units, rng)):
                scorers["search"] = SearchViews(search, len(units), self.settings.n_neighbors, rng)
        return Adaptive(x, y, self._pool, scorers)

    def restrict(self, statistic: Statistic, pilot: Callable[[], Scores]) -> Statistic:
        return Rescaled(statistic, pilot().parts["component"], self._pool.component_weights)

    def features(self, adjustment: Adjustment, role: str) -> dict[str, Kind]:
        return adjusted_features(adjustment, role, self.settings)

    def flip(self, x: dict[str, Kind], y: dict[str, Kind], multiply: Multiply) -> Statistic:
        assert self.plan.adjustment
        found = None
        if self._finer and not self.plan.lags:
            found = held_out_curves(self.plan.adjustment, self.plan.units())
        return AdjustedEvidence(x, y, multiply, found)

    def smi(self, statistic: float) -> float:
        return np.nan


class Adaptive(Evidence):
    def __init__(self, x: Side, y: Side, pool: Pool, more: dict[str, Any]) -> None:
        """`more` holds the scorers, by family, that only some data have."""
        self._x, self._y, self.nobs = x, y, len(x.columns)
        self._pool, self.components = pool, pool.components
        kinds = [view.name for view in VIEWS if view.family == "products"]
        self._products = ProductViews(x.features, y.features, kinds)
        self._on_x = RegressionViews(x.regression, y.columns, len(y.searched))
        self._on_y = RegressionViews(y.regression, x.columns, len(x.searched))
        self._overlap = OverlapViews(x.overlap, y.overlap)
        self._pairs = PairViews(x.unclipped, y.unclipped, (len(x.searched), len(y.searched)))
        self._scorers: dict[str, Any] = more | {
            "pairs": self._pairs,
            "products": self._products,
            "x predicts y": self._on_x,
            "y predicts x": self._on_y,
            "overlap": self._overlap,
            "x's graph": GraphViews(x.graphs, _few_columns(y)),
            "y's graph": GraphViews(y.graphs, _few_columns(x)),
        }
        self.cost = (self.nobs + 100) * (10 + sum(s.row_cost for s in self._scorers.values()))
        self.cells = len(x.searched) * len(y.searched) // 4

    def surprises(self, orders: NDArray) -> NDArray:
        """Each view's -log p, a row a view. One that cannot see these data gives no evidence."""
        inverse, blind = _invert(orders), np.full(len(orders), _BLIND)
        found = {
            family: scorer.scores(inverse if family.startswith("y") else orders)
            for family, scorer in self._scorers.items()
        }
        return np.array([found.get(v.family, {}).get(v.name, blind) for v in self._pool.views])

    def evaluate(self, orders: NDArray) -> Scores:
        return self._pool(self.surprises(orders))

    def law(self) -> PooledLaw:
        return PooledLaw(float(self._products.moments.skew[0]))

    def carriers(self, order: NDArray) -> Carriers:
        products = self._products.scores(order)
        curve = max(("linear", "size"), ("size", "linear"), key=lambda kinds: products[kinds][0])
        pairs = self._pair_progress(order)
        best_x, best_y = np.unravel_index(pairs.argmax(), pairs.shape)
        x, y = self._x.searched, self._y.searched
        return {
            views.TREND: self._trend_carriers(order, products["linear", "linear"][0]),
            views.CURVE: self._product_carriers(order, *curve),
            views.SPREAD: self._product_carriers(order, "size", "size"),
            views.SLICES: self._slice_carriers(order),
            views.COLUMNS: (x[[best_x]], y[[best_y]]),
            views.VARYING: self._varying_carriers(order),
        }

    def _trend_carriers(self, order: NDArray, summed: float) -> tuple[NDArray, NDArray]:
        if self._pairs.scores(order)["best", "unclipped"][0] < summed:
            return self._product_carriers(order, "linear", "linear")
        progress = self._pairs.pair_progress(order)
        i, j = np.unravel_index(progress.argmax(), progress.shape)
        return self._x.searched[[i]], self._y.searched[[j]]

    def _slice_carriers(self, order: NDArray) -> tuple[NDArray, NDArray]:
        """Those of the slice, if the held-out rows confirm it. Neighbours in all columns name none."""
        search = self._scorers.get("search")
        if search and max(search.scores(order).values(), default=0) > -np.log(_NAMED):
            return search.carriers()
        x, y = (np.flatnonzero([len(side.tamed) == 1]) for side in (self._x, self._y))
        return x, y

    def _varying_carriers(self, order: NDArray) -> tuple[NDArray, NDArray]:
        if "strata" not in self._scorers:
            return np.empty(0), np.empty(0)
        x, y = (side.tamed[side.searched[:_VARYING_COLUMNS]].T for side in (self._x, self._y))
        squares = self._scorers["strata"].squares(x, y, order)[0]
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


def _few_columns(side: Side) -> NDArray:
    return side.columns if len(side.searched) <= LANES else side.features.of_kind("linear")


def _correlated(side: Side, kind: str, partner: NDArray) -> NDArray:
    columns = side.tamed if kind == "linear" else unit_rows(np.abs(side.tamed))
    shares = np.square(columns @ partner).sum(axis=1)
    # Only those beyond what chance would give one of so many columns
    gram = partner.T.astype(float) @ partner
    spread = np.sqrt(2 * np.vdot(gram, gram))
    evidence = surprise(shares, gram.trace(), spread, 2 * spread / (gram.trace() + 1e-300))
    top = leading(shares)
    return top if len(shares) == 1 else top[evidence[top] > np.log(len(shares) / _NAMED)]


def _invert(orders: NDArray) -> NDArray:
    inverse = np.empty_like(orders)
    invert_orders(orders, inverse)
    return inverse
