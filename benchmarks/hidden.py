"""Larger samples whose dependence is local, oblique or sparse: plain once the right slice is found.

Each is ``draw(rng) -> (x, y)``. The search was developed on `SCENARIOS`. `UNSEEN` was written after
it was fixed, with tied and skewed columns.
"""

import numpy as np


def model(n, dx, dy, link, rotated=""):
    """`link` edits standard normal x and y in place; the sides named in `rotated` are then rotated."""

    def draw(rng):
        sides = {"x": rng.standard_normal((n, dx)), "y": rng.standard_normal((n, dy))}
        link(sides["x"], sides["y"], rng)
        for name in rotated:
            sides[name] = (
                sides[name] @ np.linalg.qr(rng.standard_normal((sides[name].shape[1],) * 2)).Q
            )
        return sides["x"], sides["y"]

    return draw


def first_column(value):
    """y's first column becomes `value(columns of x, noise)`, with unit variance."""

    def link(x, y, rng):
        column = value(x.T, y[:, 0])
        y[:, 0] = column / column.std()

    return link


def _signal(mean, noise):
    return first_column(lambda x, e: mean(x) + noise * e)


def _ring(x, y, rng):
    angle = rng.uniform(0, 2 * np.pi, len(x))
    x[:, 0], y[:, 0] = 1.3 * (np.cos(angle) + 0.3 * x[:, 0]), 1.3 * (np.sin(angle) + 0.3 * y[:, 0])


def _spiral(x, y, rng):
    radius = np.sqrt(rng.random(len(x)))
    x[:, 0] = 2 * radius * np.cos(6 * np.pi * radius) + 0.1 * x[:, 0]
    y[:, 0] = 2 * radius * np.sin(6 * np.pi * radius) + 0.1 * y[:, 0]


def _line(x, y, rng):
    few = rng.random(len(x)) < 0.03
    y[few, 0] = x[few, 0] + 0.002 * y[few, 0]


def _spikes(x, y, rng):
    x[:3, 0] = y[:3, 0] = 15


def _checker(x, e):
    return np.where(np.sin(4 * x[0]) * np.sin(4 * e) > 0, e, -e)


def _cubic(x):
    return np.tanh(x[0] ** 3 - 3 * x[0]) + np.tanh(x[0])


SCENARIOS = {
    "oblique wave, d=4": model(600, 4, 1, _signal(lambda x: np.sin(3 * x[0]), 0.7), "x"),
    "oblique wave, d=8": model(1500, 8, 1, _signal(lambda x: np.sin(3 * x[0]), 0.5), "x"),
    "fast oblique wave, d=3": model(600, 3, 3, _signal(lambda x: np.sin(5 * x[0]), 0.5), "xy"),
    "oblique cubic, d=10": model(1000, 10, 3, _signal(_cubic, 0.7), "xy"),
    "oblique ring, d=10": model(1000, 10, 10, _ring, "xy"),
    "oblique square, d=20": model(600, 20, 20, _signal(lambda x: x[0] ** 2, 1.2), "xy"),
    "one linear pair, d=100": model(300, 100, 100, _signal(lambda x: 0.35 * x[0], 1)),
    "rank one, d=40": model(400, 40, 40, _signal(lambda x: 0.55 * x[0], 1), "xy"),
    "xor of 2 in 40": model(500, 40, 1, _signal(lambda x: np.sign(x[0] * x[1]), 1.5)),
    "xor of 3 in 6": model(600, 6, 1, _signal(lambda x: np.sign(x[0] * x[1] * x[2]), 0.7)),
    "checkerboard, d=20": model(600, 20, 20, first_column(_checker)),
    "spiral, d=1": model(300, 1, 1, _spiral),
    "spiral, d=5": model(500, 5, 5, _spiral),
    "very fast wave, d=1": model(300, 1, 1, _signal(lambda x: np.sin(60 * x[0]), 0.5)),
    "3% of rows on a line": model(3000, 1, 1, _line),
    "three joint spikes": model(3000, 1, 1, _spikes),
    "radial wave, d=3": model(
        600, 3, 1, _signal(lambda x: np.sin(6 * np.linalg.norm(x, axis=0)), 0.8)
    ),
    "product of waves, d=2": model(
        400, 2, 1, _signal(lambda x: np.sin(4 * x[0]) * np.sin(4 * x[1]), 0.5)
    ),
}


def recorded(draw, x_as, y_as=lambda y: y):
    """The same link, seen through the way in which each side was recorded."""

    def changed(rng):
        x, y = draw(rng)
        return x_as(x), y_as(y)

    return changed


def _ratings(side):
    return np.digitize(side, [-1.2, -0.4, 0.4, 1.2])


def _counts(side):
    return np.floor(np.exp(1 + side))


def _floored(side):
    return np.maximum(side, -0.3)


def _halves(side):
    return np.round(2 * side)


def _cross(x, y, rng):
    y[:, 0] = 0.85 * rng.choice([-1, 1], len(x)) * x[:, 0] + 0.5 * y[:, 0]


# fmt: off
UNSEEN = {
    "oblique wave, lognormal x": recorded(model(800, 5, 2, _signal(lambda x: np.cos(3.5 * x[0]), 0.8), "x"), np.exp),
    "oblique sawtooth, rounded": recorded(model(900, 4, 1, _signal(lambda x: x[0] % 1.5, 0.5), "x"), _halves, _halves),
    "oblique band, binary y": recorded(model(700, 8, 1, _signal(lambda x: 2.0 * (np.abs(x[0] - 0.5) < 0.4), 1), "x"), np.sinh, lambda y: y > 1),
    "oblique cross, counts": recorded(model(800, 12, 12, _cross, "xy"), _counts, _counts),
    "oblique spread, d=15": recorded(model(700, 15, 4, first_column(lambda x, e: e * (0.5 + np.abs(x[0]))), "xy"), _halves, np.exp),
    "one pair of ratings, d=70": recorded(model(350, 70, 70, _signal(lambda x: 0.38 * x[0], 1)), _ratings, _ratings),
    "one pair of counts, U-shaped, d=50": recorded(model(400, 50, 50, _signal(lambda x: np.abs(x[0]), 1.1)), _counts, _counts),
    "rank one, skewed, d=25": recorded(model(400, 25, 25, _signal(lambda x: 0.5 * x[0], 1), "xy"), np.exp, _floored),
    "two binary causes of 60": recorded(model(500, 60, 2, _signal(lambda x: np.sign(x[0] * x[1]), 1.8)), lambda x: x > 0, np.exp),
    "three ratings multiply": recorded(model(700, 9, 1, _signal(lambda x: np.tanh(x[:3]).prod(axis=0), 0.6)), _ratings),
    "fast wave, skewed": recorded(model(400, 2, 1, _signal(lambda x: np.sin(45 * x[0]), 0.7)), np.exp, _floored),
    "shells, d=4, rounded": recorded(model(900, 4, 1, _signal(lambda x: np.cos(4 * np.linalg.norm(x, axis=0)), 1.2)), lambda x: x.round(1), _ratings),
    "a local bump, zero-inflated": recorded(model(1000, 6, 1, _signal(lambda x: 2 * np.exp(-2 * ((x[0] - 1) ** 2 + (x[1] + 0.5) ** 2)), 1.3)), _floored, _floored),
    "checkerboard of counts, d=25": recorded(model(700, 25, 25, first_column(_checker)), lambda x: _counts(x + 2), lambda y: _counts(y + 2)),
}
# fmt: on
