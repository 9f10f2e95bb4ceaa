"""Test several lags at once, by the largest of their statistics."""

from collections.abc import Collection, Sequence

import numpy as np
from numpy.typing import NDArray

from .statistic import Adapter, Carriers, Scores, Statistic
from .tails import Law


class Lagged(Adapter):
    def __init__(self, each: Sequence[Statistic]) -> None:
        super().__init__(each[0])
        self._each, self.cost = each, self.cost * len(each)

    def observe(self) -> Scores:
        return _largest([statistic.observe() for statistic in self._each])

    def evaluate(self, resamples: NDArray) -> Scores:
        return _largest([statistic.evaluate(resamples) for statistic in self._each])

    def carriers(self, order: NDArray, wanted: Collection[str]) -> Carriers:
        return self._each[int(self.observe().parts["lag"].argmax())].carriers(order, wanted)


class Shifted(Adapter):
    """A statistic of orders, with each row of x paired with the row of y in `partners`."""

    def __init__(self, inner: Statistic, partners: NDArray) -> None:
        super().__init__(inner)
        self._partners = partners

    def law(self) -> Law | None:
        return self._inner.law()

    def evaluate(self, resamples: NDArray) -> Scores:
        return self._inner.evaluate(resamples.take(self._partners, axis=1))

    def carriers(self, order: NDArray, wanted: Collection[str]) -> Carriers:
        return self._inner.carriers(order.take(self._partners, axis=1), wanted)


def _largest(each: list[Scores]) -> Scores:
    by_lag = np.column_stack([scores.tested for scores in each])
    parts = {name: np.max([s.parts[name] for s in each], axis=0) for name in each[0].parts}
    return Scores(by_lag.max(axis=1), parts | {"lag": by_lag})
