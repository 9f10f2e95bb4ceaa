"""Find where a rising power curve, seen only through simulation, reaches its target."""

import math
from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

#: From some values and the numbers of some trials: the values as used, and their rejections.
Count = Callable[[NDArray, range], tuple[NDArray, NDArray]]
_SCOUT_TRIALS = 40  # enough to tell which side of the target a value is on
_NEARLY = 0.15  # of power, within which the limit is worth a closer look
_SPREADS = 1.6, 1.3, 1.3  # of the pair of values tried in each round


class Axis(NamedTuple):
    """What is solved for. Power rises about as it does with ``value ** steepness`` rows."""

    start: float
    least: float
    most: float
    steepness: float
    limit: str  # `most`, in words


def solve(count: Count, axis: Axis, power: float, n_trials: int) -> tuple[float, float]:
    """The value, and the standard error of its logarithm."""
    guess = _scout(count, axis, power)
    each = max(n_trials // 2, _SCOUT_TRIALS)
    values, hits = np.empty(0), np.empty(0)
    for step, spread in enumerate(_SPREADS):
        pair = (guess * spread ** (np.array([-1, 1]) / axis.steepness)).clip(axis.least, axis.most)
        first = _SCOUT_TRIALS + step * each
        tried, found = count(pair, range(first, first + each))
        values, hits = np.append(values, tried), np.append(hits, found)
        centre, error = _crossing(np.log(values), hits, each, power)
        guess = float(np.exp(np.clip(centre, np.log(values.min() / 2), np.log(2 * values.max()))))
    if guess > axis.most:
        raise ValueError(f"The power does not reach {power:g} within {axis.limit}.")
    return max(guess, axis.least), min(error, 3.0)


def _scout(count: Count, axis: Axis, power: float) -> float:
    def power_at(value: float) -> float:
        return count(np.array([value]), range(_SCOUT_TRIALS))[1][0] / _SCOUT_TRIALS

    value = min(axis.start, axis.most)
    factor = 2 ** (1 / axis.steepness)
    while (found := power_at(value)) >= power and value > axis.least:
        value = max(value / factor**4, axis.least)
    while found < power:
        if value == axis.most and found > power - _NEARLY:
            break
        if value == axis.most:
            raise ValueError(
                f"The power does not reach {power:g} within {axis.limit}: there it is about "
                f"{found:.2f}."
            )
        value = min(factor * value, axis.most)
        found = power_at(value)
    return value / math.sqrt(factor)


def _crossing(logs: NDArray, hits: NDArray, count: int, power: float) -> tuple[float, float]:
    """Where a probit line reaches `power`, and its standard error, by Berkson's weighted fit."""
    shares = (hits + 0.5) / (count + 1)
    probits = ndtri(shares) - ndtri(power)
    weights = count * np.exp(-(ndtri(shares) ** 2)) / (2 * np.pi * shares * (1 - shares))
    centre, level = np.average(logs, weights=weights), np.average(probits, weights=weights)
    spread = max(weights @ (logs - centre) ** 2, 1e-9)
    slope = max(weights @ ((logs - centre) * probits) / spread, 0.05)
    offset = -level / slope
    return float(centre + offset), float(np.sqrt(1 / weights.sum() + offset**2 / spread) / slope)
