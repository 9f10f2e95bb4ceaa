"""What the engine asks of a test statistic."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any, Protocol

from numpy.typing import NDArray

from ..estimators.neighbours import identity_order
from ..kernels.launch import side_by_side
from .nulls import Law


class Statistic:
    """A statistic bound to its data, which it has sorted, projected or centred once.

    ``evaluate(orders)[b]`` pairs row i of x with row ``orders[b, i]`` of y. Column 0 is the
    statistic, large under dependence. Further columns are the members of each of `families` in
    turn: parts of the statistic that get p-values adjusted within their family.
    """

    nobs: int
    cost: float  # nanoseconds for one order, roughly
    rounding = 1e-11  # values closer than this, times 1 + their size, count as equal
    is_evidence = False  # whether it is the logarithm of a mean of reciprocal p-values
    reported_column = 0
    families: Mapping[str, tuple[Any, ...]] = {}

    def evaluate(self, orders: NDArray) -> NDArray:
        raise NotImplementedError

    def law(self) -> Law | None:
        """The approximate law of column 0 over all orders, if its moments have a closed form."""
        return None

    def report(self, values: NDArray) -> NDArray:
        """Column 0 on the scale on which it is published: an increasing function."""
        return values

    def reported(self, rows: NDArray) -> NDArray:
        """The statistic as the user sees it, from one or several rows of `evaluate`."""
        return self.report(rows[..., self.reported_column].copy())

    def carriers(self, order: NDArray) -> dict[str, tuple[NDArray, NDArray]]:
        """For each component, the columns of x and of y that contribute most to it."""
        return {}

    def identity(self) -> NDArray:
        return identity_order(self.nobs)


class Method(Protocol):
    """Builds a statistic in two steps, so that one side can be prepared once and met many times."""

    @property
    def title(self) -> str: ...

    @property
    def statistic_name(self) -> str: ...

    def prepare(self, values: NDArray, role: str, other_width: int) -> Any: ...

    def bind(self, x: Any, y: Any) -> Statistic: ...


@dataclass(frozen=True)
class Settings:
    """What a method may need to know besides the data."""

    standardize: bool
    seed: int
    strata: NDArray | None = None
    covariate_basis: NDArray | None = None
    n_slices: int | None = None
    n_neighbors: int = 3
    slice_dim: int = 1


def bind(method: Method, x: NDArray, y: NDArray) -> Statistic:
    sides = (x, "x", y.shape[1]), (y, "y", x.shape[1])
    return method.bind(*side_by_side(method.prepare, sides, worthwhile=len(x) >= 700))
