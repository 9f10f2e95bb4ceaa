"""Rejection rates, for every test, null and design."""

from functools import partial

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.signal import lfilter
from scipy.stats import binom, kstest

from smitest import compare, dcor_test, granger_test, hsic_test, smi_test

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
    draws = rng.standard_normal((400, 2, 60, 2))
    assert kstest([smi_test(*d, method="gamma").pvalue for d in draws], "uniform").statistic < 0.08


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


def clusters(rng, sizes=5, seen=1.0, uses=()):
    """x and y follow the visit, the cluster's size and whatever of z and site the test is told."""
    sizes = np.broadcast_to(rng.integers(*sizes, 24) if np.ndim(sizes) else sizes, 24)
    labels, visit = np.repeat(range(24), sizes), np.concatenate([np.arange(s) for s in sizes])
    known = {"given": rng.standard_normal(len(labels)), "strata": labels % 3, "time": visit}
    mean = visit / 2 + np.log(sizes)[labels] + sum(known[name] ** 2 for name in uses) / 4
    data = (
        mean + rng.standard_normal((2, 24))[:, labels] / 2 + rng.standard_normal((2, len(labels)))
    )
    rows = rng.random(len(labels)) < seen
    if "time" not in uses:
        data[1, ~rows], rows = np.nan, slice(None)
    options = {name: known[name][rows] for name in uses}
    return data[:, rows], {"clusters": labels[rows], "missing": "drop", **options}


def series(rng, memory=0.6, mean=0, **options):
    data = lfilter([1], [1, -memory], rng.standard_normal((2, 200)))[:, 50:]
    return data + mean, {"time_series": True, **options}


def series_and_covariate(rng, **options):
    z = lfilter([0.7], [1, -0.7], rng.standard_normal(150))
    return series(rng, mean=z**2, given=z, **options)


def duplicates(rng):
    return np.repeat(rng.standard_normal((2, 50)), rng.integers(1, 4, 50), axis=1), {}


MONTHS = np.arange(150)
DESIGNS = {
    "strata": strata,
    "strata, gamma": partial(strata, method="gamma"),
    "discrete z": discrete_covariate,
    "continuous z": covariate,
    "continuous z, gamma": partial(covariate, method="gamma"),
    "binary given z": partial(covariate, shape=lambda z, e: 1.0 * (z + e > 0)),
    "skewed given z": partial(covariate, shape=lambda z, e: np.exp(z + e)),
    "strata and z": sites,
    "clusters": clusters,
    "unequal clusters": partial(clusters, sizes=(2, 12)),
    "missed visits": partial(clusters, seen=0.85),
    "absent visits": partial(clusters, seen=0.8, uses=["time"]),
    "clusters in strata": partial(clusters, uses=["strata"]),
    "clusters and z": partial(clusters, uses=["given"]),
    "series": series,
    "lags": partial(series, lags=1),
    "random walks": partial(series, memory=1),
    "trends": partial(series, memory=0, mean=MONTHS / 50),
    "seasons": partial(series, memory=0, mean=np.sin(MONTHS * np.pi / 6)),
    "panel": partial(series, strata=MONTHS // 50),
    "panel of walks": partial(series, memory=1, mean=MONTHS / 2, strata=MONTHS // 15),
    "series and z": series_and_covariate,
    "lags and z": partial(series_and_covariate, lags=1),
    "duplicates": duplicates,
}
STOPPING = QUICK | {"stop_after": 16}  # which changes no decision at 0.25


@pytest.mark.parametrize("design", DESIGNS)
def test_designs(rng, design):
    pvalues, found = [], []
    for trial in range(130):
        (x, y), options = DESIGNS[design](rng)
        result = compare(x, y + 1.5 * x * (trial < 10), **STOPPING | options, rng=rng)
        (found if trial < 10 else pvalues).append([result[test].pvalue for test in result])
    assert_level(pvalues, result["smi"].exact)
    assert np.mean(np.less_equal(found, 0.05), axis=0).min() >= 0.7


@pytest.mark.parametrize(
    "design", ["strata", "clusters", "series", "continuous z", "missed visits"]
)
def test_the_published_statistic_under_designs(rng, design):
    draws = [DESIGNS[design](rng) for _ in range(100)]
    assert_level([TESTS["ksg"](*d, **STOPPING | o, rng=rng).pvalue for d, o in draws], exact=False)
    found = [TESTS["ksg"](x, y + 2 * x, **QUICK | o, rng=rng).pvalue for (x, y), o in draws[:10]]
    assert np.median(found) <= 0.05


@pytest.mark.parametrize("memory", [0.6, 1])
def test_granger(rng, memory):
    shocks = rng.standard_normal((150, 2, 150))
    draws = lfilter([1], [1, -memory], shocks + shocks[:, ::-1] / 2)  # correlated at lag 0 alone
    assert_level([granger_test(x, y, **STOPPING, rng=rng).pvalue for x, y in draws], exact=False)
    found = [granger_test(x[1:], y[1:] + x[:-1], **QUICK, rng=rng).pvalue for x, y in draws[:10]]
    assert np.median(found) <= 0.05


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
    "logistic": partial(generalised, sm.Logit, lambda rng, m: m + rng.logistic(size=150) > 0),
    "Poisson": partial(generalised, sm.Poisson, lambda rng, m: rng.poisson(np.exp(m))),
}


@pytest.mark.parametrize("model", FITS)
def test_residuals(rng, model):
    def pvalues(square):
        result = compare(FITS[model](rng, square), **QUICK | options, rng=rng)
        return [result[test].pvalue for test in result]

    options = {"n_resamples": 19, "stop_after": 5}
    assert_level([pvalues(0) for _ in range(80)], exact=False)
    assert np.median([pvalues(2) for _ in range(5)], axis=0).max() <= 0.05
