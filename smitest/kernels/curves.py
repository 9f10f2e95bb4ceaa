"""Fit a curve to each side of a slice, and turn the slice to raise the curves' correlation.

Rows of float32 are padded with zeros to a multiple of LANES, and `mask` is 1 on the rest.
"""

import math

import numpy as np
from numpy.typing import NDArray

from .lanes import LANES, load, pointer, store
from .launch import clear, kernel, routine, share_of
from .rows import combine, constant, dot, mix, sine_and_cosine

SQUASH = 0.85  # tanh of this multiple of a normal variable is nearly uniform
_LEAST_CORRELATION, _LONGEST_STEP = 0.2, 0.5
_ITERATIONS = 12  # of the power method, for the curves


@routine
def _standardise(row: NDArray, mask: NDArray, n: int) -> float:
    """Returns the factor that it took."""
    mix(row, 1.0, mask, -dot(row, mask) / n)
    spread = math.sqrt(dot(row, row) / n)
    factor = 1 / spread if spread > 1e-3 else 0.0
    mix(row, factor, mask, 0.0)
    return factor


@routine
def _waves(row: NDArray, mask: NDArray, n: int, count: int, out: NDArray) -> None:
    """Set ``out[0, k]`` to the centred cos((k + 1) t), where t runs from 0 to π with the row's
    normal quantile; and ``out[1, k]`` to its slope in the row."""
    value, used, size = pointer(row), pointer(mask), row.size
    cosines = pointer(out[0])
    slopes = pointer(out[1])
    one = constant(1)
    for i in range(0, size, LANES):
        u = min(max(load(value, i) * constant(SQUASH), constant(-4.9)), constant(4.9))
        s = u * u  # tanh by its continued fraction, then sine and cosine by their series
        t = u * (constant(135135) + s * (constant(17325) + s * (constant(378) + s)))
        t = t / (constant(135135) + s * (constant(62370) + s * (constant(3150) + s * constant(28))))
        sine, first_sin = sine_and_cosine(t * constant(math.pi / 2))
        first_cos = constant(0) - sine
        cos = load(used, i)
        sin = constant(0)
        speed = (t * t - one) * constant(SQUASH * math.pi / 2)
        for k in range(count):
            cos, sin = cos * first_cos - sin * first_sin, sin * first_cos + cos * first_sin
            store(cosines, k * size + i, cos)
            store(slopes, k * size + i, sin * speed * constant(k + 1))
    for k in range(count):
        mix(out[0, k], 1.0, mask, -dot(out[0, k], mask) / n)


@routine
def _leading_pair(matrix: NDArray, left: NDArray, right: NDArray) -> None:
    """The leading singular vectors of its corner, from a start that favours its largest entries."""
    for j in range(right.size):
        right[j] = 1e-3
        for i in range(left.size):
            right[j] += matrix[i, j] * matrix[i, j] * matrix[i, j] / (i + j + 1)
    for _ in range(_ITERATIONS):
        size = 1e-30
        for i in range(left.size):
            entry = 0.0
            for j in range(right.size):
                entry += matrix[i, j] * right[j]
            left[i], size = entry, size + entry * entry
        for j in range(right.size):
            entry = 0.0
            for i in range(left.size):
                entry += matrix[i, j] * left[i]
            right[j] = entry / size


@routine
def _fit(waves: NDArray, curve: NDArray, fitted: NDArray) -> None:
    """Scale the curve to unit length on the rows; and set `fitted` to it and to its slope."""
    clear(fitted)
    combine(fitted[0], 0.0, waves[0], curve)
    factor = 1 / (math.sqrt(dot(fitted[0], fitted[0])) + 1e-20)
    for k in range(curve.size):
        curve[k] *= factor
    mix(fitted[0], factor, fitted[1], 0.0)
    combine(fitted[1], 0.0, waves[1], curve)


@routine
def _step(own: NDArray, other: NDArray, rho: float, white: NDArray, step: NDArray) -> None:
    """Gauss and Newton's, for one side's fit against the other's curve. ``own[2]`` is scratch."""
    curve = pointer(own[0])
    slope = pointer(own[1])
    pull = pointer(own[2])
    target = pointer(other)
    for i in range(0, other.size, LANES):
        store(pull, i, (load(target, i) - load(curve, i) * constant(rho)) * load(slope, i))
    size = max(rho, _LEAST_CORRELATION) * dot(own[1], own[1]) + 1e-12
    length = 0.0
    for j in range(len(white)):
        step[j] = dot(own[2], white[j]) / size
        length += step[j] * step[j]
    for j in range(len(white)):
        step[j] /= max(math.sqrt(length) / _LONGEST_STEP, 1.0)


@kernel
def cosine_waves(
    worker: int, workers: int, rows: NDArray, mask: NDArray, n: int, out: NDArray
) -> None:
    """Set ``out[k, r]`` to wave k of row r."""
    waves = np.empty((2, len(out), mask.size), np.float32)
    for r in share_of(worker, workers, len(rows)):
        _waves(rows[r], mask, n, len(out), waves)
        for k in range(len(out)):
            mix(out[k, r], 0.0, waves[0, k], 1.0)


@kernel
def climb_slices(
    worker: int,
    workers: int,
    values: NDArray,
    white: NDArray,
    ranks: NDArray,
    mask: NDArray,
    n: int,
    counts: NDArray,
    turns: NDArray,
    curves: NDArray,
    rhos: NDArray,
) -> None:
    """Start s has ``values[s, side]``, and ``counts[s]`` gives each side's waves and the steps.

    A side turns among its first ``ranks[side]`` rows of ``white[side]``. At the end its values are
    ``turns[s, side] @ [white[side], the first values]``, and its curve is ``curves[s, side]``.
    """
    most, last = curves.shape[2], white.shape[1]
    waves = np.empty((2, 2, most, mask.size), np.float32)
    fits = np.empty((2, 3, mask.size), np.float32)
    matrix, step = np.empty((most, most)), np.empty(last)
    for s in share_of(worker, workers, len(values)):
        for count in range(counts[s, 2] + 1):
            for side in range(2):
                factor = _standardise(values[s, side], mask, n)
                for j in range(last + 1):
                    turns[s, side, j] *= factor or 1.0
                _waves(values[s, side], mask, n, counts[s, side], waves[side])
            for i in range(counts[s, 0]):
                for j in range(counts[s, 1]):
                    matrix[i, j] = dot(waves[0, 0, i], waves[1, 0, j]) / n
            _leading_pair(matrix, curves[s, 0][: counts[s, 0]], curves[s, 1][: counts[s, 1]])
            for side in range(2):
                _fit(waves[side], curves[s, side][: counts[s, side]], fits[side])
            rhos[s] = min(max(dot(fits[0, 0], fits[1, 0]), 0.0), 0.9999)
            for side in range(2 if count < counts[s, 2] else 0):
                _step(fits[side], fits[1 - side, 0], rhos[s], white[side][: ranks[side]], step)
                combine(values[s, side], 1.0, white[side], step[: ranks[side]])
                for j in range(ranks[side]):
                    turns[s, side, j] += step[j]
