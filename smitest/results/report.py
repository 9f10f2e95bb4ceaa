"""statsmodels summaries in which users' text stays text, in every format.

statsmodels is slow to import, so results import this module only when asked for a summary.
"""

import csv
import html
import io
import re
import textwrap
import unicodedata
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from statsmodels.iolib.summary import Summary
from statsmodels.iolib.table import SimpleTable

from ..inputs.sample import Description

WIDTH = 78  # as in statsmodels' summaries
_LATEX = {character: "\\" + character for character in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after \\, a bracket or a star would be read as an option
    "*": "{*}",
    "≤": r"$\leq$",
    "≥": r"$\geq$",
    "\N{MINUS SIGN}": "$-$",
}
_GREEK = {"lamda": "lambda", "final sigma": "varsigma"}
_LOOK_LATIN = dict(zip("ΑΒΕΖΗΙΚΜΝΟΡΤΧο", "ABEZHIKMNOPTXo", strict=True))  # noqa: RUF001
_ACCENTS = {"\u0300": "grave", "\u0301": "acute", "\u0308": "ddot", "\u0342": "tilde"}
_NUMBER = re.compile(r"[-+]?[\d.,]+(e[-+]?\d+)?")

Facts = list[tuple[str, str]]


class Table(SimpleTable):
    """A table of text whose long cells wrap, and whose every cell is escaped."""

    def __init__(self, rows: Sequence[Sequence[str]], header: Sequence[str] = (), title: str = ""):
        self._header = [" ".join(cell.split()) for cell in header]
        self._rows = [[" ".join(cell.split()) for cell in row] for row in rows]
        super().__init__(self._rows, headers=self._header or None, title=title)

    def _columns(self) -> list[tuple[int, bool, bool]]:
        """For each column: its width, whether it wraps, and whether it holds numbers."""
        lines = [self._header] * bool(self._header) + self._rows
        needed = [max(map(len, column)) for column in zip(*lines, strict=True)]
        widths = list(needed)
        while sum(widths) + 2 * (len(widths) - 1) > WIDTH and max(widths) > 18:
            widths[widths.index(max(widths))] -= 1
        numeric = [
            bool(self._header) and all(_NUMBER.fullmatch(cell) for cell in column if cell)
            for column in zip(*self._rows, strict=True)
        ]
        return [(w, w < need, n) for w, need, n in zip(widths, needed, numeric, strict=True)]

    def as_text(self, **_: Any) -> str:
        columns = self._columns()
        width = max(WIDTH, sum(w + 2 for w, _, _ in columns) - 2)

        def lay_out(row: list[str]) -> list[str]:
            cells = [textwrap.wrap(cell, c[0] or 1) for cell, c in zip(row, columns, strict=True)]
            return [
                "  ".join(
                    (str.rjust if numeric else str.ljust)("".join(cell[i : i + 1]), w)
                    for cell, (w, _, numeric) in zip(cells, columns, strict=True)
                ).rstrip()
                for i in range(max(map(len, cells)))
            ]

        lines = [self.title.center(width).rstrip(), "=" * width] if self.title else []
        lines += [*lay_out(self._header), "-" * width] if self._header else []
        return "\n".join(
            [*lines, *(line for row in self._rows for line in lay_out(row)), "=" * width]
        )

    def as_html(self, **_: Any) -> str:
        sides = ["right" if numeric else "left" for _, _, numeric in self._columns()]

        def line(row: list[str], tag: str) -> str:
            cells = zip(row, sides, strict=True)
            return "".join(f'<{tag} style="text-align:{s}">{_html(c)}</{tag}>' for c, s in cells)

        rows = ([line(self._header, "th")] if self._header else []) + [
            line(r, "td") for r in self._rows
        ]
        caption = f"<caption>{_html(self.title)}</caption>" if self.title else ""
        body = "".join(f"<tr>{row}</tr>\n" for row in rows)
        return f'<table class="simpletable">{caption}\n{body}</table>'

    def as_latex_tabular(self, center: bool = True, **_: Any) -> str:
        columns = self._columns()
        total = max(WIDTH, sum(w + 2 for w, _, _ in columns)) + 3 * len(columns)
        spec = "".join(
            rf"p{{{w / total:.2f}\linewidth}}" if wraps else "lr"[numeric]
            for w, wraps, numeric in columns
        )

        def line(row: list[str]) -> str:
            return " & ".join(map(_latex, row)) + r" \\"

        lines = [rf"\begin{{tabular}}{{{spec}}}"]
        if self.title:
            lines.append(
                rf"\multicolumn{{{len(columns)}}}{{c}}{{\textbf{{{_latex(self.title)}}}}} \\"
            )
        lines += [r"\hline", line(self._header)] if self._header else []
        lines += [r"\hline", *map(line, self._rows), r"\hline", r"\end{tabular}"]
        return "\n".join([r"\begin{center}\small", *lines, r"\end{center}"] if center else lines)

    def as_csv(self, **_: Any) -> str:
        return _csv(
            [[self.title]] * bool(self.title) + [self._header] * bool(self._header) + self._rows
        )


class Report(Summary):
    """A statsmodels `Summary` of `Table` objects and notes. Its LaTeX needs no package."""

    def __init__(self, tables: Iterable[Table], notes: Iterable[str] = ()) -> None:
        super().__init__()
        self.tables, self._notes = list(tables), list[str]()
        self.add_extra_txt(notes)

    def add_extra_txt(self, etext: Iterable[str]) -> None:
        """Add notes below the tables, in every format."""
        self._notes += [etext] if isinstance(etext, str) else etext
        self.extra_txt = "\n".join(textwrap.fill(note, WIDTH) for note in self._notes) or None

    def as_text(self) -> str:
        return "\n".join(
            [table.as_text() for table in self.tables] + [self.extra_txt or ""]
        ).rstrip()

    def as_html(self) -> str:
        notes = [f"<p>{_html(note)}</p>" for note in self._notes]
        return "\n".join([table.as_html() for table in self.tables] + notes)

    def as_latex(self) -> str:
        notes = [rf"\noindent{{\small {_latex(note)}}}" for note in self._notes]
        return "\n\n".join([table.as_latex_tabular() for table in self.tables] + notes)

    def as_csv(self) -> str:
        return "\n".join(
            [table.as_csv() for table in self.tables] + [_csv([n] for n in self._notes)]
        )

    def __repr__(self) -> str:
        return self.as_text()


def frame_table(frame: pd.DataFrame, title: str = "") -> Table:
    """A table of a frame's columns, with numbers to four significant digits."""

    def show(cell: Any) -> str:
        if isinstance(cell, float):
            return "" if cell != cell else f"{cell:.4g}"
        return str(cell)

    rows = [[show(cell) for cell in row] for row in frame.itertuples(index=False)]
    return Table(rows, [str(column) for column in frame.columns], title)


def data_facts(data: Description) -> Facts:
    facts = [(name, list_names(variables)) for name, variables in data.variables.items()]
    facts += [("Constant, ignored", list_names(data.ignored))] if data.ignored else []
    unused = f", {data.n_unused:,} set aside by the design" * bool(data.n_unused)
    return [*facts, ("Rows", f"{data.nobs:,} used, {data.n_dropped:,} dropped{unused}")]


def list_names(names: Sequence[str], most: int = 8) -> str:
    rest = f" and {len(names) - most:,} more" if len(names) > most else ""
    return ", ".join(names[:most]) + rest


def _html(text: str) -> str:
    return html.escape(text).replace("$", "<span>$</span>")  # notebooks read $...$ as mathematics


def _latex(text: str) -> str:
    return "".join(_greek(c) or _LATEX.get(c, c) for c in unicodedata.normalize("NFC", text))


def _greek(character: str) -> str:
    """A Greek letter, with its accents, as mathematics. TeX has no name for one that looks Latin."""
    letter, *marks = list(unicodedata.normalize("NFKD", character))
    if not "\u0391" <= letter <= "\u03c9":
        return ""
    case, _, name = unicodedata.name(letter).lower().partition(" letter ")
    name = _GREEK.get(name, name)
    symbol = "\\" + (name if "small" in case else name.title())
    if letter in _LOOK_LATIN:
        symbol = rf"\mathrm{{{_LOOK_LATIN[letter]}}}"
    for mark in filter(_ACCENTS.get, marks):
        symbol = rf"\{_ACCENTS[mark]}{{{symbol}}}"
    return f"${symbol}$"


def _csv(rows: Iterable[Sequence[str]]) -> str:
    def inert(cell: str) -> str:
        formula = cell.startswith(("=", "+", "-", "@")) and not _NUMBER.fullmatch(cell)
        return "'" + cell if formula else cell

    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(map(inert, row) for row in rows)
    return out.getvalue()
