"""How a statistic is built: in two steps, so that a side is prepared once and met many times."""

from collections.abc import Callable, Hashable
from typing import Any

from numpy.typing import NDArray

from ..conditional.products import Adjustment, Cleaned
from ..designs.plan import Plan
from ..inputs.options import Settings
from ..resampling.flips import Products
from ..resampling.statistic import Scores, Statistic
from ..runtime.caches import lazy

Multiply = Callable[[Cleaned, Cleaned, NDArray], Products]  # for those pairs of features
ALONE = None  # the kinship of a column that is akin to none


class Method:
    """`prepare` and `bind` serve designs that reorder rows; `features` and `flip` the others."""

    title: str
    statistic_name: str
    symmetric = False  # whether x and y may trade places

    def __init__(self, settings: Settings, plan: Plan) -> None:
        self.settings, self.plan = settings, plan

    @classmethod
    def check(cls, settings: Settings, nobs: int) -> None:
        """Refuse options or sizes that it cannot take, before any work is done."""

    @classmethod
    def kinships(cls, ordered: NDArray) -> list[Hashable]:
        """A key for each sorted column. Those that share one are, to this statistic, one column
        with its rows reordered."""
        return [ALONE] * len(ordered)

    @classmethod
    def keeps_kinships(cls, other: NDArray) -> bool:
        """Whether that still holds when they meet these several columns."""
        return True

    def prepare(self, values: NDArray, role: str, other_width: int) -> Any:
        """All that can be worked out from one side alone. `role` is "x" or "y"."""
        return values

    def bind(self, x: Any, y: Any) -> Statistic:
        raise NotImplementedError

    def restrict(self, statistic: Statistic, pilot: Callable[[], Scores]) -> Statistic:
        """Adjust to a design that allows only some orders, from which `pilot` draws a few."""
        return statistic

    def features(self, adjustment: Adjustment, role: str) -> Any:
        """One side's features, less what the covariates explain."""
        raise ValueError(f"The {self.title} cannot be run with this design: {self.plan.design}.")

    @lazy
    def both_features(self) -> tuple[Any, Any]:
        assert self.plan.adjustment
        return self.features(self.plan.adjustment, "x"), self.features(self.plan.adjustment, "y")

    def flip(self, x: Any, y: Any, multiply: Multiply) -> Statistic:
        raise NotImplementedError

    def smi(self, statistic: float) -> float | None:
        """The SMI to report beside the observed statistic: NaN to estimate it, or None for none."""
        return None
