"""The neural estimator: train a critic on some rows, and report its bound on others."""

from collections.abc import Iterator, Sequence
from dataclasses import dataclass

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor

from ..estimators.averaging import Estimation
from ..estimators.slices import Draw, Slicer, draw_frames
from ..inputs.scaling import Scaled
from ..inputs.seeds import stream
from .critic import HIDDEN, Critic, donsker_varadhan
from .training import MIN_ROWS, blocks_of, draw_batch, maximize, training_mode

_TRAINING_SHARE, _VALIDATION_SHARE = 0.5, 0.15
_MAX_VALIDATION_ROWS = 2048  # bounds the time of a check
_FEWEST_CHECKS = 6  # blocks in a check, roughly; few rows are seen again along other directions
_SLICES_AT_ONCE = 32
_SLICES_A_BLOCK = 8  # keeps a block's scores in the processor's cache


@dataclass(frozen=True, kw_only=True)
class HeldOutBound(Estimation):
    """An estimation whose slice values are a trained critic's bound on `rows`."""

    critic: Critic
    rows: NDArray

    def evaluate(self, slicer: Slicer, draw: Draw, rng: np.random.Generator) -> Iterator[NDArray]:
        for first in range(0, len(draw), _SLICES_A_BLOCK):
            frames = [part[first : first + _SLICES_A_BLOCK] for part in draw.frames]
            with training_mode(), torch.no_grad():
                values = [
                    _bound(self.critic, self.blocks, rows, frames) for rows in blocks_of(self.rows)
                ]
            yield np.mean([value.numpy() for value in values], axis=0, dtype=float)


def train_critic(estimation: Estimation, seed: int, progress: bool) -> HeldOutBound:
    """Train on half of the rows, stop on 15%, and keep the rest to report on."""
    blocks, slice_dim = estimation.blocks, estimation.slice_dim
    rng = stream(seed, "critic")
    training, validation, reported = split_rows(estimation.nobs, rng)
    x_dim, y_dim = (block.values.shape[1] for block in blocks)

    def new_frames() -> list[NDArray]:
        return [draw_frames(rng, _SLICES_AT_ONCE, slice_dim, d) for d in (x_dim, y_dim)]

    # The same directions at every check, so that checks differ only by the critic.
    parts = blocks_of(validation)
    checks = [(rows, new_frames()) for rows in parts * max(_FEWEST_CHECKS // len(parts), 1)]
    with training_mode():
        critic = Critic(x_dim, y_dim, HIDDEN, rng)
        maximize(
            critic,
            lambda: _bound(critic, blocks, draw_batch(training, rng), new_frames()).mean(),
            lambda: float(np.mean([_bound(critic, blocks, *check).mean() for check in checks])),
            learning_rate=5e-3,
            max_steps=4000,
            # Few rows are overfitted in few steps.
            check_every=int(np.clip(len(training) // 10, 20, 150)),
            progress=progress,
        )
    return HeldOutBound(
        estimation.measure, blocks, "neural", slice_dim=slice_dim, critic=critic, rows=reported
    )


def split_rows(nobs: int, rng: np.random.Generator) -> list[NDArray]:
    """Disjoint rows to train on, to stop on and to report on."""
    if nobs < MIN_ROWS:
        raise ValueError(
            f'estimator="neural" holds rows out, so it needs at least {MIN_ROWS}; there are '
            f'{nobs}. Use estimator="ksg".'
        )
    sizes = int(_TRAINING_SHARE * nobs), min(int(_VALIDATION_SHARE * nobs), _MAX_VALIDATION_ROWS)
    return np.split(rng.permutation(nobs), np.cumsum(sizes))


def _bound(
    critic: Critic, blocks: Sequence[Scaled], rows: NDArray, frames: Sequence[NDArray]
) -> Tensor:
    directions = [torch.from_numpy(part) for part in frames]
    projections = [_project(b, rows, part) for b, part in zip(blocks, directions, strict=True)]
    return donsker_varadhan(critic(*(part.float() for part in directions + projections)))


def _project(block: Scaled, rows: NDArray, frames: Tensor) -> Tensor:
    """Projections (m, n, k) of about unit length, each a function of its own row alone."""
    scales = (frames * torch.from_numpy(block.spreads)).square().sum(dim=(1, 2), keepdim=True)
    projections = (frames @ torch.from_numpy(block.values[rows]).T).mT * scales.rsqrt()
    # Nearly linear over a normal law's range. It draws in heavy tails, where the critic has seen
    # few rows and one wild score would swamp the mean of the exponentials.
    return (2 * (projections / 2).asinh()).clamp(-8, 8)
