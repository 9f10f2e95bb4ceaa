"""Fit a curve to each side of a slice, and turn the slice to raise their correlation.

This is Breiman and Friedman's alternating conditional expectations, with a Gauss-Newton step for
each direction. The correlation stands in for the k-NN information, which has no gradient.
"""

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...inputs.scaling import unit_rows
from ...kernels.curves import climb_slices, cosine_waves
from ...kernels.rows import padded
from .space import Space

_SOFT_SIGN = 1.5  # tanh of this multiple of a column is a factor of a product
_WAVE_COST, _TURN_COST = 2.0, 3.0  # the deviance that chance gives each cosine, and each dimension


class Starts(NamedTuple):
    """Pairs of directions, the cosines to fit on each side, and the deviance that finding them cost."""

    x: NDArray
    y: NDArray
    waves: tuple[int, int]
    cost: float

    def directions(self, side: int) -> NDArray:
        return self.y if side else self.x


@dataclass(frozen=True)
class Projection:
    """One side of a slice: a direction, or several whose soft signs are multiplied; and its curve."""

    directions: NDArray
    curve: NDArray

    def values(self, columns: NDArray) -> NDArray:
        start = self.directions[None] if len(self.directions) > 1 else self.directions
        return unit_rows(_values(start, columns))[0]

    def shaped(self, columns: NDArray) -> NDArray:
        cosines = waves(self.values(columns)[None], len(self.curve))
        return unit_rows(self.curve[None] @ cosines[:, 0])[0]


@dataclass(frozen=True)
class Slice:
    x: Projection
    y: Projection
    worth: float  # its deviance, less what chance would give such a search

    @property
    def waves(self) -> tuple[int, int]:
        return len(self.x.curve), len(self.y.curve)


def soft_signs(rows: NDArray) -> NDArray:
    return np.tanh(_SOFT_SIGN * rows)


def waves(rows: NDArray, count: int) -> NDArray:
    """Centred cosines of each row's normal quantiles, shaped (count, rows, observations)."""
    n, rows = rows.shape[1], padded(rows)
    found = np.zeros((count, *rows.shape), np.float32)
    cosine_waves.alone(rows, padded(np.ones(n)), n, found)
    return found[..., :n]


def climb(x: Space, y: Space, runs: Sequence[tuple[Starts, int]]) -> list[Slice]:
    """For each set of starts, the best after so many steps. Only single directions can climb."""
    sides = (x, y)
    n = x.columns.shape[1]
    rank = max(len(x.white), len(y.white))
    counts = np.array([(*starts.waves, steps) for starts, steps in runs for _ in starts.x])
    ends = np.cumsum([len(starts.x) for starts, _ in runs])
    mask = padded(np.ones(n))
    values, white = (
        np.zeros((*shape, len(mask)), np.float32) for shape in ((len(counts), 2), (2, rank))
    )
    for side, space in enumerate(sides):
        white[side, : len(space.white), :n] = space.white
        values[:, side, :n] = np.concatenate(
            [_values(starts.directions(side), space.columns) for starts, _ in runs]
        )
    turns = np.zeros((len(counts), 2, rank + 1))
    curves = np.zeros((len(counts), 2, counts.max()))
    turns[:, :, -1], rhos = 1, np.empty(len(counts))
    ranks = np.array([len(space.white) * (len(space) > 1) for space in sides])
    climb_slices.alone(values, white, ranks, mask, n, counts, turns, curves, rhos)

    found = []
    turning = _TURN_COST * (len(x.white) + len(y.white) - 2)
    for (starts, steps), end in zip(runs, ends, strict=True):
        own = rhos[end - len(starts.x) : end].argmax()
        best, projections = end - len(starts.x) + own, []
        for side, space in enumerate(sides):
            directions = np.atleast_2d(starts.directions(side)[own])
            turn = turns[best, side]
            if steps:
                directions = turn[-1] * directions + turn[: len(space.basis)] @ space.basis
            projections.append(Projection(directions, curves[best, side, : starts.waves[side]]))
        cost = _WAVE_COST * sum(starts.waves) + max(turning if steps else 0, starts.cost)
        found.append(
            Slice(projections[0], projections[1], -n * math.log1p(-(rhos[best] ** 2)) - cost)
        )
    return found


def _values(directions: NDArray, columns: NDArray) -> NDArray:
    """Of each start, which is a direction or the factors of a product."""
    projections = directions.astype(np.float32) @ columns
    return projections if directions.ndim == 2 else soft_signs(projections).prod(axis=1)
