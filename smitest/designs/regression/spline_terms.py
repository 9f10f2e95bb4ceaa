"""Cubic B-splines on equal intervals of [0, 1]: their values, and what they would explain."""

import numpy as np
from numpy.typing import NDArray

from ...kernels.splines import CUBICS, SLOPES, spline_gains, spline_values

_WORTH_SHARING = 4000  # places, among threads


def cubic_splines(places: NDArray, intervals: int, slopes: bool = False) -> NDArray:
    """A row for each, or for its derivative."""
    out = np.zeros((intervals + 3, len(places)))
    spline_values.alone(np.ascontiguousarray(places), intervals * SLOPES if slopes else CUBICS, out)
    return out


def explained(
    places: NDArray, finest: NDArray, levels: int, targets: NDArray
) -> tuple[NDArray, NDArray]:
    """The gains of splines, shaped (rows of places, levels, targets); and their ranks.

    The first level has the `finest` number of intervals, and each other half as many as the last.
    """
    gains = np.zeros((len(places), levels, len(targets)))
    ranks = np.zeros((len(places), levels))
    run = spline_gains if places.size > _WORTH_SHARING else spline_gains.alone
    run(places, finest, targets.T.copy(), gains, ranks)
    return gains, ranks
