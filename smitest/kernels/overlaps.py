"""Count the rows that lie in a window of x and in one of y, under many orders abreast.

A row's cell on a slice of y is a 1 in one of the sixteen half-bytes of two words, so that adding
words counts all cells at once. The counts move on to bytes, and then to words, before they overflow.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .abreast import QUAD, gather, offer, scratch, zeros
from .lanes import WIDE, as_floats, load_wide, multiply_add, pointer, splat_wide, store
from .launch import clear, inline, kernel, routine, share_of
from .windows import ROWS, add_row

SIDE = 16  # cells of each margin of a table
OVERLAP_RUNS = (4, 2)  # cells in a coarse and in a fine window
_REACH = SIDE + 3  # the number of coarse windows
_LINE = 2 * SIDE * WIDE  # for one cell of x, the counts on two slices of y


@inline
def _integers(value: int) -> Any:
    return splat_wide(np.int32(value))


@inline
def _nibbles(words: Any, shift: int, sums: Any) -> Any:
    mask, by = _integers(0x0F0F0F0F), _integers(shift)
    return (
        sums[0] + ((words[0] >> by) & mask),
        sums[1] + ((words[1] >> by) & mask),
        sums[2] + ((words[2] >> by) & mask),
        sums[3] + ((words[3] >> by) & mask),
    )


@inline
def _add_bytes(out: Any, at: int, fresh: bool, words: Any) -> None:
    """The bytes of the words count every second cell."""
    for word in words:
        for shift in range(0, 32, 8):
            count = (word >> _integers(shift)) & _integers(255)
            store(out, at, count if fresh else count + load_wide(out, at))
            at += 2 * WIDE


@routine
def _count(members: NDArray, bounds: NDArray, block: NDArray, fresh: bool, table: NDArray) -> None:
    row, bound, value, out = pointer(members), pointer(bounds), pointer(block), pointer(table)
    none = _integers(0), _integers(0), _integers(0), _integers(0)
    for cell in range(SIDE):
        begin, end = int(bound[cell]), int(bound[cell + 1])
        for start in range(begin, max(end, begin + 1), 255):
            even = odd = none
            for first in range(start, min(start + 255, end), 15):
                words = none
                for i in range(first, min(first + 15, end)):
                    words = add_row(words, value, np.intp(row[i]) * QUAD)
                even, odd = _nibbles(words, 0, even), _nibbles(words, 4, odd)
            _add_bytes(out, cell * _LINE, fresh and start == begin, even)
            _add_bytes(out, cell * _LINE + WIDE, fresh and start == begin, odd)


@routine
def _square_boxes(table: NDArray, x_shares: NDArray, y_sizes: NDArray, work: NDArray) -> Any:
    """Sum the squared excess over 4 x 4 boxes of cells, and over the 2 x 2 boxes that make them."""
    count, share, size, spare = pointer(table), pointer(x_shares), pointer(y_sizes), pointer(work)
    pairs = (
        2 * _REACH * WIDE
    )  # `work` has two lines of boxes, and then pairs of cells; the rest is 0
    for r in range(SIDE):
        last, expected = zeros(), splat_wide(-share[r])
        for c in range(SIDE):
            observed = as_floats(load_wide(count, r * _LINE + c * WIDE))
            excess = multiply_add(expected, splat_wide(size[c]), observed)
            store(spare, pairs + (c * _REACH + r) * WIDE, excess + last)
            last = excess
        store(spare, pairs + (SIDE * _REACH + r) * WIDE, last)
    all_large = all_small = zeros()
    for c in range(_REACH):
        large = small = last = box = earlier = zeros()
        for r in range(_REACH):
            pair, line = (
                load_wide(spare, pairs + (c * _REACH + r) * WIDE),
                (c % 2 * _REACH + r) * WIDE,
            )
            tall, earlier, box, last = earlier + (pair + last), box, pair + last, pair
            whole = tall + load_wide(spare, line)
            store(spare, line, tall)
            large, small = multiply_add(whole, whole, large), multiply_add(box, box, small)
        all_large, all_small = all_large + large, all_small + small
    return all_large, all_small


@kernel
def window_overlaps(
    worker: int,
    workers: int,
    members: NDArray,
    bounds: NDArray,
    x_shares: NDArray,
    y_words: NDArray,
    y_sizes: NDArray,
    orders: NDArray,
    scales: NDArray,
    board: NDArray,
) -> None:
    """Offer, for each slice of x and each of y, a view for each of `OVERLAP_RUNS`.

    It is the sum, over pairs of windows, of the square of the number of rows in both less its mean
    under independence. `x_shares` is the fraction of the rows in each cell, and `y_sizes` their number.
    """
    (m, n), count = members.shape, len(y_sizes)
    kept = SIDE * _LINE if n > ROWS else 0  # with one block, the slices share a table
    block, tables = (
        scratch(min(n, ROWS) * QUAD, np.int32),
        scratch(m * kept + SIDE * _LINE, np.int32),
    )
    work = scratch((2 + _REACH) * _REACH * WIDE, np.float32)
    clear(work)
    for group in share_of(worker, workers, len(orders)):
        for q in range(len(y_words)):
            for start in range(0, n, ROWS):
                gather(y_words[q], orders[group][start : start + ROWS], block)
                for s in range(m):
                    table = tables[s * kept :]
                    _count(members[s][start:], bounds[s, start // ROWS], block, start == 0, table)
                    for t in range(2 * q, min(2 * q + 2, count) if start + ROWS >= n else 0):
                        counts = table[t % 2 * SIDE * WIDE :]
                        large, small = _square_boxes(counts, x_shares[s], y_sizes[t], work)
                        offer(board, scales, group, 0, s * count + t, large)
                        offer(board, scales, group, 1, s * count + t, small)
