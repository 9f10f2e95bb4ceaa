"""The result of an independence test."""

from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, ClassVar, NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..estimators.links import HOLDS_ITS_OWN
from ..estimators.strength import Strength
from ..inputs.checks import check_between
from ..inputs.sample import Description
from ..runtime.version import VERSION
from .excerpt import Excerpt
from .frozen import Frozen
from .slice_result import Slices, draw_slice
from .wording import number, probability, seed_fact, share, span

if TYPE_CHECKING:
    from matplotlib.axes import Axes
    from matplotlib.figure import Figure

    from .report import Report, Table

NAMING_LEVEL = 0.05  # a component's columns are named only if it is this significant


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


class Kept(NamedTuple):
    """What was measured on the excerpt before it was removed."""

    strength: Strength | None = None
    slices: Slices | None = None
    smi_margins: tuple[float, float] | None = None
    trend: str = ""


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
    test: str
    statistic_name: str = field(repr=False)
    method: str
    design: str
    hypothesis: str = field(repr=False)
    exact: bool = field(repr=False)
    null_distribution: NDArray = field(default_factory=lambda: np.empty(0), repr=False)
    seed: int
    version: str = field(default=VERSION, repr=False)
    data: Description = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    _smi: float | None = field(default=None, repr=False)  # NaN, if it is left to the excerpt
    _smi_scope: str = field(default="", repr=False)
    _components: tuple[Component, ...] = field(default=(), repr=False)
    _trend_columns: tuple[NDArray, NDArray] | None = field(default=None, repr=False)
    _lags: tuple[Lag, ...] = field(default=(), repr=False)
    _excerpt: Excerpt | None = field(default=None, repr=False)
    _kept: Kept = field(default=Kept(), repr=False)
    _null_curve: tuple[NDArray, NDArray] | None = field(default=None, repr=False)

    _alternative: ClassVar[str] = "they are dependent, in any way"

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
    def smi(self) -> float | None:
        """The k-NN estimate of SMI in nats, of the dependence that was tested; None for baselines."""
        if self._smi is None or not np.isnan(self._smi):
            return self._smi
        return self._excerpt.smi if self._excerpt else 0.0

    @property
    def smi_interval(self) -> tuple[float, float] | None:
        """An approximate 95% interval for `smi`; None for baselines, and below 20 rows."""
        if self.smi is None or self._smi_margins is None:
            return None
        below, above = self._smi_margins
        return max(self.smi - below, 0.0), max(self.smi + above, 0.0)

    @property
    def _smi_margins(self) -> tuple[float, float] | None:
        if self._excerpt and self._smi is not None:
            return self._excerpt.smi_margins
        return self._kept.smi_margins

    @property
    def strength(self) -> float:
        """sqrt(1 - exp(-2 I)), from 0 to 1, for the information I on the best slice.

        For Gaussian data it estimates the largest canonical correlation.
        """
        return self._strength.estimate if self._strength else 0.0

    def conf_int(self, alpha: float = 0.05) -> tuple[float, float]:
        """An approximate 1 - alpha interval for `strength`."""
        alpha = check_between("alpha", alpha)
        return self._strength.interval(alpha) if self._strength else (0.0, 0.0)

    @property
    def slices(self) -> Slices | None:
        """The best pair of directions; None if x or y is constant."""
        return Slices.of(self._excerpt) if self._excerpt else self._kept.slices

    def remove_data(self) -> Self:
        """A copy that holds none of the rows, for sharing. It can no longer draw the slice."""
        strength = self._strength and replace(self._strength, values=(np.empty(0), np.empty(0)))
        kept = Kept(strength, self.slices, self._smi_margins, self._trend)
        return replace(self, _smi=self.smi, _excerpt=None, _kept=kept)

    @property
    def _trend(self) -> str:
        """Its direction, as a sentence."""
        if self._excerpt and self._trend_columns:
            return self._excerpt.trend(*self._trend_columns)
        return self._kept.trend

    @property
    def _strength(self) -> Strength | None:
        return self._excerpt.strength if self._excerpt else self._kept.strength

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
            "strength": self.strength,
            "smi": float("nan") if self.smi is None else self.smi,
            "nobs": self.nobs,
            "method": self.method,
            "n_resamples": self.n_resamples,
        }
        return pd.DataFrame(row, index=pd.Index([self.test], name="test"))

    def summary(self) -> "Report":
        """Tables for a paper."""
        from .report import Report, Table

        pvalue = self._printed(self.pvalue)
        if self.pvalue_interval and self.pvalue_interval[0]:
            pvalue += f" (95% Monte Carlo interval {span(*self.pvalue_interval, digits=3)})"
        statistic = f"{number(self.statistic)} ({self.statistic_name})"
        facts = self._facts([("Statistic", statistic), ("P-value", pvalue), *self._sizes()])
        notes = [*self._findings(), *self.notes]
        notes += ["At a positive lag, x comes before y."] * bool(self._lags)
        return Report([Table(facts, title=self.test), *self._details()], notes)

    def _details(self) -> list["Table"]:
        from .report import Table

        kinds = [(c.component, c.sees, self._printed(c.pvalue)) for c in self._components]
        lags = [(str(r.lag), number(r.statistic), self._printed(r.pvalue)) for r in self._lags]
        headed = (
            (kinds, ["Component", "Sees", "Adjusted p"]),
            (lags, ["Lag", "Statistic", "Adjusted p"]),
        )
        return [Table(rows, header) for rows, header in headed if rows]

    def _printed(self, pvalue: float) -> str:
        """This test's p-value, or that of one of its parts."""
        return probability(pvalue, at_floor=self._unreached and pvalue == self.pvalue)

    @property
    def _unreached(self) -> bool:
        """Whether the p-value was counted, and no resample reached the statistic."""
        return self.pvalue_interval is not None and bool(self.pvalue_interval[0] == 0)

    def plot(self) -> "Figure":
        """Draw the null distribution, the best slice as it was tested, and any profile over lags."""
        from .null_plots import draw_lags
        from .plots import new_figure

        if self.slices is None:
            raise ValueError("There is nothing to plot: x or y is constant.")
        figure, axes = new_figure(1 + bool(self._excerpt) + bool(self._lags))
        self._draw_null(axes[0])
        if self._excerpt:
            draw_slice(axes[1], self._excerpt, self._smi_scope)
        if self._lags:
            draw_lags(axes[-1], self.lags, self.statistic_name)
        return figure

    def _sizes(self) -> list[tuple[str, str]]:
        if self.smi is None:
            return []
        strength = f"{share(self.strength)} (95% interval {span(*self.conf_int())})"
        smi = f"{self.smi:.2f}"
        if self.smi_interval:
            low, high = self.smi_interval
            digits = int(np.clip(1 - np.log10(high - low + 1e-9), 2, 5))  # as many as it has
            smi = f"{self.smi:.{digits}f} (95% interval {low:.{digits}f} to {high:.{digits}f})"
        return [("Strength", strength), ("SMI (nats)", smi + self._smi_scope)]

    def _draw_null(self, ax: "Axes") -> None:
        from .null_plots import draw_null
        from .plots import as_text

        pvalue = self._printed(self.pvalue)
        draw_null(ax, self.statistic, self.null_distribution, self._null_curve)
        ax.set_xlabel(as_text(self.statistic_name))
        ax.set_title(f"{self.test}: p {'= ' * pvalue[0].isdigit()}{pvalue}", fontsize="medium")

    def _facts(self, figures: list[tuple[str, str]]) -> list[tuple[str, str]]:
        from .report import data_facts

        return [
            ("Null", self.hypothesis),
            ("Alternative", self._alternative),
            *data_facts(self.data),
            ("Design", self.design),
            *figures,
            ("Method", f"{self.method} ({'exact' if self.exact else 'approximate'})"),
            ("Resamples", f"{self.n_resamples:,}" if self.n_resamples else "none needed"),
            seed_fact(self.seed, self.version),
        ]

    @property
    def _main(self) -> Component | None:
        """General components see simple shapes too, so it is the simplest that holds its own."""
        if not (found := [row for row in self._components if row.pvalue <= NAMING_LEVEL]):
            return None
        strongest = max(row.evidence for row in found)
        strong = [r for r in found if r.evidence >= min(HOLDS_ITS_OWN * strongest, strongest)]
        return next((r for r in strong if r.x_columns and r.y_columns), strong[0])

    def _findings(self) -> list[str]:
        if not self._components:
            return []
        if (main := self._main) is None:
            return [f"No single kind of dependence stands out at the {NAMING_LEVEL} level."]
        sides = {"x": main.x_columns, "y": main.y_columns}
        carriers = " and ".join(
            f"{', '.join(columns)} in {side}"
            for side, columns in sides.items()
            if columns and (len(columns) > 1 or tuple(columns) != self.data.variables[side])
        )
        finding = f"Main finding: {main.sees}" + f", carried by {carriers}" * bool(carriers) + "."
        return [finding + self._trend * (main is self._components[0])]
