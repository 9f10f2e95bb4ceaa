"""Residuals of a linear model: its errors are resampled, and it is fitted again to each resample."""

from collections.abc import Iterable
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
from .plan import Binder, Plan
from .smoothing import orthonormal

_REACH = 2.5  # of the mean shift, in standard errors of a fitted value
_STEPS = 60  # of the mean shift, which settles well within them
_FEWEST_FREE = 4  # degrees of freedom, for enough arrangements


def read_model(fitted: Any, settings: Settings, labels: Iterable[str]) -> tuple[Any, Any, Settings]:
    """The regressors, the residuals, and the settings with their labels on the model's rows."""
    from statsmodels.regression.linear_model import GLS, OLS, WLS

    model: Any = getattr(fitted, "model", None)
    if type(model) not in (OLS, WLS, GLS) or not hasattr(fitted, "wresid"):
        got = type(fitted if model is None else model).__name__
        raise TypeError(
            "residual_test needs the least-squares results of a statsmodels OLS, WLS or GLS model, "
            f"as .fit() returns them; got {got}."
        )
    if model.exog is None or np.ndim(model.endog) != 1:
        raise ValueError("The model must have one response, and must still hold its data.")
    if settings.given is not None or settings.lags:
        raise TypeError("A test of residuals takes no given= or lags=; put those in the model.")
    index = model.data.row_labels
    regressors = pd.DataFrame(model.exog, index=index, columns=model.exog_names)
    regressors = regressors.loc[:, regressors.min() < regressors.max()]
    if regressors.empty:
        raise ValueError("The model has no regressor besides its constant.")
    errors = pd.Series(np.asarray(fitted.wresid), index=index, name="residuals")
    if errors.std() <= 1e-10 * np.abs(model.wendog).max():
        raise ValueError("The model fits exactly, so its residuals are only rounding error.")
    matched = {name: _on_rows(getattr(settings, name), regressors.index) for name in labels}
    return regressors, errors, Settings(**vars(settings) | matched)


def resolve(plan: Plan, sample: Sample, settings: Settings) -> Plan:
    if sample.model is None:
        return plan
    exog = sample.model.wexog[sample.complete][plan.rows]
    basis = orthonormal(exog / np.abs(exog).max(axis=0).clip(1e-300))
    if len(basis) - basis.shape[1] < _FEWEST_FREE:
        raise ValueError(f"The model leaves fewer than {_FEWEST_FREE} residual degrees of freedom.")
    return replace(
        plan,
        design=f"residuals, refitted; {plan.design}",
        hypothesis="the model's errors (y) are independent of its regressors (x)",
        exact=False,
        free=False,
        rebind=partial(Refitted, basis=basis),
    )


class Refitted(Adapter):
    """Residuals against regressors, with the model fitted again to each reordering of them.

    Residuals are orthogonal to the regressors and reordered ones are not, so without the refit the
    observed value would lie far below the null.
    """

    def __init__(self, bind: Binder, residuals: NDArray, basis: NDArray) -> None:
        self._bind, self._errors, self._basis = bind, estimate_errors(residuals, basis), basis
        super().__init__(self._refit(np.arange(len(basis))))
        self.cost = 20 * self.cost + 2e6
        self.rounding = max(self.rounding, 1e-9)

    def _refit(self, order: NDArray) -> Statistic:
        errors = self._errors[order]
        residuals = errors - self._basis @ (self._basis.T @ errors)
        # Rows with equal regressors and equal errors must stay tied.
        residuals = np.round(residuals / np.abs(self._errors).max(), 12)
        # If the model fits this reordering exactly, count it as extreme.
        return self._bind(residuals) if np.ptp(residuals) else self._inner

    def evaluate(self, orders: NDArray) -> Scores:
        with thread_limit(1 if self._inner.cost < 1e6 else None):  # too little to share out
            return Scores.join([self._score(self._refit(order)) for order in orders])

    def _score(self, statistic: Statistic) -> Scores:
        scores = statistic.evaluate(self.identity())
        return replace(scores, tested=statistic.reported(scores))

    def report(self, values: NDArray) -> NDArray:
        return values


def estimate_errors(residuals: NDArray, basis: NDArray) -> NDArray:
    """Errors that have these residuals, and as concentrated a law as mean shift can find.

    Least squares leaves in the residuals a small linear function of the regressors. Where the errors'
    law has an edge or atoms, a test sees that tilt clearly. Shuffled, the same tilt would blur the
    edge and hide each resample's own, so the test would reject too often.
    """
    errors = residuals[:, 0].copy()
    reach = _REACH * errors.std() * np.sqrt(basis.shape[1] / len(errors))
    for _ in range(_STEPS):
        ordered = np.sort(errors)
        sums = np.append(0, np.cumsum(ordered))
        low, high = (np.searchsorted(ordered, errors + side) for side in (-reach, reach))
        errors += basis @ (
            basis.T @ ((sums[high] - sums[low]) / np.maximum(high - low, 1) - errors)
        )
    return errors[:, None]


def _on_rows(labels: Any, index: pd.Index) -> Any:
    """A formula drops incomplete rows, so a column of the original frame may be longer."""
    if isinstance(labels, pd.Series | pd.DataFrame) and labels.index.is_unique:
        return labels.loc[index] if index.isin(labels.index).all() else labels
    return labels
