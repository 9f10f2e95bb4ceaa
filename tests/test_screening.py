import joblib
import numpy as np
import pandas as pd
import pytest
from statsmodels.stats.multitest import multipletests, multitest_alias

import smitest
from smitest import screen


def test_one_nonlinear_signal_among_many(rng):
    x = rng.standard_normal((200, 400))
    frame = screen(x, np.cos(2 * x[:, 7]) + rng.standard_normal(200) / 2, rng=0).summary_frame()
    assert frame.loc[7, "reject"]
    assert frame["reject"].sum() <= 2
    assert frame.loc[7, "pvalue"] < 0.05 / 400 / 5
    assert frame["n_resamples"].median() < 40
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
    with pytest.raises(ValueError, match="1,000,000 tests"):
        screen(rng.random((10, 2000)))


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
