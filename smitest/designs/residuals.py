"""Residuals of a fitted model: a new response is drawn from it, and it is fitted again each time."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..inputs.options import Settings
from ..inputs.ranking import inverted
from ..inputs.sample import Sample
from ..resampling.statistic import Adapter, Scores, Statistic
from ..runtime.threads import side_by_side
from .models.counts import PooledWithChecks
from .models.covariance import with_design_of
from .models.generalised import Generalised
from .models.linear import LeastSquares, span_of
from .models.refits import Refit, Refits
from .models.rows import ModelRows
from .plan import Plan
from .strata import level_strata

_HYPOTHESIS = "the model's errors (y) are independent of its regressors (x)"
_FEWEST_FREE = 4  # degrees of freedom, for enough arrangements
_CELLS = 2**16  # of the residuals that are refitted at once, in cache


def read_model(
    fitted: Any, settings: Settings
) -> tuple[pd.DataFrame, pd.Series, LeastSquares | Generalised, Settings]:
    """The regressors, the residuals, the model, and the settings that match its rows and design."""
    if getattr(getattr(fitted, "model", None), "endog", ()) is None:
        raise ValueError(
            "The model no longer holds its data, as after remove_data(), so it cannot be refitted. "
            "Test it before removing them, or fit it again."
        )
    kind = next((k for k in (LeastSquares, Generalised) if k.takes(fitted)), None)
    if kind is None:
        raise TypeError(
            "residual_test needs the results of .fit() on a statsmodels OLS, WLS, GLS, GLM, Logit, "
            "Probit, Poisson or NegativeBinomial model; got "
            f"{type(fitted).__name__} of {type(getattr(fitted, 'model', fitted)).__name__}. Do not "
            "pass Pearson or deviance residuals to smi_test instead: their law changes with the "
            "regressors, so even a correct model is rejected."
        )
    if fitted.model.exog is None or np.ndim(fitted.model.endog) != 1:
        raise ValueError("The model must have one response, and some regressors.")
    if settings.given is not None or settings.lags:
        raise TypeError("A test of residuals takes no given= or lags=; put those in the model.")
    model, data = kind(fitted), fitted.model
    rows = ModelRows.of(data.data, model.used)
    regressors = pd.DataFrame(data.exog, index=rows.index)
    regressors.columns = data.exog_names[: regressors.shape[1]]
    settings = with_design_of(fitted, settings)
    labels = {name: rows.match(given, name) for name, given in settings.labels.items()}
    settings = replace(settings, labels=labels, time=rows.match(settings.time, "time"))
    regressors = regressors[model.used]
    regressors = regressors.loc[:, regressors.min() < regressors.max()]
    if regressors.empty:
        raise ValueError("The model has no regressor besides its constant.")
    residuals = pd.Series(model.residuals, index=regressors.index, name="residuals")
    return regressors, residuals, model, settings


def declare(plan: Plan, sample: Sample, settings: Settings) -> Plan:
    """Dependent rows cannot be simulated, so their residuals go to the wild bootstrap. In place of
    a refit, features are made orthogonal to the directions in which a refit would move them."""
    if (model := sample.model) is None or plan.nuisance is None:
        return plan
    _, observed, _ = model.resampling(plan, sample.origin)
    return replace(
        plan,
        y=observed.residuals.reshape(-1, 1),
        hypothesis=_HYPOTHESIS,
        design=f"residuals; {plan.design}",
        exact=False,
        nuisance=replace(plan.nuisance, tangents=model.tangents(sample.origin)),
    )


def resolve(plan: Plan, sample: Sample, settings: Settings) -> Plan:
    """The random parts of residuals are drawn here, where the rows are in their canonical order."""
    if (model := sample.model) is None or plan.nuisance:
        return plan
    if len(plan.rows) - len(span_of(model.exog[sample.origin])) < _FEWEST_FREE:
        raise ValueError(f"The model leaves fewer than {_FEWEST_FREE} residual degrees of freedom.")
    plan = replace(plan, hypothesis=_HYPOTHESIS)
    plan, observed, refit = model.resampling(plan, sample.origin)
    observed = observed._replace(residuals=_levelled(observed.residuals, plan.strata))
    return replace(
        plan,
        y=observed.residuals.reshape(-1, 1),
        exact=False,
        free=False,
        refit=partial(Refitted, observed, refit, model.row_cost, plan.strata),
    )


def with_checks(refitted: Statistic, pilot: Callable[[], Scores]) -> Statistic:
    """Pooled with the checks of the model's counts, if it has any."""
    checked = isinstance(refitted, Refitted) and refitted.has_checks
    return PooledWithChecks(refitted, pilot()) if checked else refitted


class Refitted(Adapter):
    """Residuals against regressors, with the model fitted again to each resample.

    Residuals are orthogonal to the regressors and reordered ones are not, so without the refit the
    observed value would lie far below the null. The new residuals take the observed ones' values,
    rank for rank, so that each resample is only an order.
    """

    def __init__(
        self,
        observed: Refits,
        refit: Refit,
        row_cost: float,
        strata: NDArray | None,
        inner: Statistic,
    ) -> None:
        super().__init__(inner)
        self._refit, self._strata = refit, strata
        self._ascending = np.argsort(observed.residuals[0], kind="stable").astype(np.int32)
        self._observed_checks, self.has_checks = observed.checks, bool(observed.checks.size)
        self.cost += self.nobs * row_cost
        self.observes_identity = False

    def observe(self) -> Scores:
        return _beside(self._inner.observe(), self._observed_checks)

    def evaluate(self, resamples: NDArray) -> Scores:
        step = max(1, _CELLS // self.nobs)
        parts = [(resamples[first : first + step],) for first in range(0, len(resamples), step)]
        orders, checks = zip(*side_by_side(self._orders, parts, worthwhile=True), strict=True)
        return _beside(self._inner.evaluate(np.concatenate(orders)), np.concatenate(checks))

    def _orders(self, resamples: NDArray) -> tuple[NDArray, NDArray]:
        """Of each refit's residuals; and its checks."""
        residuals, checks = self._refit(resamples)
        residuals = _levelled(residuals, self._strata)
        orders = self._ascending.take(inverted(np.argsort(residuals)))
        orders[np.ptp(residuals, axis=1) == 0] = self.identity()  # an exact fit counts as extreme
        return orders, checks


def _beside(scores: Scores, checks: NDArray) -> Scores:
    return Scores(scores.tested, scores.parts | {"check": checks})


def _levelled(residuals: NDArray, strata: NDArray | None) -> NDArray:
    return residuals if strata is None else level_strata(residuals.T, strata).T
