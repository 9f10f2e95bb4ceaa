"""Exact distances to the k-th neighbour in the plane, under the maximum norm.

The points are cut into strips of consecutive x, and each strip is kept in order of y. Both come
from the sorted margins in one pass, so a new pairing needs no sort. Eight neighbouring points then
search together, outward through their own strip and the strips beside it, until none of them can
gain. The work for each point does not grow with n.
"""

import math
from typing import Any

from numpy.typing import NDArray

from .lanes import LANES, count_less, load, pointer, splat, store
from .launch import inline, routine
from .nearest import FAR, Many, finish_search, keep_nearest, start_search

PAD = LANES + 4  # points at +-FAR on both ends of a strip stop every scan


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
    x, y, at = pointer(strips[0]), pointer(strips[1]), pointer(fill)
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
        x[place], y[place], partner[j], at[s] = x_sorted[i], y_sorted[j], place, place + 1


@inline
def _four_distances(qx: Any, qy: Any, x: Any, y: Any, j: int) -> Any:
    return (
        max(abs(qx - splat(x[j])), abs(qy - splat(y[j]))),
        max(abs(qx - splat(x[j + 1])), abs(qy - splat(y[j + 1]))),
        max(abs(qx - splat(x[j + 2])), abs(qy - splat(y[j + 2]))),
        max(abs(qx - splat(x[j + 3])), abs(qy - splat(y[j + 3]))),
    )


@inline
def _first_not_below(y: Any, start: int, size: int, value: float) -> int:
    while size > LANES:
        half = size >> 1
        start += half * (y[start + half - 1] < value)
        size -= half
    return start + count_less(load(y, start), splat(value))


@routine
def find_radii(
    xs: NDArray, size: int, k: int, many: Many, nearest: NDArray, strips: NDArray
) -> None:
    """Write to ``strips[2]`` each point's distance to neighbour k. `nearest` is scratch space."""
    n, stride, last = xs.size, size + 2 * PAD, (k - 1) * LANES
    x, y, radii = pointer(strips[0]), pointer(strips[1]), pointer(strips[2])
    edges, best, own_lane = pointer(xs), pointer(nearest), pointer(nearest[-2 * LANES :])
    for i in range(2 * LANES):
        own_lane[i] = FAR * (i == LANES)
    for own in range((n + size - 1) // size):
        begin = own * stride + PAD
        end = begin + min(size, n - own * size)
        for block in range(begin, end, LANES):
            qx, qy = load(x, block), load(y, block)
            near, middle = start_search(best, last, many, end - block), y[min(block + 4, end - 1)]
            for j in range(0, LANES, 4):  # a point is not its own neighbour
                a, b, c, d = _four_distances(qx, qy, x, y, block + j)
                a, b = max(a, load(own_lane, LANES - j)), max(b, load(own_lane, LANES - j - 1))
                c, d = max(c, load(own_lane, LANES - j - 2)), max(d, load(own_lane, LANES - j - 3))
                near = keep_nearest((a, b, c, d), best, last, many, near)
            strip, side, up, down, gap = own, -1, block + LANES, block - 1, splat(0.0)
            while True:
                # These are nearly always needed, and asking would cost a mispredicted branch.
                for _ in range(1 if strip == own else 2):
                    near = keep_nearest(_four_distances(qx, qy, x, y, up), best, last, many, near)
                    up, down = up + 4, down - 4
                    near = keep_nearest(
                        _four_distances(qx, qy, x, y, down + 1), best, last, many, near
                    )
                while count_less(max(gap, splat(y[up]) - qy), near[2]) and y[up] < FAR:
                    near = keep_nearest(_four_distances(qx, qy, x, y, up), best, last, many, near)
                    up += 4
                while count_less(max(gap, qy - splat(y[down])), near[2]) and y[down] > -FAR:
                    down -= 4
                    near = keep_nearest(
                        _four_distances(qx, qy, x, y, down + 1), best, last, many, near
                    )
                if side < 0:
                    strip -= 1
                    gap = qx - splat(edges[strip * size + size - 1] if strip >= 0 else -FAR)
                    if not count_less(gap, near[2]):
                        strip, side = own, 1
                if side > 0:
                    strip += 1
                    gap = splat(edges[strip * size] if strip * size < n else FAR) - qx
                    if strip * size >= n or not count_less(gap, near[2]):
                        break
                up = _first_not_below(y, strip * stride + PAD, size, middle)
                down = up - 1
            store(radii, block, finish_search(best, last, many, near[2]))
