"""Centre, scale and rank columns, without overflow and without letting a wild cell set the scale."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

_WILD = 15.0  # median absolute deviations: ten standard deviations of a normal law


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
    values, spreads, powers = np.empty((n, d)), np.empty(d), np.empty(d)
    width = max(1, 2**21 // n)
    for first in range(0, d, width):
        part = slice(first, first + width)
        columns = np.ascontiguousarray(data[:, part].T)
        ordered = np.sort(columns, axis=1)
        _, exponents = np.frexp(np.maximum(-ordered[:, :1], ordered[:, -1:]))
        ordered = np.ldexp(ordered, -exponents)
        medians = 0.5 * (ordered[:, [(n - 1) // 2]] + ordered[:, [n // 2]])
        ordered -= medians
        typical = np.maximum(_median_of_nonzero(np.abs(ordered)), 1e-300)
        scales = typical * np.clip(ordered / typical, -_WILD, _WILD).std(axis=1, keepdims=True)
        values[:, part] = np.clip(
            (np.ldexp(columns, -exponents) - medians) / scales, -1e100, 1e100
        ).T
        spreads[part], powers[part] = scales[:, 0], exponents[:, 0]
    log_units = np.log(spreads) + powers * np.log(2)
    if standardize or d == 0:
        return Scaled(values, np.ones(d), log_units)
    largest = log_units.argmax()
    ratios = np.ldexp(spreads / spreads[largest], (powers - powers[largest]).astype(int))
    values *= ratios
    return Scaled(values, ratios, np.full(d, log_units[largest]))


def unit_rows(rows: NDArray) -> NDArray:
    """Centre and scale each row in place. One that is constant up to rounding becomes 0."""
    rows -= rows.mean(axis=1, keepdims=True, dtype=float)
    spreads = np.sqrt(np.vecdot(rows, rows) / rows.shape[1])[:, None]
    rows /= np.where(spreads > 1e-7, spreads, np.inf)
    return rows


def mid_ranks(rows: NDArray) -> NDArray:
    """Each row's ranks as float32 fractions in (0, 1). Tied values share their mean rank.

    SciPy's `rankdata` would take half a second to import.
    """
    m, n = rows.shape
    out, step = np.empty((m, n), np.float32), max(1, 2**20 // n)
    for first in range(0, m, step):
        part = rows[first : first + step]
        order = (np.argsort(part, axis=1) + n * np.arange(len(part))[:, None]).ravel()
        ordered, fresh = part.ravel()[order], np.ones(part.size + 1, bool)
        fresh[1:-1] = ordered[1:] != ordered[:-1]
        fresh[::n] = True
        starts = np.flatnonzero(fresh)
        middles = np.repeat(starts[:-1] + starts[1:], np.diff(starts)).reshape(-1, n)
        out[first : first + step].ravel()[order] = (
            middles / (2 * n) - np.arange(len(part))[:, None]
        ).ravel()
    return out


def normal_scores(rows: NDArray) -> NDArray:
    """Each row's ranks, on the scale of a standard normal variable."""
    return ndtri(mid_ranks(rows).astype(float))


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


def _median_of_nonzero(sizes: NDArray) -> NDArray:
    sizes.sort(axis=1)
    zeros = np.count_nonzero(sizes == 0, axis=1, keepdims=True)
    return np.take_along_axis(sizes, (zeros + sizes.shape[1] - 1) // 2, axis=1)
