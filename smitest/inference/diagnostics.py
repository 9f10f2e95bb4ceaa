"""Warn when rows that a test takes as independent plainly are not."""

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..inputs.designs import group_codes
from ..inputs.sample import Sample, warn
from .serial import autocorrelations

TIME_INDEXES = pd.DatetimeIndex, pd.PeriodIndex, pd.TimedeltaIndex


def check_design(sample: Sample, response: NDArray | None = None) -> list[str]:
    """Issue the warnings that apply, and return them. If y is residuals, give the `response`."""
    design, index = sample.design, sample.index
    found: list[str] = []
    x, y = sample["x"].values, sample["y"].values
    if design.clusters is not None or x.size == 0 or y.size == 0:
        return found
    if design.time_series:
        if isinstance(index, TIME_INDEXES):
            _require_time_order(index, design.strata)
        return found
    if repeats := _repeated_rows(x, y if response is None else response):
        found.append(
            f"{repeats:,} rows are exact duplicates of others although the data are continuous, so "
            "the rows are not independent and the p-value is too small. Drop the duplicates, or "
            "label them with clusters=."
        )
    if isinstance(index, TIME_INDEXES):
        order = index.argsort(kind="stable")
        strata = None if design.strata is None else design.strata[order]
        if min(autocorrelations(side[order], strata, 1)[0] for side in (x, y)) > 0.15:
            found.append(
                "The index holds dates and x and y are both autocorrelated, so the rows are not "
                "independent and the p-value is too small. Pass time_series=True."
            )
    return [warn(message) for message in found]


def _require_time_order(index: pd.Index, strata: NDArray | None) -> None:
    for _, times in index.to_series().groupby(np.zeros(len(index)) if strata is None else strata):
        if not times.is_monotonic_increasing:
            raise ValueError(
                "time_series=True needs rows in time order, but the index is not increasing. Call "
                ".sort_index() first; for several series, label them with strata=."
            )


def _repeated_rows(x: NDArray, y: NDArray) -> int:
    """The number of repeats, unless ties within a side are common enough to explain them."""
    if (x_codes := group_codes(x)).max() + 1 == len(x):
        return 0
    y_codes = group_codes(y)
    counts = np.bincount(group_codes(np.column_stack([x_codes, y_codes])))
    if len(counts) < 10 or np.count_nonzero(counts > 1) < max(3, len(counts) / 50):
        return 0
    shares = [(codes.max() + 1) / len(counts) for codes in (x_codes, y_codes)]
    rounded = [np.allclose(side, side.round(), rtol=0, atol=1e-9) for side in (x, y)]
    precise = [not np.allclose(side, side.round(4), rtol=1e-7, atol=0) for side in (x, y)]
    continuous = (min(shares) > 0.8 and not all(rounded)) or any(
        share == 1 and fine and 10 * len(counts) > len(x)
        for share, fine in zip(shares, precise, strict=True)
    )
    return len(x) - len(counts) if continuous else 0
