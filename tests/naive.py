"""A slow, obvious twin of each kernel and statistic."""

import itertools

import numpy as np
from scipy.special import digamma


def distances(points):
    points = points.reshape(len(points), -1)
    return np.abs(points[:, None] - points).max(axis=2)


def radii(points, k):
    return np.sort(distances(points), axis=1)[:, k]


def mean_digamma_count(points, within):
    return digamma(np.maximum((distances(points) < within[:, None]).sum(axis=1), 1)).mean()


def ksg(u, v, k):
    within = radii(np.column_stack([u, v]), k)
    return digamma(k) + digamma(len(u)) - sum(mean_digamma_count(side, within) for side in (u, v))


def conditional_ksg(u, v, w, k):
    within = radii(np.column_stack([u, v, w]), k)
    margins = np.column_stack([u, w]), np.column_stack([v, w]), w
    uw, vw, alone = (mean_digamma_count(margin, within) for margin in margins)
    return digamma(k) - uw - vw + alone


def kl_entropy(points, k):
    dims = points.reshape(len(points), -1).shape[1]
    return digamma(len(points)) - digamma(k) + dims * np.log(2 * radii(points, k)).mean()


def cell_sum(coordinates, halves, width, terms, threshold, shifts):
    total = 0.0
    for shift in range(shifts):
        offsets = [(shift * (1 + 2 * j) % shifts + j / 2) / shifts for j in range(len(coordinates))]
        cells = np.floor(coordinates.T / width + offsets)
        for cell in np.unique(cells, axis=0):
            a, b = np.bincount(halves[(cells == cell).all(axis=1)], minlength=2)
            total += terms[0, int(b > threshold), a] + terms[1, int(a > threshold), b]
    return total / (2 * shifts)


def centred(matrix):
    centring = np.eye(len(matrix)) - 1 / len(matrix)
    return centring @ matrix @ centring


def euclidean(x):
    return np.linalg.norm(x[:, None] - x, axis=2)


def dcor(x, y):
    a, b = centred(euclidean(x)), centred(euclidean(y))
    return np.sqrt(np.sum(a * b) / np.sqrt(np.sum(a * a) * np.sum(b * b)))


def hsic(x, y):
    gram = [np.exp(-(d**2) / (2 * np.median(d[d > 0]) ** 2)) for d in map(euclidean, (x, y))]
    return np.trace(gram[0] @ centred(gram[1])) / len(x) ** 2


def mantel(a, b, order):
    return np.sum(a * b[np.ix_(order, order)])


def mantel_null(a, b):
    return np.array([mantel(a, b, order) for order in itertools.permutations(range(len(a)))])


def invariants(a):
    d = np.diag(a)
    third = np.sum(d**3), np.sum(a**3), d @ np.sum(a**2, axis=1), d @ a @ d, np.trace(a @ a @ a)
    return np.array([d.sum(), d @ d, np.sum(a**2), *third])


def memberships(cells, n_cells, run):
    """A column for each window, flagging the rows in it."""
    starts = np.arange(1 - run, n_cells)
    return ((cells[:, None] >= starts) & (cells[:, None] < starts + run)).astype(float)


def shuffle(uniforms):
    order = []
    for i, uniform in enumerate(uniforms):
        order.append(i)
        j = int(uniform * (i + 1))
        order[i], order[j] = order[j], order[i]
    return order
