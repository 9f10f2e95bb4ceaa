"""Entropy from a box-kernel density, by best polynomial approximation where the density is low.

The idea is that of Han, Jiao, Weissman and Wu (2020). The kernel, the grid and the constants are
ours. With p a cell's probability, the entropy is the sum of -p log p over cells plus the log of a
cell's volume. One half of the rows decides whether a cell is sparse, the other estimates -p log p,
and then they swap.
"""

from functools import cache

import numpy as np
from numpy.typing import NDArray
from scipy.special import xlogy

from ..kernels.cells import cell_sums
from ..runtime.caches import memoised
from .neighbours import Terms
from .slices import SortedSlices

MAX_COORDINATES = 2  # with more, nearly every cell is empty
_WIDTH = 1.5  # a cell's side, in interquartile ranges, times n^(1/4)
_THRESHOLD = 0.5  # the largest count of a sparse cell, over log n
_MAX_DEGREE = 12  # otherwise log n; beyond this the monomial basis loses its digits


def kde(slices: SortedSlices, terms: Terms, halves: NDArray, plug_in: bool = False) -> NDArray:
    """Each slice's sum of entropies. `halves` is 0 for n // 2 random rows and 1 for the rest.

    `plug_in` takes -p log p at each cell's share of all the rows instead, for comparison.
    """
    n, result = slices.nobs, np.zeros(slices.values.shape[1])
    width, threshold = _WIDTH * n**-0.25, _THRESHOLD * np.log(n)
    if plug_in:
        shares = np.arange(n + 1) / n
        table = np.zeros((2, 2, n + 1))
        halves = np.zeros_like(halves)
        table[0] = -2 * xlogy(shares, shares)
    else:
        table = _cell_terms(n, threshold, min(round(np.log(n)), _MAX_DEGREE))
    for sign, coordinates in terms:
        part, sums = slices.select(coordinates), np.empty_like(result)
        cell_sums(part.values, part.ranks, halves, width, table, threshold, sums)
        result += sign * (sums + np.log(width * part.scales).sum(axis=0))
    return result


def draw_halves(rng: np.random.Generator, n: int) -> NDArray:
    return (rng.permutation(n) >= n // 2).astype(np.int32)


@memoised
def _cell_terms(n: int, threshold: float, degree: int) -> NDArray:
    """Estimates of -p log p, indexed [half, whether the cell is dense, count]."""
    table, counts = np.empty((2, 2, n + 1)), np.arange(n + 1)
    few = counts[: int(2 * threshold) + 1]
    for half, rows in enumerate((n // 2, n - n // 2)):
        p = counts / rows
        table[half] = -xlogy(p, p) + (counts > 0) * (1 - p) / (2 * rows)
        # On [0, top], -p log p = top * g(p / top) - p log top, with g(t) = -t log t. A ratio of
        # falling factorials estimates a power of p without bias.
        top = min(2 * threshold / rows, 1.0)
        steps = np.arange(min(degree, rows))
        powers = np.cumprod((few[:, None] - steps) / ((rows - steps) * top), axis=1)
        table[half, 0, few] = top * powers @ best_polynomial(len(steps)) - p[few] * np.log(top)
    return table


@cache
def best_polynomial(degree: int) -> NDArray:
    """Coefficients of t, t², ... closest to -t log t on [0, 1] in the maximum norm.

    There is no constant term, so that empty cells add nothing and the support may be unbounded.
    Lawson's algorithm finds them: least squares, reweighted by the size of the errors.
    """
    t = np.sin(np.linspace(0, np.pi / 2, 401)[1:]) ** 2
    basis = t[:, None] ** np.arange(1, degree + 1)
    target = -t * np.log(t)
    weights = np.ones(len(t))
    for _ in range(200):
        root = np.sqrt(weights / weights.sum())
        coefficients = np.linalg.lstsq(basis * root[:, None], target * root)[0]
        weights = root**2 * np.abs(basis @ coefficients - target)
    return coefficients
