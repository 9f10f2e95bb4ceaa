"""Sums over nearest-neighbour windows of sorted slices, under many orders abreast.

A sorted slice is cut into cells that hold equal numbers of rows. A run of consecutive cells is then
a set of nearest neighbours in rank, and one pass over the rows serves every run of every length.
Runs slide one cell at a time, from those that only reach the first cell to those that only reach
the last.

Rows come in blocks of ROWS. ``members[s]`` lists each block's rows by their cell on slice s, and
``bounds[s, block]`` says where each cell starts.
"""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .abreast import QUAD, gather, offer, scratch, zeros
from .lanes import WIDE, load_wide, multiply_add, pointer, store
from .launch import clear, inline, kernel, routine, share_of

ROWS = 2048  # a block that stays in the second-level cache


@inline
def load_row(data: Any, at: int) -> Any:
    return (
        load_wide(data, at),
        load_wide(data, at + WIDE),
        load_wide(data, at + 2 * WIDE),
        load_wide(data, at + 3 * WIDE),
    )


@inline
def add_row(sums: Any, data: Any, at: int) -> Any:
    a, b, c, d = load_row(data, at)
    return sums[0] + a, sums[1] + b, sums[2] + c, sums[3] + d


@inline
def _add_squares(sums: Any, high: Any, low: Any) -> Any:
    """Of the differences between two running sums."""
    a, b, c, d = high[0] - low[0], high[1] - low[1], high[2] - low[2], high[3] - low[3]
    return (
        multiply_add(a, a, sums[0]),
        multiply_add(b, b, sums[1]),
        multiply_add(c, c, sums[2]),
        multiply_add(d, d, sums[3]),
    )


@inline
def _square_runs(
    row: Any, ends: Any, cells: int, run: int, block: Any, fresh: bool, table: Any
) -> Any:
    """The squared totals of the runs of so many cells, and of two, once this block is counted in.

    After `run` rows of zeros, the table keeps the running sum at the end of each cell.
    """
    sums = long = short = last = before = zeros(), zeros(), zeros(), zeros()
    i = np.intp(0)
    for cell in range(cells):
        while i < ends[cell + 1]:
            sums, i = add_row(sums, block, np.intp(row[i]) * QUAD), i + 1
        at = (run + cell) * QUAD
        total = sums if fresh else add_row(sums, table, at)
        long = _add_squares(long, total, load_row(table, cell * QUAD))
        short = _add_squares(short, total, before)
        before = last
        last = total
        for j in range(4):
            store(table, at + j * WIDE, total[j])
    for cell in range(cells, cells + run - 1):
        long = _add_squares(long, last, load_row(table, cell * QUAD))
    return long, _add_squares(short, last, before)


@routine
def _offer_runs(
    members: NDArray,
    bounds: NDArray,
    run: int,
    start: int,
    block: NDArray,
    tables: NDArray,
    features: tuple[int, int, int],
    group: int,
    scales: NDArray,
    board: NDArray,
) -> None:
    """Count in the block of rows from `start`, on every slice.

    `features` gives their number, the block's first, and how many of its four to offer.
    """
    (count, first, ready), (m, blocks, edges) = features, bounds.shape
    for s in range(m):
        row = pointer(members[s][start:])
        ends = pointer(bounds[s, start // ROWS])
        table = pointer(tables[s if blocks > 1 else 0])
        if start:  # so that the loop need not ask
            long, short = _square_runs(row, ends, edges - 1, run, pointer(block), False, table)
        else:
            long, short = _square_runs(row, ends, edges - 1, run, pointer(block), True, table)
        for j in range(4):
            if j < ready:
                offer(board, scales, group, 0, s * count + first + j, long[j])
                offer(board, scales, group, 1, s * count + first + j, short[j])


@kernel
def window_sums(
    worker: int,
    workers: int,
    members: NDArray,
    bounds: NDArray,
    run: int,
    features: NDArray,
    count: int,
    orders: NDArray,
    scales: NDArray,
    board: NDArray,
) -> None:
    """Offer, for each slice and each of `count` features, its squared totals summed over windows.

    The first view has windows of `run` cells, and the second of two.
    """
    (m, n), cells = members.shape, bounds.shape[2] - 1
    kept, size = m if n > ROWS else 1, (run + cells) * QUAD  # with one block, slices share a table
    block = scratch(min(n, ROWS) * QUAD, np.float32)
    tables = scratch(kept * size, np.float32).reshape(kept, size)
    clear(tables)
    for group in share_of(worker, workers, len(orders)):
        for q in range(len(features)):
            for start in range(0, n, ROWS):
                gather(features[q], orders[group][start : start + ROWS], block)
                own = count, 4 * q, min(4, count - 4 * q) if start + ROWS >= n else 0
                _offer_runs(members, bounds, run, start, block, tables, own, group, scales, board)


@kernel
def list_by_cell(
    worker: int, workers: int, cells: NDArray, members: NDArray, bounds: NDArray
) -> None:
    """Fill `members` and `bounds` from each row's cell on each slice."""
    for s in share_of(worker, workers, len(cells)):
        for start in range(0, cells.shape[1], ROWS):
            part = cells[s][start : start + ROWS]
            ends = bounds[s, start // ROWS]
            clear(ends)
            for i in range(part.size):
                ends[part[i]] += 1
            for cell in range(1, ends.size):
                ends[cell] += ends[cell - 1]
            for i in range(part.size - 1, -1, -1):  # which moves each end down to its start
                ends[part[i]] -= 1
                members[s, start + ends[part[i]]] = i
