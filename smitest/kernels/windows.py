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
def add_row(sums: Any, data: Any, at: int) -> Any:
    a, b, c, d = sums
    return (
        a + load_wide(data, at),
        b + load_wide(data, at + WIDE),
        c + load_wide(data, at + 2 * WIDE),
        d + load_wide(data, at + 3 * WIDE),
    )


@routine
def _running_sums(
    members: NDArray, bounds: NDArray, block: NDArray, fresh: bool, table: NDArray
) -> None:
    """Add to each row of the table, or if `fresh` set it to, the sum up to the end of that cell."""
    row, bound, value, out = pointer(members), pointer(bounds), pointer(block), pointer(table)
    sums = zeros(), zeros(), zeros(), zeros()
    for cell in range(bounds.size - 1):
        for i in range(np.intp(bound[cell]), np.intp(bound[cell + 1])):
            sums = add_row(sums, value, np.intp(row[i]) * QUAD)
        a, b, c, d = sums if fresh else add_row(sums, out, cell * QUAD)
        store(out, cell * QUAD, a)
        store(out, cell * QUAD + WIDE, b)
        store(out, cell * QUAD + 2 * WIDE, c)
        store(out, cell * QUAD + 3 * WIDE, d)


@inline
def _add_squares(sums: Any, table: Any, high: int, low: int) -> Any:
    """Of the differences between two rows of the table."""
    a = load_wide(table, high) - load_wide(table, low)
    b = load_wide(table, high + WIDE) - load_wide(table, low + WIDE)
    c = load_wide(table, high + 2 * WIDE) - load_wide(table, low + 2 * WIDE)
    d = load_wide(table, high + 3 * WIDE) - load_wide(table, low + 3 * WIDE)
    return (
        multiply_add(a, a, sums[0]),
        multiply_add(b, b, sums[1]),
        multiply_add(c, c, sums[2]),
        multiply_add(d, d, sums[3]),
    )


@inline
def _square_runs(table: Any, cells: int, run: int) -> Any:
    """For runs of so many cells, and of two. The table starts with `run` rows of zeros."""
    long = short = zeros(), zeros(), zeros(), zeros()
    last = (run + cells - 1) * QUAD
    for at in range(run * QUAD, last + QUAD, QUAD):
        long = _add_squares(long, table, at, at - run * QUAD)
        short = _add_squares(short, table, at, at - 2 * QUAD)
    for at in range(cells * QUAD, last, QUAD):
        long = _add_squares(long, table, last, at)
    return long, _add_squares(short, table, last, last - QUAD)


@routine
def _offer_runs(
    table: NDArray,
    cells: int,
    run: int,
    pair: int,
    used: int,
    group: int,
    scales: NDArray,
    board: NDArray,
) -> None:
    long, short = _square_runs(pointer(table), cells, run)
    for j in range(used):
        offer(board, scales, group, 0, pair + j, long[j])
        offer(board, scales, group, 1, pair + j, short[j])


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
    size = (run + cells) * QUAD
    kept = size if n > ROWS else 0  # with one block, the slices share a table
    block = scratch(min(n, ROWS) * QUAD, np.float32)
    tables = scratch((m - 1) * kept + size, np.float32)
    clear(tables)
    for group in share_of(worker, workers, len(orders)):
        for q in range(len(features)):
            for start in range(0, n, ROWS):
                gather(features[q], orders[group][start : start + ROWS], block)
                for s in range(m):
                    rows, sums = members[s][start:], tables[s * kept + run * QUAD :]
                    _running_sums(rows, bounds[s, start // ROWS], block, start == 0, sums)
                    if start + ROWS >= n:
                        _offer_runs(
                            tables[s * kept :],
                            cells,
                            run,
                            s * count + 4 * q,
                            min(4, count - 4 * q),
                            group,
                            scales,
                            board,
                        )


@kernel
def list_by_cell(
    worker: int, workers: int, cells: NDArray, members: NDArray, bounds: NDArray
) -> None:
    """Fill `members` and `bounds` from each row's cell on each slice."""
    for s in share_of(worker, workers, len(cells)):
        for start in range(0, cells.shape[1], ROWS):
            part, ends = cells[s][start : start + ROWS], bounds[s, start // ROWS]
            clear(ends)
            for i in range(part.size):
                ends[part[i]] += 1
            for cell in range(1, ends.size):
                ends[cell] += ends[cell - 1]
            for i in range(part.size - 1, -1, -1):  # which moves each end down to its start
                ends[part[i]] -= 1
                members[s, start + ends[part[i]]] = i
