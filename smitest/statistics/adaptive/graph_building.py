"""The finest neighbourhoods: each row's nearest few, in one column or in several at once."""

from itertools import accumulate
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from ...inputs.seeds import fixed_order
from ...kernels.graphs import nearest_rows
from ...kernels.lanes import WIDE
from .features import as_quads

_MOST_ROWS, _MOST_NEIGHBOURS = 5000, 12  # these bound the time
_MOST_AXES, _MOST_DIMENSIONS = 4, 8  # of a side whose every column has a graph; of a joint graph
_TRIANGLES = 0.5  # for each edge, at most
_FAR = 1e15


class Graphs(NamedTuple):
    """Graph g has ``edges[bounds[g] : bounds[g + 1]]``. The first is of all columns at once.

    They join every `step`-th row.
    """

    edges: NDArray
    bounds: NDArray
    step: int


class Likeness(NamedTuple):
    """Features to compare along the other side's edges, and the cumulants of one edge's product.

    Those are shaped (3, features + 1), and the last is of the sum over the features.
    """

    quads: NDArray
    cumulants: NDArray
    are_columns: bool


def build_graphs(scores: NDArray, components: NDArray, k: int) -> Graphs:
    """From a side's columns and its principal components, as rows."""
    step = -(-scores.shape[1] // _MOST_ROWS)
    rows = step * fixed_order(-(-scores.shape[1] // step))  # so that ties fall at random
    k = min(k, _MOST_NEIGHBOURS, len(rows) - 1)
    spaces = [components[:_MOST_DIMENSIONS, rows]]
    spaces += [column[None, rows] for column in scores] if 1 < len(scores) <= _MOST_AXES else []
    edges = [_neighbours(points, k) for points in spaces]
    ends = rows[np.concatenate(edges)] // step
    return Graphs(
        ends.astype(np.int32, order="C"), np.array([0, *accumulate(map(len, edges))]), step
    )


def _neighbours(points: NDArray, k: int) -> NDArray:
    """Each edge once. Among mostly tied rows none is nearest, and windows serve better."""
    d, n = points.shape
    order = np.argsort(points[0], kind="stable")
    if mostly_tied(points[0, order]):
        return np.empty((0, 2), int)
    if d == 1:
        pairs = [(order[:-h], order[h:]) for h in range(1, (k + 1) // 2 + 1)]
        return np.concatenate(pairs, axis=1).T
    padded = np.full((d, n + -n % WIDE), _FAR, np.float32)
    others = np.empty((n, k), np.int64)
    padded[:, :n] = points
    nearest_rows(padded, others)
    own = np.arange(n)[:, None]
    mutual = (others[others] == own[:, None]).any(axis=2)
    starts, places = np.nonzero(~mutual | (own < others))
    return np.array([starts, others[starts, places]]).T


def mostly_tied(ordered: NDArray) -> NDArray:
    return 2 * (1 + np.add.reduce(ordered[..., 1:] != ordered[..., :-1], -1)) < ordered.shape[-1]


def build_likeness(columns: NDArray, components: NDArray) -> Likeness:
    """Of a side's columns, or if they are many its leading components."""
    are_columns = len(columns) <= _MOST_DIMENSIONS
    quads = as_quads(columns if are_columns else components[:_MOST_DIMENSIONS])
    step = -(-quads.shape[1] // _MOST_ROWS)
    some = quads[:, ::step].mT.reshape(4 * len(quads), -1).astype(float)
    count, n = some.shape
    second = some @ some.T / n
    third = (some[:, None] * some).reshape(-1, n) @ some.T / n
    variances = second.diagonal()
    cubes = third[:: count + 1].diagonal()
    cumulants = np.empty((3, count + 1))
    cumulants[:, :-1] = variances, variances**2, cubes**2 + 6 * _TRIANGLES * variances**3
    triangles = 6 * _TRIANGLES * np.vdot(second @ second, second)
    cumulants[:, -1] = variances.sum(), np.vdot(second, second), np.vdot(third, third) + triangles
    return Likeness(quads, cumulants, are_columns)
