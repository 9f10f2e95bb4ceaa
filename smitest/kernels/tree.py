"""k-nearest-neighbour sums in three or more dimensions, from a k-d tree of sorted coordinates.

The tree is built by stable partition of the coordinates' existing orders, with no sort. Its leaves
hold eight points, which query it together.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .lanes import LANES, count_less, load, pointer, splat, store, where_less
from .launch import inline, kernel, routine, share_of
from .nearest import FAR, Many, finish_search, keep_nearest, scratch_size, start_search


@inline
def _middle(start: int, stop: int) -> int:
    return start + (stop - start + 2 * LANES - 1) // (2 * LANES) * LANES


@routine
def _build(
    points: NDArray,
    lists: NDArray,
    scratch: NDArray,
    spans: NDArray,
    boxes: NDArray,
    leaves: NDArray,
) -> None:
    """Split node i into 2i and 2i + 1 across its widest side.

    ``lists[j]`` holds the rows in order of coordinate j, and stays so within every node.
    Afterwards ``leaves`` holds the coordinates in the order of ``lists[0]``.
    """
    dims, n = lists.shape
    value, rows, span, box = pointer(points), pointer(lists), pointer(spans), pointer(boxes)
    right = pointer(scratch[0])
    held = pointer(scratch[1])
    out = pointer(leaves)
    for i in range(spans.size):
        span[i] = 0
    span[3] = n
    for node in range(1, len(spans)):
        start = np.intp(span[2 * node])
        stop = np.intp(span[2 * node + 1])
        if start == stop:
            continue
        widest, width = 0, -1.0
        for j in range(dims):
            low = value[j * n + rows[j * n + start]]
            high = value[j * n + rows[j * n + stop - 1]]
            box[2 * (node * dims + j)], box[2 * (node * dims + j) + 1] = low, high
            quarter = (stop - start) >> 2  # the middle half: outliers must not pick the side
            inner = value[j * n + rows[j * n + stop - 1 - quarter]]
            inner -= value[j * n + rows[j * n + start + quarter]]
            if inner > width:
                widest, width = j, inner
        if stop - start <= LANES:
            continue
        middle = _middle(start, stop)
        span[4 * node], span[4 * node + 1] = start, middle
        span[4 * node + 2], span[4 * node + 3] = middle, stop
        for i in range(start, stop):
            right[rows[widest * n + i]] = i >= middle
        for j in range(dims):
            if j == widest:
                continue
            kept, moved = j * n + start, 0
            for i in range(j * n + start, j * n + stop):
                row = rows[i]
                rows[kept] = held[moved] = row
                kept, moved = kept + 1 - right[row], moved + right[row]
            for i in range(moved):
                rows[kept + i] = held[i]
    stride = leaves.shape[1]
    for j in range(dims):
        for i in range(stride):
            out[j * stride + i] = value[j * n + rows[i]] if i < n else FAR


@inline
def _box_distances(x: Any, stride: int, block: int, box: Any, node: int, dims: int) -> Any:
    near = far = splat(0.0)
    for j in range(dims):
        query = load(x, j * stride + block)
        below = splat(box[2 * (node * dims + j)]) - query
        above = query - splat(box[2 * (node * dims + j) + 1])
        near = max(near, max(below, above))
        far = max(far, max(abs(below), abs(above)))
    return near, far


@inline
def _four_distances(x: Any, stride: int, block: int, i: int, dims: int) -> Any:
    a = b = c = d = splat(0.0)
    for at in range(0, dims * stride, stride):
        query = load(x, at + block)
        a = max(a, abs(query - splat(x[at + i])))
        b = max(b, abs(query - splat(x[at + i + 1])))
        c, d = max(c, abs(query - splat(x[at + i + 2]))), max(d, abs(query - splat(x[at + i + 3])))
    return a, b, c, d


@inline
def _after(node: int) -> int:
    """The next node of a depth-first walk that skips this one's children; 0 at the end."""
    while node & 1:
        node >>= 1
    return node + (node > 0)


@routine
def _find_radii(
    n: int,
    k: int,
    many: Many,
    spans: NDArray,
    boxes: NDArray,
    leaves: NDArray,
    nearest: NDArray,
    stack: NDArray,
    radii: NDArray,
) -> None:
    (dims, stride), last = leaves.shape, k * LANES
    x, span, box, best = pointer(leaves), pointer(spans), pointer(boxes), pointer(nearest)
    waiting, out = pointer(stack), pointer(radii)
    for block in range(0, n, LANES):
        near = start_search(best, last, many, n - block)
        depth = 1
        waiting[0] = 1
        while depth:
            depth -= 1
            node = np.intp(waiting[depth])
            if not count_less(_box_distances(x, stride, block, box, node, dims)[0], near[2]):
                continue
            start = np.intp(span[2 * node])
            stop = np.intp(span[2 * node + 1])
            if stop - start > LANES:
                closer = 2 * node + (block >= _middle(start, stop))
                waiting[depth], waiting[depth + 1] = closer ^ 1, closer
                depth += 2
                continue
            for i in range(start, stop, 4):
                near = keep_nearest(
                    _four_distances(x, stride, block, i, dims), best, last, many, near
                )
        store(out, block, finish_search(best, last, many, near[2]))


@routine
def _count_within(
    n: int, spans: NDArray, boxes: NDArray, leaves: NDArray, radii: NDArray, counts: NDArray
) -> None:
    dims, stride = leaves.shape
    x, span, box = pointer(leaves), pointer(spans), pointer(boxes)
    zero, one = splat(0.0), splat(1.0)
    for block in range(0, n, LANES):
        radius = load(pointer(radii), block)
        count = zero
        node = np.intp(1)
        while node:
            near, far = _box_distances(x, stride, block, box, node, dims)
            start = np.intp(span[2 * node])
            stop = np.intp(span[2 * node + 1])
            if count_less(near, radius) == count_less(far, radius):  # no ball cuts the box
                count += where_less(far, radius, splat(np.float64(stop - start)), zero)
            elif stop - start > 4 * LANES:
                node *= 2
                continue
            else:
                for i in range(start, stop, 4):
                    a, b, c, d = _four_distances(x, stride, block, i, dims)
                    count += where_less(a, radius, one, zero) + where_less(b, radius, one, zero)
                    count += where_less(c, radius, one, zero) + where_less(d, radius, one, zero)
            node = _after(node)
        store(pointer(counts), block, count)


@routine
def _arrange(
    values: NDArray, ranks: NDArray, order: NDArray, moved: bool, points: NDArray, rows: NDArray
) -> None:
    """One coordinate of every row, and the rows in its order."""
    value, rank, source = pointer(values), pointer(ranks), pointer(order)
    point, row = pointer(points), pointer(rows)
    for i in range(order.size):
        place = rank[source[i] if moved else i]
        point[i], row[place] = value[place], i


@kernel
def space_means(
    worker: int,
    workers: int,
    values: NDArray,
    ranks: NDArray,
    orders: NDArray,
    fixed: int,
    spaces: NDArray,
    k: int,
    many: Many,
    digamma: NDArray,
    out: NDArray,
) -> None:
    """Average over points, for each order b and slice s.

    ``values[j, s]`` is sorted coordinate j; those from `fixed` on follow ``orders[b]``. Each row
    of `spaces` flags some coordinates. ``out[b, s, 0]`` is the mean of log 2r, for r the distance
    to the k-th neighbour in the first space. For each other space it is the mean digamma of the
    number of points strictly within r there, self included.
    """
    (most, m, n), batch = values.shape, len(orders)
    stride, nodes = n + -n % LANES, 2
    while nodes * LANES < 2 * stride:
        nodes *= 2
    points = np.empty((most, n))
    lists = np.empty((most, n), np.int32)
    spans = np.empty((nodes, 2), np.int32)
    boxes = np.empty((nodes, 2 * most))
    leaves = np.empty((most, stride))
    scratch = np.empty((2, n + 64), np.int32)
    nearest, by_row = np.empty(scratch_size(k)), np.empty(n)
    radii, counts = np.empty(stride), np.empty(stride)
    for item in share_of(worker, workers, m * batch):
        s, b = item // batch, item % batch
        for space in range(len(spaces)):
            dims = np.intp(0)
            for j in range(most):
                if spaces[space, j]:
                    _arrange(
                        values[j, s], ranks[j, s], orders[b], j >= fixed, points[dims], lists[dims]
                    )
                    dims += 1
            _build(points, lists[:dims], scratch, spans, boxes, leaves)
            result = 0.0
            if space == 0:
                _find_radii(n, k, many, spans, boxes, leaves[:dims], nearest, scratch[0], radii)
                for i in range(n):
                    by_row[lists[0, i]] = radii[i]
                    result += math.log(2.0 * radii[i])
            else:
                for i in range(stride):
                    radii[i] = by_row[lists[0, i]] if i < n else -FAR
                _count_within(n, spans, boxes, leaves[:dims], radii, counts)
                for i in range(n):
                    result += digamma[max(int(counts[i]), 1)]
            out[b, s, space] = result / n
