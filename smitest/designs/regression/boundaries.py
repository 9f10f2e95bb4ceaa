"""Fit a jump across the boundary at which a weighted sum of features is 0.

A sigmoid of a score is made ever steeper while its boundary is moved, by Levenberg and Marquardt's
method.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .basis import Basis
from .ridges import ridge_fit

_THRESHOLDS = np.linspace(0.04, 0.96, 24)  # quantiles of a score, at which a climb may start
_STEEPNESS = 2, 2, 4, 4, 8, 8, 16, 16  # in each step, for each standard deviation of the score
_FIRST_STEEPNESS = np.array([2, 8], np.float32)  # the second tells apart jumps that lie close
_WORTH_CLIMBING = 12.0  # a start's squared z-score
_FINER = 4  # times the steepness that keeps as many rows on the slope, however many there are
_DAMPINGS = 0.03, 0.5
_ROWS_IN_DOUBT = 3  # for each weight of a boundary


class Boundary(NamedTuple):
    """It lies where the score is 0. The features are as `as_features` gives them."""

    features: NDArray
    weights: NDArray
    deviance: float = 0.0  # that its jump gains, less what its weights would gain by chance

    @property
    def score(self) -> NDArray:
        return self.weights @ self.features

    def steps(self) -> NDArray:
        """The jump: blurred over the rows whose side of it is in doubt, less so, and sharp."""
        score = self.score
        count = min(_ROWS_IN_DOUBT * len(self.weights), len(score) // 3)
        distance = score / (np.partition(np.abs(score), count)[count] + 1e-9)
        return np.array([np.tanh(distance), np.tanh(3 * distance), np.sign(distance)])

    def terms(self) -> NDArray:
        """The steps, and the terms that would move them, which take up the rows in doubt."""
        steps = self.steps()
        return np.vstack([steps, *((1 - np.square(step)) * self.features for step in steps[:2])])


def count_terms(features: NDArray) -> int:
    """Of a boundary with those features."""
    return 3 + 2 * len(features)


def as_features(rows: NDArray) -> NDArray:
    """A constant, and uncorrelated mixtures of the rows, of unit variance."""
    n = rows.shape[1]
    return np.vstack([np.ones(n), Basis(None, n).novel(rows) * n**0.5])


def fit_boundary(
    features: NDArray, rows: slice, guides: NDArray, target: NDArray, beside: Basis
) -> Boundary:
    """From a score like one of the guides. They, the target and the basis are on those `rows`."""
    weights, first, gain = _start(features[:, rows], guides, target, beside)
    if gain * beside.free <= _WORTH_CLIMBING * (target @ target):
        return Boundary(features, weights)
    schedule = np.maximum(_STEEPNESS, first)
    return _climb(Boundary(features, weights), rows, target, beside, schedule)


def sharpen(boundary: Boundary, rows: NDArray, target: NDArray, beside: Basis) -> Boundary:
    """On the `rows` that are nearest to it, the more finely the more rows there are in all."""
    steepest = _STEEPNESS[-1] * boundary.features.shape[1] / len(rows) * _FINER
    schedule = np.geomspace(_STEEPNESS[-1], steepest, len(_STEEPNESS))
    return _climb(boundary, rows, target, beside, schedule)._replace(deviance=boundary.deviance)


def _climb(
    start: Boundary, rows: slice | NDArray, target: NDArray, beside: Basis, schedule: NDArray
) -> Boundary:
    features, weights = start.features[:, rows], start.weights.copy()
    for steepness in schedule:
        weights *= steepness / (np.linalg.norm(weights[1:]) + 1e-300)
        sigmoid = np.tanh(weights @ features)
        step, height, residuals = _fit_step(sigmoid, target, beside)
        moves = np.vstack([beside.remove(height * (1 - np.square(sigmoid)) * features), step])
        for damping in _DAMPINGS:
            moved = weights + ridge_fit(moves, residuals, damping)[0][:-1]
            *_, after = _fit_step(np.tanh(moved @ features), target, beside)
            if after @ after < residuals @ residuals:
                weights, residuals = moved, after
                break
    gain = beside.free * np.log((target @ target + 1e-300) / (residuals @ residuals + 1e-300))
    return Boundary(start.features, weights, gain - 2 * len(weights))


def _start(
    features: NDArray, guides: NDArray, target: NDArray, beside: Basis
) -> tuple[NDArray, float, float]:
    """The weights, steepness and gain of the best sigmoid of a score like one of the guides."""
    starts = guides @ features.T
    starts[:, 0] = 0
    starts /= np.linalg.norm(starts, axis=1, keepdims=True) + 1e-300
    scores = (starts @ features).astype(np.float32)
    thresholds = np.sort(scores).T[(_THRESHOLDS * len(target)).astype(int)]
    steps = np.tanh(np.multiply.outer(_FIRST_STEEPNESS, scores - thresholds[..., None]))
    flat = steps.reshape(-1, len(target))
    inside = flat @ beside.dense.T.astype(np.float32)
    sizes = np.maximum(np.vecdot(flat, flat) - np.vecdot(inside, inside), 1e-4 * len(target))
    gains = np.square(flat @ target.astype(np.float32)) / sizes
    level, place, best = np.unravel_index(gains.argmax(), steps.shape[:-1])
    starts[best, 0] = -thresholds[place, best]
    return starts[best], float(_FIRST_STEEPNESS[level]), float(gains.max())


def _fit_step(sigmoid: NDArray, target: NDArray, beside: Basis) -> tuple[NDArray, float, NDArray]:
    """What is new in the sigmoid, its height, and the residuals."""
    step = beside.remove(sigmoid)
    height = step @ target / (step @ step + 1e-9)
    return step, height, target - height * step
