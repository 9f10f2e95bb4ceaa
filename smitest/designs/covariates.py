"""Covariates: strata if their values repeat often and the rows are independent; else a regression."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..conditional.basis import indicators
from ..conditional.nuisance import Nuisance
from ..inputs.labels import crossed
from ..inputs.options import Settings
from ..inputs.sample import Block, Sample
from .plan import Plan
from .strata import stratify

MAX_COLUMNS = 200
_ROWS_A_CELL = 10  # from which permuting within the values of z wastes at most a tenth of the rows
_FEW_LEVELS = 12  # of a factor whose levels may interact with the other covariates


def resolve(plan: Plan, sample: Sample, settings: Settings) -> Plan:
    if (z := sample.blocks.get("z")) is None or z.constant:
        return plan
    where = "given z and the stratum" if "strata" in sample.labels else "given z"
    if (nuisance := plan.nuisance) is None:
        cells = crossed(plan.strata, z.values)
        one_label = plan.strata is None and [e.has_order for e in z.encodings] == [False]
        if one_label or _ROWS_A_CELL * (cells.max() + 1) <= len(cells):
            return stratify(plan, cells, "values of z", where)
        nuisance = Nuisance(factors=() if plan.strata is None else (plan.strata,))
        plan = replace(plan, hypothesis=f"x and y are independent {where}", proviso=f", {where}")
    else:
        hypothesis = f"{where}, {plan.hypothesis}"
        plan = replace(plan, hypothesis=hypothesis, proviso=f"{plan.proviso}, given z")
    columns, factors = split_covariates(z)
    if plan.strata is None and factors:  # the link may differ between its levels
        plan = replace(plan, strata=factors[-1])
    interacting = (f for f in factors if f is not plan.strata and f.max() < _FEW_LEVELS)
    columns += [level for factor in interacting for level in indicators(factor)]
    if len(columns) > MAX_COLUMNS:
        raise ValueError(f"z may have {MAX_COLUMNS} columns, and has {len(columns):,}.")
    nuisance = replace(
        nuisance,
        factors=(*nuisance.factors, *factors),
        covariates=(*nuisance.covariates, *columns),
        regressor=settings.regressor,
    )
    return replace(plan, nuisance=nuisance, design=f"{plan.design}, adjusted for z")


def split_covariates(z: Block) -> tuple[list[NDArray], list[NDArray]]:
    """Its columns of numbers; and the codes of its factors, that with the most levels last."""
    columns = list(zip(z.values.T, z.encodings, strict=True))
    factors = [crossed(column) for column, encoding in columns if encoding.width > 1]
    return [c for c, encoding in columns if encoding.width == 1], sorted(factors, key=np.max)
