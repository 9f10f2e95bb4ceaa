"""Threads, forks, interrupts, memory and imports, each in a process of its own."""

import os
import signal
import subprocess
import sys
import time

import pytest

from smitest.runtime.contention import Contention, Usage, usage
from smitest.runtime.threads import usable_cores

PRELUDE = """
import numpy as np, smitest
x, y = np.random.default_rng(0).standard_normal((2, 300, 3))
def figures(seed):
    return smitest.dcor_test(x, y, rng=seed).pvalue, smitest.smi(x, y, n_slices=50, rng=seed).estimate
"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="uses fork and resource limits")


def run(code, prelude=PRELUDE, **environment):
    done = subprocess.run(
        [sys.executable, "-c", prelude + code],
        env=os.environ | environment,
        capture_output=True,
        text=True,
        timeout=300,
    )
    assert done.returncode == 0, done.stderr
    return done.stdout


@linux
@pytest.mark.parametrize("layer", ["default", "workqueue"])
def test_threads_forks_and_workers_agree(layer):
    code = """
import concurrent.futures, joblib, multiprocessing
expected = list(map(figures, range(6)))
with concurrent.futures.ThreadPoolExecutor(3) as pool:
    print(list(pool.map(figures, range(6))) == expected)
with multiprocessing.get_context("fork").Pool(2) as pool:
    print(pool.map(figures, range(6)) == expected)
print(joblib.Parallel(2)(joblib.delayed(figures)(seed) for seed in range(6)) == expected)
"""
    assert run(code, NUMBA_THREADING_LAYER=layer).split() == ["True"] * 3


def test_results_survive_on_a_processor_without_vector_extensions():
    code = "print(*figures(0), smitest.smi_test(x, y, rng=0).pvalue)"
    generic, native = run(code, NUMBA_CPU_NAME="generic").split(), run(code).split()
    assert list(map(float, generic)) == pytest.approx(list(map(float, native)), abs=1e-9)


def test_importing_compiles_nothing_and_a_second_process_compiles_nothing():
    code = """
import sys
from numba.core import event
from smitest.kernels.knn import plane_estimates
print(len(plane_estimates.compiled), [m for m in ("torch", "matplotlib", "statsmodels") if m in sys.modules])
with event.install_recorder("numba:compile") as recorder:
    smitest.smi_test(x, y)
print(len(recorder.buffer))
"""
    run(code)
    assert run(code).splitlines() == ["0 []", "0"]


@linux
@pytest.mark.parametrize(
    "call",
    [
        "smi_test(x, y, n_resamples=10**7)",
        "smi(x, y, n_slices=10**7)",
        "smi(*np.random.random((2, 20_000, 3)), n_neighbors=2000)",
    ],
)
def test_ctrl_c_stops_a_long_run(call):
    code = f"{PRELUDE}\nsmitest.smi_test(x, y); print(flush=True); smitest.{call}"
    pipes = {"stdout": subprocess.PIPE, "stderr": subprocess.PIPE}

    def restore_interrupts():  # a shell's background job ignores them
        signal.signal(signal.SIGINT, signal.SIG_DFL)

    with subprocess.Popen(
        [sys.executable, "-c", code], preexec_fn=restore_interrupts, **pipes
    ) as child:
        child.stdout.readline()
        time.sleep(0.5)
        child.send_signal(signal.SIGINT)
        try:
            assert b"KeyboardInterrupt" in child.communicate(timeout=30)[1]
        finally:
            child.kill()


@linux
def test_under_a_memory_cap_smi_runs_and_quadratic_tests_refuse():
    code = """
import resource
smitest.smi_test(x, y)
used = int(open("/proc/self/statm").read().split()[0]) * resource.getpagesize()
resource.setrlimit(resource.RLIMIT_AS, (used + 2**29,) * 2)
x, y = np.random.default_rng(0).standard_normal((2, 50_000, 2))
print(smitest.smi(x, y, n_slices=600, progress=False).n_slices)  # 720 MB, if held at once
print(smitest.smi_test(x, y + x, method="gamma").pvalue < 1e-9)
for call in smitest.hsic_test, smitest.dcor_test:
    try:
        call(x, y)
    except ValueError as error:
        print("10,000" in str(error))
try:
    smitest.smi(np.broadcast_to(0.0, (10**6, 10**4)), y)
except ValueError as error:
    print("limit" in str(error))
"""
    assert run(code).split() == ["600"] + ["True"] * 4


def test_a_damaged_kernel_cache_is_compiled_again(tmp_path):
    code = """
from smitest.kernels.shuffling import induce_orders
out, rows = np.empty((1, 3), np.int32), np.arange(3)
induce_orders(rows, rows, np.array([[1, 2, 0]], np.int32), out)
print(out)
"""
    for emptied in "none", "*.nbc", "*.nbi":
        for path in tmp_path.rglob(emptied):
            path.write_bytes(b"")
        assert run(code, NUMBA_CACHE_DIR=str(tmp_path)) == "[[1 2 0]]\n"
    assert all(path.stat().st_size for path in tmp_path.rglob("*.nb?"))


@pytest.mark.skipif(usable_cores() < 2, reason="needs a thread pool")
def test_a_missing_threading_layer_gives_the_same_error_twice():
    code = """
for _ in range(2):
    try:
        figures(0)
    except ValueError as error:
        print(str(error).split(".")[0])
"""
    assert run(code, NUMBA_THREADING_LAYER="absent").count("threading layer") == 2


OTHER_KERNEL = """
import multiprocessing, numba, numpy as np, threading
@numba.njit(parallel=True, nogil=True)
def other(a):
    return np.sin(a).sum()
other(np.ones(100))
def test(n_jobs):
    import smitest
    x = np.linspace(0, 1, 500)
    print(smitest.dcor_test(x, x, n_jobs=n_jobs).pvalue, flush=True)
"""


@linux
def test_in_a_fork_of_a_parent_that_used_its_own_threads():
    code = """
for n_jobs in 1, None:
    child = multiprocessing.get_context("fork").Process(target=test, args=[n_jobs])
    child.start()
    child.join()
"""
    assert run(code, OTHER_KERNEL).split() == ["0.001"] * 2


def test_one_thread_runs_beside_another_parallel_kernel():
    code = """
def spin():
    while not done.is_set():
        other(np.ones(10**6))
done = threading.Event()
threading.Thread(target=spin).start()
test(1)
done.set()
"""
    assert run(code, OTHER_KERNEL, NUMBA_THREADING_LAYER="workqueue") == "0.001\n"


def test_the_settings_of_the_process_are_respected_and_kept():
    code = """
import multiprocessing, numba, torch
from smitest.runtime.threads import thread_count
torch.set_num_threads(1)
figures(0)
smitest.screen(x, y, n_jobs=2)
multiprocessing.set_start_method("spawn")
numba.set_num_threads(1)
figures(0)
print(torch.get_num_threads(), thread_count(), numba.get_num_threads())
"""
    assert run(code).split() == ["1"] * 3


def test_overlapping_calls_restore_blas():
    code = """
import concurrent.futures, threadpoolctl
def counts():
    return {i["num_threads"] for i in threadpoolctl.threadpool_info() if i["user_api"] == "blas"}
with concurrent.futures.ThreadPoolExecutor(2) as pool:
    list(pool.map(figures, range(12)))
    after = counts()
    with threadpoolctl.threadpool_limits(1):
        print(after, counts())
"""
    expected = min(2, usable_cores())
    assert run(code, OPENBLAS_NUM_THREADS=str(expected)) == f"{{{expected}}} {{1}}\n"


@linux
def test_all_cores_means_those_that_may_be_used():
    code = """
import os
from smitest.inputs.checks import check_jobs
os.sched_setaffinity(0, [min(os.sched_getaffinity(0))])
print(check_jobs("n_jobs", -1))
"""
    assert run(code) == "1\n"


@pytest.mark.parametrize(
    ("cores", "preemptions", "allowed"), [(3.9, 2, 4), (3.4, 2, 3), (1, 2, 1), (1, 0, 4)]
)
def test_threads_give_way_to_other_processes(cores, preemptions, allowed):
    watch, before = Contention(), usage()
    after = Usage(
        before.clock + 60, before.processor + 60 * cores, before.preemptions + preemptions
    )
    watch.record(before, after, 4)
    assert watch.allowed(4) == allowed
