"""Time series: y is rotated, cut into blocks as long as its memory needs, and shuffled."""

from dataclasses import replace
from functools import partial

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..inputs.labels import group_members
from ..inputs.options import Settings
from ..inputs.sample import Sample
from ..inputs.scaling import mid_ranks, unit_rows
from ..resampling.statistic import Adapter, Carriers, Scores, Statistic
from .plan import Plan

_TIME_INDEXES = pd.DatetimeIndex, pd.PeriodIndex, pd.TimedeltaIndex
_MIN_ROWS = 20  # rotations, to reach p = 0.05
_LOST_VARIANCE = 0.02  # which raises a level of 0.05 to 0.052
_MAX_COLUMNS = 32  # whose memory is measured
_AUTOCORRELATED = 0.15  # on both sides, it adds 5% to a correlation's variance
_FEWEST_SPANS = 6  # of its memory, in a series that can pass as stationary


def resolve(plan: Plan, sample: Sample, settings: Settings) -> Plan:
    lags, clustered, n = settings.lags or (), "clusters" in sample.labels, sample.nobs
    if lags and (clustered or not settings.time_series):
        raise ValueError("lags needs time_series=True, and no clusters.")
    if clustered or plan.constant:
        return plan
    if not settings.time_series:
        return replace(plan, cautions=plan.cautions + _unannounced(sample))
    strata = plan.strata
    sizes = np.array([n]) if strata is None else np.bincount(strata)
    if np.log(sizes).sum() < np.log(_MIN_ROWS):
        raise ValueError(f"A time series needs at least {_MIN_ROWS} rows; there are {n}.")
    if (reach := max(map(abs, lags), default=0)) > sizes.max() // 4:
        raise ValueError(
            f"lags may reach a quarter of the series, {sizes.max() // 4}; got {reach}."
        )
    _require_time_order(sample.index, strata)
    length = block_length(plan.x, plan.y, strata, len(lags))
    how = f"circular blocks of {length} rows" if sizes.max() >= 3 * length else "circular shifts"
    closed = ("Dropped rows were closed up, as if no time had passed.",)
    trending = (
        "x and y both trend or wander, so they may not be stationary and the p-value may be too "
        "small. Test their differences or growth rates.",
    )
    persistence = min(autocorrelations(side, strata, 1)[0] for side in (plan.x, plan.y))
    return replace(
        plan,
        scheme=CircularBlocks(strata, n, length),
        design=f"time series, {how}" + ("" if strata is None else f", {plan.design}"),
        hypothesis="x and y are independent stationary series",
        scope=", at lag 0" * bool(lags) + plan.scope,
        notes=closed if not sample.complete.all() else (),
        cautions=trending if strata is None and n * (1 - persistence) < _FEWEST_SPANS else (),
        exact=False,
        free=False,
        lags=lags,
        adapt=partial(Lagged, lags=lags, strata=strata) if lags else None,
    )


class CircularBlocks:
    """Rotates each series at random, cuts it into blocks, and shuffles the blocks.

    A series too short for three blocks is only rotated.
    """

    def __init__(self, strata: NDArray | None, n: int, block_length: int) -> None:
        self._series, self._nobs = group_members(strata, n), n
        self._counts = [max(1, len(rows) // block_length) for rows in self._series]

    def draw(self, rng: np.random.Generator, size: int) -> NDArray:
        orders = np.empty((size, self._nobs), np.int32)
        uniforms = rng.random((size, sum(self._counts) + len(self._counts)))
        parts = np.split(uniforms, np.cumsum(np.add(self._counts, 1))[:-1], axis=1)
        for rows, count, part in zip(self._series, self._counts, parts, strict=True):
            n, blocks = len(rows), part[:, 1:].argsort(axis=1)
            edges = np.arange(count + 1) * n // count
            lengths = np.diff(edges)[blocks]
            moves = edges[blocks] - lengths.cumsum(axis=1) + lengths + (part[:, :1] * n).astype(int)
            places = np.repeat(moves.ravel(), lengths.ravel()).reshape(size, n) + np.arange(n)
            orders[:, rows] = rows[places % n]
        return orders


class Lagged(Adapter):
    """The largest value over lags. Lag h pairs x at time t with y at t + h, around the series' end."""

    def __init__(self, inner: Statistic, lags: tuple[int, ...], strata: NDArray | None) -> None:
        super().__init__(inner)
        self.cost *= len(lags)
        self._later = np.empty((len(lags), self.nobs), np.int32)
        for rows in group_members(strata, self.nobs):
            self._later[:, rows] = [np.roll(rows, -lag) for lag in lags]

    def evaluate(self, orders: NDArray) -> Scores:
        each = [self._inner.evaluate(orders.take(rows, axis=1)) for rows in self._later]
        by_lag = np.column_stack([scores.tested for scores in each])
        parts = {name: np.max([s.parts[name] for s in each], axis=0) for name in each[0].parts}
        return Scores(by_lag.max(axis=1), parts | {"lag": by_lag})

    def carriers(self, order: NDArray) -> Carriers:
        best = self.evaluate(order).parts["lag"].argmax()
        return self._inner.carriers(order.take(self._later[best], axis=1))


def _unannounced(sample: Sample) -> tuple[str, ...]:
    if not isinstance(sample.index, _TIME_INDEXES):
        return ()
    order, strata = sample.index.argsort(kind="stable"), sample.labels.get("strata")
    strata = None if strata is None else strata[order]
    if (
        min(autocorrelations(sample[r].values[order], strata, 1)[0] for r in "xy")
        <= _AUTOCORRELATED
    ):
        return ()
    return (
        "The index holds dates and x and y are both autocorrelated, so the rows are not "
        "independent and the p-value is too small. Pass time_series=True.",
    )


def _require_time_order(index: pd.Index | None, strata: NDArray | None) -> None:
    if not isinstance(index, _TIME_INDEXES):
        return
    if not all(index[rows].is_monotonic_increasing for rows in group_members(strata, len(index))):
        raise ValueError(
            "time_series=True needs rows in time order, but the index is not increasing. Call "
            ".sort_index() first; for several series, label them with strata=."
        )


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
