"""Designs in which x and y share a mean in which many covariates interact.

Each is ``draw(rng, link=0)``.
"""

import numpy as np


def sharing(n, d, mean_of):
    def draw(rng, link=0.0):
        z, (e, f) = rng.standard_normal((n, d)), rng.standard_normal((2, n))
        mean = mean_of(z, rng)
        return mean + e, mean + link * e + f, {"given": z}

    return draw


def indices(z, count, rng):
    directions = rng.standard_normal((z.shape[1], count))
    return z @ (directions / np.linalg.norm(directions, axis=0))


def curves(count, curve):
    return lambda z, rng: curve(indices(z, count, rng)).sum(axis=1)


def network(z, rng):
    for _ in range(2):
        z = np.tanh(1.3 * indices(z / z.std(axis=0), 16, rng) + rng.normal(0, 0.5, 16))
    return 1.5 * (mean := z @ rng.standard_normal(16)) / mean.std()


def bumps(z, rng):
    distances = np.square(z[:, None] - z[:8]).mean(axis=2)
    return 1.5 * (mean := np.exp(-distances) @ rng.standard_normal(8)) / mean.std()


def corner(z, rng):
    return 2.0 * (indices(z, 2, rng) > 0).all(axis=1)


def body_mass_class(z, rng):
    heavy = (80 + 15 * z[:, 0]) / (1.7 + 0.12 * z[:, 1]) ** 2 > 30
    return 3.0 * heavy + np.sin(2 * z[:, 0]) + indices(z, 1, rng)[:, 0]


def cells(z, rng):
    return rng.normal(0, 1.2, 6)[np.square(z[:, None] - z[:6]).sum(axis=2).argmin(axis=1)]


def sigmoid(u):
    return np.tanh(1.5 * u + 0.7)


SMOOTH = [
    ("1 square", 20, 500, curves(1, lambda u: 0.6 * u**2)),
    ("2 kinks", 15, 600, curves(2, np.abs)),
    ("2 kinks", 40, 1000, curves(2, np.abs)),
    ("6 hinges", 8, 500, curves(6, lambda u: u.clip(0))),
    ("20 hinges", 10, 500, curves(20, lambda u: u.clip(0))),
    ("4 sigmoids", 10, 600, curves(4, sigmoid)),
    ("4 sigmoids", 20, 600, curves(4, sigmoid)),
    ("3 waves", 15, 1000, curves(3, lambda u: np.cos(2 * u))),
    ("a network", 6, 500, network),
    ("a network", 20, 2000, network),
    ("a network", 20, 300, network),
]
JUMPS = [
    ("a step", 8, 600, curves(1, lambda u: 2.0 * (u > 0.3))),
    ("a class of body mass index", 4, 1000, body_mass_class),
    ("a ball", 5, 600, lambda z, rng: 2.0 * (np.square(z - 0.5).sum(axis=1) < 5.5)),
    ("a staircase", 3, 800, curves(1, lambda u: 2.5 * np.floor(u))),
    ("a corner of 2 indices", 8, 600, corner),
]
OTHERS = [
    ("a product of 3 indices", 12, 800, lambda z, rng: indices(z, 3, rng).prod(axis=1)),
    ("the largest of 5 indices", 10, 500, lambda z, rng: 2 * indices(z, 5, rng).max(axis=1)),
    ("8 bumps", 8, 500, bumps),
    ("a comparison of 2 covariates", 4, 500, lambda z, rng: 2.0 * (z[:, 0] > z[:, 1])),
    ("6 cells with their own levels", 3, 800, cells),
    ("a saw of 6 teeth", 2, 800, lambda z, rng: 2 * (z.sum(axis=1) % 1.5)),
]
CASES = {
    f"{name} in {d} columns, n = {n:,}": sharing(n, d, mean_of)
    for name, d, n, mean_of in SMOOTH + JUMPS + OTHERS
}
