"""Functions that catch rough, irregular structure, where no few terms stand out.

They are the leading components of a Laplace kernel on the ranks of the covariates, with each
covariate weighted by how much the fitted means follow it.
"""

import numpy as np
from numpy.typing import NDArray

from ...inputs.scaling import cosines, mid_ranks, unit_rows
from .basis import Basis

_WAVES, _RIDGE = 4, 0.04  # of the additive fit that gives the weights
_MOST_ROWS = 4000  # of that fit
_CENTRES = 1.5  # for each function returned
_NOTHING_NEW = 1e-6  # of the largest eigenvalue


def rough_functions(columns: NDArray, means: NDArray, basis: Basis, count: int) -> NDArray:
    """Up to `count` of them, orthonormal, outside the basis, and the smoothest first."""
    from scipy.linalg import eigh, solve_triangular
    from scipy.spatial.distance import cdist

    ranks, n = mid_ranks(columns), basis.nobs
    rows = slice(None, None, -(-n // _MOST_ROWS))
    points = (ranks * _relevance(ranks[:, rows], means[:, rows])[:, None]).T
    order = np.argsort(means[0], kind="stable")
    centres = order[np.linspace(0, n - 1, int(_CENTRES * count)).astype(int)]
    kernel = cdist(points[centres], points, "cityblock")
    kernel /= -kernel.mean() - 1e-300
    kernel = basis.remove(np.exp(kernel, out=kernel))
    # Single precision is enough to choose and order them, and then they are made orthonormal.
    gram = kernel @ kernel.T
    sizes, vectors = eigh(gram.astype(np.float32), driver="evd", check_finite=False)
    top = np.flatnonzero(sizes > max(_NOTHING_NEW * sizes[-1], 1e-9))[::-1][:count]
    mixes = (vectors[:, top] / np.sqrt(sizes[top])).T.astype(float)
    return solve_triangular(np.linalg.cholesky(mixes @ gram @ mixes.T), mixes, lower=True) @ kernel


def _relevance(ranks: NDArray, means: NDArray) -> NDArray:
    """The spread of each column's part in the means, or in their sizes, which show interactions."""
    (d, n), means = ranks.shape, unit_rows(means.copy())
    waves = unit_rows(cosines(ranks, _WAVES).reshape(-1, n))
    targets = np.vstack([means, np.abs(means) / 2])
    weights = np.linalg.solve(waves @ waves.T + _RIDGE * n * np.eye(len(waves)), waves @ targets.T)
    parts = np.einsum("dkt,dkn->dtn", weights.reshape(d, _WAVES, -1), waves.reshape(d, _WAVES, n))
    return np.sqrt(parts.var(axis=2).sum(axis=1))
