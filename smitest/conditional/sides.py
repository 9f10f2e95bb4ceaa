"""One side of the test, once the design's terms are taken out of it."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..inputs.scaling import normal_scores, unit_rows
from .basis import Basis

_TIED_SHARE = 0.15  # of the rows at one value, from which residuals would only echo the fit
_NOTHING_LEFT = 1e-5  # of a column's spread
_HUBER = 2.5 * 1.4826  # median absolute residuals: 2.5 standard deviations of a normal law
_DIGITS = 9  # that are kept, lest rounding break ties


@dataclass(frozen=True)
class Fitted:
    """Its columns that are no function of the design. `used` flags those among all."""

    values: NDArray  # standardised, on their chosen scales
    residuals: NDArray
    errors: NDArray  # the residuals, studentised, and less any process
    tied: NDArray
    scales: NDArray  # which give the columns back their units
    used: NDArray

    @classmethod
    def of(cls, values: NDArray, log_units: NDArray, basis: Basis) -> "Fitted":
        residuals = basis.residuals(values)
        used = residuals.std(axis=1) > _NOTHING_LEFT
        values, residuals = values[used], residuals[used].round(_DIGITS)
        ordered, run = np.sort(values), max(int(_TIED_SHARE * basis.nobs), 1)
        tied = (ordered[:, run:] == ordered[:, :-run]).any(axis=1)
        errors = residuals / np.sqrt((1 - basis.leverages()).clip(0.01))
        scales = np.exp(log_units[used].clip(-600, 600))
        return cls(values, residuals, errors.round(_DIGITS), tied, scales, used)

    @property
    def source(self) -> NDArray:
        """What to take nonlinear features of."""
        return np.where(self.tied[:, None], self.values, self.errors)

    def winsorised(self) -> NDArray:
        """Huber's scores of the residuals."""
        limits = _HUBER * np.median(np.abs(self.residuals), axis=1, keepdims=True)
        limits[self.tied | (limits[:, 0] < _NOTHING_LEFT)] = np.inf
        return self.residuals.clip(-limits, limits)

    def spreads(self) -> NDArray:
        """The absolute normal scores of the untied columns' errors, standardised."""
        return unit_rows(np.abs(normal_scores(self.errors[~self.tied])))
