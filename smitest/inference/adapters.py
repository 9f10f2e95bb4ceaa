"""Statistics made from other statistics: over lags, and adjusted to a restricted design."""

import numpy as np
from numpy.typing import NDArray

from .adaptive import component_weights, pool
from .schemes import group_members
from .statistic import Statistic


class Adapter(Statistic):
    def __init__(self, inner: Statistic) -> None:
        self._inner, self.nobs, self.cost = inner, inner.nobs, inner.cost
        self.rounding, self.is_evidence = inner.rounding, inner.is_evidence
        self.families = inner.families

    def report(self, values: NDArray) -> NDArray:
        return self._inner.report(values)

    def carriers(self, order: NDArray) -> dict[str, tuple[NDArray, NDArray]]:
        return self._inner.carriers(order)


class Lagged(Adapter):
    """The largest value over lags. Lag h pairs x at time t with y at t + h, around the series' end."""

    def __init__(self, inner: Statistic, lags: tuple[int, ...], strata: NDArray | None) -> None:
        super().__init__(inner)
        self.cost *= len(lags)
        self.families = {**inner.families, "lag": lags}
        self._later = np.empty((len(lags), self.nobs), np.int32)
        for rows in group_members(strata, self.nobs):
            self._later[:, rows] = [np.roll(rows, -lag) for lag in lags]

    def _by_lag(self, orders: NDArray) -> NDArray:
        return np.array([self._inner.evaluate(orders.take(rows, axis=1)) for rows in self._later])

    def evaluate(self, orders: NDArray) -> NDArray:
        values = self._by_lag(orders)
        return np.hstack([values.max(axis=0), values[:, :, 0].T])

    def carriers(self, order: NDArray) -> dict[str, tuple[NDArray, NDArray]]:
        best = self._by_lag(order)[:, 0, 0].argmax()
        return self._inner.carriers(order.take(self._later[best], axis=1))


class Folded(Adapter):
    """Counts a value far below the null as evidence too, by reflecting it upward.

    Permuting within strata keeps the association between them. Where that within them has the
    opposite sign, as in Simpson's paradox, the observed pairing is the least associated of all. The
    mirror stands half a standard deviation below a pilot's mean, and costs the upper tail little.
    """

    reported_column = 1

    def __init__(self, inner: Statistic, pilot: NDArray) -> None:
        super().__init__(inner)
        self._mirror = pilot.mean() - 0.5 * pilot.std()

    def evaluate(self, orders: NDArray) -> NDArray:
        values = self._inner.evaluate(orders)
        return np.hstack([np.maximum(values, 2 * self._mirror - values), values])


class Rescaled(Adapter):
    """Pooled evidence whose components are put back on one scale under a restricted design.

    The closed-form moments assume free permutation. Pilot orders from the design, drawn apart from
    those of the test, give each component's null median and mean excess over it; for -log p these
    would be log 2 and 1. A pilot has the same law whichever arrangement was observed, so an exact
    test stays exact.
    """

    def __init__(self, inner: Statistic, pilot: NDArray) -> None:
        super().__init__(inner)
        self._medians = np.median(pilot[:, 1:], axis=0)
        excess = 2 * np.maximum(pilot[:, 1:] - self._medians, 0).mean(axis=0)
        self._scales = np.maximum(0.8 * excess, 1)  # one standard error is put down to chance

    def evaluate(self, orders: NDArray) -> NDArray:
        components = (self._inner.evaluate(orders)[:, 1:] - self._medians) / self._scales
        return pool(components + np.log(2 * component_weights()))
