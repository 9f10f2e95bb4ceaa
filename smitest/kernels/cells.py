"""Integrate a function of box-kernel counts over a line or a plane, visiting occupied cells only."""

import math

import numpy as np
from numpy.typing import NDArray

from .launch import kernel, routine, share_of

SHIFTS = 4  # grids, each offset by a fraction of a cell


@routine
def _number_cells(values: NDArray, width: float, offset: float, cells: NDArray) -> None:
    """Number the occupied cells of a sorted margin consecutively, however far apart they are."""
    number, previous = -1, -math.inf
    for i in range(values.size):
        cell = np.floor(values[i] / width + offset)
        number += cell != previous
        cells[i], previous = number, cell


@kernel
def cell_sums(
    worker: int,
    workers: int,
    values: NDArray,
    ranks: NDArray,
    halves: NDArray,
    width: float,
    terms: NDArray,
    threshold: float,
    out: NDArray,
) -> None:
    """Set ``out[s]`` to the sum over cells of ``terms[half, dense, count]``, averaged over halves.

    ``values[j, s]`` is sorted coordinate j, of one or two. A cell is dense for one half of the
    rows when the other half's count in it exceeds `threshold`. Terms must be 0 at a count of 0.
    """
    dims, m, n = values.shape
    cells = np.zeros((2, n), np.int32)
    rows = np.empty(n, np.int32)
    counts = np.zeros((n, 2), np.int32)
    for s in share_of(worker, workers, m):
        for i in range(n):
            rows[ranks[0, s, i]] = i
        result = 0.0
        for shift in range(SHIFTS):
            for j in range(dims):
                offset = (shift * (1 + 2 * j) % SHIFTS + 0.5 * j) / SHIFTS
                _number_cells(values[j, s], width, offset, cells[j])
            start = 0
            while start < n:
                stop = start
                while stop < n and cells[0, stop] == cells[0, start]:
                    counts[cells[1, ranks[dims - 1, s, rows[stop]]], halves[rows[stop]]] += 1
                    stop += 1
                for i in range(start, stop):
                    cell = cells[1, ranks[dims - 1, s, rows[i]]]
                    a, b = counts[cell, 0], counts[cell, 1]
                    result += (
                        terms[0, np.intp(b > threshold), a] + terms[1, np.intp(a > threshold), b]
                    )
                    counts[cell, 0] = counts[cell, 1] = 0
                start = stop
        out[s] = result / (2 * SHIFTS)
