"""The information and the kind of a link between two columns, from their ranks alone.

An order gives, for each rank of x, the rank of y in that row.
"""

from functools import lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ..inputs.ranking import inverted, sort_columns
from ..inputs.scaling import unit_rows
from ..kernels.matrices import paired_sums
from .margins import uneven_scores
from .neighbours import ksg_information
from .slices import SortedSlices

KINDS = "trend", "U-shape", "spread", "shared spread", "other shape"
HOLDS_ITS_OWN = 0.4  # the share of the strongest evidence at which a simpler kind is named
CLEAR = 3.0  # standard errors by which the k-NN estimate must exceed the Gaussian one
_KSG_VARIANCE = 1.5  # times 1 / (rows times neighbours), under independence


class Information(NamedTuple):
    nats: NDArray
    by_knn: NDArray  # whether that is the k-NN estimate
    correlations: NDArray  # a row for each of the first four `KINDS`


def rank_order(u: NDArray, v: NDArray) -> NDArray:
    """As a batch of one."""
    return inverted(sort_columns(v[None], "y").rows).take(
        sort_columns(u[None], "x").rows[0], axis=1
    )


def neighbour_count(n: int) -> int:
    return int(np.clip(np.sqrt(n) / 3, 1, 15))


def knn_variance(n: int) -> float:
    return _KSG_VARIANCE / (n * neighbour_count(n))


def knn_information(orders: NDArray, k: int) -> NDArray:
    n = orders.shape[1]
    values = np.tile(uneven_scores(n), (2, 1, 1))
    ranks = np.tile(np.arange(n, dtype=np.int32), (2, 1, 1))
    return ksg_information(SortedSlices(values, ranks, np.ones((2, 1))), 1, orders, k)[:, 0]


def information(orders: NDArray) -> Information:
    """The k-NN estimate is too noisy for a weak link, so a lower bound stands in unless it is
    clearly smaller: the Gaussian information of the scores, or if that is clearly smaller too, of
    their sizes.
    """
    n, knn = orders.shape[1], knn_information(orders, neighbour_count(orders.shape[1]))
    correlations = _correlations(orders)
    trend, *others = _gaussian(correlations)
    curved = np.max(others, axis=0)
    gaussian = np.where(curved > trend + CLEAR**2 / (2 * n), curved, trend)
    clear = knn > gaussian + CLEAR * np.sqrt(knn_variance(n))
    return Information(np.where(clear, knn, gaussian), clear, correlations)


def as_strength(nats: NDArray) -> NDArray:
    """The correlation of a Gaussian law with that information."""
    return np.sqrt(-np.expm1(-2 * nats)).clip(max=1 - 1e-9)


def describe(orders: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Each link's place in `KINDS`, the sign of that kind, and its strength."""
    nats, _, signed = information(orders)
    parts = _gaussian(signed)
    holds = parts >= HOLDS_ITS_OWN * np.maximum(parts.max(axis=0), nats)
    kinds = np.where(holds[0], 0, parts.argmax(axis=0))
    signs = np.sign(signed[kinds, np.arange(len(orders))]) * holds.any(axis=0)
    return np.where(holds.any(axis=0), kinds, len(KINDS) - 1), signs.astype(int), as_strength(nats)


def _correlations(orders: NDArray) -> NDArray:
    (scores, sizes), sums = _features(orders.shape[1]), np.empty((4, len(orders)))
    for out, f, g in zip(sums, (scores, sizes) * 2, (scores, scores, sizes, sizes), strict=True):
        paired_sums(f, g, orders, out)
    return sums / orders.shape[1]


def _gaussian(correlations: NDArray) -> NDArray:
    return -0.5 * np.log1p(-np.minimum(correlations**2, 1 - 1e-12))


@lru_cache(maxsize=2)
def _features(n: int) -> NDArray:
    """The normal scores, and their sizes."""
    return unit_rows(np.array([uneven_scores(n), np.abs(uneven_scores(n))]))
