"""Estimate the power of several tests over a grid."""

import os
import time
from collections import defaultdict
from collections.abc import Iterable, Mapping
from typing import Any

from ..inputs.checks import check_count, check_flag, check_jobs, check_memory
from ..inputs.seeds import RandomSource
from ..results.power_result import PowerResult
from ..runtime.progress import progress_bar
from ..runtime.threads import thread_limit
from ..runtime.version import VERSION
from ..runtime.workers import run_tasks
from . import format_1
from .arguments import make_cells, read_draw, read_draws, read_tests
from .checkpoint import Checkpoint
from .ledger import BUILT_NULL, EFFECT, GIVEN_NULL, Cell, Ledger, Place, Terms, Version
from .replay import Replay
from .trials import Trials, Wanted, taken_by

_TRIALS_A_TASK = 10
_RECORD_BYTES = 400


def power_study(
    draw: Any,
    *,
    nobs: int | Iterable[int] | None = None,
    grid: Mapping[str, Iterable[Any]] | None = None,
    tests: Any = ("smi", "hsic", "dcor"),
    null: Any = None,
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
    draw : callable, str, tuple, list or dict
        ``draw(nobs, rng) -> (x, y)``, such as a `scenario` or `from_pilot`; a scenario's name; or
        pilot data ``(x, y)``. It may return a third item, a dict of options for the tests such as
        ``{"strata": labels}``. The name of one of `SUITES`, or a list or dict of draws, runs each.
    nobs : int or sequence of int
        The sample sizes. A named scenario has its own by default.
    grid : mapping, optional
        Further keywords of `draw` and their values, such as ``{"d": [2, 10]}``. Every combination
        is run.
    tests : sequence or mapping
        Any of "smi", "ksg", "hsic" and "dcor", or callables ``test(x, y)`` that return a p-value,
        ``(statistic, pvalue)`` or an object with ``.pvalue``. One that has a parameter `rng` is
        given a seed, and each gets those of the draw's options that it takes. A mapping names them.
    null : callable or str, optional
        The draw from which size is measured. It gets those of the grid's keywords that it takes.
        By default it is built where the design allows, and otherwise size is left blank.
    n_trials : int
        Data sets for each cell of the grid.
    alpha : float
        The level.
    n_resamples : int
        For the tests given by name. They stop early once rejection is out of reach.
    checkpoint : path, optional
        A folder in which to keep finished trials. A later call runs only those that it lacks.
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
    draws, tests = read_draws(draw), read_tests(tests)
    null = None if null is None else read_draw(null)
    cells = make_cells(draws, nobs, grid)
    numbers = range(check_count("n_trials", n_trials))
    size = _RECORD_BYTES * 2 * len(cells) * len(numbers) * len(tests)
    check_memory(size, "This study", "Use fewer trials or a smaller grid.")
    terms = Terms.checked(rng, alpha, n_resamples)
    trials = Trials(draws, null, tests, terms)
    notes = _try_draws(trials, cells)
    store = None if checkpoint is None else Checkpoint(checkpoint)
    if store:
        trials = Trials(draws, null, tests, store.start(terms, any_seed=rng is None))
    roles = EFFECT, trials.null_role
    return simulate(trials, cells, numbers, roles, n_jobs, progress, store, notes)


def load(folder: str | os.PathLike[str], *, superseded: bool = False) -> PowerResult:
    """The result of all the trials in a checkpoint, finished or not. It changes nothing there.

    Parameters
    ----------
    folder : path
        What `power_study` was given as `checkpoint`.
    superseded : bool
        Also give the earlier versions of a test that has changed, each in rows of its own.
    """
    store = Checkpoint(folder)
    if store.terms is None and store.orphans:
        raise ValueError(
            f"The study.json of {folder} is damaged. Repeat the call of power_study, with its rng, "
            "to recover the trials."
        )
    if store.terms is None:
        raise FileNotFoundError(f"{folder} holds no power study.")
    ledger, tests = store.read(), {}
    for name in dict.fromkeys(v.test for v in sorted(ledger.records, key=lambda v: v.began)):
        *earlier, tests[name] = ledger.versions(name)
        if check_flag("superseded", superseded):
            tests |= {f"{name} (earlier {count})": v for count, v in enumerate(earlier, 1)}
    places = [place for records in ledger.records.values() for place in records]
    numbers = range(1 + max((place.trial for place in places), default=0))
    role = GIVEN_NULL if any(place.role == GIVEN_NULL for place in places) else BUILT_NULL
    notes = _older(tests)
    if any(version.package == format_1.PACKAGE for version in tests.values()):
        notes.append(
            "That version measured size by pairing x with the y of another draw, which is not the "
            "null of a test given covariates or strata."
        )
    return ledger.result(store.terms, ledger.cells, tests, numbers, role, notes)


def simulate(
    trials: Trials,
    cells: dict[str, Cell],
    numbers: range,
    roles: tuple[str, ...],
    n_jobs: int | None,
    progress: bool,
    store: Checkpoint | None = None,
    notes: Iterable[str] = (),
) -> PowerResult:
    """Run those trials that the store lacks, and save each task's as it finishes."""
    n_jobs, began = check_jobs("n_jobs", n_jobs), time.time_ns()
    places = [Place(key, role, trial) for trial in numbers for key in cells for role in roles]
    with thread_limit(n_jobs):
        ledger, kept = Replay(store, trials, cells).usable(places) if store else (Ledger(), {})
    versions = {
        name: kept.get(name, Version(name, began + position, VERSION))
        for position, name in enumerate(trials.tests)
    }
    batches: dict[tuple[str, int], Wanted] = defaultdict(dict)
    for place in places:
        if lacking := [v for v in versions.values() if place not in ledger.records.get(v, ())]:
            batches[place.cell, place.trial // _TRIALS_A_TASK][place] = lacking
    keys = [key for key, _ in batches]
    positions = {key: i for i, key in enumerate(cells)}
    tasks = [(cells[key], wanted, bool(store)) for (key, _), wanted in batches.items()]
    total = sum(map(len, batches.values()))
    with progress_bar(total, "data set", check_flag("progress", progress)) as bar:
        for task, part in run_tasks(trials.run, tasks, n_jobs):
            if store:
                store.save(keys[task], cells[keys[task]], positions[keys[task]], part)
            ledger.add(part)
            bar.update(len(tasks[task][1]))
    notes = [*notes, *_older(versions)]
    if restarted := [n for n in versions if n not in kept and len(ledger.versions(n)) > 1]:
        notes.append(
            f"The stored trials of {', '.join(restarted)} no longer replay, so all were run anew. "
            "power.load(folder, superseded=True) gives the earlier ones."
        )
    return ledger.result(trials.terms, cells, versions, numbers, trials.null_role, notes)


def _try_draws(trials: Trials, cells: dict[str, Cell]) -> list[str]:
    """A faulty draw fails now, not midway. Returns notes on the options that a test will not get."""
    ignored: dict[str, set[str]] = defaultdict(set)
    for cell in cells.values():
        options = trials.drawn(trials.draw_of(cell), cell, 0).options
        if trials.null:
            trials.drawn(trials.null, cell, 0, strict=False)
        for name, test in trials.tests.items():
            if callable(test):
                ignored[name] |= options.keys() - taken_by(test, options).keys()
    return [
        f"{name} takes no {' or '.join(sorted(options))}, so it was run without."
        for name, options in ignored.items()
        if options
    ]


def _older(tests: Mapping[str, Version]) -> list[str]:
    packages = {version.package for version in tests.values()} - {VERSION}
    return [
        f"Trials of {', '.join(name for name, v in tests.items() if v.package == package)} were "
        f"stored by smitest {package}. For the tests of this version, use a new folder."
        for package in sorted(packages)
    ]
