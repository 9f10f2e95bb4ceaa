"""Read labels that put rows in groups, and work with the groups' codes."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .columns import Encoding, as_labels, refuse_doubtful_labels, with_indicators
from .tables import Layout, Table, as_frame, read_table

MAX_GROUPS = 200  # to compare; each pair of them is a test


def read_labels(data: Any, argument: str) -> Table:
    """Read one or several columns of group labels as sorted codes, NaN where one is missing."""
    if isinstance(data, str):
        raise TypeError(
            f"{argument} takes the labels, or with data= a column name such as {data!r}."
        )
    if _are_series(data):
        if not all(column.index.equals(data[0].index) for column in data):
            raise ValueError(f"The columns of {argument} have different indexes; align them first.")
        data = pd.concat(data, axis=1)
    frame, named, index = as_frame(data, argument)
    layout = Layout(argument, tuple(frame.columns), named, (Encoding(),) * frame.shape[1])
    codes = [
        _label_codes(frame.iloc[:, j], f"Column {name!r} of {argument}")
        for j, name in enumerate(layout.variables)
    ]
    return Table(np.column_stack(codes), layout, index)


def _label_codes(column: pd.Series, where: str) -> NDArray:
    """Each label's rank among the distinct ones, which no order of the rows can change.

    Unlike the values of x, labels may be numbers or dates as text, and may all be different.
    """
    labels = as_labels(column, where)
    codes, distinct = pd.factorize(labels)
    levels = np.asarray(distinct)
    try:
        order = np.argsort(levels)
    except TypeError:  # text beside numbers, say
        order = np.argsort([repr(level) for level in levels])
    if labels.dtype == object:
        refuse_doubtful_labels(pd.Series(map(str, levels[order]), dtype=object), where)
    ranks = np.append(np.argsort(order), np.nan)  # a missing label has the code -1
    return ranks[codes]


def read_groups(data: Any) -> Table:
    """Labels of any type, as the indicators of one column. Several columns are crossed."""
    labels = read_labels(data, "groups")
    frame = as_frame(pd.concat(data, axis=1) if _are_series(data) else data, "groups")[0]
    complete = ~np.isnan(labels.values).any(axis=1)
    codes = group_codes(labels.values[complete])
    firsts = frame[complete].iloc[np.unique(codes, return_index=True)[1]].reset_index(drop=True)
    tidy = pd.DataFrame(
        {j: as_labels(c, "groups").array for j, (_, c) in enumerate(firsts.items())}
    )
    if not 2 <= len(tidy) <= min(MAX_GROUPS, len(codes) // 2):
        raise ValueError(
            f"groups must have from 2 to {MAX_GROUPS} labels, and two rows a label on average; it "
            f"has {len(tidy):,} in {len(codes):,} rows. For a continuous variable, use smi_test."
        )
    order = tidy.sort_values(list(tidy), key=_sortable).index.to_numpy()
    rows = tidy.iloc[order].itertuples(index=False)
    encoding = Encoding(
        tuple(row[0] if len(row) == 1 else " / ".join(map(str, row)) for row in rows)
    )
    values = np.full((len(frame), 1), np.nan)
    values[complete, 0] = np.argsort(order)[codes]
    layout = Layout("groups", (" / ".join(labels.layout.variables),), True, (encoding,))
    return Table(with_indicators(values, [encoding], "groups"), layout, labels.index)


def _sortable(labels: pd.Series) -> pd.Series:
    return labels.astype(str) if labels.dtype == object else labels


def _are_series(data: Any) -> bool:
    return (
        isinstance(data, list | tuple)
        and bool(data)
        and all(isinstance(c, pd.Series) for c in data)
    )


def read_time(data: Any) -> Table:
    if isinstance(data, str):
        raise TypeError(f"time takes the values, or with data= a column name such as {data!r}.")
    table = read_table(data, "time", indicators=False)
    if table.shape[1] > 1:
        raise ValueError(f"time must be one column; got shape {table.shape}.")
    return table


def group_codes(values: NDArray) -> NDArray:
    """Number the distinct rows of `values` in order of first appearance."""
    if starts_untied(values):
        return np.arange(len(values))
    codes = np.zeros(len(values), np.intp)
    for place, column in enumerate(values.T):
        own, levels = pd.factorize(column)
        codes, groups = pd.factorize(codes * len(levels) + own) if place else (own, levels)
        if len(groups) == len(values):
            break
    return codes


def starts_untied(values: NDArray) -> bool:
    """Whether the first column already tells the rows apart, as is usual for measurements."""
    first = np.sort(values[:, :1], axis=None)
    return bool(first.size and (first[1:] > first[:-1]).all())


def group_members(groups: NDArray | None, n: int) -> list[NDArray]:
    """The rows of each group, in their given order."""
    if groups is None:
        return [np.arange(n)]
    return np.split(np.argsort(groups, kind="stable"), np.cumsum(np.bincount(groups))[:-1])


def crossed(*labels: NDArray | None) -> NDArray:
    """One code for each combination of those labels that are not None."""
    return group_codes(np.column_stack([codes for codes in labels if codes is not None]))


class Groups:
    """Sums and means over groups of observations, which lie along the last axis."""

    def __init__(self, codes: NDArray) -> None:
        self.codes, self.sizes = codes, np.bincount(codes)
        self.rows = np.argsort(codes, kind="stable")
        self.edges = np.append(0, np.cumsum(self.sizes))

    def __len__(self) -> int:
        return len(self.sizes)

    def sums(self, values: NDArray) -> NDArray:
        return np.add.reduceat(values.take(self.rows, axis=-1), self.edges[:-1], -1, float)

    def means(self, values: NDArray) -> NDArray:
        """The mean of each observation's group."""
        return (self.sums(values) / self.sizes).take(self.codes, axis=-1)

    def label_of_each(self, labels: NDArray) -> NDArray | None:
        """From each observation's label, each group's; or None if a group has several."""
        own = labels[self.rows[self.edges[:-1]]]
        return own if (own[self.codes] == labels).all() else None

    def places(self) -> NDArray:
        """Each observation's position in its group."""
        return np.argsort(self.rows) - self.edges[self.codes]
