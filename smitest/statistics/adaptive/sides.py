"""Prepare one side for the adaptive test: its slices, their windows, and its features."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...inputs.checks import check_memory
from ...inputs.labels import Groups
from ...inputs.options import Settings
from ...inputs.scaling import least_normal_first, mid_ranks, rescale, unit_rows
from ...inputs.seeds import fixed_stream
from ...kernels.lanes import LANES
from ...kernels.products import WIDTH
from ...kernels.windows import OVERLAP_RUNS, SIDE
from .features import Features, build_features, pack, project, tame
from .linking import Graphs, build_graphs
from .neighbourhoods import Windows, build_windows, cut_ranks

# These bound the cost of a resample. Of more columns the least normal come first, since a shape
# mostly shows in its margins, and the search covers them all.
_MAX_COLUMNS, _MAX_COLUMN_PAIRS = 2048, 2**14  # searched one by one
_MAX_OVERLAP_PAIRS, _MAX_SUMMED_COLUMNS = 225, 32
_SLICES_A_COLUMN, _SMALL_SAMPLE, _SLICES_IF_SMALL, _SLICES_IF_LARGE = 6, 500, 32, 20
_COLUMN_BYTES, _AXIS_BYTES, _SLICE_BYTES = 24, 32, 10  # for each row, at the peak
_FINER_FROM = 400, 4000  # rows from which a slice has 64 cells, and 128, in place of 32


@dataclass(frozen=True)
class Side:
    features: Features
    searched: NDArray  # the columns that get an axis-aligned slice
    columns: NDArray  # their scores
    regression: Windows
    overlap: Windows
    tamed: NDArray
    values: NDArray  # as they were given
    unclipped: NDArray  # the searched columns
    graphs: Graphs


def prepare_side(
    values: NDArray, role: str, other_width: int, strata: Groups | None, settings: Settings
) -> Side:
    (n, d), rng = values.shape, fixed_stream(f"adaptive {role}")
    most = _SLICES_IF_SMALL if n <= _SMALL_SAMPLE else _SLICES_IF_LARGE
    n_slices = 0 if d == 1 else settings.n_slices or min(_SLICES_A_COLUMN * d, most)
    n_axes = searched_count(d, other_width)
    needed = n * (_COLUMN_BYTES * d + _AXIS_BYTES * n_axes + _SLICE_BYTES * n_slices)
    check_memory(needed, f"The adaptive test on {role}", "Use fewer rows, columns or slices.")

    tamed, spreads = tame(values, settings.standardize)
    all_seen = d * other_width <= _MAX_OVERLAP_PAIRS and d <= _MAX_SUMMED_COLUMNS
    searched = np.arange(d) if all_seen else least_normal_first(tamed)[:n_axes]
    slices = project(draw_directions(rng, n_slices, d) * spreads, tamed)
    scores, tamed = mid_ranks(tamed), tamed.astype(np.float32)
    regression, overlap = _windows(
        scores[searched], share_pairs(d, other_width, _MAX_OVERLAP_PAIRS)
    )

    scores = unit_rows(tamed + np.float32(math.sqrt(12)) * scores)  # half values, half ranks
    columns = pack([scores[searched]], LANES, strata)
    scores *= spreads[:, None]
    radius = np.sqrt(np.einsum("ij,ij,i->j", tamed, tamed, spreads.astype(np.float32) ** 2))
    sizes = [np.abs(tamed[searched[:_MAX_SUMMED_COLUMNS]]), np.abs(unit_rows(slices), out=slices)]
    features = build_features(scores, sizes, radius, strata, rng)
    graphs = build_graphs(scores, features.of_kind("linear"), settings.n_neighbors, rng)
    plain = rescale(values[:, searched], standardize=True).values.T
    unclipped = pack([unit_rows(plain)], WIDTH, strata)
    return Side(features, searched, columns, regression, overlap, tamed, values, unclipped, graphs)


def _windows(ranks: NDArray, n_overlapping: int) -> tuple[Windows, Windows]:
    """The windows for regression and for overlaps."""
    n_cells = 32 << sum(ranks.shape[1] >= rows for rows in _FINER_FROM)
    cells = cut_ranks(ranks, n_cells)
    coarse = cells[:n_overlapping] // (n_cells // SIDE)
    return build_windows(cells, n_cells, (n_cells // 8, 2)), build_windows(
        coarse, SIDE, OVERLAP_RUNS
    )


def too_wide(dx: int, dy: int) -> bool:
    """Whether there are more pairs of columns than every resample can look at in full."""
    return dx * dy > _MAX_OVERLAP_PAIRS


def searched_count(width: int, other_width: int) -> int:
    return min(share_pairs(width, other_width, _MAX_COLUMN_PAIRS), _MAX_COLUMNS)


def share_pairs(width: int, other_width: int, pairs: int) -> int:
    """A side's number of columns when the two sides may make only so many pairs."""
    return min(width, max(math.isqrt(pairs), pairs // other_width))


def draw_directions(rng: np.random.Generator, count: int, d: int) -> NDArray:
    """Uniform directions in orthonormal frames, which cover the sphere evenly."""
    if count == 0:
        return np.empty((0, d))
    frames = np.linalg.qr(rng.standard_normal((-(-count // d), d, min(d, count)))).Q
    return frames.mT.reshape(-1, d)[:count]
