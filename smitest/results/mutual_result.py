"""The result of a test of mutual independence."""

from dataclasses import dataclass, field
from typing import TYPE_CHECKING, NamedTuple

import pandas as pd

from .independence_result import NAMING_LEVEL, IndependenceResult
from .wording import probability

if TYPE_CHECKING:
    from .report import Table

_MOST_SHOWN = 12


class Subset(NamedTuple):
    blocks: tuple[str, ...]
    pvalue: float
    pvalue_corrected: float
    at_floor: bool


@dataclass(frozen=True, eq=False, kw_only=True)
class MutualResult(IndependenceResult):
    """A test result whose statistic, strength and slice are those of the strongest set of blocks."""

    _subsets: tuple[Subset, ...] = field(repr=False)
    _alternative = "some of them are dependent, in pairs or jointly"

    @property
    def subsets(self) -> pd.DataFrame:
        """A row for each set of blocks that was tested, with a p-value corrected for all of them."""
        return pd.DataFrame(self._subsets, columns=Subset._fields).drop(columns="at_floor")

    @property
    def involved(self) -> list[tuple[str, ...]]:
        """The sets that are dependent at 0.05, and hold no smaller one that is."""
        found = [s.blocks for s in self._subsets if s.pvalue_corrected <= NAMING_LEVEL]
        return [blocks for blocks in found if not any(set(other) < set(blocks) for other in found)]

    def _details(self) -> list["Table"]:
        from .report import Table

        rows = [
            (
                ", ".join(subset.blocks),
                "any link" if len(subset.blocks) == 2 else "a joint link",
                probability(subset.pvalue_corrected, subset.at_floor),
            )
            for subset in sorted(self._subsets, key=lambda s: s.pvalue_corrected)[:_MOST_SHOWN]
        ]
        return [Table(rows, ["Blocks", "Sees", "Adjusted p"])]

    def _findings(self) -> list[str]:
        if not self.involved:
            return [f"No one set of blocks stands out at the {NAMING_LEVEL} level."]
        sets = (
            " with ".join(b) if len(b) == 2 else f"{', '.join(b)} jointly" for b in self.involved
        )
        return [f"Main finding: {'; '.join(list(sets)[:_MOST_SHOWN])}."]
