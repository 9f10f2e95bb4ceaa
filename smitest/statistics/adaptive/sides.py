"""Prepare one side for the adaptive test: its slices, their windows, and its features."""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...inputs.checks import check_memory
from ...inputs.labels import Groups
from ...inputs.options import Settings
from ...inputs.scaling import least_normal_first, mid_ranks, unit_rows
from ...inputs.seeds import fixed_stream
from ...kernels.overlaps import OVERLAP_RUNS, SIDE
from ...runtime.caches import memoised
from ..mantel import invariants
from .features import Features, as_quads, build_features, centred, project, tame
from .graph_building import Graphs, Likeness, build_graphs, build_likeness
from .neighbourhoods import Windows, build_windows, cut_ranks
from .templates import NO_TEMPLATE, TEMPLATE_ROWS, choose_templates, template_values

# These bound the cost of a resample. Of more columns the least normal come first, since a shape
# mostly shows in its margins, and the search covers them all.
_MAX_COLUMNS, _MAX_COLUMN_PAIRS = 2048, 2**14  # searched one by one
_MAX_OVERLAP_PAIRS, _MAX_SUMMED_COLUMNS = 225, 32
_SLICES_A_COLUMN, _SMALL_SAMPLE, _SLICES_IF_SMALL, _SLICES_IF_LARGE = 6, 500, 32, 20
_COLUMN_BYTES, _AXIS_BYTES, _SLICE_BYTES = 24, 32, 10  # for each row, at the peak
_FINER_FROM = 400, 4000  # rows from which a slice has 64 cells, and 128, in place of 32
_WORDS = np.kron(np.eye(2), 16 ** np.arange(8)).astype(np.int32)  # a 1 in a cell's half-byte


class Columns(NamedTuple):
    """Centred columns as quads, and the invariants of each."""

    quads: NDArray
    each: NDArray

    @classmethod
    def of(cls, rows: NDArray) -> "Columns":
        return cls(as_quads(rows), invariants.of_columns(rows))


@dataclass(frozen=True, eq=False)
class Side:
    features: Features
    searched: NDArray  # the columns that get an axis-aligned slice
    scores: Columns  # of those
    unclipped: Columns
    regression: Windows
    overlap: Windows
    words: NDArray  # each row's cells for the overlaps, as their kernel counts them
    graphs: Graphs
    likeness: Likeness
    tamed: NDArray


class Prepared(NamedTuple):
    """A side that was made from a template has its rows in sorted order."""

    side: Side
    values: NDArray  # as they were given
    from_template: bool


def prepare_side(
    values: NDArray, role: str, other_width: int, strata: Groups | None, settings: Settings
) -> Prepared:
    (n, d), k = values.shape, settings.n_neighbors
    if d == 1 and strata is None and n in TEMPLATE_ROWS:
        code = choose_templates(np.sort(values.T)).item()
        if code != NO_TEMPLATE:
            return Prepared(_template_side(code, n, k), values, from_template=True)
    most = _SLICES_IF_SMALL if n <= _SMALL_SAMPLE else _SLICES_IF_LARGE
    n_slices = 0 if d == 1 else settings.n_slices or min(_SLICES_A_COLUMN * d, most)
    needed = n * (
        _COLUMN_BYTES * d + _AXIS_BYTES * searched_count(d, other_width) + _SLICE_BYTES * n_slices
    )
    check_memory(needed, f"The adaptive test on {role}", "Use fewer rows, columns or slices.")
    directions = _directions(n_slices, d)
    side = _build(values, values, directions, other_width, strata, settings.standardize, k)
    return Prepared(side, values, from_template=False)


@memoised
def _template_side(code: int, n: int, n_neighbors: int) -> Side:
    body, tails = template_values(code, n)
    return _build(body[:, None], tails[:, None], np.empty((0, 1)), 1, None, True, n_neighbors)


def _build(
    values: NDArray,
    with_tails: NDArray,
    directions: NDArray,
    other_width: int,
    strata: Groups | None,
    standardize: bool,
    n_neighbors: int,
) -> Side:
    d = values.shape[1]
    tamed, spreads = tame(values, standardize)
    searched = np.arange(d)
    if too_wide(d, other_width) or d > _MAX_SUMMED_COLUMNS:
        searched = least_normal_first(tamed)[: searched_count(d, other_width)]
    slices = [unit_rows(project(directions * spreads, tamed))] if d > 1 else []
    scores, tamed = mid_ranks(tamed), tamed.astype(np.float32)
    windows = _windows(scores[searched], share_pairs(d, other_width, _MAX_OVERLAP_PAIRS))

    scores = unit_rows(tamed + np.float32(math.sqrt(12)) * scores)  # half values, half ranks
    columns = centred(scores[searched], strata)
    scores *= spreads[:, None].astype(np.float32)
    radius = np.sqrt(np.square(spreads, dtype=np.float32) @ np.square(tamed))
    sizes = np.concatenate([tamed[searched[:_MAX_SUMMED_COLUMNS]], *slices])
    slices.clear()
    features = build_features(scores, np.abs(sizes, out=sizes), radius, strata)
    del sizes
    components = features.of_kind("linear") if d > 1 else columns
    return Side(
        features,
        searched,
        Columns.of(columns),
        Columns.of(centred(_unclipped(with_tails.T[searched]), strata)),
        *windows,
        build_graphs(scores, components, n_neighbors),
        build_likeness(columns, components),
        tamed,
    )


def _unclipped(columns: NDArray) -> NDArray:
    columns /= np.abs(columns).max(axis=1, keepdims=True)
    columns -= columns[:, :1].copy()
    columns /= np.abs(columns).max(axis=1, keepdims=True).clip(1e-300)
    return unit_rows(columns)


def _windows(ranks: NDArray, n_overlapping: int) -> tuple[Windows, Windows, NDArray]:
    """The windows for regression and for overlaps, and the words of the latter."""
    n_cells = 32 << sum(ranks.shape[1] >= rows for rows in _FINER_FROM)
    cells = cut_ranks(ranks, n_cells)
    coarse = cells[:n_overlapping] // (n_cells // SIDE)
    regression = build_windows(cells, n_cells, (n_cells // 8, 2))
    return regression, build_windows(coarse, SIDE, OVERLAP_RUNS), cell_words(coarse)


def cell_words(cells: NDArray) -> NDArray:
    return as_quads(_WORDS.take(cells, axis=1).swapaxes(0, 1).reshape(-1, cells.shape[1]))


@memoised
def _directions(count: int, d: int) -> NDArray:
    return draw_directions(fixed_stream("adaptive"), count, d)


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
