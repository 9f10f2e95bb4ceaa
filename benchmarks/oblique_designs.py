"""Nulls in which x and y share curves along random combinations of many covariates."""

import numpy as np


def shared_curves(n, d, count, curve):
    def draw(rng):
        z, directions = rng.standard_normal((n, d)), rng.standard_normal((d, count))
        mean = curve(z @ (directions / np.linalg.norm(directions, axis=0))).sum(axis=1)
        return *(mean + rng.standard_normal((2, n))), {"given": z}

    return draw


CURVES = {
    "square": lambda u: 0.6 * u**2,
    "kink": np.abs,
    "hinge": lambda u: u.clip(0),
    "sigmoid": lambda u: np.tanh(1.5 * u + 0.7),
    "wave": lambda u: np.cos(2 * u),
}
NULLS = {
    f"{count} {name}{'s' * (count > 1)} in {d} columns, n = {n:,}": shared_curves(
        n, d, count, CURVES[name]
    )
    for name, count, d, n in (
        ("square", 1, 20, 500),
        ("kink", 2, 15, 600),
        ("kink", 2, 40, 1000),
        ("hinge", 6, 8, 500),
        ("sigmoid", 4, 10, 600),
        ("sigmoid", 4, 20, 600),
        ("wave", 3, 15, 1000),
    )
}
