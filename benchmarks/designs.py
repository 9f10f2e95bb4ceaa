"""Level and power at 0.05 under each design.

Usage: designs.py [studies developed unseen oblique statistics speed real tunnel]

The last two run only if named, and take the folder of their data from $DATA.
"""

import os
from functools import partial
from pathlib import Path

import numpy as np
import oblique_designs
import pandas as pd
import statsmodels.api as sm
import study_designs
import study_suite
import unseen_designs
from causallearn.utils.cit import CIT
from joblib import Parallel, delayed
from measure import heading, repeat, row, run, seconds
from scipy.signal import lfilter

import smitest
from smitest.runtime.threads import thread_limit

TRIALS = int(os.environ.get("TRIALS", 500))
REAL_SEED = 2027  # the method was developed on the nulls of seeds 0 and 1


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
        repeat(partial(trial, size), count) for size, count in ((0, TRIALS), (effect, TRIALS // 2))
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


def generalised(model, effect, rng):
    x = rng.standard_normal((200, 2))
    linear = 0.3 + x @ [0.8, -0.5] + effect * (x[:, 0] ** 2 - 1)
    y = rng.poisson(np.exp(linear)) if model is sm.Poisson else linear + rng.logistic(size=200) > 0
    return (model(y, sm.add_constant(x)).fit(disp=0),), {}


def statistics():
    heading("design", "level: SMI, HSIC, dCor", "power: SMI, HSIC, dCor")
    report("6 strata of 3 to 70 rows", strata, 0.2, resamples=199)
    report("20 clusters of 3 to 30 rows", clusters, 0.4)
    for phi, d, lags in (0.5, 1, None), (0.9, 1, None), (0.9, 3, None), (0.9, 1, 3):
        name = f"AR({phi}), d = {d}" + (f", lags={lags}" if lags else "")
        report(name, partial(autoregressive, phi, d, lags), 0.3 if phi < 0.8 else 0.7)
    for shape, d in ("additive", 1), ("ridge", 2), ("radial", 3), ("spread", 3), ("binary", 2):
        report(f"z of {d}, {shape}", partial(confounded, shape, d), 0.3)
    for name, skewed in ("normal", False), ("exponential", True):
        report(f"OLS, {name} errors", partial(regression, skewed), 0.7, resamples=39)
    for model, effect in (sm.Logit, 0.7), (sm.Poisson, 0.15):
        report(model.__name__, partial(generalised, model), effect, resamples=39)


def rejects(draw, rng):
    """NaN if the design is refused."""
    x, y, options = draw(rng)
    options = dict(options)
    test = options.pop("test", "smi_test")
    test = getattr(smitest, test) if isinstance(test, str) else test
    try:
        result = test(x, y, **options, n_resamples=199, stop_after=11, progress=False, rng=rng)
    except ValueError:
        return np.nan
    return result.pvalue <= 0.05


def kci(x, y, z):
    return CIT(np.column_stack([x, y, z]), "kci")(0, 1, list(range(2, 2 + z.shape[1])))


def kci_rejects(draw, rng):
    x, y, options = draw(rng)
    return kci(x, y, options["given"]) <= 0.05


def rates(title, cases, peer=False):
    heading(title, "rejected", *["KCI"] * peer)
    for name, draw in cases.items():
        found = repeat(partial(rejects, draw), TRIALS)
        (x, _, options) = draw(np.random.default_rng(0))
        cells = ["refused" if np.isnan(found).any() else f"{found.mean():.3f}"]
        if peer:
            takes = options.keys() == {"given"} and options["given"].ndim == 2 and len(x) <= 500
            cells.append(f"{repeat(partial(kci_rejects, draw), 100).mean():.2f}" if takes else "")
        row(name, *cells)


def textbook_rejects(draw, analysis, rng):
    return analysis(*draw(rng)) <= 0.05


def studies():
    rates("null", study_suite.NULLS)
    heading("link", "power", "textbook")
    for name, (draw, analysis) in study_suite.LINKS.items():
        trials = partial(rejects, draw), partial(textbook_rejects, draw, analysis)
        row(name, *(f"{(repeat(trial, TRIALS) == 1).mean():.2f}" for trial in trials))


def real():
    """Each null goes to one worker, which fits its trees once."""

    def level(draw):
        with thread_limit(1):
            return np.mean([rejects(draw, np.random.default_rng([0, i])) for i in range(200)])

    nulls = study_suite.real_covariates(count=10, seed=REAL_SEED)
    levels = np.array(Parallel(n_jobs=-1)(map(delayed(level), nulls.values())))
    heading("null", "rejected")
    for name, found in zip(nulls, levels, strict=True):
        row(name, f"{found:.3f}")
    row("mean; share over 0.10", f"{levels.mean():.3f}; {np.mean(levels > 0.1):.2f}")


def developed():
    rates("null", study_designs.NULLS | study_designs.TRENDING, peer=True)
    rates("link", study_designs.LINKS, peer=True)


def unseen():
    rates("null", unseen_designs.NULLS | unseen_designs.LATER_NULLS)
    rates("link", unseen_designs.LINKS)


def oblique():
    heading("x and y share", "rejected", "power", "KCI rejected")
    for name, draw in oblique_designs.CASES.items():
        null = repeat(partial(rejects, draw), TRIALS)
        linked = repeat(partial(rejects, partial(draw, link=0.3)), TRIALS // 5)
        small = len(draw(np.random.default_rng(0))[0]) <= 600
        row(
            name,
            f"{null.mean():.3f}",
            f"{(linked == 1).mean():.2f}",
            f"{repeat(partial(kci_rejects, draw), 100).mean():.2f}" if small else "",
        )


def speed():
    heading("n = 500, 7 columns of z, 999 resamples", "ours, s", "KCI, s")
    for name, draw in (study_designs.NULLS | study_designs.LINKS).items():
        if "GKCM" in name:
            draws = [draw(np.random.default_rng(seed)) for seed in range(5)]
            ours = [seconds(partial(smitest.smi_test, x, y, **more), 2) for x, y, more in draws]
            x, y, options = draws[0]
            row(name, np.median(ours), seconds(partial(kci, x, y, options["given"]), 2))
    heading("rows, with a shared curve, product and kinks", "7 columns, s", "50 columns, s")
    for n in 1000, 10_000, 100_000:
        row(f"{n:,}", *(seconds(partial(large, n, d), 1, warm=False) for d in (7, 50)))


def large(n, d):
    rng = np.random.default_rng(0)
    z, noise = rng.standard_normal((n, d)), rng.standard_normal((2, n))
    mean = np.sin(2 * z[:, 0]) + z[:, 1] * z[:, 2] + np.abs(z[:, 3:]).sum(axis=1) / np.sqrt(d)
    smitest.smi_test(*(mean + noise), given=z, progress=False)


def tunnel():
    folder = Path(os.environ["DATA"])
    data = pd.read_csv(folder / "light_tunnel.csv")[:2000]
    true = pd.read_csv(folder / "light_tunnel_edges.csv", index_col=0).stack().astype(bool)
    inputs, quick = data[true.index.unique(0)], {"stop_after": 11, "progress": False, "rng": 0}
    heading("at 0.01", f"of {true.sum()} true effects", f"of {(~true).sum()} absent ones")
    for name, adjusted in ("alone", False), ("given the other inputs", True):
        found = np.array([
            smitest.smi_test(
                data[a], data[b], given=inputs.drop(columns=a) if adjusted else None, **quick
            ).pvalue <= 0.01
            for a, b in true.index
        ])  # fmt: skip
        row(name, found[true].sum(), found[~true].sum())


if __name__ == "__main__":
    run(studies, developed, unseen, oblique, statistics, speed, on_request=[real, tunnel])
