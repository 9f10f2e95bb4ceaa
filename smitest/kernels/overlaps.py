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
_WORK = (2 + SIDE + 2 * _REACH) * WIDE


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


@inline
def _count(row: Any, begin: int, end: int, words: Any, fresh: bool, out: Any) -> None:
    """Add the rows of one cell of x to its line of counts, or if `fresh` replace them."""
    none = _integers(0), _integers(0), _integers(0), _integers(0)
    for start in range(begin, max(end, begin + 1), 255):
        even = odd = none
        for first in range(start, min(start + 255, end), 15):
            sums = none
            for i in range(first, min(first + 15, end)):
                sums = add_row(sums, words, np.intp(row[i]) * QUAD)
            even, odd = _nibbles(sums, 0, even), _nibbles(sums, 4, odd)
        if fresh and start == begin:
            _add_bytes(out, 0, True, even)
            _add_bytes(out, WIDE, True, odd)
        else:
            _add_bytes(out, 0, False, even)
            _add_bytes(out, WIDE, False, odd)


@inline
def _square_line(counts: Any, share: float, sizes: Any, cell: int, above: Any) -> None:
    """Add the squared excess of the 2 x 2 and 4 x 4 boxes whose last cell of x is this one.

    `above` holds the two sums; the last line's excess; and the two last lines of 2 x 4 boxes.
    """
    large = small = last = box = earlier = zeros()
    expected = splat_wide(-share)
    wide = (2 + SIDE + cell % 2 * _REACH) * WIDE
    for c in range(_REACH):
        tall = zeros()
        if c < SIDE:
            excess = zeros()
            if cell < SIDE:
                observed = as_floats(load_wide(counts, c * WIDE))
                excess = multiply_add(expected, splat_wide(sizes[c]), observed)
            tall = excess + load_wide(above, (2 + c) * WIDE)
            store(above, (2 + c) * WIDE, excess)
        long = earlier + (tall + last)
        earlier = box
        box = tall + last
        last = tall
        whole = long + load_wide(above, wide + c * WIDE)
        store(above, wide + c * WIDE, long)
        large, small = multiply_add(whole, whole, large), multiply_add(box, box, small)
    store(above, 0, large + load_wide(above, 0) if cell else large)
    store(above, WIDE, small + load_wide(above, WIDE) if cell else small)


@routine
def _tabulate(
    members: NDArray,
    bounds: NDArray,
    block: NDArray,
    fresh: bool,
    table: NDArray,
    x_shares: NDArray,
    y_sizes: NDArray,
    work: NDArray,
) -> None:
    """Count a block's rows, a cell of x at a time, and square the table for each of `y_sizes`.

    A table of one line serves every cell in turn. `work` is left as it was found, but for its sums.
    """
    for cell in range(_REACH if len(y_sizes) else SIDE):
        own = min(cell, SIDE - 1)
        line = table[min(own, len(table) - 1)]
        if cell < SIDE:
            begin, end = int(bounds[cell]), int(bounds[cell + 1])
            _count(pointer(members), begin, end, pointer(block), fresh, pointer(line))
        for t in range(len(y_sizes)):
            counts = pointer(line[t * SIDE * WIDE :])
            _square_line(counts, x_shares[own], pointer(y_sizes[t]), cell, pointer(work[t]))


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
    kept, lines = (m, SIDE) if n > ROWS else (1, 1)  # one block needs no table to be kept
    block = scratch(min(n, ROWS) * QUAD, np.int32)
    tables = scratch(kept * lines * _LINE, np.int32).reshape(kept, lines, _LINE)
    work = scratch(2 * _WORK, np.float32).reshape(2, _WORK)
    clear(work)
    for group in share_of(worker, workers, len(orders)):
        for q in range(len(y_words)):
            for start in range(0, n, ROWS):
                gather(y_words[q], orders[group][start : start + ROWS], block)
                finished = start + ROWS >= n
                sizes = y_sizes[2 * q : 2 * q + 2 * finished]
                for s in range(m):
                    rows, ends = members[s][start:], bounds[s, start // ROWS]
                    _tabulate(
                        rows, ends, block, start == 0, tables[s % kept], x_shares[s], sizes, work
                    )
                    for at in range(2 * len(sizes)):
                        value = load_wide(pointer(work[at // 2]), at % 2 * WIDE)
                        offer(board, scales, group, at % 2, s * count + 2 * q + at // 2, value)
