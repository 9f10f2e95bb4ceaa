"""One side's nearest-neighbour windows: sorted slices, cut into cells of equal counts."""

from dataclasses import dataclass
from functools import cache

import numpy as np
from numpy.typing import NDArray

from . import invariants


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


def build_windows(
    ranks: NDArray,
    n_cells: int,
    runs: tuple[int, ...],
    n_axes: int,
    first_summed: int,
    rng: np.random.Generator,
) -> Windows:
    """From `mid_ranks` of the slices. Tied rows share a cell, so no tie needs breaking."""
    cells = np.minimum(ranks * n_cells, n_cells - 1).astype(np.uint8)
    m, n = cells.shape
    step = max(1, 2**20 // n)
    sizes = np.concatenate([_count(cells[s : s + step], n_cells) for s in range(0, m, step)])
    each, summed = [], []
    for run in runs:
        # Tie-free slices all have the same cell sizes, so most are computed once.
        distinct = {row.tobytes(): row for row in sizes[:n_axes]}
        places = {key: place for place, key in enumerate(distinct)}
        found = [invariants.of_cells(_centred_kernel(row, run), row) for row in distinct.values()]
        each.append(np.array(found)[[places[row.tobytes()] for row in sizes[:n_axes]]])
        if m == 1:
            summed.append(each[-1][0])
        else:
            summed.append(_summed_invariants(cells[first_summed:], sizes[first_summed:], run, rng))
    return Windows(
        cells, sizes, np.array(runs), n_axes, first_summed, np.array(each), np.array(summed)
    )


@cache
def _shared_windows(n_cells: int, run: int) -> NDArray:
    """The number of windows that hold both of two cells."""
    places = np.arange(n_cells)
    return np.maximum(run - np.abs(places[:, None] - places), 0).astype(float)


def _count(cells: NDArray, n_cells: int) -> NDArray:
    codes = cells + n_cells * np.arange(len(cells))[:, None]
    return np.bincount(codes.ravel(), minlength=n_cells * len(cells)).reshape(-1, n_cells) * 1.0


def _centred_kernel(sizes: NDArray, run: int) -> NDArray:
    kernel, shares = _shared_windows(len(sizes), run), sizes / sizes.sum()
    means = kernel @ shares
    return kernel - means - means[:, None] + means @ shares


def _summed_invariants(
    cells: NDArray, sizes: NDArray, run: int, rng: np.random.Generator
) -> NDArray:
    (m, n), n_cells = cells.shape, sizes.shape[1]
    kernel = _shared_windows(n_cells, run)
    means = sizes @ kernel / n
    row_means = np.zeros(n)
    for first in range(0, m, step := max(1, 2**20 // n)):
        part = slice(first, first + step)
        row_means += np.take_along_axis(means[part], cells[part], axis=1).sum(axis=0)
    diagonal = m * run - 2 * row_means + row_means.mean()
    rows, weights = invariants.sketch_rows(diagonal, rng)
    places = cells[:, rows].astype(np.int16)
    gaps = np.abs(places[:, :, None] - places[:, None, :])
    sketch = m * run - np.minimum(gaps, run, out=gaps).sum(
        axis=0, dtype=np.int16 if m < 999 else int
    )
    centred = sketch - row_means[rows] - row_means[rows, None] + row_means.mean()
    return invariants.of_sketch(centred, rows, weights, diagonal)
