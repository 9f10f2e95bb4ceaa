"""Learn features of x and of y that have the most sliced mutual information."""

from collections.abc import Sequence
from dataclasses import dataclass, fields, replace
from functools import partial
from itertools import cycle
from typing import Any, Self

import numpy as np
import torch
from numpy.typing import NDArray
from torch import Tensor, nn

from ..inputs.checks import check_between, check_choice, check_count, check_flag
from ..inputs.sample import Block, read_sample
from ..inputs.seeds import RandomSource, resolve_seed, stream
from .bound import SlicedMI
from .feature_maps import FeatureMap, new_map
from .training import BATCH_ROWS, MIN_ROWS, blocks_of, draw_batch, maximize, training_mode
from .warm_start import canonical_weights

_VALIDATION_SHARE = 0.2
_MAX_VALIDATION_ROWS = 1024  # bounds the time of a check


@dataclass(eq=False, kw_only=True)
class SlicedFeatures:
    """Learn maps A and B that maximise SI(A(x); B(y)), in the manner of scikit-learn.

    With linear maps the maximum is the max-sliced information, which is reached at rank
    `slice_dim`. The features therefore collapse to that rank however many there are: raise
    `slice_dim` for features that differ from each other. Linear maps then start from the leading
    canonical directions; all other maps start at random.

    Parameters
    ----------
    n_components : int, optional
        The number of features on each side, which limits the rank of a linear map. By default a
        map is square. A map with more than 16 features is trained with 4, and one with
        ``slice_dim > 1`` with `slice_dim`. A fixed orthonormal matrix then spreads those over
        `n_components` columns, which leaves their SMI, and its maximum, exactly the same.
    hidden : int, optional
        Give each map one hidden layer of this width. By default the maps are linear.
    shared : bool
        Learn one map for both sides, which must have the same columns.
    slice_dim : int
        The dimension of each projection.
    n_slices : int
        The number of projections in each training step, when `slice_dim` is 1.
    max_steps : int
        Training stops here, or sooner when the bound stalls on a fifth of the rows kept aside.
    learning_rate : float
        Adam's first step size.
    standardize : bool
        Give every column unit scale first. Turn it off for pixels, where it magnifies noise.
    missing : {"raise", "drop"}
        What to do with rows that have a missing value. With "drop", `transform` gives them NaN.
    progress : bool
        Show a progress bar once the run has taken two seconds.
    rng : int, Generator, SeedSequence or RandomState, optional
        The source of randomness.

    Attributes
    ----------
    x_weights_, y_weights_ : ndarray
        A and B, for linear maps: a row a feature, and a column an encoded column in its own units.
    x_names_, y_names_ : list of str
        The names of the encoded columns.
    history_ : ndarray
        The bound on the rows kept aside, at each check. Its maximum chose the maps, so it is
        optimistic; score them with `smitest.smi` on new rows.
    nobs_, n_dropped_, seed_ : int
        The rows used, the rows dropped, and the `rng` that repeats the fit.

    Examples
    --------
    >>> import numpy as np
    >>> from smitest.neural import SlicedFeatures
    >>> x, y = np.random.default_rng(0).standard_normal((2, 500, 3))
    >>> y[:, 0] += 2 * x[:, 2]
    >>> model = SlicedFeatures(n_components=1, max_steps=200, progress=False, rng=0).fit(x, y)
    >>> int(np.abs(model.x_weights_).argmax()), model.transform(x).shape
    (2, (500, 1))
    """

    n_components: int | None = None
    hidden: int | None = None
    shared: bool = False
    slice_dim: int = 1
    n_slices: int = 16
    max_steps: int = 3000
    learning_rate: float = 0.01
    standardize: bool = True
    missing: str = "raise"
    progress: bool = True
    rng: RandomSource = None

    def fit(self, x: Any, y: Any) -> Self:
        """Learn the maps from paired rows: arrays, lists, Series or DataFrames."""
        self._check_options()
        sample = read_sample({"x": x, "y": y}, missing=self.missing, min_rows=MIN_ROWS)
        blocks = (sample["x"], sample["y"])
        seed = resolve_seed(self.rng)
        with training_mode():
            maps = self._initial_maps(blocks, stream(seed, "maps"))
            self.history_ = np.array(self._train(maps, blocks, seed))
            for feature_map in maps:
                feature_map.network.double().requires_grad_(False)
        self._maps = maps
        self.x_names_, self.y_names_ = (block.layout.names for block in blocks)
        self.nobs_, self.n_dropped_, self.seed_ = sample.nobs, sample.n_dropped, seed
        return self

    def transform(self, x: Any) -> NDArray:
        """The features A(x) of new rows. Named columns are matched by name."""
        return self._fitted(0).transform(x, self.missing)

    def transform_y(self, y: Any) -> NDArray:
        """The features B(y) of new rows."""
        return self._fitted(1).transform(y, self.missing)

    def fit_transform(self, x: Any, y: Any) -> NDArray:
        """Fit, and return the features of x."""
        return self.fit(x, y).transform(x)

    @property
    def x_weights_(self) -> NDArray:
        return self._fitted(0).weights()

    @property
    def y_weights_(self) -> NDArray:
        return self._fitted(1).weights()

    def get_params(self, deep: bool = True) -> dict[str, Any]:
        """The options, as scikit-learn's `clone` and searches read them."""
        return {option.name: getattr(self, option.name) for option in fields(self)}

    def set_params(self, **options: Any) -> Self:
        """Change options for the next fit."""
        for name, value in options.items():
            setattr(self, check_choice("An option", name, self.get_params()), value)
        return self

    def _check_options(self) -> None:
        for name in "n_components", "hidden":
            if getattr(self, name) is not None:
                check_count(name, getattr(self, name))
        for name in "slice_dim", "n_slices", "max_steps":
            check_count(name, getattr(self, name))
        for name in "shared", "standardize", "progress":
            check_flag(name, getattr(self, name))
        check_between("learning_rate", self.learning_rate)

    def _fitted(self, side: int) -> FeatureMap:
        if not hasattr(self, "_maps"):
            raise AttributeError("This SlicedFeatures is not fitted yet; call fit(x, y) first.")
        return self._maps[side]

    def _initial_maps(self, blocks: Sequence[Block], rng: np.random.Generator) -> list[FeatureMap]:
        draw_map = partial(
            new_map,
            rng=rng,
            width=int(self.n_components or 0),
            hidden=int(self.hidden or 0),
            slice_dim=int(self.slice_dim),
            standardize=self.standardize,
        )
        if not self.shared:
            return [draw_map([block]) for block in blocks]
        shared = draw_map(blocks)
        return [shared, replace(shared, layout=blocks[1].layout)]

    def _train(self, maps: Sequence[FeatureMap], blocks: Sequence[Block], seed: int) -> list[float]:
        a, b = (feature_map.network for feature_map in maps)
        x, y = (m.training_inputs(block) for m, block in zip(maps, blocks, strict=True))
        # Wide slices see all of the trained features, so they differ only by a rotation. Their time
        # is better spent on rows, which lift the weaker signals above the strongest one's noise.
        wide = self.slice_dim > 1
        n_slices, batch_rows = (2, 4 * BATCH_ROWS) if wide else (self.n_slices, BATCH_ROWS)
        ranks = (feature_map.rank for feature_map in maps)
        bound = SlicedMI(*ranks, slice_dim=self.slice_dim, n_slices=n_slices, rng=seed)
        rng = stream(seed, "batches")
        n_aside = min(int(_VALIDATION_SHARE * len(x)), _MAX_VALIDATION_ROWS)
        validation, training = np.split(rng.permutation(len(x)), [n_aside])
        if wide and isinstance(a, nn.Linear) and isinstance(b, nn.Linear):
            starts = canonical_weights(x[training], y[training], bound.slice_dim, self.shared)
            for layer, start in zip((a, b), starts, strict=True):
                layer.weight.data[: len(start)] = start

        def slice_values(rows: NDArray, directions: int | None = None) -> Tensor:
            features = a(x[rows]), b(y[rows])
            return bound.slice_values(
                *(map(_whiten, features) if wide else features), rng=directions
            )

        # The same directions at every check, so that checks differ only by what was learnt.
        checks = list(zip(cycle(blocks_of(validation)), range(4)))
        return maximize(
            nn.ModuleList([a, b, bound]),
            lambda: slice_values(draw_batch(training, rng, batch_rows)).mean(),
            lambda: float(np.mean([slice_values(*check).mean() for check in checks])),
            learning_rate=self.learning_rate,
            max_steps=int(self.max_steps),
            check_every=int(np.clip(len(training) // 10, 20, 100)),
            progress=self.progress,
        )


def _whiten(features: Tensor) -> Tensor:
    """Decorrelate a batch, so that its features cannot all follow the strongest signal.

    A slice as wide as the features sees them all, so this leaves their SMI unchanged.
    """
    centred = (features - features.mean(dim=0)).double()
    covariance = centred.T @ centred
    ridge = (1e-6 * covariance.trace() + 1e-30) * torch.eye(len(covariance), device="cpu")
    root = torch.linalg.cholesky(covariance + ridge)
    return torch.linalg.solve_triangular(root, centred.T, upper=False).T.float()
