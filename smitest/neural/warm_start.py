"""Starting weights for linear maps: the leading canonical directions."""

import torch
from torch import Tensor

_MAX_ROWS = 4096  # bounds its time


def canonical_weights(x: Tensor, y: Tensor, rank: int, shared: bool) -> list[Tensor]:
    """Up to `rank` rows for each side, by ridge canonical correlation analysis.

    From a random start, the second of two features often stalls at a saddle: its gradient is
    lost in the noise of the first.
    """
    x, y = (side[:_MAX_ROWS].double() - side[:_MAX_ROWS].mean(dim=0) for side in (x, y))
    if shared:
        whitener = _whitener(torch.cat([x, y]))
        cross = (x @ whitener).T @ (y @ whitener)
        directions = [whitener @ torch.linalg.svd(cross + cross.T).U] * 2
    else:
        x_whitener, y_whitener = _whitener(x), _whitener(y)
        left, _, right = torch.linalg.svd((x @ x_whitener).T @ (y @ y_whitener))
        directions = [x_whitener @ left, y_whitener @ right.T]
    # Features of unit variance: smaller ones are swamped by the first steps of an untrained critic.
    return [(len(x) ** 0.5 * side.T[:rank]).float() for side in directions]


def _whitener(centred: Tensor) -> Tensor:
    _, spreads, axes = torch.linalg.svd(centred, full_matrices=False)
    # The ridge grows with columns per row, as chance correlations do.
    ridge = spreads.square().mean() * centred.shape[1] / len(centred) + 1e-30
    return axes.T * (spreads.square() + ridge).rsqrt()
