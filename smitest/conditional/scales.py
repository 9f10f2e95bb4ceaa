"""Choose each column's scale by likelihood, as Box and Cox do: its own values, or normal scores."""

import math
from collections.abc import Callable

import numpy as np
from numpy.typing import NDArray

from ..inputs.scaling import normal_scores, unit_rows

_ALIKE = 0.99  # the correlation of the two scales, from which the choice makes no difference


def choose_scales(rows: NDArray, residuals_of: Callable[[NDArray], NDArray]) -> NDArray:
    """Standardised rows, each on the scale on which its errors are the more likely to be normal."""
    own, scores = unit_rows(rows.clip(-1e30, 1e30)), unit_rows(normal_scores(rows))
    unlike = np.flatnonzero(np.vecdot(own, scores) < _ALIKE * rows.shape[1])
    if len(unlike):
        residuals = residuals_of(np.vstack([own[unlike], scores[unlike]]))
        own_spreads, score_spreads = np.log(residuals.std(axis=1) + 1e-300).reshape(2, -1)
        better = unlike[score_spreads - own_spreads < _log_jacobians(own[unlike], scores[unlike])]
        own[better] = scores[better]
    return own


def _log_jacobians(own: NDArray, scores: NDArray) -> NDArray:
    """The mean log slope of the scores against the values, over Vasicek's spacings."""
    n = own.shape[1]
    reach = max(math.isqrt(n) // 2, 1)
    below, above = ((np.arange(n) + step).clip(0, n - 1) for step in (-reach, reach))
    runs, rises = (np.sort(rows)[:, above] - np.sort(rows)[:, below] for rows in (own, scores))
    untied = (runs > 0) & (rises > 0)
    slopes = np.log(np.where(untied, rises, 1) / np.where(untied, runs, 1))
    return slopes.sum(axis=1) / untied.sum(axis=1).clip(1)
