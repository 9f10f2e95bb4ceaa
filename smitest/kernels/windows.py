"""Sums and overlaps over nearest-neighbour windows of sorted slices.

A sorted slice is cut into cells that hold equal numbers of rows. A run of consecutive cells is then
a set of nearest neighbours in rank, and one pass over the rows serves every run of every length.
Runs slide one cell at a time, from those that only reach the first cell to those that only reach
the last.
"""

import numpy as np
from numpy.typing import NDArray

from .lanes import LANES, load, multiply_add, pointer, splat, store, total
from .launch import kernel, routine
from .products import clear, gather_rows

SIDE = 16  # cells of each margin of an overlap table
OVERLAP_RUNS = (4, 2)  # cells in a coarse and in a fine window
_ROWS = 4096  # a block that stays in cache, and whose places fit 16 bits
_STRIDE = SIDE + LANES  # a table's rows, with enough zeros between them for any run
_MARGIN = 4 * _STRIDE
_AREA = SIDE * _STRIDE


@routine
def _add_to_cells(members: NDArray, bounds: NDArray, block: NDArray, table: NDArray) -> None:
    """Rows come cell by cell, so that each sum stays in a register."""
    (count, width), value, out = table.shape, pointer(block), pointer(table)
    row, bound = pointer(members), pointer(bounds)
    for cell in range(count):
        for j in range(0, width, LANES):
            inside = load(out, cell * width + j)
            for i in range(np.intp(bound[cell]), np.intp(bound[cell + 1])):
                inside += load(value, row[i] * width + j)
            store(out, cell * width + j, inside)


@routine
def _square_runs(table: NDArray, run: int, out: NDArray) -> None:
    (count, width), entry = table.shape, pointer(table)
    for j in range(0, width, LANES):
        inside = result = zero = splat(np.float32(0.0))
        for cell in range(count + run - 1):
            entering = load(entry, cell * width + j) if cell < count else zero
            inside += entering - (load(entry, (cell - run) * width + j) if cell >= run else zero)
            result = multiply_add(inside, inside, result)
        store(pointer(out), j, result)


def list_by_cell(cells: NDArray, n_cells: int) -> tuple[NDArray, NDArray]:
    """For each slice and each block of rows that fits in cache: its rows by cell, and the bounds."""
    m, n = cells.shape
    members, bounds = (
        np.empty((m, n), np.uint16),
        np.zeros((m, -(-n // _ROWS), n_cells + 1), np.uint16),
    )
    for block, start in enumerate(range(0, n, _ROWS)):
        part = cells[:, start : start + _ROWS]
        members[:, start : start + _ROWS] = np.argsort(part, axis=1, kind="stable")
        bounds[:, block, 1:] = count_cells(part, n_cells).cumsum(axis=1)
    return members, bounds


def count_cells(cells: NDArray, n_cells: int) -> NDArray:
    """The number of rows in each cell of each slice."""
    if cells.shape[1] > _ROWS:
        return np.array([np.bincount(row, minlength=n_cells) for row in cells])
    codes = cells + n_cells * np.arange(len(cells))[:, None]
    return np.bincount(codes.ravel(), minlength=n_cells * len(cells)).reshape(-1, n_cells)


@kernel
def window_sums(
    worker: int,
    workers: int,
    members: NDArray,
    bounds: NDArray,
    runs: NDArray,
    features: NDArray,
    orders: NDArray,
    out: NDArray,
) -> None:
    """Set ``out[b, r, s, j]`` to the sum, over windows, of the squared total of feature j.

    Windows are runs of ``runs[r]`` cells of slice s, as `list_by_cell` gives them, and row i takes
    ``features[orders[b, i]]``. Features are float32, padded to a multiple of LANES.
    """
    (m, n), width = members.shape, features.shape[1]
    block = np.empty((min(n, _ROWS), width), np.float32)
    tables = np.empty((m, bounds.shape[2] - 1, width), np.float32)
    for b in range(worker, len(orders), workers):
        clear(tables)
        for start in range(0, n, _ROWS):
            gather_rows(features, orders[b][start : start + _ROWS], block)
            for s in range(m):
                _add_to_cells(members[s][start:], bounds[s, start // _ROWS], block, tables[s])
        for scale in range(len(runs)):
            for s in range(m):
                _square_runs(tables[s], runs[scale], out[b, scale, s])


@routine
def _reorder_cells(cells: NDArray, order: NDArray, out: NDArray) -> None:
    cell, row, target = pointer(cells), pointer(order), pointer(out)
    for i in range(order.size):
        target[i] = cell[row[i]] * SIDE


@routine
def _cross_tabulate(x_cells: NDArray, y_cells: NDArray, codes: NDArray, counts: NDArray) -> None:
    x, y, code, count = pointer(x_cells), pointer(y_cells), pointer(codes), pointer(counts)
    n = x_cells.size
    for i in range(SIDE * SIDE):
        count[i] = 0
    for i in range(n):
        code[i] = x[i] + y[i]
    for i in range(0, n - 3, 4):
        p, q, r, s = code[i], code[i + 1], code[i + 2], code[i + 3]
        count[p] += 1
        count[q] += 1
        count[r] += 1
        count[s] += 1
    for i in range(n - n % 4, n):
        count[code[i]] += 1


@routine
def _square_overlaps(
    counts: NDArray, x_shares: NDArray, y_sizes: NDArray, planes: NDArray
) -> tuple[float, float]:
    """Sum the squared excess over 2 x 2 boxes of cells, and over 4 x 4 boxes made from those."""
    count, share, size = pointer(counts), pointer(x_shares), pointer(y_sizes)
    excess, boxes = pointer(planes[0]), pointer(planes[1])
    for row in range(SIDE):
        for column in range(SIDE):
            observed = np.float32(count[row * SIDE + column])
            excess[_MARGIN + row * _STRIDE + column] = observed - size[row] * share[column]
    small = large = splat(np.float32(0.0))
    for i in range(_MARGIN - 2 * _STRIDE, _MARGIN + _AREA, LANES):
        box = load(excess, i) + load(excess, i + 1)
        box += load(excess, i + _STRIDE) + load(excess, i + _STRIDE + 1)
        store(boxes, i, box)
        small = multiply_add(box, box, small)
    for i in range(0, _MARGIN + _AREA, LANES):
        box = load(boxes, i) + load(boxes, i + 2)
        box += load(boxes, i + 2 * _STRIDE) + load(boxes, i + 2 * _STRIDE + 2)
        large = multiply_add(box, box, large)
    return total(large), total(small)


@kernel
def window_overlaps(
    worker: int,
    workers: int,
    x_cells: NDArray,
    x_shares: NDArray,
    y_cells: NDArray,
    y_sizes: NDArray,
    orders: NDArray,
    out: NDArray,
) -> None:
    """Set ``out[b, r, s, t]``, for slice s of x and slice t of y.

    It is the sum, over pairs of windows of ``OVERLAP_RUNS[r]`` cells, of the square of the number
    of rows in both less its mean under independence. `x_shares` is the fraction of the rows in each
    cell, and `y_sizes` their number.
    """
    moved, codes = np.empty(orders.shape[1], np.uint8), np.empty(orders.shape[1], np.uint8)
    counts = np.empty(SIDE * SIDE, np.int32)
    planes = np.empty((2, _AREA + 2 * _MARGIN), np.float32)
    clear(planes)
    for b in range(worker, len(orders), workers):
        for t in range(len(y_cells)):
            _reorder_cells(y_cells[t], orders[b], moved)
            for s in range(len(x_cells)):
                _cross_tabulate(x_cells[s], moved, codes, counts)
                out[b, 0, s, t], out[b, 1, s, t] = _square_overlaps(
                    counts, x_shares[s], y_sizes[t], planes
                )
