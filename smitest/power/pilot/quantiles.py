"""Fill the gaps between a pilot's values, and keep its ties and its rounding."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

_MOST_DECIMALS = 6


@dataclass(frozen=True, eq=False)
class Quantiles:
    """Each column in order. A value reaches down to `lows` and up to `highs`, unless it is tied."""

    ordered: NDArray
    lows: NDArray
    highs: NDArray
    ranks: NDArray  # of the pilot's rows, from 0
    steps: NDArray  # to which each column is rounded, or 0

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
        steps = np.zeros(values.shape[1])
        for decimals in range(_MOST_DECIMALS, -1, -1):
            steps[(values.round(decimals) == values).all(axis=0)] = 10.0**-decimals
        return cls(ordered, lows, highs, values.argsort(axis=0).argsort(axis=0), steps)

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
        units = np.where(self.steps > 0, self.steps, 1)
        return np.where(
            self.steps > 0, (np.round(values / units) * units).round(_MOST_DECIMALS), values
        )
