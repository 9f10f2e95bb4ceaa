"""Which fitted models are tested, and how. Their levels are in test_level.py."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose
from scipy.special import expit
from scipy.stats import kstest

from smitest import residual_test
from smitest.designs.models.generalised import Generalised

QUICK = {"n_resamples": 39, "rng": 0}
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
    assert kstest(Generalised(fitted(name, rng, n=2000)).residuals, "norm").pvalue > 0.01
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
    assert "blocks of 41 rows" in residual_test(serial, **QUICK).design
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
    with pytest.raises(ValueError, match="independent responses"):
        residual_test(poisson.fit(), clusters=np.arange(200) // 10)
