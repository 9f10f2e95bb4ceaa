"""A slow, obvious twin of each kernel and statistic."""

import itertools

import numpy as np
from scipy.special import digamma, log_ndtr
from scipy.stats import norm, rankdata

from smitest.statistics.adaptive.templates import choose_templates, template_values
from smitest.statistics.mantel.moments import mantel_moments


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


def shuffle(seed, n):
    order = []
    for i in range(n):
        bits = (seed + (i + 1) * 0x9E3779B97F4A7C15) % 2**64
        bits = (bits ^ bits >> 30) * 0xBF58476D1CE4E5B9 % 2**64
        bits = (bits ^ bits >> 27) * 0x94D049BB133111EB % 2**64
        j = ((bits ^ bits >> 31) >> 32) * (i + 1) >> 32
        order.append(i)
        order[i], order[j] = order[j], order[i]
    return order


def rescaled(data):
    deviations = data - np.median(data, axis=0)
    typical = np.array([np.quantile(np.abs(c[c != 0]), 0.5, method="lower") for c in deviations.T])
    return deviations / deviations.clip(-15 * typical, 15 * typical).std(axis=0)


def waves(rows, count):
    found = np.cos(np.multiply.outer(np.arange(1, count + 1), np.tanh(0.85 * rows) + 1) * np.pi / 2)
    return found - found.mean(axis=-1, keepdims=True)


def climb(values, whites, counts, steps):
    """The two curves, of unit length, after so many steps."""
    for _ in range(steps + 1):
        values = [unit(side) for side in values]
        left, _, right = np.linalg.svd(waves(values[0], counts[0]) @ waves(values[1], counts[1]).T)
        curves, slopes = [], []
        for side, weights in zip(values, (left[:, 0], right[0]), strict=True):
            curve = weights @ waves(side, len(weights))
            moved = weights @ waves(np.append(side - 1e-5, side + 1e-5), len(weights))
            curves.append(curve / np.linalg.norm(curve))
            slopes.append(np.diff(moved.reshape(2, -1), axis=0)[0] / 2e-5 / np.linalg.norm(curve))
        rho = curves[0] @ curves[1]
        for i in 0, 1:
            step = whites[i] @ (slopes[i] * (curves[1 - i] - rho * curves[i]))
            step /= max(rho, 0.2) * slopes[i] @ slopes[i]
            values[i] = values[i] + step / max(np.linalg.norm(step) / 0.5, 1) @ whites[i]
    return curves


def unit(columns):
    return (columns - columns.mean(axis=0)) / columns.std(axis=0)


def surprise(value, mean, std, skew):
    skew = max(skew, 0.05)
    ratio = max(1 + skew * (value - mean) / std / 2, 0.001)
    root = np.sign(value - mean) * np.sqrt(8 * (ratio - 1 - np.log(ratio))) / skew
    return -norm.logsf(root + min(skew, 3) / 6)


def alignment(a, b):
    """The sum of a * b, and its mean, spread and skewness over all orders."""
    a, b = centred(a), centred(b)
    return np.sum(a * b), *map(float, mantel_moments(invariants(a), invariants(b), len(a)))


def best_pair(left, right):
    return best_of([alignment(a, b) for a in left for b in right])


def best_of(pairs):
    def progress(value, mean, std, skew):
        skew = max(skew, 0.05)
        return (value - mean) * skew / std / (max(1 + skew * (3.09 - skew / 6) / 6, 1.2) ** 3 - 1)

    return surprise(*max(pairs, key=lambda pair: progress(*pair))) - np.log(len(pairs))


def neighbour_edges(points):
    """Each row's next two in order, or in several dimensions its nearest three."""
    n = len(points)
    if points.shape[1] == 1:
        order = np.argsort(points[:, 0])
        return [(order[i], order[j]) for i in range(n) for j in (i + 1, i + 2) if j < n]
    nearest = np.linalg.norm(points[:, None] - points, axis=2).argsort(axis=1)[:, 1:4]
    return sorted({(min(i, j), max(i, j)) for i in range(n) for j in nearest[i]})


def along_edges(edges, features):
    """The sum of the products at the ends of the edges, and its approximate moments."""
    (n, _), count = features.shape, len(edges)
    second = features.T @ features / n
    third = np.einsum("ia,ib,ic->abc", features, features, features) / n
    std = np.sqrt(count * np.sum(second**2))
    cubes = np.sum(third**2) + 3 * np.trace(second @ second @ second)
    value = sum(features[i] @ features[j] for i, j in edges)
    return value, -count * second.trace() / (n - 1), std, count * cubes / std**3


def adaptive_side(data, directions):
    """The n x n matrix of each kind of feature, and lists of those of windows and of columns."""
    (n, d), tails = data.shape, data
    if d == 1 and (code := choose_templates(np.sort(data.T)).item()) >= 0:
        data, tails = (values[data.argsort(0).argsort(0)] for values in template_values(code, n))
    tamed = unit(rescaled(data).clip(-4, 4))
    ranks = (rankdata(tamed, axis=0) - 0.5) / n
    scores = unit(tamed + np.sqrt(12) * ranks)
    sizes = np.abs(np.hstack([tamed, unit(tamed @ directions.T)]))
    radius = np.linalg.norm(tamed, axis=1)

    def windows(n_cells, run):
        members = [memberships((r * n_cells).astype(int), n_cells, run) for r in ranks.T]
        return [flags @ flags.T for flags in members]

    def whitened(ridge):
        return scores @ np.linalg.inv(scores.T @ scores / n + ridge * np.eye(d)) @ scores.T

    return {
        "linear": scores @ scores.T,
        "tempered": whitened(1.5),
        "whitened": whitened(0.1),
        "size": sizes @ sizes.T,
        "radius": np.outer(radius, radius),
        "scores": scores,
        "columns": [np.outer(column, column) for column in scores.T],
        "unclipped": [np.outer(column, column) for column in tails.T],
        "regression": [windows(32, 4), windows(32, 2)],
        "overlap": [windows(16, 4), windows(16, 2)],
        "graphs": [neighbour_edges(p) for p in [scores, *scores.T[:, :, None][: d * (1 < d < 5)]]],
    }


def adaptive(x, y, x_directions, y_directions):
    """For up to 100 untied rows and 5 columns a side, where nothing is sketched or searched."""
    favour = np.clip((40 / len(x)) ** 1.5, 1, 4)
    x, y = adaptive_side(x, x_directions), adaptive_side(y, y_directions)
    views = [
        (weight, surprise(*alignment(x[a], y[b])))
        for weight, a, b in [
            (22 * favour, "linear", "linear"),
            (20 * favour, "tempered", "tempered"),
            (3 * favour, "whitened", "whitened"),
            (4, "linear", "size"),
            (4, "size", "linear"),
            (7, "size", "size"),
            (7, "radius", "radius"),
        ]
    ]
    views.append((6 * favour, best_pair(x["unclipped"], y["unclipped"])))
    for side, other in (x, y), (y, x):
        views.append((3, best_pair(side["regression"][0], other["columns"])))
        views.append((2, best_pair(side["regression"][1], other["columns"])))
        views.append((1.5, surprise(*along_edges(side["graphs"][0], other["scores"]))))
        each = [along_edges(g, c[:, None]) for g in side["graphs"] for c in other["scores"].T]
        views.append((0.5, best_of(each)))
    views += [(3, best_pair(a, b)) for a, b in zip(x["overlap"], y["overlap"], strict=True)]
    weights, surprises = np.transpose(views)
    return np.log(np.average(np.exp(surprises), weights=weights))


def scan(cells, features, n_cells):
    windows = [(cells == cell) | (cells == cell + 1) for cell in range(n_cells - 1)]
    return sum(features[inside].sum(axis=0) ** 2 / (inside.sum() + 1) for inside in windows)


def induced_order(rows, order):
    def next_inside(row):
        return order[row] if order[row] in rows else next_inside(order[row])

    return [list(rows).index(next_inside(row)) for row in rows]


def odd_step(direction, white, frequency):
    unit = direction / np.linalg.norm(direction)
    phases = frequency * unit @ white
    turned = (white * np.sin(phases)).mean(axis=1) - frequency * np.cos(phases).mean() * unit
    return turned / np.linalg.norm(turned)


def unit_products(a, b, units):
    products = a[0] * b[0]
    return np.bincount(units, a[1] * b[1]), [products.sum(), np.square(products).sum()]


def signs(words, count):
    return np.array(
        [[(-1) ** (int(w[u // 32]) >> u % 32 & 1) for u in range(count)] for w in words]
    )


def group_scores(x_gains, y_gains, ranks, free):
    def surprise(value, df):
        ratio = np.maximum(value / df, 1)
        excess = df * (ratio - 1)
        return (excess - df * np.log(ratio) + np.log(1 + np.pi * (excess + 1) ** 2 / df)) / 2

    bartlett = np.where(ranks < free - 2, free - ranks / 2 - 1, 0)
    x, y = (-bartlett * np.log(1 - gains.max(axis=0)) for gains in (x_gains, y_gains))
    alone = surprise(np.maximum(x, y), ranks) - np.log(len(x_gains) + len(y_gains))
    together = surprise(x + y, 2 * ranks) - np.log(len(x_gains) * len(y_gains))
    return np.maximum(alone, together) - 0.7 * np.log(ranks), surprise(np.minimum(x, y), ranks)


def gamma_surprises(z, skews):
    excess = np.maximum(skews * z / 2, -0.999)
    root = np.sign(z) * np.sqrt(8 * np.abs(excess - np.log1p(excess))) / skews
    return -log_ndtr(-root - np.minimum(skews, 3) / 6)


def swapped_squares(x, y, clusters, order):
    terms = np.array([(x * y[order])[clusters == c].sum(axis=0) for c in np.unique(clusters)])
    return terms.sum(axis=0) ** 2 / (np.square(terms).sum(axis=0) + 1e-10)


def prediction_errors(row, places, most_order):
    """By Burg's method, with each order's filter written out by Levinson's recursion."""
    n, filters, shares = len(row), [np.ones(1)], [1.0]

    def forward(t, order):
        return filters[order] @ row[t - order : t + 1][::-1]

    def backward(t, order):
        return filters[order] @ row[t - order : t + 1]

    for order in range(most_order):
        times = np.flatnonzero(places > order)
        f = np.array([forward(t, order) for t in times])
        b = np.array([backward(t - 1, order) for t in times])
        reflection = 2 * f @ b / (f @ f + b @ b + 1e-300)
        longer = np.append(filters[-1], 0)
        filters.append(longer - reflection * longer[::-1])
        shares.append(shares[-1] * max(1 - reflection**2, 1e-12))
    best = np.argmin(np.log(shares) + 2 * np.log(np.log(n)) / n * np.arange(most_order + 1))
    orders = np.minimum(places, best)
    return [forward(t, k) * np.sqrt(shares[best] / shares[k]) for t, k in enumerate(orders)]


def hat(design):
    """The projection on the span of its columns."""
    return design @ np.linalg.pinv(design, 1e-9)


def generalised_residuals(values, design, covariance):
    """Of generalised least squares, times the covariance's inverse symmetric root."""
    inverse = np.linalg.inv(covariance)
    slopes = np.linalg.pinv(design.T @ inverse @ design, 1e-11) @ design.T @ inverse @ values
    variances, vectors = np.linalg.eigh(covariance)
    return vectors / np.sqrt(variances) @ vectors.T @ (values - design @ slopes)


def normal_deviance(residuals, covariance):
    """-2 log likelihood, up to a constant, at the best multiple of the covariance."""
    squares = residuals @ np.linalg.solve(covariance, residuals)
    return len(residuals) * np.log(squares) + np.linalg.slogdet(covariance)[1]


def cross_covariance_scores(x, y, x_variances, y_variances, shapes):
    """The scores and the information, at 0, of the sizes of shapes of two normal vectors' covariance."""
    both, zero = np.append(x, y), np.zeros((len(x), len(x)))
    inverse = np.diag(1 / np.append(x_variances, y_variances))
    slopes = [inverse @ np.block([[zero, np.diag(s)], [np.diag(s), zero]]) for s in shapes]
    scores = [(both @ slope @ inverse @ both - slope.trace()) / 2 for slope in slopes]
    return scores, [[np.trace(a @ b) / 2 for b in slopes] for a in slopes]
