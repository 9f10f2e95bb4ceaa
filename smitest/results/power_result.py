"""The result of a power study."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..inputs.checks import check_choice
from .frozen import Frozen

if TYPE_CHECKING:
    from matplotlib.figure import Figure
    from statsmodels.iolib.summary import Summary


@dataclass(frozen=True, eq=False)
class PowerResult(Frozen):
    """The power of each test in each cell of a grid.

    Attributes
    ----------
    pvalues, null_pvalues : ndarray
        A row for each row of `summary_frame`, and a column for each trial. The null pairs a
        trial's x with the y of an independent draw.
    alpha : float
        The level.
    seed : int
        Pass it as `rng` to repeat the study.
    """

    pvalues: NDArray = field(repr=False)
    null_pvalues: NDArray = field(repr=False)
    alpha: float
    seed: int
    _keys: pd.DataFrame = field(repr=False)
    _seconds: NDArray = field(repr=False)

    @classmethod
    def of(
        cls,
        cells: list[dict[str, Any]],
        tests: list[str],
        records: NDArray,
        alpha: float,
        seed: int,
    ) -> "PowerResult":
        keys = pd.DataFrame([{"test": test, **cell} for cell in cells for test in tests])
        pvalues, seconds, null = records.transpose(3, 0, 2, 1).reshape(3, len(keys), -1)
        return cls(pvalues, null, alpha, seed, keys, np.median(seconds, axis=1))

    @property
    def n_trials(self) -> int:
        """The number of data sets in each cell."""
        return self.pvalues.shape[1]

    def summary_frame(self) -> pd.DataFrame:
        """A row for each test and cell.

        `power_low` and `power_high` are a 95% Clopper-Pearson interval. `size` is the rejection
        rate under independence, `auc` the area under the ROC curve of the p-values, and `seconds`
        the median time of one test.
        """
        from scipy.stats import mannwhitneyu
        from statsmodels.stats.proportion import proportion_confint

        hits, n = np.sum(self.pvalues <= self.alpha, axis=1), self.n_trials
        low, high = proportion_confint(hits, n, method="beta")
        wins = mannwhitneyu(self.null_pvalues, self.pvalues, axis=1, method="asymptotic").statistic
        return self._keys.assign(
            power=hits / n,
            power_low=low,
            power_high=high,
            size=np.mean(self.null_pvalues <= self.alpha, axis=1),
            auc=wins / n**2,
            seconds=self._seconds,
        )

    def summary(self) -> "Summary":
        """Tables for a paper, with ``as_text``, ``as_html``, ``as_latex`` and ``as_csv``."""
        from .report import Report, Table, frame_table

        frame = self.summary_frame()
        shown = self._keys.assign(
            power=frame["power"].map("{:.3f}".format),
            interval=[
                f"{a:.2f} to {b:.2f}" for a, b in frame[["power_low", "power_high"]].to_numpy()
            ],
            size=frame["size"].map("{:.3f}".format),
            auc=frame["auc"].map("{:.3f}".format),
            seconds=frame["seconds"].map("{:.2g}".format),
        )
        facts = [
            ("Level", f"{self.alpha:g}"),
            ("Trials", f"{self.n_trials:,}"),
            ("Seed", f"rng={self.seed}"),
        ]
        return Report([Table(facts, title="Power study"), frame_table(shown)])

    def plot(self, measure: str = "power") -> "Figure":
        """Draw "power", "size", "auc" or "seconds" against the first parameter that varies.

        Each test has a curve, and each combination of any other parameters a panel.
        """
        from .plots import as_text, new_figure

        check_choice("measure", measure, ("power", "size", "auc", "seconds"))
        frame, parameters = self.summary_frame(), list(self._keys.columns[1:])
        along, *others = [p for p in parameters if frame[p].nunique() > 1] or ["nobs"]
        panels = list(frame.groupby(others, sort=False)) if others else [((), frame)]
        figure, axes = new_figure(len(panels), width=4.6 if len(panels) < 3 else 3.4)
        for ax, (values, panel) in zip(axes, panels, strict=True):
            curves = []
            for _, rows in panel.sort_values(along, kind="stable").groupby("test", sort=False):
                curves += ax.plot(rows[along], rows[measure], marker="o", markersize=4)
                if measure == "power":
                    ax.fill_between(rows[along], rows["power_low"], rows["power_high"], alpha=0.15)
            title = ", ".join(
                f"{name} = {value}" for name, value in zip(others, values, strict=True)
            )
            ax.set(xlabel=as_text(along), ylabel=measure, title=as_text(title))
            if measure in ("power", "size"):
                ax.axhline(self.alpha, color="0.5", linewidth=0.8, linestyle="--")
            if measure in ("power", "auc"):
                ax.set_ylim(0 if measure == "power" else 0.4, 1.02)
        axes[-1].legend(curves, map(as_text, frame["test"].unique()), frameon=False)
        return figure
