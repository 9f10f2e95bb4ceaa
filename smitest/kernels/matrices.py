"""Inner products of a vector, or a symmetric matrix, with another that is reordered."""

import numpy as np
from numpy.typing import NDArray

from .abreast import offer
from .lanes import LANES, WIDE, load, load_wide, multiply_add, pointer, splat, store
from .launch import clear, kernel, routine, share_of


@routine
def _inner_product(a: NDArray, b: NDArray, order: NDArray) -> float:
    source, result = pointer(order), 0.0
    for i in range(order.size):
        left, right = pointer(a[i]), pointer(b[source[i]])
        p = q = r = s = 0.0
        for j in range(0, i - 3, 4):
            p += left[j] * right[source[j]]
            q += left[j + 1] * right[source[j + 1]]
            r += left[j + 2] * right[source[j + 2]]
            s += left[j + 3] * right[source[j + 3]]
        for j in range(i - i % 4, i):
            p += left[j] * right[source[j]]
        result += 2.0 * (p + q + r + s) + left[i] * right[source[i]]
    return result


@kernel
def inner_products(
    worker: int, workers: int, a: NDArray, b: NDArray, orders: NDArray, out: NDArray
) -> None:
    """Set ``out[k]`` to the sum of ``a[i, j] * b[orders[k, i], orders[k, j]]``."""
    for k in share_of(worker, workers, len(orders)):
        out[k] = _inner_product(a, b, orders[k])


@kernel
def paired_sums(
    worker: int, workers: int, f: NDArray, g: NDArray, orders: NDArray, out: NDArray
) -> None:
    """Set ``out[k]`` to the sum of ``f[i] * g[orders[k, i]]``."""
    for k in share_of(worker, workers, len(orders)):
        left = pointer(f)
        right = pointer(g)
        row = pointer(orders[k])
        result = 0.0
        for i in range(f.size):
            result += left[i] * right[row[i]]
        out[k] = result


@routine
def _add_row_products(a: NDArray, b: NDArray, places: NDArray, i: int, sums: NDArray) -> None:
    """Of a stack's row i, up to its diagonal, with the entries at `places` in another's row."""
    left, right, place = pointer(a), pointer(b), pointer(places)
    p = q = r = s = splat(np.float32(0.0))
    for j in range(0, i + 1, 4):
        at = j * LANES
        p = multiply_add(load(left, at), load(right, place[j]), p)
        q = multiply_add(load(left, at + LANES), load(right, place[j + 1]), q)
        r = multiply_add(load(left, at + 2 * LANES), load(right, place[j + 2]), r)
        s = multiply_add(load(left, at + 3 * LANES), load(right, place[j + 3]), s)
    store(pointer(sums), 0, load(pointer(sums), 0) + ((p + q) + (r + s)))


@kernel
def stacked_products(
    worker: int,
    workers: int,
    a: NDArray,
    b: NDArray,
    orders: NDArray,
    inverses: NDArray,
    scales: NDArray,
    board: NDArray,
) -> None:
    """Offer for view v the sum of ``a[i, j, v] * b[order[i], order[j], v]``.

    Both are stacks of LANES matrices. `a` is 0 above its diagonal, and has three spare columns.
    """
    n = len(a)
    places = np.zeros((WIDE, n + 3), np.int32)
    sums = np.empty((WIDE, LANES), np.float32)
    values = np.empty(WIDE, np.float32)
    for group in share_of(worker, workers, len(orders)):
        clear(sums)
        for i in range(n):
            for lane in range(WIDE):
                places[lane, i] = LANES * orders[group, i, lane]
        for row in range(n):  # a row of b is read out of order, so it stays in cache for all lanes
            for lane in range(WIDE):
                i = inverses[group, row, lane]
                _add_row_products(a[i], b[row], places[lane], i, sums[lane])
        for view in range(len(board)):
            for lane in range(WIDE):
                values[lane] = sums[lane, view]
            offer(board, scales, group, view, 0, load_wide(pointer(values), 0))
