"""The adaptive statistic: the Gaussian part of SMI and its residual, seen several ways."""

from collections.abc import Callable, Collection, Hashable
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ...conditional.products import Adjustment
from ...inputs.checks import check_count
from ...inputs.labels import Groups
from ...inputs.options import Settings
from ...inputs.ranking import margin_key, min_ranks, untie
from ...kernels.abreast import PAIR, SKEW, Z_SCORE
from ...kernels.lanes import WIDE
from ...resampling.statistic import Adapter, Carriers, Scores, Statistic
from ...resampling.tails import standard_surprise
from ...runtime.caches import lazy, memoised
from ..method import ALONE, Method, Multiply
from .adjusted import AdjustedEvidence, Kinds, adjusted_features
from .boards import NO_COLUMN, Batch, Reversed, Scorer
from .confirming import Search, SearchViews, has_slices, held_out_curves
from .correlating import CanonicalViews, PairViews, ProductViews, StratumViews
from .graph_building import mostly_tied
from .scoring import GraphViews, OverlapViews, RegressionViews
from .sides import Prepared, Side, prepare_side, too_wide
from .templates import NO_TEMPLATE, choose_templates
from .views import DEFAULT_TABLE, NAMED, Evidence, Pool, PooledLaw, pool_for, pooled

_MAX_SLICES = 1000  # a side's; every one meets every column of the other side
_ROWS_FOR_A_LINK = 4  # in the average stratum, for each to show a link of its own
_MANY_ROWS, _FEWEST_TO_SEARCH = 150, 45  # from which the finer views repay their share of the level
_BLIND = np.log(2)  # the median of -log p, which keeps the pool's closed-form law
_PILOT_NOISE = 0.8  # one standard error of a pilot's scale is put down to chance
_FAMILIES: dict[str, Callable[[Side, Side], Scorer]] = {
    "pairs": PairViews,
    "size pairs": partial(PairViews, sizes=True),
    "canonical": CanonicalViews,
    "x predicts y": RegressionViews,
    "y predicts x": lambda x, y: Reversed(RegressionViews(y, x)),
    "overlap": OverlapViews,
    "x's graph": GraphViews,
    "y's graph": lambda x, y: Reversed(GraphViews(y, x)),
}


class AdaptiveMethod(Method):
    title, statistic_name = "Adaptive SMI test", "pooled evidence"
    symmetric, table = True, DEFAULT_TABLE

    @classmethod
    def check(cls, settings: Settings, nobs: int) -> None:
        check_count("n_slices", settings.n_slices or 1, most=_MAX_SLICES)
        check_count("n_neighbors", settings.n_neighbors, most=nobs - 1)
        if settings.slice_dim > 1:
            raise ValueError('slice_dim above 1 needs estimator="ksg".')

    @classmethod
    def kinships(cls, ordered: NDArray) -> list[Hashable]:
        """Columns of one template are akin, and so are those with the same few values."""
        columns = zip(
            ordered, choose_templates(ordered).tolist(), mostly_tied(ordered), strict=True
        )
        return [
            code if code != NO_TEMPLATE else margin_key(column) if few else ALONE
            for column, code, few in columns
        ]

    @classmethod
    def keeps_kinships(cls, other: NDArray) -> bool:
        return not has_slices(other[:, :1], other)

    @lazy
    def _strata(self) -> Groups | None:
        return None if self.plan.strata is None else Groups(self.plan.strata)

    @lazy
    def _finer(self) -> bool:
        """The search also covers the columns that are too many for every resample to look at."""
        (n, dx), dy = self.plan.x.shape, self.plan.y.shape[1]
        return n >= (_FEWEST_TO_SEARCH if too_wide(dx, dy) else _MANY_ROWS)

    @lazy
    def _pool(self) -> Pool:
        n = len(self.plan.x)
        varying = bool(self._strata and 1 < len(self._strata) <= n / _ROWS_FOR_A_LINK)
        return pool_for(self.table, n, self._finer, varying)

    def prepare(self, values: NDArray, role: str, other_width: int) -> Prepared:
        return prepare_side(values, role, other_width, self._strata, self.settings)

    def bind(self, x: Prepared, y: Prepared) -> Statistic:
        families = {view.family for view in self._pool.views}
        templates = x.from_template and y.from_template
        scorers = dict((_kept_scorers if templates else _scorers)(x.side, y.side, self._pool))
        if self._strata and "strata" in families:
            scorers["strata"] = StratumViews(x.side, y.side, self._strata)
        if "search" in families and (search := Search.run(x.values, y.values, self.plan.turns)):
            scorers["search"] = SearchViews(search, len(x.values), self.settings.n_neighbors)
        return Adaptive(x, y, self._pool, scorers)

    def restrict(self, statistic: Statistic, pilot: Callable[[], Scores]) -> Statistic:
        return Rescaled(statistic, pilot().parts["component"], self._pool.component_weights)

    def features(self, adjustment: Adjustment, role: str) -> Kinds:
        return adjusted_features(adjustment, role, self.settings)

    def flip(self, x: Kinds, y: Kinds, multiply: Multiply) -> Statistic:
        assert self.plan.adjustment
        found = None
        if self._finer and self.table.finer:
            found = held_out_curves(self.plan.adjustment, self.plan)
        return AdjustedEvidence(x, y, multiply, self.table, found)

    def smi(self, statistic: float) -> float:
        return np.nan


def _scorers(x: Side, y: Side, pool: Pool) -> dict[str, Scorer]:
    families = {view.family for view in pool.views}
    if min(len(x.tamed), len(y.tamed)) == 1:
        families.discard("canonical")
    products = ProductViews(x, y, [view.name for view in pool.views if view.family == "products"])
    return {"products": products} | {
        f: make(x, y) for f, make in _FAMILIES.items() if f in families
    }


_kept_scorers = memoised(_scorers)


class Adaptive(Evidence):
    abreast = WIDE
    _given: tuple[Batch, NDArray] | None = None

    def __init__(self, x: Prepared, y: Prepared, pool: Pool, scorers: dict[str, Scorer]) -> None:
        self.nobs = len(x.values)
        self._widths = (x.values.shape[1], y.values.shape[1])
        self._pool, self.components, self._scorers = pool, pool.components, scorers
        self._x_rows = self._y_places = np.arange(self.nobs, dtype=np.int32)
        if x.from_template or y.from_template:
            (x_rows,), (y_places,) = untie(min_ranks(x.values)[None], min_ranks(y.values)[None])
            self._x_rows = x_rows if x.from_template else self._x_rows
            self._y_places = y_places if y.from_template else self._y_places
        self.cost = 300 + self.nobs * (2 + sum(scorer.row_cost for scorer in scorers.values()))

        # A view with no scorer gives a middling value, and one that cannot vary gives no evidence.
        slots = [(family, name) for family, scorer in scorers.items() for name in scorer.names]
        places = {slot: place for place, slot in enumerate(slots)}
        self._n_slots = len(slots)
        self._slots = np.array([places.get((view.family, view.name), -1) for view in pool.views])
        counts = np.concatenate([scorer.counts for scorer in scorers.values()])[self._slots]
        self._seeing = ((self._slots >= 0) & (counts > 0))[:, None]
        offsets = np.where(self._slots < 0, _BLIND, -np.log(np.maximum(counts, 1)))
        self._offsets = offsets[:, None]

    def evaluate(self, orders: NDArray) -> Scores:
        return self._pool(self._surprises(self._score(orders)[1]))

    def law(self) -> PooledLaw:
        return PooledLaw(float(getattr(self._scorers["products"], "skew", 0)))

    def carriers(self, order: NDArray, wanted: Collection[str]) -> Carriers:
        """Those of the component's strongest view that names any. A lone column needs no view."""
        x_alone, y_alone = (np.arange(1) if width == 1 else NO_COLUMN for width in self._widths)
        found = dict.fromkeys(wanted, (x_alone, y_alone))
        if self._widths == (1, 1) or not wanted:
            return found
        (batch, board), settled = self._score(order), set[str]()
        surprises = self._surprises(board)[:, 0]
        for place in np.argsort(-surprises, kind="stable"):
            view = self._pool.views[place]
            if view.component in found.keys() - settled and surprises[place] > -np.log(NAMED):
                pair = int(board[self._slots[place], PAIR, 0])
                x, y = self._scorers[view.family].carriers(view.name, pair, batch)
                x, y = (x_alone if len(x_alone) else x), (y_alone if len(y_alone) else y)
                if len(x) and len(y):
                    found[view.component] = x, y
                    settled.add(view.component)
        return found

    def _score(self, orders: NDArray) -> tuple[Batch, NDArray]:
        """A batch that starts with the rows as given is remembered, for their carriers."""
        if self._given and len(orders) == 1 and np.array_equal(orders, self._given[0].orders):
            return self._given
        batch = Batch.of(orders, self._x_rows, self._y_places)
        board, first = batch.blank_board(self._n_slots), 0
        for scorer in self._scorers.values():
            scorer.write(batch, board[first : first + len(scorer.names)])
            first += len(scorer.names)
        if not self._given and np.array_equal(orders[:1], self.identity()):
            self._given = batch.first(), board[:, :, :1]
        return batch, board[:, :, : len(orders)]

    def _surprises(self, board: NDArray) -> NDArray:
        """Each view's -log p, a row a view."""
        found = standard_surprise(board[self._slots, Z_SCORE], board[self._slots, SKEW])
        found *= self._seeing
        found += self._offsets
        return found


class Rescaled(Adapter):
    """Pooled evidence whose components are put back on one scale under a restricted design.

    The closed-form moments assume free permutation. Pilot orders from the design, drawn apart from
    those of the test, give each component's null median and mean excess over it; for -log p these
    would be log 2 and 1. A pilot has the same law whichever arrangement was observed, so an exact
    test stays exact.
    """

    def __init__(self, inner: Statistic, pilot: NDArray, weights: NDArray) -> None:
        super().__init__(inner)
        self._medians = np.median(pilot, axis=0)
        self._offsets = np.log(2 * weights)
        excess = 2 * np.maximum(pilot - self._medians, 0).mean(axis=0)
        self._scales = np.maximum(_PILOT_NOISE * excess, 1)

    def observe(self) -> Scores:
        return self._rescale(self._inner.observe())

    def evaluate(self, resamples: NDArray) -> Scores:
        return self._rescale(self._inner.evaluate(resamples))

    def _rescale(self, scores: Scores) -> Scores:
        components = scores.parts["component"]
        terms = ((components - self._medians) / self._scales + self._offsets).T
        return pooled(terms, np.arange(len(terms) + 1))
