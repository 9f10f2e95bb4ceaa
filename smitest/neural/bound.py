"""A differentiable lower bound on sliced mutual information."""

import numpy as np
import torch
from torch import Tensor, nn

from ..estimators.slices import draw_frames
from ..inputs.checks import check_count, check_memory
from ..inputs.seeds import RandomSource, resolve_seed, stream
from .critic import HIDDEN, Critic, donsker_varadhan


class SlicedMI(nn.Module):
    """The Donsker-Varadhan lower bound on the SMI of a batch, in nats.

    Calling it on tensors ``x`` and ``y`` draws new directions and returns a scalar. Give its
    parameters to your optimiser and maximise that scalar: the critic tightens the bound, and the
    gradients to ``x`` and ``y`` raise their SMI. The value is at most log of the batch size.

    It computes on its inputs' device and in their dtype; half precision is computed in float32.
    Each projection is centred and scaled within the batch, so the inputs' units do not matter.

    Parameters
    ----------
    x_dim, y_dim : int
        The number of values in a row of each input. Axes after the first are flattened.
    slice_dim : int
        The dimension of each projection.
    n_slices : int
        The number of pairs of directions drawn in each call.
    hidden : int
        The width of the critic's layers.
    rng : int, Generator, SeedSequence or RandomState, optional
        The source of the initial weights and the directions. Torch's global state is not used.

    Examples
    --------
    >>> import torch
    >>> from smitest.neural import SlicedMI
    >>> x = torch.randn(64, 2, generator=torch.Generator().manual_seed(0))
    >>> bound = SlicedMI(2, 2, n_slices=8, rng=0)
    >>> optimizer = torch.optim.Adam(bound.parameters(), lr=0.01, maximize=True)
    >>> for _ in range(60):
    ...     optimizer.zero_grad()
    ...     bound(x, x).backward()
    ...     optimizer.step()
    >>> bound(x, x).item() > 0.1
    True
    """

    def __init__(
        self,
        x_dim: int,
        y_dim: int,
        *,
        slice_dim: int = 1,
        n_slices: int = 32,
        hidden: int = HIDDEN,
        rng: RandomSource = None,
    ) -> None:
        super().__init__()
        self.x_dim, self.y_dim = check_count("x_dim", x_dim), check_count("y_dim", y_dim)
        self.slice_dim = check_count("slice_dim", slice_dim, most=min(self.x_dim, self.y_dim))
        self.n_slices = check_count("n_slices", n_slices)
        seed = resolve_seed(rng)
        self.critic = Critic(
            self.x_dim, self.y_dim, check_count("hidden", hidden), stream(seed, "critic")
        )
        self._directions = stream(seed, "slices")

    def forward(self, x: Tensor, y: Tensor) -> Tensor:
        """The bound, averaged over `n_slices` new pairs of directions."""
        return self.slice_values(x, y).mean()

    def slice_values(self, x: Tensor, y: Tensor, *, rng: RandomSource = None) -> Tensor:
        """The bound on each of `n_slices` slices. A given `rng` fixes the directions."""
        x, y = self._as_rows(x, y)
        dtype = torch.promote_types(x.dtype, y.dtype)
        if not dtype.is_floating_point:
            dtype = self.critic.x_embedding.weight.dtype
        x, y = (rows.to(torch.promote_types(dtype, torch.float32)) for rows in (x, y))
        directions = self._directions if rng is None else stream(resolve_seed(rng), "slices")
        x_frames, y_frames = self._draw(directions, x), self._draw(directions, y)
        scores = self._score(x_frames, y_frames, _project(x, x_frames), _project(y, y_frames))
        return donsker_varadhan(scores).to(dtype)

    def extra_repr(self) -> str:
        return f"{self.x_dim}, {self.y_dim}, slice_dim={self.slice_dim}, n_slices={self.n_slices}"

    def _draw(self, rng: np.random.Generator, rows: Tensor) -> Tensor:
        frames = draw_frames(rng, self.n_slices, self.slice_dim, rows.shape[1])
        return torch.from_numpy(frames).to(rows.dtype).to(rows.device)

    def _score(self, *inputs: Tensor) -> Tensor:
        weight, like = self.critic.x_embedding.weight, inputs[0]
        if (weight.dtype, weight.device) == (like.dtype, like.device):
            return self.critic(*inputs)
        # Moving the parameters themselves would strand the state of the user's optimiser.
        copies = {name: value.to(like) for name, value in self.critic.named_parameters()}
        return torch.func.functional_call(self.critic, copies, inputs)

    def _as_rows(self, x: Tensor, y: Tensor) -> tuple[Tensor, Tensor]:
        """Check only what is known without reading values, which would stall an accelerator."""
        for name, batch, width in ("x", x, self.x_dim), ("y", y, self.y_dim):
            if not isinstance(batch, Tensor):
                raise TypeError(
                    f"{name} must be a torch.Tensor; got {type(batch).__name__}. For arrays and "
                    'frames, use smitest.smi(x, y, estimator="neural").'
                )
            if batch.is_complex():
                raise TypeError(f"{name} is complex; pass torch.view_as_real({name}).")
            if batch.ndim == 0 or batch.shape[1:].numel() != width:
                raise ValueError(
                    f"{name} has shape {tuple(batch.shape)}, but {name}_dim={width} needs rows of "
                    f"{width} value(s)."
                )
        if len(x) != len(y) or len(x) < 2:
            raise ValueError(
                f"x and y need the same number of rows, at least 2; their shapes are "
                f"{tuple(x.shape)} and {tuple(y.shape)}."
            )
        if x.device != y.device:
            raise ValueError(f"x is on {x.device} and y on {y.device}; move them to one device.")
        job = f"Scoring all pairs of {len(x):,} rows on {self.n_slices:,} slices"
        check_memory(4 * self.n_slices * len(x) ** 2, job, "Use smaller batches or fewer slices.")
        return x.reshape(len(x), -1), y.reshape(len(y), -1)


def _project(rows: Tensor, frames: Tensor) -> Tensor:
    """Projections (m, n, k), centred, and scaled to a mean squared length of 1 on each slice."""
    # The result ignores shift and scale, so these guards against cancellation and overflow need
    # no gradient.
    rows = rows - rows[:1].detach()
    size = rows.detach().abs().amax()
    rows = rows / size.masked_fill(size == 0, 1)
    projections = (frames @ (rows - rows.mean(dim=0)).T).mT.to(rows.dtype)
    squares = projections.square().sum(dim=2, keepdim=True).mean(dim=1, keepdim=True)
    return projections * squares.masked_fill(squares < 1e-20, 1).rsqrt()
