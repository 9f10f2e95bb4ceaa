"""Group the tests that differ only in the order of their rows, and so have one null distribution.

A family is bound once, as its first test. Each of the others is then that statistic under an order.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..designs.duplicates import FEWEST_LEVELS, without_copies
from ..inputs.ranking import inverted, min_ranks, sort_columns, untie
from ..kernels.shuffling import relate_orders
from ..statistics.method import ALONE, Method
from .candidates import Candidates, Pairs

_CELLS = 2**19  # of the orders that are held at once


@dataclass(frozen=True)
class Kin:
    """For each candidate on one side: a number that it shares with its like, or -1 if its tests
    must be run apart; its min-ranks; whether it is a `single` column; and its count of `levels`."""

    numbers: NDArray
    ranks: NDArray
    single: NDArray
    levels: NDArray

    @classmethod
    def of(cls, side: Candidates, method: type[Method]) -> "Kin":
        count, n = len(side), side.columns.shape[1]
        ranks = np.empty((count, n), np.int32)
        single, levels = np.zeros(count, bool), np.full(count, n)
        numbers, known = np.full(count, -1), dict[object, int]()
        for places, columns in side.sortable():
            ordered, ranks[places] = sort_columns(columns)
            single[places] = True
            levels[places] = 1 + (ordered[:, 1:] != ordered[:, :-1]).sum(axis=1)
            for place, key in zip(places.tolist(), method.kinships(ordered), strict=True):
                numbers[place] = place if key is ALONE else known.setdefault(key, place)
        for place in side.several:
            values = side.values(place)
            if values.size and not np.isnan(values).any() and method.keeps_kinships(values):
                numbers[place], ranks[place] = place, min_ranks(values)
                levels[place] = len(np.unique(ranks[place]))
        return cls(numbers, ranks, single, levels)


class Relatives:
    """The families of a screen whose rows are independent."""

    def __init__(self, pairs: Pairs, method: type[Method]) -> None:
        self._pairs = pairs
        self._x = Kin.of(pairs.x, method)
        self._y = self._x if pairs.y is pairs.x else Kin.of(pairs.y, method)
        self._repeating = self._find_repeats()

    def families(self) -> tuple[list[NDArray], NDArray]:
        """The tests of each family, and those that are alone."""
        i, j = self._pairs.places.T
        x, y = self._x.numbers[i], self._y.numbers[j]
        keys = np.where((x < 0) | (y < 0), -1, x * len(self._y.numbers) + y)
        del x, y
        keys[self._repeating] = -1
        tests = np.argsort(keys, kind="stable").astype(np.int32)
        keys = keys[tests]
        starts = np.flatnonzero(np.append(True, (keys[1:] != keys[:-1]) | (keys[1:] < 0)))
        sizes = np.diff(starts, append=len(keys))
        shared = zip(starts[sizes > 1], sizes[sizes > 1], strict=True)
        return [tests[at : at + size] for at, size in shared], np.sort(tests[starts[sizes == 1]])

    def orders(self, tests: NDArray) -> Iterator[NDArray]:
        """Those under which the family's first test is each of its tests."""
        (x_rows,), (y_places,) = untie(self._x.ranks, self._y.ranks, self._pairs.places[tests[:1]])
        return self._related(tests, inverted(x_rows), inverted(y_places))

    def ranked(self, tests: NDArray) -> NDArray:
        """Which of these tests are of two columns, on all the rows."""
        i, j = self._pairs.places[tests].T
        return self._x.single[i] & self._y.single[j] & ~np.isin(tests, self._repeating)

    def links(self, tests: NDArray) -> Iterator[tuple[NDArray, NDArray, NDArray]]:
        """Some at a time: for each rank of x the rank of y, and the two columns."""
        same = np.arange(self._x.ranks.shape[1], dtype=np.int32)
        done = 0
        for orders in self._related(tests, same, same):
            yield orders, *self._pairs.single_columns(tests[done : done + len(orders)])
            done += len(orders)

    def _related(self, tests: NDArray, first: NDArray, last: NDArray) -> Iterator[NDArray]:
        step = max(1, _CELLS // len(first))
        for start in range(0, len(tests), step):
            pairs = self._pairs.places[tests[start : start + step]]
            orders = np.empty((len(pairs), len(first)), np.int32)
            relate_orders(*untie(self._x.ranks, self._y.ranks, pairs), first, last, orders)
            yield orders

    def _find_repeats(self) -> NDArray:
        """The tests whose rows are copies, which their design will set aside."""
        x, y, (i, j) = self._x, self._y, self._pairs.places.T
        n = x.ranks.shape[1]
        tied = np.flatnonzero((x.levels < n)[i] & (y.levels < n)[j])
        doubtful = tied[np.maximum(x.levels[i[tied]], y.levels[j[tied]]) >= FEWEST_LEVELS]
        return doubtful[[len(without_copies(self._pairs.values(t))) < n for t in doubtful.tolist()]]
