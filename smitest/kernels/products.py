"""Cross-products of two sets of features, under many orders abreast."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .abreast import QUAD, gather, offer, scratch, zeros
from .lanes import WIDE, load_wide, multiply_add, pointer, splat_wide, store
from .launch import clear, kernel, routine, share_of

_ROWS = 96  # a block that stays in the first-level cache
_SQUARINGS = 4  # of a matrix, after which its trace is as good as its largest eigenvalue


@routine
def _accumulate(
    x: NDArray, wanted: range, first: int, count: int, block: NDArray, table: NDArray
) -> None:
    """Add the products of x's rows from `first` with the block: two of x's features at a time."""
    left, right, out = pointer(x), pointer(block), pointer(table)
    for r in range(wanted.start, wanted.stop, 2):
        at = 4 * (r // 4 * x.shape[1] + first) + r % 4
        a0 = a1 = a2 = a3 = b0 = b1 = b2 = b3 = zeros()
        for i in range(count):
            a = splat_wide(left[at + 4 * i])
            b = splat_wide(left[at + 4 * i + 1])
            y = load_wide(right, i * QUAD)
            a0, b0 = multiply_add(a, y, a0), multiply_add(b, y, b0)
            y = load_wide(right, i * QUAD + WIDE)
            a1, b1 = multiply_add(a, y, a1), multiply_add(b, y, b1)
            y = load_wide(right, i * QUAD + 2 * WIDE)
            a2, b2 = multiply_add(a, y, a2), multiply_add(b, y, b2)
            y = load_wide(right, i * QUAD + 3 * WIDE)
            a3, b3 = multiply_add(a, y, a3), multiply_add(b, y, b3)
        at = r * QUAD
        for found in (a0, a1, a2, a3, b0, b1, b2, b3):
            store(out, at, load_wide(out, at) + found)
            at += WIDE


@routine
def _multiply(
    x: NDArray,
    wanted: range,
    first: int,
    quad: NDArray,
    orders: NDArray,
    block: NDArray,
    table: NDArray,
) -> None:
    """Set ``table[r, j]`` to each wanted feature r of x, from row `first`, times the quad's column j."""
    clear(table)
    for start in range(0, len(orders), _ROWS):
        some = orders[start : start + _ROWS]
        gather(quad, some, block)
        _accumulate(x, wanted, first + start, len(some), block, table)


@routine
def _meeting(x_weights: NDArray, y_weights: NDArray, first: int) -> range:
    """The features of x, from an even one, that some view pairs with y's four from `first`."""
    start, stop = x_weights.shape[1], 0
    for view in range(len(x_weights)):
        y = pointer(y_weights[view])
        if y[first] + y[first + 1] + y[first + 2] + y[first + 3]:
            for r in range(x_weights.shape[1]):
                if x_weights[view, r]:
                    start, stop = min(start, r - r % 2), max(stop, r + 1)
    return range(start, stop)


@routine
def _add_weighted_squares(
    table: NDArray, x_weights: NDArray, y_weights: NDArray, first: int, sums: NDArray
) -> None:
    entry, out = pointer(table), pointer(sums)
    for view in range(len(x_weights)):
        for j in range(4):
            if y_weights[view, first + j] != 0:
                weight, column = pointer(x_weights[view]), zeros()
                for r in range(x_weights.shape[1]):
                    if weight[r] != 0:
                        value = load_wide(entry, r * QUAD + j * WIDE)
                        column = multiply_add(value * value, splat_wide(weight[r]), column)
                factor = splat_wide(y_weights[view, first + j])
                store(out, view * WIDE, multiply_add(column, factor, load_wide(out, view * WIDE)))


@kernel
def summed_products(
    worker: int,
    workers: int,
    x: NDArray,
    y: NDArray,
    x_weights: NDArray,
    y_weights: NDArray,
    orders: NDArray,
    scales: NDArray,
    board: NDArray,
) -> None:
    """Offer for view v ``x_weights[v] @ (x.T @ y[order]) ** 2 @ y_weights[v]``.

    `x_weights` may stop short of the padding of x, at an even number.
    """
    block = scratch(_ROWS * QUAD, np.float32)
    sums = scratch(len(board) * WIDE, np.float32)
    table = scratch(x_weights.shape[1] * QUAD, np.float32)
    for group in share_of(worker, workers, len(orders)):
        clear(sums)
        for q in range(len(y)):
            wanted = _meeting(x_weights, y_weights, 4 * q)
            _multiply(x, wanted, 0, y[q], orders[group], block, table)
            _add_weighted_squares(table, x_weights, y_weights, 4 * q, sums)
        for view in range(len(board)):
            offer(board, scales, group, view, 0, load_wide(pointer(sums), view * WIDE))


@kernel
def single_products(
    worker: int,
    workers: int,
    x: NDArray,
    y: NDArray,
    x_count: int,
    y_count: int,
    orders: NDArray,
    scales: NDArray,
    board: NDArray,
) -> None:
    """Offer the squared product of each feature of x with each of y."""
    block = scratch(_ROWS * QUAD, np.float32)
    table = scratch((x_count + x_count % 2) * QUAD, np.float32)
    for group in share_of(worker, workers, len(orders)):
        for q in range(len(y)):
            _multiply(x, range(x_count), 0, y[q], orders[group], block, table)
            for r in range(x_count):
                for j in range(min(4, y_count - 4 * q)):
                    value = load_wide(pointer(table), r * QUAD + j * WIDE)
                    offer(board, scales, group, 0, r * y_count + 4 * q + j, value * value)


@kernel
def stratum_products(
    worker: int,
    workers: int,
    x: NDArray,
    y: NDArray,
    edges: NDArray,
    weights: NDArray,
    orders: NDArray,
    scales: NDArray,
    board: NDArray,
) -> None:
    """Offer the strata's squared products of one quad a side, less those of all rows.

    Stratum s has x's rows from ``edges[s]``, and ``weights[s]``. The last weight is for all rows.
    """
    block = scratch(_ROWS * QUAD, np.float32)
    table = scratch(4 * QUAD, np.float32)
    common = scratch(4 * QUAD, np.float32)
    for group in share_of(worker, workers, len(orders)):
        clear(common)
        value = zeros()
        for s in range(len(edges) - 1):
            own = orders[group][edges[s] : edges[s + 1]]
            _multiply(x, range(4), edges[s], y[0], own, block, table)
            for at in range(0, 4 * QUAD, WIDE):
                entry = load_wide(pointer(table), at)
                value = multiply_add(entry * entry, splat_wide(weights[s]), value)
                store(pointer(common), at, load_wide(pointer(common), at) + entry)
        for at in range(0, 4 * QUAD, WIDE):
            entry = load_wide(pointer(common), at)
            value = value - entry * entry * splat_wide(weights[len(edges) - 1])
        offer(board, scales, group, 0, 0, value)


@routine
def _gram(matrix: NDArray, size: int, length: int, factor: Any, out: NDArray) -> Any:
    """Set `out` to `factor` times the products of an even number of rows. Returns its trace."""
    entry, target, trace = pointer(matrix), pointer(out), zeros()
    for i in range(0, size, 2):
        for j in range(0, i + 1, 2):
            a = b = c = d = zeros()
            for k in range(length):
                first = load_wide(entry, (i * length + k) * WIDE)
                second = load_wide(entry, ((i + 1) * length + k) * WIDE)
                other = load_wide(entry, (j * length + k) * WIDE)
                a, c = multiply_add(first, other, a), multiply_add(second, other, c)
                other = load_wide(entry, ((j + 1) * length + k) * WIDE)
                b, d = multiply_add(first, other, b), multiply_add(second, other, d)
            for row, column, value in ((i, j, a), (i, j + 1, b), (i + 1, j, c), (i + 1, j + 1, d)):
                store(target, (row * size + column) * WIDE, value * factor)
                store(target, (column * size + row) * WIDE, value * factor)
            if i == j:
                trace += (a + d) * factor
    return trace + splat_wide(np.float32(1e-15))


@kernel
def top_singular_values(
    worker: int, workers: int, x: NDArray, y: NDArray, size: int, orders: NDArray, out: NDArray
) -> None:
    """Set `out` to nearly the largest squared singular value of ``x.T @ y[order]``.

    It is the Rayleigh quotient of a high power. `size` is an even number of x's features.
    """
    length, one = 4 * len(y), splat_wide(np.float32(1.0))
    block, table = scratch(_ROWS * QUAD, np.float32), scratch(size * QUAD, np.float32)
    matrix = scratch(size * max(length, size) * WIDE, np.float32)
    square = scratch(size * size * WIDE, np.float32)
    spare = scratch(size * size * WIDE, np.float32)
    for group in share_of(worker, workers, len(orders)):
        for q in range(len(y)):
            _multiply(x, range(size), 0, y[q], orders[group], block, table)
            for at in range(4 * size):
                place = at // 4 * length + 4 * q + at % 4
                store(pointer(matrix), place * WIDE, load_wide(pointer(table), at * WIDE))
        trace = _gram(matrix, size, length, one, square)
        power = square
        for step in range(_SQUARINGS):
            last, power = power, matrix if step % 2 else spare
            trace = _gram(last, size, size, one / (trace * trace), power)
        value = zeros()
        for at in range(0, square.size, WIDE):
            value = multiply_add(
                load_wide(pointer(power), at), load_wide(pointer(square), at), value
            )
        store(pointer(out), group * WIDE, value / trace)
