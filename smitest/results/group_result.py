"""The result of a test of groups."""

from collections.abc import Callable
from dataclasses import dataclass, field, replace
from typing import TYPE_CHECKING, Any, Self

import numpy as np
import pandas as pd

from ..nulls.multiplicity import holm
from ..runtime.caches import lazy
from ..statistics.adaptive.views import VARYING
from .independence_result import NAMING_LEVEL, IndependenceResult
from .wording import probability, share

if TYPE_CHECKING:
    from .report import Table

Compared = dict[tuple[Any, Any], IndependenceResult | str]  # each pair's test, or why it has none
_MOST_SHOWN = 8  # groups, whose pairs a summary lists


@dataclass(frozen=True, eq=False, kw_only=True)
class GroupResult(IndependenceResult):
    """A test result whose `components` are location, spread and shape, and which compares pairs."""

    groups: tuple[Any, ...] = field(repr=False)
    _compare: Callable[[], Compared] | pd.DataFrame = field(repr=False)
    _alternative = "the groups differ, in any way"

    @property
    def pairwise(self) -> pd.DataFrame:
        """A row for each pair of groups, tested on its own rows when first asked for.

        `pvalue_corrected` holds the family-wise error by Holm's method, and is never below the
        overall p-value. Where it is at most 0.05, `differs_in` gives the main kind of difference.
        """
        return self._pairwise.copy()

    def remove_data(self) -> Self:
        """A copy that holds none of the rows, for sharing. It can no longer draw the slice."""
        return replace(super().remove_data(), _compare=self._pairwise)

    def __getstate__(self) -> dict[str, Any]:
        """The pairs are tested on all the rows, which a pickle must not carry."""
        return vars(self) | {"_compare": self._pairwise}

    @lazy
    def _pairwise(self) -> pd.DataFrame:
        if isinstance(self._compare, pd.DataFrame):
            return self._compare
        compared = self._compare()
        index = pd.MultiIndex.from_tuples(compared, names=["group1", "group2"])
        frame = pd.DataFrame(map(_row, compared.values()), index, list(_row("")))
        tested = frame["pvalue"].notna()
        if tested.any():
            corrected = holm(frame["pvalue"][tested].to_numpy())
            frame.loc[tested, "pvalue_corrected"] = np.maximum(corrected, self.pvalue)
        frame.loc[~(frame["pvalue_corrected"] <= NAMING_LEVEL), "differs_in"] = ""
        return frame

    def _details(self) -> list["Table"]:
        from .report import Table

        if not 2 < len(self.groups) <= _MOST_SHOWN:
            return super()._details()
        rows = [
            (
                "{} and {}".format(*row.Index),
                row.differs_in or row.note,
                share(row.strength),
                probability(
                    row.pvalue_corrected, at_floor=row.pvalue * (1 + row.n_resamples) <= 1.001
                ),
                f"{row.nobs:,}",
            )
            for row in self._pairwise.itertuples()
        ]
        header = ["Pair", "Differs in", "Strength", "P-value (Holm)", "Rows"]
        return [*super()._details(), Table(rows, header)]

    def _findings(self) -> list[str]:
        if not self._components:
            return []
        if (main := self._main) is None:
            return [f"No single kind of difference stands out at the {NAMING_LEVEL} level."]
        columns = f", most in {', '.join(main.x_columns)}" * bool(main.x_columns)
        how = "by an amount that varies" if main.component == VARYING else f"in {main.component}"
        return [f"Main finding: the groups differ {how}{columns}."]


def _row(result: IndependenceResult | str) -> dict[str, Any]:
    row = dict.fromkeys(["statistic", "pvalue", "pvalue_corrected", "strength"], np.nan)
    blank: dict[str, Any] = row | {"differs_in": "", "nobs": 0, "n_resamples": 0, "note": ""}
    if isinstance(result, str):
        return blank | {"note": result}
    names = "statistic", "pvalue", "strength", "nobs", "n_resamples"
    found = {name: getattr(result, name) for name in names}
    return blank | found | {"differs_in": result._main.component if result._main else ""}
