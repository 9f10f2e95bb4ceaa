"""Exact distances to the k-th neighbour in the plane, under the maximum norm.

The points are cut into strips of consecutive x, and each strip is kept in order of y. Both come
from the sorted margins in one pass, so a new pairing needs no sort. Eight neighbouring points then
search together, outward through their own strip and the strips beside it, until none of them can
gain. The work for each point does not grow with n.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .lanes import LANES, count_less, load, pointer, splat, store
from .launch import inline, routine

FAR = 1e300
PAD = LANES  # points at +-FAR on both ends of a strip stop every scan


@inline
def strip_size(n: int, n_neighbors: int) -> int:
    """Points in a strip: such that eight of them in a row cover a roughly square cell."""
    return LANES * max(1, int(math.sqrt(n * (9.0 + n_neighbors)) / LANES))


@routine
def deal_into_strips(
    xs: NDArray, ys: NDArray, partners: NDArray, size: int, fill: NDArray, strips: NDArray
) -> None:
    """Write x to ``strips[0]`` and y to ``strips[1]``; ``ys[j]`` pairs with ``xs[partners[j]]``."""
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
        s = np.intp((i + 0.5) * inverse)
        x[at[s]], y[at[s]] = x_sorted[i], y_sorted[j]
        at[s] += 1


@inline
def _distance(qx: Any, qy: Any, x: Any, y: Any, j: int) -> Any:
    return max(abs(qx - splat(x[j])), abs(qy - splat(y[j])))


@inline
def _offer_four(qx: Any, qy: Any, x: Any, y: Any, j: int, best: Any, last: int) -> Any:
    """Merge points j to j + 3 into each lane's sorted best distances, and return the largest."""
    a, b = _distance(qx, qy, x, y, j), _distance(qx, qy, x, y, j + 1)
    c, d = _distance(qx, qy, x, y, j + 2), _distance(qx, qy, x, y, j + 3)
    for level in range(0, last, LANES):
        kept = load(best, level)
        kept, a = min(kept, a), max(kept, a)
        kept, b = min(kept, b), max(kept, b)
        kept, c = min(kept, c), max(kept, c)
        kept, d = min(kept, d), max(kept, d)
        store(best, level, kept)
    radius = min(min(min(a, b), min(c, d)), load(best, last))
    store(best, last, radius)
    return radius


@inline
def _first_not_below(y: Any, start: int, size: int, value: float) -> int:
    while size > LANES:
        half = size >> 1
        start += half * (y[start + half - 1] < value)
        size -= half
    return start + count_less(load(y, start), splat(value))


@routine
def find_radii(xs: NDArray, size: int, nearest: NDArray, strips: NDArray) -> None:
    """Write to ``strips[2]`` each point's distance to neighbour ``len(nearest) - 1``."""
    n, stride, last = xs.size, size + 2 * PAD, nearest.size - LANES
    x, y, radii = pointer(strips[0]), pointer(strips[1]), pointer(strips[2])
    edges, best = pointer(xs), pointer(nearest)
    for own in range((n + size - 1) // size):
        begin = own * stride + PAD
        end = begin + min(size, n - own * size)
        for block in range(begin, end, LANES):
            qx, qy = load(x, block), load(y, block)
            for level in range(0, last + LANES, LANES):
                store(best, level, splat(FAR))
            for lane in range(end - block, LANES):  # padding has nothing to gain
                best[last + lane] = -FAR
            radius, middle = load(best, last), y[min(block + LANES // 2, end - 1)]
            strip, side, start, gap = own, np.intp(-1), block + LANES // 2, splat(0.0)
            while True:
                j = start
                while count_less(max(gap, splat(y[j]) - qy), radius) and y[j] < FAR:
                    radius = _offer_four(qx, qy, x, y, j, best, last)
                    j += 4
                j = start - 1
                while count_less(max(gap, qy - splat(y[j])), radius) and y[j] > -FAR:
                    radius = _offer_four(qx, qy, x, y, j - 3, best, last)
                    j -= 4
                if side < 0:
                    strip -= 1
                    gap = qx - splat(edges[strip * size + size - 1] if strip >= 0 else -FAR)
                    if not count_less(gap, radius):
                        strip, side = own, 1
                if side > 0:
                    strip += 1
                    gap = splat(edges[strip * size] if strip * size < n else FAR) - qx
                    if strip * size >= n or not count_less(gap, radius):
                        break
                start = _first_not_below(y, strip * stride + PAD, size, middle)
            store(radii, block, radius)
