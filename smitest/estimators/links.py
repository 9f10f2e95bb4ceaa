"""The information and the kind of a link between two columns, from their ranks and ties.

An order gives, for each rank of x, the rank of y in that row.
"""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import entr

from ..inputs.labels import crossed
from ..inputs.ranking import sort_columns, untie
from ..inputs.scaling import normal_scores, unit_rows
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
    x_rows, y_places = untie(sort_columns(u[None])[1], sort_columns(v[None])[1])
    return y_places.take(x_rows[0], axis=1)


def neighbour_count(n: int) -> int:
    return int(np.clip(np.sqrt(n) / 3, 1, 15))


def knn_variance(n: int) -> float:
    return _KSG_VARIANCE / (n * neighbour_count(n))


def knn_information(orders: NDArray, k: int) -> NDArray:
    n = orders.shape[1]
    values = np.tile(uneven_scores(n), (2, 1, 1))
    ranks = np.tile(np.arange(n, dtype=np.int32), (2, 1, 1))
    return ksg_information(SortedSlices(values, ranks, np.ones((2, 1))), 1, orders, k)[:, 0]


def information(orders: NDArray, x: NDArray, y: NDArray) -> Information:
    """For each order, and the rows of `x` and `y` that gave it.

    The k-NN estimate is too noisy for a weak link, so a lower bound stands in unless it is clearly
    smaller: the Gaussian information of the scores, or if that is clearly smaller too, of their sizes.
    """
    n = orders.shape[1]
    knn = knn_information(orders, neighbour_count(n))
    (f, x_tied), (g, y_tied) = _features(x), _features(y)
    correlations = np.vecdot(f[None], g[:, None]).reshape(4, -1) / n
    trend, *others = gaussian_information(correlations)
    curved = np.max(others, axis=0)
    bound = np.where(curved > trend + CLEAR**2 / (2 * n), curved, trend)
    for link in np.flatnonzero(x_tied & y_tied):  # it is a bound only if one side is continuous
        bound[link] = min(bound[link], most_information(x[link], y[link]))
    clear = knn > bound + CLEAR * np.sqrt(knn_variance(n))
    return Information(np.where(clear, knn, bound), clear, correlations)


def most_information(x: NDArray, y: NDArray, strata: NDArray | None = None) -> float:
    """An upper limit from the table of counts within any strata, which binds only if both are tied.

    Miller and Madow's bias is taken off, and two standard errors of independence are added.
    """
    n = len(x)
    within = np.zeros(len(x)) if strata is None else strata
    tables = [np.bincount(crossed(within, *sides)) for sides in ((x,), (y,), (x, y), ())]
    nats = np.dot([1, 1, -1, -1], [entr(counts / n).sum() for counts in tables])
    free = max(np.dot([-1, -1, 1, 1], list(map(len, tables))), 0)
    return max(float(nats + (2 * np.sqrt(2 * free) - free) / (2 * n)), 0.0)


def gaussian_information(correlations: NDArray) -> NDArray:
    return -0.5 * np.log1p(-np.minimum(correlations**2, 1 - 1e-12))


def as_strength(nats: NDArray) -> NDArray:
    """The correlation of a Gaussian law with that information."""
    return np.sqrt(-np.expm1(-2 * nats)).clip(max=1 - 1e-9)


def describe(orders: NDArray, x: NDArray, y: NDArray) -> tuple[NDArray, NDArray, NDArray]:
    """Each link's place in `KINDS`, the sign of that kind, and its strength."""
    nats, _, signed = information(orders, x, y)
    parts = gaussian_information(signed)
    holds = parts >= HOLDS_ITS_OWN * np.maximum(parts.max(axis=0), nats)
    kinds = np.where(holds[0], 0, parts.argmax(axis=0))
    signs = np.sign(signed[kinds, np.arange(len(orders))]) * holds.any(axis=0)
    return np.where(holds.any(axis=0), kinds, len(KINDS) - 1), signs.astype(int), as_strength(nats)


def _features(columns: NDArray) -> tuple[NDArray, NDArray]:
    """The normal scores, which tied values share, and their sizes; and which columns have ties."""
    (m, n), alike = columns.shape, (columns == columns[0]).all()  # as a screen's one target is
    columns = columns[:1] if alike else columns
    scores = normal_scores(columns)
    steps = np.count_nonzero(np.diff(np.sort(columns)), axis=1)
    sizes = np.abs(scores) * (steps > 1)[:, None]  # of two values, it would repeat the scores
    both = np.array([unit_rows(scores), unit_rows(sizes)])
    return np.broadcast_to(both, (2, m, n)), np.broadcast_to(steps < n - 1, m)
