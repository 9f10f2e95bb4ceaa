"""What each design resamples, finds and refuses. Their levels are in test_level.py."""

from functools import partial

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_array_equal
from scipy.signal import lfilter
from sklearn.datasets import load_diabetes

import smitest
from smitest import compare, conditional_smi_test, dcor_test, granger_test, hsic_test, smi_test
from smitest.designs.clusters import WholeClusters
from smitest.designs.series import time_blocks
from smitest.inputs.columns import as_numbers
from smitest.inputs.dates import count_steps
from smitest.resampling.schemes import WithinGroups

QUICK = {"n_resamples": 99, "rng": 0}
KSG = partial(smi_test, estimator="ksg", n_slices=20)
SUBJECT, VISIT = np.divmod(np.arange(200), 5)


def test_strata_keep_rows_in_their_group_and_reach_every_arrangement(rng):
    groups = np.array([0, 1, 0, 2, 1, 0])
    orders = WithinGroups(groups, 6).draw(rng, 6000)
    assert (groups[orders] == groups).all()
    _, counts = np.unique(orders, axis=0, return_counts=True)
    assert len(counts) == 12
    assert counts.min() > 420


@pytest.mark.parametrize("test", [smi_test, hsic_test, dcor_test, KSG])
def test_a_link_within_strata_is_found_though_it_cancels_that_between_them(rng, test):
    group, (a, b) = np.arange(200) % 2, rng.standard_normal((2, 200))
    found = test(a + 2 * group, a + b - 2 * group, strata=group, **QUICK)
    assert found.pvalue == 0.01
    assert found.statistic > found.null_distribution.max()


@pytest.mark.parametrize("test", [smi_test, hsic_test, dcor_test])
@pytest.mark.parametrize("option", ["strata", "given", "both"])
def test_opposite_effects_do_not_cancel(rng, test, option):
    group, x, (z, noise) = np.arange(400) // 200, np.arange(400) % 2, rng.standard_normal((2, 400))
    options = {"strata": group, "given": z} if option == "both" else {option: group}
    found = test(x, (x ^ group) + noise, **options, **QUICK)
    assert found.pvalue == 0.01
    assert test is not smi_test or found.components["pvalue"].idxmin() == "varying link"


def test_strata_from_several_columns(pair):
    labels = pd.DataFrame({"site": list("ab") * 100, "year": np.arange(200) // 100})
    for strata in labels, [labels.site, labels.year]:
        assert smi_test(*pair, strata=strata, **QUICK).design == "within 4 strata"


def test_rows_that_cannot_move_are_counted(pair):
    assert "7 row(s) alone" in smi_test(*pair, strata=np.arange(200).clip(0, 7), **QUICK).design


def test_clusters_move_whole_and_by_occasion(rng):
    shuffled = rng.permutation(200)
    subject, visit = SUBJECT[shuffled], VISIT[shuffled]
    for order in WholeClusters(subject, np.zeros(40, int), visit).draw(rng, 20):
        assert_array_equal(np.sort(order), np.arange(200))
        assert_array_equal(visit[order], visit)
        assert len({*zip(subject, subject[order], strict=True)}) == 40


def test_time_aligns_rows_in_any_order(pair, rng):
    shuffled = rng.permutation(200)
    x, y = (side + 3 * VISIT for side in pair)
    for time in VISIT, np.array(["screening", "day 1", "week 2", "week 10", "end"])[VISIT]:
        ordered, found = (
            dcor_test(x[rows], y[rows], clusters=SUBJECT[rows], time=time[rows], **QUICK)
            for rows in (slice(None), shuffled)
        )
        assert found.exact
        assert found.statistic == pytest.approx(ordered.statistic)


def test_unequal_clusters_keep_every_row(pair, rng):
    found = smi_test(*pair, clusters=rng.integers(20, size=200), **QUICK)
    assert (found.pvalue, found.nobs, found.exact) == (0.01, 200, False)


def test_a_few_unequal_clusters_are_cut_and_the_header_says_so(pair):
    found = smi_test(*pair, clusters=np.repeat(range(6), [30, 30, 30, 30, 30, 50]), **QUICK)
    assert found.pvalue <= 0.02
    assert "180 used, 0 dropped, 20 set aside" in str(found.summary())


def test_sorted_rows_and_equal_doses_are_tested_like_any_others(pair):
    for x in VISIT, np.sort(pair[0].reshape(40, 5)).ravel():
        for design in "clusters", "strata":
            assert smi_test(x, x + pair[1], **{design: SUBJECT}, **QUICK).pvalue == 0.01


def test_a_side_that_is_constant_within_strata_points_to_clusters(pair):
    with pytest.raises(ValueError, match=r"x is constant within every stratum.*clusters="):
        smi_test(SUBJECT % 2, pair[1], strata=SUBJECT)


@pytest.mark.parametrize(
    ("n", "shortest", "length"),
    [(20, 1, 2), (200, 1, 3), (7000, 1, 10), (200, 7, 7), (200, 50, 20)],
)
def test_blocks_are_runs_that_grow_with_the_series_and_number_at_least_ten(n, shortest, length):
    assert_array_equal(time_blocks(3 * np.arange(n), shortest), np.arange(n) // length)


@pytest.mark.parametrize("frequency", ["D", "B", "W", "MS", "QE", "h"])
def test_dates_become_steps(frequency):
    dates = pd.date_range("2020-01-06", periods=120, freq=frequency, tz="Asia/Tokyo")
    seen = np.flatnonzero(np.arange(120) % 11 != 4)
    steps = count_steps(as_numbers(dates.to_series().iloc[seen], ""))
    assert_array_equal(steps - steps[0], seen)


@pytest.mark.parametrize("test", [smi_test, dcor_test])
@pytest.mark.parametrize("memory", [0.5, 1])
def test_the_lag_is_found(rng, test, memory):
    x, noise = lfilter([1], [1, -memory], rng.standard_normal((2, 203)))
    found = test(x[3:], x[1:-2] + noise[3:], time_series=True, lags=4, rng=0)
    assert list(found.lags.index) == list(range(-4, 5))
    assert found.lags["statistic"].idxmax() == 2
    assert found.pvalue == found.lags["pvalue"].min() < 0.01
    assert found.lags.loc[-4, "pvalue"] > 0.05


@pytest.mark.parametrize("how", ["missing", "absent", "given"])
def test_time_passes_over_gaps(rng, how):
    x, noise, z = rng.standard_normal((3, 303))
    x, y, seen = x[3:], x[:-3] + noise[3:], np.arange(300) % 3 > 0
    options = {"lags": 4, "given": z[3:] if how == "given" else None, **QUICK}
    if how == "absent":
        found = smi_test(x[seen], y[seen], time=pd.date_range("2020", periods=300)[seen], **options)
    else:
        found = smi_test(np.where(seen, x, np.nan), y, time_series=True, missing="drop", **options)
    assert list(found.lags.index[found.lags["pvalue"] <= 0.02]) == [3]


@pytest.mark.parametrize("test", ["smi", "hsic", "dcor"])
def test_granger_finds_the_direction_and_the_order(rng, test):
    x, noise = rng.standard_normal((2, 303))
    x, y = x[3:], lfilter([1], [1, -0.6], x[:-3] ** 2 + noise[3:])
    found = granger_test(x, y, test=test, rng=0)
    assert found.pvalue <= 0.01
    assert (found.nobs, found.n_dropped) == (297, 0)
    assert "3 lag(s) of x" in found.design
    assert test != "smi" or "carried by x (lag 3)" in str(found.summary())
    assert granger_test(y, x, test=test, **QUICK).pvalue > 0.05
    assert granger_test(x, y, lags=1, test=test, **QUICK).pvalue > 0.05


def test_granger_allows_for_a_common_driver(rng):
    z, a, b = rng.standard_normal((3, 302))
    x, y = z[1:-1] + a[2:] / 2, z[:-2] + b[2:] / 2
    assert granger_test(x, y, lags=2, **QUICK).pvalue == 0.01
    assert granger_test(x, y, lags=2, given=z[2:], **QUICK).pvalue > 0.05


def test_conditioning_uses_all_of_z(rng):
    z, (a, b) = rng.standard_normal((300, 3)), rng.standard_normal((2, 300))
    common = np.sin(2 * z[:, 0]) + z[:, 1] ** 2 + z[:, 2]
    found = conditional_smi_test(common + a, common + b, z, **QUICK)
    assert found.pvalue > 0.05
    assert (found.exact, found.nobs) == (False, 300)
    assert "approximate" in str(found.summary())
    assert conditional_smi_test(common + a, common + b + a**2, z, **QUICK).pvalue == 0.01


@pytest.mark.parametrize("width", [3, 12, 90])
def test_the_columns_that_carry_a_conditional_link_are_named(rng, width):
    z, (x, y) = rng.standard_normal((300, 1)), rng.standard_normal((2, 300, width))
    y[:, 0] += 2 * x[:, 2]
    trend = smi_test(x + z, y[:, :3] + z, given=z, **QUICK).components.iloc[0]
    assert (trend.x_columns, trend.y_columns) == (("x[2]",), ("y[0]",))


def test_a_z_with_ten_rows_a_value_is_exact_and_a_mostly_zero_one_is_not(pair, rng):
    assert conditional_smi_test(*pair, list("abcd") * 50, **QUICK).exact
    assert conditional_smi_test(*pair, np.arange(200) % 20, **QUICK).exact
    assert not conditional_smi_test(*pair, np.arange(200) % 21, **QUICK).exact
    assert conditional_smi_test(*pair, rng.integers(4, size=(200, 2)), **QUICK).exact
    assert not conditional_smi_test(*pair, rng.poisson(3, (200, 2)), **QUICK).exact
    z = np.maximum(rng.standard_normal(200) - 0.3, 0)
    assert smi_test(pair[0], pair[1] * (z > 0) + rng.random(200), given=z, **QUICK).pvalue == 0.01


def test_a_z_of_no_columns_changes_nothing(weak_pair):
    for z in np.empty((80, 0)), pd.DataFrame(index=range(80)), np.ones(80):
        assert tuple(smi_test(*weak_pair, given=z, **QUICK)) == tuple(smi_test(*weak_pair, **QUICK))


def test_a_function_of_z_has_nothing_left(pair):
    z, y = pair
    for x, given in (2 * z + 1, z), (z**2, z), (VISIT**2, VISIT):
        with pytest.warns(UserWarning, match="x is constant given z"):
            assert conditional_smi_test(x, y, given).pvalue == 1


def test_mixed_covariates():
    birds = smitest.datasets.penguins().dropna()
    z = birds[["species", "island", "sex", "year", "body_mass_g"]]
    found = compare(birds.flipper_length_mm, birds.bill_length_mm, given=z, rng=0)
    assert found["linear"].pvalue < 0.05
    assert found.nobs == len(birds)


def test_hsic_given_covariates_has_no_limit_on_rows(rng):
    z, a, b = rng.standard_normal((3, 12_000))
    assert hsic_test(z + a, z + b + a / 10, given=z, **QUICK).pvalue == 0.01


def test_the_seed_moves_only_the_resamples(weak_pair):
    data = load_diabetes(as_frame=True, scaled=False).data
    calls = [
        partial(smi_test, data.s2, data.bp, given=data[["age", "s1", "bmi"]]),
        partial(smi_test, *weak_pair, strata=np.arange(80) % 3),
        partial(smi_test, *weak_pair),
        partial(KSG, *np.round(weak_pair)),
    ]
    for call in calls:
        first, second = call(rng=1), call(rng=5)
        assert (first.statistic, first.smi) == (second.statistic, second.smi)
        assert first.pvalue_interval[0] < second.pvalue_interval[1]
        assert second.pvalue_interval[0] < first.pvalue_interval[1]
    assert len({smi_test(*weak_pair, method="gamma", rng=seed).pvalue for seed in (1, 5)}) == 1


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"strata": [0, 1] * 50}, r"strata has shape \(100, 1\)"),
        ({"clusters": [None, *range(199)]}, "clusters has missing"),
        ({"strata": range(200)}, "nothing to permute"),
        ({"strata": "species"}, "with data= a column name"),
        ({"time": "date"}, "with data= a column name"),
        ({"time": np.c_[SUBJECT, VISIT]}, "one column"),
        ({"time": list("abcd") * 50}, "numbers, dates or ordered"),
        ({"time": VISIT, "lags": 1}, "share a time"),
        ({"time": VISIT, "time_series": False}, "needs clusters="),
        ({"clusters": np.arange(200) % 4}, "too few clusters"),
        ({"clusters": np.arange(200) % 6, "given": VISIT}, "too few clusters"),
        ({"lags": 2}, "time_series=True"),
        ({"lags": 80, "time_series": True}, "quarter"),
        ({"given": np.random.default_rng(0).random((200, 195))}, "at least 204 rows"),
    ],
)
def test_faulty_designs(pair, options, message):
    with pytest.raises((ValueError, TypeError), match=message):
        smi_test(*pair, **options)
