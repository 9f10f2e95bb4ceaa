"""The evidence that a group of regression terms is needed, from the share of each target it explains."""

import math

from numpy.typing import NDArray

from .launch import kernel, routine, share_of

RANK_PENALTY = 0.7  # for each e-fold of a group's rank, since a needless large one costs power


@routine
def _deviance(gains: NDArray, group: int, rank: float, free: int) -> float:
    """The best target's likelihood ratio statistic, with Bartlett's correction."""
    best = 0.0
    for target in range(len(gains)):
        best = max(best, gains[target, group])
    return -(free - rank / 2 - 1) * math.log1p(-min(best, 1 - 1e-12)) if rank < free - 2 else 0.0


@routine
def _chi_square(value: float, rank: float) -> float:
    """-log p in the upper tail, by the first term of its expansion, which cannot underflow."""
    excess = max(value - rank, 0.0)
    spread = math.log1p(math.pi * (excess + 1) * (excess + 1) / rank)
    return (excess - rank * math.log1p(excess / rank) + spread) / 2


@kernel
def score_groups(
    worker: int,
    workers: int,
    x_gains: NDArray,
    y_gains: NDArray,
    ranks: NDArray,
    free: int,
    out: NDArray,
) -> None:
    """Gains are shaped (targets, groups). Set ``out[0]`` to -log p for the best target, or for the
    best of each side together, less a toll on rank; and ``out[1]`` to that of the weaker side."""
    n_x, n_y = len(x_gains), len(y_gains)
    for group in share_of(worker, workers, ranks.size):
        rank = ranks[group]
        x, y = _deviance(x_gains, group, rank, free), _deviance(y_gains, group, rank, free)
        alone = _chi_square(max(x, y), rank) - math.log(n_x + n_y)
        together = _chi_square(x + y, 2 * rank) - math.log(n_x * n_y)
        out[0, group] = max(alone, together) - RANK_PENALTY * math.log(rank)
        out[1, group] = _chi_square(min(x, y), rank)
