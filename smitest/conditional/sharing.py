"""Test whether the two sides still share a function of the covariates, and so need the process.

Allowing for one costs power, and with many covariates nearly all of it. So the process enters on
a score test, whose level is generous.
"""

import numpy as np
from numpy.typing import NDArray

from ..inputs.scaling import normal_scores, unit_rows
from .basis import Basis, at_most, indicators
from .kernel import distances, of_residuals, random_blocks
from .process import Process
from .sides import Fitted

#: The z-scores from which it enters: for a shared mean that would pass for the observed trend,
#: and for anything else that the means or the spreads share.
_LIKE_THE_TREND, _ANY_OTHER = 1.25, 4.0
_BLOCK_ROWS = 2000
_DECAY = 3.0  # of the test's kernel
_MOST_STRATA = 32  # that are told apart in the kernel


def shared_process(
    sides: list[Fitted],
    covariates: NDArray,
    strata: NDArray | None,
    indices: NDArray,
    of_means: Basis,
    of_spreads: Basis,
) -> Process | None:
    """`indices` are the sides' linear fits. The second basis adds the spreads' terms to the first."""
    x, y = (unit_rows(of_means.residuals(side.winsorised())) for side in sides)
    left, _, right = np.linalg.svd(x @ y.T, full_matrices=False)
    mixtures = left[:, 0], right[0]  # along which the trend is strongest, and positive
    values = np.array([w @ side.values for w, side in zip(mixtures, sides, strict=True)])
    levels = mixtures[0] @ x, mixtures[1] @ y
    x_rows, y_rows = (
        np.vstack([levels[0] + levels[1], level, of_spreads.residuals(at_most(side.spreads(), 1))])
        for level, side in zip(levels, sides, strict=True)
    )
    points = unit_rows(normal_scores(covariates))
    if strata is not None and 0 < strata.max() < _MOST_STRATA:
        points = np.vstack([points, indicators(strata)])
    means = unit_rows(values - of_means.residuals(values))
    weights = _importances(points, means)
    space = np.vstack([points * weights[:, None], indices / np.sqrt(2 * max(len(indices), 1))])
    scores = agreement(space.T, of_means, x_rows, y_rows)
    along = agreement(means.T, of_means, x_rows, y_rows)
    others = max(np.abs(scores[1:, 1:]).max(), along[0, 0] / 2**0.5, np.abs(along[1:, 1:]).max())
    of_sum = scores[0, 0] / np.sqrt(2)  # each pair of rows counts twice in a square
    if of_sum < _LIKE_THE_TREND and others < _ANY_OTHER:
        return None
    return Process(points.T, values, of_spreads)


def agreement(points: NDArray, basis: Basis, x: NDArray, y: NDArray) -> NDArray:
    """For each pair of residuals, the z-score of the covariance between one row's x and the y of
    other rows nearby. A link, which lies within rows, leaves it at 0."""
    totals, variances = np.zeros((2, len(x), len(y)))
    for rows in random_blocks(basis.nobs, _BLOCK_ROWS):
        functions, kernel = basis.on_rows(rows), np.exp(-_DECAY * distances(points[rows]))
        kernel -= (kernel.sum() - len(rows)) / (kernel.size - len(rows))
        np.fill_diagonal(kernel, 0)
        kernel = of_residuals(kernel, functions)
        # This much of the diagonal gives a link no weight, even one whose strength varies.
        kernel[np.diag_indices(len(rows))] *= 1 - 1 / (1 - np.square(functions).sum(axis=0)).clip(
            0.1
        )
        a, b = (side[:, rows].astype(np.float32) for side in (x, y))
        totals += a @ kernel @ b.T
        variances += a**2 @ np.square(kernel, out=kernel) @ b.T**2
    return totals / np.sqrt(variances + 1e-30)


def _importances(points: NDArray, means: NDArray) -> NDArray:
    """Weights of unit length. Covariates with large main effects are the likeliest to interact."""
    terms = unit_rows(np.vstack([points, points**2]))
    ridge = 0.05 * points.shape[1] * np.eye(len(terms))
    slopes = np.linalg.solve(terms @ terms.T + ridge, terms @ means.T)
    sizes = np.sqrt(np.square(slopes).sum(axis=1).reshape(2, -1).sum(axis=0)) + 1e-9
    return np.sqrt(sizes / sizes.sum())
