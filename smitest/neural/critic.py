"""The network that scores pairs of projections, and the bound that its scores give."""

import math

import numpy as np
import torch
from torch import Tensor, nn

from .layers import affine, linear

HIDDEN = 48  # the usual width of its layers
_SCORE_RANK = 16


class Critic(nn.Module):
    """f(θ, φ, u, v) = g(θ, φ, u) · h(θ, φ, v).

    The product form scores all n² pairs of a batch with 2n passes through the network. Both factors
    see both directions.
    """

    def __init__(self, x_dim: int, y_dim: int, hidden: int, rng: np.random.Generator) -> None:
        super().__init__()
        self.x_embedding = linear(x_dim, 2 * hidden, rng)
        self.y_embedding = linear(y_dim, 2 * hidden, rng)
        self.context = nn.Sequential(
            affine(3 * hidden, hidden, rng, scale=0.5), nn.SiLU(), affine(hidden, 2 * hidden, rng)
        )
        self.x_tower = _tower(hidden, rng)
        self.y_tower = _tower(hidden, rng)

    def forward(self, x_frames: Tensor, y_frames: Tensor, u: Tensor, v: Tensor) -> Tensor:
        """Map frames (m, k, d) and projections (m, n, k) to scores (m, n, n).

        A slice is the same when a frame is rotated or its sign flipped. The critic sees only θu and
        sums of squares over a frame, so it has that symmetry and need not learn it.
        """
        x_slopes, x_energy = _embed(self.x_embedding, x_frames)
        y_slopes, y_energy = _embed(self.y_embedding, y_frames)
        # A product of two squared normals has a root mean square of 3.
        energies = torch.cat([x_energy, y_energy, x_energy * y_energy / 3], dim=-1)
        x_offsets, y_offsets = self.context(energies).unsqueeze(1).chunk(2, dim=-1)
        g = self.x_tower(x_offsets.baddbmm(u, x_slopes))
        h = self.y_tower(y_offsets.baddbmm(v, y_slopes))
        return g @ h.mT


def donsker_varadhan(scores: Tensor) -> Tensor:
    """For each slice, the mean score of the n true pairs less log mean exp of all n² pairs.

    With the true pairs among the n², the value is at most log n and its mean under independence is
    at most 0, so a critic gains nothing from extreme scores.
    """
    scores = scores.to(torch.promote_types(scores.dtype, torch.float32))
    paired = scores.diagonal(dim1=1, dim2=2).mean(dim=1)
    return paired - scores.flatten(1).logsumexp(dim=1) + 2 * math.log(scores.shape[1])


def _embed(embedding: nn.Module, frames: Tensor) -> tuple[Tensor, Tensor]:
    # Directions have unit length; √d brings their entries to unit size.
    slopes, marks = embedding(frames * math.sqrt(frames.shape[-1])).chunk(2, dim=-1)
    return slopes, marks.square().mean(dim=1)


def _tower(hidden: int, rng: np.random.Generator) -> nn.Sequential:
    # A small last layer starts the bound near 0, the value of a constant critic.
    return nn.Sequential(
        nn.ReLU(),
        affine(hidden, hidden, rng),
        nn.ReLU(),
        affine(hidden, _SCORE_RANK, rng, scale=0.3),
    )
