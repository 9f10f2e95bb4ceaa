"""Several tests side by side."""

from collections.abc import Iterator
from dataclasses import dataclass
from typing import TYPE_CHECKING

import pandas as pd

from .independence_result import IndependenceResult
from .wording import number

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .report import Report


@dataclass(frozen=True, eq=False)
class ComparisonResult:
    """Several tests on the same rows, scaling and resamples. ``result["dcor"]`` gives one."""

    _results: dict[str, IndependenceResult]

    def __getitem__(self, test: str) -> IndependenceResult:
        return self._results[test]

    def __iter__(self) -> Iterator[str]:
        return iter(self._results)

    def __repr__(self) -> str:
        return f"ComparisonResult({', '.join(f'{t}: p={self[t].pvalue:.4g}' for t in self)})"

    @property
    def seed(self) -> int:
        """Pass it as `rng` to repeat the run."""
        return self["smi"].seed

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self["smi"].nobs

    def remove_data(self) -> "ComparisonResult":
        """A copy that holds none of the rows, for sharing."""
        return ComparisonResult({test: self[test].remove_data() for test in self})

    def summary_frame(self) -> pd.DataFrame:
        """A row for each test."""
        rows = pd.concat([self[test].summary_frame() for test in self])
        return rows.set_axis(pd.Index(list(self), name="test"))

    def summary(self) -> "Report":
        """Tables for a paper."""
        from .report import Report, Table

        first = self["smi"]
        facts = first._facts(first._sizes())
        rows = [
            (r.test, r.statistic_name, number(r.statistic), r._printed(r.pvalue))
            for r in self._results.values()
        ]
        tables = (
            Table(facts, title="Independence tests"),
            Table(rows, ["Test", "Statistic", "Value", "P-value"]),
        )
        caution = "The p-values are not adjusted for running several tests: choose one beforehand."
        return Report(tables, [*first.notes, caution])

    def plot(self) -> "Figure":
        """Draw each test's null distribution with its observed value."""
        from .plots import new_figure

        figure, axes = new_figure(len(self._results), width=3.6, height=3.2)
        for ax, result in zip(axes, self._results.values(), strict=True):
            result._draw_null(ax)
        return figure
