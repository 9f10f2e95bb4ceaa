"""What each design resamples, finds and refuses. Their levels are in test_level.py."""

import numpy as np
import pandas as pd
import pytest
import statsmodels.api as sm
import statsmodels.formula.api as smf
from numpy.testing import assert_array_equal
from scipy.signal import lfilter

import smitest
from smitest import compare, conditional_smi_test, dcor_test, residual_test, smi_test
from smitest.designs.clusters import WholeClusters, pool_clusters
from smitest.designs.series import CircularBlocks, block_length
from smitest.resampling.schemes import WithinGroups

QUICK = {"n_resamples": 99, "rng": 0}


def test_strata_keep_rows_in_their_group_and_reach_every_arrangement(rng):
    groups = np.array([0, 1, 0, 2, 1, 0])
    orders = WithinGroups(groups, 6).draw(rng, 6000)
    assert (groups[orders] == groups).all()
    _, counts = np.unique(orders, axis=0, return_counts=True)
    assert len(counts) == 12
    assert counts.min() > 420


def test_clusters_move_whole_and_in_order(rng):
    labels = rng.permutation(np.repeat(range(12), [2, 2, 3, 3, 3, 3, 9, 9, 10, 10, 11, 12]))
    pools, kept = pool_clusters(labels, None)
    assert kept.mean() > 0.85
    labels = labels[kept]
    for order in WholeClusters(labels, pools).draw(rng, 20):
        assert_array_equal(np.sort(order), np.arange(len(labels)))
        for cluster in range(12):
            taken = order[labels == cluster]
            assert_array_equal(taken, np.flatnonzero(labels == labels[taken[0]]))


def test_blocks_keep_neighbours_together(rng):
    orders = CircularBlocks(None, 103, 20).draw(rng, 50)
    assert (np.sort(orders) == np.arange(103)).all()
    assert (np.count_nonzero(np.diff(orders) % 103 != 1, axis=1) <= 4).all()


def test_blocks_grow_with_the_autocorrelation(rng):
    noise = rng.standard_normal((2, 2000, 1))
    lengths = [
        block_length(*lfilter([1], [1, -phi], noise, axis=1), None, 0) for phi in (0, 0.7, 0.9)
    ]
    assert lengths[0] < lengths[1] < lengths[2]


def test_every_test_sees_through_simpsons_paradox():
    birds = smitest.datasets.penguins()
    found = compare(
        birds.bill_length_mm, birds.bill_depth_mm, strata=birds.species, missing="drop", rng=0
    )
    assert found.summary_frame()["pvalue"].max() < 0.05
    assert "within 3 strata" in str(found.summary())


def test_strata_from_several_columns(pair):
    labels = pd.DataFrame({"site": list("ab") * 100, "year": np.arange(200) // 100})
    for strata in labels, [labels.site, labels.year]:
        assert smi_test(*pair, strata=strata, **QUICK).design == "within 4 strata"


def test_unequal_clusters_find_an_effect_and_report_the_rows_set_aside(pair, rng):
    found = smi_test(*pair, clusters=rng.integers(20, size=200), **QUICK)
    assert found.pvalue == 0.01
    assert f"set aside {200 - found.nobs} of 200 rows" in found.notes[0]


@pytest.mark.parametrize("test", [smi_test, dcor_test])
def test_the_lag_is_found(rng, test):
    x, noise = lfilter([1], [1, -0.5], rng.standard_normal((2, 203)))
    found = test(x[3:], x[1:-2] + noise[3:], time_series=True, lags=4, rng=0)
    assert list(found.lags.index) == list(range(-4, 5))
    assert found.lags["statistic"].idxmax() == 2
    assert found.pvalue == found.lags["pvalue"].min() < 0.01
    assert found.lags.loc[-4, "pvalue"] > 0.05


def test_trending_series_are_flagged(rng):
    with pytest.warns(UserWarning, match="stationary"):
        smi_test(*(rng.standard_normal((2, 200)) + 0.3).cumsum(axis=1), time_series=True, **QUICK)


def test_conditioning_uses_all_of_z(rng):
    z, (a, b) = rng.standard_normal((300, 3)), rng.standard_normal((2, 300))
    common = np.sin(2 * z[:, 0]) + z[:, 1] ** 2 + z[:, 2]
    found = conditional_smi_test(common + a, common + b, z, **QUICK)
    assert found.pvalue > 0.05
    assert not found.exact
    assert "approximate" in str(found.summary())
    assert conditional_smi_test(common + a, common + b + a**2, z, **QUICK).pvalue == 0.01


def test_a_discrete_z_is_exact(pair):
    assert conditional_smi_test(*pair, list("abcd") * 50, **QUICK).exact


def test_a_function_of_z_has_nothing_left(pair):
    z, y = pair
    with pytest.warns(UserWarning, match="x is constant given z"):
        assert conditional_smi_test(2 * z + 1, y, z).pvalue == 1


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
    assert residual_test(sm.OLS(y, exog).fit(), **QUICK).pvalue == 0.01
    assert residual_test(sm.WLS(y, exog, x**-2).fit(), **QUICK).pvalue > 0.05


def test_other_models_are_refused(pair):
    x, y = pair
    for model in sm.Logit(y > 0, x).fit(disp=0), sm.OLS(y, x), x:
        with pytest.raises(TypeError, match="OLS"):
            residual_test(model)
    with pytest.raises(ValueError, match="fits exactly"):
        residual_test(sm.OLS(2 * x, x).fit())


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strata": [0, 1] * 50}, r"strata has shape \(100, 1\)"),
        ({"clusters": [None, *range(199)]}, "clusters has missing"),
        ({"strata": range(200)}, "nothing to permute"),
        ({"strata": "species"}, "not a column name"),
        ({"clusters": np.arange(200) % 4}, "too few clusters"),
        ({"clusters": np.arange(200) // 10, "strata": np.arange(200) % 2}, "more than one stratum"),
        ({"lags": 2}, "time_series=True"),
        ({"lags": 80, "time_series": True}, "quarter"),
        ({"given": np.arange(200.0), "time_series": True}, "independent rows"),
    ],
)
def test_faulty_designs(pair, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        smi_test(*pair, **options)


def test_a_time_series_must_be_in_order(pair):
    x, y = (pd.Series(side, pd.date_range("2020", periods=200)[::-1]) for side in pair)
    with pytest.raises(ValueError, match="sort_index"):
        smi_test(x, y, time_series=True)
