"""Remove from x and y what the other designs have named as a nuisance."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..inputs.checks import check_memory
from ..inputs.labels import Groups
from ..inputs.options import Settings
from ..inputs.sample import Sample, varying_columns
from ..resampling.flips import Signs
from .plan import Nuisance, Plan, columns_of
from .regression.fitting import Fitted, Regression, regress
from .regression.multiplying import Adjustment
from .strata import level_strata

_COVARIATE_BYTES, _COLUMN_BYTES, _ROW_BYTES = 200, 200, 1500  # for each row, at the peak
_WORTH_A_NOTE = 0.5  # standard errors


def resolve(plan: Plan, sample: Sample, settings: Settings) -> Plan:
    if plan.varying().constant:
        return plan
    if plan.nuisance and plan.y_first:
        return _regress_out(plan.swapped(), plan.nuisance).swapped()
    if plan.nuisance:
        return _regress_out(plan, plan.nuisance)
    if plan.strata is None:
        return plan
    return replace(plan, x=level_strata(plan.x, plan.strata), y=level_strata(plan.y, plan.strata))


def _regress_out(plan: Plan, nuisance: Nuisance) -> Plan:
    n = len(plan.x)
    wanted = [varying_columns(plan.x), varying_columns(plan.y)]
    smooth, linear = columns_of(nuisance.smooth, n), columns_of(nuisance.linear, n)
    smooth = smooth[:, varying_columns(smooth)]
    width = sum(map(len, wanted)) + linear.shape[1]
    needed = n * (_COVARIATE_BYTES * smooth.shape[1] + _COLUMN_BYTES * width + _ROW_BYTES)
    check_memory(needed, "The regression on the covariates", "Use fewer rows or columns.")

    clusters = None if nuisance.clusters is None else Groups(nuisance.clusters)
    fit = regress(
        plan.x[:, wanted[0]],
        plan.y[:, wanted[1]],
        smooth,
        linear,
        plan.strata,
        clusters,
        serial=nuisance.blocks is not None,
    )
    x, y = map(_in_place, (fit.x, fit.y), wanted, fit.kept)
    plan = replace(plan, x=x, y=y, exact=False, free=False, scope=", of the residuals" + plan.scope)
    if plan.varying().constant:
        return plan
    units = nuisance.blocks(x, y) if nuisance.blocks else nuisance.clusters
    adjustment = Adjustment(fit, units, smooth)
    flipped = "rows" if units is None else "blocks of time" if nuisance.blocks else "clusters"
    note = (
        f"The test is approximate. It regresses features of x and y on {n - fit.basis.free:,} "
        f"terms chosen from the data, and flips the signs of their products in "
        f"{n if units is None else units.max() + 1:,} {flipped}."
    )
    scheme, notes = Signs(adjustment.n_units), (*plan.notes, note, *_allowance_notes(fit))
    return replace(plan, adjustment=adjustment, scheme=scheme, notes=notes)


def _allowance_notes(fit: Regression) -> list[str]:
    allowed = fit.leftover.allowed.max() if fit.leftover else 0.0
    if allowed * fit.basis.free**0.5 < _WORTH_A_NOTE:
        return []
    return [
        "x and y follow alike some interactions of the covariates that are hard to trace in full. "
        f"What is missed could correlate the residuals by up to {allowed:.2g}, so the test "
        "discounts that much. It gains power if you add any index that you know of to given=."
    ]


def _in_place(side: Fitted, wanted: NDArray, kept: NDArray) -> NDArray:
    """The residuals in their columns' places and units; 0 where nothing is left."""
    values = np.zeros((side.residuals.shape[1], len(wanted)))
    values[:, np.flatnonzero(wanted)[kept]] = side.residuals.T * side.scales
    return values
