"""How much of some targets a cubic spline explains, in time linear in the rows."""

import numpy as np
from numpy.typing import NDArray

from .lanes import lanes_of, load_four, multiply_add, pointer, splat_four, store
from .launch import kernel, routine

RIDGE = 1e-4  # against B-splines of height 4, so that empty intervals do no harm
_EMPTY = 30 * RIDGE  # a smaller pivot is little more than the ridge
# The four B-splines within an interval: a row for each power of the place in it
_CUBICS = np.array([[1.0, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]])


@routine
def _interval_sums(places: NDArray, targets: NDArray, pieces: NDArray, table: NDArray) -> None:
    """In each interval, sum its four B-splines' heights times each of those, and each target."""
    (intervals, width, _), out, cubics = table.shape, pointer(table), pointer(pieces)
    value, count = pointer(targets), targets.shape[1]
    for i in range(places.size):
        place = pointer(places)[i] * intervals
        first = min(int(place), intervals - 1)
        t, heights, at = splat_four(place - first), load_four(cubics, 12), 4 * width * first
        for power in (8, 4, 0):
            heights = multiply_add(heights, t, load_four(cubics, power))
        for a, height in enumerate(lanes_of(heights)):
            store(
                out,
                at + 4 * a,
                multiply_add(heights, splat_four(height), load_four(out, at + 4 * a)),
            )
        for k in range(count):
            own, target = at + 16 + 4 * k, splat_four(value[i * count + k])
            store(out, own, multiply_add(heights, target, load_four(out, own)))


@routine
def _normal_equations(table: NDArray, band: NDArray, sums: NDArray) -> None:
    """``band[j, d]`` sums B-spline j times B-spline j + d, and ``sums[j]`` the same with targets."""
    for first in range(len(table)):
        for a in range(4):
            for b in range(a, 4):
                band[first + a, b - a] += table[first, a, b]
            for k in range(sums.shape[1]):
                sums[first + a, k] += table[first, 4 + k, a]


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
        table = np.zeros((intervals, 4 + targets.shape[1], 4))
        _interval_sums(places[row], targets, _CUBICS, table)
        _normal_equations(table, band, sums)
        ranks[s] = _eliminate(band, sums, gains[s])
