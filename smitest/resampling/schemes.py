"""Resampling schemes: each draws orders of the rows of y that its null makes equally likely.

A scheme uses a fixed count of random numbers for each order, so the orders that a seed gives do
not depend on how they are batched.
"""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from ..kernels.shuffling import shuffle_groups


class Scheme(Protocol):
    """One whose orders move independent units whole may give each row's unit, as `units`.

    One for rows in time gives `turns` instead: the order in which a search takes them.
    """

    def draw(self, rng: np.random.Generator, size: int) -> NDArray: ...


def arrangements(groups: NDArray) -> int:
    """The number of permutations within the groups, up to a cap far above any that matters."""
    return round(np.exp(min(gammaln(np.bincount(groups) + 1).sum(), 30)))


class WithinGroups:
    """Any permutation that keeps each row in its group; with no groups, any at all."""

    def __init__(self, groups: NDArray | None, n: int) -> None:
        groups = np.zeros(n, np.intp) if groups is None else groups
        sizes, self.units = np.bincount(groups), np.arange(n)
        self._rows = np.argsort(groups, kind="stable").astype(np.int32)
        self._starts = np.repeat(np.cumsum(sizes) - sizes, sizes).astype(np.int32)

    def draw(self, rng: np.random.Generator, size: int) -> NDArray:
        orders = np.empty((size, len(self._rows)), np.int32)
        shuffle_groups(self._rows, self._starts, rng.bit_generator.random_raw(size), orders)
        return orders


class Preceded:
    """Gives one order first, and then those of a scheme."""

    def __init__(self, first: NDArray, scheme: Scheme) -> None:
        self._waiting, self._scheme = [first], scheme

    def draw(self, rng: np.random.Generator, size: int) -> NDArray:
        if not self._waiting:
            return self._scheme.draw(rng, size)
        return np.concatenate([self._waiting.pop(), self._scheme.draw(rng, size - 1)])
