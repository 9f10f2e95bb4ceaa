"""Read one argument, in any container, as a named table of floats."""

from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..runtime.caches import lazy
from .checks import check_memory
from .columns import Encoding, encode, with_indicators


@dataclass(frozen=True)
class Layout:
    """An argument's columns and their encodings: all that is needed to read new rows alike."""

    argument: str
    labels: tuple[Any, ...]
    named: bool
    encodings: tuple[Encoding, ...]
    indicators: bool = True  # if not, a column of labels stays one column of codes

    @classmethod
    def of_numbers(cls, argument: str, labels: tuple[Any, ...]) -> "Layout":
        return cls(argument, labels, True, (Encoding(),) * len(labels))

    @lazy
    def variables(self) -> list[str]:
        """A name for each of the user's columns."""
        return _variable_names(self.argument, self.labels, self.named)

    @property
    def names(self) -> list[str]:
        """A name for each encoded column."""
        if self._all_numbers:
            return self.variables
        pairs = zip(self.variables, self.encodings, strict=True)
        return [name for variable, encoding in pairs for name in encoding.names(variable)]

    @property
    def owners(self) -> NDArray:
        """For each encoded column, the position of the user's column that it came from."""
        if self._all_numbers or not self.indicators:
            return np.arange(len(self.encodings))
        widths = [encoding.width for encoding in self.encodings]
        return np.repeat(np.arange(len(widths)), widths)

    @lazy
    def _all_numbers(self) -> bool:
        return all(encoding.levels is None for encoding in self.encodings)

    def read(self, data: Any) -> "Table":
        """Encode new rows in the same way. Named columns are matched by name."""
        frame, named, index = as_frame(data, self.argument)
        if named and self.named and tuple(frame.columns) != self.labels:
            if absent := [label for label in self.labels if label not in frame.columns]:
                raise ValueError(f"{self.argument} lacks the fitted column {absent[0]!r}.")
            frame = frame[list(self.labels)]
        if frame.shape[1] != len(self.labels):
            raise ValueError(
                f"{self.argument} has shape {frame.shape}, but {len(self.labels)} columns were fitted."
            )
        values, _ = _encode_frame(frame, self.argument, self.variables, self.encodings)
        return Table(with_indicators(values, self.encodings, self.argument), self, index)


@dataclass(frozen=True)
class Table:
    """Encoded columns, with NaN in missing cells. `index` is None unless the data came with one."""

    values: NDArray
    layout: Layout
    index: pd.Index | None

    @property
    def shape(self) -> tuple[int, int]:
        """The shape as the user gave it."""
        return len(self.values), len(self.layout.labels)

    def describe_cells(self, flagged: NDArray) -> str:
        """List the user's columns that have flagged cells, with counts."""
        counts = np.zeros(self.shape[1], int)
        np.maximum.at(counts, self.layout.owners, flagged.sum(axis=0))
        variables, hit = self.layout.variables, np.flatnonzero(counts)
        listed = ", ".join(f"{counts[j]:,} in column {variables[j]!r}" for j in hit[:5])
        return listed + (f", and some in {len(hit) - 5:,} more columns" if len(hit) > 5 else "")


def read_table(data: Any, argument: str, indicators: bool = True) -> Table:
    """Encode every column of `data`. Infinite cells are refused, and missing ones become NaN."""
    if isinstance(data, Table):
        return data
    if type(data) is np.ndarray and data.dtype.kind in "biuf" and data.ndim in (1, 2) and data.size:
        # Building a frame would double the time of a small test.
        _check_size(data.size, argument)
        values = np.ascontiguousarray(data, dtype=float).reshape(len(data), -1)
        labels = tuple(range(values.shape[1]))
        named = False
        index = None
        encodings = (Encoding(),) * len(labels)
    else:
        frame, named, index = as_frame(data, argument)
        labels = tuple(frame.columns)
        values, encodings = _encode_frame(frame, argument, _variable_names(argument, labels, named))
        values = with_indicators(values, encodings, argument) if indicators else values
    _refuse_distances(values, argument)
    table = Table(values, Layout(argument, labels, named, encodings, indicators), index)
    if (infinite := np.isinf(values)).any():
        raise ValueError(
            f"{argument} has infinite values: {table.describe_cells(infinite)}. "
            'Replace them, or set them to NaN and pass missing="drop".'
        )
    return table


def as_frame(data: Any, argument: str) -> tuple[pd.DataFrame, bool, pd.Index | None]:
    """Return `data` as a frame, whether its columns have names, and its own index if any."""
    frame, index = _to_frame(data, argument), None
    if 0 in frame.shape:
        empty = "columns" if len(frame) else "rows"
        raise ValueError(f"{argument} has shape {frame.shape}: it has no {empty}.")
    members = data.values() if isinstance(data, Mapping) else [data]
    if any(isinstance(member, pd.DataFrame | pd.Series) for member in members):
        index = frame.index
    return frame, not frame.columns.equals(pd.RangeIndex(frame.shape[1])), index


def _to_frame(data: Any, argument: str) -> pd.DataFrame:
    if isinstance(data, pd.DataFrame):
        return data
    if isinstance(data, pd.Series | pd.Index | pd.api.extensions.ExtensionArray):
        return data.to_frame() if isinstance(data, pd.MultiIndex) else pd.Series(data).to_frame()
    if type(data).__module__.startswith("polars"):  # its own conversion needs pyarrow
        columns = data.lazy().collect().get_columns() if hasattr(data, "lazy") else [data]
        return pd.DataFrame({column.name or 0: _from_polars(column) for column in columns})
    if type(data).__module__.startswith("pyarrow"):
        return pd.DataFrame(data.to_pandas())
    if isinstance(data, Mapping) or getattr(getattr(data, "dtype", None), "names", None):
        return pd.DataFrame(data)
    if hasattr(data, "toarray"):
        _check_size(data.shape[0] * data.shape[-1], argument)
        data = data.toarray()
    array = np.array(data, dtype=object) if isinstance(data, list | tuple) else np.asanyarray(data)
    if array.ndim == 0:
        raise TypeError(
            f"{argument} must be an array, a list, a Series or a DataFrame with a row for each "
            f"observation; got {type(data).__name__}."
        )
    if array.ndim > 2:
        raise ValueError(
            f"{argument} has shape {array.shape}, but must have one or two dimensions, with a row "
            "for each observation. Flatten each observation with .reshape(len(data), -1)."
        )
    if array.dtype == object and array.ndim == 2 and array.shape[1] > 100:
        return pd.DataFrame(array).infer_objects()
    return pd.DataFrame(array)


def _from_polars(column: Any) -> Any:
    kind = type(column.dtype).__name__
    if kind == "Enum":
        return pd.Categorical(column.to_list(), column.dtype.categories.to_list(), ordered=True)
    return pd.Categorical(column.to_list()) if kind == "Categorical" else column.to_numpy()


def _refuse_distances(values: NDArray, argument: str) -> None:
    square = len(values) == values.shape[1] > 2
    if square and not values.diagonal().any() and values.any() and np.allclose(values, values.T):
        raise ValueError(
            f"{argument} is square and symmetric with a zero diagonal, so it looks like distances "
            "between rows. Pass the variables themselves, or embed the distances as coordinates "
            'first, for instance by sklearn.manifold.ClassicalMDS(metric="precomputed").'
        )


def _variable_names(argument: str, labels: tuple[Any, ...], named: bool) -> list[str]:
    if named:
        return [str(label) for label in labels]
    return [argument] if len(labels) == 1 else [f"{argument}[{label}]" for label in labels]


def _check_size(cells: int, argument: str) -> None:
    check_memory(8 * cells, f"Holding {argument} as float64", "Use fewer rows or columns.")


def _encode_frame(
    frame: pd.DataFrame, argument: str, variables: list[str], known: tuple[Encoding, ...] = ()
) -> tuple[NDArray, tuple[Encoding, ...]]:
    _check_size(frame.size, argument)
    plain = all(isinstance(kind, np.dtype) and kind.kind in "biuf" for kind in frame.dtypes)
    if plain and all(encoding.levels is None for encoding in known):
        return np.ascontiguousarray(frame.to_numpy(dtype=float)), (Encoding(),) * len(variables)
    parts = [
        encode(frame.iloc[:, j], f"Column {name!r} of {argument}", known[j] if known else None)
        for j, name in enumerate(variables)
    ]
    columns, encodings = zip(*parts, strict=True)
    return np.column_stack(columns), encodings
