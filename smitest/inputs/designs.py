"""Which rows may be exchanged: strata, clusters and time order."""

from dataclasses import dataclass, replace
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .columns import Encoding, as_labels
from .tables import Layout, Table, as_frame


@dataclass(frozen=True)
class Design:
    """Strata and clusters as codes 0, 1, ..., and whether rows follow one another in time."""

    strata: NDArray | None = None
    clusters: NDArray | None = None
    time_series: bool = False

    @property
    def free(self) -> bool:
        """Whether any row may take the place of any other."""
        return self.strata is None and self.clusters is None and not self.time_series

    def subset(self, rows: NDArray) -> "Design":
        def take(codes: NDArray | None) -> NDArray | None:
            return None if codes is None else group_codes(codes[rows, None])

        return replace(self, strata=take(self.strata), clusters=take(self.clusters))


def read_labels(data: Any, argument: str) -> Table:
    """Read one or several columns of group labels as codes, NaN where a label is missing."""
    if isinstance(data, str):
        raise TypeError(f"{argument} takes the labels, such as data[{data!r}], not a column name.")
    if isinstance(data, list | tuple) and data and all(isinstance(c, pd.Series) for c in data):
        if not all(column.index.equals(data[0].index) for column in data):
            raise ValueError(f"The columns of {argument} have different indexes; align them first.")
        data = pd.concat(data, axis=1)
    frame, named, index = as_frame(data, argument)
    codes = np.column_stack([pd.factorize(as_labels(column))[0] for _, column in frame.items()])
    layout = Layout(argument, tuple(frame.columns), named, (Encoding(),) * frame.shape[1])
    return Table(np.where(codes < 0, np.nan, codes), layout, index)


def group_codes(values: NDArray) -> NDArray:
    """Number the distinct rows of `values` in order of first appearance."""
    codes = np.zeros(len(values), np.intp)
    for column in values.T:
        own, levels = pd.factorize(column)
        codes, groups = pd.factorize(codes * len(levels) + own)
        if len(groups) == len(values):
            break
    return codes
