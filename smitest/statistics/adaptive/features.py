"""One side's features for the low-order terms of the adaptive test.

Everything here is chosen from one side alone, so it is the same in every permutation.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...inputs.labels import Groups
from ...inputs.scaling import rescale, unit_rows
from ...kernels.products import WIDTH
from ..mantel import invariants

MAX_COMPONENTS = 128  # bounds the cost of a resample on wide data
_CLIP = 4.0  # robust standard deviations
_RIDGE, _GENTLE_RIDGE = 0.1, 1.5  # of a column's variance, added before whitening
_EXACT_SIDE = 512  # past which an exact eigendecomposition takes over 50 ms
_CHUNK = 4096  # rows that stay in cache


@dataclass(frozen=True)
class Features:
    """Centred float32 columns, and for each kind of feature a weight on each and the invariants."""

    values: NDArray
    weights: dict[str, NDArray]
    invariants: dict[str, NDArray]

    def of_kind(self, kind: str) -> NDArray:
        used = np.flatnonzero(self.weights[kind])
        values, weights = self.values[:, used[0] : used[-1] + 1], self.weights[kind][used]
        return values if (weights == 1).all() else values * np.sqrt(weights)


def tame(data: NDArray, standardize: bool) -> tuple[NDArray, NDArray]:
    """Unit-variance columns with outliers pulled in, as rows; and the columns' relative scales."""
    scaled = rescale(data, standardize)
    spreads = scaled.spreads.clip(1e-100)
    columns = np.divide(scaled.values.T, spreads[:, None], order="C")
    return unit_rows(columns.clip(-_CLIP, _CLIP, out=columns)), spreads


def project(directions: NDArray, rows: NDArray) -> NDArray:
    """Rounding to float32 gives identical observations identical projections, as BLAS does not."""
    slices = np.empty((len(directions), rows.shape[1]), np.float32)
    for first in range(0, rows.shape[1], _CHUNK):
        slices[:, first : first + _CHUNK] = directions @ rows[:, first : first + _CHUNK]
    return slices


def pack(parts: list[NDArray], multiple: int, strata: Groups | None) -> NDArray:
    """Rows of features as padded float32 columns, centred within any strata."""
    count, n = sum(map(len, parts)), parts[0].shape[1]
    packed, first = np.zeros((n, count + -count % multiple), np.float32), 0
    for part in filter(len, parts):
        means = part.mean(axis=1, keepdims=True, dtype=float).astype(part.dtype)
        centred = part - (strata.means(part) if strata else means)
        centred[np.ptp(centred, axis=1) < 1e-5] = 0
        for start in range(0, n, _CHUNK):
            rows = slice(start, start + _CHUNK)
            packed[rows, first : first + len(part)] = centred[:, rows].T
        first += len(part)
    return packed


def build_features(
    scores: NDArray,
    sizes: list[NDArray],
    radius: NDArray,
    strata: Groups | None,
    rng: np.random.Generator,
) -> Features:
    """From rows of linear `scores`, of slices' absolute values, and of distance from the centre."""
    components, variances = principal_components(scores, rng)
    values = pack([components, *sizes, radius[None]], WIDTH, strata)
    ends = np.cumsum([len(components), sum(map(len, sizes)), 1])
    typical = variances.sum() / len(scores) + 1e-12
    spans = {
        "linear": (slice(0, ends[0]), 1.0),
        "tempered": (slice(0, ends[0]), 1 / (variances + _GENTLE_RIDGE * typical)),
        "whitened": (slice(0, ends[0]), 1 / (variances + _RIDGE * typical)),
        "size": (slice(ends[0], ends[1]), 1.0),
        "radius": (slice(ends[1], ends[2]), 1.0),
    }
    features = Features(values, {}, {})
    for kind, (span, weight) in spans.items():
        features.weights[kind] = np.zeros(ends[2] + -ends[2] % 4, np.float32)
        features.weights[kind][span] = weight
        features.invariants[kind] = invariants.of_features(features.of_kind(kind), rng)
    return features


def principal_components(scores: NDArray, rng: np.random.Generator) -> tuple[NDArray, NDArray]:
    """The leading components' scores and variances: in their terms, whitening is a weighting."""
    d, n = scores.shape
    if min(d, n) > _EXACT_SIDE:  # a randomised range finder keeps the cost linear in n and in d
        basis = rng.standard_normal((d, 2 * MAX_COMPONENTS))
        for _ in range(2):
            basis = np.linalg.qr(scores @ (scores.T @ basis)).Q
        scores = basis.T @ scores
    wide = len(scores) > n
    eigenvalues, vectors = np.linalg.eigh(scores.T @ scores if wide else scores @ scores.T)
    top = slice(-1, -MAX_COMPONENTS - 1, -1)
    eigenvalues, vectors = eigenvalues[top].clip(0), np.ascontiguousarray(vectors[:, top].T)
    return vectors * np.sqrt(eigenvalues)[:, None] if wide else vectors @ scores, eigenvalues / n
