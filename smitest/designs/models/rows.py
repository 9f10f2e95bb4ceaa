"""Match the labels of a design to the rows that a model was fitted on."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ...inputs.tables import as_frame


@dataclass(frozen=True)
class ModelRows:
    """A model's rows are those that it was given, less any with a missing value."""

    index: pd.Index
    indexed: bool  # whether the index is the user's; a fit on arrays has only positions
    complete: NDArray  # flags on the rows that it was given
    used: NDArray  # flags on its own rows: those of positive weight

    @classmethod
    def of(cls, data: Any, used: NDArray) -> "ModelRows":
        """From a statsmodels model's `data`."""
        omitted = list(getattr(data, "missing_row_idx", ()))
        complete = np.ones(len(used) + len(omitted), bool)
        complete[omitted] = False
        # A formula numbers the rows of a dictionary of arrays, as if it had an index.
        source = getattr(data, "frame", None)
        numbered = source is not None and not _has_index(source)
        indexed = data.row_labels is not None and not numbered
        index = data.row_labels if indexed else pd.RangeIndex(len(used))
        return cls(index, indexed, complete, used)

    def match(self, labels: Any, argument: str) -> Any:
        """The labels of the rows that are used: by index if both have one, and else by position."""
        if labels is None or isinstance(labels, str):
            return labels
        if isinstance(labels, list | tuple) and labels and all(map(_is_series, labels)):
            return pd.concat([self.match(column, argument) for column in labels], axis=1)
        frame, _, index = as_frame(labels, argument)
        index = index if self.indexed else None
        wanted = self.index[self.used]
        if index is not None and index.is_unique and wanted.isin(index).all():
            return frame.loc[wanted].set_axis(wanted)
        frame = frame.iloc[self._positions(len(frame), argument)]
        if index is not None and not frame.index.equals(wanted):
            raise ValueError(
                f"The index of {argument} does not identify the model's rows: it lacks some of "
                "them, or repeats labels in another order. Take it from the frame that the model "
                "was fitted on, or pass .to_numpy() to pair by position."
            )
        return frame.set_axis(wanted)

    def _positions(self, length: int, argument: str) -> NDArray:
        """Of the used rows, among all that were given, the complete ones, or themselves."""
        if length == len(self.complete):
            return np.flatnonzero(self.complete)[self.used]
        if length == len(self.used):
            return np.flatnonzero(self.used)
        if length == self.used.sum():
            return np.arange(length)
        raise ValueError(
            f"{argument} has {length:,} rows, but the model was given {len(self.complete):,} and "
            f"uses {self.used.sum():,}. Pass one label for each of those, in the same order."
        )


def _is_series(column: Any) -> bool:
    return isinstance(column, pd.Series)


def _has_index(source: Any) -> bool:
    if isinstance(source, Mapping):
        return any(map(_is_series, source.values()))
    return isinstance(source, pd.DataFrame)
