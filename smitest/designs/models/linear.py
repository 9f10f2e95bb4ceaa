"""Least squares: an estimate of the errors is reordered as the design allows."""

from dataclasses import replace
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ...inputs.seeds import fixed_stream
from ..plan import Plan
from .refits import Refit, Refits, with_exact_ties

_REACH = 2.5  # of the mean shift, in standard errors of a fitted value
_STEPS = 60  # of the mean shift, which settles well within them
_TIED = 0.02  # the chance that two responses are equal, from which their ties show in a test
_ROUNDING, _RESPONSE_ROUNDING = 1e-11, 1e-14  # of a residual, against the largest one and response


class LeastSquares:
    """`residuals` have nothing random in them, so they can set the canonical order of the rows."""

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
        residuals = np.asarray(fitted.wresid)[self.used]
        largest_response = np.abs(model.wendog).max()
        if residuals.std() <= 1e-10 * largest_response:
            raise ValueError("The model fits exactly, so its residuals are only rounding error.")
        norms = np.linalg.norm(self.exog, axis=0) * np.linalg.norm(residuals)
        if (np.abs(residuals @ self.exog) > 1e-4 * norms).any():
            raise ValueError(
                "These are not the model's least-squares residuals, as after fit_regularized. Fit "
                "a model of the chosen regressors with .fit(), and test that."
            )
        # Regressors in very different units leave more error in the fit than this projection does.
        span = span_of(self.exog)
        self._residuals = residuals - residuals @ span.T @ span
        self._unwhitened_spread = np.asarray(fitted.resid)[self.used].std()
        rounding = _ROUNDING * np.abs(residuals).max() + _RESPONSE_ROUNDING * largest_response
        self.residuals = with_exact_ties(self._residuals, rounding)

    def resampling(self, plan: Plan, rows: NDArray) -> tuple[Plan, Refits, Refit]:
        """The plan, the observed residuals, and the residuals of refits to some resamples."""
        span, residuals = span_of(self.exog[rows]), self._residuals[rows]
        if width := self._noise_width():
            stream = fixed_stream("blur", self.residuals[rows, None])
            residuals = residuals + width * stream.uniform(-0.5, 0.5, len(rows))
            note = "The response has many ties, so uniform noise was added to the residuals."
            plan = replace(plan, notes=(*plan.notes, note))
        errors = _sharpened(residuals, span)
        errors /= np.abs(errors).max()

        def refit(orders: NDArray) -> Refits:
            residuals = errors.take(orders)
            residuals -= residuals @ span.T @ span
            residuals.round(12, out=residuals)  # equal regressors and errors must stay tied
            return Refits.unchecked(residuals)

        observed = with_exact_ties(errors - errors @ span.T @ span, _ROUNDING)
        plan = replace(plan, design=f"residuals, refitted; {plan.design}")
        return plan, Refits.unchecked(observed[None]), refit

    def tangents(self, rows: NDArray) -> NDArray:
        """For each coefficient, the slope of the residuals."""
        return self.exog[rows]

    def _noise_width(self) -> float:
        """Tied responses leave stripes of residuals, which tell every row's fitted value.

        Noise as wide as the gaps between the stripes hides them, and is independent of anything.
        """
        levels, counts = np.unique(self.endog, return_counts=True)
        n = len(self.endog)
        if len(levels) < 2 or counts @ (counts - 1) < _TIED * n * n:
            return 0.0
        gap = np.median(np.repeat(np.diff(levels), counts[1:] + counts[:-1]))
        least = 2 * _REACH * np.sqrt(self.exog.shape[1] / n)
        return float(max(gap / self._unwhitened_spread, least) * self._residuals.std())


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
