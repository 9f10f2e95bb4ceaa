"""Measure autocorrelation, and choose from it the block length for resampling time series."""

import numpy as np
from numpy.typing import NDArray

from .features import mid_ranks, unit_rows
from .schemes import group_members

_LOST_VARIANCE = 0.02
_MAX_COLUMNS = 32


def autocorrelations(values: NDArray, strata: NDArray | None, max_lag: int) -> NDArray:
    """At each lag from 1, the largest size of any column's autocorrelation, in level or spread.

    Values that chance could explain are set to 0.
    """
    n, d = values.shape
    ranks = mid_ranks(np.ascontiguousarray(values[:, :: -(-d // _MAX_COLUMNS)].T)) - 0.5
    rows = unit_rows(np.vstack([ranks, np.abs(ranks)], dtype=float))
    sums = np.zeros((len(rows), max_lag + 1))
    for members in group_members(strata, n):
        reach, length = min(max_lag + 1, len(members)), 1 << (2 * len(members)).bit_length()
        for first in range(0, len(rows), step := max(1, 2**21 // length)):
            series = rows[first : first + step, members]
            spectrum = np.abs(np.fft.rfft(series - series.mean(axis=1, keepdims=True), length)) ** 2
            sums[first : first + step, :reach] += np.fft.irfft(spectrum, length)[:, :reach]
    sizes = np.abs(sums[:, 1:]) / sums[:, :1].clip(1e-300)
    # Bartlett's standard error, with room for the number of columns and lags looked at
    errors = np.sqrt((1 + 2 * (np.cumsum(sizes**2, axis=1) - sizes**2)) / n)
    clear = sizes > errors * np.sqrt(2 * np.log(8 * len(rows) * np.arange(1, max_lag + 1)))
    return np.where(clear, sizes, 0).max(axis=0)


def block_length(x: NDArray, y: NDArray, strata: NDArray | None, n_lags: int) -> int:
    """The shortest blocks whose cuts lose only 2% of the null variance of a cross-correlation.

    With r(h) the product of the two autocorrelations, that variance is 1 + 2 sum r(h), and blocks
    of length b lose 2 sum h r(h) / b of it.
    """
    longest = len(x) if strata is None else int(np.bincount(strata).max())
    lags = np.arange(1, max(longest // 4, 1) + 1)
    shared = np.ones(len(lags))
    for side in x, y:
        found = autocorrelations(side, strata, len(lags))
        shared *= np.maximum(found, found[0] ** lags)  # a weak tail hides below chance
    needed = max(
        2 * (lags @ shared) / (1 + 2 * shared.sum()) / _LOST_VARIANCE, 2 * longest ** (1 / 3)
    )
    # A rotation by a few steps only trades one lag for another, so lags need real cuts.
    limit = max(longest // 4, 1) if n_lags > 1 else longest
    return int(min(np.ceil(needed), limit))
