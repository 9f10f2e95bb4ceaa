"""What every kind of model returns when it is fitted again."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray


class Refits(NamedTuple):
    """A row for each fit: its residuals, and the statistics of any checks of its counts."""

    residuals: NDArray
    checks: NDArray

    @classmethod
    def unchecked(cls, residuals: NDArray) -> "Refits":
        return cls(residuals, residuals[:, :0].copy())


Refit = Callable[[NDArray], Refits]  # from a batch of resamples


def with_exact_ties(values: NDArray, rounding: float) -> NDArray:
    """Make values equal that differ only by rounding error, which depends on row order and units.

    Rounding to some number of digits would still part two that lie either side of a boundary.
    """
    order = np.argsort(values)
    ordered = values[order]
    distinct = np.diff(ordered, prepend=-np.inf) > rounding
    tied = np.empty_like(values)
    tied[order] = ordered[distinct][np.cumsum(distinct) - 1]
    return tied
