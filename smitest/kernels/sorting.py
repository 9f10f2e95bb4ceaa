"""Project rows on directions, and sort each projection in linear time."""

import numpy as np
from numpy.typing import NDArray

from .lanes import LANES, load, multiply_add, pointer, splat, store
from .launch import kernel, routine, share_of

JITTER = 1e-10  # of a projection's size: far above rounding, far below any real gap
_SMALL = 24  # a bucket this small is left to the closing insertion sort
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
def _sort(keys: NDArray, spare: NDArray, work: NDArray, out: NDArray) -> None:
    """Bucket-sort `keys` into `out`, and leave each sorted value's row in ``work[0]``.

    A run is dealt into equal-width buckets, and each crowded bucket is dealt again over its own
    range, so outliers and clusters cost one more pass. `keys` is overwritten.
    """
    n, size = out.size, work.shape[1]
    source, values, lanes = pointer(keys), pointer(out), pointer(spare)
    rows, old_rows, bucket = pointer(work[0]), pointer(work[1]), pointer(work[2])
    stack, ends = pointer(work[3]), pointer(work[4])
    for i in range(n):
        old_rows[i] = i
    start, stop, depth = np.intp(0), n, np.intp(0)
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
        buckets = min(2 * count, size - 1) if count <= _MAX_BUCKETS else _FIRST_BUCKETS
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
            if members > _SMALL and distinct:
                stack[depth], stack[depth + 1] = filled - members, filled
                depth += 2
        for i in range(start, stop):
            at = ends[bucket[i]]
            ends[bucket[i]] = at + 1
            values[at], rows[at] = source[i], old_rows[i]
        if depth == 0:
            break
        depth -= 2
        start, stop = stack[depth], stack[depth + 1]
        for i in range(start, stop):
            source[i], old_rows[i] = values[i], rows[i]

    # One branch-free bubble pass settles most pairs, which spares the insertion sort as many
    # mispredicted branches.
    value, row = values[0], rows[0]
    for i in range(1, n):
        other, other_row = values[i], rows[i]
        swap = (row ^ other_row) * (other < value)
        values[i - 1], rows[i - 1] = min(value, other), row ^ swap
        value, row = max(value, other), other_row ^ swap
    values[n - 1], rows[n - 1] = value, row
    for i in range(1, n):
        if values[i] < values[i - 1]:
            value, row, j = values[i], rows[i], i
            while j > 0 and value < values[j - 1]:
                values[j], rows[j] = values[j - 1], rows[j - 1]
                j -= 1
            values[j], rows[j] = value, row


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
def _scale_and_rank(values: NDArray, rows: NDArray, size: float, ranks: NDArray) -> float:
    """Divide by the interquartile range, widened until it spans more than one tied value."""
    n = values.size
    value = pointer(values)
    row = pointer(rows)
    rank = pointer(ranks)
    tail = n // 4
    while tail and value[n - 1 - tail] - value[tail] < 1e-6 * size:
        tail //= 2
    scale = max(value[n - 1 - tail] - value[tail], 1e-6 * size)
    factor = 1.0 / scale
    for i in range(n):
        value[i] *= factor
    for i in range(n):
        rank[row[i]] = i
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
    work = np.empty((5, max(n, 2 * min(n, _MAX_BUCKETS)) + 1), np.int32)
    for s in share_of(worker, workers, len(directions)):
        _project(columns, directions[s], keys)
        _add_jitter(keys, noise, first + s, scales[s])
        _sort(keys, spare, work, values[s])
        scales[s] = _scale_and_rank(values[s], work[0], scales[s], ranks[s])


def padded_columns(data: NDArray) -> NDArray:
    """The transpose of `data`, padded with zeros to whole vectors."""
    n, d = data.shape
    columns = np.zeros((d, n + -n % (2 * LANES)))
    columns[:, :n] = data.T
    return columns
