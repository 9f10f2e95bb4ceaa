"""Resampling schemes: each draws orders of the rows of y that its null makes equally likely.

A scheme uses a fixed count of random numbers for each order, so the orders that a seed gives do
not depend on how they are batched.
"""

from typing import Protocol

import numpy as np
from numpy.typing import NDArray
from scipy.special import gammaln

from ..kernels.shuffling import shuffle_groups

_SEARCH_SHARE, _MOST_SEARCHED, _MOST_HELD = 2 / 3, 2000, 1000  # of the rows
_MOST_CELLS = 2**22  # of either side, in those rows


class Scheme(Protocol):
    """It may have `turns`: the order in which a search must take the rows, or None for no search."""

    def draw(self, rng: np.random.Generator, size: int) -> NDArray: ...


def arrangements(groups: NDArray) -> int:
    """The number of permutations within the groups, up to a cap far above any that matters."""
    return round(np.exp(min(gammaln(np.bincount(groups) + 1).sum(), 30)))


def split_rows(turns: NDArray, width: int) -> tuple[NDArray, NDArray]:
    """The rows to search and those to hold out. Rows that share a turn stay together."""
    ends = np.cumsum(np.bincount(turns))[turns]
    total = min(len(turns), _MOST_SEARCHED + _MOST_HELD, max(_MOST_CELLS // width, 150))
    searched = ends <= _SEARCH_SHARE * total
    return np.flatnonzero(searched), np.flatnonzero(~searched & (ends <= total))


class WithinGroups:
    """Any permutation that keeps each row in its group; with no groups, any at all."""

    def __init__(self, groups: NDArray | None, n: int) -> None:
        groups = np.zeros(n, np.intp) if groups is None else groups
        sizes = np.bincount(groups)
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
