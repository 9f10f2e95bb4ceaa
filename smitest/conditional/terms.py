"""The candidate terms of a smooth mean. Each family is nested: its first few terms are the smoothest."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from ..inputs.scaling import mid_ranks, unit_rows
from .basis import indicators

_CURVE_SIZES = np.array([1, 2, 4, 6, 10, 18, 34, 66])  # two powers, and then cosines
_SURFACE_SIZES = np.array([4, 8, 16, 32, 64])
_LANDMARKS = 128  # rows on which a surface's terms are worked out
_PADDING = 8  # frequencies tried for each Fourier frequency
_MOST_SLOPE_CELLS = 2**22


class Family(NamedTuple):
    """The first so many `terms` may enter, for any of `sizes`. It was the best of `looks`."""

    terms: NDArray
    sizes: NDArray
    looks: int = 1


def curve(column: NDArray, most: int) -> Family:
    """Of a standardised column: a square, a cube and cosines.

    The cosines run along the mean of its ranks and its normal scores, to resolve centre and tails.
    """
    sizes = np.unique(_CURVE_SIZES.clip(max=min(most, len(column) // 3)))
    ranks = mid_ranks(column[None])[0]
    position = (ranks + (0.5 + ndtri(ranks) / 6).clip(0, 1)) / 2
    turns = np.arange(1, sizes[-1] - 1, dtype=np.float32)[:, None] * np.float32(np.pi)
    terms = np.vstack([column**2, column**3, np.cos(turns * position)])
    return Family(terms[: sizes[-1]], sizes)


def best_product(columns: NDArray, residuals: NDArray) -> Family:
    """The product of two covariates that best predicts one of the residuals, or all of them."""
    moments = np.array([(columns * row) @ columns.T for row in residuals])
    squares = np.square(columns)
    gains = np.triu(np.square(moments).sum(axis=0) / (squares @ squares.T + 1), 1)
    i, j = np.unravel_index(gains.argmax(), gains.shape)
    pairs = len(columns) * (len(columns) - 1) // 2
    return Family((columns[i] * columns[j])[None], np.array([1]), pairs)


def best_cycle(steps: NDArray, residuals: NDArray) -> Family:
    """A sinusoid at the peak of the residuals' periodogram; and the same, with a drifting phase."""
    span = int(steps.max()) + 1
    on_grid = np.array([np.bincount(steps, row, span) for row in residuals])
    powers = np.square(np.abs(np.fft.rfft(on_grid, _PADDING * span))).sum(axis=0)
    powers[: 2 * _PADDING] = 0  # less than two turns make a trend
    phases = 2 * np.pi * powers.argmax() / (_PADDING * span) * steps
    sinusoid = np.array([np.cos(phases), np.sin(phases)])
    return Family(np.vstack([sinusoid, sinusoid * (steps / span - 0.5)]), np.array([2, 4]), span)


def allow_slopes(strata: NDArray) -> bool:
    count = int(strata.max()) + 1
    return 1 < count <= len(strata) / 4 and count * len(strata) <= _MOST_SLOPE_CELLS


def stratum_slopes(strata: NDArray, column: NDArray) -> Family:
    """A covariate's own slope in every stratum."""
    return Family(indicators(strata) * column, np.array([strata.max() + 1]))


def surface(columns: NDArray) -> Family:
    """The leading eigenfunctions of a Gaussian process on all the covariates, by Nyström's method."""
    from scipy.spatial.distance import cdist

    points = unit_rows(columns.copy()).T
    step = -(-len(points) // _LANDMARKS)
    kernel = np.exp(-cdist(points[::step], points, "sqeuclidean") / (2 * len(columns)))
    _, vectors = np.linalg.eigh(kernel[:, ::step])
    sizes = np.unique(_SURFACE_SIZES.clip(max=min(len(vectors), len(points) // 3)))
    return Family(vectors[:, : -sizes[-1] - 1 : -1].T @ kernel, sizes)
