"""Turn a trial's data into data under the null that a test of that design is of."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from ..inputs.labels import crossed, read_labels
from ..inputs.options import SmiOptions
from ..inputs.sample import Block
from ..inputs.tables import read_table
from ..resampling.schemes import WithinGroups

_ALONE_IN_ONE, _ALONE_IN_ALL = 0.05, 0.25  # shares of the rows: in any one column, and in all
_GROUPING, _SERIAL = {"strata", "given"}, {"clusters", "time_series", "time", "lags"}
_NO_DESIGN = SmiOptions.__annotations__.keys() - _GROUPING - _SERIAL


class Data(NamedTuple):
    x: Any
    y: Any
    options: dict[str, Any]


def build_null(data: Data, draw_again: Callable[[], Data], rng: np.random.Generator) -> Data | None:
    """None where the design is unknown, or its null cannot be built from the data alone."""
    design = {name for name, value in data.options.items() if value is not None} - _NO_DESIGN
    if design and design <= _GROUPING:
        groups = _groups(data.options)
        return None if groups is None else _shuffled(data, groups, rng)
    if not design <= _SERIAL:
        return None
    other = draw_again()  # its y keeps its own structure, in time or in clusters
    if _follows_position(data.x, other.x) or _follows_position(data.y, other.y):
        return None if design else _shuffled(data, None, rng)
    if design:
        same_rows = len(data.y) == len(other.y) and all(
            np.array_equal(data.options[name], other.options.get(name, ())) for name in design
        )
        if not same_rows:
            return None
    elif len(data.y) != len(other.y):
        rows = np.arange(min(len(data.y), len(other.y)))
        data, other = (Data(_take(d.x, rows), _take(d.y, rows), d.options) for d in (data, other))
    return _with_y(data, other.y)


def _groups(options: dict[str, Any]) -> NDArray | None:
    """The strata and the values of z together; None if z is continuous."""
    groups = None
    if options.get("strata") is not None:
        groups = crossed(np.nan_to_num(read_labels(options["strata"], "strata").values, nan=-1))
    if options.get("given") is None:
        return groups
    z = read_table(options["given"], "z", indicators=False)
    values = np.nan_to_num(z.values, nan=np.inf)
    groups = crossed(groups, values)
    return groups if _is_discrete(Block.of(values, z.layout), groups) else None


def _is_discrete(z: Block, cells: NDArray) -> bool:
    """Whether few rows have a value of their own, so that shuffling within the cells moves most."""

    def alone(codes: NDArray) -> float:
        return np.count_nonzero(np.bincount(codes) == 1) / len(codes)

    numeric = [
        c for c, encoding in zip(z.values.T, z.encodings, strict=True) if not encoding.levels
    ]
    if len(z.encodings) == 1 and not numeric:
        return True
    return alone(cells) <= _ALONE_IN_ALL and all(
        alone(crossed(c)) <= _ALONE_IN_ONE for c in numeric
    )


def _follows_position(first: Any, second: Any) -> bool:
    """Whether a column is fixed, or sorted, in two draws. Any draw of the other side follows it."""
    a, b = (read_table(side, "The draw").values for side in (first, second))
    if a.shape[1] != b.shape[1]:
        return False
    steps = np.vstack([np.diff(a, axis=0), np.diff(b, axis=0)])
    rows = min(len(a), len(b))
    fixed = (a[:rows] == b[:rows]).all(axis=0) | (steps >= 0).all(axis=0) | (steps <= 0).all(axis=0)
    return bool((fixed & steps.any(axis=0)).any())


def _shuffled(data: Data, groups: NDArray | None, rng: np.random.Generator) -> Data:
    return _with_y(data, _take(data.y, WithinGroups(groups, len(data.y)).draw(rng, 1)[0]))


def _take(side: Any, rows: NDArray) -> Any:
    return side.iloc[rows] if isinstance(side, pd.Series | pd.DataFrame) else np.asarray(side)[rows]


def _with_y(data: Data, y: Any) -> Data:
    if isinstance(y, pd.Series | pd.DataFrame):
        y = y.set_axis(data.y.index)
    return data._replace(y=y)
