"""One side's nearest-neighbour windows: sorted slices, cut into cells of equal counts."""

from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from ...kernels.windows import count_cells
from ..mantel import invariants


@dataclass(frozen=True)
class Windows:
    """Runs of cells on the axis-aligned slices, which come first, and on the random ones.

    For each length of run, `each` has the invariants of every axis-aligned slice's matrix of shared
    windows, and `summed` those of the sum of the matrices of the slices from `first_summed` on.
    """

    cells: NDArray
    sizes: NDArray
    runs: NDArray
    n_axes: int
    first_summed: int
    each: NDArray
    summed: NDArray


def cut_ranks(ranks: NDArray, n_cells: int) -> NDArray:
    """The cell of each of `mid_ranks`. Tied rows share a cell, so no tie needs breaking."""
    return np.minimum((ranks * n_cells).astype(np.uint8), n_cells - 1)


def build_windows(
    cells: NDArray,
    n_cells: int,
    runs: tuple[int, ...],
    n_axes: int,
    first_summed: int,
    rng: np.random.Generator,
) -> Windows:
    sizes = count_cells(cells, n_cells).astype(float)
    each = np.stack([_slice_invariants(row.tobytes(), runs) for row in sizes[:n_axes]], axis=1)
    summed = each[:, 0]
    if len(cells) > 1:
        summed = _summed_invariants(cells[first_summed:], sizes[first_summed:], runs, rng)
    return Windows(cells, sizes, np.array(runs), n_axes, first_summed, each, summed)


def _shared_windows(n_cells: int, runs: tuple[int, ...]) -> NDArray:
    """For each length of run, the number of windows that hold both of two cells."""
    places = np.arange(n_cells)
    return np.maximum(np.array(runs, float)[:, None, None] - np.abs(places[:, None] - places), 0)


@lru_cache(maxsize=256)
def _slice_invariants(packed_sizes: bytes, runs: tuple[int, ...]) -> NDArray:
    """Cached, since all slices without ties have the same cell sizes."""
    sizes = np.frombuffer(packed_sizes)
    kernels, shares = _shared_windows(len(sizes), runs), sizes / sizes.sum()
    means = kernels @ shares
    centred = kernels - means[:, None] - (means - means @ shares[:, None])[:, :, None]
    return invariants.of_cells(centred, sizes)


def _summed_invariants(
    cells: NDArray, sizes: NDArray, runs: tuple[int, ...], rng: np.random.Generator
) -> NDArray:
    m, n = cells.shape
    means = (sizes @ _shared_windows(sizes.shape[1], runs) / n).reshape(len(runs), -1)
    row_means, offsets = np.zeros((len(runs), n)), sizes.shape[1] * np.arange(m)[:, None]
    for first in range(0, m, step := max(1, 2**18 // n)):
        part = slice(first, first + step)
        row_means += means.take(cells[part] + offsets[part], axis=1).sum(axis=1)
    shifts = row_means - row_means.mean(axis=1, keepdims=True) / 2
    diagonals = m * np.array(runs)[:, None] - 2 * shifts
    rows, weights = invariants.sketch_rows(diagonals[0], rng)
    places = cells.take(rows, axis=1).astype(np.int16)
    gaps = np.abs(places[:, :, None] - places[:, None, :])
    found = []
    for run, shift, diagonal in zip(runs, shifts[:, rows], diagonals, strict=True):
        shared = m * run - gaps.clip(0, run).sum(axis=0, dtype=np.int16)
        found.append(invariants.of_sketch(shared - shift - shift[:, None], rows, weights, diagonal))
    return np.array(found)
