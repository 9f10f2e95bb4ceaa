"""Find the linear features of x and y that share the most information."""

from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..estimators.pursuit import cross_fit, held_out_error, information
from ..inputs.canonical import canonical
from ..inputs.checks import check_count, check_jobs
from ..inputs.sample import Block, check_slicing, read_sample
from ..inputs.scaling import Scaled, rescale
from ..inputs.seeds import RandomSource, resolve_seed, stream
from ..results.feature_result import FeatureResult, Projection
from ..runtime.threads import thread_limit

_MIN_ROWS = 30  # so that the held-out part has several rows for each neighbour


def max_smi(
    x: Any,
    y: Any,
    *,
    slice_dim: int = 1,
    n_neighbors: int = 3,
    missing: str = "raise",
    n_jobs: int | None = None,
    rng: RandomSource = None,
) -> FeatureResult:
    """Max-sliced mutual information, and the projections that reach it.

    On Gaussian data these are the canonical correlation directions. Unlike those, they also find
    links that are not linear. It starts from the search that the tests use.

    Parameters
    ----------
    x, y : array_like, Series or DataFrame
        At least 30 rows. The columns' units do not matter.
    slice_dim : int
        The number of features of each side.
    n_neighbors, missing, n_jobs, rng
        As in `smi`. `rng` only breaks ties.

    Returns
    -------
    FeatureResult

    Examples
    --------
    >>> import numpy as np, smitest
    >>> x, y = np.random.default_rng(0).standard_normal((2, 600, 4))
    >>> y[:, 0] += 2 * x[:, 2] ** 2
    >>> smitest.max_smi(x, y, rng=0).x_weights["feature 1"].idxmax()
    'x[2]'
    """
    slice_dim = check_count("slice_dim", slice_dim, most=10)
    k = check_count("n_neighbors", n_neighbors)
    sample = read_sample({"x": x, "y": y}, missing=missing, min_rows=max(_MIN_ROWS, 4 * k))
    for name, block in sample.blocks.items():
        if block.constant:
            raise ValueError(f"{name} is constant, so it has no features.")
    check_slicing({name: block.values for name, block in sample.blocks.items()}, slice_dim, k)
    seed, described, sample = resolve_seed(rng), sample.describe(), canonical(sample)
    scaled = [rescale(block.values, standardize=True) for block in sample.blocks.values()]
    x, y = (side.values for side in scaled)
    with thread_limit(check_jobs("n_jobs", n_jobs)):
        weights, held_out = cross_fit(x, y, slice_dim)
        pairs = (x @ weights[0], y @ weights[1]), held_out
        estimate, unseen = (information(u, v, k, stream(seed, "ties")) for u, v in pairs)
    error = held_out_error(unseen, sample.nobs, k, slice_dim)
    sides = dict(
        zip(sample.blocks, map(_projection, sample.blocks.values(), scaled, weights), strict=True)
    )
    return FeatureResult(estimate, unseen, seed, described, error, sides["x"], sides["y"])


def _projection(block: Block, scaled: Scaled, weights: NDArray) -> Projection:
    """In the columns' own units, of unit length, and with the largest weight positive."""
    raw = weights * np.exp(scaled.log_units.min() - scaled.log_units)[:, None]
    raw /= np.take_along_axis(raw, np.abs(raw).argmax(axis=0)[None], axis=0)
    full = np.zeros((len(block.varying), raw.shape[1]))
    centre = np.zeros(len(block.varying))
    full[block.columns] = raw / np.linalg.norm(raw, axis=0)
    centre[block.columns] = block.values.mean(axis=0)
    standardised = np.zeros(len(full))
    standardised[block.columns] = np.abs(weights / np.linalg.norm(weights, axis=0)).max(axis=1)
    return Projection(block.layout, centre, full, standardised)
