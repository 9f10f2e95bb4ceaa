"""Summaries of a table's columns and rows that ignore their order and the columns' units."""

import numpy as np
from numpy.typing import NDArray

from .lanes import pointer
from .launch import kernel


@kernel
def table_signatures(
    worker: int, workers: int, values: NDArray, ends: NDArray, rows: NDArray, columns: NDArray
) -> None:
    """With u a cell's place from 0 to 1 between its column's `ends`, set `rows` to the mean of u²
    in each row, and `columns` to the mean of u (u + that of its row) in each column. Run it alone.
    """
    n, d = values.shape
    scratch = np.empty((3, d))
    low, factor, place = pointer(scratch[0]), pointer(scratch[1]), pointer(scratch[2])
    total = pointer(columns)
    for j in range(d):
        low[j] = 0.5 * ends[0, j]  # halves, whose differences cannot overflow
        factor[j] = 1 / max(0.5 * ends[1, j] - low[j], 1e-305)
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
            total[j] += place[j] * (place[j] + mean)
    for j in range(d):
        columns[j] /= n
