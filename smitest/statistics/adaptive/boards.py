"""What every family of the adaptive test's views shares: a batch of orders in, a board of z-scores out."""

from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...kernels.abreast import PROGRESS, SKEW, Z_SCORE, interleave
from ...kernels.cumulants import LEAST_SKEW, pair_scales
from ...kernels.lanes import WIDE

Name = tuple[str, str]  # of a view
Carrying = tuple[NDArray, NDArray]  # columns of x and of y
NO_COLUMN = np.empty(0, int)


class Batch(NamedTuple):
    """Orders as they were drawn; and interleaved, from the rows of x's side to y's and back."""

    orders: NDArray
    forward: NDArray
    backward: NDArray

    @classmethod
    def of(cls, orders: NDArray, x_rows: NDArray, y_places: NDArray) -> "Batch":
        forward, backward = np.empty((2, -(-len(orders) // WIDE), len(x_rows), WIDE), np.int32)
        interleave(np.ascontiguousarray(orders, np.int32), x_rows, y_places, forward, backward)
        return cls(orders, forward, backward)

    def first(self) -> "Batch":
        return Batch(*(part[:1].copy() for part in self))

    def reversed(self) -> "Batch":
        return Batch(self.orders, self.backward, self.forward)

    def blank_board(self, views: int) -> NDArray:
        board = np.zeros((views, 4, len(self.forward) * WIDE), np.float32)
        board[:, PROGRESS], board[:, SKEW] = -np.inf, LEAST_SKEW
        return board


class Scorer:
    """Some views. Each is the most extreme of `counts` statistics; of none, if it is blind."""

    names: list[Name]
    counts: NDArray
    row_cost: float  # nanoseconds for one row of one order, roughly

    def write(self, batch: Batch, board: NDArray) -> None:
        raise NotImplementedError

    def carriers(self, name: Name, pair: int, batch: Batch) -> Carrying:
        """For the batch's first order, under which that pair was the view's best."""
        raise NotImplementedError

    def _scale(self, moments: NDArray) -> None:
        """From the mean, spread and skewness, shaped (3, views, pairs)."""
        self._scales = np.empty((*moments.shape[1:], 4), np.float32)
        self.counts = np.empty(moments.shape[1])
        pair_scales.alone(moments, self._scales, self.counts)


class Reversed(Scorer):
    """A scorer that was built with y in the place of x."""

    def __init__(self, inner: Scorer) -> None:
        self._inner, self.names = inner, inner.names
        self.counts, self.row_cost = inner.counts, inner.row_cost

    def write(self, batch: Batch, board: NDArray) -> None:
        self._inner.write(batch.reversed(), board)

    def carriers(self, name: Name, pair: int, batch: Batch) -> Carrying:
        y, x = self._inner.carriers(name, pair, batch.reversed())
        return x, y


def post(row: NDArray, z: NDArray, skew: float) -> None:
    """Write to one view's row of a board."""
    row[Z_SCORE, : len(z)], row[SKEW] = z, max(skew, LEAST_SKEW)
