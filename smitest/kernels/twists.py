"""Climb to the directions along which a sine explains the most of some targets."""

import math

import numpy as np
from numpy.typing import NDArray

from .lanes import LANES, load, pointer, store
from .launch import clear, kernel, routine, share_of
from .rows import combine, constant, dot, mix, sine_and_cosine

FREQUENCY = 1.8  # so that the sine is an S over the bulk of a normal law
_WHOLE = 1.5 * 2**23  # adding this in float32 rounds to a whole number


@routine
def _sines(phases: NDArray, sines: NDArray, cosines: NDArray) -> None:
    for i in range(0, phases.size, LANES):
        turns = load(pointer(phases), i) * constant(FREQUENCY / math.tau)
        turns = turns - (turns + constant(_WHOLE) - constant(_WHOLE))
        sine, cosine = sine_and_cosine(turns * constant(math.pi))  # of half the angle
        store(pointer(sines), i, constant(2) * sine * cosine)
        store(pointer(cosines), i, cosine * cosine - sine * sine)


@routine
def _gradient(
    direction: NDArray, columns: NDArray, targets: NDArray, work: NDArray, slopes: NDArray
) -> float:
    """Returns the sum of the sine's squared products with the targets, half of which has `slopes`."""
    phases, sines, cosines = work[0], work[1], work[2]
    combine(phases, 0.0, columns, direction)
    _sines(phases, sines, cosines)
    pull, worth = phases, 0.0
    for k in range(len(targets)):
        product = dot(sines, targets[k])
        mix(pull, 1.0 if k else 0.0, targets[k], FREQUENCY * product)
        worth += product * product
    for i in range(0, pull.size, LANES):
        store(pointer(pull), i, load(pointer(pull), i) * load(pointer(cosines), i))
    for j in range(len(columns)):
        slopes[j] = dot(pull, columns[j])
    return worth


@routine
def _inner(a: NDArray, b: NDArray) -> float:
    result = 0.0
    for j in range(a.size):
        result += a[j] * b[j]
    return result


@kernel
def climb_twists(
    worker: int, workers: int, columns: NDArray, targets: NDArray, steps: int, directions: NDArray
) -> None:
    """Turn each of `directions` by so many steps uphill. The rows are padded float32."""
    work, slopes = np.empty((3, columns.shape[1]), np.float32), np.empty(len(columns))
    clear(work)
    for s in share_of(worker, workers, len(directions)):
        direction = directions[s]
        for _ in range(steps):
            length = math.sqrt(_inner(direction, direction))
            for j in range(direction.size):
                direction[j] /= length
            worth = _gradient(direction, columns, targets, work, slopes)
            outward = _inner(direction, slopes)
            for j in range(direction.size):
                slopes[j] -= outward * direction[j]
            damping = max(4 * worth, 2 * math.sqrt(_inner(slopes, slopes))) + 1e-20
            for j in range(direction.size):
                direction[j] += slopes[j] / damping
