"""One side's features for the low-order terms of the adaptive test.

Everything here is chosen from one side alone, so it is the same in every permutation.
"""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...inputs.labels import Groups
from ...inputs.scaling import rescale, unit_rows
from ...inputs.seeds import fixed_stream
from ..mantel import invariants

MAX_COMPONENTS = 128  # bounds the cost of a resample on wide data
_CLIP = 4.0  # robust standard deviations
_RIDGE, _GENTLE_RIDGE = 0.1, 1.5  # of a column's variance, added before whitening
_EXACT_SIDE = 512  # past which an exact eigendecomposition takes over 50 ms
_CHUNK = 4096  # rows that stay in cache


@dataclass(frozen=True)
class Features:
    """Centred features as quads; and for each kind of them, a weight on each and the invariants."""

    quads: NDArray
    weights: dict[str, NDArray]
    invariants: dict[str, NDArray]

    def of_kind(self, kind: str) -> NDArray:
        """A row for each feature."""
        used = np.flatnonzero(self.weights[kind])
        return self.quads[used // 4, :, used % 4] * np.sqrt(self.weights[kind][used, None])


def tame(data: NDArray, standardize: bool) -> tuple[NDArray, NDArray]:
    """Unit-variance columns with outliers pulled in, as rows; and the columns' relative scales."""
    scaled = rescale(data, standardize)
    spreads = scaled.spreads.clip(1e-100)
    columns = scaled.values.T if standardize else scaled.values.T / spreads[:, None]
    return unit_rows(columns.clip(-_CLIP, _CLIP, out=columns)), spreads


def project(directions: NDArray, rows: NDArray) -> NDArray:
    """Rounding to float32 gives identical observations identical projections, as BLAS does not."""
    slices = np.empty((len(directions), rows.shape[1]), np.float32)
    for first in range(0, rows.shape[1], _CHUNK):
        slices[:, first : first + _CHUNK] = directions @ rows[:, first : first + _CHUNK]
    return slices


def centred(rows: NDArray, strata: Groups | None) -> NDArray:
    """As float32, and within any strata. It may overwrite `rows`."""
    rows = rows.astype(np.float32, copy=False)
    if strata is None:
        rows -= (np.add.reduce(rows, 1, float, keepdims=True) / rows.shape[1]).astype(np.float32)
    else:
        rows -= strata.means(rows)
    rows[np.vecdot(rows, rows) < 1e-11 * rows.shape[1]] = 0
    return rows


def as_quads(*parts: NDArray) -> NDArray:
    """Rows of features, in the layout of the kernels."""
    count, n = sum(map(len, parts)), parts[0].shape[1]
    quads = np.zeros((-(-count // 4), n, 4), parts[0].dtype)
    if count <= 4:
        quads[:, :, :count] = np.concatenate(parts).T
        return quads
    padding = np.zeros((-count % 4, min(n, _CHUNK)), quads.dtype)
    for first in range(0, n, _CHUNK):
        rows = slice(first, first + _CHUNK)
        chunk = np.concatenate([*(part[:, rows] for part in parts), padding[:, : n - first]])
        quads[:, rows] = chunk.reshape(len(quads), 4, chunk.shape[1]).mT
    return quads


def build_features(
    scores: NDArray,
    sizes: NDArray,
    radius: NDArray,
    strata: Groups | None,
) -> Features:
    """From rows of linear `scores`, of slices' absolute values, and of distance from the centre."""
    components, variances = principal_components(scores)
    components, sizes, radius = (
        centred(part, strata) for part in (components, sizes, radius[None])
    )
    quads = as_quads(components, sizes, radius)
    typical = variances.sum() / len(scores) + 1e-12
    kinds = {
        "linear": (0, components, np.ones(len(components))),
        "tempered": (0, components, 1 / (variances + _GENTLE_RIDGE * typical)),
        "whitened": (0, components, 1 / (variances + _RIDGE * typical)),
        "size": (len(components), sizes, None),
        "radius": (len(components) + len(sizes), radius, None),
    }
    features = Features(quads, {}, {})
    for kind, (first, rows, weights) in kinds.items():
        own = features.weights[kind] = np.zeros(4 * len(quads), np.float32)
        own[first : first + len(rows)] = 1 if weights is None else weights
        weighted = rows if weights is None else rows * np.sqrt(own[: len(rows), None])
        features.invariants[kind] = invariants.of_features(weighted)
    return features


def principal_components(scores: NDArray) -> tuple[NDArray, NDArray]:
    """The leading components' scores and variances: in their terms, whitening is a weighting."""
    d, n = scores.shape
    if d == 1:
        return scores.copy(), np.vecdot(scores, scores) / n
    if min(d, n) > _EXACT_SIDE:  # a randomised range finder keeps the cost linear in n and in d
        basis = fixed_stream("range").standard_normal((d, 2 * MAX_COMPONENTS))
        for _ in range(2):
            basis = np.linalg.qr(scores @ (scores.T @ basis)).Q
        scores = basis.T @ scores
    wide = len(scores) > n
    eigenvalues, vectors = np.linalg.eigh(scores.T @ scores if wide else scores @ scores.T)
    top = slice(-1, -MAX_COMPONENTS - 1, -1)
    eigenvalues = eigenvalues[top].clip(0)
    vectors = np.ascontiguousarray(vectors[:, top].T)
    return vectors * np.sqrt(eigenvalues)[:, None] if wide else vectors @ scores, eigenvalues / n
