"""The terms of time that always enter: an effect for each occasion, and those of the calendar."""

import numpy as np
from numpy.typing import NDArray

from ..inputs.labels import crossed
from ..inputs.ranking import min_ranks
from .plan import Plan
from .strata import varies_within

_YEAR = 365.2425  # days
_HARMONICS = np.array([[1], [2]])  # of the year, in a daily or weekly series


def are_shared(occasions: NDArray) -> bool:
    """Whether two rows have each, on average, so that each can have an effect of its own."""
    return 2 * len(np.unique(occasions)) <= len(occasions)


def is_tested(plan: Plan, occasions: NDArray) -> bool:
    """Whether x or y is a function of these. Their effect is then the question, and no nuisance."""
    if are_shared(occasions):
        codes = crossed(occasions)
        return not all(varies_within(side, codes).any() for side in (plan.x, plan.y))
    ranks = min_ranks(occasions[:, None])
    return any(
        side.shape[1] == 1 and np.array_equal(min_ranks(sign * side), ranks)
        for side in (plan.x, plan.y)
        for sign in (1, -1)
    )


def calendar(days: NDArray) -> tuple[list[NDArray], list[NDArray]]:
    """The factors and the columns of each period that the dates resolve, and cover at least twice."""
    gaps = np.diff(np.unique(days))
    step, span = np.median(gaps) if len(gaps) else np.inf, np.ptp(days)
    # To the nearest day, so that a time zone does not move a date into another week or month
    dates = np.round(days) if step > 0.9 else np.floor(days)
    factors, columns = [], []
    if step < 0.9 and span >= 2:
        factors.append(np.floor(days * 24 + 1e-6) % 24)
    if step < 6.5 and span >= 14:
        factors.append(dates % 7)
    if span + step > 1.99 * _YEAR and step < 27:
        phases = 2 * np.pi * _HARMONICS * days / _YEAR
        columns += [*np.cos(phases), *np.sin(phases)]
    elif span + step > 1.99 * _YEAR and step < 200:
        factors.append(dates.astype("M8[D]").astype("M8[M]").astype(int) % 12)
    return list(map(crossed, filter(are_shared, factors))), columns
