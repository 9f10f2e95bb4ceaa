"""Find where some targets change most suddenly along an order of the rows."""

import numpy as np
from numpy.typing import NDArray

from .lanes import pointer
from .launch import kernel, routine


@routine
def _contrasts(
    target: NDArray, order: NDArray, widths: NDArray, sums: NDArray, out: NDArray
) -> None:
    n = order.size
    total = pointer(sums)
    running = 0.0
    gain = pointer(out)
    for i in range(n):
        running += target[order[i]]
        total[i], gain[i] = running, 0.0
    for width in widths:
        for i in range(width, n - width):
            contrast = 2 * total[i] - total[i - width] - total[i + width]
            gain[i] = max(gain[i], contrast * contrast * (0.5 / width))


@kernel
def sharpest_jump(
    worker: int,
    workers: int,
    targets: NDArray,
    order: NDArray,
    cuts: NDArray,
    widths: NDArray,
    out: NDArray,
) -> None:
    """A target's gain at a place is its largest squared contrast between so many rows on each side.

    Of the places in `cuts`, the one with the most gain goes last in `out`, after each target's.
    """
    gains, sums = np.empty(targets.shape), np.empty(order.size)
    for k in range(len(targets)):
        _contrasts(targets[k], order, widths, sums, gains[k])
    best, most = 0, 0.0
    for place in range(cuts.size):
        gain = 0.0
        for k in range(len(targets)):
            gain += gains[k, place]
        if cuts[place] and gain > most:
            best, most = place, gain
    for k in range(len(targets)):
        out[k] = gains[k, best]
    out[len(targets)] = best
