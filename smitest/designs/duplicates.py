"""Continuous rows that are exact copies of one another are not independent, so one is kept."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..inputs.labels import crossed, group_codes, starts_untied
from ..inputs.options import Settings
from ..inputs.sample import Sample
from .plan import Plan


def resolve(plan: Plan, sample: Sample, settings: Settings) -> Plan:
    timed = settings.time_series or "time" in sample.blocks
    if "clusters" in sample.labels or timed or plan.constant:
        return plan
    y = sample.model.endog[sample.origin, None] if sample.model else plan.y
    if len(firsts := without_copies(plan.x, y)) == len(y):
        return plan
    note = (
        f"{sample.nobs - len(firsts):,} rows are exact duplicates of others although the data are "
        "continuous, so one copy of each was kept. If they are repeated measurements, label them "
        "with clusters=."
    )
    return replace(plan.take(firsts), design="independent rows, less duplicates", notes=(note,))


def without_copies(x: NDArray, y: NDArray) -> NDArray:
    """The rows to keep."""
    if not _has_copies(x, y):
        return np.arange(len(x))
    return np.unique(crossed(x, y), return_index=True)[1]


def are_whole(values: NDArray, axis: int | None = None) -> NDArray:
    """Whole numbers on both sides are never taken for copies."""
    return np.asarray((values == values.round()).all(axis=axis))


def _has_copies(x: NDArray, y: NDArray) -> bool:
    """Whether rows repeat, and ties within a side are too rare to explain it."""
    if starts_untied(x) or starts_untied(y):
        return False
    x_codes, y_codes = group_codes(x), group_codes(y)
    counts = np.bincount(crossed(x_codes, y_codes))
    if len(counts) < 10 or np.count_nonzero(counts > 1) < max(3, len(counts) / 50):
        return False
    shares = [(codes.max() + 1) / len(counts) for codes in (x_codes, y_codes)]
    rounded = [are_whole(side) for side in (x, y)]
    precise = [not np.allclose(side, side.round(4), rtol=1e-7, atol=0) for side in (x, y)]
    return (min(shares) > 0.8 and not all(rounded)) or any(
        share == 1 and fine and 10 * len(counts) > len(x)
        for share, fine in zip(shares, precise, strict=True)
    )
