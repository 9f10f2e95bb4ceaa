"""Turn one column of any type into numbers, or say why it cannot be done."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from .options import check_memory

_DIGITS = r"[<>≤≥~(]?\s*[-+\u2212]?[$€£¥]?\s*[-+]?[.,]?\d[\d.,'_\s]*(?:[eE][-+]?\d+)?"
_NUMBER = rf"{_DIGITS}\s*[%$€£¥)*]?"
_QUANTITY = rf"{_DIGITS}[^\d\s]{{1,8}}"
_DATE = (
    r"\d{1,4}[-/.](?:\d{1,2}|[A-Za-z]{3})[-/.]\d{1,4}(?:[ T].*)?|\d{4}-\d\d|\d\d?:\d\d(?::\d\d)?"
)
_MISSING_MARKS = ("n/a", "na", "#n/a", "nan", "null", "?", "-", "--", ".")
_NUMERIC_KINDS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
_AS_CATEGORIES = 'if these really are categories, use .astype("category")'


@dataclass(frozen=True)
class Encoding:
    """How a column became numbers: as it is, by the order of its levels, or as indicators."""

    levels: tuple[Any, ...] | None = None
    ordered: bool = False

    def names(self, column: str) -> list[str]:
        if self.levels is None or self.ordered or len(self.levels) < 2:
            return [column]
        return [f"{column}[{level}]" for level in self.levels[len(self.levels) == 2 :]]


def encode(
    column: pd.Series, where: str, known: Encoding | None = None
) -> tuple[NDArray, Encoding]:
    """Return (n, width) floats, NaN where a cell is missing, and the encoding used.

    `where` names the column in errors. `known` repeats an earlier encoding on new rows.
    """
    if known is None or known.levels is None:
        numbers = _as_numbers(column, where)
        if numbers is not None:
            return numbers[:, None], Encoding()
        if known is not None:
            raise ValueError(f"{where} held numbers when it was fitted, and holds text now.")
    labels = as_labels(column)
    encoding = known or _choose_levels(labels, where)
    levels = encoding.levels or ()
    codes = pd.Index(levels, dtype=object).get_indexer(labels.astype(object))
    absent = labels.isna().to_numpy()
    if (unseen := (codes < 0) & ~absent).any():
        raise ValueError(f"{where} has the level {labels[unseen].iloc[0]!r}, which was not fitted.")
    if encoding.ordered or len(levels) <= 2:
        values = codes[:, None].astype(float)
    else:
        job = f"Turning the {len(levels):,} levels of {where} into indicators"
        check_memory(8 * len(codes) * len(levels), job, "Merge rare levels.")
        values = (codes[:, None] == np.arange(len(levels))).astype(float)
    values[absent] = np.nan
    return values, encoding


def as_labels(column: pd.Series) -> pd.Series:
    """Text without its surrounding spaces, and with blank cells missing; anything else as it is."""
    if not (column.dtype == object or isinstance(column.dtype, pd.StringDtype)):
        return column
    return column.astype(object).map(
        lambda cell: (cell.strip() or None) if isinstance(cell, str) else cell
    )


def _as_numbers(column: pd.Series, where: str) -> NDArray | None:
    """Numbers as float64, dates and durations as days, and None for anything else."""
    if isinstance(column.dtype, pd.CategoricalDtype):
        return None
    kind = types.infer_dtype(column.dropna() if column.dtype == object else column)
    if kind == "complex":
        raise ValueError(f"{where} is complex; pass its real and imaginary parts as two columns.")
    if kind in _NUMERIC_KINDS:
        if column.dtype == object:
            column = column.where(column.notna(), np.nan)
        return column.to_numpy(dtype=float, na_value=np.nan)
    if kind == "period":
        column, kind = pd.Series(pd.PeriodIndex(column).to_timestamp()), "datetime"
    if kind in ("datetime64", "datetime", "date"):
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    elif kind not in ("timedelta64", "timedelta"):
        return None
    return pd.to_timedelta(column).dt.total_seconds().to_numpy(float, na_value=np.nan) / 86400


def _choose_levels(labels: pd.Series, where: str) -> Encoding:
    declared = isinstance(labels.dtype, pd.CategoricalDtype)
    if declared and labels.cat.ordered:
        return Encoding(tuple(labels.cat.categories), ordered=True)
    present = labels.dropna()
    if not declared and not all(map(types.is_scalar, present)):
        raise ValueError(f"{where} holds lists or other objects; each cell must be one value.")
    levels = sorted(present.unique(), key=str)
    if not declared:
        _refuse_doubtful_text(
            present.astype(str), pd.Series(levels, dtype=object).astype(str), where
        )
    if len(levels) > max(5, len(present) // 2) or 2 < len(levels) == len(present):
        raise ValueError(
            f"{where} has {len(levels):,} different labels in {len(present):,} rows, so it looks "
            "like an identifier or free text. Leave it out, or pass it as clusters= if it names units."
        )
    return Encoding(tuple(levels))


def _refuse_doubtful_text(cells: pd.Series, levels: pd.Series, where: str) -> None:
    def mostly(pattern: str) -> bool:
        matching = levels[levels.str.fullmatch(pattern)]
        return 2 * len(matching) > len(levels) or 2 * cells.isin(matching).sum() > len(cells)

    if mostly(_DATE):
        raise ValueError(
            f"{where} holds dates or times as text, such as {levels.iloc[0]!r}. Convert it with "
            f"pandas.to_datetime and its format; {_AS_CATEGORIES}."
        )
    if mostly(_NUMBER) or (len(levels) > 10 and mostly(_QUANTITY)):
        unreadable = levels[pd.to_numeric(levels, errors="coerce").isna()]
        example = (unreadable if len(unreadable) else levels).iloc[0]
        raise ValueError(
            f"{where} holds numbers as text, such as {example!r}. Convert it with "
            f"pandas.to_numeric, or give read_csv decimal=, thousands= or na_values=; "
            f"{_AS_CATEGORIES}."
        )
    folded = levels.str.casefold()
    if (marks := folded.isin(_MISSING_MARKS)).any() and not levels.isin(["+"]).any():
        raise ValueError(
            f"{where} has the label {levels[marks].iloc[0]!r}, which may mean a missing value. "
            f"Replace it with None; {_AS_CATEGORIES}."
        )
    if (twins := folded.duplicated()).any():
        first, second = levels[folded == folded[twins].iloc[0]].iloc[:2]
        raise ValueError(
            f"{where} has the labels {first!r} and {second!r}, which differ only in case. "
            f"Merge them with .str.lower(); {_AS_CATEGORIES}."
        )
