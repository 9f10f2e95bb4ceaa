"""Fit a curve to each side of a slice, and turn the slice to raise the curves' correlation.

Rows of float32 are padded with zeros to a multiple of LANES, and `mask` is 1 on the rest.
"""

import math
from typing import Any

import numpy as np
from numpy.typing import NDArray

from .lanes import LANES, load, multiply_add, pointer, splat, store, total
from .launch import clear, inline, kernel, routine, share_of

SQUASH = 0.85  # tanh of this multiple of a normal variable is nearly uniform
_LEAST_CORRELATION, _LONGEST_STEP = 0.2, 0.5
_ITERATIONS = 12  # of the power method, for the curves


@inline
def _all(value: float) -> Any:
    return splat(np.float32(value))


@routine
def _dot(a: NDArray, b: NDArray) -> float:
    left, right, result, other = pointer(a), pointer(b), _all(0), _all(0)
    for i in range(0, a.size, LANES):
        result, other = other, multiply_add(load(left, i), load(right, i), result)
    return total(result + other)


@routine
def _mix(out: NDArray, own: float, row: NDArray, weight: float) -> None:
    """``out = own * out + weight * row``"""
    target, source = pointer(out), pointer(row)
    for i in range(0, out.size, LANES):
        store(target, i, multiply_add(load(source, i), _all(weight), load(target, i) * _all(own)))


@routine
def _combine(out: NDArray, own: float, rows: NDArray, weights: NDArray) -> None:
    """``out = own * out + weights @ rows``"""
    for k in range(len(weights)):
        _mix(out, 1.0 if k else own, rows[k], weights[k])


@routine
def _standardise(row: NDArray, mask: NDArray, n: int) -> float:
    """Returns the factor that it took."""
    _mix(row, 1.0, mask, -_dot(row, mask) / n)
    spread = math.sqrt(_dot(row, row) / n)
    factor = 1 / spread if spread > 1e-3 else 0.0
    _mix(row, factor, mask, 0.0)
    return factor


@routine
def _waves(row: NDArray, mask: NDArray, n: int, count: int, out: NDArray) -> None:
    """Set ``out[0, k]`` to the centred cos((k + 1) t), where t runs from 0 to π with the row's
    normal quantile; and ``out[1, k]`` to its slope in the row."""
    value, used, size = pointer(row), pointer(mask), row.size
    cosines, slopes, one = pointer(out[0]), pointer(out[1]), _all(1)
    for i in range(0, size, LANES):
        u = min(max(load(value, i) * _all(SQUASH), _all(-4.9)), _all(4.9))
        s = u * u  # tanh by its continued fraction, then sine and cosine by their series
        t = u * (_all(135135) + s * (_all(17325) + s * (_all(378) + s)))
        t = t / (_all(135135) + s * (_all(62370) + s * (_all(3150) + s * _all(28))))
        angle, odd, even = t * _all(math.pi / 2), one, one
        for term in range(10, 0, -2):
            odd = one - odd * angle * angle * _all(1 / (term * (term + 1)))
            even = one - even * angle * angle * _all(1 / (term * (term - 1)))
        first_cos, first_sin = _all(0) - odd * angle, even
        cos, sin, speed = load(used, i), _all(0), (t * t - one) * _all(SQUASH * math.pi / 2)
        for k in range(count):
            cos, sin = cos * first_cos - sin * first_sin, sin * first_cos + cos * first_sin
            store(cosines, k * size + i, cos)
            store(slopes, k * size + i, sin * speed * _all(k + 1))
    for k in range(count):
        _mix(out[0, k], 1.0, mask, -_dot(out[0, k], mask) / n)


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
    _combine(fitted[0], 0.0, waves[0], curve)
    factor = 1 / (math.sqrt(_dot(fitted[0], fitted[0])) + 1e-20)
    for k in range(curve.size):
        curve[k] *= factor
    _mix(fitted[0], factor, fitted[1], 0.0)
    _combine(fitted[1], 0.0, waves[1], curve)


@routine
def _step(own: NDArray, other: NDArray, rho: float, white: NDArray, step: NDArray) -> None:
    """Gauss and Newton's, for one side's fit against the other's curve. ``own[2]`` is scratch."""
    curve, slope, pull, target = pointer(own[0]), pointer(own[1]), pointer(own[2]), pointer(other)
    for i in range(0, other.size, LANES):
        store(pull, i, (load(target, i) - load(curve, i) * _all(rho)) * load(slope, i))
    size, length = max(rho, _LEAST_CORRELATION) * _dot(own[1], own[1]) + 1e-12, 0.0
    for j in range(len(white)):
        step[j] = _dot(own[2], white[j]) / size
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
            _mix(out[k, r], 0.0, waves[0, k], 1.0)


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
                    matrix[i, j] = _dot(waves[0, 0, i], waves[1, 0, j]) / n
            _leading_pair(matrix, curves[s, 0][: counts[s, 0]], curves[s, 1][: counts[s, 1]])
            for side in range(2):
                _fit(waves[side], curves[s, side][: counts[s, side]], fits[side])
            rhos[s] = min(max(_dot(fits[0, 0], fits[1, 0]), 0.0), 0.9999)
            for side in range(2 if count < counts[s, 2] else 0):
                _step(fits[side], fits[1 - side, 0], rhos[s], white[side][: ranks[side]], step)
                _combine(values[s, side], 1.0, white[side], step[: ranks[side]])
                for j in range(ranks[side]):
                    turns[s, side, j] += step[j]
