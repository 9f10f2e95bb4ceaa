"""Cubic splines, and how much of some targets they explain, in time linear in the rows."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .lanes import lanes_of, load_four, multiply_add, pointer, splat_four, store
from .launch import clear, inline, kernel, routine, share_of

RIDGE = 1e-4  # against B-splines of height 4, so that empty intervals do no harm
_EMPTY = 30 * RIDGE  # a smaller pivot is little more than the ridge
# The four B-splines within an interval: a row for each power of the place in it
CUBICS = np.array([[1.0, 4, 1, 0], [-3, 0, 3, 0], [3, -6, 3, 0], [-1, 3, -3, 1]])
SLOPES = np.diag([1.0, 2, 3], 1) @ CUBICS
# The five B-splines within the halves of an interval: each one's weight in the four of the whole
_HALVES = np.array([[4, 4, 0, 0], [1, 6, 1, 0], [0, 4, 4, 0], [0, 1, 6, 1], [0, 0, 4, 4]]) / 8


@inline
def _heights(place: float, intervals: int, cubics: Any) -> tuple[int, Any]:
    """The interval that holds a place in [0, 1], and the values there of its four cubics."""
    first = min(int(place * intervals), intervals - 1)
    t = splat_four(place * intervals - first)
    heights = load_four(cubics, 12)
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


@inline
def _add_multiple(out: Any, at: int, lanes: Any, factor: float) -> None:
    store(out, at, multiply_add(lanes, splat_four(factor), load_four(out, at)))


@routine
def _interval_sums(places: NDArray, targets: NDArray, pieces: NDArray, table: NDArray) -> None:
    """In each interval, sum its four B-splines' heights times each of those, and each target."""
    intervals, width, _ = table.shape
    out = pointer(table)
    cubics = pointer(pieces)
    value, count = pointer(targets), targets.shape[1]
    for i in range(places.size):
        first, heights = _heights(pointer(places)[i], intervals, cubics)
        at = 4 * width * first
        for a, height in enumerate(lanes_of(heights)):
            _add_multiple(out, at + 4 * a, heights, height)
        for k in range(count):
            _add_multiple(out, at + 16 + 4 * k, heights, value[i * count + k])


@inline
def _in_the_whole(entry: Any, at: int, halves: Any) -> Any:
    """From sums with a half's four B-splines, to those with the whole interval's."""
    found = splat_four(0.0)
    for a in range(4):
        found = multiply_add(splat_four(entry[at + a]), load_four(halves, 4 * a), found)
    return found


@routine
def _merge(table: NDArray, weights: NDArray, merged: NDArray) -> None:
    """Add to `merged` the sums for half as many intervals, with no second pass over the rows."""
    width = table.shape[1]
    entry = pointer(table)
    out = pointer(merged)
    for half in range(len(table)):
        halves = pointer(weights[half % 2 :])
        source, target = 4 * width * half, 4 * width * (half // 2)
        for a in range(4):
            sums = _in_the_whole(entry, source + 4 * a, halves)
            for b in range(4):
                _add_multiple(out, target + 4 * b, sums, halves[4 * a + b])
        for at in range(16, 4 * width, 4):
            _add_multiple(out, target + at, _in_the_whole(entry, source + at, halves), 1.0)


@routine
def _normal_equations(table: NDArray, equations: NDArray) -> None:
    """Row j sums B-spline j times B-splines j to j + 3, and then times each target."""
    intervals, width, _ = table.shape
    entry = pointer(table)
    out = pointer(equations)
    clear(equations)
    for first in range(intervals):
        at = 4 * width * first
        for a in range(4):
            row = (first + a) * width
            for b in range(a, 4):
                out[row + b - a] += entry[at + 4 * a + b]
            for k in range(4, width):
                out[row + k] += entry[at + 4 * k + a]


@routine
def _eliminate(equations: NDArray, gains: NDArray) -> int:
    """Banded Gaussian elimination. Adds up the explained sums of squares, and returns the rank."""
    count, width = equations.shape
    entry = pointer(equations)
    gain = pointer(gains)
    rank = 0
    for j in range(count):
        row = j * width
        pivot = entry[row] + RIDGE
        rank, inverse = rank + (pivot > _EMPTY), 1 / pivot
        for k in range(4, width):
            gain[k - 4] += entry[row + k] * entry[row + k] * inverse
        for a in range(1, 4):
            if j + a < count:
                factor, later = entry[row + a] * inverse, row + a * width
                for b in range(a, 4):
                    entry[later + b - a] -= factor * entry[row + b]
                for k in range(4, width):
                    entry[later + k] -= factor * entry[row + k]
    return rank


@kernel
def spline_gains(
    worker: int,
    workers: int,
    places: NDArray,
    finest: NDArray,
    targets: NDArray,
    gains: NDArray,
    ranks: NDArray,
) -> None:
    """Add to ``gains[s, level]`` the sum of squares that a spline explains in each target's column.

    It is a function of ``places[s]``, which lie in [0, 1], on ``finest[s] >> level`` equal intervals.
    Each halving must be exact. Levels past a single interval are left as they are.
    """
    width = 4 + targets.shape[1]
    for s in range(worker, len(places), workers):
        intervals = finest[s]
        tables = np.empty((2 * intervals, width, 4))
        equations = np.empty((intervals + 3, width))
        clear(tables)
        _interval_sums(places[s], targets, CUBICS, tables[:intervals])
        for level in range(gains.shape[1]):
            _normal_equations(tables[:intervals], equations[: intervals + 3])
            ranks[s, level] = _eliminate(equations[: intervals + 3], gains[s, level])
            if intervals == 1 or level + 1 == gains.shape[1]:
                break
            _merge(tables[:intervals], _HALVES, tables[intervals:])
            tables, intervals = tables[intervals:], intervals // 2
