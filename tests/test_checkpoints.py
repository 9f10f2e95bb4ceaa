import json
import os
import shutil
import signal
import subprocess
import sys
import time
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from scipy import stats

from smitest import power

FORMAT_1, FORMAT_2 = (Path(__file__).parent / f"checkpoint_format_{n}" for n in (1, 2))
SMALL = {"nobs": 30, "n_trials": 20, "n_jobs": 1, "rng": 0}


def pearson(x, y):
    return stats.pearsonr(np.ravel(x), np.ravel(y)).pvalue


def table(study):
    return study.summary_frame().drop(columns="seconds")


def contents(folder):
    return {path.name: path.read_bytes() for path in folder.iterdir()}


class Counted:
    calls = 0

    def __call__(self, x, y):
        self.calls += 1
        return pearson(x, y)


KILLED = """
import time, joblib, smitest
def draw(nobs, rng):
    return smitest.power.scenario("sine")(nobs, rng)
def test(x, y):
    time.sleep(1000 if len(x) == 20 and x[0, 0] == FIRST else 0.002)
    return abs(x[0, 0]) % 1
FIRST = draw(20, smitest.inputs.seeds.stream(0, "trial", 20, 20))[0][0, 0]
if {backend!r} == "dask":
    from distributed import Client
    client = Client(n_workers=2, threads_per_worker=1, host="127.0.0.1", dashboard_address=None)
with joblib.parallel_config(backend={backend!r}):
    options = dict(nobs=[20, 40], tests=test, n_trials=60, n_jobs=2, rng=0)
    smitest.power.power_study(draw, checkpoint={folder!r}, **options)
"""


@pytest.mark.parametrize("backend", ["threading", "loky", "dask"])
def test_a_kill_loses_only_the_task_in_flight(tmp_path, backend):
    command = [sys.executable, "-c", KILLED.format(backend=backend, folder=str(tmp_path))]
    with subprocess.Popen(command, start_new_session=True) as child:
        deadline = time.monotonic() + 90
        while len(list(tmp_path.glob("trials-*"))) < 11 and time.monotonic() < deadline:
            time.sleep(0.02)
        os.killpg(child.pid, signal.SIGKILL)
    assert list(table(power.load(tmp_path))["n_trials"]) == [50, 60]
    kept, options = contents(tmp_path), {"nobs": [20, 40], "n_trials": 60, "rng": 0}
    options["tests"] = {"test": lambda x, y: abs(x[0, 0]) % 1}
    resumed = power.power_study("sine", checkpoint=tmp_path, **options)
    assert kept.items() < contents(tmp_path).items()
    assert len(contents(tmp_path)) == len(kept) + 1
    assert np.array_equal(resumed.pvalues, power.power_study("sine", **options).pvalues)


def test_a_folder_grows_by_trials_cells_and_tests(tmp_path):
    options = {"tests": {"mine": Counted()}, "checkpoint": tmp_path, "n_jobs": 1}
    first = power.power_study("sine", nobs=30, n_trials=95, **options)
    options["tests"] = {"mine": (counted := Counted()), "dcor": "dcor"}
    grown = power.power_study("sine", nobs=[20, 30], n_trials=100, **options)
    assert counted.calls == 2 * (100 + 5) + 8  # the last are replays
    fresh = options | {"checkpoint": None, "rng": first.seed}
    pd.testing.assert_frame_equal(
        table(grown), table(power.power_study("sine", nobs=[20, 30], n_trials=100, **fresh))
    )
    loaded = (
        power.load(tmp_path).summary_frame().sort_values("nobs", kind="stable", ignore_index=True)
    )
    pd.testing.assert_frame_equal(loaded, grown.summary_frame())


@pytest.mark.parametrize(
    ("change", "cause"),
    [({"rng": 1}, "seed"), ({"alpha": 0.1}, "alpha"), ({}, "draw"), ({"nobs": 40}, "draw")],
)
def test_a_folder_from_other_settings_is_refused(tmp_path, change, cause):
    def draw(nobs, rng):
        x, noise = rng.standard_normal((2, nobs))
        return x, (y := effect * x + noise) > np.median(y)

    effect, options = 3, SMALL | {"tests": pearson, "checkpoint": tmp_path}
    first = power.power_study(draw, **options)
    effect = 0
    with pytest.raises(ValueError, match=f"different settings: {cause}"):
        power.power_study(draw, **options | change)
    pd.testing.assert_frame_equal(power.load(tmp_path).summary_frame(), first.summary_frame())


def test_an_edited_test_starts_afresh_and_the_old_trials_stay(tmp_path):
    settings = {"factor": 1e-9}
    options = SMALL | {"tests": {"mine": lambda x, y: pearson(x, y) * settings["factor"]}}
    assert table(power.power_study("sine", checkpoint=tmp_path, **options))["power"][0] == 1
    settings["factor"], kept = 1, contents(tmp_path)
    edited = power.power_study("sine", checkpoint=tmp_path, **options)
    assert np.array_equal(edited.pvalues, power.power_study("sine", **options).pvalues)
    assert np.array_equal(edited.pvalues, power.load(tmp_path).pvalues)
    assert kept.items() < contents(tmp_path).items()
    assert table(power.load(tmp_path, superseded=True))["power"][1] == 1


def test_a_test_with_its_own_randomness_resumes_unless_it_changed(tmp_path, rng):
    def noisy(x, y):
        return min(pearson(x, y) * factor + 0.01 * rng.random(), 1)

    factor, options = 1, SMALL | {"tests": noisy, "checkpoint": tmp_path}
    first = power.power_study("sine", **options)
    with pytest.warns(UserWarning, match="takes no rng"):
        assert np.array_equal(power.power_study("sine", **options).pvalues, first.pvalues)
    factor = 0
    assert table(power.power_study("sine", **options))["power"][0] == 1


def test_a_shift_no_larger_than_a_tests_own_noise_is_noticed(tmp_path, rng):
    def noisy(x, y):
        return np.clip(pearson(x, y) + shift + rng.normal(0, 0.02), 0, 1)

    shift, options = 0, SMALL | {"tests": noisy, "checkpoint": tmp_path, "n_trials": 50}
    power.power_study("independent", **options)
    shift = 0.02
    assert "run anew" in power.power_study("independent", **options).notes[0]


def test_damaged_and_short_files_cost_only_their_own_trials(tmp_path):
    options = SMALL | {"n_trials": 100, "checkpoint": tmp_path, "rng": None}
    first = power.power_study("sine", tests={"mine": Counted()}, **options)
    cut, short, *_ = tmp_path.glob("trials-*")
    content = json.loads(short.read_text())
    del content["tests"][0]["trials"][-3:]
    short.write_text(json.dumps(content))
    for path in cut, tmp_path / "study.json":
        path.write_text('{"format": ')
    assert power.load(tmp_path).seed == first.seed
    again = power.power_study("sine", tests={"mine": (counted := Counted())}, **options)
    assert np.array_equal(again.null_pvalues, first.null_pvalues)
    assert counted.calls == 20 + 3 + 8


def test_two_threads_share_a_folder(tmp_path):
    options = {"nobs": 30, "tests": "dcor", "n_trials": 60, "checkpoint": tmp_path}
    with ThreadPoolExecutor(2) as pool:
        one, two = pool.map(lambda _: power.power_study("sine", **options), "ab")
    assert np.array_equal(one.pvalues, two.pvalues)
    assert np.array_equal(one.pvalues, power.load(tmp_path).pvalues)


@pytest.fixture
def released(tmp_path):
    return shutil.copytree(FORMAT_1 / "sine", tmp_path / "sine")


def test_a_folder_in_format_1_opens_whole(released):
    expected, kept = pd.read_csv(FORMAT_1 / "table.csv"), contents(released)
    repeated = power.power_study("sine", nobs=[30, 60], n_trials=20, checkpoint=released)
    for study in power.load(released), repeated:
        pd.testing.assert_frame_equal(study.summary_frame(), expected)
        assert "stored by smitest 0.1.0" in study.notes[0]
    assert contents(released) == kept
    with pytest.raises(ValueError, match="different settings: draw"):
        power.power_study(power.scenario("sine", effect=0), nobs=30, checkpoint=released)


@pytest.mark.parametrize("cause", ["grown", "short", "undescribed"])
def test_two_versions_of_a_test_are_never_mixed(released, cause):
    options = {"nobs": [30, 60], "n_trials": 30 if cause == "grown" else 20, "rng": 0}
    if cause != "grown":
        damaged = "study.json" if cause == "undescribed" else "cell-1-trials-10-20.json"
        (released / damaged).write_text("[[[0.5, 0.1, 0.5]]]")
    kept = set(contents(released).values())
    resumed = power.power_study("sine", checkpoint=released, **options)
    assert np.array_equal(resumed.pvalues, power.power_study("sine", **options).pvalues)
    assert kept < set(contents(released).values())
    loaded, run = (table(s).set_index(["test", "nobs"]) for s in (power.load(released), resumed))
    pd.testing.assert_frame_equal(loaded, run, check_like=True)


def test_a_folder_in_format_2_opens_whole_and_grows(tmp_path):
    folder = shutil.copytree(FORMAT_2 / "sine", tmp_path / "sine")
    expected, kept = pd.read_csv(FORMAT_2 / "table.csv"), contents(folder)
    pd.testing.assert_frame_equal(power.load(folder).summary_frame(), expected)
    options = {"nobs": [30, 60], "n_trials": 30, "rng": 0}
    grown = power.power_study("sine", checkpoint=folder, **options)
    assert np.array_equal(grown.pvalues, power.power_study("sine", **options).pvalues)
    assert kept.items() < contents(folder).items()


@pytest.mark.parametrize("bare", [False, True])
def test_an_infinite_parameter_is_valid_json_and_resumes(tmp_path, bare):
    def draw(nobs, rng, cap):
        x, noise = rng.standard_normal((2, nobs))
        return x, np.minimum(x, cap) + noise

    options = SMALL | {"grid": {"cap": [0.0, np.inf]}, "checkpoint": tmp_path}
    first = power.power_study(draw, tests={"mine": Counted()}, **options)
    for path in tmp_path.glob("trials-*"):
        content = json.loads(path.read_text(), parse_constant=pytest.fail)
        if bare:  # as version 0.2.0 wrote it
            content["cell"] |= dict.fromkeys(content.pop("non_finite"), np.inf)
            path.write_text(json.dumps(content))
    pd.testing.assert_frame_equal(power.load(tmp_path).summary_frame(), first.summary_frame())
    power.power_study(draw, tests={"mine": (counted := Counted())}, **options | {"n_trials": 30})
    assert counted.calls == 2 * (2 * 10 + 8)  # the new trials, and the replays
    assert list(first.plot().axes[0].lines[0].get_xdata()) == ["0.0", "inf"]


def test_data_whose_sum_overflows_resume(tmp_path):
    def draw(nobs, rng):
        return 1e308 * rng.random(nobs), rng.random(nobs)

    options = SMALL | {"tests": lambda x, y: y[0], "checkpoint": tmp_path}
    first, kept = power.power_study(draw, **options), contents(tmp_path)
    assert np.array_equal(power.power_study(draw, **options).pvalues, first.pvalues)
    assert contents(tmp_path) == kept


def test_undescribed_trials_that_replay_are_kept(tmp_path):
    first = power.power_study("sine", tests=pearson, **SMALL)
    rows = np.dstack([first.pvalues.T, 0 * first.pvalues.T, first.null_pvalues.T])
    (tmp_path / "cell-0-trials-0-20.json").write_text(json.dumps(rows.tolist()))
    (tmp_path / "study.json").write_text("")
    again = power.power_study(
        "sine", tests=(counted := {"p": Counted()}), checkpoint=tmp_path, **SMALL
    )
    assert counted["p"].calls <= 16
    assert np.array_equal(again.pvalues, power.load(tmp_path).pvalues)


def test_other_folders_are_left_alone(tmp_path):
    (tmp_path / "thesis.tex").write_text("")
    with pytest.raises(ValueError, match="other files"):
        power.power_study("sine", nobs=20, checkpoint=tmp_path)
    (tmp_path / "study.json").write_text('{"format": 3}')
    with pytest.raises(ValueError, match="format 3"):
        power.load(tmp_path)
    with pytest.raises(FileNotFoundError, match="no power study"):
        power.load(tmp_path / "absent")
