"""Line up the arguments of a call row by row, and settle missing and constant values."""

import inspect
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, replace
from pathlib import Path
from types import FrameType
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..kernels.signatures import reorder_table
from .checks import check_choice
from .columns import Encoding
from .dates import check_panel, index_dates
from .labels import Groups, group_codes, read_labels
from .tables import Layout, Table, read_table

MIN_ROWS = 5  # 120 orders, the fewest that reach p = 0.01


@dataclass(frozen=True)
class Block:
    """One argument's complete rows and varying columns, as float64. Never write to `values`."""

    values: NDArray
    layout: Layout
    columns: NDArray  # for each column of `values`, its place among the layout's encoded ones

    @classmethod
    def of(cls, values: NDArray, layout: Layout) -> "Block":
        varying = varying_columns(values)
        return cls(values if varying.all() else values[:, varying], layout, np.flatnonzero(varying))

    def subset(self, rows: NDArray) -> "Block":
        part = Block.of(self.values[rows], self.layout)
        return Block(part.values, self.layout, self.columns[part.columns])

    @property
    def varying(self) -> NDArray:
        """Flags on the layout's encoded columns."""
        return np.bincount(self.columns, minlength=len(self.layout.owners)) > 0

    def label_codes(self) -> NDArray:
        """Each row's place among the levels, for a block that is one column of labels."""
        indicators = np.zeros((len(self.values), len(self.varying)))
        indicators[:, self.columns] = self.values
        return indicators[:, 0] if indicators.shape[1] == 1 else indicators.argmax(axis=1)

    @property
    def names(self) -> list[str]:
        return list(map(self.layout.names.__getitem__, self.columns.tolist()))

    @property
    def encodings(self) -> list[Encoding]:
        """Of each column, for a block that was read without indicators."""
        return [self.layout.encodings[j] for j in self.columns]

    @property
    def constant(self) -> bool:
        return not len(self.columns)

    @property
    def ignored(self) -> list[str]:
        """The user's columns that are constant."""
        if len(self.columns) == len(self.layout.owners):
            return []
        used = set(self.layout.owners[self.columns].tolist())
        return [name for j, name in enumerate(self.layout.variables) if j not in used]


@dataclass(frozen=True)
class Description:
    """What a result says about its data."""

    variables: dict[str, tuple[str, ...]]
    ignored: tuple[str, ...]
    nobs: int
    n_dropped: int
    n_unused: int = 0  # complete rows that the design set aside


@dataclass(frozen=True)
class Sample:
    """Blocks whose rows correspond, with the labels of the design as codes 0, 1, and so on."""

    blocks: dict[str, Block]
    labels: dict[str, NDArray]
    roster: dict[str, NDArray]  # the labels and the time of every row given, complete or not
    origin: NDArray  # the place of each row among those given
    n_given: int
    dated: bool = False  # whether that time is in days of the calendar
    model: Any = None  # the fitted model, if y holds its residuals
    n_copies: int | None = None  # rows left out as duplicates, once those have been looked for

    def __getitem__(self, argument: str) -> Block:
        return self.blocks[argument]

    @property
    def nobs(self) -> int:
        return len(next(iter(self.blocks.values())).values)

    @property
    def n_dropped(self) -> int:
        omitted = int(self.model.n_omitted) if self.model else 0
        return self.n_given - self.nobs - (self.n_copies or 0) + omitted

    @property
    def y_first(self) -> bool:
        """Whether y comes before x among the blocks, as it may in their canonical order."""
        return next(name for name in self.blocks if name in ("x", "y")) == "y"

    def take(self, rows: NDArray) -> "Sample":
        """Those rows, in that order. The others count as dropped."""
        return self._on_rows(rows, {name: b.subset(rows) for name, b in self.blocks.items()})

    def reordered(self, rows: NDArray, columns: Mapping[str, NDArray]) -> "Sample":
        """All the rows, the blocks, and each one's `columns`, in those orders."""
        blocks = {}
        for name, order in columns.items():
            block = self.blocks[name]
            values = np.empty(block.values.shape)
            reorder_table.alone(np.require(block.values, float, ["C", "W"]), rows, order, values)
            blocks[name] = Block(values, block.layout, block.columns[order])
        return self._on_rows(rows, blocks)

    def _on_rows(self, rows: NDArray, blocks: dict[str, Block]) -> "Sample":
        labels = {name: group_codes(codes[rows, None]) for name, codes in self.labels.items()}
        return replace(self, blocks=blocks, labels=labels, origin=self.origin[rows])

    def places(self, label: str) -> NDArray:
        """Each row's position in its group, or in the whole, before any row was dropped."""
        if label not in self.roster:
            return self.origin
        return Groups(self.roster[label]).places()[self.origin]

    def describe(self) -> Description:
        variables = {name: tuple(block.layout.variables) for name, block in self.blocks.items()}
        ignored = tuple(name for block in self.blocks.values() for name in block.ignored)
        return Description(variables, ignored, self.nobs, self.n_dropped)


def read_sample(
    arguments: Mapping[str, Any],
    *,
    missing: str,
    labels: Mapping[str, Any] | None = None,
    min_rows: int = MIN_ROWS,
    by_index: bool = False,
) -> Sample:
    """Read the data arguments of a public function, given by name, and its design's labels.

    If `by_index`, an index of dates gives the rows' time, where no argument does.
    """
    check_choice("missing", missing, ("raise", "drop"))
    tables = {name: read_table(data, name) for name, data in arguments.items()}
    groups = {name: read_labels(data, name) for name, data in (labels or {}).items()}
    everything = [*tables.values(), *groups.values()]
    index = check_alignment(everything)
    for table in everything:
        if (empty := np.isnan(table.values).all(axis=0)).any():
            name = table.layout.variables[table.layout.owners[empty.argmax()]]
            raise ValueError(
                f"Column {name!r} of {table.layout.argument} is wholly missing; leave it out."
            )
    complete = complete_rows(everything, missing)
    nobs, total = int(complete.sum()), len(complete)
    if nobs < min_rows:
        left = f", and {nobs} of the rows are complete" if nobs < total else ""
        raise ValueError(f"At least {min_rows} rows are needed, but {_shapes(everything)}{left}.")
    rows = complete if nobs < total else slice(None)
    codes = {name: group_codes(table.values[rows]) for name, table in groups.items()}
    blocks = {name: Block.of(table.values[rows], table.layout) for name, table in tables.items()}
    roster = {name: group_codes(np.nan_to_num(t.values, nan=-1)) for name, t in groups.items()}
    dated = False
    if "time" in tables:
        roster["time"], dated = (
            tables["time"].values[:, 0],
            tables["time"].layout.encodings[0].dates,
        )
    elif by_index and index is not None and (dates := index_dates(index, complete)) is not None:
        roster["time"], dated = dates, index.dtype.kind != "m"
        if not groups:
            check_panel(index, dates)
    return Sample(blocks, codes, roster, np.flatnonzero(complete), total, dated)


def check_alignment(tables: list[Table]) -> pd.Index | None:
    """Refuse tables whose rows do not correspond, and return their shared index if any."""
    if len({len(table.values) for table in tables}) > 1:
        lengths = {len(table.values) for table in tables}
        flipped = len(tables) > 1 and any(table.shape[1] in lengths - {1} for table in tables)
        raise ValueError(
            f"Every argument needs the same number of rows, but {_shapes(tables)}."
            + (" Rows are observations: is one of them transposed?" if flipped else "")
        )
    indexed = [(t.layout.argument, t.index) for t in tables if t.index is not None]
    for name, index in indexed[1:]:
        if not index.equals(indexed[0][1]):
            reordered = index.isin(indexed[0][1]).all()
            raise ValueError(
                f"The indexes of {indexed[0][0]} and {name} "
                f"{'are in a different order' if reordered else 'differ'}, so their rows may not "
                "correspond. Align them with .loc or .align, or pass .to_numpy() to pair by position."
            )
    return indexed[0][1] if indexed else None


def complete_rows(tables: Iterable[Table], missing: str) -> NDArray:
    """Flag the rows with no missing cell; unless `missing` is "drop", all must be so."""
    flags = []
    for table in tables:
        absent = np.isnan(table.values)
        if missing == "raise" and absent.any():
            raise ValueError(
                f"{table.layout.argument} has missing values: {table.describe_cells(absent)}. "
                'Pass missing="drop" to leave those rows out.'
            )
        flags.append(~absent.any(axis=1))
    return np.logical_and.reduce(flags)


def varying_columns(values: NDArray) -> NDArray:
    """Exact comparison, since the standard deviation of a constant need not be 0."""
    return (values != values[0]).any(axis=0)


def check_slicing(blocks: Mapping[str, NDArray], slice_dim: int, n_neighbors: int) -> None:
    """Refuse more dimensions than a block has columns, or more neighbours than it has rows."""
    for name, values in blocks.items():
        n, d = values.shape
        if slice_dim > d:
            raise ValueError(f"slice_dim={slice_dim} exceeds the {d} varying column(s) of {name}.")
        if n_neighbors >= n:
            raise ValueError(f"n_neighbors={n_neighbors} needs more rows than the {n} of {name}.")


def users_frame() -> tuple[FrameType | None, int]:
    """The nearest caller outside the package, and its stack level as seen from our own caller."""
    package = str(Path(__file__).parents[1] / "_")[:-1]
    frame = inspect.currentframe()
    level = 0
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    return frame, level


def warn(message: str) -> str:
    """Warn at the user's own line, and return the message for the summary to repeat."""
    warnings.warn(message, UserWarning, stacklevel=users_frame()[1])
    return message


def _shapes(tables: list[Table]) -> str:
    text = " and ".join(f"{table.layout.argument} has shape {table.shape}" for table in tables)
    wide = all(table.shape[0] < MIN_ROWS <= table.shape[1] for table in tables)
    return text + (" (rows are observations: are the data transposed?)" if wide else "")
