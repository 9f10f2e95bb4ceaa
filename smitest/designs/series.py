"""Time series: a trend and the seasons are regressed out, and an autoregression whitens the rest.

The wild bootstrap then flips short blocks of time, which guard against what that model has missed.
"""

import math
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..conditional.nuisance import Nuisance
from ..inputs.dates import count_steps
from ..inputs.labels import Groups, crossed
from ..inputs.options import Settings
from ..inputs.sample import Sample
from ..inputs.scaling import unit_rows
from .occasions import are_shared, calendar, is_tested
from .plan import Plan

_MIN_ROWS = 12
_MANY_SERIES = 20  # from which whole series are the units, whatever their autocorrelation
_FEWEST_BLOCKS = 10
_FEWEST_PAIRS = 10  # at a lag
_DATED = (
    "The index holds dates, so x and y count as time series. If the rows are independent, "
    "time_series=False gives the exact test."
)


def resolve(plan: Plan, sample: Sample, settings: Settings) -> Plan:
    lags = settings.lags or ()
    clustered = "clusters" in sample.labels
    announced, timed = settings.time_series or "time" in sample.blocks, "time" in sample.roster
    if lags and (clustered or not (announced or timed)):
        raise ValueError("lags needs time_series=True, and no clusters.")
    if clustered or plan.constant:
        return plan
    if settings.time_series is False and announced:
        raise ValueError("time= needs clusters=, or a time series; leave time_series unset.")
    if not (announced or timed):
        return plan
    if sample.nobs < _MIN_ROWS:
        raise ValueError(
            f"A time series needs at least {_MIN_ROWS} rows; there are {sample.nobs}."
            + f" {_DATED}" * (not announced)
        )
    order, steps = time_order(sample, plan.strata)
    plan = plan.take(order)
    _check_length(plan.strata, len(order), lags)
    nuisance, adjusted = _nuisance(plan, sample, order, steps, settings.shortest_block)
    within = "" if plan.strata is None else f", {plan.design}"
    apart = "each occasion's effect" if "occasions" in adjusted else "trends and seasons"
    return replace(
        plan,
        design=f"time series{within}, adjusted for {adjusted}",
        hypothesis=f"x and y are independent series, apart from {apart}",
        proviso=f"{plan.proviso}, apart from {apart}",
        notes=plan.notes + (() if announced else (_DATED,)),
        nuisance=nuisance,
        lags=lags,
        partners=_partners(lags, steps, plan.strata),
    )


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


def time_blocks(steps: NDArray, shortest: int = 1) -> NDArray:
    """Runs of occasions, whose length grows as the cube root of their number."""
    levels, places = np.unique(steps, return_inverse=True)
    length = max(math.ceil(len(levels) ** (1 / 3) / 2), shortest)
    return places // max(min(length, len(levels) // _FEWEST_BLOCKS), 1)


def rows_later(steps: NDArray, series: NDArray | None, lag: int) -> NDArray:
    """The row of the same series `lag` steps later, or -1. Rows are sorted by series and step."""
    keys = steps if series is None else steps + series * (steps.max() + abs(lag) + 1)
    found = np.searchsorted(keys, keys + lag).clip(max=len(keys) - 1)
    return np.where(keys[found] == keys + lag, found, -1)


def _nuisance(
    plan: Plan, sample: Sample, order: NDArray, steps: NDArray, shortest_block: int
) -> tuple[Nuisance, str]:
    """And its terms in words."""
    series, blocks = plan.strata, time_blocks(steps, shortest_block)
    factors = () if series is None else (series,)
    places = np.arange(len(steps)) if series is None else Groups(series).places()
    many = series is not None and series.max() + 1 >= _MANY_SERIES
    own_blocks = series if many else crossed(series, blocks)
    nuisance = Nuisance(factors=factors, places=places, units=own_blocks)
    if sample.model:  # a trend that the model lacks is a fault of the model
        return nuisance, "autocorrelation"
    times = sample.roster["time"][sample.origin[order]] if "time" in sample.roster else steps
    if not are_shared(steps) and _is_a_side(plan, steps, times):  # whitening would leave nothing
        longest = time_blocks(steps, shortest=len(steps))
        return Nuisance(factors=factors, units=longest), "autocorrelation"
    nuisance = replace(nuisance, trend=steps)
    if are_shared(steps) and (series is None or is_tested(plan, steps)):
        nuisance = replace(nuisance, units=blocks)  # since rows of one time share their shocks
    elif are_shared(steps) and "time" in sample.roster:
        return replace(nuisance, factors=(*factors, steps)), "occasions and autocorrelation"
    nuisance = replace(nuisance, steps=steps)
    if not sample.dated:
        return nuisance, "trend and autocorrelation"
    periods, harmonics = calendar(times)
    if any(is_tested(plan, period) for period in periods):  # a cycle would take the question away
        nuisance = replace(nuisance, steps=None)
        periods = [period for period in periods if not is_tested(plan, period)]
    nuisance = replace(nuisance, factors=(*factors, *periods), linear=tuple(harmonics))
    return nuisance, "trend, calendar and autocorrelation"


def _is_a_side(plan: Plan, *clocks: NDArray) -> bool:
    """Whether x or y is time itself, in any units. A series that merely never falls is not."""
    singles = [side[:, 0] for side in (plan.x, plan.y) if side.shape[1] == 1]
    columns = np.column_stack([*clocks, *singles]).astype(float)
    rows = unit_rows((columns / np.abs(columns).max(axis=0).clip(1e-300)).T)
    correlations = rows[: len(clocks)] @ rows[len(clocks) :].T / rows.shape[1]
    return bool((np.abs(correlations) > 1 - 1e-10).any())


def _check_length(series: NDArray | None, n: int, lags: tuple[int, ...]) -> None:
    longest = n if series is None else np.bincount(series).max()
    if (reach := max(map(abs, lags), default=0)) > longest // 4:
        raise ValueError(f"lags may reach a quarter of the series, {longest // 4}; got {reach}.")


def _partners(lags: tuple[int, ...], steps: NDArray, series: NDArray | None) -> tuple[NDArray, ...]:
    if lags and crossed(series, steps).max() + 1 < len(steps):
        raise ValueError(
            "Some rows share a time, so lags are ambiguous. For several series, label them with "
            "strata=."
        )
    partners = tuple(rows_later(steps, series, lag) for lag in lags)
    for lag, later in zip(lags, partners, strict=True):
        if np.count_nonzero(later >= 0) < _FEWEST_PAIRS:
            raise ValueError(f"Fewer than {_FEWEST_PAIRS} pairs of complete rows lie {lag} apart.")
    return partners
