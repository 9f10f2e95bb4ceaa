"""Score WIDE orders abreast, one in each lane, and keep each view's best pair on a board.

Features come as float32 *quads*, shaped (quads, rows, 4), so that one load brings a row's four.
Orders come *interleaved*, shaped (groups, rows, WIDE). A *board* is shaped (views, 4, orders), and
holds for the best pair so far its progress, z-score, skewness and number. *Scales* give for each view
and pair: its mean, the progress of one unit above that, the z-score of a progress of 1, and skewness.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .lanes import WIDE, count_less, gather_quad, load_wide, pointer, splat_wide, store, where_less
from .launch import allocating, inline, kernel, routine, share_of

QUAD = 4 * WIDE  # numbers in one row of a gathered quad
PROGRESS, Z_SCORE, SKEW, PAIR = range(4)


@inline
def zeros() -> Any:
    return splat_wide(np.float32(0.0))


@allocating
def scratch(size: int, dtype: Any) -> NDArray:
    """Aligned, since a vector that straddles two lines of the cache takes twice as long."""
    room = np.empty(size + 16, dtype)
    start = -(room.ctypes.data // 4) % 16
    return room[start : start + size]


@routine
def gather(quad: NDArray, orders: NDArray, block: NDArray) -> None:
    """Set ``block[i, j, lane]`` to ``quad[orders[i, lane], j]``."""
    source, rows, target = pointer(quad), pointer(orders), pointer(block)
    for i in range(len(orders)):
        a, b, c, d = gather_quad(source, rows, i * WIDE)
        store(target, i * QUAD, a)
        store(target, i * QUAD + WIDE, b)
        store(target, i * QUAD + 2 * WIDE, c)
        store(target, i * QUAD + 3 * WIDE, d)


@inline
def offer(board: NDArray, scales: NDArray, group: int, view: int, pair: int, value: Any) -> None:
    """Put a pair's value on the board in those lanes where it leads."""
    marks, size = pointer(board), board.shape[2]
    scale = pointer(scales)
    at = 4 * view * size + group * WIDE
    own = 4 * (view * scales.shape[1] + pair)
    progress = (value - splat_wide(scale[own])) * splat_wide(scale[own + 1])
    best = load_wide(marks, at)
    if count_less(best, progress):
        z = progress * splat_wide(scale[own + 2])
        skew = splat_wide(scale[own + 3])
        for new in (progress, z, skew, splat_wide(np.float32(pair))):
            store(marks, at, where_less(best, progress, new, load_wide(marks, at)))
            at += size


@kernel
def interleave(
    worker: int,
    workers: int,
    orders: NDArray,
    x_rows: NDArray,
    y_places: NDArray,
    forward: NDArray,
    backward: NDArray,
) -> None:
    """Interleave the orders ``y_places[orders[:, x_rows]]`` and their inverses. The last repeats."""
    count, n = orders.shape
    row = pointer(x_rows)
    place = pointer(y_places)
    order = pointer(orders)
    for group in share_of(worker, workers, len(forward)):
        ahead, back = pointer(forward[group]), pointer(backward[group])
        for i in range(n):
            own = row[i]
            for lane in range(WIDE):
                partner = place[order[min(group * WIDE + lane, count - 1) * n + own]]
                ahead[i * WIDE + lane], back[partner * WIDE + lane] = partner, i
