"""Fit several oblique curves together, to one side.

Curves that were taken one at a time lean a little off their true directions. Among many covariates
that leaves a part of the mean on both sides, too faint for any one term to show. The terms that
would turn a jointly fitted curve remove it to first order. Only one side's noise steers the fit,
so a needless curve costs degrees of freedom, but no bias.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...inputs.scaling import unit_rows
from .ridges import REACH, Ridges, places_along, ridge_fit, turning
from .spline_terms import cubic_splines

_INTERVALS = 5
_MOST_CURVES = 6
_STEPS, _FIRST_DAMPING = 8, 0.03  # of Levenberg and Marquardt's method
_BAR = 2.0  # times the columns: the deviance that a curve must gain, and a little under chance's


class Fit(NamedTuple):
    """On the steering rows."""

    directions: NDArray
    terms: NDArray  # each curve's splines, and then the columns
    curves: NDArray  # the weights of those splines, a row a curve
    residuals: NDArray

    @property
    def loss(self) -> float:
        return float(self.residuals @ self.residuals) + 1e-300


def joint_curves(ridges: Ridges, target: NDArray, room: int) -> tuple[NDArray, NDArray]:
    """At most `room` terms, and the indices along which the curves run. Both may be empty."""
    d, target = len(ridges.columns), target[ridges.steering]
    fit = Fit(np.empty((0, d)), target[None][:0], np.empty((0, _INTERVALS + 3)), target)
    for count in range(1, min(_MOST_CURVES, room // (d + _INTERVALS + 3)) + 1):
        start = np.vstack([fit.directions, ridges.steer(fit.residuals)])
        larger = _refined(ridges, start, target)
        deviance = (len(target) - count * (d + _INTERVALS)) * np.log(fit.loss / larger.loss)
        if deviance < _BAR * d:
            break
        fit = larger
    places = places_along(fit.directions, ridges.columns)
    splines = [cubic_splines(own, _INTERVALS) for own in places]
    terms = *splines, *_turns(fit, ridges.columns)
    return np.vstack([places[:0], *terms]), unit_rows(fit.directions @ ridges.columns)


def _refined(ridges: Ridges, directions: NDArray, target: NDArray) -> Fit:
    columns = ridges.columns[:, ridges.steering]
    fit, damping = _fit_along(directions, columns, target), _FIRST_DAMPING
    for _ in range(_STEPS):
        weights, _ = ridge_fit(
            np.vstack([*_turns(fit, columns), fit.terms]), fit.residuals, damping
        )
        step = 2 * REACH * weights[: directions.size].reshape(directions.shape)
        moved = _fit_along(fit.directions + step, columns, target)
        fit, damping = (moved, damping / 2) if moved.loss < fit.loss else (fit, damping * 8)
    return fit


def _turns(fit: Fit, columns: NDArray) -> list[NDArray]:
    places = places_along(fit.directions, columns)
    return [turning(curve, own, columns) for curve, own in zip(fit.curves, places, strict=True)]


def _fit_along(directions: NDArray, columns: NDArray, target: NDArray) -> Fit:
    directions = directions / np.linalg.norm(directions, axis=1, keepdims=True)
    splines = [cubic_splines(own, _INTERVALS) for own in places_along(directions, columns)]
    terms = np.vstack([*splines, columns])
    weights, _ = ridge_fit(terms, target)
    curves = weights[: -len(columns)].reshape(len(directions), -1)
    return Fit(directions, terms, curves, target - weights @ terms)
