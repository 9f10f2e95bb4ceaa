"""Find where a rising power curve, seen only through simulation, reaches its target."""

import itertools
import math
from collections.abc import Callable, Iterator
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtr, bdtrc, chdtrc, ndtri

#: From some values and the numbers of some trials: the values as used, and their rejections.
Count = Callable[[NDArray, range], tuple[NDArray, NDArray]]
_SCOUT_TRIALS = 40  # enough to tell which side of the target a value is on
_NEARLY = 0.15  # of power, within which the limit is worth a closer look
_SPREADS = 1.6, 1.3, 1.3  # of the pair of values tried in each round
_NEAR_PROBITS = 1.2  # from the target, within which a value shows the curve's slope there
_CLEAR_SLOPE = 3  # standard errors; with fewer, the delta method understates the error (Fieller)
_LEAST_SLOPE = 0.05  # so that a flat or falling line still points towards the target
_FIT_LEVEL = 0.001  # of the chi-square test for the line's lack of fit
_BISECTIONS = 6  # which bring a bracket of a factor of 2 to about 1%
_DOUBLINGS = 3  # on each side of a bisected value, in search of its interval's ends


class Axis(NamedTuple):
    """What is solved for. Power rises about as it does with ``value ** steepness`` rows."""

    start: float
    least: float
    most: float
    steepness: float
    limit: str  # `most`, in words


@dataclass
class Rejections:
    """For each value tried, its numbers of rejections and of trials. `power` is the target."""

    power: float
    counts: dict[float, tuple[int, int]] = field(default_factory=dict)

    def add(self, values: NDArray, hits: NDArray, trials: int) -> None:
        # Values that round to one number of rows share their data sets, so they count once.
        for value, found in dict(zip(values.tolist(), hits.tolist(), strict=True)).items():
            earlier_hits, earlier_trials = self.counts.get(value, (0, 0))
            self.counts[value] = earlier_hits + int(found), earlier_trials + trials

    def bracket(self) -> tuple[float, float]:
        """The values tried on either side of the target, by isotonic regression; or 0 and inf."""
        from scipy.optimize import isotonic_regression

        values, hits, trials = self._sorted()
        reached = isotonic_regression(hits / trials, weights=trials).x >= self.power
        return values[~reached].max(initial=0), values[reached].min(initial=math.inf)

    def log_margins(self, value: float, alpha: float) -> tuple[float, float]:
        """To the nearest values whose power is clearly below and clearly above the target.

        Each is judged by an exact binomial test, with Bonferroni's correction.
        """
        values, hits, trials = self._sorted()
        level = alpha / 2 / len(values)
        short = (values <= value) & (bdtr(hits, trials, self.power) <= level)
        enough = (values >= value) & (bdtrc(hits - 1, trials, self.power) <= level)
        logs = np.log(values / value)
        return -logs[short].max(initial=-math.inf), logs[enough].min(initial=math.inf)

    def _sorted(self) -> tuple[NDArray, NDArray, NDArray]:
        values = sorted(self.counts)
        hits, trials = np.array([self.counts[value] for value in values]).T
        return np.array(values, float), hits, trials


class _ProbitLine(NamedTuple):
    """The log of the value at which it reaches the target, and the standard error of that.

    It is `informed` if it fits, and the power clearly rises among the values near the target. A
    flat curve or a jump gives it no slope to go by.
    """

    crossing: float
    error: float
    informed: bool


def solve(
    count: Count, axis: Axis, power: float, n_trials: int
) -> tuple[float, float | Rejections]:
    """The value; and the standard error of its logarithm, or else the counts that bracket it."""
    rejections = Rejections(power)

    def tallied(values: NDArray, numbers: range) -> tuple[NDArray, NDArray]:
        tried, found = count(values, numbers)
        rejections.add(tried, found, len(numbers))
        return tried, found

    guess = _scout(tallied, axis, power)
    each = max(n_trials // 2, _SCOUT_TRIALS)
    firsts = itertools.count(_SCOUT_TRIALS, each)
    batches = (range(first, first + each) for first in firsts)
    values, hits = np.empty(0), np.empty(0)
    for spread in _SPREADS:
        pair = (guess * spread ** (np.array([-1, 1]) / axis.steepness)).clip(axis.least, axis.most)
        tried, found = tallied(pair, next(batches))
        values, hits = np.append(values, tried), np.append(hits, found)
        line = _probit_line(np.log(values), hits, each, power)
        trusted = np.log(values.min() / 2), np.log(2 * values.max())
        guess = float(np.exp(np.clip(line.crossing, *trusted)))
    by_line = line.informed and guess >= axis.least
    value = guess if by_line else _bisect(tallied, axis, rejections, batches)
    if value > axis.most:
        raise ValueError(f"The power does not reach {power:g} within {axis.limit}.")
    if by_line:
        return value, line.error
    _seek_ends(tallied, axis, rejections, batches, value)
    return value, rejections


def _bisect(count: Count, axis: Axis, rejections: Rejections, batches: Iterator[range]) -> float:
    """The least value found to have the power, or inf. `count` adds to `rejections`."""
    for _ in range(_BISECTIONS):
        low, high = rejections.bracket()
        if high == axis.least or low == axis.most:
            break
        middle = math.sqrt(max(low, axis.least) * min(high, axis.most))
        tried = count(np.array([middle]), next(batches))[0].item()
        if tried in (low, high):  # no whole number of rows lies between them
            break
    return float(rejections.bracket()[1])


def _seek_ends(
    count: Count, axis: Axis, rejections: Rejections, batches: Iterator[range], value: float
) -> None:
    """Step away from `value` on each side, until the power clearly differs from the target."""
    for side, direction in enumerate((-1, 1)):
        for distance in math.log(2) / axis.steepness * np.arange(1, _DOUBLINGS + 1):
            further = value * math.exp(direction * distance)
            found = rejections.log_margins(value, alpha=0.05)[side] <= distance
            if found or not axis.least <= further <= axis.most:
                break
            count(np.array([further]), next(batches))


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


def _probit_line(logs: NDArray, hits: NDArray, count: int, power: float) -> _ProbitLine:
    """By Berkson's weighted fit."""
    shares = (hits + 0.5) / (count + 1)
    probits = ndtri(shares) - ndtri(power)
    weights = count * np.exp(-(ndtri(shares) ** 2)) / (2 * np.pi * shares * (1 - shares))
    centre, level = np.average(logs, weights=weights), np.average(probits, weights=weights)
    slope, spread = _slope(logs, probits, weights)
    residuals = probits - level - slope * (logs - centre)
    fits = len(logs) > 2 and chdtrc(len(logs) - 2, weights @ residuals**2) > _FIT_LEVEL
    near = (hits > 0) & (hits < count) & (np.abs(probits) < _NEAR_PROBITS)
    informed = fits and _clearly_rises(logs[near], probits[near], weights[near])
    slope = max(slope, _LEAST_SLOPE)
    offset = -level / slope
    error = np.sqrt(1 / weights.sum() + offset**2 / spread) / slope
    return _ProbitLine(float(centre + offset), float(error), bool(informed))


def _slope(logs: NDArray, probits: NDArray, weights: NDArray) -> tuple[float, float]:
    """By weighted least squares; and one over its variance."""
    centred = logs - np.average(logs, weights=weights)
    spread = max(weights @ centred**2, 1e-9)
    return weights @ (centred * probits) / spread, spread


def _clearly_rises(logs: NDArray, probits: NDArray, weights: NDArray) -> bool:
    if len(logs) < 2:
        return False
    slope, spread = _slope(logs, probits, weights)
    return slope * math.sqrt(spread) > _CLEAR_SLOPE
