"""Look up a frame's columns by name. Nothing here runs the text that it is given."""

import difflib
from collections import Counter
from collections.abc import Iterable

import pandas as pd

_MOST_LISTED, _LONGEST_LISTED = 8, 80  # columns in an error, and characters of each


class NamedColumns:
    """A frame whose columns are known by the text of their labels, so that 2021 is "2021"."""

    def __init__(self, frame: pd.DataFrame) -> None:
        if isinstance(frame.columns, pd.MultiIndex):
            frame = frame.set_axis(frame.columns.to_flat_index(), axis=1)
        self.frame = frame
        self.names = [str(label) for label in frame.columns]
        self._positions = {name: position for position, name in enumerate(self.names)}
        self._counts = Counter(self.names)

    def __contains__(self, name: object) -> bool:
        return name in self._positions

    def __getitem__(self, name: str) -> pd.Series:
        return self.frame.iloc[:, self.position(name)]

    def select(self, names: Iterable[str]) -> pd.DataFrame:
        return self.frame.iloc[:, [self.position(name) for name in names]]

    def position(self, name: str) -> int:
        if name not in self:
            raise self.unknown(name)
        if self._counts[name] > 1:
            raise ValueError(f"data has {self._counts[name]} columns named {name!r}; rename them.")
        return self._positions[name]

    def split(self, text: str) -> list[str]:
        """One name, or several joined by +, : or *. Backticks keep a name whole."""
        if text in self:
            return [text]
        pieces, quoted = [""], False
        for character in text:
            quoted ^= character == "`"
            if character in "+:*" and not quoted:
                pieces.append("")
            else:
                pieces[-1] += character
        names = [piece.strip().strip("`") for piece in pieces]
        for name in names:
            if name not in self:
                remedy = (
                    " A name is only looked up: put a transform in a formula, or in a new column."
                )
                raise self.unknown(name or text, remedy if "(" in name else "")
        return list(dict.fromkeys(names))

    def unknown(self, name: str, remedy: str = "") -> ValueError:
        """The error for a name that no column has."""
        by_case = {known.lower(): known for known in self.names}
        close = difflib.get_close_matches(name.lower(), by_case, n=1)
        guess = f" Did you mean {by_case[close[0]]!r}?" if close else ""
        return ValueError(f"data has no column {name!r}.{guess} {self._listing()}{remedy}")

    def _listing(self) -> str:
        listed = ", ".join(
            repr(name if len(name) <= _LONGEST_LISTED else name[:_LONGEST_LISTED] + "...")
            for name in self.names[:_MOST_LISTED]
        )
        if len(self.names) == 1:
            return f"Its only column is {listed}; if it came from a file, check read_csv's sep=."
        others = len(self.names) - _MOST_LISTED
        return f"Its columns are {listed}" + (f" and {others:,} more." if others > 0 else ".")
