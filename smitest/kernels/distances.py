"""The sum of |x[i] - x[j]| |y[i] - y[j]| over all pairs of rows, in O(n log n)."""

import numpy as np
from numpy.typing import NDArray

from .lanes import load_four, multiply_add, pointer, splat_four, store, total
from .launch import clear, kernel, routine, share_of


@routine
def _distance_product(
    xs: NDArray, x_rows: NDArray, ys: NDArray, y_ranks: NDArray, order: NDArray, tree: NDArray
) -> float:
    """Rows enter a binary tree of y's ranks in order of x. Each node has 1, x, y and xy summed over
    its lower half, so the path to a row passes all the earlier ones that lie below it."""
    node = pointer(tree)
    leaves = tree.size // 4 - 1
    result = 0.0
    seen = splat_four(0.0)
    spare = 4 * leaves
    for i in range(xs.size):
        rank = np.intp(pointer(y_ranks)[pointer(order)[pointer(x_rows)[i]]])
        x, y = pointer(xs)[i], pointer(ys)[rank]
        node[spare], node[spare + 1], node[spare + 2], node[spare + 3] = 1.0, x, y, x * y
        node[0], node[1], node[2], node[3] = x * y, -y, -x, 1.0  # there is no node 0
        own = load_four(node, spare)
        below = splat_four(0.0)
        place = leaves + rank
        while place > 1:
            upper, place = splat_four(np.float64(place & 1)), place >> 1
            lower = load_four(node, 4 * place)
            below = multiply_add(upper, lower, below)
            store(node, 4 * place, lower + own - upper * own)
        result += total((below + below - seen) * load_four(node, 0))
        seen += own
    return 2 * result


@kernel
def distance_products(
    worker: int,
    workers: int,
    xs: NDArray,
    x_rows: NDArray,
    ys: NDArray,
    y_ranks: NDArray,
    orders: NDArray,
    out: NDArray,
) -> None:
    """`xs` and `ys` are sorted; `x_rows` says where the first came from, and `y_ranks` where each
    row of y went."""
    leaves = 1
    while leaves < xs.size:
        leaves *= 2
    tree = np.empty(4 * leaves + 4)
    for b in share_of(worker, workers, len(orders)):
        clear(tree)
        out[b] = _distance_product(xs, x_rows, ys, y_ranks, orders[b], tree)
