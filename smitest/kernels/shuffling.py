"""Turn seeds into permutations within groups, and permutations into those of fewer rows."""

import numpy as np
from numpy.typing import NDArray

from .lanes import pointer
from .launch import inline, kernel, routine, share_of

_STEP, _HALF = np.uint64(0x9E3779B97F4A7C15), np.uint64(32)


@inline
def _mix(state: np.uint64) -> np.uint64:
    """The output function of SplitMix64."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))


@routine
def _choose(starts: NDArray, seed: np.uint64, choices: NDArray) -> None:
    """For each i, a uniform place from ``starts[i]`` to i. On its own, this loop is vectorised."""
    start, choice = pointer(starts), pointer(choices)
    for i in range(starts.size):
        bits = _mix(seed + np.uint64(i + 1) * _STEP) >> _HALF
        choice[i] = start[i] + np.int32(bits * np.uint32(i - start[i] + 1) >> _HALF)


@kernel
def shuffle_groups(
    worker: int, workers: int, rows: NDArray, starts: NDArray, seeds: NDArray, orders: NDArray
) -> None:
    """Fill each of `orders`. `rows` lists one group after another, that of i from ``starts[i]``."""
    choices = np.empty(rows.size, np.int32)
    for b in share_of(worker, workers, len(orders)):
        _choose(starts, seeds[b], choices)
        row = pointer(rows)
        choice = pointer(choices)
        out = pointer(orders[b])
        for i in range(rows.size):  # Fisher-Yates, inside out
            own, other = row[i], row[choice[i]]
            out[own] = out[other]
            out[other] = own


@routine
def _follow(rows: NDArray, places: NDArray, order: NDArray, waiting: NDArray, out: NDArray) -> None:
    """One step for all that are still on their way, so that no branch is mispredicted."""
    who = pointer(waiting[0])
    at = pointer(waiting[1])
    place = pointer(places)
    after = pointer(order)
    count = rows.size
    for i in range(count):
        who[i], at[i] = i, pointer(rows)[i]
    while count:
        left = 0
        for i in range(count):
            own, row = who[i], after[at[i]]
            pointer(out)[own] = found = place[row]
            who[left], at[left] = own, row
            left += found < 0
        count = left


@kernel
def induce_orders(
    worker: int, workers: int, rows: NDArray, places: NDArray, orders: NDArray, out: NDArray
) -> None:
    """Reduce each order to one of `rows`, by following it from each until it meets another.

    `places` gives each row's position in `rows`, or -1. Uniform orders give uniform ones.
    """
    waiting = np.empty((2, rows.size + 1), np.int32)
    for b in share_of(worker, workers, len(orders)):
        _follow(rows, places, orders[b], waiting, out[b])


@kernel
def relate_orders(
    worker: int,
    workers: int,
    x_rows: NDArray,
    y_ranks: NDArray,
    pairs: NDArray,
    first: NDArray,
    last: NDArray,
    out: NDArray,
) -> None:
    """Set ``out[k]`` to ``last[y_ranks[j][x_rows[i][first]]]``, where ``pairs[k]`` is (i, j)."""
    for k in share_of(worker, workers, len(out)):
        row = pointer(x_rows[pairs[k, 0]])
        rank = pointer(y_ranks[pairs[k, 1]])
        target = pointer(out[k])
        for i in range(first.size):
            target[i] = pointer(last)[rank[row[pointer(first)[i]]]]
