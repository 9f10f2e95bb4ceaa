"""The adaptive test's views of a pairing, and how their evidence is pooled.

The pool is a weighted mean of the views' reciprocal p-values. It is a fixed function of the
pairing, so a permutation test on it is exact however rough those p-values are.
"""

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...kernels.evidence import RARE_SKEW, log_sums
from ...resampling.statistic import Scores, Statistic
from ...resampling.tails import fitted_exponential_tail
from ...runtime.caches import memoised

TREND, CURVE, SPREAD = "Gaussian part", "curvature", "shared spread"
SLICES, COLUMNS, VARYING = "k-NN on slices", "k-NN on columns", "varying link"
#: What each component sees, in plain words.
COMPONENTS = {
    TREND: "linear or monotone trend",
    CURVE: "U-shape, or changing spread",
    SPREAD: "extremes go or avoid together",
    SLICES: "any shape, over many columns",
    COLUMNS: "any shape, in one column pair",
    VARYING: "a link that varies by group, z or time",
}

NAMED = 0.02  # the chance that a column is named for nothing
_MOST_CARRIERS = 3  # that a sentence can name


class View(NamedTuple):
    component: str
    weight: float  # tuned on the suite in benchmarks/
    family: str  # which scorer computes it
    name: tuple[str, str]  # for products, the features of x and of y; else the pairs and the scale


VIEWS = (
    View(TREND, 22, "products", ("linear", "linear")),
    View(TREND, 20, "products", ("tempered", "tempered")),
    View(TREND, 3, "products", ("whitened", "whitened")),
    View(TREND, 6, "pairs", ("best", "unclipped")),
    View(CURVE, 4, "products", ("linear", "size")),
    View(CURVE, 4, "products", ("size", "linear")),
    View(SPREAD, 7, "products", ("size", "size")),
    View(SPREAD, 7, "products", ("radius", "radius")),
    View(SLICES, 1.5, "x's graph", ("summed", "nearest")),
    View(SLICES, 1.5, "y's graph", ("summed", "nearest")),
    View(COLUMNS, 0.5, "x's graph", ("best", "nearest")),
    View(COLUMNS, 0.5, "y's graph", ("best", "nearest")),
    View(COLUMNS, 3, "x predicts y", ("best", "coarse")),
    View(COLUMNS, 3, "y predicts x", ("best", "coarse")),
    View(COLUMNS, 2, "x predicts y", ("best", "fine")),
    View(COLUMNS, 2, "y predicts x", ("best", "fine")),
    View(COLUMNS, 3, "overlap", ("best", "coarse")),
    View(COLUMNS, 3, "overlap", ("best", "fine")),
)
#: With enough rows, these join them.
FINER_VIEWS = (
    View(TREND, 8, "canonical", ("best", "canonical")),
    View(SLICES, 3, "search", ("held out", "information")),
    View(SLICES, 7, "search", ("held out", "curves")),
)
#: With strata, each may have a trend of its own.
STRATUM_VIEW = View(VARYING, 8, "strata", ("linear", "linear"))
_FEW_ROWS, _MOST_FAVOUR = 40, 4  # below which little but a trend can be seen, so trends weigh more
_STRATA_FAVOUR = 1.6  # so that a common trend does not pay for the look at each stratum

#: Where covariates are regressed out, every view sums the squared products of two kinds of feature:
#: all of them, or only those of the best pair of features. A kind that a side lacks drops its view.
ADJUSTED_VIEWS = (
    View(TREND, 130, "summed", ("linear", "linear")),
    View(TREND, 10, "summed", ("whitened", "whitened")),
    View(TREND, 12, "best", ("linear", "linear")),
    View(TREND, 8, "summed", ("between", "between")),
    View(CURVE, 2.5, "summed", ("bend", "linear")),
    View(CURVE, 2.5, "summed", ("linear", "bend")),
    View(CURVE, 1.5, "summed", ("size", "linear")),
    View(CURVE, 1.5, "summed", ("linear", "size")),
    View(CURVE, 5, "summed", ("regressor", "spread")),
    View(SPREAD, 3, "summed", ("size", "size")),
    View(SPREAD, 2.5, "summed", ("bend", "size")),
    View(SPREAD, 2.5, "summed", ("size", "bend")),
    View(SLICES, 1, "best", ("slice waves", "leading")),
    View(SLICES, 1, "best", ("leading", "slice waves")),
    View(SLICES, 6, "best", ("found", "found")),
    View(COLUMNS, 2.5, "best", ("waves", "leading")),
    View(COLUMNS, 2.5, "best", ("leading", "waves")),
    View(COLUMNS, 0.5, "best", ("waves", "radius")),
    View(COLUMNS, 0.5, "best", ("radius", "waves")),
    View(VARYING, 4, "best", ("linear by z", "leading")),
    View(VARYING, 2, "best", ("bend by z", "leading")),
    View(VARYING, 2, "best", ("leading", "bend by z")),
    View(VARYING, 4, "summed", ("linear by stratum", "leading")),
    View(VARYING, 10, "summed", ("linear by time", "leading")),
    View(VARYING, 10, "summed", ("leading", "linear by time")),
    View(VARYING, 120, "summed", ("arm by time", "leading")),
    View(VARYING, 120, "summed", ("leading", "arm by time")),
)


class Table(NamedTuple):
    """The views of one test, and what each of its components sees."""

    components: tuple[tuple[str, str], ...]
    views: tuple[View, ...]
    finer: tuple[View, ...] = ()
    by_stratum: tuple[View, ...] = ()
    adjusted: tuple[View, ...] = ()


DEFAULT_TABLE = Table(
    tuple(COMPONENTS.items()), VIEWS, FINER_VIEWS, (STRATUM_VIEW,), ADJUSTED_VIEWS
)


class Pool:
    """Pools some views into their components, and those into one value."""

    def __init__(self, views: Sequence[View], table: Table) -> None:
        owners = {view.component for view in views}
        self.components = {name: sees for name, sees in table.components if name in owners}
        self.views = [view for name in self.components for view in views if view.component == name]
        weights = np.array([view.weight for view in self.views]) / sum(v.weight for v in views)
        counts = Counter(view.component for view in self.views)
        self._edges = np.cumsum([0, *counts.values()])
        self._log_weights = np.log(weights)[:, None]
        self.component_weights = np.add.reduceat(weights, self._edges[:-1])

    def __call__(self, surprises: NDArray) -> Scores:
        """From each view's -log p, a row a view."""
        return pooled(surprises + self._log_weights, self._edges)


@memoised
def pool_for(table: Table, nobs: int, finer: bool, varying: bool) -> Pool:
    """The views for so many rows, with or without the finer ones, and strata that may differ."""
    favour = np.clip((_FEW_ROWS / nobs) ** 1.5, _STRATA_FAVOUR if varying else 1, _MOST_FAVOUR)
    views = table.views + table.finer * finer + table.by_stratum * varying
    simplest = table.components[0][0]
    return Pool(
        [v._replace(weight=v.weight * favour ** (v.component == simplest)) for v in views], table
    )


def pooled(terms: NDArray, edges: NDArray) -> Scores:
    """Component c has the rows from ``edges[c]``: each a view's -log p plus the log of its weight."""
    sums = np.empty((len(edges), terms.shape[1]))
    log_sums.alone(np.ascontiguousarray(terms), edges, sums)
    return Scores(sums[-1], {"component": sums[:-1].T})


def leading(shares: NDArray) -> NDArray:
    """The few columns that have at least half the largest share."""
    top = np.argsort(-shares, kind="stable")[:_MOST_CARRIERS]
    return top[shares[top] >= shares[top[0]] / 2]


class Evidence(Statistic):
    """The logarithm of a weighted mean of reciprocal p-values."""

    rounding = 1e-4  # the kernels sum in float32

    def tail_beyond(self, observed: float, null: NDArray) -> float:
        return fitted_exponential_tail(observed, null)

    def comparable(self, values: NDArray) -> NDArray:
        return values


@dataclass(frozen=True)
class PooledLaw:
    """Such a mean exceeds a large t with a probability of a small multiple of 1 / t.

    That holds for these views unless their tails are very lumpy. Under the worst dependence among K
    views the multiple would be about log K.
    """

    skew: float  # of the view with the most weight
    span = 0.0, 7.0
    # Values of t, and the chance of exceeding each, fitted to nulls of normal, skewed and heavy-tailed
    # data. The far tail is the heaviest of those seen, and goes on at its last slope.
    _POINTS = np.log([1.2, 1.6, 2.2, 3.05, 4.7, 13, 26, 100, 1e3, 1e4, 1e5, 1e305])
    _TAILS = np.log([1, 0.9, 0.7, 0.5, 0.3, 0.1, 0.05, 0.013, 1.45e-3, 1.9e-4, 2.9e-5, 1e-250])

    @property
    def needs_counting(self) -> bool:
        return self.skew > RARE_SKEW

    def tail(self, values: NDArray) -> NDArray:
        return np.exp(np.interp(values, self._POINTS, self._TAILS))
