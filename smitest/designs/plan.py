"""What a design settles: the rows to use, how to resample them, and the null in words."""

from collections.abc import Callable
from dataclasses import dataclass, replace

from numpy.typing import NDArray

from ..inputs.sample import varying_columns
from ..resampling.schemes import Scheme
from ..resampling.statistic import Statistic

Binder = Callable[[NDArray], Statistic]  # from values of y, to the statistic on x and those


@dataclass(frozen=True)
class Plan:
    """The values to test, in `rows` of the sample. Each design returns a changed copy."""

    x: NDArray
    y: NDArray
    rows: NDArray
    scheme: Scheme
    design: str = "independent rows"
    hypothesis: str = "x and y are independent"
    scope: str = ""  # words for where an estimate is not of the very dependence that is tested
    notes: tuple[str, ...] = ()
    cautions: tuple[str, ...] = ()  # notes that are also issued as warnings
    exact: bool = True
    free: bool = True  # whether the scheme draws every order, as a closed-form law requires
    strata: NDArray | None = None
    covariate_basis: NDArray | None = None  # orthonormal functions of z, to remove from features
    lags: tuple[int, ...] = ()
    rebind: Callable[[Binder, NDArray], Statistic] | None = None  # if y changes with each resample
    adapt: Callable[[Statistic], Statistic] | None = None  # applied last

    @property
    def constant(self) -> bool:
        return not (self.x.size and self.y.size)

    def varying(self) -> "Plan":
        """Without the columns that the design has left constant."""
        x, y = (varying_columns(side) for side in (self.x, self.y))
        return self if x.all() and y.all() else replace(self, x=self.x[:, x], y=self.y[:, y])
