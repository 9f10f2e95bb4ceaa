"""Turn one column of any type into numbers, or say why it cannot be done."""

import numbers
import unicodedata
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from pandas.api import types

from .checks import check_memory

_DIGITS = r"[<>≤≥~(]?\s*[-+\u2212]?[$€£¥]?\s*[-+]?[.,]?\d[\d.,'_\s]*(?:[eE][-+]?\d+)?"
_NUMBER = rf"{_DIGITS}\s*[%$€£¥)*]?"
_QUANTITY = rf"{_DIGITS}[^\d\s]{{1,8}}"
_DATE = (
    r"\d{1,4}[-/.](?:\d{1,2}|[A-Za-z]{3})[-/.]\d{1,4}(?:[ T].*)?|\d{4}-\d\d|\d\d?:\d\d(?::\d\d)?"
)
_MISSING_MARKS = ("n/a", "na", "#n/a", "nan", "null", "?", "-", "--", ".")
DATE_KINDS = "datetime64", "datetime", "date", "period"
_NUMERIC_KINDS = ("integer", "floating", "mixed-integer-float", "decimal", "boolean", "empty")
_AS_CATEGORIES = 'if these really are categories, use .astype("category")'


@dataclass(frozen=True)
class Encoding:
    """How a column became numbers: as it is, or as the place of its label among `levels`."""

    levels: tuple[Any, ...] | None = None
    ordered: bool = False
    dates: bool = False  # whether the numbers are days of the calendar

    @property
    def width(self) -> int:
        """Its number of columns, once unordered levels have become indicators."""
        return (
            1 if self.ordered or self.levels is None or len(self.levels) < 3 else len(self.levels)
        )

    @property
    def has_order(self) -> bool:
        return self.levels is None or self.ordered

    def names(self, column: str) -> list[str]:
        if self.levels is None or self.ordered or len(self.levels) < 2:
            return [column]
        return [f"{column}[{level}]" for level in self.levels[-self.width :]]


def encode(
    column: pd.Series, where: str, known: Encoding | None = None
) -> tuple[NDArray, Encoding]:
    """Return floats, NaN where a cell is missing, and the encoding used.

    `where` names the column in errors. `known` repeats an earlier encoding on new rows.
    """
    if known is None or known.levels is None:
        if (values := as_numbers(column, where)) is not None:
            return values, Encoding(dates=types.infer_dtype(column) in DATE_KINDS)
        if known is not None:
            raise ValueError(f"{where} held numbers when it was fitted, and holds text now.")
    labels = as_labels(column, where)
    encoding = known or _choose_levels(labels, where)
    codes = pd.Index(encoding.levels or (), dtype=object).get_indexer(labels.astype(object))
    if (unseen := (codes < 0) & labels.notna().to_numpy()).any():
        raise ValueError(f"{where} has the level {labels[unseen].iloc[0]!r}, which was not fitted.")
    return np.where(codes < 0, np.nan, codes), encoding


def with_indicators(values: NDArray, encodings: Sequence[Encoding], argument: str) -> NDArray:
    """Replace each column of unordered codes by an indicator for each level."""
    widths = [encoding.width for encoding in encodings]
    if sum(widths) == len(widths):
        return values
    job = f"Turning the labels of {argument} into {sum(widths):,} indicators"
    check_memory(8 * len(values) * sum(widths), job, "Merge rare levels.")
    expanded = np.repeat(values, widths, axis=1)
    for part in np.hsplit(expanded, np.cumsum(widths)[:-1]):
        if part.shape[1] > 1:
            np.copyto(part, part == np.arange(part.shape[1]), where=~np.isnan(part))
    return expanded


def as_labels(column: pd.Series, where: str) -> pd.Series:
    """Text in one spelling, with blank cells missing. Declared categories stay so, in order."""
    if _is_dictionary(column):
        chunks = column.array.__arrow_array__()
        column = chunks.to_pandas().set_axis(column.index)
    if isinstance(column.dtype, pd.CategoricalDtype):
        levels = pd.Series(column.cat.categories.map(_tidy), dtype=object).dropna().unique()
        tidied = column.astype(object).map(_tidy)
        return tidied.astype(pd.CategoricalDtype(levels, column.cat.ordered))
    if not types.is_string_dtype(column.dtype):
        return column
    try:
        codes, levels = pd.factorize(column)
    except TypeError:
        raise ValueError(
            f"{where} holds lists or other objects; each cell must be one value."
        ) from None
    return pd.Series([*map(_tidy, levels), None], dtype=object).take(codes)


def _tidy(label: Any) -> Any:
    """Accents composed, full-width letters narrowed, and no surrounding spaces."""
    if not isinstance(label, str):
        return label
    if not label.isascii():  # NFKC on all of it would also merge 10² with 102
        wide = {ord(c): unicodedata.normalize("NFKC", c) for c in label if c >= "\uff00"}
        label = unicodedata.normalize("NFC", label.translate(wide))
    return label.strip() or None


def _is_dictionary(column: pd.Series) -> bool:
    """Whether it is Arrow's form of categories."""
    return isinstance(column.dtype, pd.ArrowDtype) and hasattr(
        column.dtype.pyarrow_dtype, "ordered"
    )


def as_numbers(column: pd.Series, where: str) -> NDArray | None:
    """Numbers as float64, dates and durations as days, and None for anything else."""
    if isinstance(column.dtype, pd.CategoricalDtype) or _is_dictionary(column):
        return None
    kind = types.infer_dtype(column.dropna() if column.dtype == object else column)
    if kind.startswith("mixed") and all(isinstance(c, numbers.Number) for c in column.dropna()):
        kind = "complex" if any(isinstance(c, complex) for c in column) else "floating"
    if kind == "complex":
        raise ValueError(f"{where} is complex; pass its real and imaginary parts as two columns.")
    if kind in _NUMERIC_KINDS:
        if column.dtype == object:
            column = column.where(column.notna(), np.nan)
        return column.to_numpy(dtype=float, na_value=np.nan)
    if kind == "period":
        column = pd.Series(pd.PeriodIndex(column).to_timestamp())
    if kind in DATE_KINDS:
        column = pd.to_datetime(column, utc=True) - pd.Timestamp(0, unit="s", tz="UTC")
    elif kind not in ("timedelta64", "timedelta"):
        return None
    return pd.to_timedelta(column).dt.total_seconds().to_numpy(float, na_value=np.nan) / 86400


def _choose_levels(labels: pd.Series, where: str) -> Encoding:
    declared = isinstance(labels.dtype, pd.CategoricalDtype)
    if declared and labels.cat.ordered:
        return Encoding(tuple(labels.cat.categories), ordered=True)
    present = labels.dropna()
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
    refuse_doubtful_labels(levels, where)


def refuse_doubtful_labels(levels: pd.Series, where: str) -> None:
    """Refuse, among distinct labels as text, a mark for a missing value or two spellings of one."""
    folded = levels.str.casefold()
    if (marks := folded.isin(_MISSING_MARKS)).any() and not levels.isin(["+"]).any():
        raise ValueError(
            f"{where} has the label {levels[marks].iloc[0]!r}, which may mean a missing value. "
            f"Replace it with None; {_AS_CATEGORIES}."
        )
    if (alike := levels.duplicated()).any():
        raise ValueError(
            f"{where} has the label {levels[alike].iloc[0]!r} both as text and as another type. "
            f"Merge them with .astype(str); {_AS_CATEGORIES}."
        )
    if (twins := folded.duplicated()).any():
        first, second = levels[folded == folded[twins].iloc[0]].iloc[:2]
        raise ValueError(
            f"{where} has the labels {first!r} and {second!r}, which differ only in case. "
            f"Merge them with .str.lower(); {_AS_CATEGORIES}."
        )
