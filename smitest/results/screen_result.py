"""The result of a screen."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from itertools import islice
from typing import TYPE_CHECKING, Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..estimators.links import KINDS
from ..inputs.checks import check_choice, check_count
from ..inputs.sample import Description
from ..nulls.multiplicity import correction_in_words
from ..runtime.caches import lazy
from ..runtime.version import VERSION
from .frozen import Frozen
from .wording import probability, seed_fact, share

if TYPE_CHECKING:
    from matplotlib.figure import Figure

    from .report import Report, Table

_DIRECTIONS = np.array(["", "positive", "negative"])  # by sign
_MOST_REASONS = 5  # for tests that were not run
_WIDEST_GRID = 8  # targets, that a summary sets side by side


class Keys(NamedTuple):
    """Test t is of ``x[places[t, 0]]``, and unless there is one target, of ``y[places[t, 1]]``."""

    x: pd.Index
    y: pd.Index | None
    places: NDArray

    def at(self, tests: NDArray) -> pd.Index:
        if self.y is None:
            return self.x[tests]
        return pd.MultiIndex([self.x, self.y], list(self.places[tests].T), names=["x", "y"])

    def labels(self, tests: NDArray) -> list[str]:
        return [str(k) if self.y is None else " with ".join(map(str, k)) for k in self.at(tests)]


@dataclass(frozen=True, eq=False, kw_only=True)
class ScreenResult(Frozen):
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
    version: str = field(default=VERSION, repr=False)
    data: Description = field(repr=False)
    notes: tuple[str, ...] = field(repr=False)
    _keys: Keys = field(repr=False)
    _figures: dict[str, NDArray] = field(repr=False)
    _skipped: dict[int, str] = field(repr=False)
    _upper_labels: dict[str, Any] = field(repr=False)
    _describe: Callable[[NDArray], NDArray] = field(repr=False)

    @property
    def rejected(self) -> list[Any]:
        """The columns, groups or pairs found dependent, the most significant first."""
        return self._keys.at(self._ranked(np.flatnonzero(self._reject))).tolist()

    def summary_frame(self, top: int | None = None) -> pd.DataFrame:
        """A row for each test, in the order of the columns; or for the `top` most significant.

        `kind` and `direction` describe a link whose own p-value is at most `alpha`, and `strength`
        is that of `smi_test`. `nobs` counts the rows used, and `note` says why a test was not run.
        """
        if top is None:
            return self._frame(np.arange(len(self._reject)), self._all_links)
        tests = self._best(check_count("top", top))
        return self._frame(tests, self._links(tests))

    def wide_frame(self, value: str = "pvalue_corrected") -> pd.DataFrame:
        """A column of `summary_frame`, with a row for each column of x and a column for each target."""
        if (targets := self._keys.y) is None:
            raise ValueError("A wide frame needs a screen of all pairs, or with each_target=True.")
        check_choice("value", value, [*self._figures, "reject", "kind", "direction", "strength"])
        own = (
            self._figures[value]
            if value in self._figures
            else self.summary_frame()[value].to_numpy()
        )
        grid = np.full(
            (len(self._keys.x), len(targets)), np.nan, float if own.dtype.kind in "if" else object
        )
        rows, columns = self._keys.places.T
        grid[rows, columns] = own
        if targets is self._keys.x:
            grid[columns, rows] = own
        return pd.DataFrame(grid, self._keys.x, targets)

    def remove_data(self) -> "ScreenResult":
        """A copy that holds none of the rows, for sharing."""
        return replace(self, _describe=self._all_links.__getitem__)

    def summary(self, top: int = 20) -> "Report":
        """Tables for a paper, listing the `top` most significant tests."""
        from .report import Report, Table, data_facts

        facts = [
            (
                "Null",
                "for each row below, independence" + " given z" * ("z" in self.data.variables),
            ),
            *data_facts(self.data),
            ("Design", self.design),
            ("Method", self.method),
            ("Tests", f"{len(self._reject) - len(self._skipped):,}"),
            ("Correction", f"{correction_in_words(self.correction)} at {self.alpha:g}"),
            ("Rejected", f"{self._reject.sum():,}"),
            seed_fact(self.seed, self.version),
        ]
        tests = self._best(check_count("top", top))
        tables = [Table(facts, title=f"Screen: {self.test}"), self._listing(tests)]
        notes = [*self.notes, *self._explanations(tests)]
        x, y, _ = self._keys
        if y is not None and y is not x and len(y) <= _WIDEST_GRID and len(x) <= top:
            tables.append(self._grid())
            notes.append("The grid gives strengths, with a star where independence is rejected.")
        return Report(tables, notes)

    def plot(self) -> "Figure":
        """Draw the corrected p-values: one point for each column, or a heat map of the pairs."""
        from .screen_plots import draw_heat_map, draw_points

        if self._keys.y is None:
            pvalues = pd.Series(self._figures["pvalue_corrected"], self._keys.x)
            return draw_points(pvalues, self.alpha, self._best(5))
        rule = f"{correction_in_words(self.correction)} at {self.alpha:g}"
        return draw_heat_map(self.wide_frame(), self.alpha, f"Dots: rejected by {rule}")

    @property
    def _reject(self) -> NDArray:
        return self._figures["pvalue_corrected"] <= self.alpha

    @lazy
    def _all_links(self) -> NDArray:
        links = self._links(np.arange(len(self._reject)))
        links.flags.writeable = False
        return links

    def _links(self, tests: NDArray) -> NDArray:
        found = np.tile([0, 0, np.nan], (len(tests), 1))
        run = ~np.isin(tests, list(self._skipped))
        found[run] = self._describe(tests[run])
        return found

    def _ranked(self, tests: NDArray) -> NDArray:
        return tests[
            np.lexsort((-self._figures["statistic"][tests], self._figures["pvalue"][tests]))
        ]

    def _best(self, count: int) -> NDArray:
        pvalues = np.nan_to_num(self._figures["pvalue"], nan=2)
        last = min(count, len(pvalues)) - 1
        return self._ranked(np.flatnonzero(pvalues <= np.partition(pvalues, last)[last]))[:count]

    def _frame(self, tests: NDArray, links: NDArray) -> pd.DataFrame:
        frame = pd.DataFrame({k: v[tests] for k, v in self._figures.items()}, self._keys.at(tests))
        frame.insert(3, "reject", self._reject[tests])
        kinds, signs = links[:, :2].astype(int).T
        unseen = ~(self._figures["pvalue"][tests] <= self.alpha)
        frame["kind"] = np.array([*KINDS, ""], object)[np.where(unseen, -1, kinds)]
        frame["direction"] = _DIRECTIONS.astype(object)[np.where(unseen, 0, signs)]
        frame["strength"] = links[:, 2]
        frame["note"] = (
            pd.Series(self._skipped, dtype=object).reindex(tests, fill_value="").to_numpy()
        )
        return frame

    def _listing(self, tests: NDArray) -> "Table":
        from .report import frame_table

        frame = self._frame(tests, self._links(tests))
        hits = frame["pvalue"] * (1 + frame["n_resamples"]) - 1
        floors = (hits.abs() <= 0.001) & (frame["n_resamples"] > 0)
        shown = {
            "Tested": self._keys.labels(tests),
            "Link": (frame["kind"] + ", " + frame["direction"]).str.strip(", "),
            **({"Lag": frame["lag"]} if "lag" in frame else {}),
            "Strength": frame["strength"].map(share),
            "P-value": map(probability, frame["pvalue"], floors),
            "Corrected": map(probability, frame["pvalue_corrected"], floors),
            "Rejected": frame["reject"],
            "Rows": frame["nobs"],
        }
        return frame_table(pd.DataFrame({title: list(cells) for title, cells in shown.items()}))

    def _grid(self) -> "Table":
        from .report import Table

        cells = self.wide_frame("strength").map(share) + np.where(
            self.wide_frame() <= self.alpha, "*", ""
        )
        return Table([[str(name), *row] for name, row in cells.iterrows()], ["", *map(str, cells)])

    def _explanations(self, shown: NDArray) -> list[str]:
        from .report import list_names

        x, y, places = self._keys
        names = {
            *map(str, x[places[shown, 0]]),
            *(self.data.variables["y"] if y is None else map(str, y)),
        }
        upper = [
            f"{label} for {name}" for name, label in self._upper_labels.items() if name in names
        ]
        notes = [f"Of two labels, the higher is {list_names(upper)}."] if upper else []
        by_reason = pd.Series(self._skipped, dtype=object).groupby(self._skipped)
        for reason, tests in islice(by_reason, _MOST_REASONS):
            labels = self._keys.labels(np.sort(tests.index))
            notes.append(f"Not tested ({reason}): {list_names(labels)}.")
        return notes
