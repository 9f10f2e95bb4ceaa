"""Nearest-neighbour graphs, and products of features along their edges under many orders abreast."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .abreast import QUAD, gather, offer, scratch, zeros
from .lanes import WIDE, count_less, load_wide, multiply_add, pointer, splat_wide, store
from .launch import kernel, routine, share_of


@routine
def _along_edges(edges: NDArray, block: NDArray) -> Any:
    end, value = pointer(edges), pointer(block)
    a = b = c = d = zeros()
    for e in range(0, edges.size, 2):
        i, j = np.intp(end[e]) * QUAD, np.intp(end[e + 1]) * QUAD
        a = multiply_add(load_wide(value, i), load_wide(value, j), a)
        b = multiply_add(load_wide(value, i + WIDE), load_wide(value, j + WIDE), b)
        c = multiply_add(load_wide(value, i + 2 * WIDE), load_wide(value, j + 2 * WIDE), c)
        d = multiply_add(load_wide(value, i + 3 * WIDE), load_wide(value, j + 3 * WIDE), d)
    return a, b, c, d


@kernel
def edge_products(
    worker: int,
    workers: int,
    edges: NDArray,
    bounds: NDArray,
    features: NDArray,
    orders: NDArray,
    scales: NDArray,
    board: NDArray,
) -> None:
    """Offer, for each graph and each feature f, the sum of ``f[i] * f[j]`` over the edges.

    Graph g has ``edges[bounds[g] : bounds[g + 1]]``. The second view sums the first graph's features.
    """
    block = scratch(orders.shape[1] * QUAD, np.float32)
    for group in share_of(worker, workers, len(orders)):
        joint = zeros()
        for q in range(len(features)):
            gather(features[q], orders[group], block)
            for g in range(len(bounds) - 1):
                pair = 4 * (g * len(features) + q)
                for value in _along_edges(edges[bounds[g] : bounds[g + 1]], block):
                    offer(board, scales, group, 0, pair, value)
                    joint, pair = joint if g else joint + value, pair + 1
        offer(board, scales, group, 1, 0, joint)


@kernel
def nearest_rows(worker: int, workers: int, columns: NDArray, out: NDArray) -> None:
    """Set ``out[i]`` to the nearest other rows, by trying all. Far ones pad `columns` to WIDE."""
    d, size = columns.shape
    k = out.shape[1]
    value = pointer(columns)
    best, seen = np.empty(k, np.float32), np.empty(WIDE, np.float32)
    for i in share_of(worker, workers, len(out)):
        least = pointer(best)
        rows = pointer(out[i])
        lane_value = pointer(seen)
        for place in range(k):
            least[place], rows[place] = np.inf, i
        for first in range(0, size, WIDE):
            squares = zeros()
            for j in range(d):
                gap = load_wide(value, j * size + first) - splat_wide(value[j * size + i])
                squares = multiply_add(gap, gap, squares)
            if count_less(squares, splat_wide(least[k - 1])):
                store(lane_value, 0, squares)
                for lane in range(WIDE):
                    if lane_value[lane] < least[k - 1] and first + lane != i:
                        place = k - 1
                        while place and least[place - 1] > lane_value[lane]:
                            least[place], rows[place] = least[place - 1], rows[place - 1]
                            place -= 1
                        least[place], rows[place] = lane_value[lane], first + lane
