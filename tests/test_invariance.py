"""A result depends on the data, the design and `rng`, and on nothing else.

To cover a new function or design, add a line to `CALLS` or `DESIGNS`.
"""

from unittest.mock import patch

import numpy as np
import pandas as pd
import pytest
from hypothesis import Phase, given, settings
from hypothesis import strategies as st
from sklearn.neighbors import KNeighborsRegressor

import smitest
from smitest.runtime import caches

QUICK = {"n_resamples": 39, "rng": 0}
LAWS = {
    "continuous": lambda values: values,
    "skewed": np.exp,
    "rounded": lambda values: np.round(10 * values),
    "discrete": lambda values: np.round(values).clip(-1, 2),
}


def table(rng, n, widths, law):
    """x, y and z, with a weak link, and the labels of every design."""
    z, shared = rng.standard_normal((n, 3)), rng.standard_normal((n, 1))
    sides = [rng.standard_normal((n, d)) + 0.4 * shared + 0.5 * np.sin(z[:, :1]) for d in widths]
    columns = {
        f"{role}{j}": column
        for role, values in zip("xyz", [*map(LAWS[law], sides), z], strict=True)
        for j, column in enumerate(values.T)
    }
    subject, visit = np.divmod(np.arange(n), 4)
    labels = {"site": subject % 3, "subject": subject, "visit": visit, "day": np.arange(n)}
    labels |= {"ward": rng.integers(n // 5, size=n), "arm": rng.choice(list("abc"), n)}
    return pd.DataFrame(columns | labels | {"diet": rng.choice(list("uvw"), n)})


def side(data, role):
    return data.filter(regex=rf"^{role}\d")


DESIGNS = {
    "none": lambda d: {},
    "strata": lambda d: {"strata": d.site},
    "discrete covariates": lambda d: {"given": d[["visit", "diet"]]},
    "covariates": lambda d: {"given": side(d, "z")},
    "strata and covariates": lambda d: {"strata": d.site, "given": side(d, "z")},
    "regressor": lambda d: {"given": side(d, "z"), "regressor": KNeighborsRegressor(5)},
    "equal clusters": lambda d: {"clusters": d.subject},
    "unequal clusters": lambda d: {"clusters": d.ward},
    "visits": lambda d: {"clusters": d.subject, "time": d.visit},
    "unequal clusters with occasions": lambda d: {"clusters": d.ward, "time": d.visit},
    "series": lambda d: {"time": d.day},
    "series and covariates": lambda d: {"time": d.day, "given": side(d, "z")},
    "lags": lambda d: {"time": d.day, "lags": 1},
    "panel": lambda d: {"time": d.day // 12 * 4 + d.visit, "strata": d.site},
}


def of_test(result, x="x", y="y"):
    slices = result.slices
    return {
        "statistic": result.statistic,
        "pvalue": result.pvalue,
        "strength": result.strength,
        "smi": result.smi or 0,
        "nobs": result.nobs,
        **slices.x_weights.to_dict(),
        **slices.y_weights.to_dict(),
    }


def of_screen(x, y, **options):
    """Its p-values may move within their Monte Carlo error."""
    frame = smitest.screen(x, y, **options).summary_frame()
    names = [str(sorted(key)) if isinstance(key, tuple) else key for key in frame.index]
    return {
        (name, figure): value
        for figure in ("statistic", "strength")
        for name, value in zip(names, frame[figure], strict=True)
    }


def of_groups(data, **options):
    result = smitest.ksample_test(side(data, "x"), data.arm, **options)
    return of_test(result) | result.pairwise["pvalue"].to_dict()


def of_blocks(data, x, y, **options):
    result = smitest.mutual_independence_test(
        {x: side(data, x), "arm": data.arm, y: side(data, y)}, **options
    )
    subsets = {frozenset(s.blocks): s.pvalue for s in result.subsets.itertuples()}
    return subsets | {"pvalue": result.pvalue, "strength": result.strength}


def of_features(x, y):
    found = smitest.max_smi(x, y, rng=0)
    sizes = found.summary_frame().droplevel(0)["feature 1"] * pd.concat([x, y], axis=1).std()
    weights = {
        name: abs(sizes[name]) / sizes[own.columns].abs().sum() for own in (x, y) for name in own
    }
    return weights | {"estimate": found.estimate, "held out": found.held_out_estimate}


def symmetric(test, describe=of_test, **own):
    return lambda d, x, y, options: describe(test(side(d, x), side(d, y), **options | own))


def estimate(measure):
    return lambda d, x, y, _: {
        "estimate": measure(
            d, side(d, x), side(d, y), n_slices=20, standardize=True, rng=0
        ).estimate
    }


#: From the table, the roles of its two sides and the options, to the figures that must not move.
CALLS = {
    "smi_test": symmetric(smitest.smi_test),
    "gamma": symmetric(smitest.smi_test, method="gamma", n_resamples=49),
    "ksg": symmetric(smitest.smi_test, estimator="ksg", n_slices=5),
    "hsic_test": symmetric(smitest.hsic_test, standardize=True),
    "dcor_test": symmetric(smitest.dcor_test, standardize=True),
    "compare": symmetric(smitest.compare, lambda found: {t: found[t].statistic for t in found}),
    "ksample_test": lambda d, x, y, options: of_groups(d, **options),
    "mutual_independence_test": lambda d, x, y, options: of_blocks(d, x, y, **options),
    "screen": lambda d, x, y, options: of_screen(side(d, "x"), side(d, "y"), **options),
    "screen of pairs": lambda d, x, y, options: of_screen(side(d, "[xy]"), None, **options),
}
UNDESIGNED = {
    "granger_test": lambda d, x, y, _: of_test(
        smitest.granger_test(side(d, "x"), side(d, "y"), time=d.day, lags=1, **QUICK)
    ),
    "smi": estimate(lambda d, x, y, **own: smitest.smi(x, y, **own)),
    "conditional_smi": estimate(
        lambda d, x, y, **own: smitest.conditional_smi(x, y, side(d, "z"), **own)
    ),
    "joint_smi": estimate(lambda d, x, y, **own: smitest.joint_smi([x, side(d, "z")], [y], **own)),
    "sliced_entropy": estimate(
        lambda d, x, y, **own: smitest.sliced_entropy(side(d, "z"), given=side(d, "x"), **own)
    ),
    "max_smi": lambda d, x, y, _: of_features(side(d, x), side(d, y)),
}
CASES = [(call, design) for call in CALLS for design in DESIGNS]
CASES.remove(("mutual_independence_test", "lags"))
CASES += [(call, "none") for call in UNDESIGNED]


def disguised(data, rng):
    """In another order of rows and of columns, in other units, and with other labels."""
    data = data.iloc[rng.permutation(len(data)), rng.permutation(data.shape[1])].copy()
    measured = side(data, "[xyz]").columns
    data[measured] = data[measured] * rng.choice([0.1, 2.54, 1000], len(measured)) + 32
    labels = ["site", "subject", "ward"]
    data[labels] = data[labels].max() - data[labels]
    return data


@pytest.mark.parametrize(("call", "design"), CASES)
@settings(max_examples=3, phases=[Phase.generate])
@given(
    seed=st.integers(0, 2**32),
    n=st.sampled_from([60, 168]),
    widths=st.sampled_from([(1, 1), (3, 3), (1, 2)]),
    law=st.sampled_from(list(LAWS)),
)
def test_the_same_data_give_the_same_answer(call, design, seed, n, widths, law):
    assert_invariant(call, design, seed, n, widths, law)


@pytest.mark.parametrize(
    ("call", "design", "seed", "n", "widths"),
    [
        ("smi_test", "strata", 750, 168, (1, 1)),
        ("screen of pairs", "regressor", 221860, 60, (3, 3)),
        ("ksg", "strata", 2201, 60, (3, 3)),
        ("ksg", "unequal clusters with occasions", 5646772, 60, (3, 3)),
    ],
)
def test_coincidences_among_four_levels_do_not_matter(call, design, seed, n, widths):
    assert_invariant(call, design, seed, n, widths, "discrete")


def assert_invariant(call, design, seed, n, widths, law):
    rng, figures = np.random.default_rng(seed), (CALLS | UNDESIGNED)[call]
    data = table(rng, n, widths, law)
    expected = figures(data, "x", "y", DESIGNS[design](data) | QUICK)
    other = disguised(data, rng)
    if call == "joint_smi":
        found = figures(other, "x", "y", {})
    else:
        found = figures(other, "y", "x", DESIGNS[design](other) | QUICK)
    tolerance = 1e-3 if call == "max_smi" else 2e-4  # its climb in float32 compounds the rounding
    if "given" in DESIGNS[design](data):  # the kernels of covariates are in float32 too
        tolerance = 0.02
        if "pvalue" in expected and call != "gamma":
            one_resample = 1.001 / (1 + QUICK["n_resamples"])
            assert found.pop("pvalue") == pytest.approx(expected.pop("pvalue"), abs=one_resample)
    assert found == pytest.approx(expected, abs=tolerance, nan_ok=True)


def test_other_calls_leave_a_result_as_it_was(rng):
    x, y = rng.standard_normal((2, 150))
    with patch.dict(caches._kept, clear=True), patch.object(caches, "_total", 0):
        first = of_test(smitest.smi_test(x, y, **QUICK))
        smitest.screen(rng.standard_normal((150, 9)), y, rng=1).summary()
        smitest.smi_test(np.exp(x), y, n_neighbors=5, rng=2).summary()
        assert of_test(smitest.smi_test(x, y, **QUICK)) == first


@pytest.mark.parametrize("estimator", ["adaptive", "ksg"])
@pytest.mark.parametrize("levels", [2, 5, 40])
def test_the_level_is_exact_where_the_margins_are_fixed_and_tied(rng, estimator, levels):
    """Two levels of 20 rows each make only a handful of tables, so no chance averages out."""
    column = np.arange(40 if levels < 40 else 120) % levels
    options = {"estimator": estimator, "n_resamples": 19, "stop_after": 2, "n_slices": 2}
    pvalues = np.array([
        smitest.smi_test(column, rng.permutation(column), **options, rng=rng).pvalue
        for _ in range(400)
    ])  # fmt: skip
    assert np.mean(pvalues <= 0.05) <= 0.08


@pytest.mark.parametrize("unit", [1, 0.1, 1 / 60])
@pytest.mark.parametrize("top", [100, 10_000])
def test_copies_count_once_in_any_unit(rng, unit, top):
    x, y = np.unique(rng.integers(top, size=(2, 60)), axis=1)
    found = smitest.smi_test(x.repeat(3) * unit, y.repeat(3) * unit, **QUICK)
    assert tuple(found) == pytest.approx(tuple(smitest.smi_test(x, y, **QUICK)))
    assert (found.nobs, found.n_dropped) == (len(x), 0)


def test_copies_beside_a_label_count_once(rng):
    x, label = rng.standard_normal(50), np.arange(50) % 2
    assert smitest.ksample_test(x.repeat(2), label.repeat(2), **QUICK).nobs == 50


@pytest.mark.parametrize("unit", [1, 1 / 60])
def test_rows_that_merely_tie_are_kept(rng, unit):
    arm = np.arange(40) % 2
    for _ in range(40):
        grid, (a, b) = rng.integers(-10, 11, 200), rng.integers(5, size=(2, 200))
        for x, y in (
            (arm, rng.binomial(60, 0.35 + 0.3 * arm)),
            (grid, grid**2),
            (grid, grid + (rng.random(200) < 0.05)),
            (grid, grid > 3),
            (np.c_[a, b], (a + b) % 2),
            (rng.poisson(30, 200), rng.random(200) < 0.03 + (np.arange(200) == 0)),
        ):
            assert smitest.dcor_test(x * unit, y * unit, n_resamples=1).nobs == len(x)


DAYS = pd.date_range("2020-01-01", periods=120)


@pytest.mark.parametrize(
    "index", [DAYS.date, DAYS.strftime("%Y-%m-%d"), DAYS.to_period(), pd.CategoricalIndex(DAYS)]
)
def test_dates_in_any_form_make_a_series(rng, index):
    walks = pd.DataFrame(rng.standard_normal((120, 2)).cumsum(axis=0))
    expected = smitest.smi_test(walks[1].set_axis(DAYS), walks[0].set_axis(DAYS), **QUICK)
    shuffled = walks.set_axis(index).sample(frac=1, random_state=0)
    found = smitest.smi_test(shuffled[1], shuffled[0], **QUICK)
    assert (tuple(found), found.design) == (tuple(expected), expected.design)
    assert found.design.startswith("time series")


@pytest.mark.parametrize(
    ("index", "message"),
    [
        (DAYS.strftime("%d/%m/%Y"), "dates as text"),
        (DAYS.strftime("%b %d, %Y"), "dates as text"),
        (DAYS.where(np.arange(120) != 5), "1 of them are missing"),
    ],
)
def test_dates_that_cannot_be_read_are_named(rng, index, message):
    x, y = (pd.Series(rng.standard_normal(120), index) for _ in "xy")
    with pytest.raises(ValueError, match=message):
        smitest.smi_test(x, y)
    assert smitest.smi_test(x, y, time_series=False, **QUICK).exact
