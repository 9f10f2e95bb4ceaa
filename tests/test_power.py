import os
import shutil
import signal
import subprocess
import sys
import time
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from smitest import power


def pearson(x, y):
    return stats.pearsonr(x[:, 0], y[:, 0])


def table(study):
    return study.summary_frame().drop(columns="seconds")


def test_power_size_and_auc_match_theory():
    study = power.power_study(
        "coordinates",
        nobs=[20, 47],
        grid={"effect": [0, 0.436]},
        tests=[pearson],
        n_trials=600,
        rng=0,
    )
    frame = study.summary_frame().set_index(["nobs", "effect"])
    assert (
        frame.loc[(47, 0.436), "power_low"] < 0.81 < frame.loc[(47, 0.436), "power_high"]
    )  # r = 0.4
    assert frame["size"].between(0.025, 0.08).all()
    assert frame.loc[(20, 0), "auc"] == pytest.approx(0.5, abs=0.06)
    assert frame.loc[(47, 0.436), "auc"] > 0.9
    assert "pearson" in study.summary().as_latex()
    assert len(study.plot().axes) == 2


def test_tests_see_the_same_data_on_any_number_of_cores():
    options = {"nobs": 30, "tests": {"a": "smi", "b": "smi", "c": "dcor"}, "n_trials": 30, "rng": 1}
    one, two = (power.power_study(power.scenario("sine", d=2), n_jobs=j, **options) for j in (1, 2))
    assert np.array_equal(one.pvalues, two.pvalues)
    assert np.array_equal(one.pvalues[0], one.pvalues[1])


def test_a_draw_can_carry_a_design():
    def draw(nobs, rng):
        labels = np.arange(nobs) % 2
        return *(rng.standard_normal((2, nobs)) + 5 * labels), {"strata": labels}

    assert (
        table(power.power_study(draw, nobs=30, tests="dcor", n_trials=60, rng=0))["power"][0] < 0.15
    )


def test_pilot_data(pair):
    study = power.power_study(pair, nobs=20, tests="hsic", n_trials=30, rng=0)
    assert table(study)["power"][0] > 0.9
    with pytest.raises(ValueError, match="200 rows of the pilot"):
        power.power_study(pair, nobs=[20, 201])


def test_sample_size():
    analysis = power.SimulatedPower(pearson, power.scenario("coordinates", effect=0.3145), rng=0)
    found = analysis.solve_power(power=0.8)  # r = 0.3 needs 84
    low, high = found.conf_int(0.01)
    assert 70 < low <= 84 <= high < 100
    assert analysis.power(found) == pytest.approx(0.8, abs=0.06)
    assert len(analysis.plot_power([10, 20]).axes[0].lines[0].get_xdata()) == 2
    with pytest.raises(ValueError, match="does not reach"):
        power.SimulatedPower(pearson, "independent", rng=0).solve_power(max_nobs=100)


@pytest.mark.parametrize(
    ("options", "message"),
    [
        ({"tests": ["dcorr"]}, "Did you mean 'dcor'"),
        ({"tests": [lambda x, y: 7.0]}, "must return a p-value"),
        ({"alpha": 0.001}, "no p-value can reach"),
        ({"nobs": []}, "no values"),
    ],
)
def test_refusals(options, message):
    with pytest.raises(ValueError, match=message):
        power.power_study("sine", **{"nobs": 20} | options)


STUDY = {"nobs": [20, 40], "tests": ["dcor"], "n_trials": 400, "n_jobs": 1, "progress": False}


def test_a_killed_study_resumes_with_nothing_lost_or_counted_twice(tmp_path):
    code = f"import smitest; smitest.power.power_study('sine', checkpoint={str(tmp_path)!r}, **{STUDY})"
    with subprocess.Popen([sys.executable, "-c", code]) as child:
        while len(list(tmp_path.glob("cell-*.json"))) < 3 and child.poll() is None:
            time.sleep(0.01)
        os.kill(child.pid, signal.SIGKILL)
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("cell-*.json")}
    assert 3 <= len(kept) < 80
    resumed = power.power_study("sine", checkpoint=tmp_path, **STUDY)
    assert all(path.stat().st_mtime_ns == written for path, written in kept.items())
    assert np.array_equal(
        resumed.pvalues, power.power_study("sine", rng=resumed.seed, **STUDY).pvalues
    )


@pytest.mark.parametrize(
    ("change", "cause"),
    [
        ({"draw": power.scenario("sine", noise=2)}, "draw"),
        ({"rng": 1}, "seed"),
        ({"tests": {"dcor": pearson}}, "tests"),
        ({"n_trials": 20}, "n_trials"),
    ],
)
def test_a_folder_from_other_settings_is_refused(tmp_path, change, cause):
    options = STUDY | {"draw": "sine", "n_trials": 10, "rng": 0, "checkpoint": tmp_path}
    first = power.power_study(**options)
    with pytest.raises(ValueError, match=f"different settings: {cause}"):
        power.power_study(**options | change)
    pd.testing.assert_frame_equal(
        power.power_study(**options).summary_frame(), first.summary_frame()
    )


def test_a_folder_in_format_1_opens_whole_and_resumes(tmp_path):
    stored = Path(__file__).parent / "checkpoint_format_1"
    folder = shutil.copytree(stored / "sine", tmp_path / "sine")
    options = {"nobs": [30, 60], "n_trials": 20, "checkpoint": folder}
    expected = pd.read_csv(stored / "table.csv")
    pd.testing.assert_frame_equal(power.power_study("sine", **options).summary_frame(), expected)
    (folder / "cell-1-trials-10-20.json").unlink()
    resumed = power.power_study("sine", **options)
    pd.testing.assert_frame_equal(table(resumed), expected.drop(columns="seconds"))


def test_other_folders_are_left_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("")
    with pytest.raises(ValueError, match="other files"):
        power.power_study("sine", nobs=20, checkpoint=tmp_path)
    (tmp_path / "study.json").write_text('{"format": 2}')
    with pytest.raises(ValueError, match="format 2"):
        power.power_study("sine", nobs=20, checkpoint=tmp_path)
