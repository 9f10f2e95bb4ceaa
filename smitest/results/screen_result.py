"""The result of a screen."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd

from ..inputs.checks import check_count
from ..inputs.sample import Description

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from statsmodels.iolib.summary import Summary

_MAX_LABELS = 40  # that fit along an axis


@dataclass(frozen=True, eq=False)
class ScreenResult:
    """The tests of a screen, with their corrected p-values.

    Attributes
    ----------
    test, method, design, correction : str
        What was run.
    alpha : float
        The error rate that `rejected` controls.
    seed : int
        Pass it as `rng` to repeat the run.
    """

    test: str
    correction: str
    alpha: float
    method: str
    design: str
    seed: int
    data: Description = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    _frame: pd.DataFrame = field(repr=False)

    @property
    def rejected(self) -> list[Any]:
        """The columns, groups or pairs found dependent, the most significant first."""
        ranked = self._ranked()
        return ranked.index[ranked["reject"]].tolist()

    def summary_frame(self) -> pd.DataFrame:
        """A row for each test, in the order of the columns. `note` says why one was not run."""
        return self._frame.copy()

    def summary(self, top: int = 20) -> "Summary":
        """Tables for a paper, listing the `top` most significant tests."""
        from .report import Report, Table, data_facts, frame_table, list_names

        skipped = self._frame["note"][self._frame["note"] != ""]
        facts = [
            (
                "Null",
                "for each row below, independence" + " given z" * ("z" in self.data.variables),
            ),
            *data_facts(self.data),
            ("Design", self.design),
            ("Method", self.method),
            ("Tests", f"{len(self._frame) - len(skipped):,}"),
            ("Rejected", f"{len(self.rejected):,}, by {self.correction} at {self.alpha:g}"),
            ("Seed", f"rng={self.seed}"),
        ]
        best = self._ranked().head(check_count("top", top))
        shown = best[["statistic", "pvalue", "pvalue_corrected", "reject", "nobs"]]
        shown = shown.set_axis(["Statistic", "P-value", "Corrected", "Reject", "Rows"], axis=1)
        shown.insert(0, "Tested", [self._label(key) for key in best.index])
        notes = [
            f"Not tested ({reason}): {list_names([self._label(key) for key in group.index])}."
            for reason, group in list(skipped.groupby(skipped))[:5]
        ]
        tables = Table(facts, title=f"Screen: {self.test}"), frame_table(shown)
        return Report(tables, [*self.notes, *notes])

    def plot(self) -> "Figure":
        """Draw the corrected p-values: one point for each column, or a heat map of all pairs."""
        from .plots import new_figure

        figure, (ax,) = new_figure(width=7, height=5.5 if self._pairs else 4)
        heights = -np.log10(self._frame["pvalue_corrected"])
        label = r"$-\log_{10}$ corrected p-value"
        if self._pairs:
            figure.colorbar(self._heat_map(ax, heights), label=label)
        else:
            self._points(ax, heights)
            ax.set_ylabel(label)
        return figure

    @property
    def _pairs(self) -> bool:
        return isinstance(self._frame.index, pd.MultiIndex)

    def _label(self, key: Any) -> str:
        return " with ".join(map(str, key)) if self._pairs else str(key)

    def _ranked(self) -> pd.DataFrame:
        return self._frame.sort_values(["pvalue", "statistic"], ascending=[True, False])

    def _points(self, ax: "Axes", heights: pd.Series) -> None:
        from .plots import as_text

        colours = np.where(self._frame["reject"], "C3", "0.5")
        ax.scatter(np.arange(len(heights)), heights, c=colours, s=14)
        ax.axhline(-np.log10(self.alpha), color="C3", linewidth=0.8, linestyle="--")
        if len(heights) <= _MAX_LABELS:
            ax.set_xticks(range(len(heights)), map(as_text, heights.index), rotation=90)
            return
        ax.set_xlabel("column")
        for key in self.rejected[:5]:
            place = heights.index.get_loc(key)
            ax.annotate(
                as_text(key), (place, heights.iloc[place]), (4, 0), textcoords="offset points"
            )

    def _heat_map(self, ax: "Axes", heights: pd.Series) -> Any:
        from .plots import as_text

        first, second = (heights.index.get_level_values(level) for level in (0, 1))
        names = first.append(second).unique()
        rows, columns = names.get_indexer(first), names.get_indexer(second)
        matrix = np.full((len(names), len(names)), np.nan)
        matrix[rows, columns] = matrix[columns, rows] = heights
        image = ax.imshow(matrix, cmap="Blues", vmin=0, vmax=max(heights.max(), 2))
        if len(names) <= _MAX_LABELS:
            found = self._frame["reject"].to_numpy()
            ax.plot(
                [*rows[found], *columns[found]], [*columns[found], *rows[found]], ".", color="C1"
            )
            ax.set_xticks(range(len(names)), map(as_text, names), rotation=90)
            ax.set_yticks(range(len(names)), map(as_text, names))
            ax.set_title(
                f"Dots: rejected by {self.correction} at {self.alpha:g}", fontsize="medium"
            )
        return image
