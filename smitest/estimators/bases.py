"""Orthonormal features of a set of columns: a row a feature, with a mean square of 1."""

import numpy as np
from numpy.typing import NDArray

from ..inputs.labels import Groups
from ..inputs.scaling import cosines, mid_ranks
from .search.space import standard_columns

_MOST_COMPONENTS, _ROWS_A_COMPONENT, _LEAST_VARIANCE = 12, 8, 0.02
_NOTHING_NEW = 1e-3  # of a feature's root mean square


def column_features(values: NDArray, orders: int, strata: Groups) -> NDArray:
    """For each column a line, a size and then waves; 0 where it has too few values for one."""
    scores = standard_columns(values, ranked=True)
    line = standard_columns(values, ranked=False) + scores
    line -= strata.means(line)
    features = cosines(mid_ranks(line), orders)
    features[:, 0], features[:, 1] = line, np.abs(line)
    features -= strata.means(features)
    for order in range(orders):  # Gram-Schmidt, for all columns at once
        feature, earlier = features[:, order], features[:, :order]
        overlaps = np.einsum("dkn,dn->dk", earlier, feature) / len(values)
        feature -= np.einsum("dk,dkn->dn", overlaps, earlier)
        size = np.sqrt(np.mean(feature**2, axis=1, keepdims=True))
        feature /= np.where(size > _NOTHING_NEW, size, np.inf)
    return features


def components(features: NDArray) -> NDArray:
    """The leading principal components, few enough that they cannot single out a row."""
    n = features.shape[1]
    _, sizes, rows = np.linalg.svd(features, full_matrices=False)
    kept = sizes**2 > _LEAST_VARIANCE * n
    return rows[kept][: np.clip(n // _ROWS_A_COMPONENT, 2, _MOST_COMPONENTS)] * np.sqrt(n)
