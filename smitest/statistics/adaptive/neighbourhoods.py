"""One side's nearest-neighbour windows: sorted columns, cut into cells of equal counts."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...kernels.windows import ROWS, list_by_cell
from ...runtime.caches import memoised
from ..mantel import invariants


@dataclass(frozen=True)
class Windows:
    """Runs of cells on each column. For each length of run, `each` has the invariants of every
    column's matrix of shared windows."""

    members: NDArray
    bounds: NDArray
    sizes: NDArray
    runs: tuple[int, ...]
    each: NDArray


def cut_ranks(ranks: NDArray, n_cells: int) -> NDArray:
    """The cell of each of `mid_ranks`. Tied rows share a cell, so no tie needs breaking."""
    return np.minimum((ranks * n_cells).astype(np.uint8), n_cells - 1)


def build_windows(cells: NDArray, n_cells: int, runs: tuple[int, ...]) -> Windows:
    m, n = cells.shape
    members = np.empty((m, n), np.uint16)
    bounds = np.empty((m, -(-n // ROWS), n_cells + 1), np.uint16)
    list_by_cell.alone(np.ascontiguousarray(cells), members, bounds)
    sizes = np.add.reduce(bounds[:, :, 1:] - bounds[:, :, :-1], 1, float)
    each = np.array([_slice_invariants(row.tobytes(), runs) for row in sizes]).swapaxes(0, 1)
    return Windows(members, bounds, sizes, runs, each)


def _shared_windows(n_cells: int, runs: tuple[int, ...]) -> NDArray:
    """For each length of run, the number of windows that hold both of two cells."""
    places = np.arange(n_cells)
    return np.maximum(np.array(runs, float)[:, None, None] - np.abs(places[:, None] - places), 0)


@memoised
def _slice_invariants(packed_sizes: bytes, runs: tuple[int, ...]) -> NDArray:
    """Cached, since all slices without ties have the same cell sizes."""
    sizes = np.frombuffer(packed_sizes)
    kernels = _shared_windows(len(sizes), runs)
    shares = sizes / sizes.sum()
    means = kernels @ shares
    centred = kernels - means[:, None] - (means - means @ shares[:, None])[:, :, None]
    return invariants.of_cells(centred, sizes)
