"""How much of some targets a cubic spline explains, in time linear in the rows."""

import numpy as np
from numpy.typing import NDArray

from .launch import kernel, routine

RIDGE = 1e-4  # against B-splines of height 4, so that empty intervals do no harm
_EMPTY = 30 * RIDGE  # a smaller pivot is little more than the ridge


@routine
def _normal_equations(
    places: NDArray, intervals: int, targets: NDArray, band: NDArray, sums: NDArray
) -> None:
    """``band[j, d]`` sums B-spline j times B-spline j + d, and ``sums[j]`` the same with targets."""
    for i in range(places.size):
        first = min(int(places[i] * intervals), intervals - 1)
        t = places[i] * intervals - first
        s = 1.0 - t
        heights = s * s * s, 4 + 3 * t * t * (t - 2), 4 + 3 * s * s * (s - 2), t * t * t
        for a in range(4):
            for b in range(a, 4):
                band[first + a, b - a] += heights[a] * heights[b]
        for k in range(targets.shape[1]):
            value = targets[i, k]
            for a in range(4):
                sums[first + a, k] += heights[a] * value


@routine
def _eliminate(band: NDArray, sums: NDArray, gains: NDArray) -> int:
    """Banded Gaussian elimination. Adds up the explained sums of squares, and returns the rank."""
    count, rank = len(band), 0
    for j in range(count):
        band[j, 0] += RIDGE
        rank += band[j, 0] > _EMPTY
        for k in range(gains.size):
            gains[k] += sums[j, k] * sums[j, k] / band[j, 0]
        for a in range(1, min(4, count - j)):
            factor = band[j, a] / band[j, 0]
            for b in range(a, 4):
                band[j + a, b - a] -= factor * band[j, b]
            for k in range(gains.size):
                sums[j + a, k] -= factor * sums[j, k]
    return rank


@kernel
def spline_gains(
    worker: int,
    workers: int,
    places: NDArray,
    splines: NDArray,
    targets: NDArray,
    gains: NDArray,
    ranks: NDArray,
) -> None:
    """Add to ``gains[s]`` the sum of squares that spline s explains in each column of `targets`.

    ``splines[s]`` gives a row of `places`, which lie in [0, 1], and a number of equal intervals.
    """
    for s in range(worker, len(splines), workers):
        row, intervals = splines[s, 0], splines[s, 1]
        band, sums = np.zeros((intervals + 3, 4)), np.zeros((intervals + 3, targets.shape[1]))
        _normal_equations(places[row], intervals, targets, band, sums)
        ranks[s] = _eliminate(band, sums, gains[s])
