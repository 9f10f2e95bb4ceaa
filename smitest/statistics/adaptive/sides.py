"""Prepare one side for the adaptive test: its slices, their windows, and its features."""

import math
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...inputs.checks import check_memory
from ...inputs.labels import Groups
from ...inputs.options import Settings
from ...inputs.scaling import mid_ranks, unit_rows
from ...inputs.seeds import fixed_stream
from ...kernels.lanes import LANES
from ...kernels.windows import OVERLAP_RUNS, SIDE
from ..mantel.invariants import of_features
from .features import Features, build_features, pack, project, tame
from .neighbourhoods import Windows, build_windows, cut_ranks

# These bound the cost of a resample. Where a side has more columns, a random few are taken.
_MAX_COLUMNS, _MAX_COLUMN_PAIRS = 2048, 2**14  # searched one by one
_MAX_OVERLAP_PAIRS, _OVERLAP_SLICES, _MAX_SUMMED_COLUMNS = 144, 8, 32
_SLICES_A_COLUMN, _SMALL_SAMPLE, _SLICES_IF_SMALL, _SLICES_IF_LARGE = 6, 500, 32, 20
_COLUMN_BYTES, _AXIS_BYTES, _SLICE_BYTES = 24, 12, 20  # for each row, at the peak
_FINER_FROM = 400, 4000  # rows from which a slice has 64 cells, and 128, in place of 32


@dataclass(frozen=True)
class Side:
    features: Features
    searched: NDArray  # the columns that get an axis-aligned slice
    columns: NDArray  # their scores
    column_invariants: NDArray
    regression: Windows
    overlap: Windows
    tamed: NDArray


def prepare_side(
    values: NDArray, role: str, other_width: int, strata: Groups | None, settings: Settings
) -> Side:
    (n, d), rng = values.shape, fixed_stream(f"adaptive {role}")
    most = _SLICES_IF_SMALL if n <= _SMALL_SAMPLE else _SLICES_IF_LARGE
    n_slices = 0 if d == 1 else settings.n_slices or min(_SLICES_A_COLUMN * d, most)
    n_axes = min(share_pairs(d, other_width, _MAX_COLUMN_PAIRS), _MAX_COLUMNS)
    needed = n * (_COLUMN_BYTES * d + _AXIS_BYTES * n_axes + _SLICE_BYTES * n_slices)
    check_memory(needed, f"The adaptive test on {role}", "Use fewer rows, columns or slices.")

    tamed, spreads = tame(values, settings.standardize)
    searched = np.arange(d) if d <= _OVERLAP_SLICES else rng.permutation(d)[:n_axes]
    slices = project(draw_directions(rng, n_slices, d) * spreads, tamed)
    scores, tamed = mid_ranks(tamed), tamed.astype(np.float32)
    regression, overlap = _windows(scores[searched], slices, d, other_width, rng)

    scores = unit_rows(tamed + np.float32(math.sqrt(12)) * scores)  # half values, half ranks
    columns = pack([scores[searched]], LANES, strata)
    scores *= spreads[:, None]
    radius = np.sqrt(np.einsum("ij,ij,i->j", tamed, tamed, spreads.astype(np.float32) ** 2))
    sizes = [np.abs(tamed[searched[:_MAX_SUMMED_COLUMNS]]), np.abs(unit_rows(slices), out=slices)]
    features = build_features(scores, sizes, radius, strata, rng)
    summed = of_features(columns[:, :n_axes], rng)
    return Side(features, searched, columns, summed, regression, overlap, tamed)


def _windows(
    column_ranks: NDArray, slices: NDArray, d: int, other_width: int, rng: np.random.Generator
) -> tuple[Windows, Windows]:
    """The windows for regression and for overlaps."""
    n_axes, n = column_ranks.shape
    n_cells = 32 << sum(n >= rows for rows in _FINER_FROM)
    cells = np.vstack([cut_ranks(column_ranks, n_cells), cut_ranks(mid_ranks(slices), n_cells)])
    first = max(0, n_axes - _MAX_SUMMED_COLUMNS)
    regression = build_windows(cells, n_cells, (n_cells // 8, 2), n_axes, first, rng)
    few = min(n_axes, share_pairs(d, other_width, _MAX_OVERLAP_PAIRS))
    chosen = np.vstack([cells[:few], cells[n_axes : n_axes + _OVERLAP_SLICES]]) // (n_cells // SIDE)
    return regression, build_windows(
        chosen, SIDE, OVERLAP_RUNS, few, few if len(slices) else 0, rng
    )


def share_pairs(width: int, other_width: int, pairs: int) -> int:
    """A side's number of columns when the two sides may make only so many pairs."""
    return min(width, max(math.isqrt(pairs), pairs // other_width))


def draw_directions(rng: np.random.Generator, count: int, d: int) -> NDArray:
    """Uniform directions in orthonormal frames, which cover the sphere evenly."""
    if count == 0:
        return np.empty((0, d))
    frames = np.linalg.qr(rng.standard_normal((-(-count // d), d, min(d, count)))).Q
    return frames.mT.reshape(-1, d)[:count]
