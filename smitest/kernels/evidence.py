"""Turn z-scores into -log p, and pool those.

The logarithm and the exponential are written out, to ten digits, since a call to the C library
would keep these loops from being vectorised.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .lanes import pointer
from .launch import inline, kernel, routine, share_of

RARE_SKEW = 3.0  # a squared normal has 2.83; more comes from a few rare, large values
_MILLS = 0.344  # in Börjesson and Sundberg's form for a normal tail, which is then within 0.5%
_LOG_2, _ROOT_TAU = math.log(2), math.sqrt(math.tau)
_ROOT_HALF = int(np.float64(math.sqrt(0.5)).view(np.int64))  # its bits


@inline
def _log(x: float) -> float:
    """Of a power of 2 times a number near 1, the latter by the series of 2 atanh."""
    bits = np.float64(x).view(np.int64)
    power = (bits - _ROOT_HALF) >> 52
    near_one = np.int64(bits - (power << 52)).view(np.float64)
    t = (near_one - 1) / (near_one + 1)
    s = t * t
    series = 2 + s * (2 / 3 + s * (2 / 5 + s * (2 / 7 + s * (2 / 9 + s * (2 / 11)))))
    return np.int32(power) * _LOG_2 + t * series


@inline
def _exp_minus(x: float) -> float:
    """exp(-x) for x from 0, as a power of 2 times Taylor's series."""
    x = 700.0 if x > 700.0 else x
    power = np.floor(0.5 - x * (1 / _LOG_2))
    r = -x - power * _LOG_2
    tail = 1 / 24 + r * (1 / 120 + r * (1 / 720 + r * (1 / 5040 + r * (1 / 40320))))
    series = 1 + r * (1 + r * (1 / 2 + r * (1 / 6 + r * tail)))
    return series * np.int64((np.int32(power) + 1023) << 52).view(np.float64)


@inline
def _normal_surprise(z: float) -> float:
    ratio = (1 - _MILLS) * abs(z) + _MILLS * math.sqrt(z * z + 2 / math.pi / _MILLS**2)
    beyond = 0.5 * z * z + _log(_ROOT_TAU * ratio)
    within = -_log(1 - _exp_minus(beyond))
    return within if z <= 0 else beyond


@routine
def _gamma_surprises(z: NDArray, skews: NDArray, out: NDArray) -> None:
    for i in range(out.size):
        score, skew = np.float64(pointer(z)[i]), np.float64(pointer(skews)[i])
        excess = float(0.5 * skew * score)
        excess = -0.999 if excess < -0.999 else excess
        root = math.copysign(math.sqrt(8 * abs(excess - _log(1 + excess))), score) / skew
        pointer(out)[i] = _normal_surprise(root + min(skew, RARE_SKEW) * (1 / 6))


@kernel
def gamma_surprises(worker: int, workers: int, z: NDArray, skews: NDArray, out: NDArray) -> None:
    """-log p under gamma laws, by the signed root of the deviance. It cannot underflow.

    A gamma law would spread the mass of rare, large values and understate it up to fivefold, which
    capping the correction for skewness prevents.
    """
    own = share_of(worker, workers, out.size)
    _gamma_surprises(z[own.start :], skews[own.start :], out[own.start : own.stop])


@routine
def _log_sum(terms: NDArray, first: int, sums: NDArray, out: NDArray) -> None:
    """Of the rows of `terms`, in the columns from `first`. `sums` is scratch space."""
    largest, total = pointer(out), pointer(sums)
    for i in range(out.size):
        largest[i], total[i] = -math.inf, 0.0
    for row in range(len(terms)):
        term = pointer(terms[row][first:])
        for i in range(out.size):
            largest[i] = max(largest[i], term[i])
    for row in range(len(terms)):
        term = pointer(terms[row][first:])
        for i in range(out.size):
            total[i] += _exp_minus(largest[i] - term[i])
    for i in range(out.size):
        largest[i] += _log(total[i]) + 0 * total[i]  # so that a NaN is passed on


@kernel
def log_sums(worker: int, workers: int, terms: NDArray, edges: NDArray, out: NDArray) -> None:
    """Set ``out[c]`` to the log of the sum of exp of the rows from ``edges[c]`` to the next edge; and
    the last row of `out` to the same of the rows above it."""
    own = share_of(worker, workers, out.shape[1])
    sums, last = np.empty(len(own)), len(out) - 1
    for c in range(last):
        _log_sum(terms[edges[c] : edges[c + 1]], own.start, sums, out[c][own.start : own.stop])
    _log_sum(out[:last], own.start, sums, out[last][own.start : own.stop])
