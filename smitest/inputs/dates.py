"""Read the time of each row from an index of dates, however those are stored."""

import re

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api.types import infer_dtype

from .columns import as_numbers

_TIMES = "datetime64", "datetime", "date", "period", "timedelta64", "timedelta"
_MONTH = r"(?:jan|feb|mar|apr|may|jun|jul|aug|sep|oct|nov|dec)[a-z]*"
_DATE = re.compile(
    rf"(?:\d{{1,4}}[-/.]\d\d?[-/.]\d{{1,4}}|(?:19|20)\d\d(?:[-/](?:0\d|1[0-2])|[- ]?Q[1-4])"
    rf"|(?:\d\d?[- ])?{_MONTH}[- ](?:\d\d?,? )?\d{{2,4}})(?:[ T]\d\d?:.*)?",
    re.IGNORECASE,
)
_OR_ELSE = "If the rows are independent, pass time_series=False."


def index_dates(index: pd.Index, used: NDArray) -> NDArray | None:
    """As days, or None if it holds no dates. The rows that are `used` must all have one."""
    if isinstance(index, pd.MultiIndex) or index.dtype.kind in "biuf":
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
