"""The views of nearest neighbours: in one column, in a column of each side, and in a graph."""

import numpy as np
from numpy.typing import NDArray

from ...kernels.graphs import edge_products
from ...kernels.overlaps import window_overlaps
from ...kernels.windows import window_sums
from ..mantel.moments import crossed_moments
from .boards import NO_COLUMN, Batch, Carrying, Name, Scorer
from .sides import Side


class PairScorer(Scorer):
    """Its views are of the best pair of a column of x and one of the first `_width` of y."""

    _x: Side
    _y: Side
    _width: int

    def carriers(self, name: Name, pair: int, batch: Batch) -> Carrying:
        i, j = divmod(pair, self._width)
        return self._x.searched[i : i + 1], self._y.searched[j : j + 1]


class RegressionViews(PairScorer):
    """How well nearest neighbours in each column of x predict each column of y."""

    def __init__(self, x: Side, y: Side) -> None:
        self._x = x
        self._y = y
        self._width = len(y.searched)
        n = x.tamed.shape[1]
        self.names = [("best", "coarse"), ("best", "fine")]
        self._scale(crossed_moments(x.regression.each, np.array([y.scores.each] * 2), n))
        self.row_cost = len(y.scores.quads) * (0.3 + len(x.searched) * (0.07 + 6 / n))

    def write(self, batch: Batch, board: NDArray) -> None:
        x, y = self._x.regression, self._y.scores.quads
        window_sums(
            x.members, x.bounds, x.runs[0], y, self._width, batch.forward, self._scales, board
        )


class OverlapViews(PairScorer):
    """How many rows are nearest neighbours in a column of x and in a column of y at once."""

    def __init__(self, x: Side, y: Side) -> None:
        self._x = x
        self._y = y
        self._width = len(y.overlap.sizes)
        n = x.tamed.shape[1]
        self.names = [("best", "coarse"), ("best", "fine")]
        self._shares = (x.overlap.sizes / n).astype(np.float32)
        self._sizes = y.overlap.sizes.astype(np.float32)
        self._scale(crossed_moments(x.overlap.each, y.overlap.each, n))
        self.row_cost = len(y.words) * (0.3 + len(self._shares) * (0.07 + 50 / n))

    def write(self, batch: Batch, board: NDArray) -> None:
        x, words = self._x.overlap, self._y.words
        window_overlaps(
            x.members,
            x.bounds,
            self._shares,
            words,
            self._sizes,
            batch.forward,
            self._scales,
            board,
        )


class GraphViews(Scorer):
    """How alike y's columns are in rows that are neighbours in x."""

    def __init__(self, x: Side, y: Side) -> None:
        self._x, self._y, n = x, y, x.tamed.shape[1]
        self.names = [("best", "nearest"), ("summed", "nearest")]
        edges = np.diff(x.graphs.bounds)[:, None]
        first, second, third = y.likeness.cumulants[:, None] * edges
        std = np.sqrt(second)
        each = np.array([-first / (n - 1), std, third / (std * second + 1e-300)])
        moments = np.zeros((3, 2, each[0, :, :-1].size))
        moments[:, 0], moments[:, 1, 0] = each[:, :, :-1].reshape(3, -1), each[:, 0, -1]
        self._scale(moments)
        self.row_cost = len(y.likeness.quads) * (0.3 + 0.1 * len(x.graphs.edges) / n)

    def write(self, batch: Batch, board: NDArray) -> None:
        edges, bounds, step = self._x.graphs
        if len(edges):
            orders = np.ascontiguousarray(batch.forward[:, ::step])
            edge_products(edges, bounds, self._y.likeness.quads, orders, self._scales, board)

    def carriers(self, name: Name, pair: int, batch: Batch) -> Carrying:
        """Neighbours in all columns at once name none."""
        graph, j = divmod(pair, 4 * len(self._y.likeness.quads))
        x = np.array([graph - 1]) if graph else NO_COLUMN
        named = name[0] == "best" and self._y.likeness.are_columns
        return x, self._y.searched[j : j + 1] if named else NO_COLUMN
