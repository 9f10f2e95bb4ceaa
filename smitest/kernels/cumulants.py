"""Permutation moments for many pairs of matrices, and the scales on which views compare them."""

import math

import numpy as np
from numpy.typing import NDArray

from .lanes import pointer
from .launch import kernel, routine, share_of

LEAST_SKEW = 0.05  # below which the gamma law's formulas lose their digits
_GOAL = 3.09  # the normal score of p = 0.001


@routine
def _without_trace(invariants: NDArray, n: int) -> tuple[tuple[float, ...], tuple[float, ...]]:
    """The invariants of A - c (I - 11'/n) with trace 0, which only shifts the statistic."""
    t, d2, a2, d3 = invariants[0], invariants[1], invariants[2], invariants[3]
    a3, da2, dad, cube = invariants[4], invariants[5], invariants[6], invariants[7]
    c = t / (n - 1)
    mean, e = t / n, c / n  # the diagonal falls by `mean`, and every other entry rises by e
    new_d2, new_a2 = d2 - n * mean * mean, a2 - c * t
    new_d3 = d3 - 3 * mean * d2 + 2 * n * mean * mean * mean
    new_a3 = new_d3 + a3 - d3 + 3 * e * (a2 - d2) - 3 * e * e * t + e * e * e * n * (n - 1)
    new_da2 = da2 - mean * a2 - 2 * c * new_d2
    third = new_d3, new_a3, new_da2, dad - c * new_d2, cube - 3 * c * a2 + 2 * c * c * t
    return (new_d2, new_a2), third


@routine
def _bilinear(a: tuple[float, ...], table: NDArray, b: tuple[float, ...]) -> float:
    result = 0.0
    for i in range(len(a)):
        for j in range(len(b)):
            result += a[i] * table[i, j] * b[j]
    return result


@kernel
def pair_moments(
    worker: int,
    workers: int,
    a: NDArray,
    b: NDArray,
    second: NDArray,
    third: NDArray,
    n: int,
    out: NDArray,
) -> None:
    """Set ``out[:, v, i, j]`` to the mean, spread and skewness for ``a[v, i]`` and ``b[v, j]``.

    `second` and `third` are the moments' bilinear forms in the invariants. The spread is 0 where
    the statistic is the same for every order.
    """
    for v in share_of(worker, workers, len(a)):
        for i in range(a.shape[1]):
            a2, a3 = _without_trace(a[v, i], n)
            for j in range(b.shape[1]):
                b2, b3 = _without_trace(b[v, j], n)
                variance = _bilinear(a2, second, b2)
                a_size = a[v, i, 2]
                b_size = b[v, j, 2]
                varies = a2[1] > 1e-6 * a_size and b2[1] > 1e-6 * b_size
                varies = varies and variance > 1e-9 * a_size * b_size / n / n
                std = math.sqrt(variance) if varies else 0.0
                out[0, v, i, j], out[1, v, i, j] = a[v, i, 0] * b[v, j, 0] / (n - 1), std
                out[2, v, i, j] = _bilinear(a3, third, b3) / (variance * std) if varies else 0.0


@kernel
def pair_scales(worker: int, workers: int, moments: NDArray, out: NDArray, counts: NDArray) -> None:
    """Turn moments shaped (3, views, pairs) into scales, and count each view's pairs that vary.

    Pairs differ in skewness, so they are compared by their progress towards p = 0.001.
    """
    for v in share_of(worker, workers, len(out)):
        counts[v] = 0
        for pair in range(out.shape[1]):
            std = moments[1, v, pair]
            skew = max(moments[2, v, pair], LEAST_SKEW)
            root = max(1 + skew * (_GOAL - skew / 6) / 6, 1.2)
            goal = 2 / skew * (root * root * root - 1)
            out[v, pair, 0] = moments[0, v, pair] if std > 0 else math.inf
            out[v, pair, 1] = 1 / (goal * std) if std > 0 else 1.0
            out[v, pair, 2], out[v, pair, 3] = goal, skew
            counts[v] += std > 0


@kernel
def column_invariants(worker: int, workers: int, rows: NDArray, out: NDArray) -> None:
    """Set ``out[j]`` to the invariants of f f', where f is the centred ``rows[j]``."""
    for j in share_of(worker, workers, len(rows)):
        row, m2, m3, m4, m6 = pointer(rows[j]), 0.0, 0.0, 0.0, 0.0
        for i in range(rows.shape[1]):
            square = np.float64(row[i]) * row[i]
            cube = square * row[i]
            m2 = m2 + square
            m3 = m3 + cube
            m4 = m4 + square * square
            m6 = m6 + cube * cube
        for place, value in enumerate(
            (m2, m4, m2 * m2, m6, m3 * m3, m4 * m2, m3 * m3, m2 * m2 * m2)
        ):
            out[j, place] = value
