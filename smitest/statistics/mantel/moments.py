"""Exact permutation moments of a Mantel statistic, sum A[i, j] B[order[i], order[j]].

Kazi-Aoual et al. (1995) gave closed forms for the first three. Here they are derived instead of
copied: a moment is a sum over the ways in which its indices can coincide, and Möbius inversion
turns each sum over distinct indices into a few unrestricted ones, the matrix's invariants.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache, lru_cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...resampling.tails import RARE_SKEW, gamma_tail, surprise

# For a symmetric A whose rows sum to 0, with diagonal d, the invariants are, in this order:
#   trace;  sum d², sum A²;  sum d³, sum A³, sum_ij d_i A_ij², d'Ad, trace(A³)
#
# An unrestricted sum is a multigraph with an edge for each factor. Once the trace is 0 it vanishes
# unless it is one of these, keyed by (vertices, loops).
_GRAPHS = {2: [(1, 2), (2, 0)], 3: [(1, 3), (2, 0), (2, 1), (2, 2), (3, 0)]}
_SMOOTH_ROWS = 100  # with fewer, a three-moment tail was measured to be too light


class Moments(NamedTuple):
    mean: NDArray
    std: NDArray
    skew: NDArray


@dataclass(frozen=True)
class GammaLaw:
    """The shifted gamma law that has a statistic's exact permutation moments."""

    moments: Moments
    nobs: int

    @property
    def needs_counting(self) -> bool:
        """Few rows, or a few dominant ones, make a null too lumpy for three moments."""
        return bool(self.nobs < _SMOOTH_ROWS or self.moments.skew > RARE_SKEW)

    @property
    def span(self) -> tuple[float, float]:
        mean, std, skew = map(float, self.moments)
        return mean - 2 / max(skew, 0.5) * std, mean + 6 * std

    def tail(self, values: NDArray) -> NDArray:
        mean, std, skew = self.moments
        gamma = gamma_tail((values - mean) / (std or np.inf), float(skew))
        return np.maximum(gamma, np.exp(-surprise(values, mean, std, skew)))


def mantel_moments(a: NDArray, b: NDArray, n: int) -> Moments:
    """Moments over all n! orders, from the invariants of A and B along the last axis.

    `std` is 0 where the statistic is the same for every order.
    """
    mean = a[..., 0] * b[..., 0] / (n - 1)
    size = a[..., 2] * b[..., 2]
    (a2, a3), (b2, b3) = _without_trace(a, n), _without_trace(b, n)
    variance = np.sum(a2 @ _coefficients(2, n) * b2, axis=-1)
    third = np.sum(a3 @ _coefficients(3, n) * b3, axis=-1)
    varies = (a2[..., 1] > 1e-6 * a[..., 2]) & (b2[..., 1] > 1e-6 * b[..., 2])
    varies &= variance > 1e-9 * size / n**2
    std = np.sqrt(np.where(varies, variance, 0.0))
    return Moments(mean, std, np.divide(third, std**3, out=np.zeros_like(std), where=varies))


def _without_trace(invariants: NDArray, n: int) -> tuple[NDArray, NDArray]:
    """The invariants of A - c (I - 11'/n) with trace 0, which only shifts the statistic."""
    t, d2, a2, d3, a3, da2, dad, cube = invariants.T
    c = t / (n - 1)
    mean, e = t / n, c / n  # the diagonal falls by `mean`, and every other entry rises by e
    new_d2, new_a2 = d2 - n * mean**2, a2 - c * t
    new_d3 = d3 - 3 * mean * d2 + 2 * n * mean**3
    new_a3 = new_d3 + a3 - d3 + 3 * e * (a2 - d2) - 3 * e**2 * t + e**3 * n * (n - 1)
    new_da2 = da2 - mean * a2 - 2 * c * new_d2
    third = new_d3, new_a3, new_da2, dad - c * new_d2, cube - 3 * c * a2 + 2 * c**2 * t
    return np.array([new_d2, new_a2]).T, np.array(third).T


@lru_cache(maxsize=64)
def _coefficients(power: int, n: int) -> NDArray:
    tables = _tables(power)
    return sum((tables[k] / float(math.perm(n, k)) for k in tables if k <= n), np.zeros(()))


@cache
def _tables(power: int) -> dict[int, NDArray]:
    """For each number of distinct indices, the bilinear form in the two matrices' invariants."""
    unrestricted = {pattern: _graph(pattern, power) for pattern in _partitions(2 * power)}
    tables: dict[int, NDArray] = {}
    for pattern in unrestricted:
        distinct, size = np.zeros(len(_GRAPHS[power])), max(pattern) + 1
        for merge in _partitions(size):
            if (graph := unrestricted[tuple(merge[i] for i in pattern)]) is not None:
                sizes = Counter(merge).values()
                distinct[graph] += math.prod((-1) ** (s - 1) * math.factorial(s - 1) for s in sizes)
        tables[size] = tables.get(size, 0) + np.outer(distinct, distinct)
    return tables


def _graph(pattern: tuple[int, ...], power: int) -> int | None:
    degrees = Counter(pattern)
    loops = [i for i, j in zip(pattern[::2], pattern[1::2], strict=True) if i == j]
    if 1 in degrees.values() or any(degrees[i] == 2 for i in loops):  # a row sum, or the trace
        return None
    return _GRAPHS[power].index((len(degrees), len(loops)))


def _partitions(size: int) -> Iterator[tuple[int, ...]]:
    """Each partition of `size` items, as block numbers in order of first use."""
    if size == 1:
        yield (0,)
        return
    for head in _partitions(size - 1):
        yield from ((*head, block) for block in range(max(head) + 2))
