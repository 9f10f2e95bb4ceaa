"""Allow for the part of a shared mean that the regression has missed.

Interactions of many covariates cannot be traced in full. What is left of them on both sides looks
like a correlation of the residuals. Two signs show how much may be left: the number of such terms
that both sides have needed, and residuals that still agree between neighbours in the covariates.
The weights of the two were calibrated on random networks and sums of ridge functions.
"""

from collections.abc import Iterable
from math import sqrt
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from .basis import Basis
from .selection import Interaction

_MOST_PAIRS = 16  # of mixtures of the columns
_TERMS_WEIGHT = 0.45
_SEARCH_GAIN = 1.5  # of a direction that is fitted to noise, for each covariate
_NEIGHBOUR_WEIGHT = 0.4  # for each covariate, and each standard error of agreement
_BY_CHANCE = 2.0  # standard errors
_FEWEST_COLUMNS = 4  # in which directions from the centre tell neighbours apart
_MOST_COMPARED, _AT_ONCE = 2**28, 2**16  # pairs of rows
_TINY = 1e-300


class Shape(NamedTuple):
    """A side, with a row for each column. `values` are in units of their residuals' spread."""

    values: NDArray
    scores: NDArray  # the normal scores of the residuals


class Leftover(NamedTuple):
    """Orthonormal residuals of each side, in pairs, and the correlation that each pair is allowed."""

    x: NDArray
    y: NDArray
    allowed: NDArray
    plain: float  # a correlation that chance would hardly give to any pair

    def excused(self, partners: NDArray | None = None) -> NDArray:
        """The part of each pair's correlation that is no evidence of a link."""
        y = self.y if partners is None else self.y[:, partners] * (partners >= 0)
        return np.vecdot(self.x, y).clip(0, self.allowed)

    def hides_the_answer(self) -> bool:
        """Whether it excuses a plain correlation, with none far beyond. So large, it is only a guess."""
        excused = self.excused()
        beyond = np.vecdot(self.x, self.y) - excused
        return bool(excused.max() > max(self.plain, beyond.max()))


def find_leftover(
    sides: Iterable[Shape],
    basis: Basis,
    interactions: list[Interaction],
    whitened: NDArray,
    units: NDArray | None,
) -> Leftover | None:
    """`whitened` holds the covariates. The rows of one of the `units` may have alike errors."""
    d = len(whitened)
    if not interactions and d < _FEWEST_COLUMNS:
        return None
    (x_means, x), (y_means, y) = (_whitened(side, basis) for side in sides)
    plain = (sqrt(len(x)) + sqrt(len(y)) + _BY_CHANCE) / sqrt(basis.free)
    # In canonical pairs, each residual correlates with one other alone.
    left, _, right = np.linalg.svd(x @ y.T, full_matrices=False)
    x_means, x = left.T @ x_means, left.T @ x
    y_means, y = right @ y_means, right @ y

    errors = np.zeros(len(x))  # standard errors of a correlation
    if interactions:
        terms = _shared_terms(x_means, y_means, np.vecdot(x, y), interactions, d)
        errors += _TERMS_WEIGHT * d * terms**2 / basis.free
    if d >= _FEWEST_COLUMNS:
        errors += _NEIGHBOUR_WEIGHT * d * _neighbours_agree(x, y, basis, whitened, units)
    allowed, kept = (errors / sqrt(basis.free)).clip(max=1), errors > 0
    return Leftover(x[kept], y[kept], allowed[kept], plain) if kept.any() else None


def _whitened(side: Shape, basis: Basis) -> tuple[NDArray, NDArray]:
    """Mixtures of the values, and of their residuals, in which those are orthonormal."""
    values, residuals = side.values, basis.remove(side.scores)
    residuals /= np.sqrt(np.vecdot(residuals, residuals) + _TINY)[:, None]
    if len(values) > _MOST_PAIRS:
        mixes = basis.clearest_mixtures(values, _MOST_PAIRS)
        values, residuals = mixes @ values, mixes @ residuals
    variances, vectors = np.linalg.eigh(residuals @ residuals.T)
    kept = variances > 1e-6
    mixes = (vectors[:, kept] / np.sqrt(variances[kept])).T
    return mixes @ values, mixes @ residuals


def _shared_terms(
    x: NDArray, y: NDArray, correlations: NDArray, interactions: list[Interaction], d: int
) -> NDArray:
    """For each pair, about how many terms both sides need. One curve by itself counts for none."""
    count, total, largest_curve = np.zeros((3, len(x)))
    for functions, oblique in interactions:
        a, b, rank = x @ functions.T, y @ functions.T, len(functions)
        searched = d if oblique else 0  # the degrees of freedom of a direction
        sizes = np.vecdot(a, a), np.vecdot(b, b)
        # A true link makes the sides' noise alike, and carries some of one's mean to the other.
        shared = (np.vecdot(a, b) - correlations * rank).clip(0)
        carried = correlations * ((1 - correlations) * np.maximum(*sizes) + _SEARCH_GAIN * searched)
        likeness = (shared - carried).clip(0) / np.sqrt(sizes[0] * sizes[1] + _TINY)
        count += (rank + searched) * likeness**2
        total += shared
        largest_curve = np.maximum(largest_curve, shared * oblique)
    return count * np.sqrt(1 - largest_curve / (total + _TINY))


def _neighbours_agree(
    x: NDArray, y: NDArray, basis: Basis, whitened: NDArray, units: NDArray | None
) -> NDArray:
    """By how many standard errors, beyond chance, each side is foretold by the other's neighbours."""
    n, both = basis.nobs, np.vstack([x, y])
    parts = -(-n * n // _MOST_COMPARED)  # of the rows, each searched by itself
    sums = np.empty_like(both)
    for rows in (slice(first, None, parts) for first in range(parts)):
        own = None if units is None else units[rows]
        sums[:, rows] = _neighbour_sums(both[:, rows], whitened[:, rows], own)
    guesses = _beside(basis.remove(sums), both)
    scores = np.vecdot(guesses, _beside(np.vstack([y, x]), both)) * sqrt(basis.free)
    return (scores.reshape(2, -1).mean(axis=0) - _BY_CHANCE).clip(0) * sqrt(parts)


def _neighbour_sums(values: NDArray, whitened: NDArray, units: NDArray | None) -> NDArray:
    """Sums over the rows of other units, weighted by the eighth power of a positive cosine."""
    points = (whitened / np.sqrt(np.square(whitened).sum(axis=0) + _TINY)).astype(np.float32)
    values, n = values.astype(np.float32), points.shape[1]
    sums, step = np.empty_like(values), max(_AT_ONCE // n, 16)
    for first in range(0, n, step):
        rows = slice(first, first + step)
        weights = points[:, rows].T @ points
        np.fill_diagonal(weights[:, rows], 0)
        if units is not None:
            weights *= units[rows, None] != units
        weights.clip(1e-3, out=weights)  # a power of less would be denormal, and slow
        for _ in range(3):
            np.square(weights, out=weights)
        sums[:, rows] = values @ weights.T
    return sums


def _beside(rows: NDArray, others: NDArray) -> NDArray:
    """The part of each row that is orthogonal to its own one of the unit `others`, at length 1."""
    rows = rows - np.vecdot(rows, others)[:, None] * others
    return rows / np.sqrt(np.vecdot(rows, rows) + _TINY)[:, None]
