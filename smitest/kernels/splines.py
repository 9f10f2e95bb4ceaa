"""Cubic splines, and how much of some targets they explain, in time linear in the rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .lanes import lanes_of, load_four, multiply_add, pointer, splat_four, store
from .launch import inline, kernel, routine, share_of

RIDGE = 1e-4  # against B-splines of height 4, so that empty intervals do no harm
_EMPTY = 30 * RIDGE  # a smaller pivot is little more than the ridge
# The four B-splines within an interval: a row for each power of the place in it
CUBICS = np.array([[1.0, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]])
SLOPES = np.diag([1.0, 2, 3], 1) @ CUBICS


@inline
def _heights(place: float, intervals: int, cubics: Any) -> tuple[int, Any]:
    """The interval that holds a place in [0, 1], and the values there of its four cubics."""
    first = min(int(place * intervals), intervals - 1)
    t, heights = splat_four(place * intervals - first), load_four(cubics, 12)
    for power in (8, 4, 0):
        heights = multiply_add(heights, t, load_four(cubics, power))
    return first, heights


@kernel
def spline_values(
    worker: int, workers: int, places: NDArray, cubics: NDArray, out: NDArray
) -> None:
    """Write to the zeros in `out` a row for each B-spline, made of `CUBICS` or of their `SLOPES`."""
    for i in share_of(worker, workers, places.size):
        first, heights = _heights(places[i], len(out) - 3, pointer(cubics))
        for a, height in enumerate(lanes_of(heights)):
            out[first + a, i] = height


@routine
def _interval_sums(places: NDArray, targets: NDArray, pieces: NDArray, table: NDArray) -> None:
    """In each interval, sum its four B-splines' heights times each of those, and each target."""
    (intervals, width, _), out, cubics = table.shape, pointer(table), pointer(pieces)
    value, count = pointer(targets), targets.shape[1]
    for i in range(places.size):
        first, heights = _heights(pointer(places)[i], intervals, cubics)
        at = 4 * width * first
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
        _interval_sums(places[row], targets, CUBICS, table)
        _normal_equations(table, band, sums)
        ranks[s] = _eliminate(band, sums, gains[s])
