"""Approximate tails of a null distribution: gamma laws, and fits to resamples."""

from collections.abc import Callable
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaincc, ndtri, stdtr

from ..kernels.cumulants import LEAST_SKEW
from ..kernels.evidence import gamma_surprises

_FLOOR = 1e-300  # a p-value is never 0
_CURVE_POINTS = 121
_WORTH_SHARING = 25_000  # z-scores, among threads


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
    skews = np.full(np.shape(z), np.maximum(skew, LEAST_SKEW), float)
    return standard_surprise(np.asarray(z, float), skews) * (std > 0)


def standard_surprise(z: NDArray, skew: NDArray) -> NDArray:
    """The same for z-scores, and skewnesses of the same shape."""
    found = np.empty(z.shape)
    run = gamma_surprises if z.size >= _WORTH_SHARING else gamma_surprises.alone
    run(z.ravel(), skew.ravel(), found.ravel())
    return found


def fitted_exponential_tail(observed: float, null: NDArray) -> float:
    """The tail beyond all the null values of a statistic on the scale of -log p.

    It is the exact predictive probability given the excesses of the top tenth, and never lighter
    than the tail of a true -log p.
    """
    if null.std() == 0:
        return 1.0
    threshold, *top = np.sort(null)[-(len(null) // 10 + 1) :]
    total = max(np.sum(top - threshold), len(top))
    share = (len(top) + 1) / (len(null) + 1)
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
