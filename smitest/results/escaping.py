"""Keep text as text in HTML, LaTeX, Markdown and CSV."""

import csv
import html
import io
import re
import unicodedata
from collections.abc import Iterable, Sequence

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
NUMBER = re.compile(r"([<≤] )?[-+]?[\d.,]+(e[-+]?\d+)?[!*]?")
# Marks anywhere; what would start a list or a rule; and what would make a link of an address
_MARKDOWN = re.compile(r"[\\`*_\[\]|#~$^!]|^[-+=](?!\d)|(?<=\d)[.)](?= )|:(?=//)|(?<=www)\.|@")


def to_markdown(text: str) -> str:
    text = html.escape(" ".join(text.split()), quote=False).replace("&lt; ", "< ")
    return _MARKDOWN.sub(lambda mark: "\\" + mark[0], text)


def to_html(text: str) -> str:
    return html.escape(text).replace("$", "<span>$</span>")  # notebooks read $...$ as mathematics


def to_latex(text: str) -> str:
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


def to_csv(rows: Iterable[Sequence[str]]) -> str:
    def inert(cell: str) -> str:
        formula = cell.startswith(("=", "+", "-", "@")) and not NUMBER.fullmatch(cell)
        return "'" + cell if formula else cell

    out = io.StringIO()
    csv.writer(out, lineterminator="\n").writerows(map(inert, row) for row in rows)
    return out.getvalue()
