"""The results of independence tests: one test, or several side by side."""

from collections.abc import Iterator
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..inputs.sample import Description
from .excerpt import Excerpt
from .frozen import Frozen

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure
    from statsmodels.iolib.summary import Summary

_HOLDS_ITS_OWN = 0.4  # the share of the strongest evidence at which a simpler component is named


class Component(NamedTuple):
    component: str
    sees: str
    evidence: float
    pvalue: float
    x_columns: tuple[str, ...]
    y_columns: tuple[str, ...]


class Lag(NamedTuple):
    lag: int
    statistic: float
    pvalue: float


@dataclass(frozen=True, eq=False, kw_only=True)
class IndependenceResult(Frozen):
    """The result of a test. It unpacks to ``statistic, pvalue``.

    Attributes
    ----------
    statistic, pvalue : float
        The statistic is large under dependence.
    pvalue_interval : tuple of float or None
        A 95% interval for the p-value that endless resampling would give. None where the p-value
        comes from a gamma tail.
    smi : float or None
        The k-NN estimate of SMI in nats, on the values as tested. None for HSIC and dCor.
    test, statistic_name : str
        The names of the test and of its statistic.
    method : str
        "permutation" or "gamma".
    design, hypothesis : str
        How rows were resampled, and the null hypothesis.
    exact : bool
        Whether the level is exact, given the design.
    null_distribution : ndarray
        The statistic on each resample. Empty where the gamma null has a closed form.
    seed : int
        Pass it as `rng` to repeat the run.
    """

    statistic: float = 0.0
    pvalue: float = 1.0
    pvalue_interval: tuple[float, float] | None = None
    smi: float | None = None
    test: str
    statistic_name: str = field(repr=False)
    method: str
    design: str
    hypothesis: str = field(repr=False)
    exact: bool = field(repr=False)
    null_distribution: NDArray = field(default_factory=lambda: np.empty(0), repr=False)
    seed: int
    data: Description = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    _smi_scope: str = field(default="", repr=False)
    _components: tuple[Component, ...] = field(default=(), repr=False)
    _lags: tuple[Lag, ...] = field(default=(), repr=False)
    _excerpt: Excerpt | None = field(default=None, repr=False)
    _null_curve: tuple[NDArray, NDArray] | None = field(default=None, repr=False)

    def __iter__(self) -> Iterator[float]:
        return iter((self.statistic, self.pvalue))

    def __getitem__(self, place: int) -> float:
        return (self.statistic, self.pvalue)[place]

    @property
    def nobs(self) -> int:
        """The number of rows used."""
        return self.data.nobs

    @property
    def n_dropped(self) -> int:
        """The number of rows dropped for missing values."""
        return self.data.n_dropped

    @property
    def n_resamples(self) -> int:
        """The number of resamples drawn."""
        return len(self.null_distribution)

    @property
    def components(self) -> pd.DataFrame:
        """A row for each kind of dependence that the adaptive test looks for; else empty.

        `pvalue` is adjusted for looking at all of them, and `evidence` is the log of the
        component's part of the pool. Where `pvalue` is at most 0.05, `x_columns` and `y_columns` name the
        columns that contribute most.
        """
        return pd.DataFrame(self._components, columns=Component._fields).set_index("component")

    @property
    def lags(self) -> pd.DataFrame:
        """A row for each of the `lags`, with p-values adjusted across them; else empty."""
        return pd.DataFrame(self._lags, columns=Lag._fields).set_index("lag")

    def summary_frame(self) -> pd.DataFrame:
        """The figures as one row."""
        low, high = self.pvalue_interval or (float("nan"),) * 2
        row = {
            "statistic": self.statistic,
            "pvalue": self.pvalue,
            "pvalue_low": low,
            "pvalue_high": high,
            "smi": float("nan") if self.smi is None else self.smi,
            "nobs": self.nobs,
            "method": self.method,
            "n_resamples": self.n_resamples,
        }
        return pd.DataFrame(row, index=pd.Index([self.test], name="test"))

    def summary(self) -> "Summary":
        """Tables for a paper, with ``as_text``, ``as_html``, ``as_latex`` and ``as_csv``."""
        from .report import Report, Table, frame_table

        pvalue = f"{self.pvalue:.4g}"
        if self.pvalue_interval:
            pvalue += " (95% Monte Carlo interval {:.2g} to {:.2g})".format(*self.pvalue_interval)
        figures = [
            ("Statistic", f"{self.statistic:.4g} ({self.statistic_name})"),
            ("P-value", pvalue),
        ]
        figures += [] if self.smi is None else [("SMI (nats)", f"{self.smi:.4f}{self._smi_scope}")]
        tables = [Table(self._facts(figures), title=self.test)]
        notes = list(self.notes)
        if self._components:
            rows = [(c.component, c.sees, f"{c.pvalue:.3g}") for c in self._components]
            tables.append(Table(rows, ["Component", "Sees", "Adjusted p"]))
            notes[:0] = self._findings()
        if self._lags:
            lags = self.lags.reset_index().set_axis(["Lag", "Statistic", "Adjusted p"], axis=1)
            tables.append(frame_table(lags))
            notes.append("At a positive lag, x comes before y.")
        return Report(tables, notes)

    def plot(self) -> "Figure":
        """Draw the null distribution with the observed value, and the most informative slice."""
        from .plots import as_text, new_figure

        if self._excerpt is None:
            raise ValueError("There is nothing to plot: x or y is constant.")
        figure, (left, right) = new_figure(2)
        self._draw_null(left)
        (u, x_label), (v, y_label) = self._excerpt.best_slice()
        right.scatter(u, v, s=10, alpha=0.6, linewidths=0)
        shown = f" ({len(u):,} rows shown)" if len(u) < self.nobs else ""
        right.set(xlabel=as_text(x_label), ylabel=as_text(y_label, 40))
        right.set_title("Most informative slice" + shown, fontsize="medium")
        return figure

    def _draw_null(self, ax: "Axes") -> None:
        null = self.null_distribution
        if len(null):
            ax.hist(
                null,
                bins=min(40, 2 + len(null) // 5),
                density=np.ptp(null) > 0,
                color="0.7",
                label="null",
            )
        elif self._null_curve:
            ax.fill_between(*self._null_curve, color="0.7", label="gamma null")
        ax.axvline(self.statistic, color="C3", label="observed")
        ax.set(xlabel=self.statistic_name, ylabel="density", yticks=[])
        ax.set_title(f"{self.test}: p = {self.pvalue:.3g}", fontsize="medium")
        ax.legend(frameon=False)

    def _facts(self, figures: list[tuple[str, str]]) -> list[tuple[str, str]]:
        from .report import data_facts

        return [
            ("Null", self.hypothesis),
            ("Alternative", "they are dependent, in any way"),
            *data_facts(self.data),
            ("Design", self.design),
            *figures,
            ("Method", f"{self.method} ({'exact' if self.exact else 'approximate'})"),
            ("Resamples", f"{self.n_resamples:,}" if self.n_resamples else "none needed"),
            ("Seed", f"rng={self.seed}"),
        ]

    def _findings(self) -> list[str]:
        found = [row for row in self._components if row.x_columns]
        if not found:
            return ["No single kind of dependence stands out at the 0.05 level."]
        # General components see simple shapes too, so name the simplest that holds its own.
        strongest = max(row.evidence for row in found)
        main = next(r for r in found if r.evidence >= min(_HOLDS_ITS_OWN * strongest, strongest))
        x, y = ", ".join(main.x_columns), ", ".join(main.y_columns)
        return [f"Main finding: {main.sees}, carried by {x} in x and {y} in y."]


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

    def summary_frame(self) -> pd.DataFrame:
        """A row for each test."""
        rows = pd.concat([self[test].summary_frame() for test in self])
        return rows.set_axis(pd.Index(list(self), name="test"))

    def summary(self) -> "Summary":
        """Tables for a paper, with ``as_text``, ``as_html``, ``as_latex`` and ``as_csv``."""
        from .report import Report, Table

        first = self["smi"]
        facts = first._facts([("SMI (nats)", f"{first.smi:.4f}{first._smi_scope}")])
        rows = [
            (r.test, r.statistic_name, f"{r.statistic:.4g}", f"{r.pvalue:.4g}")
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
