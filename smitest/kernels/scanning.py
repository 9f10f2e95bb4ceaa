"""Score many slices quickly, by how well neighbours on each predict some features."""

import numpy as np
from numpy.typing import NDArray

from .lanes import LANES, load, multiply_add, pointer, splat, store
from .launch import clear, kernel, routine, share_of

CELLS, STEPS, REACH = 24, 256, 4.0  # `cell_of` gives the cell of each step from -REACH to REACH
_REACH, _PER_UNIT, _FIRST, _LAST = map(np.float32, (REACH, STEPS / 2 / REACH, 0, STEPS - 1))


@routine
def _tabulate(
    values: NDArray,
    cell_of: NDArray,
    features: NDArray,
    steps: NDArray,
    table: NDArray,
    sizes: NDArray,
) -> None:
    width = table.shape[1]
    value = pointer(values)
    feature = pointer(features)
    out = pointer(table)
    step = pointer(steps)
    for i in range(values.size):  # on its own, this loop is vectorised
        step[i] = np.int32(min(max((value[i] + _REACH) * _PER_UNIT, _FIRST), _LAST))
    for i in range(values.size):
        cell = np.intp(pointer(cell_of)[step[i]])
        pointer(sizes)[cell] += 1
        for j in range(0, width, LANES):
            at = cell * width + j
            store(out, at, load(out, at) + load(feature, i * width + j))


@routine
def _explained(table: NDArray, sizes: NDArray, out: NDArray) -> None:
    width, entry = table.shape[1], pointer(table)
    for j in range(0, width, LANES):
        result = splat(np.float32(0.0))
        for cell in range(CELLS - 1):
            both = load(entry, cell * width + j) + load(entry, (cell + 1) * width + j)
            weight = splat(np.float32(1 / (sizes[cell] + sizes[cell + 1] + 1)))
            result = multiply_add(both * both, weight, result)
        store(pointer(out), j, result)


@kernel
def scan_slices(
    worker: int, workers: int, slices: NDArray, cell_of: NDArray, features: NDArray, out: NDArray
) -> None:
    """Set ``out[s, j]`` to the sum over windows of two cells of (total of feature j)² / (size + 1).

    Slices have unit variance. All are float32, with the features padded to a multiple of LANES.
    """
    table = np.empty((CELLS, features.shape[1]), np.float32)
    sizes = np.empty(CELLS, np.int32)
    steps = np.empty(slices.shape[1], np.int32)
    for s in share_of(worker, workers, len(slices)):
        clear(table)
        clear(sizes)
        _tabulate(slices[s], cell_of, features, steps, table, sizes)
        _explained(table, sizes, out[s])
