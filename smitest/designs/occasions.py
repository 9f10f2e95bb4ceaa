"""Turn dates into whole steps of time, and pair rows that lie some steps apart."""

import numpy as np
from numpy.typing import NDArray

_UNEVEN = 0.2  # of a step, by which months or a change of the clocks may miss the grid
_WEEK, _FEWEST_WEEKS = 7, 4


def count_steps(times: NDArray) -> NDArray:
    """Each time's number of usual steps after the first. Days that never occur are no gap."""
    levels, places = np.unique(times, return_inverse=True)
    if len(levels) == 1:
        return places
    gaps = _in_steps(np.diff(levels))
    steps = np.append(0, np.cumsum(np.round(gaps).clip(1, 1e9))).astype(np.int64)
    open_days = np.bincount(steps % _WEEK, minlength=_WEEK) > 0
    daily = abs(np.diff(levels).min() - 1) < _UNEVEN and len(steps) >= _WEEK * _FEWEST_WEEKS
    if daily and open_days.sum() >= _WEEK - 2:
        steps = steps // _WEEK * open_days.sum() + np.cumsum(open_days)[steps % _WEEK] - 1
    return steps[places]


def even_steps(column: NDArray) -> NDArray | None:
    """The steps, if the values lie on an even grid."""
    gaps = np.diff(np.unique(column))
    if len(gaps) < 2:
        return None
    gaps = _in_steps(gaps)
    on_grid = np.count_nonzero(np.abs(gaps - gaps.round()) < _UNEVEN)
    return count_steps(column) if on_grid >= 0.9 * len(gaps) else None


def rows_later(steps: NDArray, series: NDArray | None, lag: int) -> NDArray:
    """The row of the same series `lag` steps later, or -1. Rows are sorted by series and step."""
    keys = steps if series is None else steps + series * (steps.max() + abs(lag) + 1)
    found = np.searchsorted(keys, keys + lag).clip(max=len(keys) - 1)
    return np.where(keys[found] == keys + lag, found, -1)


def _in_steps(gaps: NDArray) -> NDArray:
    short = np.sort(gaps)[(len(gaps) - 1) // 10]
    return gaps / gaps[np.abs(gaps / short - 1) <= _UNEVEN].mean()
