"""Read labels that put rows in groups, and work with the groups' codes."""

from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .columns import Encoding, as_labels
from .tables import Layout, Table, as_frame, read_table


def read_labels(data: Any, argument: str) -> Table:
    """Read one or several columns of group labels as codes, NaN where a label is missing."""
    if isinstance(data, str):
        raise TypeError(f"{argument} takes the labels, such as data[{data!r}], not a column name.")
    if isinstance(data, list | tuple) and data and all(isinstance(c, pd.Series) for c in data):
        if not all(column.index.equals(data[0].index) for column in data):
            raise ValueError(f"The columns of {argument} have different indexes; align them first.")
        data = pd.concat(data, axis=1)
    frame, named, index = as_frame(data, argument)
    columns = (as_labels(column, argument) for _, column in frame.items())
    codes = np.column_stack([pd.factorize(column)[0] for column in columns])
    layout = Layout(argument, tuple(frame.columns), named, (Encoding(),) * frame.shape[1])
    return Table(np.where(codes < 0, np.nan, codes), layout, index)


def read_time(data: Any) -> Table:
    if isinstance(data, str):
        raise TypeError(f"time takes the values, such as data[{data!r}], not a column name.")
    table = read_table(data, "time", indicators=False)
    if table.shape[1] > 1:
        raise ValueError(f"time must be one column; got shape {table.shape}.")
    return table


def group_codes(values: NDArray) -> NDArray:
    """Number the distinct rows of `values` in order of first appearance."""
    codes = np.zeros(len(values), np.intp)
    first = np.sort(values[:, 0]) if values.size else codes
    if (first[1:] > first[:-1]).all() and values.size:  # as is usual for measurements
        return np.arange(len(values))
    for column in values.T:
        own, levels = pd.factorize(column)
        codes, groups = pd.factorize(codes * len(levels) + own)
        if len(groups) == len(values):
            break
    return codes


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

    def places(self) -> NDArray:
        """Each observation's position in its group."""
        return np.argsort(self.rows) - self.edges[self.codes]
