"""Approximate tails of a null distribution: gamma laws, and fits to resamples."""

import math
from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincc, ndtri, stdtr

from ..kernels.cumulants import LEAST_SKEW

RARE_SKEW = 3.0  # a squared normal has 2.83; more comes from a few rare, large values
_MILLS = 0.344  # in Börjesson and Sundberg's form for a normal tail, which is then within 0.5%
_FLOOR = 1e-300  # a p-value is never 0
_CURVE_POINTS = 121


class Law(Protocol):
    """An approximate null distribution."""

    @property
    def needs_counting(self) -> bool:
        """Whether to trust it only beyond the reach of resamples."""

    @property
    def span(self) -> tuple[float, float]:
        """Where nearly all of its mass lies."""

    def tail(self, values: NDArray) -> NDArray: ...


def surprise(values: NDArray, mean: NDArray, std: NDArray, skew: NDArray) -> NDArray:
    """-log p under a shifted gamma law with these moments; 0 if it has no spread."""
    z = (values - mean) / np.where(std > 0, std, np.inf)
    return standard_surprise(z, np.maximum(skew, LEAST_SKEW)) * (std > 0)


def standard_surprise(z: NDArray, skew: NDArray) -> NDArray:
    """The same for z-scores, from the signed root of the deviance. It cannot underflow.

    A gamma law would spread the mass of rare, large values and understate it up to fivefold, which
    capping the correction for skewness prevents.
    """
    excess = np.maximum(skew * z * 0.5, -0.999)
    root = np.copysign(np.sqrt(8 * np.abs(excess - np.log1p(excess))), z) / skew
    return _normal_surprise(root + np.minimum(skew, RARE_SKEW) * (1 / 6))


def _normal_surprise(z: NDArray) -> NDArray:
    """``-log_ndtr(-z)``, nearly, in a tenth of its time."""
    squares, width = z * z, 2 / math.pi / _MILLS**2
    ratio = (1 - _MILLS) * np.abs(z) + _MILLS * np.sqrt(squares + width)
    beyond = 0.5 * squares + np.log(math.sqrt(2 * math.pi) * ratio)
    within, above = -np.log(1 - np.exp(-np.minimum(beyond, 15))), z > 0
    return beyond * above + within * ~above  # `where` would mispredict every other branch


def fitted_exponential_tail(observed: float, null: NDArray) -> float:
    """The tail beyond all the null values of a statistic on the scale of -log p.

    It is the exact predictive probability given the excesses of the top tenth, and never lighter
    than the tail of a true -log p.
    """
    if null.std() == 0:
        return 1.0
    threshold, *top = np.sort(null)[-(len(null) // 10 + 1) :]
    total, share = max(np.sum(top - threshold), len(top)), (len(top) + 1) / (len(null) + 1)
    return max(float(share * (1 + (observed - threshold) / total) ** -len(top)), _FLOOR)


def fitted_gamma_tail(observed: float, null: NDArray) -> float:
    """The tail beyond all the null values, from a fit to them that allows for its own noise.

    The skewness is raised by its standard error, and Student's t allows for the mean and variance.
    """
    if null.std() == 0:
        return 1.0
    scores = (null - null.mean()) / null.std()
    skew = np.mean(scores**3)
    error = np.std(scores**3 - 3 * scores - 1.5 * skew * scores**2) / np.sqrt(len(null))
    tail = gamma_tail((observed - null.mean()) / null.std(), max(skew, 0) + error)
    return max(float(stdtr(len(null) - 1, ndtri(tail))), _FLOOR)


def null_curve(law: Law, report: Callable[[NDArray], NDArray]) -> tuple[NDArray, NDArray]:
    """Points of the law's density, on the scale on which the statistic is reported."""
    edges = np.linspace(*law.span, _CURVE_POINTS)
    masses, edges = -np.diff(law.tail(edges)), report(edges)
    return (edges[1:] + edges[:-1]) / 2, masses / np.diff(edges).clip(_FLOOR)


def gamma_tail(z: NDArray, skew: float) -> NDArray:
    shape = 4 / max(skew, 1e-3) ** 2  # a negative skewness would bound the law, and give p = 0
    return np.maximum(gammaincc(shape, np.maximum(shape + z * np.sqrt(shape), 0)), _FLOOR)
