"""Measure tied columns under a design, where their residuals would echo it.

`means` holds each tied column's mean given the covariates, and NaN for the others.
"""

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from ..inputs.labels import Groups, crossed, group_members
from ..inputs.scaling import normal_scores, unit_rows
from .strength import are_small

_ROWS_A_BIN = 25  # of a fitted mean, within which a tied column is ranked
_TIED_IN_SETS = 0.3  # the share of repeats from which a column is ranked within small strata


def ranked_within(
    values: NDArray, means: NDArray | None, strata: NDArray | None, rng: np.random.Generator
) -> NDArray:
    """A side with each tied column replaced by normal scores within its groups, ties broken by chance."""
    if means is None and strata is None:
        return values
    values, n = values.copy(), len(values)
    for j, column in enumerate(values.T):
        if means is not None and not np.isnan(means[0, j]):
            groups = bins(means[:, j], _ROWS_A_BIN)
        elif means is None and strata is not None and _tied_within(column, strata):
            groups = strata
        else:
            continue
        order = np.lexsort((rng.random(n), column, groups))
        within = Groups(groups[order])
        ranks = (within.places() + rng.random(n)) / within.sizes[within.codes]
        column[order] = ndtri(ranks.clip(1e-9, 1 - 1e-9)) * column.std()
    return values


def tied_residuals(
    values: NDArray, ranked: NDArray, means: NDArray | None, strata: NDArray | None
) -> NDArray:
    """A row for each column that `ranked_within` replaced: its scores less their mean. Else NaN."""
    residuals = values.T - (0.0 if means is None else means.T)
    if means is None and strata is not None:
        for rows in group_members(strata, len(values)):
            scores = normal_scores(values[rows].T)
            residuals[:, rows] = scores - scores.mean(axis=1, keepdims=True)
    replaced = (values != ranked).any(axis=0)
    residuals[replaced], residuals[~replaced] = unit_rows(residuals[replaced]), np.nan
    return residuals


def _tied_within(column: NDArray, strata: NDArray) -> bool:
    """Whether many rows repeat a value in their stratum. The first of each cannot."""
    repeats = len(column) - crossed(strata, column).max() - 1
    if are_small(strata):
        return bool(repeats >= _TIED_IN_SETS * (len(column) - strata.max() - 1))
    return bool(2 * repeats >= len(column))


def bins(values: NDArray, size: int = 2 * _ROWS_A_BIN) -> NDArray:
    """Groups of about so many rows of like value."""
    return np.argsort(np.argsort(values)) * max(len(values) // size, 1) // len(values)
