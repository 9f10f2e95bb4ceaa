"""A robust centre and scale for sorted columns, at any magnitude."""

import math

from numpy.typing import NDArray

from .lanes import pointer
from .launch import kernel, routine, share_of

WILD = 15.0  # median absolute deviations: ten standard deviations of a normal law


@routine
def _typical_deviation(deviations: NDArray) -> float:
    """The lower median of the sizes of those that are not 0, by bisection on the two signs."""
    n, value = deviations.size, pointer(deviations)
    low = high = n // 2
    while low >= 0 and value[low] >= 0:
        low -= 1
    while high < n and value[high] <= 0:
        high += 1
    count = (low + 1 + n - high + 1) // 2
    least, most = max(count - (n - high), 0), min(count, low + 1)  # of those, how many are negative
    while least < most:
        taken = (least + most) // 2
        if -value[low - taken] < value[high + count - taken - 1]:
            least = taken + 1
        else:
            most = taken
    below = -value[low - least + 1] if least else 0.0
    return max(below, value[high + count - least - 1] if least < count else 0.0, 1e-300)


@kernel
def robust_scales(worker: int, workers: int, ordered: NDArray, out: NDArray) -> None:
    """Set ``out[:, j]`` to a power of 2, and in its units the median and the scale of row j.

    The scale is the standard deviation once wild values are pulled in. `ordered` is overwritten.
    """
    n = ordered.shape[1]
    for j in share_of(worker, workers, len(ordered)):
        value = pointer(ordered[j])
        power = math.frexp(max(-value[0], value[n - 1]))[1]
        half = math.ldexp(1.0, -(power // 2))
        rest = math.ldexp(1.0, power // 2 - power)
        median = 0.5 * (value[(n - 1) // 2] * half * rest + value[n // 2] * half * rest)
        for i in range(n):
            value[i] = value[i] * half * rest - median
        typical = _typical_deviation(ordered[j])
        first = 0.0
        second = 0.0
        inverse = 1 / typical
        for i in range(n):
            pulled = min(max(value[i] * inverse, -WILD), WILD)
            first, second = first + pulled, second + pulled * pulled
        out[0, j], out[1, j] = power, median
        out[2, j] = typical * math.sqrt(max(second / n - (first / n) ** 2, 0.0))


@kernel
def share_ranks(worker: int, workers: int, rows: NDArray, orders: NDArray, out: NDArray) -> None:
    """Set `out` to twice each value's mean rank among its ties, counted from a half."""
    n = rows.shape[1]
    for j in share_of(worker, workers, len(rows)):
        value = pointer(rows[j])
        order = pointer(orders[j])
        rank = pointer(out[j])
        start = 0
        for stop in range(1, n + 1):
            if stop == n or value[order[stop]] != value[order[start]]:
                for i in range(start, stop):
                    rank[order[i]] = start + stop
                start = stop
