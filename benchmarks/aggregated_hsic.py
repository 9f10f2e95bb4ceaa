"""HSIC over a grid of 5 x 5 bandwidths.

The smallest of the 25 p-values is calibrated on the same permutations, so the test is exact.
"""

import numpy as np
from scipy.spatial.distance import pdist, squareform
from scipy.stats import rankdata

from smitest.kernels.matrices import inner_products

BANDWIDTHS = 2.0 ** np.arange(-3, 2)  # times the median distance


def centred_kernels(side):
    side = np.reshape(side, (len(side), -1)).astype(float)
    squares = pdist(side / side.std(axis=0).clip(1e-12), "sqeuclidean")
    squares /= np.median(squares[squares > 0]) if squares.any() else 1
    for bandwidth in BANDWIDTHS:
        kernel = squareform(np.exp(-squares / (2 * bandwidth**2)))  # the diagonal is left out
        means = kernel.mean(axis=0)
        yield kernel - means - means[:, None] + means.mean()


def pvalue(x, y, n_resamples, rng):
    n, right, values = len(x), list(centred_kernels(y)), []
    orders = np.array([np.arange(n), *(rng.permutation(n) for _ in range(n_resamples))], np.int32)
    for a in centred_kernels(x):
        for b in right:
            values.append(np.empty(len(orders)))
            inner_products(a, b, orders, values[-1])
    ranks = rankdata(np.negative(values), "max", axis=1)
    excess = (values - np.mean(values, axis=1)[:, None]) / (
        np.std(values, axis=1)[:, None] + 1e-300
    )
    scores = ranks.min(axis=0) - np.tanh(excess.max(axis=0) / 20) / 2  # the excess breaks ties
    return np.mean(scores <= scores[0])
