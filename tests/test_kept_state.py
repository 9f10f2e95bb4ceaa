"""What a call leaves behind, in the process and in its result."""

import gc
import multiprocessing
import pickle
import threading
import tracemalloc

import numpy as np
import pytest

import smitest
from smitest.results import excerpt
from smitest.runtime.caches import MOST_BYTES


def test_the_tables_kept_between_calls_are_bounded(rng):
    smitest.smi_test(*rng.standard_normal((2, 500)), method="gamma")
    tracemalloc.start()
    for n in range(19_968, 20_000):
        smitest.smi_test(*rng.standard_normal((2, n)), method="gamma")
    gc.collect()
    held, _ = tracemalloc.get_traced_memory()
    tracemalloc.stop()
    assert held < 1.1 * MOST_BYTES


@pytest.mark.filterwarnings("ignore:.*fork")
def test_a_fork_can_read_a_strength_while_another_thread_does(pair, monkeypatch):
    busy, other = (smitest.smi_test(*pair, n_resamples=9) for _ in range(2))
    inside, done, measure = threading.Event(), threading.Event(), excerpt.measure_strength

    def slowly(*args):
        if threading.current_thread().name == "reader":
            inside.set()
            done.wait(30)
        return measure(*args)

    monkeypatch.setattr(excerpt, "measure_strength", slowly)
    reader = threading.Thread(target=lambda: busy.strength, name="reader")
    reader.start()
    inside.wait(30)
    child = multiprocessing.get_context("fork").Process(target=lambda: other.strength, daemon=True)
    child.start()
    child.join(25)
    done.set()
    reader.join()
    assert child.exitcode == 0


def test_too_many_lags_are_refused_before_they_are_listed(pair):
    with pytest.raises(ValueError, match="2,001 lags at most"):
        smitest.smi_test(*pair, time_series=True, lags=range(10**9))


def test_a_pickled_test_of_groups_holds_no_more_rows_than_any_other(rng):
    x, groups = rng.standard_normal(100_000), np.arange(100_000) % 2
    found = smitest.ksample_test(x, groups, method="gamma", rng=0)
    stored = pickle.dumps(found)
    held = sum(value.tobytes() in stored for value in x[:300])
    assert held < 0.3 * 300
    assert pickle.loads(stored).pairwise.equals(found.pairwise)
