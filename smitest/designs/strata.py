"""Strata: rows are permuted within their groups, which is exact."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..inputs.labels import Groups
from ..inputs.options import Settings
from ..inputs.sample import Sample, varying_columns
from ..inputs.scaling import rescale
from ..resampling.schemes import WithinGroups, arrangements
from .plan import Plan

MIN_ARRANGEMENTS = 20  # to reach p = 0.05
_WILD = 12.0  # standard deviations, beyond which a value does not move its stratum's mean
_LEAST_VARIANCE = 0.1  # of the pooled one; a near-constant stratum must not be blown up


def resolve(plan: Plan, sample: Sample, settings: Settings) -> Plan:
    if (strata := sample.labels.get("strata")) is None:
        return plan
    plan = stratify(plan, strata, "strata", "within every stratum")
    for role, values in ("x", plan.x), ("y", plan.y):
        if values.size and not varies_within(values, strata).any():
            raise ValueError(
                f"{role} is constant within every stratum, so nothing can be found there. To test "
                "between the groups, pass them as clusters= instead."
            )
    return plan


def stratify(plan: Plan, strata: NDArray, noun: str, where: str) -> Plan:
    design = f"within {strata.max() + 1:,} {noun}"
    if (ways := arrangements(strata)) < MIN_ARRANGEMENTS:
        raise ValueError(
            f"There is nothing to permute: {len(strata):,} rows {design} can be arranged in only "
            f"{ways} way(s), too few to reach a usual level. Use coarser groups, or "
            "conditional_smi_test for a continuous variable."
        )
    alone = np.count_nonzero(np.bincount(strata) == 1)
    return replace(
        plan,
        scheme=WithinGroups(strata, len(strata)),
        design=design + f"; {alone:,} row(s) alone in theirs add nothing" * bool(alone),
        hypothesis=f"x and y are independent {where}",
        proviso=f", {where}",
        scope=f", within {noun}",
        free=False,
        strata=strata,
    )


def varies_within(values: NDArray, strata: NDArray) -> NDArray:
    firsts = np.unique(strata, return_index=True)[1]
    return (values != values[firsts[strata]]).any(axis=0)


def level_strata(values: NDArray, strata: NDArray) -> NDArray:
    """Give every stratum about the same mean and spread. No order within strata changes these."""
    levelled, groups = np.zeros_like(values), Groups(strata)
    if (used := varying_columns(values) & varies_within(values, strata)).any():
        scaled = rescale(values[:, used], standardize=True)
        rows = scaled.values.T
        rows = rows - _shrunk_means(rows.clip(-_WILD, _WILD), groups)
        squares = np.square(rows.clip(-_WILD, _WILD))
        ratios = _shrunk_means(squares, groups) / squares.mean(axis=1, keepdims=True)
        rows /= np.sqrt(ratios.clip(_LEAST_VARIANCE))
        # Rounding must not decide which values tie.
        levelled[:, used] = rows.T.round(9) * np.exp(scaled.log_units.clip(-400, 400))
    return levelled


def _shrunk_means(rows: NDArray, groups: Groups) -> NDArray:
    """Each row's stratum means, shrunk as random effects: noisy ones would blur a shared shape."""
    overall, n = rows.mean(axis=1, keepdims=True), rows.shape[1]
    means = groups.means(rows) - overall
    within = np.square(rows - overall - means).sum(axis=1, keepdims=True) / max(n - len(groups), 1)
    between = np.square(means).sum(axis=1, keepdims=True) - (len(groups) - 1) * within
    between = between.clip(0) / n
    return overall + means * between / (between + within / groups.sizes[groups.codes] + 1e-300)
