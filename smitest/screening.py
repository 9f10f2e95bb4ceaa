"""Test many columns against a target, or against one another, and correct for their number."""

import itertools
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .inference import multiplicity
from .inference.baselines import check_rows
from .inference.diagnostics import check_design
from .inference.plans import make_plan
from .inputs.options import check_between, check_choice, check_memory
from .inputs.sample import complete_rows, read_sample, warn
from .inputs.seeds import RandomSource
from .inputs.tables import Table, read_table
from .kernels.launch import thread_limit
from .procedures.options import check_options, method_name
from .procedures.sequential import Job, Tester, pair_sample, run_in_full, run_in_rounds
from .progress import Progress
from .results.screening import ScreenResult

MAX_TESTS = 10**6


def screen(
    x: Any,
    y: Any = None,
    *,
    groups: Mapping[Any, Sequence[Any]] | None = None,
    test: str = "smi",
    correction: str = "fdr_bh",
    alpha: float = 0.05,
    estimator: str = "adaptive",
    method: str = "permutation",
    n_resamples: int = 999,
    n_slices: int | None = None,
    n_neighbors: int = 3,
    standardize: bool = True,
    given: Any = None,
    strata: Any = None,
    clusters: Any = None,
    time_series: bool = False,
    missing: str = "drop",
    n_jobs: int | None = None,
    progress: bool = True,
    rng: RandomSource = None,
) -> ScreenResult:
    """Test each column of x against y; without y, every pair of columns.

    A test stops once ten resamples have reached its statistic. The others go on until their
    p-values are as fine as the correction needs. All the p-values are valid.

    Parameters
    ----------
    x : array_like or DataFrame
        The candidates. A text or categorical column is one candidate.
    y : array_like, Series or DataFrame, optional
        The target: one or several columns, or a class label.
    groups : mapping, optional
        Test these named groups of the columns of x, in place of single columns.
    test : {"smi", "hsic", "dcor"}
        The statistic.
    correction : str
        A method of statsmodels' ``multipletests``, such as "fdr_bh" or "holm"; or "max_t", which
        controls the family-wise error using the tests' own correlation, and needs y.
    alpha : float
        The error rate to control.
    n_resamples : int
        The resamples for a test that does not stop early, raised if the correction needs more.
    missing : {"drop", "raise"}
        "drop" gives each test the rows that are complete for it.
    n_jobs : int, optional
        The number of cores; all by default. Any joblib back end works, Dask's included.
    estimator, method, n_slices, n_neighbors, standardize, progress, rng
        As in `smi_test`.
    given, strata, clusters, time_series
        As in `smi_test`.

    Returns
    -------
    ScreenResult

    Examples
    --------
    >>> import numpy as np, smitest
    >>> x = np.random.default_rng(0).standard_normal((200, 20))
    >>> smitest.screen(x, np.cos(2 * x[:, 7]), rng=0).rejected[0]
    7
    """
    name = method_name(test, estimator)
    options = check_options(
        method,
        n_resamples,
        None,
        standardize,
        n_jobs,
        progress,
        rng,
        estimator,
        n_slices,
        n_neighbors,
    )
    alpha = check_between("alpha", alpha)
    max_t = check_choice("correction", correction, multiplicity.CORRECTIONS) == multiplicity.MAX_T
    if max_t and (y is None or method == "gamma"):
        raise ValueError('correction="max_t" needs a target y, and method="permutation".')

    table = read_table(x, "x")
    complete_rows([table], check_choice("missing", missing, ("raise", "drop")))
    # Missing cells of x are settled test by test, so the shared sample sees them filled in.
    filled = replace(table, values=np.where(np.isnan(table.values), 0.0, table.values))
    arguments = {"x": filled, "y": filled if y is None else y} | (
        {} if given is None else {"z": given}
    )
    shared = read_sample(
        arguments, missing=missing, strata=strata, clusters=clusters, time_series=time_series
    )
    if test != "smi":
        check_rows(shared.nobs)
    units = _units(table, groups, shared.complete)
    index, jobs = _jobs(units, None if y is None else shared["y"].values)
    with thread_limit(options.n_jobs):
        first = pair_sample(shared, np.nan_to_num(jobs[0].x), np.nan_to_num(jobs[0].y))
        design = make_plan(first, (), options.settings.seed)  # a faulty design fails here, once
        notes = [] if y is None else check_design(shared)
    if y is not None and shared["y"].constant:
        notes.append(warn("y is constant, so nothing can depend on it: p = 1."))
    tester = Tester(name, first, options)

    if max_t:
        check_memory(24 * len(jobs) * n_resamples, "max-T", "Use fewer resamples, or fdr_bh.")
    with Progress(len(jobs), "test", options.progress) as bar:
        if max_t or method == "gamma":
            tallies = run_in_full(tester, jobs, max_t, bar)
        else:
            tallies = run_in_rounds(tester, jobs, correction, alpha, bar)

    frame = pd.DataFrame([t.row() for t in tallies], index=index)
    tested = frame["note"].eq("").to_numpy()
    corrected = frame["pvalue"].to_numpy(copy=True)
    if tested.any() and max_t:
        scores = np.array([tally.scores for tally in tallies if not tally.note])
        corrected[tested] = multiplicity.step_down_max_t(scores)
    elif tested.any():
        corrected[tested] = multiplicity.correct(corrected[tested], correction, alpha)
    frame.insert(2, "pvalue_corrected", corrected)
    frame.insert(3, "reject", corrected <= alpha)
    data = shared.describe()
    variables = {k: v for k, v in data.variables.items() if k != "y" or y is not None}
    return ScreenResult(
        test=options.method(name, design).title,
        correction=correction,
        alpha=alpha,
        method=method,
        design=design.design.split(",")[0] if time_series else design.design,
        seed=options.settings.seed,
        data=replace(data, variables=variables, ignored=()),
        notes=tuple(notes),
        _frame=frame,
    )


def _units(table: Table, groups: Any, rows: NDArray) -> dict[Any, NDArray]:
    """The encoded columns of each candidate."""
    labels, values = pd.Index(table.layout.labels, tupleize_cols=False), table.values[rows]
    if labels.has_duplicates:
        raise ValueError(f"x has more than one column named {labels[labels.duplicated()][0]!r}.")
    parts = np.hsplit(values, np.flatnonzero(np.diff(table.layout.owners)) + 1)
    columns = dict(zip(labels, parts, strict=True))
    if groups is None:
        return columns
    if not isinstance(groups, Mapping) or not groups:
        raise TypeError("groups must map each group's name to a list of columns of x.")
    units = {}
    for group, members in groups.items():
        members = list(members) if pd.api.types.is_list_like(members) else [members]
        absent = [member for member in members if member not in columns]
        if absent or not members:
            what = f"names {absent[0]!r}, which is not a column of x" if absent else "is empty"
            raise ValueError(f"The group {group!r} {what}.")
        units[group] = np.hstack([columns[member] for member in members])
    return units


def _jobs(units: dict[Any, NDArray], target: NDArray | None) -> tuple[pd.Index, list[Job]]:
    count = len(units) if target is not None else len(units) * (len(units) - 1) // 2
    if not 1 <= count <= MAX_TESTS:
        raise ValueError(
            f"A screen runs from 1 to {MAX_TESTS:,} tests, and {len(units):,} column(s) give "
            f"{count:,}. Without y, every pair of columns is a test."
        )
    if target is not None:
        jobs = [Job(place, values, target) for place, values in enumerate(units.values())]
        return pd.Index(list(units), tupleize_cols=False), jobs
    pairs = list(itertools.combinations(units, 2))
    jobs = [Job(place, units[b], units[a]) for place, (a, b) in enumerate(pairs)]
    return pd.MultiIndex.from_tuples(pairs, names=["x", "y"]), jobs
