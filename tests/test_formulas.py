import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf

import smitest
from smitest import smi_test

BIRDS = smitest.datasets.penguins()
OPTIONS = {"missing": "drop", "n_resamples": 49, "rng": 0}


def same(a, b):
    assert (a.statistic, a.nobs, a.design) == (pytest.approx(b.statistic), b.nobs, b.design)


@pytest.mark.parametrize("name", ["smi_test", "conditional_smi_test", "hsic_test", "dcor_test"])
def test_a_formula_stands_for_its_columns(name):
    test, formula = getattr(smitest, name), "bill_length_mm + bill_depth_mm ~ body_mass_g | sex"
    found = test(formula, data=BIRDS, strata="species", **OPTIONS)
    given = {"z" if name.startswith("cond") else "given": BIRDS.sex}
    same(
        found, test(BIRDS.body_mass_g, BIRDS.iloc[:, 2:4], strata=BIRDS.species, **given, **OPTIONS)
    )
    assert found.data.variables["y"] == ("bill_length_mm", "bill_depth_mm")


def test_transforms_labels_and_the_callers_names():
    def halve(values):
        return values / 2

    data, mass = BIRDS.rename(columns={"body_mass_g": "mass (g)"}), BIRDS.body_mass_g
    formula = "np.log(`mass (g)`) ~ C(year) + center(halve(bill_depth_mm)) + bill_depth_mm:year"
    x = pd.DataFrame(
        {
            "a": data.year.astype("category"),
            "b": data.bill_depth_mm,
            "c": data.bill_depth_mm * data.year,
        }
    )
    same(smi_test(formula, data=data, **OPTIONS), smi_test(x, np.log(mass), **OPTIONS))
    by_name = smi_test(
        ["year", "sex"], "mass (g)", data=data, strata=["island", "species"], **OPTIONS
    )
    same(
        by_name,
        smi_test(data[["year", "sex"]], mass, strata=data[["island", "species"]], **OPTIONS),
    )
    numbers = BIRDS.iloc[:, 2:4].dropna()
    polar = smi_test("bill_depth_mm ~ .", data=pl.DataFrame(numbers.to_dict("list")), **OPTIONS)
    same(polar, smi_test(numbers.iloc[:, 0], numbers.iloc[:, 1], **OPTIONS))


def test_the_other_calls_take_formulas():
    found = smitest.screen("body_mass_g ~ . - island | sex", data=BIRDS, strata="species", rng=0)
    assert list(found.summary_frame().index) == [*BIRDS.columns[2:5], "year"]
    assert len(smitest.screen("sex + year + island", data=BIRDS, rng=0).summary_frame()) == 3
    assert smitest.compare("sex ~ body_mass_g", BIRDS, **OPTIONS).nobs == 333
    formula = "body_mass_g ~ flipper_length_mm"
    by_fit = smitest.residual_test(
        smf.ols(formula, BIRDS).fit(), data=BIRDS, strata="island", **OPTIONS
    )
    same(smitest.residual_test(formula, data=BIRDS, strata="island", **OPTIONS), by_fit)
    x, noise = np.random.default_rng(0).standard_normal((2, 201))
    data = pd.DataFrame({"x": x[1:], "y": x[:-1] + noise[1:], "day": range(200)}).sample(
        frac=1, random_state=0
    )
    assert smitest.granger_test("y ~ x", data=data, time="day", rng=0).pvalue == 0.001


@pytest.mark.parametrize(
    ("formula", "options", "message"),
    [
        ("sex ~ bill_lenght_mm", {}, "no column 'bill_lenght_mm'. Did you mean 'bill_length_mm'"),
        ("sex ~ np.log(body_mass)", {}, "Did you mean 'body_mass_g'"),
        ("sex ~ year", {"strata": "Species"}, "Did you mean 'species'"),
        ("sex ~ (year", {}, "cannot be read"),
        ("sex ~ year | island | species", {}, "one bar at most"),
        ("sex ~ year + sex", {}, "'sex' is in two parts"),
        ("sex ~ 1", {}, "no column for x"),
        ("sex ~ np.sqrt(year - 2008)", {}, "undefined in 110 row"),
        ("sex ~ lgo(year)", {}, "lgo"),
        ("sex + year", {}, "Both x and y"),
        ("sex ~ year | island", {"given": "species"}, "not both"),
        ("sex ~ year", {"data": None}, "data="),
        ("sex ~ year", {"missing": "raise"}, "11 in column 'sex'"),
    ],
)
def test_errors_name_the_cause(formula, options, message):
    with pytest.raises((TypeError, ValueError), match=message):
        smi_test(formula, **{"data": BIRDS, "missing": "drop"} | options)


def test_a_formula_with_no_left_side_takes_covariates():
    found = smitest.mutual_independence_test("sex + year + island | species", data=BIRDS, **OPTIONS)
    assert found.design == "within 3 values of z"
