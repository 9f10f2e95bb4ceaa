"""Evaluate one factor of a formula: its values, its missing rows, and the columns that it reads."""

import ast
import builtins
import contextlib
from collections import ChainMap
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .column_names import NamedColumns
from .formula_terms import Factor
from .sample import users_frame

_SCALINGS = "center", "scale", "standardize"


@dataclass(frozen=True)
class Evaluated:
    """A factor's values, with a row for each of the data's, by position."""

    values: pd.DataFrame
    columns: frozenset[str]  # those of the data that it reads
    metadata: Any = None  # formulaic's note on how to encode the values, from C() or a spline

    @property
    def is_declared_categorical(self) -> bool:
        return self.metadata is not None and self.metadata.kind.name == "CATEGORICAL"


def evaluate_factor(factor: Factor, data: NamedColumns) -> Evaluated:
    if factor.code is None:
        values = data.select([factor.text]).reset_index(drop=True)
        return Evaluated(values, frozenset([factor.text]))
    return _Expression(factor, factor.code, data).evaluate()


class _Expression:
    """A factor's code, with each name bound to a column, a variable of the caller's or a transform.

    The names come from the syntax tree. formulaic's `required_variables` cuts a quoted name at its
    dot, and misses a column that is named like a transform or stands before a chained method.
    """

    def __init__(self, factor: Factor, code: ast.expr, data: NamedColumns) -> None:
        self._text, self._code, self._data = factor.text, code, data
        self._index = data.frame.index
        self._columns: dict[str, str] = {}  # identifier: the name of its column
        self._others: dict[str, Any] = {}
        self._read: set[str] = set()
        self._gaps = np.zeros(len(self._index), bool)  # rows in which an input is missing
        self._invalid = False  # whether an operation left its domain, as in log(-1)
        self._bind_names(factor.quoted or {})
        self._check_callers_rows()

    def evaluate(self) -> Evaluated:
        """On all rows, so that ``fillna`` and ``shift`` see the gaps where they are.

        A function that refuses gaps, or spreads them over every row, gets the complete rows.
        """
        try:
            found = self._on_rows(np.ones_like(self._gaps))
        except ValueError:
            if (complete := self._on_complete_rows()) is None:
                raise
            found = complete
        else:
            if found.values.isna().any(axis=1).all():
                found = self._on_complete_rows() or found
        self._refuse_undefined(found.values)
        return found

    def _bind_names(self, quoted: Mapping[str, str]) -> None:
        caller = users_frame()[0]
        scopes = [caller.f_locals, caller.f_globals] if caller else []
        scopes += [_transforms(), vars(builtins)]
        nodes = list(ast.walk(self._code))
        called = {node.func for node in nodes if isinstance(node, ast.Call)}
        for node in nodes:
            if not isinstance(node, ast.Name):
                continue
            name = quoted.get(node.id, node.id)
            if node.id in quoted or (name in self._data and node not in called):
                self._columns[node.id] = name
                continue
            meanings = [scope[name] for scope in scopes if name in scope]
            if node in called:  # a variable named scale or C does not hide the transform
                meanings = list(filter(callable, meanings))
            if meanings:
                self._others[name] = meanings[0]
        for name in self._columns.values():
            self._data.position(name)

    def _check_callers_rows(self) -> None:
        """Look at the caller's data, such as ``w`` or ``other["w"]``, while they have an index."""
        for node in ast.walk(self._code):
            value = self._callers_value(node)
            if not isinstance(value, pd.Series | pd.DataFrame | np.ndarray):
                continue
            if value.shape[:1] != self._gaps.shape:  # a table to look values up in, say
                continue
            self._check_index(value, self._index, ast.unparse(node))
            if value.ndim == 1:
                self._gaps |= np.asarray(pd.isna(value))
            name = str(value.name) if isinstance(value, pd.Series) else None
            if name is not None and name in self._data and self._data[name].equals(value):
                self._read.add(name)

    def _callers_value(self, node: ast.AST) -> Any:
        match node:
            case ast.Name(name):
                return self._others.get(name)
            case ast.Attribute(owner, attribute):
                return getattr(self._callers_value(owner), attribute, None)
            case ast.Constant(value):
                return value
            case ast.Subscript(owner, subscript):
                key = self._callers_value(subscript)
                with contextlib.suppress(LookupError, TypeError, ValueError):
                    return None if key is None else self._callers_value(owner)[key]
        return None

    def _check_index(self, value: Any, index: pd.Index, what: str) -> None:
        if isinstance(value, pd.Series | pd.DataFrame) and not value.index.equals(index):
            reordered = len(value) == len(index) and value.index.isin(index).all()
            raise ValueError(
                f"The indexes of data and {what} "
                f"{'are in a different order' if reordered else 'differ'}, so their rows may not "
                "correspond. Align them with .loc, or add it to data as a column."
            )

    def _on_complete_rows(self) -> Evaluated | None:
        if self._gaps.any():
            with contextlib.suppress(ValueError):
                return self._on_rows(~self._gaps)
        return None

    def _on_rows(self, rows: NDArray) -> Evaluated:
        from formulaic import FactorValues
        from formulaic.utils.cast import as_columns

        result, metadata = self._run(rows), None
        if isinstance(result, FactorValues):
            metadata, result = result.__formulaic_metadata__, result.__wrapped__
        self._check_index(result, self._index[rows], f"the term {self._text!r}")
        try:
            if isinstance(result, np.ndarray) and result.ndim == 2:
                result = as_columns(FactorValues(result, metadata=metadata)).copy()
            values = pd.DataFrame(result).reset_index(drop=True)
        except (TypeError, ValueError):
            values = pd.DataFrame()
        if len(values) != rows.sum():
            raise ValueError(
                f"The term {self._text!r} must give a value for each of the {len(rows):,} rows of "
                f"data; it gives {len(values) or type(result).__name__}."
            )
        if values.shape[1] == 1 and not isinstance(result, dict):
            values.columns = [self._text]
        values = values.set_axis(np.flatnonzero(rows)).reindex(pd.RangeIndex(len(rows)))
        return Evaluated(values, frozenset(self._read), metadata)

    def _run(self, rows: NDArray) -> Any:
        from formulaic.utils.stateful_transforms import stateful_eval

        columns = {key: self._column(rows, name) for key, name in self._columns.items()}
        names = ChainMap[str, Any](columns, {"Q": partial(self._column, rows)}, self._others)
        self._invalid = False
        try:
            # An infinite value is refused later, with its column and count.
            with np.errstate(all="ignore", invalid="call", call=self._note_invalid):
                return stateful_eval(ast.unparse(self._code), names, None, None, None)
        except Exception as error:  # the code is the user's, and may raise anything
            written = {node.id for node in ast.walk(self._code) if isinstance(node, ast.Name)}
            if isinstance(error, NameError) and error.name in written - names.keys():
                remedy = " In a transform, a name with a dot or a space goes in backticks."
                raise self._data.unknown(str(error.name), remedy) from None
            raise ValueError(
                f"The term {self._text!r} cannot be evaluated: {type(error).__name__}: {error}"
            ) from error

    def _column(self, rows: NDArray, name: Any) -> pd.Series:
        """A copy, with integers in 64 bits so that arithmetic on uint8 does not wrap around."""
        column = self._data[str(name)]
        self._read.add(str(name))
        self._gaps |= column.isna().to_numpy()
        if column.dtype.kind in "iu" and not (column > np.iinfo(np.int64).max).any():
            column = column.astype(np.int64 if isinstance(column.dtype, np.dtype) else "Int64")
        return column[rows].copy()

    def _note_invalid(self, kind: str, flag: int) -> None:
        self._invalid = True

    def _refuse_undefined(self, values: pd.DataFrame) -> None:
        """``lag(x)`` is missing in its first row, but ``log(-1)`` is an error."""
        calls = (node for node in ast.walk(self._code) if isinstance(node, ast.Call))
        # pandas keeps its own operators from signalling an invalid operation.
        only_operators = all(ast.unparse(call.func) == "I" for call in calls)
        undefined = (values.isna().any(axis=1) & ~self._gaps).sum()
        if undefined and (self._invalid or only_operators):
            raise ValueError(
                f"The term {self._text!r} is undefined in {undefined:,} row(s) that have values."
            )


def _transforms() -> dict[str, Any]:
    from formulaic.transforms import TRANSFORMS

    return TRANSFORMS | {name: partial(_scaled, TRANSFORMS[name]) for name in _SCALINGS}


def _scaled(transform: Callable[..., NDArray], values: Any, *args: Any, **options: Any) -> NDArray:
    """By the mean and spread of the values that are present. A constant becomes 0, not 0 / 0."""
    scaled = pd.DataFrame(values).to_numpy(float, na_value=np.nan, copy=True)
    for column in scaled.T:
        present = ~np.isnan(column)
        if present.any():
            found = transform(column[present], *args, **options)
            column[present] = np.nan_to_num(found) if np.ptp(column[present]) == 0 else found
    return scaled[:, 0] if scaled.shape[1] == 1 else scaled
