"""Several test results in one table."""

from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING, Any

from .comparison_result import ComparisonResult
from .independence_result import IndependenceResult
from .wording import number, share, span

if TYPE_CHECKING:
    from .report import Report


def summary_col(
    results: Iterable[IndependenceResult] | Mapping[Any, IndependenceResult] | ComparisonResult,
    model_names: Iterable[Any] | None = None,
) -> "Report":
    """A table with a column for each test result, as statsmodels' `summary_col` makes for models.

    Parameters
    ----------
    results : sequence or mapping of test results, or a comparison
        A mapping's keys name the columns.
    model_names : sequence, optional
        The names of the columns; by default (1), (2) and so on.

    Examples
    --------
    >>> import smitest
    >>> options = {"data": smitest.datasets.penguins(), "missing": "drop", "rng": 0}
    >>> formulas = "bill_depth_mm ~ bill_length_mm", "bill_depth_mm ~ bill_length_mm | species"
    >>> table = smitest.summary_col([smitest.smi_test(f, **options) for f in formulas])
    >>> table.as_markdown().splitlines()[0]
    '|  | (1) | (2) |'
    """
    from .report import Report, Table, list_names

    if isinstance(results, Mapping | ComparisonResult):
        names = list(map(str, results))
        listed = [results[name] for name in results]
    else:
        listed = list(results)
        names = [f"({place})" for place in range(1, len(listed) + 1)]
    names = names if model_names is None else list(map(str, model_names))
    if not listed or not all(isinstance(result, IndependenceResult) for result in listed):
        raise TypeError("results must be a list or a dict of the results of single tests.")
    if len(names) != len(listed):
        raise ValueError(f"There are {len(listed)} results and {len(names)} model_names.")

    roles = dict.fromkeys(role for result in listed for role in result.data.variables)
    rows = {role: [list_names(r.data.variables.get(role, ()), 4) for r in listed] for role in roles}
    rows |= {
        "Test": [r.test for r in listed],
        "Design": [r.design for r in listed],
        "Rows": [f"{r.nobs:,}" for r in listed],
        "Statistic": [number(r.statistic) for r in listed],
        "P-value": [r._printed(r.pvalue) for r in listed],
        "Strength": [share(r.strength) for r in listed],
        "95% interval": [span(*r.conf_int()) for r in listed],
        "Seed": [str(r.seed) for r in listed],
    }
    notes = [f"{name}: {note}" for name, r in zip(names, listed, strict=True) for note in r.notes]
    versions = " and ".join(sorted({result.version for result in listed}))
    notes.append(f"The p-values are not adjusted for one another. By smitest {versions}.")
    return Report([Table([[title, *cells] for title, cells in rows.items()], ["", *names])], notes)
