"""Turn uniform random numbers into permutations within groups."""

import numpy as np
from numpy.typing import NDArray

from .lanes import pointer
from .launch import kernel, routine


@routine
def _shuffle(rows: NDArray, starts: NDArray, uniforms: NDArray, order: NDArray) -> None:
    row, start, uniform, out = pointer(rows), pointer(starts), pointer(uniforms), pointer(order)
    for i in range(rows.size):  # Fisher-Yates, inside out
        other = row[start[i] + np.intp(uniform[i] * (i - start[i] + 1))]
        out[row[i]] = out[other]
        out[other] = row[i]


@kernel
def shuffle_groups(
    worker: int, workers: int, rows: NDArray, starts: NDArray, uniforms: NDArray, orders: NDArray
) -> None:
    """Fill each of `orders`. `rows` lists one group after another, that of i from ``starts[i]``."""
    for b in range(worker, len(orders), workers):
        _shuffle(rows, starts, uniforms[b], orders[b])


@kernel
def invert_orders(worker: int, workers: int, orders: NDArray, out: NDArray) -> None:
    """Set each row of `out` to the inverse of that of `orders`."""
    for b in range(worker, len(orders), workers):
        order, inverse = pointer(orders[b]), pointer(out[b])
        for i in range(orders.shape[1]):
            inverse[order[i]] = i


@kernel
def induce_orders(
    worker: int, workers: int, rows: NDArray, places: NDArray, orders: NDArray, out: NDArray
) -> None:
    """Reduce each order to one of `rows`, by following it from each until it meets another.

    `places` gives each row's position in `rows`, or -1. Uniform orders give uniform ones.
    """
    for b in range(worker, len(orders), workers):
        order, place = pointer(orders[b]), pointer(places)
        for i in range(rows.size):
            row = order[rows[i]]
            while place[row] < 0:
                row = order[row]
            out[b, i] = place[row]
