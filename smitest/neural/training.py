"""Maximise a bound on some rows, and stop when it no longer rises on others."""

import copy
from collections import defaultdict
from collections.abc import Callable, Iterator
from contextlib import contextmanager
from typing import Any

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..runtime.progress import progress_bar

MIN_ROWS = 50  # so that the rows kept aside still make pairs
BATCH_ROWS = 64  # a step scores the square of this many pairs
_BLOCK_ROWS = 256
_MIN_GAIN = 5e-4  # nats
_PATIENCE = 3  # checks without a gain, before the step size is cut
_CUTS = 2  # of the step size, before training stops
_CUT_FACTOR = 0.3
_FULL_RATE_INPUTS = 64


def maximize(
    model: nn.Module,
    batch_bound: Callable[[], Tensor],
    validation_bound: Callable[[], float],
    *,
    learning_rate: float,
    max_steps: int,
    check_every: int,
    progress: bool,
) -> list[float]:
    """Leave `model` at its best check, and return the validation bound at every check."""
    optimizer = torch.optim.Adam(_parameter_groups(model, learning_rate), fused=True)
    history: list[float] = []
    best, stalls, cuts = model.state_dict(), 0, 0
    with progress_bar(max_steps, "step", progress) as bar:
        for first in range(0, max_steps, check_every):
            for _ in range(min(check_every, max_steps - first)):
                optimizer.zero_grad()
                (-batch_bound()).backward()
                optimizer.step()
                bar.update(1)
            with torch.no_grad():
                value = validation_bound()
            if not np.isfinite(value):
                raise FloatingPointError(
                    f"Training diverged with learning_rate={learning_rate:g}; use a smaller one."
                )
            gain = value - max(history, default=-np.inf)
            history.append(value)
            if gain > 0:
                best = copy.deepcopy(model.state_dict())
            stalls = 0 if gain > _MIN_GAIN else stalls + 1
            if stalls == _PATIENCE:
                if cuts == _CUTS:
                    break
                stalls, cuts = 0, cuts + 1
                for group in optimizer.param_groups:
                    group["lr"] *= _CUT_FACTOR
    model.load_state_dict(best)
    return history


def _parameter_groups(model: nn.Module, learning_rate: float) -> list[dict[str, Any]]:
    """Adam moves all weights alike, so a layer's output moves in proportion to its inputs' number.

    Wide layers get smaller steps; full ones kill the critic's units on data as wide as an image.
    """
    by_width = defaultdict(list)
    for weights in model.parameters():
        by_width[max(weights.shape[1:].numel(), _FULL_RATE_INPUTS)].append(weights)
    return [
        {"params": group, "lr": learning_rate * _FULL_RATE_INPUTS / width}
        for width, group in by_width.items()
    ]


def draw_batch(rows: NDArray, rng: np.random.Generator, size: int = BATCH_ROWS) -> NDArray:
    """Rows without repeats: a repeated row would put a true pair among the mismatched ones."""
    return rng.choice(rows, min(size, len(rows)), replace=False)


def blocks_of(rows: NDArray) -> list[NDArray]:
    """Split rows evenly, so that scoring all pairs within each block costs O(n)."""
    return np.array_split(rows, -(-len(rows) // _BLOCK_ROWS))


@contextmanager
def one_thread() -> Iterator[None]:
    """Torch's sums vary with its thread count, and training would magnify the difference."""
    before = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(before)


@contextmanager
def training_mode() -> Iterator[None]:
    """One thread, full precision and gradients on, whatever mode the caller is in."""
    full_precision = torch.autocast("cpu", enabled=False)
    with one_thread(), torch.inference_mode(False), torch.enable_grad(), full_precision:
        yield
