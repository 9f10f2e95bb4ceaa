"""Test many columns against a target, or against one another, and correct for their number."""

import itertools
from collections import Counter, defaultdict
from collections.abc import Mapping, Sequence
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..designs import LABELS
from ..inputs.checks import check_between, check_memory
from ..inputs.options import SmiOptions, read_options, takes_options
from ..inputs.sample import complete_rows, warn
from ..inputs.tables import Table, read_table
from ..nulls import choose_null, multiplicity
from ..nulls.sequential import Step, Tally, run_in_rounds
from ..pipeline import Screener, choose_statistic, read
from ..results.screen_result import ScreenResult
from ..runtime.progress import progress_bar
from ..runtime.workers import run_tasks

MAX_TESTS = 10**6  # each holds a few hundred bytes throughout
_TESTS_A_TASK, _FEWEST_TASKS = 100, 8  # a task repays its sending, and every worker gets some
_MOST_NOTES = 5  # that a summary has room for
Pairs = list[tuple[NDArray, NDArray]]


@takes_options(missing="drop")
def screen(
    x: Any,
    y: Any = None,
    *,
    groups: Mapping[Any, Sequence[Any]] | None = None,
    test: str = "smi",
    correction: str = "fdr_bh",
    alpha: float = 0.05,
    **options: Unpack[SmiOptions],
) -> ScreenResult:
    """Test each column of x against y; without y, every pair of columns.

    A test stops once ten resamples have reached its statistic. The others go on past
    `n_resamples`, until their p-values are as fine as the correction needs. Each uses the rows that
    are complete for it. Any joblib back end shares out the work, Dask's included.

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
    {options}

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
    settings, alpha = read_options(screen, options, LABELS), check_between("alpha", alpha)
    correction, counts = multiplicity.check_correction(correction), choose_null(settings).exact
    max_t = correction == multiplicity.MAX_T
    if max_t and (y is None or not counts or settings.stop_after):
        raise ValueError(
            'correction="max_t" needs a target y, method="permutation" and no stop_after.'
        )

    table = read_table(x, "x")
    if settings.missing == "raise":
        complete_rows([table], "raise")
    # Missing cells of x are settled test by test, so the shared sample sees them filled in.
    filled = replace(table, values=np.nan_to_num(table.values))
    shared = read(filled, filled if y is None else y, settings)
    index, pairs = _pairs(
        _units(table, groups, shared.origin), None if y is None else shared["y"].values
    )
    method, data = choose_statistic(test, shared, settings), shared.describe()
    notes = []
    if y is None:
        del data.variables["y"]
    elif shared["y"].constant:
        notes.append(warn("y is constant, so nothing can depend on it: p = 1."))

    screener = Screener.of(method, shared, settings)
    advance = partial(_advance, screener, pairs, settings.progress)
    tallies = [Tally(place) for place in range(len(pairs))]
    if max_t:
        check_memory(
            24 * len(pairs) * settings.n_resamples, "max-T", "Use fewer resamples, or fdr_bh."
        )
    if max_t or not counts:
        tallies = advance(partial(screener.whole_test, max_t), tallies)
    else:
        tallies = run_in_rounds(advance, tallies, settings, correction, alpha)
    if all(np.isnan(tally.pvalue) for tally in tallies):
        raise ValueError(f"No test could be run: {tallies[0].skipped}")

    return ScreenResult(
        test=method.title,
        correction=correction,
        alpha=alpha,
        method=settings.method,
        design=_common_design(tallies),
        seed=settings.rng,
        data=replace(data, ignored=()),
        notes=(*notes, *_common_notes(tallies, index)),
        _frame=_corrected(tallies, correction, alpha).set_axis(index),
    )


def _advance(
    screener: Screener, pairs: Pairs, progress: bool, step: Step, tallies: list[Tally]
) -> list[Tally]:
    tests = [(tally, *pairs[tally.place]) for tally in tallies]
    size = min(_TESTS_A_TASK, -(-len(tests) // _FEWEST_TASKS))
    tasks, found = [(step, tests[first : first + size]) for first in range(0, len(tests), size)], []
    with progress_bar(len(tests), "test", progress) as bar:
        for _, some in run_tasks(screener.run, tasks, screener.settings.n_jobs):
            found += some
            bar.update(len(some))
    return sorted(found, key=lambda tally: tally.place)


def _corrected(tallies: list[Tally], correction: str, alpha: float) -> pd.DataFrame:
    rows = [(t.statistic, t.pvalue, t.nobs, t.drawn, t.skipped) for t in tallies]
    frame = pd.DataFrame(rows, columns=["statistic", "pvalue", "nobs", "n_resamples", "note"])
    tested, corrected = frame["note"].eq("").to_numpy(), frame["pvalue"].to_numpy(copy=True)
    if tested.any() and correction == multiplicity.MAX_T:
        scores = np.array([tally.scores for tally in tallies if not tally.skipped])
        corrected[tested] = multiplicity.step_down_max_t(scores)
    elif tested.any():
        corrected[tested] = multiplicity.correct(corrected[tested], correction, alpha)
    frame.insert(2, "pvalue_corrected", corrected)
    frame.insert(3, "reject", corrected <= alpha)
    return frame


def _common_design(tallies: list[Tally]) -> str:
    """The design that the tests share, or the first clauses of their most usual ones."""
    designs = [tally.design for tally in tallies if tally.design]
    if len(set(designs)) <= 1:
        return designs[0] if designs else "none"
    clauses = Counter(design.split(", ")[0] for design in designs)
    return "; or ".join(clause for clause, _ in clauses.most_common(_MOST_NOTES))


def _common_notes(tallies: list[Tally], index: pd.Index) -> list[str]:
    """What the single tests would have said most often, each once and with its reach."""
    said = defaultdict(list)
    for key, tally in zip(index, tallies, strict=True):
        for note in tally.notes:
            said[note].append(key)
    notes = []
    for note, keys in sorted(said.items(), key=lambda item: -len(item[1]))[:_MOST_NOTES]:
        reach = f"For {keys[0]}" + f" and {len(keys) - 1:,} more" * (len(keys) > 1) + ": "
        notes.append(reach * (len(keys) < len(tallies)) + note)
    return notes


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


def _pairs(units: dict[Any, NDArray], target: NDArray | None) -> tuple[pd.Index, Pairs]:
    count = len(units) if target is not None else len(units) * (len(units) - 1) // 2
    if not 1 <= count <= MAX_TESTS:
        raise ValueError(
            f"A screen runs from 1 to {MAX_TESTS:,} tests, and {len(units):,} column(s) give "
            f"{count:,}. Without y, every pair of columns is a test."
        )
    if target is not None:
        return pd.Index(list(units), tupleize_cols=False), [(x, target) for x in units.values()]
    pairs = list(itertools.combinations(units, 2))
    index = pd.MultiIndex.from_tuples(pairs, names=["x", "y"])
    return index, [(units[second], units[first]) for first, second in pairs]
