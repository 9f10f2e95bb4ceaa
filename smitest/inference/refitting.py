"""Resample a linear model's errors, and fit the model again to each resample."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..kernels.launch import thread_limit
from .adapters import Adapter
from .statistic import Method

_REACH = 2.5
_STEPS = 60


class Refitted(Adapter):
    """Residuals against regressors, with the model fitted again to each reordering of them.

    Residuals are orthogonal to the regressors and reordered ones are not, so without the refit the
    observed value would lie far below the null.
    """

    def __init__(self, method: Method, x: NDArray, residuals: NDArray, basis: NDArray) -> None:
        self._method, self._errors, self._basis = method, estimate_errors(residuals, basis), basis
        self._x, self._width = method.prepare(x, "x", 1), x.shape[1]
        super().__init__(self._refit(np.arange(len(x))))
        self.cost = 20 * self.cost + 2e6
        self.rounding = max(self.rounding, 1e-9)

    def _refit(self, order: NDArray) -> Any:
        errors = self._errors[order]
        residuals = errors - self._basis @ (self._basis.T @ errors)
        # Rows with equal regressors and equal errors must stay tied.
        residuals = np.round(residuals / np.abs(self._errors).max(), 12)
        if np.ptp(residuals) == 0:  # the model fits this reordering exactly: count it as extreme
            return self._inner
        return self._method.bind(self._x, self._method.prepare(residuals, "y", self._width))

    def evaluate(self, orders: NDArray) -> NDArray:
        with thread_limit(1 if self._inner.cost < 1e6 else None):  # too little to share out
            statistics = map(self._refit, orders)
            return np.vstack([s.report(s.evaluate(self.identity())) for s in statistics])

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
