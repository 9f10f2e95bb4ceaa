"""Null distributions: counted from resamples, or gamma laws with exact or fitted moments."""

from dataclasses import dataclass
from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, gammaincc, log_ndtr, ndtri, stdtr

from .moments import Moments

_RARE_SKEW = 3.0  # a squared normal has 2.83; more comes from a few rare, large values
_FLOOR = 1e-300


@dataclass(frozen=True)
class PValue:
    """A p-value, and a 95% interval for its Monte Carlo error if it was counted."""

    value: float
    interval: tuple[float, float] | None = None


class Law(Protocol):
    """An approximate null distribution."""

    @property
    def needs_counting(self) -> bool:
        """Whether to trust it only beyond the reach of resamples."""

    @property
    def span(self) -> tuple[float, float]:
        """Where nearly all of its mass lies."""

    def tail(self, values: NDArray) -> NDArray: ...


def counted(exceeding: int, drawn: int, stop_after: int | None = None) -> PValue:
    """(1 + count) / (1 + B); or Besag and Clifford's h / B, if the h-th exceedance ended the run."""
    low = betaincinv(exceeding, drawn - exceeding + 1, 0.025) if exceeding else 0.0
    high = betaincinv(exceeding + 1, drawn - exceeding, 0.975) if exceeding < drawn else 1.0
    value = exceeding / drawn if exceeding == stop_after else (1 + exceeding) / (1 + drawn)
    return PValue(value, (float(low), float(high)))


def surprise(values: NDArray, mean: NDArray, std: NDArray, skew: NDArray) -> NDArray:
    """-log p under a shifted gamma law, from the signed root of its deviance. It cannot underflow.

    A gamma law would spread the mass of rare, large values and understate it up to fivefold, which
    capping the correction for skewness prevents.
    """
    z, skew = (values - mean) / np.where(std > 0, std, np.inf), np.maximum(skew, 0.05)
    excess = np.maximum(skew * z / 2, -0.999)
    root = np.sign(z) * np.sqrt(8 * np.maximum(excess - np.log1p(excess), 0)) / skew
    return -log_ndtr(-root - np.minimum(skew, _RARE_SKEW) / 6) * (std > 0)


@dataclass(frozen=True)
class GammaLaw:
    """The shifted gamma law that has a statistic's exact permutation moments."""

    moments: Moments
    nobs: int

    @property
    def needs_counting(self) -> bool:
        """Few rows, or a few dominant ones, make a null too lumpy for three moments."""
        return bool(self.nobs < 100 or self.moments.skew > _RARE_SKEW)

    @property
    def span(self) -> tuple[float, float]:
        mean, std, skew = map(float, vars(self.moments).values())
        return mean - 2 / max(skew, 0.5) * std, mean + 6 * std

    def tail(self, values: NDArray) -> NDArray:
        mean, std, skew = vars(self.moments).values()
        gamma = _gamma_tail((values - mean) / (std or np.inf), float(skew))
        return np.maximum(gamma, np.exp(-surprise(values, mean, std, skew)))


@dataclass(frozen=True)
class PooledLaw:
    """For the log of a weighted mean of reciprocal p-values.

    However the p-values depend on one another, the mean exceeds a large t with a probability near
    1 / t. The shift and the safety factor were fitted to permutation nulls of normal, heavy-tailed,
    tied and sparse data.
    """

    skew: float  # of the view with the most weight
    span = 0.0, 7.0

    @property
    def needs_counting(self) -> bool:
        return self.skew > _RARE_SKEW

    def tail(self, values: NDArray) -> NDArray:
        return 1.3 / np.maximum(np.exp(np.minimum(values, 690)) - 1.5, 1.3)


def fitted_tail(observed: float, null: NDArray, is_evidence: bool) -> float:
    """The tail beyond all the null values, from a fit to them that allows for its own noise."""
    count = len(null)
    if null.std() == 0:
        return 1.0
    if is_evidence:
        # On the scale of -log p a tail is exponential. This is its exact predictive probability,
        # given the excesses of the top tenth, and never lighter than that of a true -log p.
        threshold, *top = np.sort(null)[-(count // 10 + 1) :]
        total = max(np.sum(top - threshold), len(top))
        return float(
            (len(top) + 1) / (count + 1) * (1 + (observed - threshold) / total) ** -len(top)
        )
    # The skewness is raised by its standard error, and Student's t allows for the mean and variance.
    scores = (null - null.mean()) / null.std()
    skew = np.mean(scores**3)
    error = np.std(scores**3 - 3 * scores - 1.5 * skew * scores**2) / np.sqrt(count)
    tail = _gamma_tail((observed - null.mean()) / null.std(), max(skew, 0) + error)
    return max(float(stdtr(count - 1, ndtri(tail))), _FLOOR)


def _gamma_tail(z: NDArray, skew: float) -> NDArray:
    shape = 4 / max(skew, 1e-3) ** 2  # a negative skewness would bound the law, and give p = 0
    return np.maximum(gammaincc(shape, np.maximum(shape + z * np.sqrt(shape), 0)), _FLOOR)
