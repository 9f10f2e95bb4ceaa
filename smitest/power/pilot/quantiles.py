"""Fill the gaps between a pilot's values, and keep its ties and its rounding."""

import math
from dataclasses import dataclass
from fractions import Fraction

import numpy as np
from numpy.typing import NDArray

_MOST_DECIMALS = 6
_MOST_STEPS = 100_000  # across a column's range; a finer lattice is taken as continuous
_ROUNDOFF = 16 * np.finfo(float).eps


@dataclass(frozen=True, eq=False)
class Quantiles:
    """Each column in order. A value reaches down to `lows` and up to `highs`, unless it is tied."""

    ordered: NDArray
    lows: NDArray
    highs: NDArray
    ranks: NDArray  # of the pilot's rows, from 0
    spans: NDArray  # of the lattice that each column lies on, or 0
    last_digits: NDArray  # the power of ten to which each column is written, or 0

    @classmethod
    def of(cls, values: NDArray) -> "Quantiles":
        ordered = np.sort(values, axis=0)
        gaps = np.diff(ordered, axis=0)
        below = np.vstack([gaps[:1], gaps])
        above = np.vstack([gaps, gaps[-1:]])
        single = (below > 0) & (above > 0)
        lows = ordered - single * below / 2
        highs = ordered + single * above / 2
        lows[0], highs[-1] = ordered[0], ordered[-1]  # a value beyond them may be impossible
        ranks = values.argsort(axis=0).argsort(axis=0)
        spans = np.array([_lattice_span(column) for column in ordered.T])
        last_digits = np.zeros(values.shape[1])
        for decimals in range(_MOST_DECIMALS, -1, -1):
            last_digits[(values.round(decimals) == values).all(axis=0)] = 10.0**-decimals
        return cls(ordered, lows, highs, ranks, spans, last_digits)

    def near(self, rows: NDArray, rng: np.random.Generator) -> NDArray:
        """New rows, each close to one of the pilot's."""
        ranks = self.ranks[rows]
        return self.at(ranks + rng.random(ranks.shape))

    def at(self, places: NDArray) -> NDArray:
        """The values at fractional ranks from 0 to n, given for each column."""
        ranks = places.astype(int).clip(max=len(self.ordered) - 1)
        low, middle, high = (
            np.take_along_axis(part, ranks, axis=0)
            for part in (self.lows, self.ordered, self.highs)
        )
        offsets = 2 * (places - ranks) - 1
        values = middle + offsets * np.where(offsets < 0, middle - low, high - middle)
        least = self.ordered[0]
        values = np.where(self.spans > 0, least + _nearest(values - least, self.spans), values)
        # Three steps of 0.1 must equal the pilot's 0.3, which in floating point they do not.
        written = _nearest(values, self.last_digits).round(_MOST_DECIMALS)
        return np.where(self.last_digits > 0, written, values)


def _lattice_span(ordered: NDArray) -> float:
    """The greatest common divisor of a column's gaps, or 0. It changes with the units as they do."""
    extent = ordered[-1] - ordered[0]
    if extent == 0:
        return 0.0
    shares = (ordered - ordered[0]) / extent
    tolerance = _ROUNDOFF * np.abs(ordered).max() / extent
    steps = 1
    while (off_lattice := np.abs(shares - np.round(shares * steps) / steps) > tolerance).any():
        fraction = Fraction(shares[off_lattice.argmax()]).limit_denominator(_MOST_STEPS)
        finer = math.lcm(steps, fraction.denominator)
        if not steps < finer <= _MOST_STEPS:
            return 0.0
        steps = finer
    return extent / steps


def _nearest(values: NDArray, steps: NDArray) -> NDArray:
    """The nearest multiple of each column's step, where that is positive."""
    steps = np.where(steps > 0, steps, 1)
    return np.round(values / steps) * steps
