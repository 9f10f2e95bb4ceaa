"""Which fitted models are tested, and how. Their levels are in test_level.py."""

import sys
import warnings
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from hypothesis import given, settings
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import binom, kstest

from smitest import compare, residual_test
from smitest.designs.models.generalised import Generalised

QUICK = {"n_resamples": 39, "rng": 0, "n_jobs": 1}
LOG = sm.families.links.Log()
#: From a design matrix, a linear predictor and a generator, to a model of a response that follows it.
MODELS = {
    "Logit": lambda x, m, rng: sm.Logit(rng.random(len(m)) < expit(m), x),
    "Probit": lambda x, m, rng: sm.Probit(m + rng.standard_normal(len(m)) > 0, x),
    "Poisson": lambda x, m, rng: sm.Poisson(
        rng.poisson((t := rng.uniform(1, 3, len(m))) * np.exp(m)), x, exposure=t
    ),
    "NegativeBinomial": lambda x, m, rng: sm.NegativeBinomial(
        rng.negative_binomial(2, 2 / (2 + np.exp(m))), x
    ),
    "binomial trials": lambda x, m, rng: sm.GLM(
        np.c_[(k := rng.binomial(6, expit(m))), 6 - k], x, sm.families.Binomial()
    ),
    "negative binomial GLM": lambda x, m, rng: sm.GLM(
        rng.negative_binomial(2, 2 / (2 + np.exp(m))), x, sm.families.NegativeBinomial(alpha=0.5)
    ),
    "Gaussian": lambda x, m, rng: sm.GLM(rng.normal(m), x),
    "gamma": lambda x, m, rng: sm.GLM(rng.gamma(3, np.exp(m) / 3), x, sm.families.Gamma(LOG)),
    "inverse Gaussian": lambda x, m, rng: sm.GLM(
        rng.wald(np.exp(m / 2), 8), x, sm.families.InverseGaussian(LOG)
    ),
}


def fitted(name, rng, square=0.0, n=400):
    x = rng.uniform(-2, 2, n)
    return MODELS[name](sm.add_constant(x), 0.5 * x + square * (x**2 - 1), rng).fit(disp=0)


@pytest.mark.parametrize("name", MODELS)
def test_quantile_residuals_are_normal_and_show_an_omitted_square(rng, name):
    model, rows = Generalised(fitted(name, rng, n=2000)), np.arange(2000)
    fit = model._linear, model._dispersion
    residuals = model._quantile_residuals(model.endog, rows, *fit, rng.random(2000))
    assert kstest(residuals, "norm").pvalue > 0.01
    found = residual_test(
        fitted(name, rng, square=0.8 if name in ("Logit", "Probit") else 0.35), **QUICK
    )
    assert found.pvalue == 0.025
    assert found.design.startswith("simulated and refitted")


@pytest.mark.parametrize("name", MODELS)
def test_the_refit_agrees_with_statsmodels(rng, name):
    first = fitted(name, np.random.default_rng(1))
    model, shuffled = Generalised(first), rng.permutation(400)
    response = first.model.endog[np.where(np.arange(400) % 4, np.arange(400), shuffled)]
    (linear,), _ = model._fit(response[None], np.arange(400), model._linear, model._dispersion)
    first.model.endog = response
    second = first.model.fit(disp=0, start_params=first.params)
    assert_allclose(linear - model._offset, first.model.exog @ second.params[:2], atol=2e-3)


@pytest.mark.parametrize("test", ["smi", "hsic", "dcor"])
def test_residuals_of_a_formula_with_missing_rows(rng, test):
    data = pd.DataFrame({"dose": rng.standard_normal(90), "arm": list("abc") * 30})
    data["response"] = (data.dose**2 + rng.standard_normal(90) / 2).where(data.index > 1)
    fit = smf.ols("response ~ dose + arm", data).fit()
    found = residual_test(fit, test=test, strata=data.arm, **QUICK)
    assert found.pvalue < 0.05
    assert (found.nobs, found.n_dropped) == (88, 2)
    assert "refitted" in found.design


def test_weights_that_are_right_leave_nothing_to_find(rng):
    x = rng.uniform(1, 10, 200)
    y, exog = x + x * rng.standard_normal(200), sm.add_constant(x)
    assert residual_test(sm.OLS(y, exog).fit(), **QUICK).pvalue == 0.025
    assert residual_test(sm.WLS(y, exog, x**-2).fit(), **QUICK).pvalue > 0.05


def test_rows_of_no_weight_are_dropped(pair):
    (x, y), kept = pair, pair[0] < 0.5
    exog = sm.add_constant(x)
    found = residual_test(sm.WLS(y, exog, kept * 1.0).fit(), strata=np.arange(200) % 2, **QUICK)
    plain = residual_test(
        sm.OLS(y[kept], exog[kept]).fit(), strata=np.arange(200)[kept] % 2, **QUICK
    )
    assert tuple(found) == pytest.approx(tuple(plain))
    assert (found.nobs, found.n_dropped) == (kept.sum(), 200 - kept.sum())


def test_the_covariance_sets_the_design(pair):
    model, groups = sm.OLS(pair[1], sm.add_constant(pair[0])), np.arange(200) // 7
    clustered = model.fit(cov_type="cluster", cov_kwds={"groups": groups})
    assert "29 whole clusters" in residual_test(clustered, **QUICK).design
    serial = model.fit(cov_type="HAC", cov_kwds={"maxlags": 40})
    for series in None, True:
        found = residual_test(serial, time_series=series, **QUICK)
        assert "time series" in found.design
        assert "over 10 blocks of time" in found.notes[-1]
    short = model.fit(cov_type="HAC", cov_kwds={"maxlags": 7})
    assert "over 25 blocks of time" in residual_test(short, **QUICK).notes[-1]
    crossed = model.fit(cov_type="cluster", cov_kwds={"groups": np.c_[groups, np.arange(200) % 9]})
    with pytest.raises(ValueError, match="clusters="):
        residual_test(crossed)


def test_other_models_are_refused(pair):
    x, y = pair
    exog, counts = np.c_[np.ones(200), x, x**2], np.floor(np.exp(y))
    for model in sm.QuantReg(y, exog).fit(), sm.OLS(y, x), x:
        with pytest.raises(TypeError, match=r"OLS.*Pearson"):
            residual_test(model)
    poisson = sm.GLM(counts, exog, sm.families.Poisson())
    refusals = {
        "fits exactly": sm.OLS(2 * x, x).fit(),
        "fit_regularized": sm.OLS(y, exog).fit_regularized(alpha=0.3, refit=True),
        "penalised": sm.Logit(y > 0, exog).fit_regularized(alpha=3, disp=0),
        "quasi-likelihood": poisson.fit(scale="X2"),
        "weights": sm.GLM(y, exog, freq_weights=1 + np.arange(200) % 2).fit(),
    }
    for message, fit in refusals.items():
        with pytest.raises(ValueError, match=message):
            residual_test(fit)


@pytest.mark.parametrize("name", MODELS)
@pytest.mark.parametrize("design", [{"clusters": np.arange(400) // 9}, {"time_series": True}])
def test_generalised_models_of_dependent_rows_get_the_wild_bootstrap(rng, name, design):
    """The omitted square is one that the test of independent rows always finds."""
    fit = fitted(name, rng, square=0.8 if name in ("Logit", "Probit") else 0.35)
    found = residual_test(fit, **design, **QUICK)
    assert found.pvalue <= 0.05
    assert not found.exact
    assert any("wild bootstrap" in note for note in found.notes)


def panel(rng, n=120):
    """Clusters of four visits, in shuffled rows."""
    subject, visit = np.divmod(np.arange(n), 4)
    x, y = rng.standard_normal((2, n // 4))[:, subject] + rng.standard_normal((2, n)) / 3
    columns = {"x": x, "y": x + y, "subject": subject, "visit": visit, "day": np.arange(n)}
    return pd.DataFrame(columns | {"site": subject % 3}).iloc[rng.permutation(n)]


def on_arrays(data):
    return sm.OLS(data.y.to_numpy(), np.c_[np.ones(len(data)), data.x], missing="drop").fit()


def assert_same(found, expected):
    assert (found.design, found.nobs) == (expected.design, expected.nobs)
    assert tuple(found) == pytest.approx(tuple(expected), rel=1e-4)


LABELS = {
    "clusters": lambda d: {"clusters": d.subject, "time": d.visit},
    "strata": lambda d: {"strata": d.site},
    "crossed strata": lambda d: {"strata": [d.site, d.visit]},
    "time": lambda d: {"time": d.day},
    "arrays": lambda d: {"clusters": d.subject.to_numpy(), "time": list(d.visit)},
}
FITTERS = {
    "arrays": on_arrays,
    "formula": lambda d: smf.ols("y ~ x", d).fit(),
    "dictionary": lambda d: smf.ols("y ~ x", {c: d[c].to_numpy() for c in "xy"}).fit(),
}


@pytest.mark.filterwarnings("ignore:Using dict data structures")
@pytest.mark.parametrize("gaps", [0, 7])
@pytest.mark.parametrize("fitter", FITTERS)
@pytest.mark.parametrize("labels", LABELS)
def test_labels_follow_the_rows_of_the_model(rng, labels, fitter, gaps):
    data = panel(rng)
    data.iloc[:gaps, 1] = np.nan
    tidy = data.dropna().sort_index().reset_index(drop=True)
    expected = residual_test(smf.ols("y ~ x", tidy).fit(), **LABELS[labels](tidy), **QUICK)
    found = residual_test(FITTERS[fitter](data), **LABELS[labels](data), **QUICK)
    assert_same(found, expected)
    assert found.n_dropped == gaps


def test_labels_are_matched_by_index_or_refused(rng):
    data = panel(rng)
    fit, ordered = smf.ols("y ~ x", data).fit(), data.sort_index()
    found = residual_test(fit, strata=[ordered.site, ordered.visit], **QUICK)
    assert_same(found, residual_test(fit, strata=data[["site", "visit"]].to_numpy(), **QUICK))
    with pytest.raises(ValueError, match="index of clusters does not identify"):
        residual_test(fit, clusters=data.subject.set_axis(data.index + 1))
    repeated = data.set_index("visit")
    with pytest.raises(ValueError, match="index of strata does not identify"):
        residual_test(smf.ols("y ~ x", repeated).fit(), strata=repeated.site.sort_index())
    with pytest.raises(ValueError, match="clusters has 119 rows, but the model was given 120"):
        residual_test(on_arrays(data), clusters=data.subject[1:])


def test_an_option_overrides_only_its_own_part_of_the_covariance(rng):
    data = panel(rng).sort_index()
    subject, visit = data.subject.to_numpy(), data.visit.to_numpy()

    def design(cov_type, details, **options):
        fit = smf.ols("y ~ x", data).fit(cov_type=cov_type, cov_kwds=details)
        return residual_test(fit, **options, **QUICK).design

    for series in None, False, True:
        assert "30 whole clusters" in design("cluster", {"groups": subject}, time_series=series)
    assert "15 whole clusters" in design("cluster", {"groups": subject}, clusters=subject // 2)
    for units in {"groups": subject}, {"time": visit}:
        assert "30 whole clusters" in design("hac-panel", units | {"maxlags": 2}, time_series=False)
    assert "independent rows" in design("HAC", {"maxlags": 20}, time_series=False)
    with pytest.raises(ValueError, match="clusters="):
        design("hac-groupsum", {"time": visit, "maxlags": 1}, time_series=False)
    with pytest.raises(ValueError, match="clusters="):
        design("cluster", {"groups": np.c_[subject, visit]}, time_series=False)


def test_fits_that_state_no_law_for_their_response_are_refused(rng):
    exog, weights = sm.add_constant(rng.random(100)), rng.integers(1, 6, 100)
    events, successes = rng.integers(2, size=100), rng.binomial(weights, 0.4)
    binomial, trials = sm.families.Binomial(), np.c_[successes, weights - successes]
    for response in events, trials:
        with pytest.raises(ValueError, match="under these weights"):
            residual_test(sm.GLM(response, exog, binomial, var_weights=weights).fit())
    for model in sm.GLM(events, exog, sm.families.Poisson()), sm.Poisson(events, exog):
        with pytest.raises(ValueError, match="Fit the Binomial family"):
            residual_test(model.fit(cov_type="HC0", disp=0))
    proportions = sm.GLM(successes / weights, exog, binomial, var_weights=weights).fit()
    expected = residual_test(sm.GLM(trials, exog, binomial).fit(), **QUICK)
    assert_same(residual_test(proportions, **QUICK), expected)


@pytest.mark.filterwarnings("ignore")  # statsmodels', of these links' domains
@pytest.mark.parametrize(
    "family", [sm.families.Gamma, lambda: sm.families.Poisson(sm.families.links.Identity())]
)
def test_a_negative_mean_is_refused(rng, family):
    x = rng.uniform(0, 1, 100)
    fit = sm.GLM(1 + rng.poisson(3 + x), sm.add_constant(x), family()).fit()
    assert residual_test(fit, **QUICK).nobs == 100
    fit.params[:] = -1, 2
    with pytest.raises(ValueError, match="means are negative"):
        residual_test(fit)


@pytest.mark.parametrize("model", [sm.OLS, sm.WLS, sm.GLS, sm.GLM, sm.Logit, sm.Poisson])
def test_a_model_without_its_data_is_refused(rng, model):
    fit = model(rng.integers(2, size=50), sm.add_constant(rng.random(50))).fit()
    fit.remove_data()
    for function in residual_test, compare:
        with pytest.raises(ValueError, match="remove_data"):
            function(fit)


def counts(rng, family, fault=None, n=200):
    """A fit to counts with a weak slope. Overdispersed ones have about five times the variance."""
    x = rng.standard_normal(n)
    exog, mean, chance = sm.add_constant(x), np.exp(1.2 + x / 10), expit(x / 10)
    kept = rng.random(n) >= 0.4 * (fault == "excess zeros")
    spread = fault == "overdispersion"
    if family == "binomial":
        chance = rng.beta(1.25 * chance, 1.25 * (1 - chance)) if spread else chance
        successes = rng.binomial(10, chance) * kept
        return sm.GLM(np.c_[successes, 10 - successes], exog, sm.families.Binomial()).fit()
    if family == "Poisson":
        y = rng.negative_binomial(mean / 4, 1 / 5) if spread else rng.poisson(mean)
        return sm.Poisson(y * kept, exog).fit(disp=0)
    size = 0.5 if spread else 5
    y = rng.negative_binomial(size, size / (size + 3 * mean)) * kept
    if family == "free alpha":
        return sm.NegativeBinomial(y, exog).fit(disp=0)
    return sm.GLM(y, exog, sm.families.NegativeBinomial(alpha=0.2)).fit()


FAULTS = "overdispersion", "excess zeros"


@pytest.mark.parametrize(
    ("family", "fault"),
    [(family, fault) for family in ("Poisson", "binomial", "fixed alpha") for fault in FAULTS]
    + [("free alpha", "excess zeros")],
)
def test_a_fault_of_the_counts_is_found_and_named(rng, family, fault):
    for _ in range(3):
        results = compare(counts(rng, family, fault), **QUICK)
        for found in (results[test] for test in results):
            assert found.pvalue == found.components.pvalue[fault] == 0.025
            assert found._findings()[0].startswith(f"Main finding: {fault}")
    assert f"Main finding: {fault}" in str(results["smi"].remove_data().summary())


@pytest.mark.parametrize("test", ["smi", "hsic", "dcor"])
def test_the_checks_serve_the_gamma_method_and_early_stopping(rng, test):
    options = {"test": test, "n_resamples": 199, "rng": 0, "n_jobs": 1}
    wrong, right = counts(rng, "Poisson", "overdispersion"), counts(rng, "Poisson")
    assert residual_test(wrong, method="gamma", **options).pvalue < 1e-4
    assert residual_test(wrong, stop_after=5, **options).pvalue == 0.005
    stopped, whole = residual_test(right, stop_after=5, **options), residual_test(right, **options)
    assert stopped.n_resamples < 199
    assert_allclose(stopped.null_distribution, whole.null_distribution[: stopped.n_resamples], 1e-4)


def test_the_checks_agree_with_statsmodels(rng):
    fit = counts(rng, "Poisson", "excess zeros")
    y, means = fit.model.endog, fit.predict()
    ratio = np.sum(fit.resid_pearson**2) / fit.df_resid
    found = residual_test(fit, estimator="ksg", n_slices=5, **QUICK)
    assert (
        f"ratio is {ratio:.2f}, and {np.sum(y == 0)} counts are 0 where the model expects "
        f"{np.exp(-means).sum():.1f}."
    ) in found.notes[-1]
    assert found.smi < 0.2 < found.statistic


def test_an_omitted_curve_is_not_put_down_to_the_counts(rng):
    (main, *_) = residual_test(fitted("Poisson", rng, square=0.35), **QUICK)._findings()
    assert main.startswith("Main finding")
    assert not any(fault in main for fault in FAULTS)


def two_factors(rng, response):
    exog = np.c_[np.ones(60), rng.integers(2, size=60), rng.integers(3, size=60)]
    return response(exog, exog @ [-0.3, 0.4, 0.2]).fit()


CORRECT = {
    "Poisson": lambda rng: counts(rng, "Poisson", n=60),
    "binomial": lambda rng: counts(rng, "binomial", n=60),
    "discrete logit": lambda rng: two_factors(
        rng, lambda x, m: sm.GLM(rng.random(60) < expit(m), x, sm.families.Binomial())
    ),
    "discrete Poisson": lambda rng: two_factors(
        rng, lambda x, m: sm.GLM(rng.poisson(np.exp(m)), x, sm.families.Poisson())
    ),
    "discrete OLS": lambda rng: two_factors(
        rng, lambda x, m: sm.OLS(x[:, 1] + rng.integers(4, size=60), x)
    ),
}


@pytest.mark.parametrize("model", CORRECT)
def test_correct_models_of_counts_and_of_discrete_data_hold_the_level(rng, model):
    """A true level of 15% would fail this 98 times in 100."""
    trials, options = 200, {"n_resamples": 19, "stop_after": 2, "n_jobs": 1, "rng": rng}
    pvalues = np.array(
        [residual_test(CORRECT[model](rng), **options).pvalue for _ in range(trials)]
    )
    assert 1 <= np.sum(pvalues <= 0.05) <= binom.ppf(0.997, trials, 0.05)


@pytest.mark.parametrize(
    "formula",
    ["y ~ x - 1", "y ~ x", "y ~ 0 + C(site) + x", "y ~ x * C(site)", "np.exp(y) ~ I(x**2)"],
)
def test_a_formula_is_the_model_that_statsmodels_fits(rng, formula):
    data = panel(rng).eval("y = y + 2")
    data.iloc[:3, 0] = np.nan
    found = residual_test(formula, data=data, missing="drop", **QUICK)
    assert_same(found, residual_test(smf.ols(formula, data).fit(), **QUICK))
    assert found.n_dropped == 3
    with pytest.raises(ValueError, match='missing="drop"'):
        residual_test(formula, data=data)


def test_threads_share_no_warning_filter_of_ours(rng, monkeypatch):
    """`catch_warnings` restores the filters of whichever thread entered it last."""
    data, callers, enter = panel(rng), [], warnings.catch_warnings.__enter__

    def recorded(manager):
        callers.append(sys._getframe(1).f_globals["__name__"])
        return enter(manager)

    def run(_):
        return residual_test("y ~ x + C(site)", data=data, **QUICK).pvalue

    monkeypatch.setattr(warnings.catch_warnings, "__enter__", recorded)
    with ThreadPoolExecutor(4) as pool:
        assert set(pool.map(run, range(12))) == {run(0)}
    assert not [name for name in callers if name.startswith("smitest")]
    assert ("ignore", None, Warning, None, 0) not in warnings.filters


#: From a table and its regressors to a model. Only `level` and `rating` have units.
INVARIANT = {
    "OLS": lambda d, x: sm.OLS(d.level, x),
    "OLS of ratings": lambda d, x: sm.OLS(d.rating, x),
    "WLS": lambda d, x: sm.WLS(d.rating, x, d.exposure),
    "logit": lambda d, x: sm.GLM(d.events > 1, x, sm.families.Binomial()),
    "Poisson": lambda d, x: sm.GLM(d.events, x, sm.families.Poisson(), exposure=d.exposure),
    "gamma": lambda d, x: sm.GLM(d.rating, x, sm.families.Gamma(LOG)),
}


@pytest.mark.parametrize("model", INVARIANT)
@settings(max_examples=12)
@given(st.integers(0, 2**32), st.booleans(), st.booleans(), st.sampled_from([40, 160]))
def test_order_and_units_do_not_matter(model, seed, discrete, stratified, n):
    rng = np.random.default_rng(seed)
    x = rng.integers([2, 3, 5], size=(n, 3)) if discrete else rng.standard_normal((n, 3))
    data = pd.DataFrame(x, columns=list("abc")).assign(
        level=lambda d: d.a + rng.integers(80, size=n) / 10,
        rating=rng.integers(1, 6, n),
        events=rng.poisson(1.7, n),
        exposure=rng.integers(1, 3, n),
        site=rng.integers(3, size=n),
    )
    other = data.iloc[rng.permutation(n)].reset_index(drop=True)
    for column in "a", "b", "c", "level", "rating":
        other[column] = other[column] * 10 ** rng.uniform(-2, 2) + 32 * (column == "a")

    def figures(table, columns):
        fit = INVARIANT[model](table, sm.add_constant(table[columns])).fit()
        found = residual_test(fit, strata=table.site if stratified else None, **QUICK)
        weights = found.slices.x_weights.sort_index()
        return [found.statistic, found.pvalue, found.strength, *weights]

    assert_allclose(figures(other, list("cab")), figures(data, list("abc")), rtol=1e-3, atol=1e-3)
