"""Designs that were written after the methods were fixed, in the form of study_designs.py.

The nulls on real data keep real covariates, groups or series, and draw what is tested so that the
null is true.
"""

from functools import cache

import numpy as np
import pandas as pd
import statsmodels.api as sm
from scipy.signal import lfilter
from scipy.special import expit
from scipy.stats import zscore
from sklearn import datasets
from sklearn.ensemble import RandomForestRegressor
from study_designs import ar

import smitest


def case(setting, response, link=None):
    """`setting(rng)` gives what x and y follow and the options, and `response` draws from that."""

    def draw(rng):
        shared, options = setting(rng)
        x, y = response(shared, rng), response(shared, rng)
        return x, y if link is None else y + link(x, shared), options

    return draw


def noisy(mean, rng):
    return mean + rng.standard_normal(np.shape(mean))


def covariates(n, d, mean, law="standard_normal"):
    def setting(rng):
        z = getattr(rng, law)(size=(d, n))
        return mean(z), {"given": z.T}

    return setting


@cache
def real(name):
    """Real covariates, and a real outcome's mean as a random forest finds it."""
    if name == "penguins":
        z = smitest.datasets.penguins().dropna()
        outcome = z.pop("body_mass_g")
    elif name == "randhie":
        z = sm.datasets.randhie.load_pandas().data.sample(1000, random_state=0)
        outcome = np.log1p(z.pop("mdvis"))
    elif name == "fair":
        z = sm.datasets.fair.load_pandas().data.sample(800, random_state=0)
        outcome = z.pop("affairs") > 0
    else:
        loaded = getattr(datasets, f"load_{name}")(as_frame=True)
        z, outcome = loaded.data.iloc[:, :10], loaded.target
    forest = RandomForestRegressor(100, min_samples_leaf=10, random_state=0)
    mean = forest.fit(pd.get_dummies(z), outcome).predict(pd.get_dummies(z))
    return zscore(mean), {"given": z.reset_index(drop=True)}


def survey(rng):
    age, income = rng.integers(18, 85, 600), rng.lognormal(10, 0.8, 600).round(-3)
    region, sex = rng.choice(list("NESW"), 600), rng.integers(2, size=600)
    mean = ((age - 45) / 20) ** 2 * (1 - sex / 2) + np.log1p(income / 2e4) + (region == "N")
    return mean, {"given": pd.DataFrame({"age": age, "income": income, "r": region, "sex": sex})}


def genotypes(rng):
    z = rng.binomial(2, 0.3, (500, 15))
    return 0.3 * z.sum(axis=1) + 0.8 * (z[:, 0] > 0) * (z[:, 1] > 0) - 3, {"given": z}


def shops(rng):
    days = np.sort(rng.choice(730, 500, replace=False))
    mean = 1.2 * (days % 7 > 4) + np.cos(2 * np.pi * days / 365)
    return mean, {"given": pd.Timestamp("2021") + pd.to_timedelta(days, "D")}


def matched(rng):
    pairs, z = np.arange(240) // 2, rng.standard_normal(240)
    return 2 * rng.standard_normal(120)[pairs] + np.abs(z), {"strata": pairs, "given": z}


def cohort(subjects, times, mean, **more):
    """`times(rng)` gives one subject's. The shared part is the mean, the subjects and the times."""

    def setting(rng):
        each = [times(rng) for _ in range(subjects)]
        who, when = np.repeat(range(subjects), list(map(len, each))), np.concatenate(each)
        known = {"given": rng.uniform(40, 80, subjects)[who] + when, "strata": who % 5}
        options = {"clusters": who, "time": when} | {name: known[name] for name in more}
        return (mean(when, **{name: known[name] for name in more}), who, when), options

    return setting


def mixed(shared, rng):
    mean, who, when = shared
    levels, slopes = rng.standard_normal((2, who.max() + 1))[:, who]
    return mean + levels + 0.2 * slopes * when + rng.standard_normal(len(who))


def dropout(rng):
    return np.arange(min(1 + rng.geometric(0.2), 8))


def firms(rng):
    """Real paths for x, and for y those of other firms, with the same years missing in both."""
    data = sm.datasets.grunfeld.load_pandas().data
    x = np.log(data["value"].to_numpy()).reshape(11, 20)
    y = np.log(data["invest"].to_numpy()).reshape(11, 20)[rng.permutation(11)]
    seen = rng.random(220) < 0.9
    options = {"clusters": data["firm"][seen].to_numpy(), "time": data["year"][seen].to_numpy()}
    return x.ravel()[seen], y.ravel()[seen], options


def timed(one, **options):
    return lambda rng: (one(rng), one(rng), {"time_series": True, **options})


def garch(rng):
    values, variance = np.empty(400), 1.0
    for t, shock in enumerate(rng.standard_normal(400)):
        values[t] = np.sqrt(variance) * shock
        variance = 0.05 + 0.15 * values[t] ** 2 + 0.8 * variance
    return values


@cache
def real_series(name):
    if name == "co2":
        return sm.datasets.co2.load_pandas().data["co2"].resample("MS").mean().iloc[:300]
    if name == "sunspots":
        return sm.datasets.sunspots.load_pandas().data["SUNACTIVITY"].to_numpy()
    return np.log(sm.datasets.macrodata.load_pandas().data["realgdp"].to_numpy())


def co2_and_weather(rng):
    x = real_series("co2")
    season = np.sin(2 * np.pi * x.index.month / 12) + np.arange(300) / 200
    return x, pd.Series(season + ar(rng, 300, 0.4), x.index), {"missing": "drop"}


def gdp_and_walk(rng):
    return real_series("gdp"), rng.normal(0.5, 1, 203).cumsum(), {"time_series": True}


def pollution(rng):
    season = np.cos(2 * np.pi * np.arange(730) / 365)
    heat = 2 * season + ar(rng, 730, 0.7)
    return 0.15 * heat**2 + season / 2, {"time_series": True, "given": heat}


def persistent(mean, rng):
    return mean + ar(rng, len(mean), 0.5)


def regions(rng):
    who, when = np.divmod(np.arange(320), 40)
    return rng.standard_normal(40)[when] + who, {"strata": who, "time": when}


def coupled(effect, n=300):
    def draw(rng):
        u, v = rng.standard_t(5, (2, n + 2))
        x = lfilter([1, 0.5], [1, -0.4], u)
        y = lfilter([1], [1, -1.1, 0.4], (v + u / 2)[2:] + effect(x[1:-1], x[:-2]))
        return x[2:], y, {"test": smitest.granger_test}

    return draw


def with_link(setting, link, response=noisy):
    return case(setting, response, lambda x, shared: link(x))


def by_age(rng):
    (mean, options), a, b = survey(rng), *rng.standard_normal((2, 600))
    return mean + a, mean + b + a * (options["given"]["age"].to_numpy() - 50) / 80, options


def by_site(rng):
    site, (x, noise) = np.arange(400) % 10, rng.standard_normal((2, 400))
    return x + site, noise + site + 0.3 * x * (-1) ** site, {"strata": site}


def delayed(rng):
    x, y = rng.standard_normal((2, 252)).cumsum(axis=1)
    return x[2:], y[2:] + 0.3 * x[:-2], {"time_series": True, "lags": 3}


GROWTH = cohort(50, lambda rng: np.sort(rng.uniform(0, 6, rng.integers(2, 8))), np.sqrt)
AGEING = cohort(60, dropout, lambda t, given: np.exp(given / 40), given=True)
# fmt: off
NULLS = {
    "diabetes covariates": case(lambda rng: real("diabetes"), noisy),
    "penguin covariates": case(lambda rng: real("penguins"), noisy),
    "tumour covariates, binary": case(lambda rng: real("breast_cancer"), lambda m, rng: noisy(m, rng) > 0),
    "insurance covariates, counts": case(lambda rng: real("randhie"), lambda m, rng: rng.poisson(np.exp(m / 2))),
    "survey, ratings": case(survey, lambda m, rng: np.digitize(noisy(m, rng), [1, 2, 3, 4])),
    "15 genotypes": case(genotypes, noisy),
    "weekends and seasons, given the date": case(shops, noisy),
    "matched pairs and z": case(matched, noisy),
    "body mass index": case(covariates(400, 2, lambda z: (50 + 60 * z[0]) / (1.5 + z[1] / 2) ** 2 / 4, "random"), noisy),
    "Friedman's first function": case(covariates(500, 8, lambda z: 3 * np.sin(np.pi * z[0] * z[1]) + 6 * (z[2] - 0.5) ** 2 + 3 * z[3], "random"), noisy),
    "saturating dose, survival times": case(covariates(300, 2, lambda z: z[0] / (0.2 + z[0]) + z[1] / 3, "exponential"), lambda m, rng: np.minimum(rng.exponential(np.exp(2 * m)), 15)),
    "Cauchy z": case(covariates(300, 2, lambda z: np.arcsinh(z[0]) + np.tanh(z[1]), "standard_cauchy"), noisy),
    "proportions": case(covariates(250, 3, lambda z: expit(z[0] - z[1] ** 2 / 2)), lambda m, rng: rng.beta(5 * m + 0.1, 5.1 - 5 * m)),
    "30 columns of z": case(covariates(800, 30, lambda z: z.sum(axis=0) / 4 + np.abs(z[3]) + z[7] * z[20]), noisy),
    "ten columns a side": case(covariates(300, 2, lambda z: np.sin(z.T @ np.linspace([0, 2], [2, -1], 10).T)), noisy),
    "60 rows, skewed": case(covariates(60, 1, lambda z: np.exp(z[0] / 2)), lambda m, rng: rng.gamma(2, m)),
    "two modes, mixed by z": case(covariates(400, 2, lambda z: expit(2 * z[0])), lambda m, rng: noisy(5.0 * (rng.random(400) < m), rng)),
    "irregular visits": case(GROWTH, mixed),
    "dropout": case(cohort(80, dropout, lambda t: 3 * np.exp(-t)), mixed),
    "dropout, given age": case(AGEING, mixed),
    "subjects in centres, binary": case(cohort(60, dropout, lambda t, strata: strata / 2 - t / 3, strata=True), lambda s, rng: mixed(s, rng) > 0),
    "twelve long clusters": case(cohort(12, lambda rng: np.flatnonzero(rng.random(30) < 0.7) / 5, np.sin), mixed),
    "Grunfeld's firms, with gaps": firms,
    "GARCH": timed(garch),
    "stochastic cycles": timed(lambda rng: lfilter([1], [1, -1.6, 0.9], rng.standard_normal(400))[100:]),
    "regimes": timed(lambda rng: noisy(1.5 * (np.cumsum(rng.random(400) < 0.04) % 2), rng)),
    "growing counts": timed(lambda rng: rng.poisson(np.exp(np.linspace(0, 3, 150)))),
    "CO2 against seasonal noise, by the index": co2_and_weather,
    "GDP against a drifting walk": gdp_and_walk,
    "daily series given temperature": case(pollution, persistent),
    "panel with common shocks": case(regions, persistent),
    "Granger, heavy tails": coupled(lambda last, before: 0),
}
#: Some of the above failed at first. The next ten were written after the methods were mended, and
#: the last four after some of those ten had failed in turn.
LATER_NULLS = {
    "wine covariates": case(lambda rng: real("wine"), noisy),
    "affairs covariates, binary": case(lambda rng: real("fair"), lambda m, rng: noisy(m / 2, rng) > 0.5),
    "a decision tree": case(covariates(500, 5, lambda z: np.where(z[0] > 0.3, 1.5 * (z[1] > 0.6), -1.0 * (z[2] > 0.4)), "random"), noisy),
    "distance to the nearest of three wells": case(covariates(400, 2, lambda z: 6 * np.hypot(z[0] - [[0.2], [0.7], [0.6]], z[1] - [[0.3], [0.2], [0.8]]).min(axis=0), "random"), noisy),
    "a small neural network": case(covariates(500, 6, lambda z: np.tanh(np.cos(np.arange(24).reshape(4, 6) ** 2) @ z).sum(axis=0)), noisy),
    "20 columns, a logistic index": case(covariates(600, 20, lambda z: z[:10].sum(axis=0) / 2), lambda m, rng: rng.random(600) < expit(m)),
    "a ratio of covariates": case(covariates(400, 3, lambda z: z[0] / (0.5 + z[1]), "exponential"), noisy),
    "seasonal autoregressions": timed(lambda rng: lfilter([1], [1, *[0] * 11, -0.7], rng.standard_normal(400))[160:]),
    "sunspots against a stochastic cycle": lambda rng: (real_series("sunspots"), lfilter([1], [1, -1.5, 0.8], rng.standard_normal(409))[100:], {"time_series": True}),
    "twice-summed noise": timed(lambda rng: rng.standard_normal(150).cumsum().cumsum()),
    "two logistic pathways": case(covariates(400, 4, lambda z: 3 * expit(3 * (z[0] + z[1] / 2)) * expit(2 * (z[2] - z[3]))), noisy),
    "a bump in three columns": case(covariates(500, 5, lambda z: 3 * np.exp(-np.square(z[:3] - 0.5).sum(axis=0) / 2)), noisy),
    "weekly habits": timed(lambda rng: lfilter([1], [1, -0.3, *[0] * 5, -0.5], rng.standard_normal(565))[200:]),
    "long memory": timed(lambda rng: lfilter(np.arange(1, 601) ** -0.6, [1], rng.standard_normal(900))[600:]),
}
LINKS = {
    "diabetes covariates, linear": with_link(lambda rng: real("diabetes"), lambda x: 0.2 * x),
    "penguin covariates, square": with_link(lambda rng: real("penguins"), lambda x: 0.15 * x**2),
    "survey, threshold": with_link(survey, lambda x: 0.6 * (x > 2)),
    "survey, slope varies with age": by_age,
    "genotypes, wave": with_link(genotypes, lambda x: 0.5 * np.sin(3 * x)),
    "matched pairs, linear": with_link(matched, lambda x: 0.35 * x),
    "30 columns of z, linear": with_link(covariates(800, 30, lambda z: z.sum(axis=0) / 4), lambda x: 0.15 * x),
    "spread given z": with_link(covariates(400, 3, lambda z: z[0] + z[1] ** 2 / 2), lambda x: 0.5 * x * np.resize([1, -1], 400)),
    "one of ten columns a side": with_link(covariates(300, 2, lambda z: np.outer(z[0], np.ones(10))), lambda x: 0.35 * x * np.eye(10)[0]),
    "slopes of either sign in ten sites": by_site,
    "irregular visits, linear": with_link(GROWTH, lambda x: 0.4 * x, mixed),
    "dropout given age, linear": with_link(AGEING, lambda x: 0.35 * x, mixed),
    "walks, at lag 2": delayed,
    "daily series given temperature, linear": with_link(pollution, lambda x: 0.15 * x, persistent),
    "Granger, in size": coupled(lambda last, before: 0.35 * np.abs(last)),
}
# fmt: on
