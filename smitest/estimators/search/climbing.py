"""Fit a curve to each side of a slice, and turn the slice to raise their correlation.

This is Breiman and Friedman's alternating conditional expectations, with a Gauss-Newton step for
each direction. The correlation stands in for the k-NN information, which has no gradient.
"""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...inputs.scaling import unit_rows
from .space import Space

_SQUASH = 0.85  # tanh of this multiple of a normal variable is nearly uniform
_SOFT_SIGN = 1.5  # the same for the factors of a product
_WAVE_COST, _TURN_COST = 2.0, 3.0  # the deviance that chance gives each cosine, and each dimension
_LEAST_CORRELATION, _LONGEST_STEP = 0.2, 0.5


class Starts(NamedTuple):
    """Pairs of directions, the cosines to fit on each side, and the deviance that finding them cost."""

    x: NDArray
    y: NDArray
    waves: tuple[int, int]
    cost: float


@dataclass(frozen=True)
class Projection:
    """One side of a slice: a direction, or several whose soft signs are multiplied; and its curve."""

    directions: NDArray
    curve: NDArray

    def values(self, columns: NDArray) -> NDArray:
        return _combine(self.directions[None] @ columns)[0]

    def shaped(self, columns: NDArray) -> NDArray:
        cosines = waves(self.values(columns)[None], len(self.curve))
        return unit_rows(self.curve @ cosines)[0]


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
    """Centred cosines of each row's normal quantiles, shaped (rows, count, observations)."""
    found = np.cos(_phases(np.tanh(_SQUASH * rows), count))
    return found - found.mean(axis=2, keepdims=True)


def climb(x: Space, y: Space, starts: Starts, steps: int) -> list[Slice]:
    """The best start as it is, and the best after so many steps. Only single directions can climb."""
    sides, found = (x, y), []
    directions = [d.astype(np.float32).reshape(len(d), -1, d.shape[-1]) for d in starts[:2]]
    for step in range(steps + 1):
        values = [_combine(d @ side.columns) for d, side in zip(directions, sides, strict=True)]
        a, b = map(waves, values, starts.waves)
        left, _, right = np.linalg.svd(a @ b.mT, full_matrices=False)
        curves = left[:, None, :, 0], right[:, :1]
        f, g = (curves[0] @ a)[:, 0], (curves[1] @ b)[:, 0]
        norms = [np.linalg.norm(v, axis=1, keepdims=True) + 1e-6 for v in (f, g)]
        f, g = f / norms[0], g / norms[1]
        rho = np.vecdot(f, g)[:, None].clip(0, 0.9999)
        if step in (0, steps):
            turned = _TURN_COST * (len(x.white) + len(y.white) - 2)
            cost = _WAVE_COST * sum(starts.waves) + (
                max(turned, starts.cost) if step else starts.cost
            )
            best = rho.argmax()
            x_end, y_end = (
                Projection(d[best], c[best, 0]) for d, c in zip(directions, curves, strict=True)
            )
            found.append(Slice(x_end, y_end, -f.shape[1] * np.log1p(-(rho[best, 0] ** 2)) - cost))
        for i, residual in enumerate([g - rho * f, f - rho * g] if step < steps else []):
            if len(sides[i]) > 1:
                slopes = _slopes(values[i], curves[i]) / norms[i]
                directions[i] = _turned(directions[i][:, 0], sides[i], slopes, residual, rho)[
                    :, None
                ]
    return found


def _combine(projections: NDArray) -> NDArray:
    if projections.shape[1] > 1:
        return unit_rows(soft_signs(projections).prod(axis=1))
    return unit_rows(projections[:, 0])


def _phases(squashed: NDArray, count: int) -> NDArray:
    return (squashed[:, None] + 1) * (
        np.arange(1, count + 1, dtype=np.float32)[:, None] * np.pi / 2
    )


def _slopes(values: NDArray, curves: NDArray) -> NDArray:
    squashed, count = np.tanh(_SQUASH * values), curves.shape[2]
    weights = -curves * np.arange(1, count + 1, dtype=np.float32) * (np.pi / 2 * _SQUASH)
    return (weights @ np.sin(_phases(squashed, count)))[:, 0] * (1 - squashed**2)


def _turned(
    directions: NDArray, space: Space, slopes: NDArray, residuals: NDArray, rho: NDArray
) -> NDArray:
    sizes = rho.clip(_LEAST_CORRELATION) * np.vecdot(slopes, slopes)[:, None] + 1e-12
    steps = (slopes * residuals) @ space.white.T / sizes
    steps /= np.maximum(np.linalg.norm(steps, axis=1, keepdims=True) / _LONGEST_STEP, 1)
    spreads = (directions @ space.columns).std(axis=1, keepdims=True)
    spreads = np.maximum(spreads, 1e-3 * np.linalg.norm(directions, axis=1, keepdims=True)) + 1e-12
    return directions / spreads + steps @ space.basis
