"""Choose a basis of smooth functions of z that holds the conditional means of some targets.

The basis is the linear functions plus the leading eigenvectors of a Gaussian-process kernel, part
additive and part joint. The kernel is chosen by marginal likelihood.
"""

import numpy as np
from numpy.typing import NDArray

_CHOICE_ROWS, _FIT_ROWS = 120, 300
_LENGTHS = (0.35, 0.7, 1.4, 2.8)
_SIGNALS = np.geomspace(1e-2, 1e5, 15)  # prior variances, over the noise's
_KEPT = 0.1  # keep a function expected to explain this much of one row's noise variance


def fit_basis(
    places: NDArray, linear: NDArray, targets: NDArray, rng: np.random.Generator
) -> NDArray:
    """An orthonormal basis. `places` is z on the kernel's scale, and `linear` on its own."""
    (n, d), shuffled = places.shape, rng.permutation(len(places))
    plain = orthonormal(np.column_stack([np.ones(n), linear]))
    few, rows = shuffled[: _CHOICE_ROWS + d], shuffled[: _FIT_ROWS + d]
    shapes = [(length, joint) for length in _LENGTHS for joint in ((0.0, 0.5) if d > 1 else (0.0,))]
    shape = min(shapes, key=lambda s: _fit(places[few], plain[few], targets[few], s)[0])
    _, eigenvalues, vectors, signal = _fit(places[rows], plain[rows], targets[rows], shape)
    wanted = np.count_nonzero(signal * eigenvalues * n / len(rows) > _KEPT)
    usable = min(n // 2 - plain.shape[1], int(np.count_nonzero(eigenvalues > 1e-9)))
    top = slice(len(eigenvalues) - max(min(max(wanted, 3 * d), usable), 0), None)
    weights, chunks = vectors[:, top] / eigenvalues[top], np.array_split(places, 1 + n // 4096)
    smooth = np.vstack([_kernel(chunk, places[rows], *shape) @ weights for chunk in chunks])
    return orthonormal(np.hstack([plain, smooth]))


def _fit(
    places: NDArray, plain: NDArray, targets: NDArray, shape: tuple[float, float]
) -> tuple[float, NDArray, NDArray, float]:
    """The restricted deviance, the kernel's spectrum, and the largest ratio of signal to noise."""
    flat, kernel = orthonormal(plain), _kernel(places, places, *shape)
    kernel -= flat @ (flat.T @ kernel)
    kernel -= kernel @ flat @ flat.T
    eigenvalues, vectors = np.linalg.eigh(kernel - flat @ flat.T)  # linear functions sort first
    eigenvalues, vectors = eigenvalues[flat.shape[1] :].clip(0), vectors[:, flat.shape[1] :]
    variances = 1 + _SIGNALS[:, None] * eigenvalues
    noises = (1 / variances) @ (vectors.T @ targets) ** 2 + 1e-12
    deviances = len(eigenvalues) * np.log(noises) + np.log(variances).sum(axis=1)[:, None]
    signal = _SIGNALS[deviances.argmin(axis=0)].max()
    return deviances.min(axis=0).sum(), eigenvalues, vectors, signal


def _kernel(a: NDArray, b: NDArray, length: float, joint: float) -> NDArray:
    d = a.shape[1]
    additive, squares = np.zeros((len(a), len(b))), np.zeros((len(a), len(b)))
    for j in range(d):
        gaps = ((a[:, j, None] - b[:, j]) / length) ** 2
        additive += np.exp(-gaps / 2)
        squares += gaps
    return (1 - joint) * additive / d + joint * np.exp(-squares / (2 * d))


def orthonormal(columns: NDArray) -> NDArray:
    from scipy.linalg import orth

    return orth(columns, rcond=1e-9)
