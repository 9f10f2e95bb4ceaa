"""Project rows on directions, and sort each projection in linear time."""

import numpy as np
from numpy.typing import NDArray

from .lanes import LANES, load, multiply_add, pointer, splat, store, where_less
from .launch import kernel, routine, share_of

JITTER = 1e-10  # of a projection's size: far above rounding, far below any real gap
_SMALL = 24  # a bucket this small is left to `_settle`
_MAX_BUCKETS = 8192  # longer runs are dealt into few buckets first, so that they fit in cache
_FIRST_BUCKETS = 1024


@routine
def _project(columns: NDArray, direction: NDArray, out: NDArray) -> None:
    """Every row takes the same instructions, so identical rows get identical values."""
    d, padded = columns.shape
    source, weights, target = pointer(columns), pointer(direction), pointer(out)
    for first in range(0, d, 16):  # few enough streams for the prefetcher
        for i in range(0, padded, 2 * LANES):
            low = load(target, i) if first else splat(0.0)
            high = load(target, i + LANES) if first else splat(0.0)
            for j in range(first, min(first + 16, d)):
                weight = splat(weights[j])
                low = multiply_add(weight, load(source, j * padded + i), low)
                high = multiply_add(weight, load(source, j * padded + i + LANES), high)
            store(target, i, low)
            store(target, i + LANES, high)


@routine
def _deal(keys: NDArray, spare: NDArray, work: NDArray, out: NDArray) -> int:
    """Deal `keys` into small buckets in `out`, with their rows in ``work[0]``. Returns the largest.

    A run is dealt into equal-width buckets, and each crowded bucket is dealt again over its own
    range, so outliers and clusters cost one more pass. `keys` is overwritten.
    """
    n = out.size
    source, values, lanes = pointer(keys), pointer(out), pointer(spare)
    rows, old_rows, bucket = pointer(work[0]), pointer(work[1]), pointer(work[2])
    stack, ends = pointer(work[3]), pointer(work[4])
    for i in range(n):
        old_rows[i] = i
    start, stop, depth = np.intp(0), n, np.intp(0)
    fullest = np.int32(1)
    while True:
        count = stop - start
        smallest = largest = splat(source[start])
        whole = stop - count % LANES
        for i in range(start, whole, LANES):
            smallest, largest = min(smallest, load(source, i)), max(largest, load(source, i))
        for i in range(whole, stop):
            smallest, largest = min(smallest, splat(source[i])), max(largest, splat(source[i]))
        store(lanes, 0, smallest)
        store(lanes, LANES, largest)
        low, high = lanes[0], lanes[LANES]
        for i in range(1, LANES):
            low, high = min(low, lanes[i]), max(high, lanes[LANES + i])
        buckets = count if count <= _MAX_BUCKETS else _FIRST_BUCKETS
        distinct = high - low > 1e-290
        scale = (buckets - 1) / (high - low) if distinct else 0.0
        for b in range(buckets):
            ends[b] = 0
        for i in range(start, stop):
            bucket[i] = np.int32((source[i] - low) * scale)
        for i in range(start, stop):
            ends[bucket[i]] += 1
        filled = start
        for b in range(buckets):
            members = ends[b]
            ends[b] = filled
            filled += members
            if members <= _SMALL:
                fullest = max(fullest, members)
            elif distinct:
                stack[depth], stack[depth + 1] = filled - members, filled
                depth += 2
        for i in range(start, stop):
            at = ends[bucket[i]]
            ends[bucket[i]] = at + 1
            values[at], rows[at] = source[i], old_rows[i]
        if depth == 0:
            return int(fullest)
        depth -= 2
        start, stop = stack[depth], stack[depth + 1]
        for i in range(start, stop):
            source[i], old_rows[i] = values[i], rows[i]


@routine
def _settle(
    dealt: NDArray, rows: NDArray, fullest: int, shifts: NDArray, out: NDArray, ranks: NDArray
) -> None:
    """Move each value past those of its bucket that are out of order with it, with no branches.

    `dealt` has `_SMALL` infinities at each end.
    """
    value, shift, one = pointer(dealt[_SMALL:]), pointer(shifts), splat(1.0)
    for i in range(0, out.size, LANES):
        own = load(value, i)
        ahead = behind = splat(0.0)
        for step in range(1, fullest):
            ahead = where_less(load(value, i + step), own, ahead + one, ahead)
            behind = where_less(own, load(value, i - step), behind + one, behind)
        store(shift, i, ahead - behind)
    for i in range(out.size):
        place = i + int(shift[i])
        pointer(out)[place] = value[i]
        pointer(ranks)[pointer(rows)[i]] = place


@routine
def _add_jitter(keys: NDArray, noise: NDArray, number: int, size: float) -> None:
    """frac(a + number * b) is uniform, and independent between any two slices and any rows."""
    values = pointer(keys)
    a = pointer(noise[0])
    b = pointer(noise[1])
    for i in range(noise.shape[1]):
        phase = a[i] + number * b[i]
        values[i] += JITTER * (phase - np.floor(phase)) * (size + abs(values[i]))


@routine
def _scale(values: NDArray, size: float) -> float:
    """Divide by the interquartile range, widened until it spans more than one tied value."""
    n = values.size
    value = pointer(values)
    tail = n // 4
    while tail and value[n - 1 - tail] - value[tail] < 1e-6 * size:
        tail //= 2
    scale = max(value[n - 1 - tail] - value[tail], 1e-6 * size)
    factor = 1.0 / scale
    for i in range(n):
        value[i] *= factor
    return scale


@kernel
def sort_projections(
    worker: int,
    workers: int,
    columns: NDArray,
    directions: NDArray,
    noise: NDArray,
    first: int,
    scales: NDArray,
    values: NDArray,
    ranks: NDArray,
) -> None:
    """Fill ``values[s]`` with sorted projection s, and ``ranks[s]`` with each row's place in it.

    `columns` comes from `padded_columns`. On entry ``scales[s]`` is the rough size of projection s,
    and on return the robust scale that ``values[s]`` has been divided by. Ties are broken by
    `noise`, two uniform numbers a row, differently for each slice number ``first + s``.
    """
    n = values.shape[1]
    keys, spare = np.empty(columns.shape[1]), np.empty(2 * LANES)
    work = np.empty((5, n), np.int32)
    dealt = np.empty(n + 2 * _SMALL + LANES)
    for i in range(dealt.size):
        dealt[i] = -np.inf if i < _SMALL else np.inf
    for s in share_of(worker, workers, len(directions)):
        _project(columns, directions[s], keys)
        _add_jitter(keys, noise, first + s, scales[s])
        fullest = _deal(keys, spare, work, dealt[_SMALL : _SMALL + n])
        _settle(dealt, work[0], fullest, keys, values[s], ranks[s])
        scales[s] = _scale(values[s], scales[s])


def padded_columns(data: NDArray) -> NDArray:
    """The transpose of `data`, padded with zeros to whole vectors."""
    n, d = data.shape
    columns = np.zeros((d, n + -n % (2 * LANES)))
    columns[:, :n] = data.T
    return columns
