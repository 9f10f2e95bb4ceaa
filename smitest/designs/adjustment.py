"""Take out of x and y what the other designs have declared, and choose how to resample the rest."""

from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from ..conditional.fit import Fitted, fit
from ..conditional.nuisance import Nuisance
from ..conditional.products import Adjustment
from ..inputs.checks import check_memory
from ..inputs.options import Settings
from ..inputs.sample import Sample, varying_columns
from ..inputs.seeds import fixed_stream
from ..resampling.flips import Signs
from .plan import Plan
from .strata import level_strata

_COLUMN_BYTES, _ROW_BYTES = 200, 1500  # for each row, at the peak


def resolve(plan: Plan, sample: Sample, settings: Settings) -> Plan:
    if plan.varying().constant:
        return plan
    if plan.nuisance and plan.y_first:
        return _adjusted(plan.swapped(), plan.nuisance).swapped()
    if plan.nuisance:
        return _adjusted(plan, plan.nuisance)
    if plan.strata is None:
        return plan
    return replace(plan, x=level_strata(plan.x, plan.strata), y=level_strata(plan.y, plan.strata))


def _adjusted(plan: Plan, nuisance: Nuisance) -> Plan:
    n, width = len(plan.x), plan.x.shape[1] + plan.y.shape[1]
    needed = n * (_COLUMN_BYTES * width + _ROW_BYTES)
    check_memory(needed, "The regression on the design", "Use fewer rows or columns.")
    varying = [varying_columns(plan.x), varying_columns(plan.y)]
    nuisance = replace(nuisance, strata=plan.strata)
    found = fit(plan.x[:, varying[0]], plan.y[:, varying[1]], nuisance)
    pilot = None
    if nuisance.swapped:
        (pilot,) = plan.scheme.draw(fixed_stream("pilot", plan.x, plan.y), 1)
    adjustment = Adjustment(found, nuisance, pilot)
    x, y = (_in_place(adjustment, *side) for side in zip((found.x, found.y), varying, strict=True))
    plan = replace(plan, x=x, y=y, free=False, scope=", of the residuals" + plan.scope)
    if plan.varying().constant:
        return plan
    if nuisance.swapped:
        return replace(plan, adjustment=adjustment)
    note = _describe(nuisance, n - found.covariance.basis.df_resid, bool(found.process), n)
    scheme = Signs(adjustment.n_units)
    return replace(
        plan, adjustment=adjustment, scheme=scheme, exact=False, notes=(*plan.notes, note)
    )


def _describe(nuisance: Nuisance, terms: int, has_process: bool, n: int) -> str:
    whitened, units = ", and a Gaussian process" * has_process, f"{n:,} rows"
    if nuisance.units is not None:
        clustered = nuisance.clusters is not None
        errors = "a random intercept" if clustered else "autoregressive errors"
        whitened = f", with {errors}" * (clustered or nuisance.places is not None)
        units = f"{nuisance.units.max() + 1:,} {'clusters' if clustered else 'blocks of time'}"
    return (
        f"The test is approximate. It regresses features of x and y on {terms:,} "
        f"term{'s' * (terms > 1)}{whitened}, and calibrates their products by the wild bootstrap "
        f"over {units}."
    )


def _in_place(adjustment: Adjustment, side: Fitted, varying: NDArray) -> NDArray:
    """The whitened residuals, in their columns' places and units; 0 where nothing is left."""
    values = np.zeros((side.values.shape[1], len(varying)))
    if side.used.any():
        tested = adjustment.whitened(side).round(9)  # lest rounding break their ties
        values[:, np.flatnonzero(varying)[side.used]] = tested.T * side.scales
    return values
