"""Centre, scale and rank columns, without overflow and without letting a wild cell set the scale."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from ..kernels.spreads import robust_scales, share_ranks
from ..runtime.caches import memoised

_CELLS = 2**16  # that are worked on at once, in cache


@dataclass(frozen=True)
class Scaled:
    """``values`` is ``(data - median) / exp(log_units)``; ``spreads`` is its columns' scales."""

    values: NDArray
    spreads: NDArray
    log_units: NDArray


def rescale(data: NDArray, standardize: bool) -> Scaled:
    """Bring columns to unit scale: each by its own factor if `standardize`, else all by one.

    A column's scale is its standard deviation, after cells more than 15 median absolute deviations
    from the median are pulled in to that distance. No column may be constant.
    """
    n, d = data.shape
    values, found = np.empty((d, n)), np.empty((3, d))
    width = max(1, _CELLS // n)
    for first in range(0, d, width):
        part = slice(first, first + width)
        columns = values[part]
        figures = np.empty_like(found[:, part], order="C")
        columns[:] = data[:, part].T
        robust_scales.alone(np.sort(columns), figures)
        powers, medians, scales = found[:, part, None] = figures[:, :, None]
        np.ldexp(columns, -powers.astype(np.int32), out=columns)
        columns -= medians
        columns /= scales
        np.clip(columns, -1e100, 1e100, out=columns)
    values, (powers, _, spreads) = values.T, found
    log_units = np.log(spreads) + powers * np.log(2)
    if standardize or d == 0:
        return Scaled(values, np.ones(d), log_units)
    largest = log_units.argmax()
    ratios = np.ldexp(spreads / spreads[largest], (powers - powers[largest]).astype(int))
    values *= ratios
    return Scaled(values, ratios, np.full(d, log_units[largest]))


def unit_rows(rows: NDArray) -> NDArray:
    """Centre and scale each row in place. One that is constant up to rounding becomes 0."""
    n = rows.shape[1]
    rows -= (np.add.reduce(rows, 1, float, keepdims=True) / n).astype(rows.dtype)
    spreads = np.sqrt(np.vecdot(rows, rows) / n)
    spreads[spreads <= 1e-7] = np.inf
    rows /= spreads[:, None]
    return rows


def mid_ranks(rows: NDArray) -> NDArray:
    """Each row's ranks as float32 fractions in (0, 1). Tied values share their mean rank."""
    return np.divide(_doubled_ranks(rows), 2 * rows.shape[1], dtype=np.float32)


def normal_scores(rows: NDArray) -> NDArray:
    """Each row's ranks, on the scale of a standard normal variable."""
    return _score_table(rows.shape[1]).take(_doubled_ranks(rows))


def _doubled_ranks(rows: NDArray) -> NDArray:
    """SciPy's `rankdata` would take half a second to import."""
    out = np.empty(rows.shape, np.int32)
    step = max(1, _CELLS // rows.shape[1])
    for first in range(0, len(rows), step):
        part = np.array(rows[first : first + step], float, order="C")
        share_ranks.alone(part, np.argsort(part), out[first : first + step])
    return out


@memoised
def _score_table(n: int) -> NDArray:
    return ndtri(np.arange(2 * n) / (2 * n))


def least_normal_first(rows: NDArray) -> NDArray:
    """An order of standardised rows, by how far their skewness and kurtosis are from a normal law's."""
    squares, n = rows * rows, rows.shape[1]
    skews, kurtoses = np.vecdot(squares, rows) / n, np.vecdot(squares, squares) / n
    # The logarithm lets the light tails of a ring or a mixture count as much as heavy ones.
    return np.argsort(-(skews**2 / 6 + np.log(kurtoses.clip(1e-9) / 3) ** 2 * 3 / 8), kind="stable")


def cosines(ranks: NDArray, count: int) -> NDArray:
    """Of each row of `mid_ranks`, with 1 to `count` half turns; shaped (rows, count, n)."""
    return np.cos(
        ranks[:, None] * np.arange(1, count + 1, dtype=np.float32)[:, None] * np.pi
    ).astype(float)
