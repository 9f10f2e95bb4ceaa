"""Line up the arguments of a call row by row, and settle missing and constant values."""

import inspect
import warnings
from collections.abc import Iterable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .designs import Design, group_codes, read_labels
from .options import check_choice, check_flag
from .tables import Layout, Table, read_table

MIN_ROWS = 5


@dataclass(frozen=True)
class Block:
    """One argument's complete rows and varying columns, as float64. Never write to `values`."""

    values: NDArray
    layout: Layout
    varying: NDArray  # which of the layout's encoded columns are in `values`

    @classmethod
    def of(cls, values: NDArray, layout: Layout) -> "Block":
        varying = varying_columns(values)
        return cls(values if varying.all() else values[:, varying], layout, varying)

    @property
    def names(self) -> list[str]:
        return [name for name, kept in zip(self.layout.names, self.varying, strict=True) if kept]

    @property
    def constant(self) -> bool:
        return not self.varying.any()

    @property
    def ignored(self) -> list[str]:
        """The user's columns that are constant."""
        used = set(self.layout.owners[self.varying])
        return [name for j, name in enumerate(self.layout.variables) if j not in used]


@dataclass(frozen=True)
class Description:
    """What a result says about its data."""

    variables: dict[str, tuple[str, ...]]
    ignored: tuple[str, ...]
    nobs: int
    n_dropped: int


@dataclass(frozen=True)
class Sample:
    """Blocks whose rows correspond, with the design that the rows follow."""

    blocks: dict[str, Block]
    design: Design
    index: pd.Index | None
    complete: NDArray  # flags on the user's rows

    def __getitem__(self, argument: str) -> Block:
        return self.blocks[argument]

    @property
    def nobs(self) -> int:
        return len(next(iter(self.blocks.values())).values)

    @property
    def n_dropped(self) -> int:
        return len(self.complete) - self.nobs

    def describe(self) -> Description:
        variables = {name: tuple(block.layout.variables) for name, block in self.blocks.items()}
        ignored = tuple(name for block in self.blocks.values() for name in block.ignored)
        return Description(variables, ignored, self.nobs, self.n_dropped)


def read_sample(
    arguments: Mapping[str, Any],
    *,
    missing: str,
    strata: Any = None,
    clusters: Any = None,
    time_series: bool = False,
    min_rows: int = MIN_ROWS,
) -> Sample:
    """Read the data arguments of a public function, given by name, and its design."""
    check_choice("missing", missing, ("raise", "drop"))
    tables = {name: read_table(data, name) for name, data in arguments.items()}
    given = {"strata": strata, "clusters": clusters}
    labels = {name: read_labels(data, name) for name, data in given.items() if data is not None}
    everything = [*tables.values(), *labels.values()]
    index = check_alignment(everything)
    complete = complete_rows(everything, missing)
    nobs, total = int(complete.sum()), len(complete)
    if nobs < min_rows:
        left = f", and {nobs} of the rows are complete" if nobs < total else ""
        raise ValueError(f"At least {min_rows} rows are needed, but {_shapes(everything)}{left}.")
    rows = complete if nobs < total else slice(None)
    codes = {name: group_codes(table.values[rows]) for name, table in labels.items()}
    design = Design(
        codes.get("strata"), codes.get("clusters"), check_flag("time_series", time_series)
    )
    blocks = {name: Block.of(table.values[rows], table.layout) for name, table in tables.items()}
    return Sample(blocks, design, None if index is None else index[rows], complete)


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


def warn(message: str) -> str:
    """Warn at the user's own line, and return the message for the summary to repeat."""
    package, frame, level = str(Path(__file__).parents[1] / "_")[:-1], inspect.currentframe(), 1
    while frame is not None and frame.f_code.co_filename.startswith(package):
        frame, level = frame.f_back, level + 1
    warnings.warn(message, UserWarning, stacklevel=level)
    return message


def _shapes(tables: list[Table]) -> str:
    text = " and ".join(f"{table.layout.argument} has shape {table.shape}" for table in tables)
    wide = all(table.shape[0] < MIN_ROWS <= table.shape[1] for table in tables)
    return text + (" (rows are observations: are the data transposed?)" if wide else "")
