"""Strata: rows are permuted within their groups, which is exact."""

from dataclasses import replace

from numpy.typing import NDArray

from ..inputs.options import Settings
from ..inputs.sample import Sample
from ..resampling.schemes import WithinGroups, arrangements
from .plan import Plan

_MIN_ARRANGEMENTS = 20  # to reach p = 0.05


def resolve(plan: Plan, sample: Sample, settings: Settings) -> Plan:
    if (strata := sample.labels.get("strata")) is None:
        return plan
    return stratify(plan, strata, "strata", "within every stratum")


def stratify(plan: Plan, strata: NDArray, noun: str, where: str) -> Plan:
    design = f"within {strata.max() + 1:,} {noun}"
    if (ways := arrangements(strata)) < _MIN_ARRANGEMENTS:
        raise ValueError(
            f"There is nothing to permute: {len(strata):,} rows {design} can be arranged in only "
            f"{ways} way(s), too few to reach a usual level. Use coarser groups, or "
            "conditional_smi_test for a continuous variable."
        )
    return replace(
        plan,
        scheme=WithinGroups(strata, len(strata)),
        design=design,
        hypothesis=f"x and y are independent {where}",
        scope=", ignoring the groups",
        free=False,
        strata=strata,
    )
