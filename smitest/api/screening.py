"""Test many columns against a target, or against one another, and correct for their number."""

from collections import Counter
from collections.abc import Mapping, Sequence
from dataclasses import replace
from typing import Any, Unpack

import numpy as np

from ..inputs.canonical import canonical, signatures
from ..inputs.checks import check_between, check_flag
from ..inputs.options import Settings, SmiOptions, takes_options
from ..inputs.sample import Block, Sample, complete_rows, warn
from ..inputs.tables import Layout, Table, read_table
from ..nulls import choose_null, multiplicity
from ..pipeline import Screener, choose_statistic, read, read_call
from ..results.screen_result import Keys, ScreenResult
from ..screens.candidates import Candidates, Pairs
from ..screens.describing import Describer
from ..screens.rounds import Rounds

_MOST_NOTES = 5  # that a summary has room for


@takes_options(missing="drop")
def screen(
    x: Any,
    y: Any = None,
    *,
    each_target: bool = False,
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
        The candidates. A text or categorical column is one candidate. With `data`, x may be a
        formula such as ``"y ~ ."``.
    y : array_like, Series or DataFrame, optional
        The target: one or several columns, or a class label.
    each_target : bool
        Test each column of x with each column of y, under one correction.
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
    x, y, settings = read_call(screen, x, y, options, needs_y=False)
    alpha = check_between("alpha", alpha)
    correction = multiplicity.check_correction(correction)
    counts = choose_null(settings).exact and not settings.stop_after
    if correction == multiplicity.MAX_T and (y is None or not counts):
        raise ValueError(
            'correction="max_t" needs a target y, method="permutation" and no stop_after.'
        )
    if check_flag("each_target", each_target) and y is None:
        raise ValueError("each_target=True needs the targets as y.")

    x = read_table(x, "x")
    y = None if y is None else read_table(y, "y")
    filled = _filled(x, settings)
    shared = read(
        filled, filled if y is None else _filled(y, settings) if each_target else y, settings
    )
    data = replace(shared.describe(), ignored=())
    shared = _in_order(shared, one_target=y is not None and not each_target)
    notes = []
    targets = None
    if y is None:
        del data.variables["y"]
    elif each_target:
        targets = Candidates.of(y, shared.origin)
    else:
        targets = Candidates.whole(shared["y"].values)
        if shared["y"].constant:
            notes.append(warn("y is constant, so nothing can depend on it: p = 1."))
    pairs = Pairs.of(Candidates.of(x, shared.origin, groups), targets)
    keys = Keys(pairs.x.names, pairs.y.names if y is None or each_target else None, pairs.places)

    screener = Screener.of(choose_statistic(test, shared, settings), shared, settings)
    rounds = Rounds(screener, pairs, correction, alpha, settings.progress)
    corrected = rounds.run()
    figures = {
        "statistic": rounds.statistics,
        "pvalue": rounds.pvalues,
        "pvalue_corrected": corrected,
    }
    figures |= {"nobs": rounds.nobs, "n_resamples": rounds.drawn}
    return ScreenResult(
        test=screener.method.title,
        correction=correction,
        alpha=alpha,
        method=settings.method,
        design=_common_design(rounds.designs),
        seed=settings.rng,
        data=data,
        notes=(*notes, *_common_notes(rounds.notes, keys)),
        _keys=keys,
        _figures=figures | ({} if rounds.lags is None else {"lag": rounds.lags}),
        _skipped=rounds.skipped,
        _upper_labels=_upper_labels(x) | ({} if y is None else _upper_labels(y)),
        _describe=Describer(screener, pairs, rounds.relatives, rounds.lags, settings.progress),
    )


def _filled(table: Table, settings: Settings) -> Table:
    """Missing cells are settled test by test, so the sample that tests share sees them filled in."""
    if not np.isnan(table.values).any():
        return table
    complete_rows([table], settings.missing)
    return replace(table, values=np.nan_to_num(table.values))


def _in_order(shared: Sample, one_target: bool) -> Sample:
    """In a canonical order, for which one number a row stands for all of a side's candidates."""
    summaries = {
        role: Block.of(signatures(shared[role].values)[0][:, None], Layout.of_numbers(role, ("",)))
        for role in ("x" if one_target else "xy")
        if not shared[role].constant
    }
    return canonical(replace(shared, blocks=shared.blocks | summaries))


def _upper_labels(table: Table) -> dict[str, Any]:
    """For each column of two labels, the one that counts as higher."""
    columns = zip(table.layout.variables, table.layout.encodings, strict=True)
    return {name: e.levels[-1] for name, e in columns if e.levels and len(e.levels) == 2}


def _common_design(designs: Counter[str]) -> str:
    """The design that the tests share, or the first clauses of their most usual ones."""
    if len(designs) <= 1:
        return next(iter(designs), "none")
    clauses: Counter[str] = Counter()
    for design, count in sorted(designs.items()):
        clauses[design.split(", ")[0]] += count
    return "; or ".join(clause for clause, _ in clauses.most_common(_MOST_NOTES))


def _common_notes(said: dict[str, tuple[int, int]], keys: Keys) -> list[str]:
    """What the single tests would have said most often, each once and with its reach."""
    notes = []
    for note in sorted(said, key=lambda note: (-said[note][1], said[note][0]))[:_MOST_NOTES]:
        first, count = said[note]
        (label,) = keys.labels(np.array([first]))
        others = f" and {count - 1:,} more" if count > 1 else ""
        notes.append(note if count == len(keys.places) else f"For {label}{others}: {note}")
    return notes
