"""Threads, forks, interrupts, memory and imports, each in a process of its own."""

import ast
import os
import signal
import subprocess
import sys
import time
from pathlib import Path

import pytest

import smitest

PRELUDE = """
import numpy as np, smitest
x, y = np.random.default_rng(0).standard_normal((2, 300, 3))
def figures(seed):
    return smitest.dcor_test(x, y, rng=seed).pvalue, smitest.smi(x, y, n_slices=50, rng=seed).estimate
"""
linux = pytest.mark.skipif(sys.platform != "linux", reason="uses fork and resource limits")


def run(code, **environment):
    done = subprocess.run(
        [sys.executable, "-c", PRELUDE + code],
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
@pytest.mark.parametrize("call", ["smi_test(x, y, n_resamples=10**7)", "smi(x, y, n_slices=10**7)"])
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


def test_imports_follow_the_layers():
    layers = ["kernels", "inputs", "progress", "estimators", "inference", "results", "procedures"]
    root = Path(smitest.__file__).parent
    for place, layer in enumerate(layers):
        for path in root.glob(f"{layer}/*.py"):
            for node in ast.walk(ast.parse(path.read_text(encoding="utf-8"))):
                if isinstance(node, ast.ImportFrom) and node.level == 2:
                    assert node.module.split(".")[0] in layers[:place], path
