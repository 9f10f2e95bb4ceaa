"""Turn directions by the sines of the projections on them. The rows are padded float32."""

import math

import numpy as np
from numpy.typing import NDArray

from .lanes import LANES, load, pointer, store
from .launch import clear, kernel, routine, share_of
from .rows import combine, constant, dot, sine_and_cosine

ODD = 2.0  # the frequency at which a cosine tells a law from the normal
_WHOLE = 1.5 * 2**23  # adding this in float32 rounds to a whole number


@routine
def _inner(a: NDArray, b: NDArray) -> float:
    result = 0.0
    for j in range(a.size):
        result += a[j] * b[j]
    return result


@routine
def _sines(direction: NDArray, columns: NDArray, frequency: float, work: NDArray) -> None:
    """Scale `direction` to length 1. Set `work` to the projection on it, its sines and its cosines."""
    length = math.sqrt(_inner(direction, direction)) + 1e-20
    for j in range(direction.size):
        direction[j] /= length
    combine(work[0], 0.0, columns, direction)
    values, sines, cosines = pointer(work[0]), pointer(work[1]), pointer(work[2])
    for i in range(0, work.shape[1], LANES):
        turns = load(values, i) * constant(frequency / math.tau)
        turns = turns - (turns + constant(_WHOLE) - constant(_WHOLE))
        sine, cosine = sine_and_cosine(turns * constant(math.pi))  # of half the angle
        store(sines, i, constant(2) * sine * cosine)
        store(cosines, i, cosine * cosine - sine * sine)


@kernel
def find_odd(
    worker: int,
    workers: int,
    white: NDArray,
    n: int,
    steps: int,
    directions: NDArray,
    means: NDArray,
) -> None:
    """Turn each of `directions` to where the mean cosine is extreme, and set `means` to that.

    The steps are those of Hyvärinen's fixed-point iteration, on n rows of whitened columns.
    """
    work = np.empty((3, white.shape[1]), np.float32)
    ones = np.empty(white.shape[1], np.float32)
    clear(work)
    for i in range(ones.size):
        ones[i] = i < n
    for s in share_of(worker, workers, len(directions)):
        direction = directions[s]
        for step in range(steps + 1):
            _sines(direction, white, ODD, work)
            means[s] = dot(work[2], ones) / n
            for j in range(direction.size if step < steps else 0):
                direction[j] = dot(work[1], white[j]) / n - ODD * means[s] * direction[j]
