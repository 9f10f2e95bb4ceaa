"""The designs on which the methods were developed.

Each is ``draw(rng) -> (x, y, options)``. A test must keep its level on `NULLS` and `TRENDING`, and
find the `LINKS`. The models named GKCM are those of the benchmark published with that test.
"""

import numpy as np
import pandas as pd
from scipy.signal import lfilter


def given(n, d, x_of, y_of, z_of=lambda z, rng: z):
    def draw(rng):
        z, (e, f) = z_of(rng.standard_normal((n, d)), rng), rng.standard_normal((2, n))
        x = x_of(z.T, e)
        return x, y_of(z.T, x, f), {"given": z}

    return draw


def shared(n, d, mean, z_of=lambda z, rng: z):
    return given(n, d, lambda z, e: mean(z) + e, lambda z, x, f: mean(z) + f, z_of)


def _sites(slopes):
    def draw(rng):
        site, (z, e, f) = np.arange(300) % 20, rng.standard_normal((3, 300))
        effect = rng.standard_normal(20)[site]
        mean = 2 * effect * z if slopes else 5 * effect + z
        return mean + e, mean + f, {"given": z, "strata": site}

    return draw


def _visits(rng):
    subject, visit = np.repeat(np.arange(60), 6), np.tile(np.arange(6), 60)
    x, y = (visit + rng.normal(0, 0.5, 60)[subject] + rng.normal(0, 0.5, 360) for _ in "xy")
    y[rng.random(360) < 0.15] = np.nan
    return x, y, {"clusters": subject, "time": visit, "missing": "drop"}


def _doses(rng):
    subject, dose = np.repeat(np.arange(30), 4), np.tile(np.arange(4), 30)
    y = dose + rng.standard_normal(30)[subject] + rng.standard_normal(120)
    return dose, y, {"clusters": subject}


def _sorted_clusters(rng):
    cluster, x = np.repeat(np.arange(20), 20), np.sort(rng.standard_normal((20, 20))).ravel()
    y = 0.5 * x + rng.standard_normal(20)[cluster] + rng.standard_normal(400)
    return x, y, {"clusters": cluster}


def _opposite(option):
    def draw(rng):
        group, x = np.arange(400) // 200, np.arange(400) % 2
        return x, (x ^ group) + rng.standard_normal(400), {option: group}

    return draw


def ar(rng, n, coefficient):
    return lfilter([1], [1, -coefficient], rng.standard_normal(n + 300))[300:]


def series(one, **options):
    return lambda rng: (one(rng), one(rng), {"time_series": True, **options})


def _cycle(rng):
    wave = np.sin(2 * np.pi * (np.arange(240) / 12 + rng.random()))
    return 0.6 * wave + rng.standard_normal(240)


def _gappy_lag(rng):
    x, noise = rng.standard_normal((2, 303))
    days = pd.date_range("2020-01-01", periods=300)
    leading = pd.Series(np.where(np.arange(300) % 3, x[3:], np.nan), days)
    options = {"time_series": True, "lags": [3], "missing": "drop"}
    return leading, pd.Series(x[:-3] + noise[3:], days), options


_TAU = 2 * np.pi

NULLS = {
    "skewed z, linear": shared(500, 2, lambda z: z[0] + z[1], lambda z, rng: np.exp(2 * z)),
    "z is the month, yearly cycle": shared(
        240, 1, lambda z: 1.5 * np.sin(_TAU * z[0] / 12), lambda z, rng: np.arange(240.0)[:, None]
    ),
    "interaction among 10 columns of z": shared(3000, 10, lambda z: z[0] * z[1]),
    "site intercepts": _sites(slopes=False),
    "site slopes": _sites(slopes=True),
    "GKCM null 1": given(
        500, 7,
        lambda z, e: np.dot([0.4, 0.5, 0.6, -0.7, 0, 0, 1], z) + e,
        lambda z, x, f: np.dot([0.6, -0.2, 0, 0.3, 0.9, -0.5, 0], z) + f,
    ),
    "GKCM null 2": given(
        500, 7,
        lambda z, e: np.tanh(0.5 * z[0] - 0.9 * z[1] + z[2] + e),
        lambda z, x, f: np.exp(0.6 * z[5] * z[6] - 0.8 * z[3] * z[4] + f),
    ),
    "GKCM null 3": given(
        500, 7,
        lambda z, e: 0.5 * z[0] - 0.9 * z[1] + 0.4 * z[2] ** 2 + z[3] * z[4] * e,
        lambda z, x, f: z[4] ** 2 - 0.8 * z[3] + np.exp(z[5]) + np.sin(_TAU * z[6]) * f,
    ),
    "GKCM null 4": given(
        500, 7, lambda z, e: np.sin(_TAU * z[0]) + 0.1 * e, lambda z, x, f: np.sin(_TAU * z[0]) + f
    ),
    "missed visits": _visits,
    "cycles of random phase": series(_cycle),
    "slow AR under noise": series(lambda rng: 0.11 * ar(rng, 500, 0.98) + rng.standard_normal(500)),
}  # fmt: skip

TRENDING = {
    "random walks": series(lambda rng: rng.standard_normal(200).cumsum()),
    "trends under noise": series(lambda rng: np.linspace(0, 2, 200) + rng.standard_normal(200)),
    "panel of drifting walks": series(
        lambda rng: rng.normal(0.5, 1, (20, 20)).cumsum(axis=1).ravel(),
        strata=np.repeat(np.arange(20), 20),
    ),
}

LINKS = {
    "opposite effects, strata": _opposite("strata"),
    "opposite effects, given": _opposite("given"),
    "z is mostly zeros": given(
        300, 1, lambda z, e: e, lambda z, x, f: x * (z[0] > 0) + f / 2,
        lambda z, rng: np.maximum(z - 0.3, 0),
    ),
    "sine of a confounded x": given(
        400, 1, lambda z, e: 2 * z[0] + e, lambda z, x, f: np.sin(2 * x) + 0.3 * f
    ),
    "GKCM alternative 1": given(
        500, 7,
        lambda z, e: 0.7 * z[0] + z[1] + e,
        lambda z, x, f: 0.4 * z[2] - 0.2 * z[3] - 0.1 * x + f,
    ),
    "GKCM alternative 2": given(
        500, 7, lambda z, e: np.sin(z[0]) + e, lambda z, x, f: np.tanh(z[1]) + 0.2 * x**2 * z[2] + f
    ),
    "GKCM alternative 3": given(
        500, 7,
        lambda z, e: 0.2 * z[1] ** 3 + np.tanh(z[3]) + e,
        lambda z, x, f: np.sin(np.pi * z[0]) - 0.4 * z[1] ** 2 + np.cos(_TAU * x / 10) * f,
    ),
    "the same doses in every subject": _doses,
    "rows sorted within clusters": _sorted_clusters,
    "lag 3 across gaps": _gappy_lag,
}  # fmt: skip
