"""Least squares: an estimate of the errors is reordered as the design allows."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...inputs.seeds import fixed_stream
from ..plan import Plan

_REACH = 2.5  # of the mean shift, in standard errors of a fitted value
_STEPS = 60  # of the mean shift, which settles well within them
_TIED = 0.02  # the chance that two responses are equal, from which their ties show in a test


class LeastSquares:
    row_cost = 15.0  # nanoseconds to refit and rank one row

    @staticmethod
    def takes(fitted: Any) -> bool:
        from statsmodels.regression.linear_model import GLS, OLS, WLS

        return type(getattr(fitted, "model", None)) in (OLS, WLS, GLS) and hasattr(fitted, "wresid")

    def __init__(self, fitted: Any) -> None:
        model = fitted.model
        self.used = np.broadcast_to(getattr(model, "weights", 1) > 0, len(model.endog))
        self.n_omitted = len(getattr(model.data, "missing_row_idx", ())) + np.sum(~self.used)
        self.endog, self.exog = model.endog[self.used], model.wexog[self.used]
        self.residuals = np.asarray(fitted.wresid)[self.used]
        self.notes = tuple[str, ...]()
        if self.residuals.std() <= 1e-10 * np.abs(model.wendog).max():
            raise ValueError("The model fits exactly, so its residuals are only rounding error.")
        norms = np.linalg.norm(self.exog, axis=0) * np.linalg.norm(self.residuals)
        if (np.abs(self.residuals @ self.exog) > 1e-4 * norms).any():
            raise ValueError(
                "These are not the model's least-squares residuals, as after fit_regularized. Fit "
                "a model of the chosen regressors with .fit(), and test that."
            )
        self._blur_ties(np.asarray(fitted.resid)[self.used].std())

    def resampling(self, plan: Plan, rows: NDArray) -> tuple[Plan, NDArray, Callable[..., NDArray]]:
        """The plan, the observed residuals, and the residuals of refits to some resamples."""
        span = span_of(self.exog[rows])
        errors = _sharpened(self.residuals[rows], span)
        errors /= np.abs(errors).max()

        def refit(orders: NDArray) -> NDArray:
            residuals = errors.take(orders)
            residuals -= residuals @ span.T @ span
            return residuals.round(12, out=residuals)  # equal regressors and errors must stay tied

        design = f"residuals, refitted; {plan.design}"
        return replace(plan, design=design), refit(np.arange(len(rows))[None])[0], refit

    def _blur_ties(self, spread: float) -> None:
        """Tied responses leave stripes of residuals, which tell every row's fitted value.

        Noise as wide as the gaps between the stripes hides them, and is independent of anything.
        """
        levels, counts = np.unique(self.endog, return_counts=True)
        n = len(self.endog)
        if len(levels) < 2 or counts @ (counts - 1) < _TIED * n * n:
            return
        gap = np.median(np.repeat(np.diff(levels), counts[1:] + counts[:-1])) / spread
        width = max(gap, 2 * _REACH * np.sqrt(self.exog.shape[1] / n)) * self.residuals.std()
        noise = fixed_stream("blur", self.residuals[:, None]).uniform(-0.5, 0.5, n)
        self.residuals = self.residuals + width * noise
        self.notes = ("The response has many ties, so uniform noise was added to the residuals.",)


def span_of(exog: NDArray) -> NDArray:
    """Orthonormal rows that span the regressors."""
    from scipy.linalg import orth

    return orth(exog / np.abs(exog).max(axis=0).clip(1e-300), rcond=1e-9).T


def _sharpened(residuals: NDArray, span: NDArray) -> NDArray:
    """Errors that have these residuals, and as concentrated a law as mean shift can find.

    Least squares leaves in the residuals a small linear function of the regressors. Where the errors'
    law has an edge or atoms, a test sees that tilt clearly. Shuffled, the same tilt would blur the
    edge and hide each resample's own, so the test would reject too often.
    """
    errors = residuals - residuals @ span.T @ span
    reach = _REACH * errors.std() * np.sqrt(len(span) / len(errors))
    for _ in range(_STEPS):
        ordered = np.sort(errors)
        sums = np.append(0, np.cumsum(ordered))
        low, high = (np.searchsorted(ordered, errors + side) for side in (-reach, reach))
        shifts = (sums[high] - sums[low]) / np.maximum(high - low, 1) - errors
        errors += shifts @ span.T @ span
    return errors
