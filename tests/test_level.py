"""Rejection rates, for every test, null and design."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
from scipy.signal import lfilter
from scipy.special import expit, ndtr
from scipy.stats import binom, kstest, poisson, zscore
from sklearn.dummy import DummyRegressor
from sklearn.neighbors import KNeighborsRegressor
from sklearn.tree import DecisionTreeRegressor

from smitest import (
    compare,
    dcor_test,
    granger_test,
    hsic_test,
    ksample_test,
    residual_test,
    smi_test,
)
from smitest.conditional.process import _CELL_ROWS

QUICK = {"n_resamples": 59, "progress": False, "n_jobs": 1}
TESTS = {
    "adaptive": smi_test,
    "ksg": partial(smi_test, estimator="ksg", n_slices=10),
    "hsic": hsic_test,
    "dcor": dcor_test,
}
LAWS = {
    "normal": lambda rng, n: rng.standard_normal((n, 2)),
    "cauchy": lambda rng, n: rng.standard_cauchy((n, 2)),
    "three levels": lambda rng, n: rng.integers(0, 3, n),
}


def assert_level(pvalues, exact=True):
    """The count of rejections at 0.05, and at 0.25 which is sharper, is a plausible binomial.

    An approximate test may be conservative, down to half its level.
    """
    for column in np.reshape(pvalues, (len(pvalues), -1)).T:
        for alpha in 0.05, 0.25:
            low = binom.ppf(0.00025, len(column), alpha if exact else alpha / 2)
            assert low <= np.sum(column <= alpha) <= binom.ppf(0.99975, len(column), alpha)


def sequentially(trial):
    """The p-values of trials, until Wald's test has told each one's level of 5% from one of 15%.

    The second passes at most once in 20 times, and the first seldom needs more than 100 trials.
    """
    pvalues, evidence, cleared = [], 0, False
    while len(pvalues) < 50 or not np.all(cleared):
        pvalues.append(trial())
        evidence += np.log(np.where(np.less_equal(pvalues[-1], 0.05), 0.15 / 0.05, 0.85 / 0.95))
        cleared |= evidence <= np.log(1 / 20)
        doubted = ~cleared & ((evidence >= np.log(2000)) | (len(pvalues) >= 1000))
        rates = np.mean(np.less_equal(pvalues, 0.05), axis=0)
        assert not doubted.any(), f"{rates} of {len(pvalues)} true nulls were rejected"
    return pvalues


def test_the_sequential_check_tells_15_per_cent_from_5(rng):
    def passes(level):
        try:
            return bool(sequentially(lambda: rng.random() * 0.05 / level))
        except AssertionError:
            return False

    assert all(passes(0.05) for _ in range(100))
    assert sum(passes(0.15) for _ in range(100)) <= 10


@pytest.mark.parametrize("constant", [0.0, 1.0])
def test_a_constant_p_value_fails_the_check(constant):
    with pytest.raises(AssertionError):
        assert_level([constant] * 80, exact=False)


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("test", TESTS)
def test_permutation_null(rng, test, law):
    draws = ((LAWS[law](rng, 40), LAWS[law](rng, 40)) for _ in range(250))
    assert_level([TESTS[test](x, y, **QUICK, rng=rng).pvalue for x, y in draws])


@pytest.mark.parametrize("law", LAWS)
@pytest.mark.parametrize("test", TESTS)
def test_gamma_null(rng, test, law):
    draws = ((LAWS[law](rng, 100), LAWS[law](rng, 100)) for _ in range(200))
    assert_level([TESTS[test](x, y, method="gamma", **QUICK, rng=rng).pvalue for x, y in draws])


@pytest.mark.parametrize("test", ["adaptive", "ksg"])
def test_rows_sorted_by_tied_values(rng, test):
    draws = (rng.integers(0, 3, (2, 60)) for _ in range(200))
    assert_level(
        [TESTS[test](*rows[:, np.lexsort(rows)], **QUICK, rng=rng).pvalue for rows in draws]
    )


@pytest.mark.parametrize("design", ["none", "strata", "clusters"])
@pytest.mark.parametrize("law", ["normal", "cauchy"])
def test_the_search(rng, law, design):
    labels, pvalues = np.arange(160) // 4, []
    options = {"none": {}, "strata": {"strata": labels // 8}, "clusters": {"clusters": labels}}[
        design
    ]
    for _ in range(150):
        x, y = (LAWS[law](rng, 160) + labels[:, None] // 8 * (design == "strata") for _ in "xy")
        if design == "clusters":
            x, y = (side + LAWS[law](rng, 40)[labels] for side in (x, y))
        pvalues.append(smi_test(x, y, **QUICK, **options, stop_after=16, rng=rng).pvalue)
    assert_level(pvalues)


def test_gamma_p_values_are_near_uniform(rng):
    draws = rng.standard_normal((1200, 2, 60, 2))
    assert kstest([smi_test(*d, method="gamma").pvalue for d in draws], "uniform").statistic < 0.07


def test_early_stopping(rng):
    draws = rng.standard_normal((1000, 2, 20))
    assert_level([dcor_test(x, y, n_resamples=199, stop_after=5, rng=rng).pvalue for x, y in draws])


def test_two_dimensional_slices(rng):
    draws = rng.standard_normal((200, 2, 25, 3))
    assert_level([TESTS["ksg"](x, y, slice_dim=2, **QUICK, rng=rng).pvalue for x, y in draws])


# A design maps a generator to independent x and y, and its options. Adding x to y then gives a link.


def strata(rng, **options):
    labels = np.repeat(range(4), [3, 7, 15, 35])
    return rng.standard_normal((2, 60)) * (1 + labels) + 3 * labels, {"strata": labels, **options}


def discrete_covariate(rng):
    data, options = strata(rng)
    return data, {"given": options["strata"]}


def covariate(rng, shape=lambda z, e: z**2 + np.exp(z / 2) * e, **options):
    z = rng.standard_normal(120)
    return shape(z, rng.standard_normal((2, 120))), {"given": z, **options}


def sites(rng):
    site, z = np.arange(120) % 6, rng.standard_normal(120)
    data = rng.normal(0, 3, 6)[site] + rng.normal(0, 2, 6)[site] * z + rng.standard_normal((2, 120))
    return data, {"given": z, "strata": site}


def ratings_in_sites(rng):
    site, z = np.arange(120) % 2, rng.integers(4, size=120)
    return rng.normal(z * (1 + site), 1 + z, (2, 120)), {"given": z, "strata": site}


def few_rows(rng):
    z = rng.standard_normal((20, 2))
    return rng.normal(z.sum(axis=1), size=(2, 20)), {"given": z}


def surface(rng, n=100):
    """One smooth field is in both sides."""
    places = rng.random((n, 2))
    waves = np.cos(places @ rng.normal(0, 5, (2, 60)) + rng.uniform(0, 2 * np.pi, 60))
    return rng.normal(waves.sum(axis=1) / 30**0.5, 0.5, (2, n)), {"given": places}


def oblique(rng, n=150, d=4, **options):
    z = rng.standard_normal((n, d))
    mean = 1.5 * np.sin(2 * z.sum(axis=1) / d**0.5)
    return rng.normal(mean, size=(2, n)), {"given": z, **options}


def many_covariates(response, rng, n=300, d=20):
    """The sides follow two linear scores of correlated covariates."""
    z = 0.7**0.5 * rng.standard_normal((n, d)) + 0.3**0.5 * rng.standard_normal((n, 1))
    return response(rng, zscore(z @ rng.exponential(size=(d, 2))).T), {"given": z}


def several_columns(design, rng):
    """Each side gains a noisy copy of itself, and a column of skewed noise."""
    data, options = design(rng)
    noise = rng.standard_normal((2, *data.shape))
    return np.stack([data, data / 2 + noise[0], noise[1] ** 2], axis=-1), options


def clusters(rng, sizes=5, seen=1.0, uses=(), **options):
    """x and y follow the cluster's size, and whatever of z, site and visit the test is told."""
    sizes = np.broadcast_to(rng.integers(*sizes, 24) if np.ndim(sizes) else sizes, 24)
    labels, visit = np.repeat(range(24), sizes), np.concatenate([np.arange(s) for s in sizes])
    known = {
        "z": ("given", rng.standard_normal(len(labels))),
        "discrete z": ("given", rng.integers(4, size=len(labels))),
        "site": ("strata", labels % 3),
        "ward": ("strata", rng.integers(3, size=len(labels))),
        "visit": ("time", visit),
        "day": ("time", visit + rng.random(len(labels))),
    }
    told = dict(known[name] for name in uses)
    mean = np.log(sizes)[labels] + sum(values**2 for values in told.values()) / 4
    data = rng.normal(mean + rng.standard_normal((2, 24))[:, labels] / 2)
    rows = rng.random(len(labels)) < seen
    if "time" not in told:
        data[1, ~rows], rows = np.nan, slice(None)
    options |= {name: values[rows] for name, values in told.items()}
    return data[:, rows], {"clusters": labels[rows], "missing": "drop", **options}


def autocorrelated_clusters(rng):
    """Neighbouring rows are alike on both sides, and the test is not told their order."""
    return autoregressive(rng, 0.8, 2, 15, 10).reshape(2, -1), {"clusters": np.arange(150) // 10}


def very_unequal_clusters(rng):
    labels = np.repeat(range(10), np.ceil(10 * rng.lognormal(0, 1, 10)).astype(int))
    return rng.normal(rng.normal(0, 0.65, (2, 10))[:, labels]), {"clusters": labels}


def cluster_covariates(rng):
    labels, z = np.repeat(range(20), rng.integers(3, 12, 20)), rng.standard_normal((20, 3))
    x, level = rng.normal([z[:, 0], z[:, 0] + z[:, 1]])[:, labels]
    return np.array([x, rng.normal(level)]), {"clusters": labels, "given": z[labels]}


def differences(rng, fixed_effects=False):
    unit, time = np.divmod(np.arange(160), 8)
    y = rng.normal(0, 2, 20)[unit] + np.sqrt(time) + autoregressive(rng, 0.5, 20, 8).ravel() / 2
    options = {"clusters": unit, "time": time, "strata": unit if fixed_effects else None}
    return np.array([(unit < 10) & (time >= 4), y]), options


def stepped_wedge(rng):
    site, time = np.divmod(np.arange(300) // 5, 5)
    y = rng.normal(0.2 * time + rng.normal(0, 0.4, 12)[site])
    return np.array([time > site % 4, y]), {"clusters": site, "time": time}


def growth(rng):
    """Subjects have slopes of their own, which a random intercept does not describe."""
    subject, visit = np.divmod(np.flatnonzero(rng.random(150) < 0.9), 5)
    level, slope = rng.normal(0, [[0.5], [0.2]], (2, 30))[:, subject]
    y = rng.normal(level + (1 + slope) * visit, 0.5)
    return np.array([subject % 2, y]), {"clusters": subject, "time": visit}


def autoregressive(rng, memory, *shape):
    shocks = rng.standard_normal((*shape[:-1], shape[-1] + 50))
    return lfilter([1], [1, -memory], shocks)[..., 50:]


def series(rng, memory=0.6, mean=0, spread=1, **options):
    return autoregressive(rng, memory, 2, 150) * spread + mean, {"time_series": True, **options}


def series_and_covariate(rng, **options):
    z = 0.7 * autoregressive(rng, 0.7, 150)
    return series(rng, mean=z**2, given=z, **options)


def series_and_regimes(rng):
    regime = np.cumsum(rng.random(150) < 0.1) % 3
    return series(rng, mean=2 * regime, given=np.array(list("abc"))[regime])


def common_shocks(rng):
    unit, time = np.divmod(np.arange(120), 40)
    mean = rng.standard_normal(40)[time] + rng.standard_normal((2, 3))[:, unit]
    return rng.normal(mean), {"strata": unit, "time": time}


def month_effects(rng):
    data = rng.standard_normal(12)[MONTHS[:48] % 12] + autoregressive(rng, 0.3, 2, 48)
    return data, {"time": pd.date_range("2015", periods=48, freq="MS")}


def duplicates(rng, design=None):
    copies, z = rng.integers(1, 4, 50), rng.standard_normal(50)
    z = np.sign(z) if design == "strata" else z * bool(design)
    data = np.repeat(rng.normal(z, size=(2, 50)), copies, axis=1)
    return data, {design: z.repeat(copies)} if design else {}


MONTHS = np.arange(150)
DESIGNS = {
    "strata": strata,
    "strata, gamma": partial(strata, method="gamma"),
    "discrete z": discrete_covariate,
    "continuous z": covariate,
    "continuous z, gamma": partial(covariate, method="gamma"),
    "binary given z": partial(covariate, shape=lambda z, e: 1.0 * (z + e > 0)),
    "skewed given z": partial(covariate, shape=lambda z, e: np.exp(z + e)),
    "few rows given z": few_rows,
    "a spatial surface": surface,
    "an oblique mean": oblique,
    "binary, 20 covariates": partial(
        many_covariates, lambda rng, m: rng.binomial(1, expit(1.5 * m - 1))
    ),
    "counts, 20 covariates": partial(many_covariates, lambda rng, m: rng.poisson(np.exp(0.8 * m))),
    "several columns given z": partial(several_columns, covariate),
    "strata and z": sites,
    "strata and discrete z": ratings_in_sites,
    "clusters": clusters,
    "autocorrelated clusters": autocorrelated_clusters,
    "unequal clusters": partial(clusters, sizes=(2, 12)),
    "unequal clusters, gamma": partial(clusters, sizes=(2, 12), method="gamma"),
    "ten very unequal clusters": very_unequal_clusters,
    "several columns in clusters": partial(several_columns, partial(clusters, sizes=(2, 8))),
    "visits": partial(clusters, uses=["visit"]),
    "missed visits": partial(clusters, seen=0.85),
    "absent visits": partial(clusters, seen=0.8, uses=["visit"]),
    "irregular visits": partial(clusters, uses=["day"]),
    "clusters in strata": partial(clusters, uses=["site"]),
    "clusters across strata": partial(clusters, uses=["ward"]),
    "visits in strata": partial(clusters, seen=0.9, uses=["visit", "site"]),
    "clusters and z": partial(clusters, uses=["z"]),
    "clusters and discrete z": partial(clusters, uses=["discrete z"]),
    "visits and z": partial(clusters, uses=["visit", "z"]),
    "covariates of clusters": cluster_covariates,
    "difference in differences": differences,
    "two-way fixed effects": partial(differences, fixed_effects=True),
    "stepped wedge": stepped_wedge,
    "growth": growth,
    "series": series,
    "series, gamma": partial(series, method="gamma"),
    "several series a side": partial(several_columns, series),
    "lags": partial(series, lags=1),
    "random walks": partial(series, memory=1),
    "trends": partial(series, memory=0, mean=MONTHS / 50),
    "seasons": partial(series, memory=0, mean=np.sin(MONTHS * np.pi / 6)),
    "month effects": month_effects,
    "a shared crisis": partial(series, memory=0, spread=np.where(abs(MONTHS - 90) < 10, 3, 1)),
    "panel": partial(series, strata=MONTHS // 50),
    "panel of walks": partial(series, memory=1, mean=MONTHS / 2, strata=MONTHS // 15),
    "panel with common shocks": common_shocks,
    "panel and lags": partial(series, strata=MONTHS // 50, lags=1),
    "panel and z": partial(series_and_covariate, strata=MONTHS // 50),
    "series and z": series_and_covariate,
    "series and discrete z": series_and_regimes,
    "lags and z": partial(series_and_covariate, lags=1),
    "duplicates": duplicates,
    "duplicates in strata": partial(duplicates, design="strata"),
    "duplicates and z": partial(duplicates, design="given"),
    "a constant regressor": partial(covariate, regressor=DummyRegressor()),
    "a nearest neighbour": partial(covariate, regressor=KNeighborsRegressor(1)),
    "a stump in clusters": partial(
        clusters, uses=["z"], regressor=DecisionTreeRegressor(max_depth=1)
    ),
    "a nearest neighbour in series": partial(
        series_and_covariate, regressor=KNeighborsRegressor(1)
    ),
}
STOPPING = QUICK | {"stop_after": 16}  # which changes no decision at 0.25


def compared(*data, **options):
    results = compare(*data, **STOPPING | options)
    return [results[test].pvalue for test in results]


def check_design(rng, design, test=compared, link=1.5, exact=False):
    def pvalues(slope):
        (x, y), options = design(rng)
        return test(x, y + slope * x, **options, rng=rng)

    assert_level(sequentially(partial(pvalues, 0)), exact)
    assert np.mean([np.less_equal(pvalues(link), 0.05) for _ in range(7)], axis=0).min() >= 0.7


@pytest.mark.parametrize("design", DESIGNS)
def test_designs(rng, design):
    data, options = DESIGNS[design](rng)
    exact = dcor_test(*data, **QUICK | options, rng=rng).exact
    check_design(rng, DESIGNS[design], exact=exact)


def test_a_process_on_more_rows_than_are_decomposed_at_once(rng):
    design = partial(surface, n=_CELL_ROWS + 20)
    data, options = design(rng)
    assert "Gaussian process" in smi_test(*data, **QUICK | options, rng=rng).notes[-1]
    check_design(rng, design, link=0.5)


@pytest.mark.parametrize(
    "design",
    ["strata", "clusters", "series", "continuous z", "missed visits", "visits and z", "panel"],
)
def test_the_published_statistic_under_designs(rng, design):
    def test(x, y, **options):
        return TESTS["ksg"](x, y, **STOPPING | options).pvalue

    check_design(rng, DESIGNS[design], test, link=2)


def correlated_shocks(rng, memory, **options):
    """At lag 0 alone."""
    shocks = rng.standard_normal((2, 150))
    return lfilter([1], [1, -memory], shocks + shocks[::-1] / 2), options


def common_driver(rng):
    z = rng.standard_normal(152)
    return rng.normal([z[1:-1], z[:-2]]), {"given": z[2:], "lags": 2}


GRANGER = {
    "stationary": partial(correlated_shocks, memory=0.6),
    "walks": partial(correlated_shocks, memory=1),
    "a stump": partial(correlated_shocks, memory=0.6, regressor=DecisionTreeRegressor(max_depth=1)),
    "a shared season": lambda rng: (series(rng, 0.3, 1.5 * np.cos(MONTHS * np.pi / 6))[0], {}),
    "a common driver": common_driver,
    "rare events": lambda rng: (1.0 * (rng.random((2, 1000)) < 0.02), {}),
}


@pytest.mark.parametrize("design", GRANGER)
def test_granger(rng, design):
    def pvalue(slope):
        (x, y), options = GRANGER[design](rng)
        return granger_test(
            x, y + slope * np.append(0, x[:-1]), **STOPPING | options, rng=rng
        ).pvalue

    assert_level(sequentially(partial(pvalue, 0)), exact=False)
    assert np.median([pvalue(1) for _ in range(5)]) <= 0.05


@pytest.mark.parametrize("design", ["visits", "absent visits"])
def test_conditions_within_subjects(rng, design):
    def pvalue(shift):
        (_, y), options = DESIGNS[design](rng)
        condition = options.pop("time")
        y += shift * (condition == 2) - condition**2 / 4
        return ksample_test(y, condition, **STOPPING | options, rng=rng).pvalue

    assert_level(sequentially(partial(pvalue, 0)), exact=False)
    assert np.median([pvalue(1.5) for _ in range(5)]) <= 0.05


def least_squares(errors, rng, square, cov_type="nonrobust", **details):
    x = errors(rng)[:, None] + rng.standard_normal((60, 2)) if details else rng.random((60, 2)) * 4
    y = x.sum(axis=1) + square * x[:, 0] ** 2 + errors(rng)
    return sm.OLS(y, sm.add_constant(x)).fit(cov_type=cov_type, cov_kwds=details)


def ratings(rng, square):
    group = np.arange(90) % 3
    y = rng.integers(1, 6, 90) * (1 + square * group)
    return sm.OLS(y, np.eye(3)[group]).fit()


def generalised(model, response, rng, square):
    x = rng.uniform(-2, 2, 150)
    return model(response(rng, x / 2 + square * (x**2 - 1) / 1.5), sm.add_constant(x)).fit(disp=0)


def trending(rng, square):
    x, errors = autoregressive(rng, 0.7, 2, 150)
    model = sm.OLS(x + MONTHS / 50 + square * x**2 + errors, sm.add_constant(np.c_[MONTHS, x]))
    return model.fit(cov_type="HAC", cov_kwds={"maxlags": 4})


def clustered_probit(rng, square):
    groups = np.arange(300) // 10
    x, errors = rng.normal(rng.normal(0, 0.6, (2, 30))[:, groups], 0.8)
    model = sm.Probit(x + square * (x**2 - 1) / 2 + errors > 0, sm.add_constant(x))
    return model.fit(disp=0, cov_type="cluster", cov_kwds={"groups": groups})


def serial_counts(rng, square):
    x, latent = 0.7 * autoregressive(rng, 0.7, 2, 150)
    counts = poisson.ppf(ndtr(latent), np.exp(1 + x / 3 + square * np.tanh(x) ** 2))
    return sm.Poisson(counts, sm.add_constant(x)).fit(
        disp=0, cov_type="HAC", cov_kwds={"maxlags": 4}
    )


GROUPS = np.repeat(range(15), [3, 4, 5] * 5)
FITS = {
    "skewed": partial(least_squares, lambda rng: rng.exponential(size=60)),
    "two-valued": partial(least_squares, lambda rng: rng.integers(2, size=60)),
    "ratings": ratings,
    "clustered": partial(
        least_squares,
        lambda rng: rng.standard_normal(15)[GROUPS] + rng.standard_normal(60) / 2,
        cov_type="cluster",
        groups=GROUPS,
    ),
    "serial": partial(
        least_squares,
        lambda rng: lfilter([1], [1, -0.6], rng.standard_normal(60)),
        cov_type="HAC",
        maxlags=4,
    ),
    "serial, with a trend": trending,
    "clustered probit": clustered_probit,
    "serial Poisson": serial_counts,
    "logistic": partial(generalised, sm.Logit, lambda rng, m: m + rng.logistic(size=150) > 0),
    "Poisson": partial(generalised, sm.Poisson, lambda rng, m: rng.poisson(np.exp(m))),
}


@pytest.mark.parametrize("model", FITS)
def test_residuals(rng, model):
    def pvalues(square):
        return compared(FITS[model](rng, square), n_resamples=19, stop_after=6, rng=rng)

    assert_level(sequentially(partial(pvalues, 0)), exact=False)
    # Sixty serial rows make few blocks, whose signs cannot tell the pooled test's views apart.
    most = [0.1 if model == "serial" else 0.05, 0.05, 0.05]
    assert (np.median([pvalues(2) for _ in range(5)], axis=0) <= most).all()


def test_residuals_in_strata(rng):
    def pvalues(square):
        site, x = np.arange(60) % 3, rng.uniform(0, 4, 60)
        fit = sm.OLS(rng.normal(x + square * x**2, 1 + site), np.c_[np.eye(3)[site], x]).fit()
        return compared(fit, strata=site, n_resamples=19, stop_after=6, rng=rng)

    assert_level(sequentially(partial(pvalues, 0)), exact=False)
    assert np.median([pvalues(2) for _ in range(5)], axis=0).max() <= 0.05


def test_a_correct_regression_on_a_trend_with_serial_errors_is_rejected_at_most_7_times_in_100(rng):
    options = {"n_resamples": 19, "stop_after": 2, "n_jobs": 1, "rng": rng}
    pvalues = [residual_test(trending(rng, 0), **options).pvalue for _ in range(500)]
    assert 0.01 <= np.mean(np.less_equal(pvalues, 0.05)) <= 0.07
