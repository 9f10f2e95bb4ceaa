"""The finest neighbourhoods: each row's nearest few, in one column or in several at once."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ...kernels.graphs import edge_products
from ...kernels.lanes import LANES
from ...resampling.tails import surprise
from ..mantel.moments import Moments
from .scoring import BestPair, Surprises

_MOST_ROWS, _MOST_NEIGHBOURS = 5000, 12  # these bound the time
_MOST_AXES, _MOST_DIMENSIONS = 4, 8  # of a side whose every column has a graph; of a joint graph
_TRIANGLES = 0.5  # for each edge, at most


@dataclass(frozen=True)
class Graphs:
    """Graph g has ``edges[bounds[g] : bounds[g + 1]]``. The first is of all columns at once."""

    edges: NDArray
    bounds: NDArray


def build_graphs(scores: NDArray, components: NDArray, k: int, rng: np.random.Generator) -> Graphs:
    """From a side's columns as rows, and its principal components as columns."""
    rows = np.arange(0, scores.shape[1], -(-scores.shape[1] // _MOST_ROWS))
    rows, k = rng.permutation(rows), min(k, _MOST_NEIGHBOURS, len(rows) - 1)
    spaces = [components[rows, :_MOST_DIMENSIONS]]
    spaces += [column[rows, None] for column in scores] if 1 < len(scores) <= _MOST_AXES else []
    edges = [rows[_neighbours(points, k)] for points in spaces]
    return Graphs(np.vstack(edges).astype(np.int32), np.cumsum([0, *map(len, edges)]))


def _neighbours(points: NDArray, k: int) -> NDArray:
    """Each edge once. Among mostly tied rows none is nearest, and windows serve better."""
    n = len(points)
    if 2 * len(np.unique(points[:, 0])) < n:
        return np.empty((0, 2), int)
    if points.shape[1] == 1:
        order = np.argsort(points[:, 0], kind="stable")
        return np.vstack([np.c_[order[:-h], order[h:]] for h in range(1, (k + 1) // 2 + 1)])
    from scipy.spatial import KDTree

    others = KDTree(points).query(points, k + 1)[1]
    low, high = np.minimum(others, np.arange(n)[:, None]), np.maximum(others, np.arange(n)[:, None])
    return np.column_stack(np.divmod(np.unique((low * n + high)[low < high]), n))


class GraphViews:
    """How alike the other side's columns are in rows that are neighbours on this one."""

    def __init__(self, graphs: Graphs, features: NDArray) -> None:
        self._graphs, n = graphs, len(features)
        self._features = np.zeros((n, LANES), np.float32)
        self._features[:, : features.shape[1]] = features[:, :LANES]
        some = self._features[:: -(-n // _MOST_ROWS)]
        second = (some.T @ some).astype(float) / len(some)
        third = (some[:, :, None] * some[:, None]).reshape(len(some), -1).T @ some / len(some)
        counts = np.diff(graphs.bounds)
        cubes = np.vdot(third, third) + 6 * _TRIANGLES * np.vdot(second @ second, second)
        self._joint = _moments(counts[0], second.trace(), np.vdot(second, second), cubes, n)
        variances, cubed = second.diagonal(), third[:: LANES + 1].diagonal()
        cubes = cubed**2 + 6 * _TRIANGLES * variances**3
        each = _moments(counts[:, None], variances, variances**2, cubes, n)
        self._best = BestPair(Moments(*(part[None] for part in each)))
        self.row_cost = len(graphs.edges) / n

    def scores(self, orders: NDArray) -> Surprises:
        graphs = self._graphs
        out = np.empty((len(orders), len(graphs.bounds) - 1, LANES), np.float32)
        edge_products(graphs.edges, graphs.bounds, self._features, orders, out)
        return {
            ("summed", "nearest"): surprise(out[:, 0].sum(axis=1), *self._joint),
            ("best", "nearest"): self._best.scores(out[:, None])[:, 0],
        }


def _moments(edges: NDArray, first: NDArray, second: NDArray, third: NDArray, n: int) -> Moments:
    std = np.sqrt(edges * second)
    return Moments(-edges * first / (n - 1), std, edges * third / (std**3 + 1e-300))
