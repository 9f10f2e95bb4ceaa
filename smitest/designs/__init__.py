"""Study designs. Each owns its checks, its resampling and its wording."""

from collections.abc import Callable

import numpy as np

from ..inputs.options import Settings
from ..inputs.sample import Sample
from ..resampling.schemes import WithinGroups
from . import clusters, covariates, duplicates, residuals, series, strata
from .plan import Plan

#: By keyword, in the order in which they act. One that was not asked for returns the plan as it is.
DESIGNS: dict[str, Callable[[Plan, Sample, Settings], Plan]] = {
    "strata": strata.resolve,
    "given": covariates.resolve,
    "clusters": clusters.resolve,
    "duplicates": duplicates.resolve,
    "time_series": series.resolve,
    "model": residuals.resolve,
}
#: The keywords that take a label for each row. Their codes reach a design in `Sample.labels`.
LABELS = ["strata", "clusters"]


def register_design(keyword: str, design: Callable[[Plan, Sample, Settings], Plan]) -> None:
    """Let every test take row labels as `keyword`."""
    DESIGNS[keyword] = design
    LABELS.append(keyword)


def make_plan(sample: Sample, settings: Settings) -> Plan:
    n = sample.nobs
    plan = Plan(sample["x"].values, sample["y"].values, np.arange(n), WithinGroups(None, n))
    for design in DESIGNS.values():
        plan = design(plan, sample, settings)
    return plan
