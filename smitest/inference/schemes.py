"""Resampling schemes: each draws orders of the rows of y that its null makes equally likely.

A scheme uses a fixed count of uniform numbers for each order, so the orders that a seed gives do
not depend on how they are batched.
"""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray

from ..kernels.shuffling import shuffle_groups


class Scheme(Protocol):
    def draw(self, rng: np.random.Generator, size: int) -> NDArray: ...


def group_members(groups: NDArray | None, n: int) -> list[NDArray]:
    """The rows of each group, in their given order."""
    if groups is None:
        return [np.arange(n)]
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])


class WithinGroups:
    """Any permutation that keeps each row in its group; with no groups, any at all."""

    def __init__(self, groups: NDArray | None, n: int) -> None:
        groups = np.zeros(n, np.intp) if groups is None else groups
        sizes = np.bincount(groups)
        self._rows = np.argsort(groups, kind="stable").astype(np.int32)
        self._starts = np.repeat(np.cumsum(sizes) - sizes, sizes).astype(np.int32)

    def draw(self, rng: np.random.Generator, size: int) -> NDArray:
        orders = np.empty((size, len(self._rows)), np.int32)
        shuffle_groups(self._rows, self._starts, rng.random(orders.shape), orders)
        return orders


class WholeClusters:
    """Swaps clusters within pools of equal size, row for row."""

    def __init__(self, clusters: NDArray, pools: NDArray) -> None:
        sizes = np.bincount(clusters)
        self._clusters, self._swaps = clusters, WithinGroups(pools, len(pools))
        self._rows = np.argsort(clusters, kind="stable").astype(np.int32)
        self._starts = np.cumsum(sizes) - sizes
        self._places = np.argsort(self._rows) - self._starts[clusters]

    def draw(self, rng: np.random.Generator, size: int) -> NDArray:
        starts = self._starts[self._swaps.draw(rng, size)]
        return self._rows[starts.take(self._clusters, axis=1) + self._places]


class CircularBlocks:
    """Rotates each series at random, cuts it into blocks, and shuffles the blocks.

    A series too short for three blocks is only rotated.
    """

    def __init__(self, strata: NDArray | None, n: int, block_length: int) -> None:
        self._series, self._nobs = group_members(strata, n), n
        self._counts = [max(1, len(rows) // block_length) for rows in self._series]

    def draw(self, rng: np.random.Generator, size: int) -> NDArray:
        orders = np.empty((size, self._nobs), np.int32)
        uniforms = rng.random((size, sum(self._counts) + len(self._counts)))
        parts = np.split(uniforms, np.cumsum(np.add(self._counts, 1))[:-1], axis=1)
        for rows, count, part in zip(self._series, self._counts, parts, strict=True):
            n, blocks = len(rows), part[:, 1:].argsort(axis=1)
            edges = np.arange(count + 1) * n // count
            lengths = np.diff(edges)[blocks]
            moves = edges[blocks] - lengths.cumsum(axis=1) + lengths + (part[:, :1] * n).astype(int)
            places = np.repeat(moves.ravel(), lengths.ravel()).reshape(size, n) + np.arange(n)
            orders[:, rows] = rows[places % n]
        return orders
