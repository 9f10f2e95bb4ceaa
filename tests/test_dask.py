"""Studies and screens on a real local cluster."""

import os
import signal
import time

import joblib
import numpy as np
import pandas as pd
import pytest
from distributed import Client, LocalCluster

import smitest
from smitest import power


@pytest.fixture(scope="module")
def client():
    options = {
        "n_workers": 2,
        "threads_per_worker": 1,
        "host": "127.0.0.1",
        "dashboard_address": None,
    }
    with LocalCluster(**options) as cluster, Client(cluster) as connected:
        yield connected


def test_a_screen_gives_the_serial_result(client, rng):
    x, y = rng.standard_normal((60, 30)), rng.standard_normal(60)
    with joblib.parallel_config(backend="dask"):
        spread = smitest.screen(x, y + x[:, 0], rng=0)
    serial = smitest.screen(x, y + x[:, 0], n_jobs=1, rng=0)
    pd.testing.assert_frame_equal(spread.summary_frame(), serial.summary_frame(), check_exact=True)


def test_a_study_gives_the_serial_result_when_a_worker_is_killed(client, tmp_path):
    workers, log = set(client.run(os.getpid).values()), tmp_path / "draws"

    def draw(nobs, rng):
        if os.getpid() in workers:
            from smitest.runtime.threads import thread_count

            with log.open("a") as file:
                file.write(f"{thread_count()}\n")
            if len(log.read_text().split()) > 40 and os.getpid() == min(workers):
                os.kill(os.getpid(), signal.SIGKILL)
        return power.scenario("sine")(nobs, rng)

    options = {"nobs": [20, 40], "tests": ["smi", "dcor"], "n_trials": 60, "rng": 0}
    with joblib.parallel_config(backend="dask"):
        spread = power.power_study(draw, **options)
    serial = power.power_study(draw, n_jobs=1, **options)
    assert np.array_equal(spread.pvalues, serial.pvalues)
    assert np.array_equal(spread.null_pvalues, serial.null_pvalues)
    assert min(workers) not in client.run(os.getpid).values()
    assert set(log.read_text().split()) == {"1"}  # one thread in each worker


def test_tasks_are_saved_while_an_earlier_one_is_still_running(client, tmp_path):
    def patient(x, y):
        deadline = time.monotonic() + 30
        while len(x) == 20 and len(list(tmp_path.glob("trials-*"))) < 5:
            assert time.monotonic() < deadline
            time.sleep(0.02)
        return 0.5

    options = {"nobs": range(20, 29), "tests": patient, "n_trials": 1, "checkpoint": tmp_path}
    with joblib.parallel_config(backend="dask"):
        assert not power.power_study("sine", **options).n_failed.any()
