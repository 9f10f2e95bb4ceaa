"""Residuals of a fitted model: a new response is drawn from it, and it is fitted again each time."""

import warnings
from collections.abc import Callable
from dataclasses import replace
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..inputs.options import Settings
from ..inputs.ranking import inverted
from ..inputs.sample import Sample, complete_rows
from ..inputs.tables import read_table
from ..resampling.statistic import Adapter, Scores, Statistic
from ..runtime.threads import side_by_side
from .models.generalised import Generalised
from .models.linear import LeastSquares
from .plan import Plan
from .strata import level_strata

_FEWEST_FREE = 4  # degrees of freedom, for enough arrangements
_CELLS = 2**16  # of the residuals that are refitted at once, in cache
_PLAIN_COVARIANCES = "nonrobust", "fixed scale", "fixed_scale", "hc0", "hc1", "hc2", "hc3"


def fit_least_squares(x: pd.DataFrame, y: pd.DataFrame, missing: str) -> Any:
    from statsmodels.regression.linear_model import OLS

    regressors, response = read_table(x, "x"), read_table(y, "y")
    complete_rows([regressors, response], missing)
    if response.values.shape[1] > 1:
        raise ValueError("The formula of a model must have one response, which is a number.")
    exog = pd.DataFrame(regressors.values, x.index, regressors.layout.names)
    exog.insert(0, "Intercept", 1.0, allow_duplicates=True)
    with warnings.catch_warnings(action="ignore"):  # that a label's indicators sum to the intercept
        return OLS(pd.Series(response.values[:, 0], x.index), exog, missing="drop").fit()


def read_model(
    fitted: Any, settings: Settings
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
    settings = replace(settings, **_design_of(fitted, settings))
    on_rows = partial(_on_rows, index=regressors.index, used=model.used)
    labels = {name: on_rows(given) for name, given in settings.labels.items()}
    regressors = regressors[model.used]
    regressors = regressors.loc[:, regressors.min() < regressors.max()]
    if regressors.empty:
        raise ValueError("The model has no regressor besides its constant.")
    residuals = pd.Series(model.residuals, index=regressors.index, name="residuals")
    return (
        regressors,
        residuals,
        model,
        replace(settings, labels=labels, time=on_rows(settings.time)),
    )


def resolve(plan: Plan, sample: Sample, settings: Settings) -> Plan:
    if (model := sample.model) is None:
        return plan
    if len(plan.rows) - np.linalg.matrix_rank(model.exog[sample.origin]) < _FEWEST_FREE:
        raise ValueError(f"The model leaves fewer than {_FEWEST_FREE} residual degrees of freedom.")
    plan, observed, refit = model.resampling(plan, sample.origin)
    observed = _levelled(observed[None], plan.strata)[0]
    return replace(
        plan,
        y=observed[:, None],
        hypothesis="the model's errors (y) are independent of its regressors (x)",
        notes=plan.notes + model.notes,
        exact=False,
        free=False,
        refit=partial(Refitted, observed, refit, model.row_cost, plan.strata),
    )


class Refitted(Adapter):
    """Residuals against regressors, with the model fitted again to each resample.

    Residuals are orthogonal to the regressors and reordered ones are not, so without the refit the
    observed value would lie far below the null. The new residuals take the observed ones' values,
    rank for rank, so that each resample is only an order.
    """

    def __init__(
        self,
        observed: NDArray,
        refit: Callable[[NDArray], NDArray],
        row_cost: float,
        strata: NDArray | None,
        inner: Statistic,
    ) -> None:
        super().__init__(inner)
        self._refit, self._strata = refit, strata
        self._ascending = np.argsort(observed, kind="stable").astype(np.int32)
        self.cost += self.nobs * row_cost
        self.observes_identity = False

    def observe(self) -> Scores:
        return self._inner.observe()

    def evaluate(self, resamples: NDArray) -> Scores:
        step = max(1, _CELLS // self.nobs)
        parts = [(resamples[first : first + step],) for first in range(0, len(resamples), step)]
        orders = side_by_side(self._orders, parts, worthwhile=True)
        return self._inner.evaluate(np.concatenate(orders))

    def _orders(self, resamples: NDArray) -> NDArray:
        residuals = _levelled(self._refit(resamples), self._strata)
        orders = self._ascending.take(inverted(np.argsort(residuals)))
        orders[np.ptp(residuals, axis=1) == 0] = self.identity()  # an exact fit counts as extreme
        return orders


def _levelled(residuals: NDArray, strata: NDArray | None) -> NDArray:
    return residuals if strata is None else level_strata(residuals.T, strata).T


def _design_of(fitted: Any, settings: Settings) -> dict[str, Any]:
    """The options that the fit's covariance implies, unless the call gives a design of its own."""
    kind = str(fitted.cov_type).lower()
    details = getattr(fitted, "cov_kwds", {})
    stated = "clusters" in settings.labels or settings.time_series is not None
    if kind in _PLAIN_COVARIANCES or stated:
        return {}
    if kind == "cluster" and np.ndim(groups := np.squeeze(details["groups"])) == 1:
        return {"labels": {**settings.labels, "clusters": np.asarray(groups)}}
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
