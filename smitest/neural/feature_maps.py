"""A map from a user's columns to features: their encoding, their scaling, then a network."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..estimators.slices import draw_frames
from ..inputs.checks import check_memory
from ..inputs.sample import Block, complete_rows
from ..inputs.scaling import rescale
from ..inputs.tables import Layout
from .layers import affine, linear
from .training import one_thread

_MAX_DIRECT_WIDTH, _NARROW_WIDTH = 16, 4
_FARTHEST = 100.0  # scales, in training only: one wild cell must not flatten its whole batch


@dataclass(frozen=True)
class FeatureMap:
    """features = network((encoded[:, used] - centres) / units) @ basis."""

    layout: Layout
    used: NDArray
    centres: NDArray
    units: NDArray
    network: nn.Module
    basis: NDArray

    @property
    def rank(self) -> int:
        """The number of the network's outputs."""
        return len(self.basis)

    def training_inputs(self, block: Block) -> Tensor:
        scaled = (block.values[:, self.used[block.varying]] - self.centres) / self.units
        return torch.from_numpy(np.ascontiguousarray(scaled.clip(-_FARTHEST, _FARTHEST))).float()

    def transform(self, data: Any, missing: str) -> NDArray:
        table = self.layout.read(data)
        complete = complete_rows([table], missing)
        scaled = (table.values[:, self.used] - self.centres) / self.units
        with one_thread():
            features = self.network(torch.from_numpy(scaled)).numpy() @ self.basis
        features[~complete] = np.nan
        return features

    def weights(self) -> NDArray:
        """The matrix of a linear map, on all encoded columns in their own units."""
        if not isinstance(self.network, nn.Linear):
            raise AttributeError("Only linear maps have weights; these were fitted with hidden=.")
        weights = np.zeros((self.rank, len(self.used)))
        weights[:, self.used] = self.network.weight.numpy() / self.units
        return self.basis.T @ weights


def new_map(
    blocks: Sequence[Block],
    rng: np.random.Generator,
    *,
    width: int | None,
    hidden: int | None,
    slice_dim: int,
    standardize: bool,
) -> FeatureMap:
    """A random map for one block, or for two that share it, on the columns that vary in all."""
    layout = blocks[0].layout
    _check_shareable(layout, blocks[-1].layout)
    used = np.logical_and.reduce([block.varying for block in blocks])
    if not used.any():
        names = " or ".join(block.layout.argument for block in blocks)
        raise ValueError(f"Every column is constant in {names}, so there are no features to learn.")
    values = np.vstack([block.values[:, used[block.varying]] for block in blocks])
    centres = np.median(values, axis=0)
    units = np.exp(rescale(values, standardize).log_units)
    d = values.shape[1]
    width = width or d
    if slice_dim > width:
        raise ValueError(
            f"slice_dim={slice_dim} exceeds the {width} feature(s) of {layout.argument}. Lower it, "
            "or raise n_components."
        )
    rank = _trained_rank(width, slice_dim)
    # Five float32 copies: weights, gradients, Adam's two moments and the best weights so far.
    # Orthonormalising the basis takes four float64 copies of it.
    n_bytes = 20 * (hidden * (d + rank) if hidden else d * rank) + 32 * rank * width
    check_memory(n_bytes, "A map of this size", "Set a smaller hidden or n_components.")
    basis = draw_frames(rng, 1, rank, width)[0] if rank < width else np.eye(width)
    network: nn.Module
    if hidden:
        network = nn.Sequential(affine(d, hidden, rng), nn.SiLU(), linear(hidden, rank, rng))
    else:
        # SMI ignores the map's scale, so a small start is soon outweighed by what is learnt.
        network = linear(d, rank, rng, scale=0.01)
    return FeatureMap(layout, used, centres, units, network, basis)


def _trained_rank(width: int, slice_dim: int) -> int:
    """How many features to train, before a fixed basis spreads them over `width` columns.

    For orthonormal rows Q, a uniform slice of fQ is a uniform slice of f, so both have the same
    SMI; and its maximum needs only `slice_dim` features. Spare ones hinder the critic: it cannot
    find one direction among hundreds, and it loses all but the strongest direction of a wide slice.
    """
    if slice_dim > 1:
        return slice_dim
    return width if width <= _MAX_DIRECT_WIDTH else _NARROW_WIDTH


def _check_shareable(x: Layout, y: Layout) -> None:
    if len(x.labels) != len(y.labels):
        raise ValueError(
            f"shared=True needs the same columns on both sides, but x has {len(x.labels)} and y "
            f"has {len(y.labels)}."
        )
    if x.labels != y.labels and set(x.labels) == set(y.labels):
        raise ValueError("shared=True pairs columns by position, but y has x's in another order.")
    for name, first, second in zip(x.variables, x.encodings, y.encodings, strict=True):
        if first != second:
            raise ValueError(f"shared=True needs column {name!r} to have the same levels in y.")
