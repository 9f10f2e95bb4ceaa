"""Covariates: strata if they are discrete and the rows independent, and else a nuisance to regress."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..inputs.columns import with_indicators
from ..inputs.labels import crossed
from ..inputs.options import Settings
from ..inputs.sample import Block, Sample
from .plan import Nuisance, Plan
from .strata import stratify

MIN_ROWS, _ROWS_A_COLUMN = 30, 4
MAX_COLUMNS = 200  # whose pairs are all screened
# z is discrete if few rows have a value of their own in any one column, and not too many in all.
_ALONE_IN_ONE, _ALONE_IN_ALL = 0.05, 0.25
_FEW_LEVELS = 12  # of a factor whose levels are screened for interactions one by one


def resolve(plan: Plan, sample: Sample, settings: Settings) -> Plan:
    if (z := sample.blocks.get("z")) is None or z.constant:
        return plan
    where = "given z and the stratum" if "strata" in sample.labels else "given z"
    if plan.nuisance is None:
        cells = crossed(plan.strata, z.values)
        if is_discrete(z, cells):
            return stratify(plan, cells, "values of z", where)
        hypothesis = f"x and y are independent {where}"
        plan = replace(plan, hypothesis=hypothesis, proviso=f", {where}", nuisance=Nuisance())
    else:
        plan = replace(
            plan, hypothesis=f"{where}, {plan.hypothesis}", proviso=f"{plan.proviso}, given z"
        )
    assert plan.nuisance
    strata, smooth, linear = split_covariates(z, plan.strata)
    width = smooth.shape[1] + linear.shape[1]
    if smooth.shape[1] > MAX_COLUMNS:
        raise ValueError(f"z may have {MAX_COLUMNS} columns, and has {smooth.shape[1]:,}.")
    free = len(smooth) - (0 if strata is None else strata.max())
    if free < (needed := max(MIN_ROWS, _ROWS_A_COLUMN * width)):
        raise ValueError(
            f"Regressing on a z of {z.values.shape[1]} column(s) needs at least "
            f"{needed + len(smooth) - free} rows; there are {len(smooth)}."
        )
    nuisance = replace(
        plan.nuisance,
        smooth=(*plan.nuisance.smooth, smooth),
        linear=(*plan.nuisance.linear, linear),
    )
    return replace(plan, nuisance=nuisance, strata=strata, design=f"{plan.design}, adjusted for z")


def split_covariates(z: Block, strata: NDArray | None) -> tuple[NDArray | None, NDArray, NDArray]:
    """Strata, smooth columns and linear ones. With no strata, the largest factor becomes them."""
    widths = np.array([encoding.width for encoding in z.encodings])
    used = np.ones(len(widths), bool)
    if strata is None and widths.max() > 1:
        largest = widths.argmax()
        used[largest] = False
        strata = crossed(z.values[:, largest])
    smooth, linear = (
        with_indicators(z.values[:, part], [z.encodings[j] for j in np.flatnonzero(part)], "z")
        for part in (used & (widths <= _FEW_LEVELS), used & (widths > _FEW_LEVELS))
    )
    return strata, smooth, linear


def is_discrete(z: Block, cells: NDArray) -> bool:
    def alone(codes: NDArray) -> float:
        return np.count_nonzero(np.bincount(codes) == 1) / len(codes)

    numeric = [
        c for c, encoding in zip(z.values.T, z.encodings, strict=True) if not encoding.levels
    ]
    if len(z.encodings) == 1 and not numeric:  # a lone label can borrow from no other
        return True
    return alone(cells) <= _ALONE_IN_ALL and all(
        alone(crossed(column)) <= _ALONE_IN_ONE for column in numeric
    )
