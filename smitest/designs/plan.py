"""What a design settles: the rows to use, how to resample them, and the null in words."""

from collections.abc import Callable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..conditional.nuisance import Nuisance
from ..conditional.products import Adjustment
from ..inputs.labels import crossed
from ..inputs.sample import varying_columns
from ..resampling.schemes import Scheme, WithinGroups
from ..resampling.statistic import Statistic


@dataclass(frozen=True)
class Plan:
    """The values to test, in `rows` of the sample. Each design returns a changed copy."""

    x: NDArray
    y: NDArray
    rows: NDArray
    scheme: Scheme
    design: str = "independent rows"
    hypothesis: str = "x and y are independent"
    proviso: str = ""  # the design's part of that, for a test with a claim of its own
    scope: str = ""  # words for the values on which an estimate is taken
    notes: tuple[str, ...] = ()
    exact: bool = True
    free: bool = True  # whether the scheme draws every order, as a closed-form law requires
    strata: NDArray | None = None  # groups whose differences are no evidence
    lags: tuple[int, ...] = ()
    partners: tuple[NDArray, ...] = ()  # at each lag, the row of y for each row of x, or -1
    nuisance: Nuisance | None = None
    adjustment: Adjustment | None = None  # made from the nuisance
    refit: Callable[[Statistic], Statistic] | None = None  # if y is fitted anew to each resample
    y_first: bool = False  # whether the canonical order of the sides is y and then x

    @property
    def constant(self) -> bool:
        return not (self.x.size and self.y.size)

    def units(self) -> NDArray:
        """A label for each row, such that rows with different labels are about independent."""
        if self.nuisance and self.nuisance.units is not None:
            return self.nuisance.units
        return np.arange(len(self.x))

    def turns(self, rng: np.random.Generator) -> NDArray | None:
        """The order in which a search takes rows, those of one unit together; None if it may not."""
        if self.lags or (self.refit and self.strata is not None):
            return None  # a refit's orders keep no structure among the rows
        if hasattr(self.scheme, "turns"):
            return self.scheme.turns
        units = self.units()
        return np.argsort(rng.permutation(units.max() + 1))[units]

    def varying(self) -> "Plan":
        """Without the columns that the design has left constant."""
        x, y = (varying_columns(side) for side in (self.x, self.y))
        return self if x.all() and y.all() else replace(self, x=self.x[:, x], y=self.y[:, y])

    def tested(self, symmetric: bool) -> "Plan":
        """As a statistic takes it: with the sides in their canonical order, if they may trade places."""
        return self.swapped() if symmetric and self.y_first else self

    def swapped(self) -> "Plan":
        """With x and y in each other's place. Each of `lags` keeps its meaning."""
        partners = tuple(map(_reversed_pairs, self.partners))
        adjustment = self.adjustment and self.adjustment.swapped()
        return replace(
            self,
            x=self.y,
            y=self.x,
            partners=partners,
            adjustment=adjustment,
            y_first=not self.y_first,
        )

    def take(self, rows: NDArray) -> "Plan":
        """Those of its rows, in that order."""
        strata = None if self.strata is None else crossed(self.strata[rows])
        scheme = WithinGroups(strata, len(rows))
        kept = self.rows[rows]
        return replace(
            self, x=self.x[rows], y=self.y[rows], rows=kept, scheme=scheme, strata=strata
        )


def _reversed_pairs(partners: NDArray) -> NDArray:
    found = np.full_like(partners, -1)
    found[partners[partners >= 0]] = np.flatnonzero(partners >= 0)
    return found
