"""Rejection rates under independence, for every test, null and design."""

from functools import partial

import numpy as np
import pytest
import statsmodels.api as sm
from scipy.signal import lfilter
from scipy.stats import binom

from smitest import compare, dcor_test, hsic_test, smi_test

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


def test_early_stopping(rng):
    draws = rng.standard_normal((1000, 2, 20))
    assert_level([dcor_test(x, y, n_resamples=199, stop_after=5, rng=rng).pvalue for x, y in draws])


def test_two_dimensional_slices(rng):
    draws = rng.standard_normal((200, 2, 25, 3))
    assert_level([TESTS["ksg"](x, y, slice_dim=2, **QUICK, rng=rng).pvalue for x, y in draws])


def strata(rng):
    labels = np.repeat(range(4), [3, 7, 15, 35])
    return rng.standard_normal((2, 60)) * (1 + labels) + 3 * labels, {"strata": labels}


def clusters(rng):
    labels = np.repeat(range(20), rng.integers(2, 9, 20))
    data = rng.standard_normal((2, 20))[:, labels] + rng.standard_normal((2, len(labels))) / 2
    return data, {"clusters": labels}


def series(rng, **options):
    data = lfilter([1], [1, -0.8], rng.standard_normal((2, 200)))[:, 50:]
    return data, {"time_series": True, **options}


def discrete_covariate(rng):
    data, options = strata(rng)
    return data, {"given": options["strata"]}


def continuous_covariate(rng):
    z, a, b = rng.standard_normal((3, 100))
    return (z**2 + np.exp(z / 2) * a, np.sin(2 * z) + z**2 + np.exp(z / 2) * b), {"given": z}


def binary_outcomes(rng):
    z, a, b = rng.standard_normal((3, 100))
    return (z + a > 0, z + b > 0), {"given": z}


def residuals(errors, rng):
    x = rng.standard_normal((40, 3))
    fit = sm.OLS(x.sum(axis=1) + errors(rng), sm.add_constant(x)).fit()
    return (fit,), {"n_resamples": 19, "stop_after": 5}


DESIGNS = {
    "strata": strata,
    "strata, gamma": lambda rng: (strata(rng)[0], strata(rng)[1] | {"method": "gamma"}),
    "clusters": clusters,
    "series": series,
    "lags": partial(series, lags=1),
    "panel": partial(series, strata=np.arange(150) // 50),
    "discrete z": discrete_covariate,
    "continuous z": continuous_covariate,
    "binary given z": binary_outcomes,
    "residuals, skewed": partial(residuals, lambda rng: rng.exponential(size=40)),
    "residuals, two-valued": partial(residuals, lambda rng: rng.integers(2, size=40)),
}


@pytest.mark.filterwarnings("ignore:x and y both trend")
@pytest.mark.parametrize("design", DESIGNS)
def test_designs(rng, design):
    pvalues = []
    for _ in range(80 if design.startswith("residuals") else 150):
        arguments, options = DESIGNS[design](rng)
        result = compare(*arguments, **QUICK | options, rng=rng)
        pvalues.append([result[test].pvalue for test in result])
    assert_level(pvalues, result["smi"].exact)
