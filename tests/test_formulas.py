import io

import numpy as np
import pandas as pd
import polars as pl
import pytest
import statsmodels.formula.api as smf
from numpy.testing import assert_allclose, assert_array_equal
from scipy import stats  # noqa: F401, as a formula calls it

import smitest
from smitest import smi_test
from smitest.inputs.formulas import model_matrices, read_names, read_sides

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


def sides(formula, data, **options):
    x, y, rest = read_sides(formula, None, {"data": data, **options}, ("strata", "clusters"), False)
    return y, x, rest.get("given")


def x_of(term, data):
    return sides(f"y ~ {term}", data)[1]


@pytest.fixture
def d(rng):
    frame = pd.DataFrame(rng.standard_normal((60, 4)), columns=["y", "a", "z", "leak"])
    frame["wage"], frame["age"] = rng.uniform(1, 9, (2, 60))
    frame.loc[[3, 7, 20], "age"] = np.nan
    frame["site"], frame["sex"] = np.arange(60) % 3, np.arange(60) // 30
    return frame.sample(frac=1, random_state=0)


@pytest.mark.parametrize(
    ("term", "expected"),
    [
        ("np.log(wage)", lambda d: np.log(d.wage)),
        ("age.fillna(0)", lambda d: d.age.fillna(0)),
        ("age.isna()", lambda d: d.age.isna()),
        ("center(age)", lambda d: d.age - d.age.mean()),
        ("scale(age)", lambda d: (d.age - d.age.mean()) / d.age.std()),
        ("center(age.fillna(a))", lambda d: d.age.fillna(d.a) - d.age.fillna(d.a).mean()),
        ("center(lag(age))", lambda d: d.age.shift() - d.age.shift().mean()),
        ("lag(age)", lambda d: d.age.shift()),
        ("stats.rankdata(age)", lambda d: d.age.rank()),
        ("np.asarray_chkfinite(age)", lambda d: d.age),
        ("abs(a)", lambda d: d.a.abs()),
        ("a.map(lambda v: 2 * v)", lambda d: 2 * d.a),
        ("2:a", lambda d: 2 * d.a),
        ("standardize(0 * age + 4)", lambda d: 0 * d.age),
        ("I(Q('wage') + 1)", lambda d: d.wage + 1),
    ],
)
def test_a_term_has_its_own_values_and_gaps(d, term, expected):
    x = x_of(term, d)
    assert x.index.equals(d.index)
    assert_allclose(x.to_numpy(float), expected(d).to_numpy(float)[:, None])


@pytest.mark.parametrize(
    "term", ["bs(age, df=4)", "cr(age, df=3)", "poly(age, 2)", "C(site):age", "C(age // 3, Sum)"]
)
@pytest.mark.parametrize("dtype", [float, "Float64"])
def test_a_term_of_several_columns_is_missing_where_its_input_is(d, term, dtype):
    x = x_of(term, d.astype({"age": dtype}))
    assert x.shape[1] > 1
    assert x.isna().any(axis=1).equals(d.age.isna())
    assert_allclose(x.dropna(), x_of(term, d.dropna()), atol=1e-12)


def test_gaps_in_an_unused_column_drop_no_row(d):
    assert smi_test("y ~ np.log(wage)", data=d, n_resamples=9).nobs == 60


def test_a_standardised_constant_is_ignored(d):
    found = smi_test("y ~ a + standardize(c)", data=d.assign(c=2.0), n_resamples=9)
    assert found.data.ignored == ("standardize(c)",)


def test_small_integers_do_not_wrap_around(d):
    small = d.assign(k=np.arange(100, 160, dtype=np.uint8))
    assert_array_equal(
        x_of("I(k**2) + k:site", small).T, [np.arange(100, 160) ** 2, 1.0 * small.k * d.site]
    )


@pytest.mark.parametrize(
    "name", ["Sepal.Length", "a b", "class", "p", "2021", 2021, "C", "exp", "it's (g", "\xb5g", "."]
)
def test_any_name_works_in_backticks(d, name):
    data = d[["y", "z"]].assign(a_b=1.0)
    data[name] = d.a
    state = np.random.get_state()[1:3]  # noqa: NPY002
    x = x_of(f"np.exp(`{name}` + `{name}`) + `{name}`:z", data)
    assert_allclose(x.T, [np.exp(2 * d.a), d.a * d.z])
    assert list(x) == [f"np.exp(`{name}` + `{name}`)", f"{name}:z"]
    assert list(x_of(".", data)) == ["z", "a_b", name]
    assert list(x_of(f". - `{name}`", data)) == ["z", "a_b"]
    assert list(sides(f"np.exp(`{name}`) ~ .", data)[1]) == ["y", "z", "a_b"]
    np.testing.assert_equal(np.random.get_state()[1:3], state)  # noqa: NPY002


def test_a_column_or_variable_does_not_hide_a_transform(d):
    scale = 3
    x = sides("y ~ C(site) + scale(a)", d.assign(C=1))[1]
    assert (x.site.nunique(), x["scale(a)"].std()) == (3, pytest.approx(1))
    x = read_sides("y ~ scale(a) + I(scale * a)", d, {}, ())[0]
    assert_allclose(x.std(), [1, scale * d.a.std()])


@pytest.mark.parametrize(
    ("formula", "options", "expected"),
    [
        ("scale(y) ~ .", {}, ("scale(y)", "a z leak")),
        ("y ~ . | bs(z, df=4)", {}, ("y", "a leak")),
        ("y ~ . | I(np.exp(z).clip(a))", {}, ("y", "leak")),
        ("I(np.exp(y).clip(z)) ~ .", {}, ("I(np.exp(y).clip(z))", "a leak")),
        ("y~.-leak", {}, ("y", "a z")),
        ("y ~ . - Q('leak')", {}, ("y", "a z")),
        ("y ~ . + a:z", {}, ("y", "a z leak a:z")),
        ("y ~ .", {"strata": "a:z"}, ("y", "leak")),
        ("y ~ .", {"given": ["z"], "time": "a"}, ("y", "leak")),
        (". ~ center(a) | z", {}, ("y leak", "center(a)")),
    ],
)
def test_the_dot_leaves_out_what_is_used_elsewhere(d, formula, options, expected):
    y, x, _ = sides(formula, d[["y", "a", "z", "leak"]], **options)
    assert (" ".join(y), " ".join(x)) == expected


def test_the_dot_as_covariates_and_beside_the_callers_frame(d):
    data = d[["y", "a", "z", "leak"]]
    assert list(sides("scale(y) ~ scale(a) | .", data)[2]) == ["z", "leak"]
    assert list(read_sides("np.exp(data.y) ~ .", data, {}, ())[0]) == ["a", "z", "leak"]


def test_a_dot_takes_wide_data_in_one_piece(rng, monkeypatch):
    wide = pd.DataFrame(rng.standard_normal((20, 10_000))).add_prefix("c")
    pieces, concat = [], pd.concat
    monkeypatch.setattr(pd, "concat", lambda f, **kw: pieces.append(len(f)) or concat(f, **kw))
    assert sides("c0 ~ .", wide)[1].equals(wide.iloc[:, 1:])
    assert max(pieces) == 1


@pytest.mark.parametrize(
    "term", ["np.log(w)", "center(w)", "I(a * w)", "bs(held['w'], df=4)", "center(other.wage)"]
)
def test_the_callers_series_is_never_paired_by_position(d, term):
    other, w = d, d.wage
    held = {"w": w}  # noqa: F841
    assert len(read_sides(f"y ~ {term}", other, {}, ())[0].dropna()) == 60
    with pytest.raises(ValueError, match=r"indexes of data and .* different order"):
        smi_test(f"y ~ {term}", data=d.sort_values("y"))
    with pytest.raises(ValueError, match=r"indexes of data and .* differ|each of the 50 rows"):
        smi_test(f"y ~ {term}", data=d.iloc[:50])


def test_the_callers_arrays_and_tables_are_used(d):
    w, means = d.age.to_numpy(), d.groupby("site").a.mean()
    x = read_sides("y ~ np.log(w) + site.map(means)", d, {}, ())[0]
    assert_allclose(x.T, [np.log(w), means[d.site]])


@pytest.mark.parametrize("option", ["strata", "clusters"])
@pytest.mark.parametrize("names", ["site:sex", "site + sex", "site*sex", "`site` : sex"])
def test_named_labels_are_crossed(d, option, names):
    rest = read_names({"data": d, option: names}, [option])[1]
    assert rest[option].equals(d[["site", "sex"]])


@pytest.mark.parametrize(
    "groups", ["site:sex", "site * sex", "C(site):C(sex)", "site / I(sex > 0)"]
)
def test_integer_codes_are_crossed_and_not_multiplied(d, groups):
    found = smitest.ksample_test(f"y ~ {groups}", data=d, n_resamples=9)
    assert len(found.groups) == 6
    assert found.statistic == smitest.ksample_test(d.y, d[["site", "sex"]], n_resamples=9).statistic


def test_crossed_strata_reach_the_design(d):
    assert "6 strata" in smi_test("y ~ a", data=d, strata="site:sex", n_resamples=9).design


@pytest.mark.parametrize("argument", ["x", "y", "strata", "clusters", "given", "time"])
@pytest.mark.parametrize("text", ["spy(a)", "z + spy(a)", "y ~ spy(a)", ["z", "spy(a)"]])
def test_a_name_is_never_run(d, argument, text):
    calls = []

    def spy(values):
        calls.append(values)
        return values

    with pytest.raises(ValueError, match="data has no column"):
        smi_test(**{"x": "a", "y": "y", "data": d} | {argument: text})
    assert not calls


@pytest.mark.parametrize(
    ("formula", "message"),
    [
        ("y ~ . - Leak", "no column 'Leak'. Did you mean 'leak'"),
        ("y ~ a | z - Leak", "no column 'Leak'"),
        ("y ~ . - C(leak)", "removes nothing"),
        ("y ~ . | .", "Only one part"),
        ("y ~ a z", "Missing operator between `a` and `z`"),
        ("y ~ 2021", "backticks"),
        ("y ~ np.log(a +)", "cannot be read"),
        ("y ~ np.log(`wa ge`)", "no column 'wa ge'"),
        ("y ~ I(a ** 0.5)", "undefined in"),
        ("y ~ a.mean()", "a value for each of the 60 rows"),
        ("y ~ np.log(site)", "infinite values"),
        ("y ~ a:text", "differ only in case"),
        ("y ~ text.str.strip()", "differ only in case"),
        ("y ~ twice", "2 columns named 'twice'"),
    ],
)
def test_a_faulty_formula_is_refused(d, formula, message):
    twice = pd.concat([d.a.rename("twice")] * 2, axis=1)
    data = pd.concat([d.assign(text=["u", "U"] * 30), twice], axis=1)
    with pytest.raises(ValueError, match=message):
        smi_test(formula, data=data)


@pytest.mark.parametrize("separator", [";", "\t"])
def test_an_unknown_column_shows_those_that_there_are(separator):
    one = pd.read_csv(io.StringIO(BIRDS.iloc[:9, :3].to_csv(sep=separator, index=False)))
    with pytest.raises(ValueError, match=r"no column 'species'.*only column is 'species.*sep="):
        smi_test("species ~ island", data=one)
    with pytest.raises(ValueError, match="Its columns are 'species', 'island', "):
        smi_test("sex ~ weight", data=BIRDS)


def test_a_model_has_an_intercept_only_if_its_formula_does(d):
    assert list(model_matrices("y ~ a - 1", d)[1]) == ["a"]
    endog, exog = model_matrices("y ~ age + C(sex)", d)
    assert endog.equals(d[["y"]])
    assert exog.isna().sum().to_dict() == {"Intercept": 0, "C(sex)[T.1]": 0, "age": 3}
    columns, _ = read_names({"data": d[["y", "a", "site"]], "strata": "site"}, ["strata"])
    assert list(model_matrices("y ~ .", columns)[1]) == ["Intercept", "a"]
    for formula in "y + z ~ a", "a + z", "y ~ a | z":
        with pytest.raises((TypeError, ValueError), match="formula of a model"):
            model_matrices(formula, d)


@pytest.mark.filterwarnings("error")
def test_a_model_takes_booleans_with_gaps_as_categories(d):
    flag = (d.a > 0).astype("boolean").mask(d.age.isna())
    exog = model_matrices("y ~ flag - 1", d.assign(flag=flag))[1]
    assert list(exog) == ["flag[False]", "flag[True]"]
    assert_array_equal(exog["flag[True]"], flag.to_numpy(float, na_value=np.nan))
