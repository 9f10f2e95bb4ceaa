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


@routine
def _sort_by(ranks: NDArray, rows: NDArray, cursors: NDArray, out: NDArray) -> None:
    """A stable counting sort of `rows`. A min-rank is where its tied rows start."""
    rank, row, cursor, target = pointer(ranks), pointer(rows), pointer(cursors), pointer(out)
    for i in range(rows.size):
        cursor[i] = i
    for i in range(rows.size):
        start = rank[row[i]]
        target[cursor[start]] = row[i]
        cursor[start] += 1


@routine
def _table_key(own: NDArray, other: NDArray) -> np.uint64:
    key, first, second = np.uint64(0), pointer(own), pointer(other)
    for i in range(own.size):
        key += _mix(np.uint64(first[i]) << _HALF | np.uint64(second[i]))
    return key


@routine
def _untie(own: NDArray, other: NDArray, seed: np.uint64, scratch: NDArray, out: NDArray) -> None:
    """Sort the rows by `own` and then by `other`, and shuffle each run of ties in `own`."""
    _sort_by(other, scratch[0], scratch[1], scratch[2])
    _sort_by(own, scratch[2], scratch[1], out)
    row, rank = pointer(out), pointer(own)
    for i in range(out.size):
        start = rank[row[i]]
        if start < i:
            bits = _mix(seed + np.uint64(i) * _STEP) >> _HALF
            j = start + np.int32(bits * np.uint32(i - start + 1) >> _HALF)
            out[i], out[j] = out[j], out[i]


@kernel
def break_ties(
    worker: int,
    workers: int,
    x_ranks: NDArray,
    y_ranks: NDArray,
    pairs: NDArray,
    x_rows: NDArray,
    y_places: NDArray,
) -> None:
    """For each of `pairs` of min-ranks, sort the rows by x, and place them by y."""
    n = x_ranks.shape[1]
    scratch = np.empty((4, n), np.int32)
    for i in range(n):
        scratch[0, i] = i
    for k in share_of(worker, workers, len(pairs)):
        x, y = x_ranks[pairs[k, 0]], y_ranks[pairs[k, 1]]
        x_seed, y_seed = _table_key(x, y), _table_key(y, x)
        _untie(x, y, x_seed, scratch, x_rows[k])
        _untie(y, x, y_seed + np.uint64(x_seed == y_seed), scratch, scratch[3])
        for i in range(n):
            y_places[k, scratch[3, i]] = i


@kernel
def relate_orders(
    worker: int,
    workers: int,
    x_rows: NDArray,
    y_places: NDArray,
    first: NDArray,
    last: NDArray,
    out: NDArray,
) -> None:
    """Set ``out[k]`` to ``last[y_places[k][x_rows[k][first]]]``."""
    for k in share_of(worker, workers, len(out)):
        row = pointer(x_rows[k])
        place = pointer(y_places[k])
        target = pointer(out[k])
        for i in range(first.size):
            target[i] = pointer(last)[place[row[pointer(first)[i]]]]
