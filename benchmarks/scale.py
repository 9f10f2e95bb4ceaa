"""Growth with n, memory, start-up and portability.

Usage: scale.py [rows million start processors]. `pairs` runs only if named.
"""

import os
import subprocess
import sys
import tempfile
from functools import partial

import numpy as np
from measure import heading, row, run, seconds

import smitest

DATA = (
    "import numpy as np, smitest, time\nx, y = np.random.default_rng(0).standard_normal((2, {}))\n"
)


def python(code, **environment):
    command = [sys.executable, "-c", code]
    return subprocess.run(
        command, env=os.environ | environment, check=True, capture_output=True, text=True
    ).stdout


def rows():
    heading("d = 10", "smi, s", "ns a row a slice", "smi_test, s", "its gamma null, s")
    for n in 100, 1000, 10_000, 100_000, 1_000_000:
        x, noise = np.random.default_rng(0).standard_normal((2, n, 10))
        timed = partial(seconds, repeats=3 if n < 10**5 else 1, warm=n < 10**5)
        options = {"x": x, "y": 0.3 * x + noise, "rng": 0, "progress": False}
        estimate = timed(partial(smitest.smi, **options))
        test = timed(partial(smitest.smi_test, **options)) if n < 10**6 else "not run"
        row(
            f"n = {n:,}",
            estimate,
            estimate / n * 1e6,
            test,
            timed(partial(smitest.smi_test, method="gamma", **options)),
        )


def million():
    ending = """
began = time.perf_counter()
pvalue = smitest.smi_test(x, y, method="gamma", rng=0).pvalue
elapsed = time.perf_counter() - began
peak = open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
print(pvalue, elapsed, int(peak) * 1024 / 1e9)
"""
    heading("gamma null", "p-value", "seconds", "peak memory, GB")
    for name, shape, link in (
        ("n = 1,000,000, d = 10, y = 0.02 x + noise", "10**6, 10", "y += 0.02 * x"),
        ("n = 100, d = 20,000, independent", "100, 20_000", ""),
    ):
        row(name, *map(float, python(DATA.format(shape) + link + ending).split()))


def pairs():
    code = """
began = time.perf_counter()
count = len(smitest.screen(x, method="{}", rng=0, progress=False).rejected)
peak = open("/proc/self/status").read().split("VmHWM:")[1].split()[0]
print(count, time.perf_counter() - began, int(peak) * 1024 / 1e9)
"""
    heading("all pairs of independent columns, n = 100", "rejected", "seconds", "peak memory, GB")
    columns = 10_000
    for method in "gamma", "permutation":
        found = python(DATA.format(f"100, {columns}") + code.format(method))
        row(f"{columns * (columns - 1) // 2:,} tests, {method}", *map(float, found.split()))


def start():
    first = DATA.format("1000, 10") + "smitest.smi_test(x, y)"
    peers = seconds(partial(python, "import numba, pandas, scipy.stats"))
    warm = seconds(partial(python, first))
    with tempfile.TemporaryDirectory() as empty:
        cold = seconds(partial(python, first, NUMBA_CACHE_DIR=empty), 1, warm=False)
    heading(
        "import numba, pandas, scipy.stats, s",
        "import and first test, s",
        "ratio",
        "compilation, s",
    )
    row(peers, warm, warm / peers, cold - warm)


def processors():
    code = (
        DATA.format("1000, 10")
        + """
from timeit import repeat
calls = lambda: smitest.smi(x, y + x, rng=0).estimate, lambda: smitest.smi_test(x, y, rng=0).pvalue
for call in calls:
    print(call(), min(repeat(call, number=1, repeat=7)))
"""
    )
    heading("NUMBA_CPU_NAME", "smi", "seconds", "p-value", "seconds")
    row("this processor", *(f"{float(v):.10g}"[:12] for v in python(code).split()))
    for name, features in ("haswell", "+avx2,+fma"), ("generic", ""):
        found = python(code, NUMBA_CPU_NAME=name, NUMBA_CPU_FEATURES=features)
        row(name, *(f"{float(v):.10g}"[:12] for v in found.split()))


if __name__ == "__main__":
    run(rows, million, start, processors, on_request=[pairs])
