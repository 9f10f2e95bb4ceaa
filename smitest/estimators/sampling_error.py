"""Sampling error of an estimate, from disjoint halves of the rows.

A bootstrap would duplicate rows, which k-NN estimators read as very high density. Two disjoint
halves are independent samples, and a quarter of their squared difference estimates the variance of
the estimate on all rows.
"""

from functools import partial

import numpy as np
from numpy.typing import NDArray
from scipy.special import stdtrit

from ..inputs.seeds import stream
from ..runtime.progress import progress_bar
from .averaging import Estimation

_SPLITS = 24  # the degrees of freedom of the variance
_SLICES = 200  # their noise is subtracted, so few are needed
# The drift from a quarter of the rows to a half is far less noisy than that from a half to all.
_BIAS_RATIO = 1.7  # the bias over that drift, if it falls like n^-0.5, as at a law's edges


def sampling_margins(
    estimation: Estimation,
    mc_std_error: float,
    alpha: float,
    seed: int,
    progress: bool,
    units: NDArray | None = None,
    n_slices: int = _SLICES,
) -> tuple[float, float]:
    """How far a 1 - alpha interval reaches below and above the estimate.

    `units` labels the rows that must stay together.
    """
    n, rng = estimation.nobs, stream(seed, "halves")
    if n < (least := fewest_rows(estimation)):
        raise ValueError(f"A sampling interval needs at least {least} rows; there are {n}.")
    units = np.arange(n) if units is None else units
    values = partial(_slice_values, seed=seed, n_slices=n_slices)
    whole, gaps, drifts = values(estimation), [], []
    with progress_bar(_SPLITS, "split", progress) as bar:
        for _ in range(_SPLITS):
            halves = np.array_split(np.argsort(rng.permutation(units.max() + 1)[units]), 2)
            first, second = (values(estimation.on_rows(rows)) for rows in halves)
            gaps.append(np.resize(first, len(whole)) - np.resize(second, len(whole)))
            quarters = (estimation.on_rows(rows) for rows in np.array_split(halves[0], 2))
            drifts.append(first.mean() - np.mean([values(q).mean() for q in quarters]))
            bar.update(1)
    halved = np.array(gaps) / 2
    variance = np.mean(halved.mean(axis=1) ** 2)
    if len(whole) > 1:  # the noise of these few slices gives way to the estimate's own
        variance = max(variance - halved.var(axis=1, ddof=1).mean() / len(whole), variance / 4)
    margin = stdtrit(_SPLITS, 1 - alpha / 2) * np.sqrt(variance + np.nan_to_num(mc_std_error) ** 2)
    shortfall = _BIAS_RATIO * np.mean(drifts)
    return float(margin + max(-shortfall, 0)), float(margin + max(shortfall, 0))


def fewest_rows(estimation: Estimation) -> int:
    return max(20, 4 * estimation.n_neighbors + 4)


def _slice_values(estimation: Estimation, seed: int, n_slices: int) -> NDArray:
    """Slice values along the same directions, whichever rows `estimation` has."""
    slicer, noise = estimation.slicer(), stream(seed, "ties")
    count = slicer.useful_slices(n_slices)
    values: list[NDArray] = []
    for first in range(0, count, 50):
        for draw in slicer.draws(stream(seed, "interval", first), min(50, count - first)):
            values.extend(estimation.evaluate(slicer, draw, noise))
    return np.concatenate(values)
