"""What a null asks of a statistic that is bound to its data."""

from collections.abc import Collection, Mapping, Sequence
from dataclasses import dataclass, field

import numpy as np
from numpy.typing import NDArray

from ..estimators.neighbours import identity_order
from .tails import Law, fitted_gamma_tail

Carriers = dict[str, tuple[NDArray, NDArray]]


@dataclass(frozen=True)
class Scores:
    """A statistic on a batch of resamples. Every array has a row for each resample."""

    tested: NDArray  # large under dependence
    parts: dict[str, NDArray] = field(default_factory=dict)  # by component or by lag, say

    def __len__(self) -> int:
        return len(self.tested)

    def __getitem__(self, rows: slice) -> "Scores":
        return Scores(self.tested[rows], {name: part[rows] for name, part in self.parts.items()})

    @staticmethod
    def join(batches: Sequence["Scores"]) -> "Scores":
        parts = {
            name: np.concatenate([b.parts[name] for b in batches]) for name in batches[0].parts
        }
        return Scores(np.concatenate([batch.tested for batch in batches]), parts)


class Statistic:
    """A statistic bound to its data, which it has sorted, projected or centred once."""

    nobs: int
    cost: float  # nanoseconds for one resample, roughly
    cells = 0  # numbers that one resample holds in memory, if more than `nobs`
    abreast = 1  # resamples that take no longer than one
    observes_identity = True  # whether the observed value is that of the resample `identity`
    rounding = 1e-11  # values closer than this, times 1 + their size, count as equal
    components: Mapping[str, str] = {}  # what each column of ``parts["component"]`` sees

    def evaluate(self, resamples: NDArray, /) -> Scores:
        """Score what the plan's scheme drew. Order b pairs row i of x with y's ``resamples[b, i]``."""
        raise NotImplementedError

    def observe(self) -> Scores:
        return self.evaluate(self.identity())

    def identity(self) -> NDArray:
        """The rows as they were given, as a batch of one order."""
        return identity_order(self.nobs)

    def law(self) -> Law | None:
        """Its approximate law over all orders, if the moments have a closed form."""
        return None

    def tail_beyond(self, observed: float, null: NDArray) -> float:
        """The chance of a value that no resample reached."""
        return fitted_gamma_tail(observed, null)

    def report(self, values: NDArray) -> NDArray:
        """Tested values on the scale on which they are published: an increasing function."""
        return values

    def comparable(self, values: NDArray) -> NDArray:
        """Observed and null values on a scale that tests of other columns share."""
        return (values - values.mean()) / max(values.std(), 1e-8)

    def carriers(self, order: NDArray, wanted: Collection[str]) -> Carriers:
        """For each wanted component, the columns of x and of y that contribute most to it."""
        return {}

    def reaches(self, null: NDArray, observed: NDArray | float) -> NDArray:
        """Whether null values are at least the observed one, up to rounding."""
        return null >= self.least_to_reach(observed)

    def least_to_reach(self, observed: NDArray | float) -> NDArray:
        return observed - self.rounding * (1 + np.abs(observed))


class Adapter(Statistic):
    """A statistic made from another, whose scale and components it keeps."""

    def __init__(self, inner: Statistic) -> None:
        self._inner, self.nobs, self.cost = inner, inner.nobs, inner.cost
        self.abreast, self.observes_identity = inner.abreast, inner.observes_identity
        self.rounding, self.components, self.cells = inner.rounding, inner.components, inner.cells

    def tail_beyond(self, observed: float, null: NDArray) -> float:
        return self._inner.tail_beyond(observed, null)

    def report(self, values: NDArray) -> NDArray:
        return self._inner.report(values)

    def comparable(self, values: NDArray) -> NDArray:
        return self._inner.comparable(values)

    def carriers(self, order: NDArray, wanted: Collection[str]) -> Carriers:
        return self._inner.carriers(order, wanted)
