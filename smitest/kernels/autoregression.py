"""One-step prediction errors of autoregressions, by Burg's lattice recursion."""

import math

import numpy as np
from numpy.typing import NDArray

from .lanes import pointer
from .launch import kernel, routine, share_of


@routine
def _raise_order(places: NDArray, order: int, forward: NDArray, backward: NDArray) -> float:
    """Update the errors of rows with so many before them. Returns the share of variance left."""
    place, f, b = pointer(places), pointer(forward), pointer(backward)
    cross, squares = 0.0, 1e-300
    for t in range(1, places.size):
        if place[t] >= order:
            cross += f[t] * b[t - 1]
            squares += f[t] * f[t] + b[t - 1] * b[t - 1]
    reflection = 2 * cross / squares
    for t in range(places.size - 1, 0, -1):
        if place[t] >= order:
            b[t] = b[t - 1] - reflection * f[t]
            f[t] -= reflection * b[t - 1]
    return max(1 - reflection * reflection, 1e-12)


@kernel
def prediction_errors(
    worker: int, workers: int, places: NDArray, most_order: int, rows: NDArray
) -> None:
    """Replace each of `rows` by its errors, at the order that Hannan and Quinn's criterion picks.

    `places` counts from 0 in each series. Its first rows are predicted from the few before them,
    and scaled to the variance of the others' errors.
    """
    n = places.size
    forward, backward, shares = np.empty(n), np.empty(n), np.empty(most_order + 1)
    penalty = 2 * math.log(math.log(n)) / n
    for j in share_of(worker, workers, len(rows)):
        for t in range(n):
            forward[t] = backward[t] = rows[j, t]
        best, shares[0] = 0, 1.0
        for order in range(1, most_order + 1):
            shares[order] = shares[order - 1] * _raise_order(places, order, forward, backward)
            if math.log(shares[order] / shares[best]) + penalty * (order - best) < 0:
                best = order
                for t in range(n):
                    rows[j, t] = forward[t]
        for t in range(n):
            if places[t] < best:
                rows[j, t] *= math.sqrt(shares[best] / shares[places[t]])
