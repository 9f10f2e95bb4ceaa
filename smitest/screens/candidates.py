"""The columns or groups of columns on each side of a screen, and the pairs of them to test."""

from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..inputs.canonical import signatures
from ..inputs.tables import Table
from ..runtime.caches import lazy

MAX_TESTS = 50_000_000  # each takes about 100 bytes at the peak
_CELLS = 2**16  # of the columns that are sorted at once, in cache


@dataclass(frozen=True)
class Candidates:
    """`columns` is a copy of the table, a row a column. A candidate is the row `single`, or if that
    is -1, the rows in `several`."""

    names: pd.Index
    columns: NDArray
    single: NDArray
    several: dict[int, NDArray]

    @classmethod
    def of(cls, table: Table, rows: NDArray, groups: Any = None) -> "Candidates":
        labels = pd.Index(table.layout.labels, tupleize_cols=False)
        argument = table.layout.argument
        if labels.has_duplicates:
            raise ValueError(
                f"{argument} has more than one column named {labels[labels.duplicated()][0]!r}."
            )
        columns = _transposed(table.values, rows)
        owners = table.layout.owners
        if groups is None:
            widths = np.bincount(owners)
            several = {int(j): np.flatnonzero(owners == j) for j in np.flatnonzero(widths > 1)}
            return cls(labels, columns, np.where(widths > 1, -1, np.cumsum(widths) - 1), several)
        members = [np.flatnonzero(np.isin(owners, places)) for places in _members(groups, labels)]
        single = np.array([own[0] if len(own) == 1 else -1 for own in members])
        several = {place: own for place, own in enumerate(members) if len(own) > 1}
        return cls(pd.Index(list(groups), tupleize_cols=False), columns, single, several)

    @classmethod
    def whole(cls, values: NDArray) -> "Candidates":
        """All the columns as one candidate."""
        d = values.shape[1]
        several = {} if d == 1 else {0: np.arange(d)}
        return cls(pd.Index(["y"]), values.T.copy(), np.array([0 if d == 1 else -1]), several)

    @classmethod
    def each(cls, columns: NDArray) -> "Candidates":
        """Each row as a candidate."""
        return cls(pd.RangeIndex(len(columns)), columns, np.arange(len(columns)), {})

    def __len__(self) -> int:
        return len(self.names)

    @lazy
    def present(self) -> NDArray:
        """For each of `columns`, a bit for each row that is not missing."""
        return np.packbits(~np.isnan(self.columns), axis=1)

    def values(self, place: int) -> NDArray:
        """Several columns come in their canonical order, unless they have gaps."""
        if place not in self.several:
            return self.columns[self.single[place], :, None]
        values = self.columns[self.several[place]].T
        if not values.size or np.isnan(values).any():
            return values
        return values[:, np.argsort(signatures(values)[1], kind="stable")]

    def sortable(self) -> Iterator[tuple[NDArray, NDArray]]:
        """Some at a time, the candidates that are one complete, varying column; and their values."""
        singles = np.flatnonzero(self.single >= 0)
        step = max(1, _CELLS // self.columns.shape[1])
        for first in range(0, len(singles), step):
            places = singles[first : first + step]
            columns = self.columns[self.single[places]]
            usable = columns.min(axis=1) < columns.max(axis=1)  # which NaN never is
            yield places[usable], columns[usable]


@dataclass(frozen=True)
class Pairs:
    """Test t is of candidate ``places[t, 0]`` of x and ``places[t, 1]`` of y."""

    x: Candidates
    y: Candidates
    places: NDArray

    @classmethod
    def of(cls, x: Candidates, y: Candidates | None) -> "Pairs":
        """Each of x with each of y, or with each later one of x."""
        count = len(x) * (len(x) - 1) // 2 if y is None else len(x) * len(y)
        if not 1 <= count <= MAX_TESTS:
            raise ValueError(
                f"A screen runs from 1 to {MAX_TESTS:,} tests, and {len(x):,} column(s) give "
                f"{count:,}. Without y, every pair of columns is a test."
            )
        if y is not None:
            return cls(x, y, np.indices((len(x), len(y)), np.int32).reshape(2, -1).T.copy())
        places, end = np.empty((count, 2), np.int32), 0
        for first in range(len(x) - 1):
            start, end = end, end + len(x) - first - 1
            places[start:end, 0], places[start:end, 1] = first, np.arange(first + 1, len(x))
        return cls(x, x, places)

    def __len__(self) -> int:
        return len(self.places)

    def single_columns(self, tests: NDArray) -> tuple[NDArray, NDArray]:
        """Of tests that have one a side, a row a test."""
        i, j = self.places[tests].T
        return self.x.columns[self.x.single[i]], self.y.columns[self.y.single[j]]

    def values(self, test: int) -> tuple[NDArray, NDArray]:
        i, j = self.places[test].tolist()
        return self.x.values(i), self.y.values(j)


def _transposed(values: NDArray, rows: NDArray) -> NDArray:
    step = 256
    columns = np.empty((values.shape[1], len(rows)))
    for first in range(0, len(columns), step):  # a band at a time, for the cache
        columns[first : first + step] = values[rows, first : first + step].T
    return columns


def _members(groups: Any, labels: pd.Index) -> Iterator[list[int]]:
    if not isinstance(groups, Mapping) or not groups:
        raise TypeError("groups must map each group's name to a list of columns of x.")
    places = {label: place for place, label in enumerate(labels)}
    for group, members in groups.items():
        members = list(members) if pd.api.types.is_list_like(members) else [members]
        absent = [member for member in members if member not in places]
        if absent or not members:
            what = f"names {absent[0]!r}, which is not a column of x" if absent else "is empty"
            raise ValueError(f"The group {group!r} {what}.")
        yield [places[member] for member in members]
