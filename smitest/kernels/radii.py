"""Exact distances to the k-th neighbour in the plane, under the maximum norm.

The points are cut into strips of consecutive x, and each strip is kept in order of y. Both come
from the sorted margins in one pass, so a new pairing needs no sort. Eight neighbouring points then
search together, each outward from its own level, through their strip and the strips beside it, until
none of them can gain. The work for each point does not grow with n.
"""

import math
from typing import Any

from numpy.typing import NDArray

from .lanes import LANES, count_less, load, pointer, splat, store
from .launch import inline, routine
from .nearest import FAR, Many, finish_search, keep_nearest, start_search

PAD = LANES + 4  # points at +-FAR on both ends of a strip stop every scan
_BESIDE = 6  # points each way, in the strips beside a block's own, that are mostly needed


@inline
def strip_size(n: int, n_neighbors: int) -> int:
    """Points in a strip: such that eight of them in a row cover a roughly square cell."""
    return LANES * max(1, int(math.sqrt(n * (2.0 + n_neighbors)) / LANES))


@routine
def deal_into_strips(
    xs: NDArray, ys: NDArray, partners: NDArray, size: int, fill: NDArray, strips: NDArray
) -> None:
    """Write x to ``strips[0]`` and y to ``strips[1]``; ``ys[j]`` pairs with ``xs[partners[j]]``.

    Afterwards ``partners[j]`` is that point's place in the strips.
    """
    n, stride = xs.size, size + 2 * PAD
    x_sorted, y_sorted, partner = pointer(xs), pointer(ys), pointer(partners)
    x = pointer(strips[0])
    y = pointer(strips[1])
    at = pointer(fill)
    for s in range(fill.size):
        at[s] = s * stride + PAD
        for i in range(s * stride, s * stride + PAD):
            x[i] = y[i] = -FAR
        for i in range(at[s] + min(size, n - s * size), (s + 1) * stride):
            x[i] = y[i] = FAR
    inverse = 1.0 / size
    for j in range(n):
        i = partner[j]
        s = int((i + 0.5) * inverse)
        place = at[s]
        x[place] = x_sorted[i]
        y[place] = y_sorted[j]
        partner[j] = place
        at[s] = place + 1


@inline
def _distance(qx: Any, qy: Any, x: Any, y: Any, first: int) -> Any:
    """From each query to a point of its own: from that in lane j, to point ``first + j``."""
    return max(abs(qx - load(x, first)), abs(qy - load(y, first)))


@inline
def _level_with(y: Any, start: int, size: int, middle: float) -> int:
    """In the strip from `start`, the first of the eight points that are centred on y = `middle`."""
    while size > LANES:
        half = size >> 1
        start += half * (y[start + half - 1] < middle)
        size -= half
    return start + count_less(load(y, start), splat(middle)) - LANES // 2


@inline
def _take(search: Any, first: int, near: Any) -> Any:
    """Take in four points a query.

    `search` has the queries and the points, then what `keep_nearest` needs.
    """
    qx, qy, x, y, best, last, many = search
    a = _distance(qx, qy, x, y, first)
    b = _distance(qx, qy, x, y, first + 1)
    c, d = _distance(qx, qy, x, y, first + 2), _distance(qx, qy, x, y, first + 3)
    return keep_nearest((a, b, c, d), best, last, many, near)


@inline
def _take_around(search: Any, place: int, near: Any) -> Any:
    for first in range(place - _BESIDE, place + _BESIDE, 4):
        near = _take(search, first, near)
    return near


@inline
def _scan(search: Any, up: int, down: int, gap: Any, near: Any) -> Any:
    """Go on each way, in a strip that is `gap` away, until no query can gain."""
    qy, y = search[1], search[3]
    while count_less(max(gap, load(y, up) - qy), near[2]):
        near, up = _take(search, up, near), up + 4
    while count_less(max(gap, qy - load(y, down)), near[2]):
        near, down = _take(search, down - 3, near), down - 4
    return near


@routine
def find_radii(
    xs: NDArray, size: int, k: int, many: Many, nearest: NDArray, strips: NDArray
) -> None:
    """Write to ``strips[2]`` each point's distance to neighbour k. `nearest` is scratch space."""
    n, stride, last = xs.size, size + 2 * PAD, (k - 1) * LANES
    x, y, radii = pointer(strips[0]), pointer(strips[1]), pointer(strips[2])
    edges, best = pointer(xs), pointer(nearest)
    count = (n + size - 1) // size
    for own in range(count):
        begin, has_right = own * stride + PAD, own + 1 < count
        end = begin + min(size, n - own * size)
        for block in range(begin, end, LANES):
            qx = load(x, block)
            middle = y[min(block + LANES // 2, end - 1)]
            search = qx, load(y, block), x, y, best, last, many
            left = _level_with(y, max(begin - stride, PAD), size, middle)
            right = _level_with(y, begin + stride * has_right, size, middle)

            # The likely points come first, unasked. Then the radii are tight, and few branches fail.
            near = start_search(best, last, many, end - block)
            near = _take(search, block - 4, _take(search, block + 1, near))
            near = _take_around(search, left, near) if own else near
            near = _take_around(search, right, near) if has_right else near

            near = _scan(search, block + 5, block - 5, splat(0.0), near)
            for step in (-1, 1):
                strip = own + step
                place = left if step < 0 else right
                taken = _BESIDE
                while 0 <= strip < count:
                    gap = abs(qx - splat(edges[strip * size + (size - 1) * (step < 0)]))
                    if not taken:
                        if not count_less(gap, near[2]):
                            break
                        place = _level_with(y, strip * stride + PAD, size, middle)
                    near = _scan(search, place + taken, place - 1 - taken, gap, near)
                    strip, taken = strip + step, 0
            store(radii, block, finish_search(best, last, many, near[2]))
