"""Track, in each lane, the distance to neighbour k among the points seen so far.

A few neighbours are kept in sorted vectors, at a cost of k for each point seen. Many are collected
unsorted, and halved by selection whenever there are 2k, at a constant cost for each.
`best` points to scratch space, and `last` is LANES times the number of nearer points. The two
nearest and the radius stay in registers, as the tuple `near`.
"""

from typing import Any

from .lanes import LANES, load, splat, store
from .launch import inline, routine

FAR = 1e300  # finite, so that differences are never NaN
Many = bool | None  # None for a few, so that Numba leaves the other way out of the code
MOST_SORTED = 128  # where the two ways take about the same time
_COUNTS, _SEEN, _LISTS = LANES, 2 * LANES, 6 * LANES  # places in `best`, after the radii


@inline
def scratch_size(k: int) -> int:
    return (2 * k + 14) * LANES


@inline
def start_search(best: Any, last: int, many: Many, queries: int) -> Any:
    """Empty `best`, and return the first `near`. Lanes past `queries` have nothing to gain."""
    for level in range(0, last + LANES, LANES):
        store(best, level, splat(FAR))
    for lane in range(queries, LANES):
        best[last + lane] = -FAR
    radius = load(best, last)
    if many is not None:
        store(best, 0, radius)
        store(best, _COUNTS, splat(0.0))
    # Where fewer than two are nearer, -FAR lets every distance pass.
    return splat(FAR if last else -FAR), splat(FAR if last > LANES else -FAR), radius


@inline
def _sift(kept: Any, distances: Any) -> Any:
    """The least of them all, and the other four."""
    a, b, c, d = distances
    kept, a = min(kept, a), max(kept, a)
    kept, b = min(kept, b), max(kept, b)
    kept, c = min(kept, c), max(kept, c)
    return min(kept, d), (a, b, c, max(kept, d))


@inline
def keep_nearest(distances: Any, best: Any, last: int, many: Many, near: Any) -> Any:
    """Take in four distances a lane. The radius that is returned still holds the k nearest."""
    if many is not None:
        store(best, _SEEN, distances[0])
        store(best, _SEEN + LANES, distances[1])
        store(best, _SEEN + 2 * LANES, distances[2])
        store(best, _SEEN + 3 * LANES, distances[3])
        _collect(best, last // LANES, 4)
        return near[0], near[1], load(best, 0)
    first, distances = _sift(near[0], distances)
    second, distances = _sift(near[1], distances)
    for level in range(2 * LANES, last, LANES):
        kept, distances = _sift(load(best, level), distances)
        store(best, level, kept)
    a, b, c, d = distances
    return first, second, min(min(min(a, b), min(c, d)), near[2])


@inline
def finish_search(best: Any, last: int, many: Many, radius: Any) -> Any:
    if many is not None:
        _collect(best, last // LANES, 0)
        return load(best, 0)
    return radius


@routine
def _collect(best: Any, rank: int, seen: int) -> None:
    """Add the `seen` distances to each lane's list. Cut it back if it is full, or if none came."""
    for lane in range(LANES):
        start = _LISTS + lane * (2 * rank + 4)
        count = int(best[_COUNTS + lane])
        for j in range(seen):
            best[start + count] = distance = best[_SEEN + j * LANES + lane]
            count += distance < best[lane]
        if count > (2 * rank - 1 if seen else rank):
            best[lane] = _select(best, start, start + count, start + rank)
            count = rank + 1
        best[_COUNTS + lane] = count


@routine
def _select(values: Any, start: int, stop: int, place: int) -> float:
    """Quickselect, with a partition that has no branch to mispredict."""
    while True:
        pivot, below = values[place], start
        values[place] = values[stop - 1]
        for i in range(start, stop - 1):
            value = values[i]
            values[i], values[below] = values[below], value
            below += (value < pivot) | ((value == pivot) & (i & 1))  # ties go half to each side
        values[stop - 1], values[below] = values[below], pivot
        if below == place:
            return pivot
        start, stop = (below + 1, stop) if below < place else (start, below)
