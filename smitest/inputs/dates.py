"""Read an index of dates, however those are stored, and turn times into whole steps."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from .columns import DATE_KINDS, as_numbers

_TIMES = *DATE_KINDS, "timedelta64", "timedelta"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_YEAR = r"(?:1[89]|20)\d\d"
_PART = rf"(?:[QMW]\d\d?|{_MONTH})"  # of a year
_DATE = re.compile(
    rf"(?:\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|{_YEAR}(?:0[1-9]|1[0-2])[0-3]\d"
    rf"|{_YEAR}(?:[-/](?:0\d|1[0-2])|[- ]?{_PART})|(?:(?:0\d|1[0-2])/|Q[1-4][- ]){_YEAR}"
    rf"|(?:\d\d?[- ])?{_MONTH}[- ](?:\d\d?,? )?\d{{2,4}})(?:[ T]\d\d?:.*|/{_YEAR}-.*)?",
    re.IGNORECASE,
)
_UNEVEN = 0.2  # of a step, by which months or a change of the clocks may miss the grid
_FEWEST_STEPS = 20  # in which a cycle could show
_WEEK, _FEWEST_WEEKS = 7, 4
_OR_ELSE = "If the rows are independent, pass time_series=False."


def index_dates(index: pd.Index, used: NDArray) -> NDArray | None:
    """As days, or None if it holds no dates. The rows that are `used` must all have one."""
    if isinstance(index, pd.MultiIndex):
        levels = (index_dates(index.get_level_values(j), used) for j in range(index.nlevels))
        return next((days for days in levels if days is not None), None)
    if (index := getattr(index, "left", index)).dtype.kind in "biuf":
        return None
    labels = pd.Series(np.asarray(index) if index.dtype == "category" else index)
    kind = infer_dtype(labels.dropna())
    if kind == "string" and _DATE.fullmatch(example := labels.dropna().iloc[0].strip()):
        dates = pd.to_datetime(labels.str.strip(), format="ISO8601", errors="coerce", utc=True)
        if (dates.isna() & labels.notna()).any():
            raise ValueError(
                f"The index holds dates as text, such as {example!r}, so the rows may be a time "
                f"series. Convert it with pandas.to_datetime and its format. {_OR_ELSE}"
            )
        labels = dates
    elif kind not in _TIMES:
        return None
    days = np.asarray(as_numbers(labels, "The index"))
    if lacking := np.isnan(days[used]).sum():
        raise ValueError(
            f"The index holds dates, but {lacking:,} of them are missing (NaT), so the rows cannot "
            f"be put in order of time. Fill those in, or leave their rows out. {_OR_ELSE}"
        )
    return days


def check_panel(index: pd.Index, days: NDArray) -> None:
    """For an index of dates whose rows have no other labels."""
    if index.nlevels > 1 and len(np.unique(days)) < len(days):
        raise ValueError(
            "The index is that of a panel, with dates in one level. Pass its units as clusters=, or "
            f"as strata= if each is a long series. {_OR_ELSE}"
        )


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
    if len(gaps) < _FEWEST_STEPS:
        return None
    gaps = _in_steps(gaps)
    on_grid = np.count_nonzero(np.abs(gaps - gaps.round()) < _UNEVEN)
    return count_steps(column) if on_grid >= 0.9 * len(gaps) else None


def _in_steps(gaps: NDArray) -> NDArray:
    short = np.sort(gaps)[(len(gaps) - 1) // 10]
    return gaps / gaps[np.abs(gaps / short - 1) <= _UNEVEN].mean()
