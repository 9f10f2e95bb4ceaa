"""From null values to a p-value: counted, or with a gamma tail."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv, gammaincc, log_ndtr, ndtri, stdtr

from .moments import Moments

GAMMA_RESAMPLES = 149
_ANCHOR_SHARE = 0.1
_RARE_SKEW = 3.0
_FLOOR = 1e-300


@dataclass(frozen=True)
class PValue:
    """A p-value, and a 95% interval for the error from resampling; None if there is none."""

    value: float
    interval: tuple[float, float] | None


def counted(exceeding: int, drawn: int, stop_after: int | None = None) -> PValue:
    """(1 + count) / (1 + B); or Besag and Clifford's h / B, if the h-th exceedance ended the run."""
    stopped = exceeding == stop_after
    low = betaincinv(exceeding, drawn - exceeding + 1, 0.025) if exceeding else 0.0
    high = betaincinv(exceeding + 1, drawn - exceeding, 0.975) if exceeding < drawn else 1.0
    value = exceeding / drawn if stopped else (1 + exceeding) / (1 + drawn)
    return PValue(value, (float(low), float(high)))


def surprise(values: NDArray | float, mean: NDArray, std: NDArray, skew: NDArray) -> NDArray:
    """-log p under a shifted gamma law, from the signed root of its deviance, which cannot underflow.

    A skewness above 3 comes from a few rare, large values. A gamma law would spread their mass and
    understate it up to fivefold, which capping the skewness correction prevents.
    """
    z, skew = (values - mean) / np.where(std > 0, std, np.inf), np.maximum(skew, 0.05)
    excess = np.maximum(skew * z / 2, -0.999)
    root = np.sign(z) * np.sqrt(8 * np.maximum(excess - np.log1p(excess), 0)) / skew
    return -log_ndtr(-root - np.minimum(skew, _RARE_SKEW) / 6) * (std > 0)


def closed_form(observed: float, moments: Moments) -> PValue:
    """The tail of a shifted gamma law that has the exact permutation moments."""
    if moments.std == 0:
        return PValue(1.0, None)
    tail = _gamma_tail((observed - moments.mean) / moments.std, moments.skew)
    return PValue(max(tail, float(np.exp(-surprise(observed, **vars(moments))))), None)


def gamma_histogram(moments: Moments) -> tuple[NDArray, NDArray]:
    """Edges that span the fitted gamma law, and its mass between them."""
    scores = np.linspace(max(-4, -2 / max(float(moments.skew), 0.5)), 6, 121)
    shape = 4 / max(float(moments.skew), 1e-3) ** 2
    tails = gammaincc(shape, np.maximum(shape + scores * np.sqrt(shape), 0))
    return moments.mean + moments.std * scores, -np.diff(tails)


def anchored(
    observed: float, exceeding: int, null: NDArray, is_evidence: bool, free: bool
) -> PValue:
    """Count while the null values reach the observed one, and extend the count by a fitted tail.

    The fit only says how the tail falls beyond an upper order statistic, whose own tail probability
    has a known mean whatever the law.
    """
    rank = max(1, round(_ANCHOR_SHARE * (len(null) + 1)))
    if exceeding >= rank or null.std() == 0:
        return counted(exceeding, len(null))
    top = np.sort(null)[::-1][:rank]
    if is_evidence:
        fall = _evidence_fall(observed - top[-1], top[:-1] - top[-1], free)
    else:
        fall = _fitted_tail(observed, null) / _fitted_tail(top[-1], null)
    value = max(rank / (len(null) + 1) * fall, exceeding / (len(null) + 1) / 2, _FLOOR)
    return PValue(float(value), None)


def _evidence_fall(excess: float, others: NDArray, calibrated: bool) -> float:
    """Pooled evidence is on the scale of -log p, so its tail is exponential with mean 1."""
    if calibrated:
        return float(np.exp(-excess))
    # Under a restricted design the mean is fitted. This is the exact predictive tail.
    return float((1 + excess / max(others.sum(), len(others), 1)) ** -max(len(others), 1))


def _gamma_tail(z: NDArray | float, skew: NDArray | float) -> float:
    skew = max(float(skew), 1e-3)  # a negative skewness would bound the law, and give p = 0
    shape = 4 / skew**2
    return max(float(gammaincc(shape, max(shape + z * np.sqrt(shape), 0))), _FLOOR)


def _fitted_tail(value: float, null: NDArray) -> float:
    """A gamma tail that allows for the noise of its fitted moments.

    The skewness is raised by one standard error, and Student's t allows for the mean and variance.
    """
    count, scores = len(null), (null - null.mean()) / null.std()
    skew = np.mean(scores**3)
    error = np.std(scores**3 - 3 * scores - 1.5 * skew * scores**2) / np.sqrt(count)
    tail = _gamma_tail((value - null.mean()) / null.std(), max(skew, 0) + error)
    return max(float(stdtr(count - 1, ndtri(tail))), _FLOOR)
