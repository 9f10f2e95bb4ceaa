"""Choose a basis of smooth functions of z that holds the conditional means of some targets.

The basis is the linear functions plus the leading eigenvectors of a Gaussian-process kernel, part
additive and part joint. The kernel is chosen by marginal likelihood.
"""

import numpy as np
from numpy.typing import NDArray

_FIT_ROWS = 300
_LENGTHS = (0.35, 0.7, 1.4, 2.8)
_SIGNALS = np.geomspace(1e-2, 1e5, 15)  # prior variances, over the noise's
_KEPT = 0.1  # keep a function expected to explain this much of one row's noise variance


def fit_basis(
    places: NDArray, linear: NDArray, targets: NDArray, rng: np.random.Generator
) -> tuple[NDArray, NDArray]:
    """Return an orthonormal basis, and the weight that each column of z deserves in a distance."""
    n, d = places.shape
    sample = rng.permutation(n)[:_FIT_ROWS]
    plain = orthonormal(np.column_stack([np.ones(n), linear]))
    flat, points = orthonormal(plain[sample]), places[sample]

    def assess(length: float, joint: float) -> tuple[float, NDArray, NDArray, float]:
        kernel = _kernel(points, points, length, joint)
        kernel -= flat @ (flat.T @ kernel)
        kernel -= kernel @ flat @ flat.T
        eigenvalues, vectors = np.linalg.eigh(kernel - flat @ flat.T)  # linear functions sort first
        eigenvalues, vectors = eigenvalues[flat.shape[1] :].clip(0), vectors[:, flat.shape[1] :]
        variances = 1 + _SIGNALS[:, None] * eigenvalues
        noises = (1 / variances) @ (vectors.T @ targets[sample]) ** 2 + 1e-12
        deviances = len(eigenvalues) * np.log(noises) + np.log(variances).sum(axis=1)[:, None]
        signal = _SIGNALS[deviances.argmin(axis=0)].max()
        return deviances.min(axis=0).sum(), eigenvalues, vectors, signal

    fits = {(s, j): assess(s, j) for s in _LENGTHS for j in ((0.0, 0.5) if d > 1 else (0.0,))}
    chosen = min(fits, key=lambda key: fits[key][0])
    _, eigenvalues, vectors, signal = fits[chosen]
    wanted = np.count_nonzero(signal * eigenvalues * n / len(sample) > _KEPT)
    count = min(max(wanted, 3 * d), n // 2 - plain.shape[1], np.count_nonzero(eigenvalues > 1e-9))
    top = vectors[:, len(eigenvalues) - max(count, 0) :]
    top = top / eigenvalues[len(eigenvalues) - top.shape[1] :]
    chunks = np.array_split(places, 1 + n // 4096)
    smooth = np.vstack([_kernel(chunk, points, *chosen) @ top for chunk in chunks])
    basis = orthonormal(np.hstack([plain, smooth]))
    return basis, _relevance(places, targets, basis)


def _kernel(a: NDArray, b: NDArray, length: float, joint: float) -> NDArray:
    d = a.shape[1]
    additive, squares = np.zeros((len(a), len(b))), np.zeros((len(a), len(b)))
    for j in range(d):
        gaps = ((a[:, j, None] - b[:, j]) / length) ** 2
        additive += np.exp(-gaps / 2)
        squares += gaps
    return (1 - joint) * additive / d + joint * np.exp(-squares / (2 * d))


def orthonormal(columns: NDArray) -> NDArray:
    vectors, singular, _ = np.linalg.svd(columns, full_matrices=False)
    return vectors[:, singular > 1e-9 * singular[0]]


def _relevance(places: NDArray, targets: NDArray, basis: NDArray) -> NDArray:
    """How strongly each column of z moves the spread of the residuals, beyond chance."""
    sizes = np.abs(targets - basis @ (basis.T @ targets))
    sizes = (sizes - sizes.mean(axis=0)) / sizes.std(axis=0).clip(1e-9)
    shares = [
        np.square(orthonormal(np.vander(column, 4)).T @ sizes).sum(axis=0).mean()
        for column in places.T
    ]
    return np.sqrt(np.maximum(shares, 5.0))
