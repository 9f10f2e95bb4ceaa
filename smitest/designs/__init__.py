"""Study designs. Each owns its checks, its resampling and its wording."""

from collections.abc import Callable, Iterable
from dataclasses import replace

import numpy as np

from ..inputs.options import Settings
from ..inputs.sample import Sample
from ..resampling.schemes import WithinGroups
from . import adjustment, clusters, covariates, duplicates, residuals, series, strata
from .plan import Plan

Design = Callable[[Plan, Sample, Settings], Plan]

#: Those that users have added, by keyword. A call takes a copy with it, in its settings.
REGISTERED: dict[str, Design] = {}


def register_design(keyword: str, design: Design) -> None:
    """Let every test take row labels as `keyword`. Their codes reach it in `Sample.labels`."""
    REGISTERED[keyword] = design


def _added(plan: Plan, sample: Sample, settings: Settings) -> Plan:
    """A user's design sets the whole scheme, so it would undo any other."""
    for keyword, design in settings.extensions.designs.items():
        if keyword in sample.labels:
            if not plan.free:
                raise ValueError(
                    f"{keyword}= cannot be combined with another design; here, {plan.design}."
                )
            plan = design(plan, sample, settings)
    return plan


#: In the order in which they act. One that was not asked for returns the plan as it is.
DESIGNS: tuple[Design, ...] = (
    duplicates.resolve,
    strata.resolve,
    clusters.resolve,
    series.resolve,
    covariates.resolve,
    residuals.declare,
    adjustment.resolve,
    _added,
    residuals.resolve,
)


def make_plan(sample: Sample, settings: Settings, designs: Iterable[Design] = DESIGNS) -> Plan:
    """Each design sees the sample on the rows that those before it have kept."""
    n, current = sample.nobs, sample
    plan = Plan(sample["x"].values, sample["y"].values, np.arange(n), WithinGroups(None, n))
    plan = replace(plan, y_first=sample.y_first and not sample.model)
    for design in designs:
        rows, plan = plan.rows, design(plan, current, settings)
        if plan.rows is not rows:
            current = sample.take(plan.rows)
    return plan
