"""Estimate the power of several tests over a grid."""

import itertools
import os
from collections.abc import Iterable, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inputs.checks import check_between, check_count, check_flag, check_jobs, check_memory
from ..inputs.sample import MIN_ROWS
from ..inputs.seeds import RandomSource, resolve_seed
from ..results.power_result import PowerResult
from ..runtime.progress import progress_bar
from ..runtime.workers import run_tasks
from .checkpoint import Checkpoint
from .trials import Trials, read_draw, read_tests

_TRIALS_A_TASK = 10  # part of the checkpoint format
_RESERVED = {"test", "nobs", "power", "power_low", "power_high", "size", "auc", "seconds", "rng"}


def power_study(
    draw: Any,
    *,
    nobs: int | Iterable[int],
    grid: Mapping[str, Iterable[Any]] | None = None,
    tests: Any = ("smi", "hsic", "dcor"),
    n_trials: int = 500,
    alpha: float = 0.05,
    n_resamples: int = 199,
    checkpoint: str | os.PathLike[str] | None = None,
    n_jobs: int | None = None,
    progress: bool = True,
    rng: RandomSource = None,
) -> PowerResult:
    """Simulate data sets, run every test on each, and count the rejections.

    Parameters
    ----------
    draw : callable, str or tuple
        ``draw(nobs, rng) -> (x, y)``, such as a `scenario` or `from_pilot`; or a scenario's name;
        or pilot data ``(x, y)``. It may return a third item, a dict of options for the tests such
        as ``{"strata": labels}``.
    nobs : int or sequence of int
        The sample sizes.
    grid : mapping, optional
        Further keywords of `draw` and their values, such as ``{"d": [2, 10]}``. Every combination
        is run.
    tests : sequence or mapping
        Any of "smi", "ksg", "hsic" and "dcor", or callables ``test(x, y)`` that return a p-value,
        ``(statistic, pvalue)`` or an object with ``.pvalue``. One that has a parameter `rng` is
        given a seed. A mapping names them.
    n_trials : int
        Data sets for each cell of the grid.
    alpha : float
        The level.
    n_resamples : int
        For the tests given by name. They stop early once rejection is out of reach.
    checkpoint : path, optional
        A folder in which to keep finished trials. Repeating the call resumes the study.
    n_jobs : int, optional
        The number of cores; all by default. Any joblib back end works, Dask's included. The
        result does not depend on either.
    progress, rng
        As in `smi_test`.

    Returns
    -------
    PowerResult

    Examples
    --------
    >>> from smitest import power
    >>> study = power.power_study("quadratic", nobs=150, tests=["smi"], n_trials=20, rng=0)
    >>> study.summary_frame()["power"].item()
    1.0
    """
    n_trials, cells = check_count("n_trials", n_trials), make_cells(nobs, grid)
    store = None if checkpoint is None else Checkpoint(checkpoint)
    resumed = rng is None and store is not None and store.settings is not None
    seed = store.settings["seed"] if store and resumed else resolve_seed(rng)
    trials = make_trials(draw, tests, alpha, n_resamples, seed)
    size = 24 * len(cells) * n_trials * len(trials.tests)
    check_memory(8 * size, "This study", "Use fewer trials or a smaller grid.")
    trials.data(max(cells, key=lambda cell: cell["nobs"]), 0)  # a faulty draw fails now, not midway
    if store:
        store.claim(trials, cells, n_trials)
    records = simulate(trials, cells, range(n_trials), True, n_jobs, progress, store)
    return PowerResult.of(cells, list(trials.tests), records, trials.alpha, seed)


def make_cells(nobs: Any, grid: Mapping[str, Any] | None) -> list[dict[str, Any]]:
    def listed(values: Any) -> list[Any]:
        return (
            list(values)
            if isinstance(values, Iterable) and not isinstance(values, str)
            else [values]
        )

    if taken := _RESERVED & set(grid or ()):
        raise ValueError(f"grid cannot have a parameter named {taken.pop()!r}.")
    axes = {"nobs": [check_count("nobs", n, least=MIN_ROWS) for n in listed(nobs)]}
    axes |= {name: listed(values) for name, values in (grid or {}).items()}
    if empty := [name for name, values in axes.items() if not values]:
        raise ValueError(f"{empty[0]} has no values.")
    return [dict(zip(axes, values, strict=True)) for values in itertools.product(*axes.values())]


def make_trials(draw: Any, tests: Any, alpha: float, n_resamples: int, seed: int) -> Trials:
    alpha, n_resamples = check_between("alpha", alpha), check_count("n_resamples", n_resamples)
    trials = Trials(read_draw(draw), read_tests(tests), alpha, n_resamples, seed)
    if alpha * (n_resamples + 1) < 1 and any(isinstance(t, str) for t in trials.tests.values()):
        raise ValueError(
            f"With n_resamples={n_resamples} no p-value can reach alpha={alpha:g}; use "
            f"{round(10 / alpha) - 1:,}."
        )
    return trials


def simulate(
    trials: Trials,
    cells: list[dict[str, Any]],
    numbers: range,
    with_null: bool,
    n_jobs: int | None,
    progress: bool,
    store: Checkpoint | None = None,
) -> NDArray:
    """The records of `Trials.run`, indexed [cell, trial, test]."""
    parts = [
        numbers[first : first + _TRIALS_A_TASK] for first in range(0, len(numbers), _TRIALS_A_TASK)
    ]
    keys = [(cell, part) for part in parts for cell in range(len(cells))]
    done = {key: store.load(*key) if store else None for key in keys}
    waiting = [key for key in keys if done[key] is None]
    tasks = [(cells[cell], part, with_null) for cell, part in waiting]
    total = sum(len(part) for _, part in waiting)
    with progress_bar(total, "trial", check_flag("progress", progress)) as bar:
        for key, records in zip(
            waiting, run_tasks(trials.run, tasks, check_jobs("n_jobs", n_jobs)), strict=True
        ):
            if store:
                store.save(*key, records)
            done[key] = records
            bar.update(len(records))
    return np.array([np.concatenate([done[c, part] for part in parts]) for c in range(len(cells))])
