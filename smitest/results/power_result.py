"""The result of a power study."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import bdtrc

from ..inputs.checks import check_choice
from .frozen import Frozen
from .wording import number, seed_fact, share, span

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from .report import Report

_FALSE_FLAG = 0.005  # the chance that a valid test is flagged in one cell
_MARKERS = "osD^vP*X"


@dataclass(frozen=True, eq=False, kw_only=True)
class PowerResult(Frozen):
    """The power of each test in each cell of a grid.

    Attributes
    ----------
    pvalues, null_pvalues : ndarray
        A row for each row of `summary_frame`, and a column for each trial. NaN marks a trial that
        failed or was not run.
    n_failed : ndarray
        For each row, the trials in which the draw or the test raised an error or gave NaN.
    alpha : float
        The level.
    seed : int
        Pass it as `rng` to repeat the study.
    """

    pvalues: NDArray = field(repr=False)
    null_pvalues: NDArray = field(repr=False)
    n_failed: NDArray = field(repr=False)
    alpha: float
    seed: int
    version: str = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    _keys: pd.DataFrame = field(repr=False)
    _seconds: NDArray = field(repr=False)

    @property
    def n_trials(self) -> int:
        """The number of data sets in each cell."""
        return self.pvalues.shape[1]

    @property
    def size_inflated(self) -> NDArray:
        """For each row, whether its size is clearly above `alpha`, so that its power means nothing."""
        hits = np.sum(self.null_pvalues <= self.alpha, axis=1)
        count = _count(self.null_pvalues)
        return (hits > 0) & (bdtrc((hits - 1).clip(0), count, self.alpha) < _FALSE_FLAG)

    def summary_frame(self) -> pd.DataFrame:
        """A row for each test and cell.

        `power_low` and `power_high` are a 95% Clopper-Pearson interval, and a failed trial counts as
        no rejection. `size` is the rejection rate under the null, `auc` the area under the ROC curve
        of the p-values, and `seconds` the median time of one test. Where they have anything to say,
        the columns `n_trials`, `n_failed` and `size_inflated` follow.
        """
        from statsmodels.stats.proportion import proportion_confint

        hits = np.sum(self.pvalues <= self.alpha, axis=1)
        done = _count(self.pvalues) + self.n_failed
        low, high = proportion_confint(hits, done, method="beta")
        nulls = _count(self.null_pvalues)
        frame = self._keys.assign(
            power=hits / done,
            power_low=low,
            power_high=high,
            size=np.sum(self.null_pvalues <= self.alpha, axis=1) / np.where(nulls, nulls, np.nan),
            auc=list(map(_area_under_roc, self.pvalues, self.null_pvalues)),
            seconds=self._seconds,
        )
        if (done < self.n_trials).any():
            frame["n_trials"] = done
        if self.n_failed.any():
            frame["n_failed"] = self.n_failed
        if self.size_inflated.any():
            frame["size_inflated"] = self.size_inflated
        return frame

    def summary(self) -> "Report":
        """Tables for a paper."""
        from .report import Report, Table, frame_table

        frame, notes = self.summary_frame(), list(self.notes)
        shown = self._keys.astype(str).rename(columns={"test": "Test", "nobs": "Rows"})
        shown["Power"] = frame["power"].map(share)
        shown["95% interval"] = list(map(span, frame["power_low"], frame["power_high"]))
        shown["Size"] = [share(size, 3) for size in frame["size"]]
        shown["AUC"], shown["Seconds"] = frame["auc"].map(share), frame["seconds"].map(number)
        for column, title in ("n_trials", "Trials"), ("n_failed", "Failed"):
            if column in frame:
                shown[title] = frame[column]
        if self.size_inflated.any():
            shown["Size"] += np.where(self.size_inflated, "!", "")
            notes.append("! The size is above the level, so the power beside it means nothing.")
        if frame["size"].isna().any():
            notes.append("Size is blank where the null cannot be built from the draw. Pass null=.")
        facts = [
            ("Level", f"{self.alpha:g}"),
            ("Trials", f"{self.n_trials:,}"),
            seed_fact(self.seed, self.version),
        ]
        return Report([Table(facts, title="Power study"), frame_table(shown)], notes)

    def plot(self, measure: str = "power") -> "Figure":
        """Draw "power", "size", "auc" or "seconds" against the first parameter that varies.

        Each test has a curve, and each scenario or combination of other parameters a panel. A
        test whose size is above its level there is drawn dotted and hollow.
        """
        from .plots import as_text, small_multiples

        check_choice("measure", measure, ("power", "size", "auc", "seconds"))
        frame = self.summary_frame().assign(size_inflated=self.size_inflated)
        names = self._keys.select_dtypes(exclude="number").columns
        frame[names] = frame[names].astype(str)
        varying = [name for name in self._keys.columns[1:] if frame[name].nunique() > 1]
        along = next((name for name in varying if name != "scenario"), "nobs")
        others = [name for name in varying if name != along]
        panels = list(frame.groupby(others, sort=False)) if others else [((), frame)]
        figure, axes = small_multiples(len(panels))
        tests = list(frame["test"].unique())
        for ax, (values, panel) in zip(axes, panels, strict=True):
            self._draw_panel(ax, panel.sort_values(along, kind="stable"), along, measure, tests)
            pairs = zip(others, values, strict=True)
            title = ", ".join(v if name == "scenario" else f"{name} = {v}" for name, v in pairs)
            ax.set_title(as_text(title, 28), fontsize="medium")
        key = [axes[0].plot([], [], **_style(place))[0] for place in range(len(tests))]
        if self.size_inflated.any():
            key += axes[0].plot([], [], ":o", color="0.4", markerfacecolor="white", markersize=4)
            tests.append("size above the level")
        figure.legend(key, map(as_text, tests), frameon=False, ncols=4, loc="outside upper center")
        figure.supxlabel("rows" if along == "nobs" else as_text(along), fontsize="medium")
        figure.supylabel(measure, fontsize="medium")
        return figure

    def _draw_panel(
        self, ax: "Axes", panel: pd.DataFrame, along: str, measure: str, tests: list[str]
    ) -> None:
        if panel[along].isin([-np.inf, np.inf]).any():  # a numeric axis would leave those out
            panel = panel.astype({along: str})
        for test, rows in panel.groupby("test", sort=False):
            style = _style(tests.index(test))
            if rows["size_inflated"].any():
                style |= {"linestyle": ":", "markerfacecolor": "white"}
            ax.plot(rows[along], rows[measure], **style)
            if measure == "power":
                band = rows["power_low"], rows["power_high"]
                ax.fill_between(rows[along], *band, color=style["color"], alpha=0.12, linewidth=0)
        if measure in ("power", "size"):
            ax.axhline(self.alpha, color="0.5", linewidth=0.8, linestyle="--")
        if measure in ("power", "auc"):
            ax.set_ylim(-0.02 if measure == "power" else 0.4, 1.04)


def _style(place: int) -> dict[str, Any]:
    """A marker as well as a colour, for print in grey."""
    return {"color": f"C{place}", "marker": _MARKERS[place % len(_MARKERS)], "markersize": 4}


def _count(pvalues: NDArray) -> NDArray:
    return np.sum(~np.isnan(pvalues), axis=1)


def _area_under_roc(pvalues: NDArray, null: NDArray) -> float:
    from scipy.stats import mannwhitneyu

    pvalues, null = pvalues[~np.isnan(pvalues)], null[~np.isnan(null)]
    if not (len(pvalues) and len(null)):
        return np.nan
    return mannwhitneyu(null, pvalues, method="asymptotic").statistic / len(null) / len(pvalues)
