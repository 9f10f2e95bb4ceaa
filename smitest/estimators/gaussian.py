"""A measure's value on a slice if the data were Gaussian, and its mean over slices."""

from collections.abc import Sequence

import numpy as np
from numpy.typing import NDArray

from .measures import Measure
from .slices import draw_frames

FLOOR = 1e-12  # the least share of its variance that a projection keeps, given the others
_GRID_CELLS = 256  # pairs of directions, which share the cost of drawing them


class GaussianModel:
    """Blocks with the joint covariance ``F.T @ F``, where F is the `factors` side by side."""

    def __init__(self, factors: Sequence[NDArray], measure: Measure, slice_dim: int) -> None:
        self._factors, self._slice_dim = factors, slice_dim
        self._terms = measure.coordinate_terms(slice_dim)
        self._side = max(2, round(_GRID_CELLS ** (1 / max(2, len(factors)))))

    @classmethod
    def of_covariance(
        cls, covariance: NDArray, widths: Sequence[int], measure: Measure, slice_dim: int
    ) -> "GaussianModel":
        scales = np.sqrt(np.diag(covariance)).clip(1e-150)
        eigenvalues, vectors = np.linalg.eigh(covariance / scales / scales[:, None])
        factor = (vectors * np.sqrt(eigenvalues.clip(0))).T * scales
        return cls(np.split(factor, np.cumsum(widths)[:-1], axis=1), measure, slice_dim)

    @classmethod
    def of_data(
        cls, blocks: Sequence[NDArray], measure: Measure, slice_dim: int
    ) -> "GaussianModel":
        n = len(blocks[0])
        widths = [block.shape[1] for block in blocks]
        centred = [(block - block.mean(axis=0)) / np.sqrt(n - 1) for block in blocks]
        if sum(widths) > min(n, 512):
            return cls(centred, measure, slice_dim)
        joint = np.hstack(centred)
        return cls.of_covariance(joint.T @ joint, widths, measure, slice_dim)

    @property
    def grid_cost(self) -> float:
        """Roughly the nanoseconds that one grid takes."""
        rank = len(self._factors[0])
        size = sum(factor.shape[1] for factor in self._factors)
        drawing = self._side * self._slice_dim * size * (15 + rank / 8)
        cells = self._side ** len(self._factors) * (len(self._factors) * self._slice_dim) ** 2
        return drawing + cells * (10 + rank / 32)

    def slice_values(self, frames: Sequence[NDArray]) -> NDArray:
        step = max(1, 2**20 // len(self._factors[0]))
        starts = range(0, len(frames[0]), step)
        parts = [self._on_grids([f[s : s + step, None] for f in frames]) for s in starts]
        return np.concatenate(parts).ravel()

    def grid_means(self, rng: np.random.Generator, count: int) -> NDArray:
        """Independent, unbiased estimates of the mean over slices.

        Each crosses a few directions of every block with all those of the others. A direction
        costs more than a logarithm, so this beats independent slices of the same cost.
        """
        step, means = max(1, int(2e6 / self.grid_cost)), []
        for first in range(0, count, step):
            shape = min(step, count - first), self._side, self._slice_dim, -1
            frames = [
                draw_frames(rng, shape[0] * shape[1], self._slice_dim, f.shape[1]).reshape(shape)
                for f in self._factors
            ]
            means.append(self._on_grids(frames).reshape(shape[0], -1).mean(axis=1))
        return np.concatenate(means)

    def _on_grids(self, frames: Sequence[NDArray]) -> NDArray:
        """Frames are (grids, side, slice_dim, d). The result has an axis for each block."""
        grids, side = frames[0].shape[:2]
        loadings = [
            (block, (frame[:, :, j].reshape(grids * side, -1) @ factor.T).reshape(grids, side, -1))
            for block, (frame, factor) in enumerate(zip(frames, self._factors, strict=True))
            for j in range(self._slice_dim)
        ]
        covariances = {}
        for i, (row, a) in enumerate(loadings):
            for j, (column, b) in enumerate(loadings[i:], start=i):
                entry = np.einsum("gsr,gsr->gs", a, b) if row == column else a @ b.mT
                shape = [side if block in (row, column) else 1 for block in range(len(frames))]
                covariances[i, j] = entry.reshape(grids, *shape)
        return np.asarray(sum(sign * _entropy(covariances, c) for sign, c in self._terms))


def _entropy(covariances: dict[tuple[int, int], NDArray], coordinates: list[int]) -> NDArray:
    """½ log det(2πe Σ), by elimination on arrays that broadcast against one another."""
    left, result = dict(covariances), np.zeros(())
    for step, i in enumerate(coordinates, start=1):
        variance = np.maximum(left[i, i], FLOOR * covariances[i, i] + 1e-300)
        result = result + 0.5 * np.log(2 * np.pi * np.e * variance)
        for place, j in enumerate(coordinates[step:], start=step):
            for k in coordinates[place:]:
                left[j, k] = left[j, k] - left[i, j] / variance * left[i, k]
    return result
