"""Residuals of a fitted model: a new response is drawn from it, and it is fitted again each time."""

from collections.abc import Callable, Iterable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..inputs.options import Settings
from ..inputs.sample import Sample
from ..resampling.statistic import Adapter, Scores, Statistic
from ..runtime.threads import thread_limit
from .models.generalised import Generalised
from .models.linear import LeastSquares
from .plan import Binder, Plan
from .strata import level_strata

_FEWEST_FREE = 4  # degrees of freedom, for enough arrangements
_PLAIN_COVARIANCES = "nonrobust", "fixed scale", "fixed_scale", "hc0", "hc1", "hc2", "hc3"


def read_model(
    fitted: Any, settings: Settings, labels: Iterable[str]
) -> tuple[pd.DataFrame, pd.Series, LeastSquares | Generalised, Settings]:
    """The regressors, the residuals, the model, and the settings that match its rows and design."""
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
        raise ValueError("The model must have one response, and must still hold its data.")
    if settings.given is not None or settings.lags:
        raise TypeError("A test of residuals takes no given= or lags=; put those in the model.")
    model, data = kind(fitted), fitted.model
    regressors = pd.DataFrame(data.exog, index=data.data.row_labels)
    regressors.columns = data.exog_names[: regressors.shape[1]]
    options = vars(settings) | _design_of(fitted, settings)
    for name in (*labels, "time"):
        options[name] = _on_rows(options[name], regressors.index, model.used)
    regressors = regressors[model.used]
    regressors = regressors.loc[:, regressors.min() < regressors.max()]
    if regressors.empty:
        raise ValueError("The model has no regressor besides its constant.")
    residuals = pd.Series(model.residuals, index=regressors.index, name="residuals")
    return regressors, residuals, model, Settings(**options)


def resolve(plan: Plan, sample: Sample, settings: Settings) -> Plan:
    if (model := sample.model) is None:
        return plan
    if len(plan.rows) - np.linalg.matrix_rank(model.exog[sample.origin]) < _FEWEST_FREE:
        raise ValueError(f"The model leaves fewer than {_FEWEST_FREE} residual degrees of freedom.")
    plan, observed, refit = model.resampling(plan, sample.origin)
    return replace(
        plan,
        hypothesis="the model's errors (y) are independent of its regressors (x)",
        notes=plan.notes + model.notes,
        exact=False,
        free=False,
        rebind=partial(Refitted, observed, refit, plan.strata),
    )


class Refitted(Adapter):
    """Residuals against regressors, with the model fitted again to each resample.

    Residuals are orthogonal to the regressors and reordered ones are not, so without the refit the
    observed value would lie far below the null.
    """

    def __init__(
        self,
        observed: NDArray,
        refit: Callable[[NDArray], NDArray],
        strata: NDArray | None,
        bind: Binder,
    ) -> None:
        self._refit, self._strata, self._bind = refit, strata, bind
        super().__init__(bind(self._levelled(observed)))
        self.cost = 20 * self.cost + 2e6
        self.rounding = max(self.rounding, 1e-9)

    def observe(self) -> Scores:
        return self._score(self._inner)

    def evaluate(self, resamples: NDArray) -> Scores:
        with thread_limit(1 if self._inner.cost < 1e6 else None):  # too little to share out
            residuals = (self._levelled(self._refit(resample)) for resample in resamples)
            # If the model fits a resample exactly, count it as extreme.
            bound = (self._bind(r) if np.ptp(r) else self._inner for r in residuals)
            return Scores.join(list(map(self._score, bound)))

    def report(self, values: NDArray) -> NDArray:
        return values

    def _levelled(self, residuals: NDArray) -> NDArray:
        column = residuals[:, None]
        return column if self._strata is None else level_strata(column, self._strata)

    def _score(self, statistic: Statistic) -> Scores:
        scores = statistic.observe()
        return replace(scores, tested=statistic.report(scores.tested))


def _design_of(fitted: Any, settings: Settings) -> dict[str, Any]:
    """The options that the fit's covariance implies, unless the call gives a design of its own."""
    kind, details = str(fitted.cov_type).lower(), getattr(fitted, "cov_kwds", {})
    stated = settings.clusters is not None or settings.time_series is not None
    if kind in _PLAIN_COVARIANCES or stated:
        return {}
    if kind == "cluster" and np.ndim(groups := np.squeeze(details["groups"])) == 1:
        return {"clusters": np.asarray(groups)}
    if kind == "hac":
        return {"time_series": True, "shortest_block": 1 + (details["maxlags"] or 0)}
    raise ValueError(
        f"The fit's cov_type={fitted.cov_type!r} implies a design that cannot be read from it. Say "
        "which rows are independent, with clusters= or time_series=."
    )


def _on_rows(labels: Any, index: pd.Index, used: NDArray) -> Any:
    """A formula drops incomplete rows, so a column of the original frame may be longer."""
    framed = isinstance(labels, pd.Series | pd.DataFrame)
    if framed and labels.index.is_unique and index.isin(labels.index).all():
        labels = labels.loc[index]
    if labels is None or used.all() or len(labels) != len(used):
        return labels
    return (labels if framed else np.asarray(labels))[used]
