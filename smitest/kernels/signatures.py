"""Summarise a table's columns and rows in a way that ignores order and units; and reorder it."""

import numpy as np
from numpy.typing import NDArray

from .lanes import pointer
from .launch import kernel, share_of


@kernel
def table_signatures(
    worker: int, workers: int, values: NDArray, rows: NDArray, columns: NDArray
) -> None:
    """With u a cell's place from 0 to 1 between its column's ends, set `rows` to the mean of u²
    in each row, and `columns` to the mean of u (u + that of its row) + √(u + 0.1) in each column.
    The root parts tables of counts whose moments agree. Run it alone.
    """
    n, d = values.shape
    scratch = np.empty((3, d))
    low, factor, place = pointer(scratch[0]), pointer(scratch[1]), pointer(scratch[2])
    total = pointer(columns)
    for j in range(d):
        low[j] = factor[j] = values[0, j]
    for i in range(n):
        value = pointer(values[i])
        for j in range(d):
            low[j], factor[j] = min(low[j], value[j]), max(factor[j], value[j])
    for j in range(d):
        low[j] *= 0.5  # halves, whose differences cannot overflow
        factor[j] = 1 / max(0.5 * factor[j] - low[j], 1e-305)
        total[j] = 0
    for i in range(n):
        value = pointer(values[i])
        for j in range(d):
            place[j] = (0.5 * value[j] - low[j]) * factor[j]
        squares = 0.0
        for j in range(d):
            squares += place[j] * place[j]
        rows[i] = mean = squares / d
        for j in range(d):
            total[j] += place[j] * (place[j] + mean) + np.sqrt(place[j] + 0.1)
    for j in range(d):
        columns[j] /= n


@kernel
def reorder_table(
    worker: int, workers: int, values: NDArray, rows: NDArray, columns: NDArray, out: NDArray
) -> None:
    """Set `out` to ``values[rows][:, columns]``, in one pass."""
    column = pointer(columns)
    for i in share_of(worker, workers, len(rows)):
        source, target = pointer(values[rows[i]]), pointer(out[i])
        for j in range(columns.size):
            target[j] = source[column[j]]
