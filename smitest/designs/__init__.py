"""Study designs. Each owns its checks, its resampling and its wording."""

from collections.abc import Callable, Iterable

import numpy as np

from ..inputs.options import Settings
from ..inputs.sample import Sample
from ..resampling.schemes import WithinGroups
from . import adjustment, clusters, covariates, duplicates, residuals, series, strata
from .plan import Plan

Design = Callable[[Plan, Sample, Settings], Plan]

#: In the order in which they act. One that was not asked for returns the plan as it is.
DESIGNS: dict[str, Design] = {
    "duplicates": duplicates.resolve,
    "strata": strata.resolve,
    "clusters": clusters.resolve,
    "time_series": series.resolve,
    "given": covariates.resolve,
    "adjustment": adjustment.resolve,
    "model": residuals.resolve,
}
#: The keywords that take a label for each row. Their codes reach a design in `Sample.labels`.
LABELS = ["strata", "clusters"]


def register_design(keyword: str, design: Design) -> None:
    """Let every test take row labels as `keyword`."""
    DESIGNS[keyword] = design
    LABELS.append(keyword)


def make_plan(sample: Sample, settings: Settings, designs: Iterable[Design] | None = None) -> Plan:
    """Each design sees the sample on the rows that those before it have kept."""
    n, current = sample.nobs, sample
    plan = Plan(sample["x"].values, sample["y"].values, np.arange(n), WithinGroups(None, n))
    for design in designs or DESIGNS.values():
        rows, plan = plan.rows, design(plan, current, settings)
        if plan.rows is not rows:
            current = sample.take(plan.rows)
    return plan
