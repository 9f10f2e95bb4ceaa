"""Jumps that both sides make where a score of several covariates passes a threshold.

Smooth terms leave a ripple along such a boundary, on both sides. One side's noise alone steers the
search and the other confirms it, so a needless jump costs degrees of freedom, but no bias.
"""

import numpy as np
from numpy.typing import NDArray

from .basis import Basis
from .boundary_search import BoundarySearch
from .material import Material
from .selection import Selector

_SHARED_GAIN = 10.0  # of smooth terms, in noise variances, from which a jump is sought
_MOST_TRIES, _MOST_MISSES = 8, 2
_LEAST_DEVIANCE, _DEVIANCE_BY_CHANCE = 4.0, 30.0
_CONFIRMED = 2.5  # standard errors
_GENTLE = 1.5, 3.0  # steepness, for each standard deviation of a score


def take_cliffs(
    selector: Selector, material: Material, taken: list[NDArray], x: NDArray, y: NDArray
) -> None:
    """Extend the basis by the jumps that x and y share. Their rows are in units of their noise.

    Such a jump shows first in `taken`: smooth functions of several columns, in the basis.
    """
    basis, smooth = selector.basis, np.vstack(taken)
    left, shared_gains, right = np.linalg.svd((x @ smooth.T) @ (y @ smooth.T).T)
    if shared_gains[0] < _SHARED_GAIN:
        return
    pair = np.array([left[:, 0] @ x, right[0] @ y])
    pair = pair[np.argsort(-np.linalg.norm(pair @ smooth.T, axis=1))]  # the clearer one leads
    if basis.strata:
        pair -= basis.strata.means(pair)
    # What single columns and other nuisances explain would hide a jump.
    kept = np.vstack([Basis(None, basis.nobs).novel(material.columns), smooth])
    target, other = basis.remove(pair) + pair @ kept.T @ kept

    # A true link makes the sides' noise alike, so that one would confirm the other's chance finds.
    likeness = _z_score(basis.remove(pair), 1) ** 2
    least_deviance = _LEAST_DEVIANCE + _DEVIANCE_BY_CHANCE * likeness
    search, misses = BoundarySearch(material, target, guide=pair[0]), 0
    for _ in range(_MOST_TRIES):
        if not (boundary := search.best(selector.room())):
            return
        step_and_other = np.array([boundary.steps()[1], other])
        needed = _z_score(basis.remove(step_and_other), basis.free)
        confirmed = max(needed, _sharpness(search, boundary.score, step_and_other)) > _CONFIRMED
        if confirmed and boundary.deviance > least_deviance:
            basis.extend(basis.novel(boundary.terms()))
        elif (misses := misses + 1) == _MOST_MISSES:
            return
        search.set_aside(boundary)


def _sharpness(search: BoundarySearch, score: NDArray, step_and_values: NDArray) -> float:
    """By how many standard errors a score's step fits the values better than a gentle sigmoid."""
    rows, beside = search.rows, search.beside
    gentle = beside.novel(np.tanh(np.outer(_GENTLE, score[rows] / (score.std() + 1e-300))))
    pair = beside.remove(step_and_values[:, rows])
    return _z_score(pair - pair @ gentle.T @ gentle, beside.free)


def _z_score(pair: NDArray, free: int) -> float:
    """Of the correlation of two residuals."""
    a, b = pair
    return float(abs(a @ b) / np.sqrt((a @ a) * (b @ b) / free + 1e-300))
