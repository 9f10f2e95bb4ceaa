"""Sample sizes for power 0.8, from pilots. Usage: pilots.py [medians coverage noise]"""

import math
from functools import partial

import numpy as np
from measure import heading, repeat, row, run

import smitest
from smitest import power

BIRDS = smitest.datasets.penguins().dropna()


def gaussian(r, nobs, rng):
    x, noise = rng.standard_normal((2, nobs))
    return x, r * x + math.sqrt(1 - r * r) * noise


def u_shape(nobs, rng):
    x, noise = rng.standard_normal((2, nobs))
    return x, 0.35 * x**2 + noise


def penguins(nobs, rng):
    rows = BIRDS.iloc[rng.choice(len(BIRDS), nobs, replace=False)]
    return rows["bill_length_mm"].to_numpy(), rows["bill_depth_mm"].to_numpy()


def penguin_sex(nobs, rng):
    rows = BIRDS.iloc[rng.choice(len(BIRDS), nobs, replace=False)]
    return rows[["bill_length_mm", "flipper_length_mm"]].to_numpy(), rows["sex"].eq(
        "male"
    ).to_numpy()


def needed(draw, n_trials, rng):
    """The size and its interval. A pilot whose answer is past 3,000 rows gives infinity."""
    analysis = power.SimulatedPower(
        "smi", draw, n_trials=n_trials, n_jobs=1, progress=False, rng=rng
    )
    try:
        size = analysis.solve_power(max_nobs=3000)
    except ValueError:
        return math.inf, math.nan, math.inf
    return size, *size.conf_int()


def from_pilot(population, rows, rng):
    x, y, *options = population(rows, rng)
    return needed(power.from_pilot(x, y, **dict(*options)), 80, rng)


def with_sample_r(r, nobs, rng):
    basis = np.linalg.qr(np.column_stack([np.ones(nobs), rng.standard_normal((nobs, 2))])).Q
    return basis[:, 1], r * basis[:, 1] + math.sqrt(1 - r * r) * basis[:, 2]


def medians():
    heading("24 pilots of 40 Gaussian rows", "true size", "median answer", "quartiles")
    for r in 0.5, 0.3:
        sizes = repeat(partial(from_pilot, partial(with_sample_r, r), 40), 24)[:, 0]
        quartiles = "{:.0f} to {:.0f}".format(*np.quantile(sizes, [0.25, 0.75]))
        row(f"r = {r}", int(needed(partial(gaussian, r), 600, 0)[0]), np.median(sizes), quartiles)


def coverage():
    populations = {
        "linear, r = 0.4": partial(gaussian, 0.4),
        "U-shaped": u_shape,
        "penguins: bill length and depth": penguins,
        "penguins: two lengths and sex": penguin_sex,
        "3 columns a side": power.scenario("coordinates", d=3, effect=0.35),
        "4 strata": power.scenario("stratified", effect=1),
        "20 clusters": power.scenario("clustered", effect=2),
    }
    heading("100 pilots of 100 rows", "true size", "median answer", "covered", "no upper end")
    for name, population in populations.items():
        truth = int(needed(population, 400, 0)[0])
        sizes, low, high = repeat(partial(from_pilot, population, 100), 100).T
        covered = np.mean((low <= truth) & (truth <= high))
        row(name, truth, np.median(sizes), covered, np.isinf(high).mean())


def noise():
    def bounded(nobs, d, rng):
        doubt = power.from_pilot(*rng.standard_normal((2, nobs, d))).doubt
        return math.isfinite(power.SampleSize(100, 0, doubt).conf_int()[1])

    heading("400 pilots of independent columns", "with a finite upper end")
    for nobs, d in (40, 1), (100, 1), (60, 5):
        row(f"n = {nobs}, d = {d}", repeat(partial(bounded, nobs, d), 400).mean())


if __name__ == "__main__":
    run(medians, coverage, noise)
