"""Level and power at 0.05 under each design. Usage: designs.py [groups series covariates residuals]"""

import os
from functools import partial

import numpy as np
import statsmodels.api as sm
from measure import heading, repeat, row, run
from scipy.signal import lfilter

import smitest

TRIALS = int(os.environ.get("TRIALS", 1000))


def report(name, draw, effect, resamples=99):
    """`draw(effect, rng)` returns the arguments and options of `compare`."""

    def trial(size, rng):
        arguments, options = draw(size, rng)
        quick = {
            "n_resamples": resamples,
            "stop_after": (resamples + 1) // 20 + 1,
            "progress": False,
        }
        result = smitest.compare(*arguments, **options, **quick, rng=rng)
        return [result[test].pvalue <= 0.05 for test in ("smi", "hsic", "dcor")]

    rates = [
        repeat(partial(trial, size), count) for size, count in ((0, TRIALS), (effect, TRIALS // 5))
    ]
    row(
        name,
        *(
            ", ".join(f"{rate:.{d}f}" for rate in r.mean(axis=0))
            for r, d in zip(rates, (3, 2), strict=True)
        ),
    )


def strata(effect, rng):
    labels = np.repeat(range(6), [3, 7, 12, 20, 38, 70])
    shift, spread = rng.normal(0, 2, (6, 2))[labels], rng.uniform(0.5, 2, (6, 1))[labels]
    a, b = rng.standard_normal((2, len(labels), 2))
    return (shift + spread * a, shift + spread * (b + effect * a)), {"strata": labels}


def clusters(effect, rng):
    labels = np.repeat(range(20), rng.integers(3, 31, 20))
    x, y = rng.standard_normal((2, 20, 2))[:, labels] + rng.standard_normal((2, len(labels), 2))
    return (x, y + effect * x), {"clusters": labels}


def autoregressive(phi, d, lags, effect, rng):
    x, y = lfilter([np.sqrt(1 - phi**2)], [1, -phi], rng.standard_normal((2, 302, d)), axis=1)
    cause = x[100:300] if lags else x[102:]
    return (x[102:], y[102:] + effect * cause), {"time_series": True, "lags": lags}


def confounded(shape, d, effect, rng):
    z, (a, b) = rng.standard_normal((300, d)), rng.standard_normal((2, 300))
    b, total = b + effect * a, z.sum(axis=1) / np.sqrt(d)
    x, y = {
        "additive": lambda: (np.sin(2 * z).sum(1) + a / 2, (z**2 + np.sin(2 * z)).sum(1) + b / 2),
        "ridge": lambda: (np.abs(total) + np.tanh(2 * total) + a / 2, total**2 + b / 2),
        "radial": lambda: ((r := np.linalg.norm(z, axis=1)) + a / 3, np.cos(r) + b / 3),
        "spread": lambda: (total + np.exp(total / 2) * a, np.sin(total) + np.exp(total / 2) * b),
        "binary": lambda: (np.sin(total) + a > 0, total + b > 0),
    }[shape]()
    return (x, y), {"given": z}


def regression(skewed, effect, rng):
    x = rng.standard_normal((50, 5))
    noise = rng.exponential(size=50) if skewed else rng.standard_normal(50)
    return (sm.OLS(x.sum(axis=1) + effect * x[:, 0] ** 2 + noise, sm.add_constant(x)).fit(),), {}


def groups():
    report("6 strata of 3 to 70 rows", strata, 0.2)
    report("20 clusters of 3 to 30 rows", clusters, 0.4)


def series():
    for phi, d, lags in (0.5, 1, None), (0.9, 1, None), (0.9, 3, None), (0.9, 1, 3):
        name = f"AR({phi}), d = {d}" + (f", lags={lags}" if lags else "")
        report(name, partial(autoregressive, phi, d, lags), 0.3 if phi < 0.8 else 0.7)


def covariates():
    for shape, d in ("additive", 1), ("ridge", 2), ("radial", 3), ("spread", 3), ("binary", 2):
        report(f"z of {d}, {shape}", partial(confounded, shape, d), 0.3)


def residuals():
    for name, skewed in ("normal", False), ("exponential", True):
        report(f"residuals, {name} errors", partial(regression, skewed), 0.7, resamples=39)


if __name__ == "__main__":
    heading("design", "level: SMI, HSIC, dCor", "power: SMI, HSIC, dCor")
    run(groups, series, covariates, residuals)
