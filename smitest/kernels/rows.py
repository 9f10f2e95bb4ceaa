"""Arithmetic on rows of float32 that are padded with zeros to a multiple of LANES."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from .lanes import LANES, load, multiply_add, pointer, splat, store, total
from .launch import inline, routine


def padded(rows: NDArray) -> NDArray:
    found = np.zeros((*rows.shape[:-1], rows.shape[-1] + -rows.shape[-1] % LANES), np.float32)
    found[..., : rows.shape[-1]] = rows
    return found


@inline
def constant(value: float) -> Any:
    return splat(np.float32(value))


@routine
def dot(a: NDArray, b: NDArray) -> float:
    left = pointer(a)
    right = pointer(b)
    result = constant(0)
    other = constant(0)
    for i in range(0, a.size, LANES):
        result, other = other, multiply_add(load(left, i), load(right, i), result)
    return total(result + other)


@routine
def mix(out: NDArray, own: float, row: NDArray, weight: float) -> None:
    """``out = own * out + weight * row``"""
    target, source = pointer(out), pointer(row)
    for i in range(0, out.size, LANES):
        store(
            target,
            i,
            multiply_add(load(source, i), constant(weight), load(target, i) * constant(own)),
        )


@routine
def combine(out: NDArray, own: float, rows: NDArray, weights: NDArray) -> None:
    """``out = own * out + weights @ rows``"""
    for k in range(len(weights)):
        mix(out, 1.0 if k else own, rows[k], weights[k])


@inline
def sine_and_cosine(angle: Any) -> tuple[Any, Any]:
    """By their series, for lanes within a right angle of 0."""
    odd = even = one = constant(1)
    for term in range(10, 0, -2):
        odd = one - odd * angle * angle * constant(1 / (term * (term + 1)))
        even = one - even * angle * angle * constant(1 / (term * (term - 1)))
    return odd * angle, even
