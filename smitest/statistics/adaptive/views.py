"""The adaptive test's views of a pairing, and how their evidence is pooled.

The pool is a weighted mean of the views' reciprocal p-values. It is a fixed function of the
pairing, so a permutation test on it is exact however rough those p-values are.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...resampling.statistic import Scores, Statistic
from ...resampling.tails import RARE_SKEW, fitted_exponential_tail

TREND, CURVE, SPREAD = "Gaussian part", "curvature", "shared spread"
SLICES, COLUMNS = "k-NN on slices", "k-NN on columns"
#: What each component sees, in plain words.
COMPONENTS = {
    TREND: "linear or monotone trend",
    CURVE: "U-shape, or changing spread",
    SPREAD: "extremes go or avoid together",
    SLICES: "any shape, over many columns",
    COLUMNS: "any shape, in one column pair",
}


class View(NamedTuple):
    component: str
    weight: float  # tuned on the suite in benchmarks/
    family: str  # which scorer computes it
    name: tuple[str, str]  # for products, the features of x and of y; else the pairs and the scale


VIEWS = (
    View(TREND, 48, "products", ("linear", "linear")),
    View(TREND, 6, "products", ("whitened", "whitened")),
    View(CURVE, 4, "products", ("linear", "size")),
    View(CURVE, 4, "products", ("size", "linear")),
    View(SPREAD, 7, "products", ("size", "size")),
    View(SPREAD, 7, "products", ("radius", "radius")),
    View(SLICES, 2, "x predicts y", ("summed", "coarse")),
    View(SLICES, 1, "x predicts y", ("summed", "fine")),
    View(COLUMNS, 3, "x predicts y", ("best", "coarse")),
    View(COLUMNS, 2, "x predicts y", ("best", "fine")),
    View(SLICES, 2, "y predicts x", ("summed", "coarse")),
    View(SLICES, 1, "y predicts x", ("summed", "fine")),
    View(COLUMNS, 3, "y predicts x", ("best", "coarse")),
    View(COLUMNS, 2, "y predicts x", ("best", "fine")),
    View(SLICES, 2, "overlap", ("summed", "coarse")),
    View(SLICES, 1, "overlap", ("summed", "fine")),
    View(COLUMNS, 2, "overlap", ("best", "coarse")),
    View(COLUMNS, 2, "overlap", ("best", "fine")),
)
_TOTAL = sum(view.weight for view in VIEWS)
_LOG_WEIGHTS = np.log([view.weight / _TOTAL for view in VIEWS])
_MEMBERS = [[i for i, view in enumerate(VIEWS) if view.component == c] for c in COMPONENTS]
COMPONENT_WEIGHTS = np.array([np.exp(_LOG_WEIGHTS[members]).sum() for members in _MEMBERS])


def pool_views(surprises: NDArray) -> Scores:
    """From each view's -log p, in the order of `VIEWS`, a row a view."""
    terms = surprises + _LOG_WEIGHTS[:, None]
    return pool(np.array([log_sum(terms[members]) for members in _MEMBERS]).T)


def pool(components: NDArray) -> Scores:
    return Scores(log_sum(components.T), {"component": components})


def log_sum(rows: NDArray) -> NDArray:
    """``np.logaddexp.reduce``, in a third of its time."""
    largest = rows.max(axis=0)
    return largest + np.log(np.exp(rows - largest).sum(axis=0))


class Evidence(Statistic):
    """The logarithm of a weighted mean of reciprocal p-values."""

    rounding = 1e-4  # the kernels sum in float32
    components = COMPONENTS

    def tail_beyond(self, observed: float, null: NDArray) -> float:
        return fitted_exponential_tail(observed, null)

    def comparable(self, values: NDArray) -> NDArray:
        return values


@dataclass(frozen=True)
class PooledLaw:
    """Such a mean exceeds a large t with a probability near 1 / t, unless the tails are very lumpy."""

    skew: float  # of the view with the most weight
    span = 0.0, 7.0
    _SHIFT, _SAFETY = 1.5, 1.3  # fitted to nulls of normal, heavy-tailed, tied and sparse data
    _LARGEST = 690  # whose exponential is still finite

    @property
    def needs_counting(self) -> bool:
        return self.skew > RARE_SKEW

    def tail(self, values: NDArray) -> NDArray:
        means = np.exp(np.minimum(values, self._LARGEST))
        return self._SAFETY / np.maximum(means - self._SHIFT, self._SAFETY)
