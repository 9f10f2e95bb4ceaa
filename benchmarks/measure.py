"""Timing, repeated trials and Markdown tables, for every benchmark."""

import sys
import time
import warnings
from pathlib import Path

import numpy as np
from joblib import Parallel, delayed

from smitest import pipeline, smi_test
from smitest.designs import make_plan
from smitest.runtime.threads import thread_limit

FIGURES = Path(__file__).parents[1] / "docs" / "figures"


def seconds(function, repeats=5, warm=True):
    """The best of several runs, after one that pays for any compilation."""
    if warm:
        function()
    times = []
    for _ in range(repeats):
        began = time.perf_counter()
        function()
        times.append(time.perf_counter() - began)
    return min(times)


def repeat(trial, count, seed=0):
    """Stack ``trial(rng)`` over independent generators, on all cores."""

    def some(numbers):
        with thread_limit(1), warnings.catch_warnings(action="ignore"):
            return [trial(np.random.default_rng([seed, number])) for number in numbers]

    parts = Parallel(n_jobs=-1)(
        delayed(some)(part) for part in np.array_split(range(count), min(count, 20))
    )
    return np.array([result for part in parts for result in part])


def bound(x, y, **options):
    """The statistic that `smi_test` would resample, and its method."""
    _, _, settings = pipeline.read_call(smi_test, x, y, {"rng": 0, "progress": False, **options})
    sample = pipeline.read(x, y, settings)
    method = pipeline.choose_statistic("smi", sample, settings)(
        settings, make_plan(sample, settings)
    )
    return pipeline.bind(method), method


def heading(*columns):
    print()
    row(*columns)
    row(*["---"] * len(columns))


def figure(value):
    return f"{value:,.0f}" if abs(value) >= 1000 else f"{value:.3g}"


def row(*cells):
    shown = (figure(cell) if isinstance(cell, float | np.floating) else cell for cell in cells)
    print("|", " | ".join(map(str, shown)), "|", flush=True)


def run(*parts, on_request=()):
    """Run the parts named on the command line, or all of them."""
    named = {part.__name__: part for part in (*parts, *on_request)}
    for name in sys.argv[1:] or [part.__name__ for part in parts]:
        named[name]()
