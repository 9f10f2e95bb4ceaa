"""Weighted sums of the squared cross-products of two sets of features."""

import numpy as np
from numpy.typing import NDArray

from .lanes import LANES, load, multiply_add, pointer, splat, store, total
from .launch import kernel, routine

WIDTH = 2 * LANES  # features come padded to a multiple of this
_ROWS = 128  # a block that stays in the first-level cache


@routine
def clear(array: NDArray) -> None:
    """Compiles far faster than ``array.fill(0)``."""
    for i in range(array.size):
        pointer(array)[i] = 0


@routine
def gather_rows(features: NDArray, rows: NDArray, block: NDArray) -> None:
    """Copy ``features[rows]``, whose width is a multiple of LANES, to the top of `block`."""
    width, source, target = features.shape[1], pointer(features), pointer(block)
    for i in range(rows.size):
        at = pointer(rows)[i] * width
        for j in range(0, width, LANES):
            store(target, i * width + j, load(source, at + j))


@routine
def _accumulate(left: NDArray, block: NDArray, products: NDArray) -> None:
    """``products += left.T @ block``, a tile of four rows by two vectors at a time."""
    (count, stride), (used, width) = left.shape, products.shape
    x, y, out = pointer(left), pointer(block), pointer(products)
    for r in range(0, used, 4):
        for c in range(0, width, WIDTH):
            a0 = a1 = b0 = b1 = c0 = c1 = d0 = d1 = splat(np.float32(0.0))
            for i in range(count):
                low, high = load(y, i * width + c), load(y, i * width + c + LANES)
                factor = splat(x[i * stride + r])
                a0, a1 = multiply_add(factor, low, a0), multiply_add(factor, high, a1)
                factor = splat(x[i * stride + r + 1])
                b0, b1 = multiply_add(factor, low, b0), multiply_add(factor, high, b1)
                factor = splat(x[i * stride + r + 2])
                c0, c1 = multiply_add(factor, low, c0), multiply_add(factor, high, c1)
                factor = splat(x[i * stride + r + 3])
                d0, d1 = multiply_add(factor, low, d0), multiply_add(factor, high, d1)
            at = r * width + c
            for low, high in ((a0, a1), (b0, b1), (c0, c1), (d0, d1)):
                store(out, at, load(out, at) + low)
                store(out, at + LANES, load(out, at + LANES) + high)
                at += width


@routine
def _weighted_square(products: NDArray, x_weights: NDArray, y_weights: NDArray) -> float:
    used, width = products.shape
    entry, weight, result = pointer(products), pointer(y_weights), splat(np.float32(0.0))
    for r in range(used):
        if x_weights[r] != 0:
            row = splat(np.float32(0.0))
            for c in range(0, width, LANES):
                value = load(entry, r * width + c)
                row = multiply_add(value * value, load(weight, c), row)
            result = multiply_add(splat(x_weights[r]), row, result)
    return total(result)


@routine
def _multiply(x: NDArray, y: NDArray, order: NDArray, block: NDArray, products: NDArray) -> None:
    clear(products)
    for start in range(0, len(x), _ROWS):
        gather_rows(y, order[start : start + _ROWS], block)
        _accumulate(x[start : start + _ROWS], block, products)


@kernel
def cross_products(
    worker: int, workers: int, x: NDArray, y: NDArray, orders: NDArray, out: NDArray
) -> None:
    """Set ``out[b]`` to ``x.T @ y[orders[b]]``, or to its first rows, a multiple of four."""
    block = np.empty((_ROWS, y.shape[1]), np.float32)
    for b in range(worker, len(orders), workers):
        _multiply(x, y, orders[b], block, out[b])


@kernel
def squared_products(
    worker: int,
    workers: int,
    x: NDArray,
    y: NDArray,
    x_weights: NDArray,
    y_weights: NDArray,
    orders: NDArray,
    out: NDArray,
) -> None:
    """Set ``out[b, v]`` to ``x_weights[v] @ (x.T @ y[orders[b]]) ** 2 @ y_weights[v]``.

    All are float32. `x_weights` may stop short of the padding of x, at a multiple of four.
    """
    block = np.empty((_ROWS, y.shape[1]), np.float32)
    products = np.empty((x_weights.shape[1], y.shape[1]), np.float32)
    for b in range(worker, len(orders), workers):
        _multiply(x, y, orders[b], block, products)
        for view in range(len(x_weights)):
            out[b, view] = _weighted_square(products, x_weights[view], y_weights[view])
