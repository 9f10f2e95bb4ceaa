"""Time series: y is rotated, cut into blocks as long as its memory needs, and shuffled.

That needs stationary series. With covariates, trends or seasons, those are regressed out instead,
and blocks of time are flipped.
"""

from dataclasses import replace
from functools import partial
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..inputs.labels import Groups, crossed, group_members
from ..inputs.options import Settings
from ..inputs.sample import Sample
from .covariates import split_covariates
from .memory import autoregression, block_length, both_follow_time, both_remember
from .occasions import count_steps, rows_later
from .plan import Nuisance, Plan, columns_of
from .regression.basis import Basis

_MIN_ROWS = 20  # rotations, to reach p = 0.05
_MANY_SERIES = 20  # from which whole series are the units, whatever their memory
_FEWEST_BLOCKS = 16  # to flip
_FILTER_LAGS = (1,), (1, 2), *((1, 2, season, season + 1) for season in (4, 7, 12, 24))
_LAG_COST = 0.06  # by which a further lag must lower the logs of the two sides' variances
_ROWS_A_COLUMN = 40  # of the covariates' past
_MOST_FIRST_ROWS = 0.125  # the share that may be lost for having no previous value
_LONG_MEMORY = 100  # rows in a block, as two autocorrelations of 0.8 need
_CAUTION = 0.4  # long blocks cost little, so a faint memory is believed when shuffling
_FEWEST_PAIRS = 10  # at a lag


class _Filter(NamedTuple):
    cost: float
    lags: tuple[int, ...]
    rows: NDArray  # those that have such a past
    x_slopes: NDArray
    y_slopes: NDArray


def resolve(plan: Plan, sample: Sample, settings: Settings) -> Plan:
    lags = settings.lags or ()
    clustered = "clusters" in sample.labels
    announced = settings.time_series or "time" in sample.blocks
    if lags and (clustered or not announced):
        raise ValueError("lags needs time_series=True, and no clusters.")
    if clustered or plan.constant:
        return plan
    if settings.time_series is False and announced:
        raise ValueError("time= needs clusters=, or a time series; leave time_series unset.")
    if settings.time_series is False or not (announced or "time" in sample.roster):
        return plan
    order, steps = time_order(sample, plan.strata)
    ordered = plan.take(order)
    if not announced and (len(order) < _MIN_ROWS or not _needs_time(ordered, steps)):
        return plan
    plan, series = ordered, ordered.strata
    sizes = np.array([len(order)]) if series is None else np.bincount(series)
    _check_length(sizes, lags)
    found = (
        "The index holds dates, and neither x nor y is independent over time, so they were tested "
        "as time series. time_series=False forces the test for independent rows.",
    )
    plan = replace(
        plan,
        design="" if series is None else f", {plan.design}",
        notes=plan.notes + (() if announced else found),
        exact=False,
        free=False,
        lags=lags,
    )
    z = sample.blocks.get("z")
    if z is not None and not z.constant:
        _, smooth, linear = split_covariates(z, np.zeros(0))
        return _regress_on_time(plan, steps, smooth[order], linear[order])
    if not sample.model and (
        len(sizes) >= _MANY_SERIES
        or both_follow_time(plan.x, plan.y, steps, series)
        or block_length(plan.x, plan.y, series, _CAUTION) > max(sizes.max() / 2, _LONG_MEMORY)
    ):
        return _regress_on_time(plan, steps, *np.empty((2, len(order), 0)))
    return _shuffle_blocks(plan, steps, sizes, settings.shortest_block)


def time_order(sample: Sample, series: NDArray | None) -> tuple[NDArray, NDArray]:
    """The rows by series and then by time, and their steps, counted before any were dropped."""
    if "time" not in sample.roster:
        steps = sample.places("strata")
    elif "time" in sample.blocks and not sample["time"].layout.encodings[0].has_order:
        raise ValueError("A series needs time= as numbers, dates or ordered categories.")
    else:
        times = sample.roster["time"]
        steps = count_steps(np.nan_to_num(times, nan=np.nanmin(times)))[sample.origin]
    order = np.lexsort((steps,) if series is None else (steps, series))
    return order, steps[order] - steps.min()


def time_blocks(steps: NDArray, series: NDArray | None, x: NDArray, y: NDArray) -> NDArray:
    """Cut the series into units to flip, as long as the memory of the residuals needs."""
    if series is not None and series.max() + 1 >= _MANY_SERIES:
        return series
    n = len(steps)
    length = min(max(block_length(x, y, series), 1.5 * n ** (1 / 3)), n / _FEWEST_BLOCKS)
    places = np.arange(n) if series is None else Groups(series).places()
    return crossed(series, places // max(round(length), 1))


class CircularBlocks:
    """Rotates each series at random, cuts it into blocks, and shuffles the blocks.

    A series too short for three blocks is only rotated.
    """

    def __init__(self, strata: NDArray | None, n: int, block_length: int) -> None:
        self._series, self._nobs = group_members(strata, n), n
        self._counts = [max(1, len(rows) // block_length) for rows in self._series]
        #: A search takes the earlier part of every series, so that little of it is remembered later.
        self.turns = np.empty(n, np.intp)
        for rows in self._series:
            self.turns[rows] = np.arange(len(rows)) * n // len(rows)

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


def _needs_time(plan: Plan, steps: NDArray) -> bool:
    return both_remember(plan.x, plan.y, plan.strata) or both_follow_time(
        plan.x, plan.y, steps, plan.strata
    )


def _check_length(sizes: NDArray, lags: tuple[int, ...]) -> None:
    if np.log(sizes).sum() < np.log(_MIN_ROWS):
        raise ValueError(f"A time series needs at least {_MIN_ROWS} rows; there are {sizes.sum()}.")
    if (reach := max(map(abs, lags), default=0)) > sizes.max() // 4:
        raise ValueError(
            f"lags may reach a quarter of the series, {sizes.max() // 4}; got {reach}."
        )


def _shuffle_blocks(plan: Plan, steps: NDArray, sizes: NDArray, shortest: int) -> Plan:
    longest = int(sizes.max())
    needed = max(
        block_length(plan.x, plan.y, plan.strata, _CAUTION), 2 * longest ** (1 / 3), shortest
    )
    # A rotation by a few steps only trades one lag for another, so lags need real cuts.
    length = int(min(np.ceil(needed), max(longest // 4, 1) if len(plan.lags) > 1 else longest))
    how = f"circular blocks of {length} rows" if longest >= 3 * length else "circular shifts"
    partners = (_wrap_around(later, steps, plan.strata) for later in _partners(plan, steps))
    return replace(
        plan,
        scheme=CircularBlocks(plan.strata, len(steps), length),
        design=f"time series, {how}{plan.design}",
        hypothesis="x and y are independent stationary series",
        proviso=f"{plan.proviso}, as stationary series",
        partners=tuple(partners),
    )


def _regress_on_time(plan: Plan, steps: NDArray, smooth: NDArray, linear: NDArray) -> Plan:
    """`smooth` and `linear` are the covariates, which their own design adds afterwards."""
    nuisance, adjusted = Nuisance(smooth=(steps,)), "time"
    if fit := _best_filter(plan, steps, np.hstack([smooth, linear])):
        rows, earlier = fit.rows, [fit.rows - lag for lag in fit.lags]
        nuisance = Nuisance(
            smooth=(steps[rows], steps[rows] - steps[rows - 1], *(smooth[e] for e in earlier)),
            linear=tuple(linear[e] for e in earlier),
        )
        x = plan.x[rows] - (fit.x_slopes[:, None] * plan.x[earlier]).sum(axis=0)
        y = plan.y[rows] - (fit.y_slopes[:, None] * plan.y[earlier]).sum(axis=0)
        plan, steps = replace(plan.take(rows), x=x, y=y), steps[rows]
        adjusted = "time and each side's own past"
    return replace(
        plan,
        design=f"time series{plan.design}, adjusted for {adjusted}",
        hypothesis="x and y are independent series, apart from their trends and seasons",
        proviso=f"{plan.proviso}, apart from trends and seasons",
        nuisance=replace(nuisance, blocks=partial(time_blocks, steps, plan.strata)),
        partners=_partners(plan, steps),
    )


def _best_filter(plan: Plan, steps: NDArray, z: NDArray) -> _Filter | None:
    """The autoregression that fits both sides best, if both are persistent."""
    places = np.arange(len(steps)) if plan.strata is None else Groups(plan.strata).places()
    fits = []
    for lags in _FILTER_LAGS:
        rows = np.flatnonzero(places >= max(lags))
        few_columns = len(lags) == 1 or _ROWS_A_COLUMN * len(lags) * z.shape[1] <= len(rows)
        if few_columns and len(rows) >= max(_MIN_ROWS, (1 - _MOST_FIRST_ROWS) * len(steps)):
            known = columns_of((steps[rows], *(z[rows - lag] for lag in (0, *lags))), len(rows))
            basis = Basis(plan.take(rows).strata, len(rows))
            basis.extend(basis.novel((known - known.mean(axis=0)).T))
            (x, x_left), (y, y_left) = (
                autoregression(v, rows, lags, basis) for v in (plan.x, plan.y)
            )
            if x.any() and y.any():
                cost = np.log(x_left * y_left) + _LAG_COST * len(lags)
                fits.append(_Filter(cost, lags, rows, x, y))
    return min(fits, key=lambda fit: fit.cost, default=None)


def _partners(plan: Plan, steps: NDArray) -> tuple[NDArray, ...]:
    if plan.lags and crossed(plan.strata, steps).max() + 1 < len(steps):
        raise ValueError(
            "Some rows share a time, so lags are ambiguous. For several series, label them with "
            "strata=."
        )
    partners = tuple(rows_later(steps, plan.strata, lag) for lag in plan.lags)
    for lag, later in zip(plan.lags, partners, strict=True):
        if np.count_nonzero(later >= 0) < _FEWEST_PAIRS:
            raise ValueError(f"Fewer than {_FEWEST_PAIRS} pairs of complete rows lie {lag} apart.")
    return partners


def _wrap_around(partners: NDArray, steps: NDArray, series: NDArray | None) -> NDArray:
    """Complete an order: rows that lack a partner get those left over, from far away in time."""
    order = partners.astype(np.int32)
    spare = np.ones(len(partners), bool)
    spare[partners[partners >= 0]] = False
    for rows in group_members(series, len(steps)):
        gaps = np.ptp(steps[rows]) >= len(rows)
        left_over = rows[spare[rows]]
        order[rows[partners[rows] < 0]] = np.roll(left_over, gaps * len(left_over) // 2)
    return order
