import pickle

import joblib
import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests, multitest_alias

import smitest
from smitest import screen
from smitest.nulls import sequential
from smitest.nulls.sequential import Count, Stages
from smitest.resampling.statistic import Scores, Statistic


def test_one_nonlinear_signal_among_many(rng):
    x = rng.standard_normal((200, 400))
    frame = screen(x, np.cos(2 * x[:, 7]) + rng.standard_normal(200) / 2, rng=0).summary_frame()
    assert frame.loc[7, "reject"]
    assert frame["reject"].sum() <= 2
    assert frame.loc[7, "pvalue"] < 0.05 / 400 / 5
    assert frame["n_resamples"].median() < 4000
    assert np.allclose(
        frame["pvalue_corrected"], multipletests(frame["pvalue"], method="fdr_bh")[1]
    )
    for level in 0.05, 0.25:
        assert np.mean(frame["pvalue"] <= level) == pytest.approx(level, abs=0.2 * level**0.5)


@pytest.mark.parametrize(
    "options",
    [{"correction": "fdr_bh"}, {"correction": "max_t", "n_resamples": 99}, {"method": "gamma"}],
)
def test_false_discoveries_under_the_complete_null(rng, options):
    found = [
        screen(x[:, 1:] + x[:, 1:2], x[:, 0], test="dcor", alpha=0.2, rng=rng, **options).rejected
        for x in rng.standard_normal((150, 30, 6))
    ]
    assert 0.07 < np.mean([bool(columns) for columns in found]) < 0.3


def test_max_t_pays_nothing_for_copies(pair):
    x, y = pair
    y = 0.15 * x + np.random.default_rng(1).standard_normal(200)
    frame = screen(np.tile(x[:, None], 5), y, correction="max_t", rng=0).summary_frame()
    assert np.allclose(frame["pvalue_corrected"], frame["pvalue"], atol=0.002)


def test_many_signals_stop_once_rejected(rng):
    y = rng.standard_normal(30)
    x = y[:, None] + 0.1 * rng.standard_normal((30, 300))
    frame = screen(x, y, test="dcor", rng=0).summary_frame()
    assert frame["reject"].all()
    assert frame["n_resamples"].max() < 10_000


def test_bad_columns_do_not_spoil_the_others(pair, rng):
    x, y = pair
    gaps = np.where(np.arange(200) < 50, np.nan, x)
    data = pd.DataFrame(
        {"good": x, "flat": 0.1, "gaps": gaps, "empty": np.nan, "noise": rng.random(200)}
    )
    found = screen(data, y, rng=0)
    frame = found.summary_frame()
    assert sorted(found.rejected) == ["gaps", "good"]
    assert list(frame["nobs"]) == [200, 200, 150, 0, 200]
    assert frame.loc["flat", "pvalue"] == 1
    assert np.isnan(frame.loc["empty", "pvalue"])
    assert "Not tested (constant): flat" in str(found.summary())
    with pytest.raises(ValueError, match="50 in column 'gaps'"):
        screen(data, y, missing="raise")


def test_groups_a_class_label_and_a_design():
    birds = smitest.datasets.penguins()
    groups = {"bill": ["bill_length_mm", "bill_depth_mm"], "when": "year"}
    found = screen(birds, birds.sex, groups=groups, strata=birds.species, rng=0)
    assert (found.rejected, found.design) == (["bill"], "within 3 strata")
    with pytest.raises(ValueError, match="'beak', which is not a column"):
        screen(birds, birds.sex, groups={"bill": ["beak"]})


def test_all_pairs(rng):
    data = pd.DataFrame(rng.standard_normal((150, 4)), columns=list("abcd"))
    data["d"] += 2 * data["b"] ** 2
    found = screen(data, rng=0)
    assert (len(found.summary_frame()), found.rejected) == (6, [("b", "d")])
    assert found.plot().axes[0].images[0].get_array().shape == (4, 4)
    with pytest.raises(ValueError, match="50,000,000 tests"):
        screen(rng.random((10, 10_001)))


def test_a_screen_says_what_a_single_test_says(rng):
    x = rng.standard_normal((120, 3))
    tripled = np.repeat(x[:40], 3, axis=0)
    assert screen(tripled, rng=0).notes == smitest.smi_test(*tripled.T[:2], rng=0).notes != ()
    walks = pd.DataFrame(rng.standard_normal((200, 5)), pd.date_range("2020", periods=200)).cumsum()
    found = screen(walks, rng=0)
    assert found.design.startswith("time series")
    assert found.summary_frame()["pvalue"].median() > 0.2
    options = {"clusters": rng.integers(15, size=120), "rng": 0}
    single = smitest.smi_test(x[:, 0], x[:, 2], **options)
    found = screen(pd.DataFrame({"flat": 1, "a": x[:, 0]}), x[:, 2], **options)
    assert found.design == single.design
    assert found.notes[0].endswith(single.notes[0])
    with pytest.raises(ValueError, match="too few clusters"):
        screen(x, clusters=np.arange(120) % 3)


@pytest.mark.parametrize("correction", sorted(multitest_alias))
def test_every_correction_of_statsmodels(pair, correction):
    x, y = pair
    assert screen(np.c_[x, x**3], y, test="dcor", correction=correction, rng=0).rejected


@pytest.mark.parametrize("backend", ["multiprocessing", "threading"])
def test_any_joblib_back_end(weak_pair, backend):
    with joblib.parallel_config(backend=backend, n_jobs=2):
        spread = screen(*weak_pair, rng=0).summary_frame()
    pd.testing.assert_frame_equal(spread, screen(*weak_pair, n_jobs=1, rng=0).summary_frame())


def mixed_columns(rng, n):
    """Of every sort that a screen treats differently, and mostly several of each."""
    z = rng.standard_normal((n, 4))
    genes = np.column_stack([rng.permutation(np.arange(n) % 3) for _ in range(3)])
    gaps = np.where(rng.random((n, 1)) < 0.1, np.nan, z[:, :1] ** 2)
    frame = pd.DataFrame(np.hstack([z, np.exp(z / 2), (z * 3).round(1), 1 / z[:, :2], genes, gaps]))
    return frame.assign(label=rng.choice(list("abc"), n)).rename(columns=str)


@pytest.mark.parametrize("test", ["smi", "dcor"])
@pytest.mark.parametrize("target", ["one", "labels", "several", "each", "none"])
def test_each_row_is_the_single_test(rng, target, test):
    x, noise = mixed_columns(rng, 160), rng.standard_normal((160, 2))
    y = pd.DataFrame(noise + x[["0", "12"]].to_numpy().clip(-2, 2) / 3, columns=["u", "v"])
    y = {"one": y["u"], "labels": pd.qcut(y["u"], 3).astype(str).str[1:5] + "q", "none": None}.get(
        target, y
    )
    frame = screen(x, y, each_target=target == "each", test=test, rng=0).summary_frame()
    for key, row in frame.iloc[:: 1 + len(frame) // 25].iterrows():
        sides = (
            (x[key[0]], (x if y is None else y)[key[1]]) if isinstance(key, tuple) else (x[key], y)
        )
        single = getattr(smitest, f"{test}_test")(*sides, missing="drop", standardize=True, rng=0)
        # Outliers of a target are clipped to ties, which tests that share a null break in one way.
        slack = 0.02 if (target, test) == ("none", "smi") else 2e-4
        assert row["statistic"] == pytest.approx(single.statistic, abs=slack, rel=1e-4)
        assert row["pvalue"] == pytest.approx(single.pvalue, abs=0.005 + single.pvalue)
        assert (row["nobs"], row["strength"]) == (single.nobs, pytest.approx(single.strength))


@pytest.mark.parametrize("design", ["given", "strata"])
def test_work_that_tests_share_under_a_design_leaves_each_the_single_test(rng, design):
    z, noise = rng.standard_normal((200, 2)), rng.standard_normal((200, 20))
    x, y = noise + np.sin(z[:, :1]) * np.arange(20) / 9, z[:, 0] ** 2 + noise[:, 3] + noise[:, 4]
    x[[5, 9], [6, 7]] = np.nan  # as many rows, but not the same covariates
    options = {design: z if design == "given" else z[:, 0] // 1, "rng": 0}
    frame = screen(x, y, n_jobs=1, **options).summary_frame()
    assert set(frame.index[frame["reject"]]) >= {3, 4}
    for column, row in frame.iterrows():
        single = smitest.smi_test(x[:, column], y, missing="drop", **options)
        assert row["statistic"] == pytest.approx(single.statistic, abs=1e-6)


def test_a_shared_null_holds_the_level_and_the_false_discovery_rate(rng):
    pvalues, false = [], []
    for _ in range(100):
        x, y = rng.standard_normal((100, 60)), rng.standard_normal(100)
        x[:, :10] += 0.4 * y[:, None]
        found = screen(x, y, alpha=0.1, rng=rng)
        pvalues.append(found.summary_frame()["pvalue"][10:])
        false.append(np.sum(np.greater(found.rejected, 9)) / max(len(found.rejected), 1))
    assert 0.04 < np.mean(false) < 0.115
    for level in 0.01, 0.05, 0.5:
        assert np.mean(np.less_equal(pvalues, level)) == pytest.approx(level, abs=0.05 * level**0.5)


class Uniform(Statistic):
    nobs, cost = 1, 1e9

    def draw(self, rng, size):
        return rng.random(size)

    def evaluate(self, values):
        return Scores(values)


def test_staged_p_values_are_valid_and_nearly_exact():
    """With small stages, so that every way of stopping is common."""
    grid, found = (np.arange(400) + 0.5) / 400, []
    for seed in range(1500):
        stages = Stages((4, 9, 19, 38, 99), enough=19, stop_after=2, seed=seed)
        count = stages.advance(Count.start(grid[seed % 50 :: 50]), Uniform(), Uniform(), 0, np.inf)
        found.extend(count.pvalues)
    levels = np.unique(found)
    shares = np.mean(np.less_equal.outer(found, levels), axis=0)
    assert len(levels) > 8
    assert (shares <= levels + 0.006).all()
    assert (shares >= 0.9 * levels - 0.002).all()


def test_hits_are_counted_alike_in_any_batches(rng, monkeypatch):
    thresholds, null = rng.random(30).repeat(2), Uniform().draw(np.random.default_rng(1), 500)
    thresholds[7] = null.ravel()[3]
    monkeypatch.setattr(sequential, "_AT_ONCE", 64)
    hits = sequential._count_hits(Uniform(), Uniform(), np.random.default_rng(1), 500, thresholds)
    assert list(hits) == [np.sum(null >= threshold) for threshold in thresholds]


def test_rows_give_the_kind_and_direction(rng):
    x = pd.DataFrame(rng.standard_normal((500, 5)), columns=["down", "cup", "fan", "wave", "none"])
    noise = rng.standard_normal((500, 4)) / 2
    y = np.c_[-x.down, x.cup**2, 0 * x.fan, np.sin(9 * x.wave)] + noise * np.exp(
        np.outer(x.fan, [0, 0, 0.5, 0])
    )
    found = screen(x, y, each_target=True, rng=0)
    rows = found.summary_frame().loc[list(zip(x, range(4), strict=False))]
    assert list(rows["kind"]) == ["trend", "U-shape", "spread", "other shape"]
    assert list(rows["direction"]) == ["negative", "positive", "positive", ""]
    assert rows["reject"].all()
    assert found.wide_frame("strength").loc["down", 0] == pytest.approx(0.89, abs=0.03)
    assert found.plot().axes[0].images[0].get_array().shape == (5, 4)
    shared = pickle.loads(pickle.dumps(found.remove_data()))
    assert str(shared.summary()) == str(found.summary())
    assert len(pickle.dumps(shared)) < 8000


def test_a_screen_over_lags(rng):
    x = rng.standard_normal((302, 3))
    frame = screen(
        x[2:], x[:-2, 1] + x[2:, 0] / 99 + rng.standard_normal(300), time_series=True, lags=3, rng=0
    )
    row = frame.summary_frame(top=1).iloc[0]
    assert (row.name, row["lag"], row["direction"]) == (1, 2, "positive")
    assert row["strength"] > 0.6


@pytest.mark.parametrize("target", ["numbers", "cases", "none"])
def test_columns_with_gaps_share_a_null_and_stay_the_single_tests(rng, target):
    x = rng.standard_normal((150, 12 if target == "none" else 60))
    y = np.abs(x[:, 0]) + rng.standard_normal(150) / 3
    x[rng.integers(150, size=(3, x.shape[1])), np.arange(x.shape[1])], y[7] = np.nan, np.nan
    y = {"numbers": y, "cases": np.sign(y - 0.8), "none": None}[target]
    frame = screen(x, y, rng=0).summary_frame()
    assert frame["reject"].iloc[0] == (y is not None)
    for key, row in frame.iloc[::3].iterrows():
        sides = x[:, key].T if y is None else (x[:, key], y)
        single = smitest.smi_test(*sides, missing="drop", rng=0)
        assert row["statistic"] == pytest.approx(single.statistic, abs=2e-4, rel=1e-4)
        assert row["pvalue"] == pytest.approx(single.pvalue, abs=0.005 + single.pvalue)
        assert (row["nobs"], row["strength"]) == (single.nobs, pytest.approx(single.strength))


def test_gaps_keep_the_level(rng):
    x, y = rng.exponential(size=(120, 4000)), rng.standard_normal(120)
    found = screen(np.where(rng.random(x.shape) < 0.03, np.nan, x), y, rng=0)
    assert np.mean(found.summary_frame()["pvalue"] <= 0.05) == pytest.approx(0.045, abs=0.015)
