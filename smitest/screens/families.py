"""Group the tests that differ only in the order of their rows, and so have one null distribution.

A family is bound once, as its first test. Each of the others is then that statistic under an order.
"""

from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..designs.duplicates import are_whole, without_copies
from ..inputs.labels import group_codes
from ..inputs.ranking import inverted, sort_columns
from ..kernels.shuffling import relate_orders
from ..statistics.method import ALONE, Method
from .candidates import Candidates, Pairs

_CELLS = 2**19  # of the orders that are held at once


@dataclass(frozen=True)
class Kin:
    """For each candidate on one side: a number that it shares with its like, or -1 if its tests
    must be run apart; its sorted rows, if it is a `ranked` column; and what its ties allow."""

    numbers: NDArray
    rows: NDArray
    ranked: NDArray
    tied: NDArray
    whole: NDArray

    @classmethod
    def of(cls, side: Candidates, role: str, method: type[Method]) -> "Kin":
        count, n = len(side), side.columns.shape[1]
        rows = np.tile(np.arange(n, dtype=np.int32), (count, 1))
        ranked, tied, whole = np.zeros((3, count), bool)
        numbers, known = np.full(count, -1), dict[object, int]()
        for places, columns in side.sortable():
            ordered, rows[places] = sort_columns(columns, role)
            ranked[places] = True
            tied[places] = (ordered[:, 1:] == ordered[:, :-1]).any(axis=1)
            whole[places[tied[places]]] = are_whole(ordered[tied[places]], axis=1)
            for place, key in zip(places.tolist(), method.kinships(ordered), strict=True):
                numbers[place] = place if key is ALONE else known.setdefault(key, place)
        for place in side.several:
            values = side.values(place)
            if values.size and not np.isnan(values).any() and method.keeps_kinships(values):
                numbers[place], whole[place] = place, are_whole(values)
                tied[place] = group_codes(values).max() + 1 < n
        return cls(numbers, rows, ranked, tied, whole)


class Relatives:
    """The families of a screen whose rows are independent."""

    def __init__(self, pairs: Pairs, method: type[Method]) -> None:
        self._pairs = pairs
        self._x, self._y = Kin.of(pairs.x, "x", method), Kin.of(pairs.y, "y", method)
        self._y_ranks = inverted(self._y.rows)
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
        i, j = self._pairs.places[tests[0]]
        return self._related(tests, inverted(self._x.rows[i]), self._y.rows[j])

    def ranked(self, tests: NDArray) -> NDArray:
        """Which of these tests are of two columns, on all the rows."""
        i, j = self._pairs.places[tests].T
        return self._x.ranked[i] & self._y.ranked[j] & ~np.isin(tests, self._repeating)

    def links(self, tests: NDArray) -> Iterator[tuple[NDArray, NDArray, NDArray]]:
        """Some at a time: for each rank of x the rank of y, and the two columns."""
        same = np.arange(self._x.rows.shape[1], dtype=np.int32)
        done = 0
        for orders in self._related(tests, same, same):
            yield orders, *self._pairs.single_columns(tests[done : done + len(orders)])
            done += len(orders)

    def _related(self, tests: NDArray, first: NDArray, last: NDArray) -> Iterator[NDArray]:
        step = max(1, _CELLS // len(first))
        for start in range(0, len(tests), step):
            pairs = self._pairs.places[tests[start : start + step]]
            orders = np.empty((len(pairs), len(first)), np.int32)
            relate_orders(self._x.rows, self._y_ranks, pairs, first, last, orders)
            yield orders

    def _find_repeats(self) -> NDArray:
        """The tests whose rows are copies, which their design will set aside."""
        x, y, (i, j) = self._x, self._y, self._pairs.places.T
        doubtful = np.flatnonzero(x.tied[i] & y.tied[j] & ~(x.whole[i] & y.whole[j]))
        n = x.rows.shape[1]
        return doubtful[
            [len(without_copies(*self._pairs.values(t))) < n for t in doubtful.tolist()]
        ]
