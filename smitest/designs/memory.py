"""Measure how long series remember, and whether they drift."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import fdtrc

from ..inputs.labels import Groups, crossed, group_members
from ..inputs.scaling import mid_ranks, rescale, unit_rows
from .regression.basis import Basis
from .regression.cycles import cycle_terms

_LOST_VARIANCE = 0.02  # which raises a level of 0.05 to 0.052
_MAX_COLUMNS = 32  # whose memory is measured
_AUTOCORRELATED = 0.15  # on both sides, it adds 5% to a correlation's variance
_SLOWEST, _SLOW = 2, 20  # cosines: a drift shows in the first few, against the others
_FEWEST_SPANS, _MOST_FORGETTING = 20, 0.3  # of a stationary series' memory; 1 - autocorrelation
_PERSISTENT = 0.25  # the share of a column's variance from which its past is taken out
_SUSPECT = 0.1  # a p-value that both sides must reach; a false alarm still gives a valid test


def levels_and_spreads(values: NDArray) -> NDArray:
    """The ranks of some columns, and their distances from the middle, as rows."""
    step = -(-values.shape[1] // _MAX_COLUMNS)
    ranks = mid_ranks(np.ascontiguousarray(values[:, ::step].T)) - 0.5
    return unit_rows(np.vstack([ranks, np.abs(ranks)], dtype=float))


def both_remember(x: NDArray, y: NDArray, series: NDArray | None) -> bool:
    reach = min(_SLOW, max(len(x) // 4, 1))
    found = [autocorrelations(side, series, reach) for side in (x, y)]
    return bool(found[0] @ found[1] > _AUTOCORRELATED**2)


def both_follow_time(x: NDArray, y: NDArray, steps: NDArray, series: NDArray | None) -> bool:
    """Whether both trend or wander, share a cycle, or move in step across a panel's series."""
    sides = [levels_and_spreads(side) for side in (x, y)]
    if series is not None:
        sides = [side - Groups(series).means(side) for side in sides]
        if all(_occasion_effect(side, Groups(crossed(steps))) < _SUSPECT for side in sides):
            return True
    if all(_drift(side, series) < _SUSPECT or _wanders(side, series) for side in sides):
        return True
    return len(cycle_terms(steps, *(side[: len(side) // 2] for side in sides), shared=True)) > 0


def autocorrelations(
    values: NDArray, series: NDArray | None, max_lag: int, doubt: float = 1
) -> NDArray:
    """At each lag from 1, the largest size of any column's autocorrelation, in level or spread.

    Lags are judged in bands of doubling width, so that a weak, long tail is seen. A band that
    chance could explain is set to 0; less `doubt` lets fainter ones stand.
    """
    rows, n = levels_and_spreads(values), len(values)
    sums = np.zeros((len(rows), max_lag + 1))
    for members in group_members(series, n):
        reach = min(max_lag + 1, len(members))
        length = 1 << (2 * len(members)).bit_length()
        for first in range(0, len(rows), step := max(1, 2**21 // length)):
            part = rows[first : first + step, members]
            spectrum = np.abs(np.fft.rfft(part - part.mean(axis=1, keepdims=True), length)) ** 2
            sums[first : first + step, :reach] += np.fft.irfft(spectrum, length)[:, :reach]
    squares = np.square(sums[:, 1:] / sums[:, :1].clip(1e-300))
    found = np.zeros_like(squares)
    looks = 2 * doubt * np.log(4 * len(rows) * max_lag.bit_length())
    for band in (slice(2**k - 1, 2 ** (k + 1) - 1) for k in range(max_lag.bit_length())):
        earlier = found.sum(axis=1, keepdims=True)
        noise = (1 + 2 * earlier) / n  # Bartlett's variance
        mean = squares[:, band].mean(axis=1, keepdims=True)
        room = looks * (1 + 2 * earlier) / squares[:, band].shape[1]
        clear = mean > noise * (1 + np.minimum(room + np.sqrt(2 * room), looks))
        found[:, band] = np.where(clear, squares[:, band], 0)
    return np.sqrt(found.max(axis=0))


def block_length(x: NDArray, y: NDArray, series: NDArray | None, doubt: float = 1) -> float:
    """The shortest blocks whose cuts lose only 2% of the null variance of a cross-correlation.

    With r(h) the product of the two autocorrelations, that variance is 1 + 2 sum r(h), and blocks
    of length b lose 2 sum h r(h) / b of it.
    """
    longest = len(x) if series is None else int(np.bincount(series).max())
    lags = np.arange(1, max(longest // 4, 1) + 1)
    shared = np.ones(len(lags))
    for side in x, y:
        found = autocorrelations(side, series, len(lags), doubt)
        shared *= np.maximum(found, found[0] ** lags)  # a weak tail hides below chance
    return float(2 * (lags @ shared) / (1 + 2 * shared.sum()) / _LOST_VARIANCE)


def autoregression(
    values: NDArray, rows: NDArray, lags: tuple[int, ...], basis: Basis
) -> tuple[NDArray, float]:
    """Each column's slopes on its past, 0 where that explains little; and the least share left."""
    scaled = rescale(values, standardize=True).values.T
    now, *earlier = (basis.remove(scaled[:, rows - lag]) for lag in (0, *lags))
    past = np.stack(earlier, axis=1)
    sums = past @ now[:, :, None]
    slopes = np.linalg.solve(past @ past.mT + 1e-9 * np.eye(len(lags)), sums)
    explained = (slopes * sums).sum(axis=(1, 2)) / (np.vecdot(now, now) + 1e-9)
    return slopes[:, :, 0].T * (explained > _PERSISTENT), max(1 - explained.max(), 1e-9)


def _wanders(rows: NDArray, series: NDArray | None) -> bool:
    """Whether a row's memory spans much of a series. Rows are centred, and sorted by series."""
    count = 1 if series is None else series.max() + 1
    moves = np.diff(rows) if series is None else np.diff(rows)[:, np.diff(series) == 0]
    forgetting = np.square(moves).sum(axis=1) / np.square(rows).sum(axis=1).clip(1e-9) / 2
    slow = forgetting < min(_FEWEST_SPANS * count / rows.shape[1], _MOST_FORGETTING)
    return bool(np.any(slow & rows.any(axis=1)))


def _drift(rows: NDArray, series: NDArray | None) -> float:
    """The p-value for more power in the slowest cosines than in the next ones."""
    powers, counts = np.zeros((len(rows), _SLOW)), np.zeros(_SLOW)
    for members in group_members(series, rows.shape[1]):
        n, reach = len(members), min(_SLOW, len(members) - 1)
        cosines = np.cos(np.outer(np.arange(n) + 0.5, np.arange(1, reach + 1)) * np.pi / n)
        powers[:, :reach] += np.square(rows[:, members] @ cosines) / n
        counts[:reach] += 1
    slowest, others = powers[:, :_SLOWEST].sum(axis=1), powers[:, _SLOWEST:].sum(axis=1)
    return _largest_ratio(slowest, counts[:_SLOWEST].sum(), others, counts[_SLOWEST:].sum())


def _occasion_effect(rows: NDArray, occasions: Groups) -> float:
    between = np.square(occasions.means(rows)).sum(axis=1)
    within = np.square(rows).sum(axis=1) - between
    return _largest_ratio(between, len(occasions) - 1, within, rows.shape[1] - len(occasions))


def _largest_ratio(above: NDArray, df_above: float, below: NDArray, df_below: float) -> float:
    """The F test of the most extreme row. A column's level and spread count as one look."""
    if not df_above or not df_below:
        return 1.0
    ratio = (above / df_above / (below / df_below).clip(1e-12)).max()
    return float(fdtrc(df_above, df_below, ratio)) * len(above) / 2
