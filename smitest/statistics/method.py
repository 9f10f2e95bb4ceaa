"""How a statistic is built: in two steps, so that a side is prepared once and met many times."""

from collections.abc import Callable
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..designs.plan import Plan
from ..inputs.options import Settings
from ..resampling.statistic import Adapter, Scores, Statistic


class Method:
    title: str
    statistic_name: str

    def __init__(self, settings: Settings, plan: Plan) -> None:
        self.settings, self.plan = settings, plan

    @classmethod
    def check(cls, settings: Settings, nobs: int) -> None:
        """Refuse options or sizes that it cannot take, before any work is done."""

    def prepare(self, values: NDArray, role: str, other_width: int) -> Any:
        """All that can be worked out from one side alone. `role` is "x" or "y"."""
        return values

    def bind(self, x: Any, y: Any) -> Statistic:
        raise NotImplementedError

    def restrict(self, statistic: Statistic, pilot: Callable[[], Scores]) -> Statistic:
        """Adjust to a design that allows only some orders, from which `pilot` draws a few."""
        folded = self.plan.strata is not None and not self.plan.lags
        return _Folded(statistic, pilot().tested) if folded else statistic

    def smi(self, statistic: float, estimate: Callable[[], float]) -> float | None:
        """The SMI to report beside the observed statistic, if any."""
        return None


class _Folded(Adapter):
    """Counts a value far below the null as evidence too, by reflecting it upward.

    Permuting within strata keeps the association between them. Where that within them has the
    opposite sign, as in Simpson's paradox, the observed pairing is the least associated of all. The
    mirror stands half a standard deviation below a pilot's mean, and costs the upper tail little.
    """

    def __init__(self, inner: Statistic, pilot: NDArray) -> None:
        super().__init__(inner)
        self._mirror = pilot.mean() - 0.5 * pilot.std()

    def evaluate(self, orders: NDArray) -> Scores:
        values = self._inner.evaluate(orders).tested
        return Scores(np.maximum(values, 2 * self._mirror - values), {"shown": values})
