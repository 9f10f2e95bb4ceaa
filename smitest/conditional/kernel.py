"""Kernel matrices of the covariates, in float32. Points have a row for each observation."""

import numpy as np
from numpy.typing import NDArray

_MOST_BLOCKS = 5


def random_blocks(n: int, size: int) -> list[NDArray]:
    """A few disjoint samples of the rows, which are in random order."""
    return np.array_split(np.arange(n), -(-n // size))[:_MOST_BLOCKS]


def spread_of(points: NDArray) -> float:
    """Their root mean square distance from their centre."""
    return float(np.sqrt(points.var(axis=0).sum())) + 1e-30


def distances(points: NDArray, spread: float | None = None) -> NDArray:
    """In units of twice that spread."""
    points = (points - points.mean(axis=0)) / (2 * (spread or spread_of(points)))
    norms = np.vecdot(points, points)[:, None]
    ones = np.ones_like(norms)
    squares = np.hstack([-2 * points, norms, ones]) @ np.hstack([points, ones, norms]).T
    return np.sqrt(np.abs(squares, out=squares), dtype=np.float32, casting="same_kind")


def of_residuals(kernel: NDArray, functions: NDArray) -> NDArray:
    """M K M, where M takes out those functions of a basis. It overwrites the kernel."""
    half = functions @ kernel
    half -= (half @ functions.T) @ functions / 2
    kernel -= np.vstack([functions, half]).T @ np.vstack([half, functions])
    return kernel
