"""The k-nearest-neighbour estimators: Kozachenko-Leonenko (KL) and Kraskov et al. (KSG)."""

import numpy as np
from numpy.typing import NDArray
from scipy.special import digamma

from ..kernels.knn import line_entropies, plane_estimates
from ..kernels.nearest import MOST_SORTED
from ..kernels.tree import space_means
from ..runtime.caches import memoised
from .slices import SortedSlices

Terms = list[tuple[int, list[int]]]


def ksg(slices: SortedSlices, terms: Terms, n_neighbors: int) -> NDArray:
    """Each slice's sum of entropies, all taken at the radius of the joint space's neighbour."""
    if len(terms) == 1:
        return kl(slices, terms, n_neighbors)
    order = identity_order(slices.nobs)
    if len(terms) == 3:
        return ksg_information(slices, len(terms[1][1]), order, n_neighbors)[0]
    spaces = [coordinates for _, coordinates in terms]
    log_diameter, *digammas = _space_means(slices, spaces, order, 0, n_neighbors)[0].T
    result = np.zeros(len(log_diameter))
    for (sign, space), counted in zip(terms, [digamma(n_neighbors), *digammas], strict=True):
        entropy = digamma(slices.nobs) - counted + len(space) * log_diameter
        result += sign * (entropy + np.log(slices.scales[space]).sum(axis=0))
    return result


def ksg_information(slices: SortedSlices, n_x: int, orders: NDArray, n_neighbors: int) -> NDArray:
    """KSG between the first `n_x` coordinates and the rest, shaped (orders, slices)."""
    if len(slices.values) == 2:
        return _plane(slices, orders, n_neighbors, entropy=False)
    every = list(range(len(slices.values)))
    means = _space_means(slices, [every, every[:n_x], every[n_x:]], orders, n_x, n_neighbors)
    return digamma(n_neighbors) + digamma(slices.nobs) - means[..., 1] - means[..., 2]


def identity_order(n: int) -> NDArray:
    """The rows as they were given, as a batch of one order."""
    return np.arange(n, dtype=np.int32)[None]


def kl(slices: SortedSlices, terms: Terms, n_neighbors: int) -> NDArray:
    """Each slice's sum of entropies, every one with its own radii."""
    return np.sum([sign * _entropy(slices.select(c), n_neighbors) for sign, c in terms], axis=0)


def _entropy(slices: SortedSlices, k: int) -> NDArray:
    dims, m, n = slices.values.shape
    if dims == 1:
        scaled = np.empty(m)
        line_entropies(slices.values[0], k, _digammas(n), scaled)
    elif dims == 2:
        scaled = _plane(slices, identity_order(slices.nobs), k, entropy=True)[0]
    else:
        log_diameter = _space_means(slices, [list(range(dims))], identity_order(n), 0, k)[0, :, 0]
        scaled = digamma(n) - digamma(k) + dims * log_diameter
    return scaled + np.log(slices.scales).sum(axis=0)


def _plane(slices: SortedSlices, orders: NDArray, k: int, entropy: bool) -> NDArray:
    (xs, ys), (x_ranks, y_ranks) = slices.values, slices.ranks
    out = np.empty((len(orders), len(xs)))
    many = k > MOST_SORTED or None
    plane_estimates(xs, x_ranks, ys, y_ranks, orders, k, many, _digammas(slices.nobs), entropy, out)
    return out


def _space_means(
    slices: SortedSlices, spaces: list[list[int]], orders: NDArray, fixed: int, k: int
) -> NDArray:
    dims, m, n = slices.values.shape
    flags = np.array([[c in space for c in range(dims)] for space in spaces])
    out = np.empty((len(orders), m, len(spaces)))
    many = k > MOST_SORTED or None
    space_means(slices.values, slices.ranks, orders, fixed, flags, k, many, _digammas(n), out)
    return out


@memoised
def _digammas(n: int) -> NDArray:
    return digamma(np.arange(n + 1).clip(1))
