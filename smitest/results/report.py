"""statsmodels summaries in which users' text stays text, in every format.

statsmodels is slow to import, so results import this module only when asked for a summary.
"""

import re
import textwrap
from collections.abc import Iterable, Sequence
from typing import Any

import pandas as pd
from statsmodels.iolib.summary import Summary
from statsmodels.iolib.table import SimpleTable

from ..inputs.sample import Description
from .escaping import NUMBER, to_csv, to_html, to_latex, to_markdown
from .wording import number

WIDTH = 78  # as in statsmodels' summaries
_LONGEST_WORD = 24  # that is not broken to make a table fit
_LABEL = re.compile(r"[A-Za-z0-9:._/-]+")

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
        numeric = [
            bool(self._header) and all(NUMBER.fullmatch(cell) for cell in column if cell)
            for column in zip(*self._rows, strict=True)
        ]
        words = [
            max(map(len, " ".join(column).split()), default=0)
            for column in zip(*lines, strict=True)
        ]
        least = [
            need if n else min(max(word, 9), _LONGEST_WORD)
            for need, word, n in zip(needed, words, numeric, strict=True)
        ]
        widths = list(needed)
        while sum(widths) + 2 * (len(widths) - 1) > WIDTH:
            if not (slack := [j for j, width in enumerate(widths) if width > least[j]]):
                break
            widths[max(slack, key=widths.__getitem__)] -= 1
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
            return "".join(f'<{tag} style="text-align:{s}">{to_html(c)}</{tag}>' for c, s in cells)

        rows = ([line(self._header, "th")] if self._header else []) + [
            line(r, "td") for r in self._rows
        ]
        caption = f"<caption>{to_html(self.title)}</caption>" if self.title else ""
        body = "".join(f"<tr>{row}</tr>\n" for row in rows)
        return f'<table class="simpletable">{caption}\n{body}</table>'

    def as_latex_tabular(self, center: bool = True, **_: Any) -> str:
        columns = self._columns()
        spec = "".join(f"p{{{0.52 * w:.1f}em}}" if wraps else "lr"[n] for w, wraps, n in columns)
        ragged = [r"\rightskip=0pt plus 1fil\relax " * wraps for _, wraps, _ in columns]
        wide = sum(w + 2 for w, _, _ in columns) > WIDTH - 8
        start = r"\begin{center}" + (r"\footnotesize\tabcolsep=4pt" if wide else r"\small")

        def line(row: list[str]) -> str:
            return " & ".join(map(str.__add__, ragged, map(to_latex, row))) + r" \\"

        lines = [rf"\begin{{tabular}}{{{spec}}}"]
        if self.title:
            lines.append(
                rf"\multicolumn{{{len(columns)}}}{{c}}{{\textbf{{{to_latex(self.title)}}}}} \\"
            )
        lines += [r"\hline", line(self._header)] if self._header else []
        lines += [r"\hline", *map(line, self._rows), r"\hline", r"\end{tabular}"]
        return "\n".join([start, *lines, r"\end{center}"] if center else lines)

    def as_markdown(self) -> str:
        rule = ["--:" if numeric else ":--" for _, _, numeric in self._columns()]
        header, *rows = (
            [to_markdown(c) for c in row] for row in [self._header or [""] * len(rule), *self._rows]
        )
        lines = [f"**{to_markdown(self.title)}**", ""] * bool(self.title)
        return "\n".join(lines + [f"| {' | '.join(row)} |" for row in (header, rule, *rows)])

    def as_csv(self, **_: Any) -> str:
        return to_csv(
            [[self.title]] * bool(self.title) + [self._header] * bool(self._header) + self._rows
        )


class Report(Summary):
    """A statsmodels `Summary` of tables and notes, as text, HTML, LaTeX, Markdown or CSV.

    Its LaTeX needs no package.
    """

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
        notes = [f"<p>{to_html(note)}</p>" for note in self._notes]
        return "\n".join([table.as_html() for table in self.tables] + notes)

    def as_latex(self, caption: str | None = None, label: str | None = None) -> str:
        """With a `caption`, which is plain text, or a `label`, it is a floating table."""
        notes = [rf"\noindent{{\small {to_latex(note)}}}" for note in self._notes]
        body = "\n\n".join([table.as_latex_tabular() for table in self.tables] + notes)
        if caption is None and label is None:
            return body
        if label is not None and not _LABEL.fullmatch(label):
            raise ValueError(f"label may hold only letters, digits and : . _ / -; got {label!r}.")
        caption = " ".join((self.tables[0].title if caption is None else caption).split())
        head = rf"\caption{{{to_latex(caption)}}}" + (rf"\label{{{label}}}" if label else "")
        return "\n".join([r"\begin{table}[htbp]", head, body, r"\end{table}"])

    def as_markdown(self) -> str:
        """As the tables of GitHub and pandoc."""
        return "\n\n".join(
            [*(t.as_markdown() for t in self.tables), *map(to_markdown, self._notes)]
        )

    def as_csv(self) -> str:
        return "\n".join(
            [table.as_csv() for table in self.tables] + [to_csv([n] for n in self._notes)]
        )

    def __repr__(self) -> str:
        return self.as_text()


def frame_table(frame: pd.DataFrame, title: str = "") -> Table:
    """A table of a frame's columns, in the package's one style of number."""

    def show(cell: Any) -> str:
        if isinstance(cell, bool):
            return "yes" if cell else "no"
        if isinstance(cell, int):
            return f"{cell:,}"
        return number(cell) if isinstance(cell, float) else str(cell)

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
