"""Exact permutation moments of a Mantel statistic, sum A[i, j] B[order[i], order[j]].

Kazi-Aoual et al. (1995) gave closed forms for the first three. Here they are derived instead of
copied: a moment is a sum over the ways in which its indices can coincide, and Möbius inversion
turns each sum over distinct indices into a few unrestricted ones, the matrix's invariants.
"""

import math
from collections import Counter
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...kernels.cumulants import pair_moments
from ...kernels.evidence import RARE_SKEW
from ...resampling.tails import gamma_tail, surprise
from ...runtime.caches import memoised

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
    """Moments over all n! orders, from the invariants of A and B."""
    return Moments(*crossed_moments(a[None, None], b[None, None], n).ravel())


def crossed_moments(a: NDArray, b: NDArray, n: int) -> NDArray:
    """Within each view, of every A with every B: shaped (3, views, pairs)."""
    out = np.empty((3, *a.shape[:2], b.shape[1]))
    a, b = np.array(a, float, order="C"), np.array(b, float, order="C")
    pair_moments.alone(a, b, _coefficients(2, n), _coefficients(3, n), n, out)
    return out.reshape(3, len(a), -1)


@memoised
def _coefficients(power: int, n: int) -> NDArray:
    tables = _tables(power)
    return sum((tables[k] / float(math.perm(n, k)) for k in tables if k <= n), np.zeros(()))


@cache
def _tables(power: int) -> dict[int, NDArray]:
    """For each number of distinct indices, the bilinear form in the two matrices' invariants."""
    unrestricted = {pattern: _graph(pattern, power) for pattern in _partitions(2 * power)}
    tables: dict[int, NDArray] = {}
    for pattern in unrestricted:
        distinct = np.zeros(len(_GRAPHS[power]))
        size = max(pattern) + 1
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
