"""Continuous rows that are exact copies of one another are not independent."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..inputs.labels import group_codes
from ..inputs.options import Settings
from ..inputs.sample import Sample
from .plan import Plan


def resolve(plan: Plan, sample: Sample, settings: Settings) -> Plan:
    if "clusters" in sample.labels or settings.time_series or plan.constant:
        return plan
    y = sample.model.endog[sample.complete, None] if sample.model else sample["y"].values
    if not (repeats := _repeated_rows(sample["x"].values, y)):
        return plan
    caution = (
        f"{repeats:,} rows are exact duplicates of others although the data are continuous, so the "
        "rows are not independent and the p-value is too small. Drop the duplicates, or label them "
        "with clusters=."
    )
    return replace(plan, cautions=(*plan.cautions, caution))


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
