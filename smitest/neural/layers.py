"""Layers whose initial weights come from a NumPy generator, not from torch's global state."""

import numpy as np
import torch
from torch import nn


def linear(n_in: int, n_out: int, rng: np.random.Generator, *, scale: float = 1.0) -> nn.Linear:
    """A layer with no bias, whose outputs have `scale` times the spread of its inputs."""
    layer = nn.Linear(n_in, n_out, bias=False, device="meta")
    weight = rng.normal(scale=scale / np.sqrt(n_in), size=(n_out, n_in))
    layer.weight = nn.Parameter(torch.from_numpy(weight).float())
    return layer


def affine(n_in: int, n_out: int, rng: np.random.Generator, *, scale: float = 1.0) -> nn.Linear:
    """A `linear` layer with a bias that starts at zero."""
    layer = linear(n_in, n_out, rng, scale=scale)
    layer.bias = nn.Parameter(layer.weight.new_zeros(n_out))
    return layer
