"""Parse ``y ~ x | z`` into terms, by formulaic's tokenizer and its algebra. No code is run here."""

import ast
import math
from collections.abc import Iterable
from dataclasses import dataclass, field
from typing import Any, NamedTuple


@dataclass(frozen=True)
class Factor:
    """A column's name, or a Python expression."""

    text: str
    code: ast.expr | None = field(default=None, compare=False)
    quoted: dict[str, str] | None = field(default=None, compare=False)  # identifier in code: name
    is_column: bool = True


@dataclass(frozen=True)
class Term:
    """A product of factors, and of a number as in ``2:x``."""

    factors: tuple[Factor, ...]
    scale: float = 1

    def __str__(self) -> str:
        return ":".join(factor.text for factor in self.factors)

    @property
    def is_single(self) -> bool:
        return len(self.factors) == 1 and self.scale == 1


class Parts(NamedTuple):
    """The terms of ``y ~ x | z``."""

    y: list[Term]
    x: list[Term]
    z: list[Term]


DOT = Factor(".", is_column=False)


def factors_of(terms: Iterable[Term]) -> list[Factor]:
    """Each factor once, in order of appearance."""
    return list(dict.fromkeys(factor for term in terms for factor in term.factors))


class ParsedFormula:
    """A formula whose dot is yet to be expanded.

    formulaic's parser gets a symbol in place of each factor. Given the code itself, it would rewrite
    quoted names by text replacement, and draw on NumPy's global generator to keep them apart.
    """

    def __init__(self, text: str) -> None:
        from formulaic.errors import FormulaicError
        from formulaic.parser.algos import tokenize

        self.text = text
        self.written: list[Factor] = []  # subtracted ones and repeats too
        self._symbols: dict[Factor, str] = {}
        try:
            self._skeleton = " ".join(map(self._rewritten, tokenize(text)))
        except (FormulaicError, SyntaxError) as error:
            raise self._unreadable(error) from None
        self.parts, self.has_intercept = self._parse([DOT])

    def expand(self, dot: Iterable[str]) -> Parts:
        """The terms, if the dot stands for those columns."""
        return self._parse(map(Factor, dot))[0]

    def _symbol(self, factor: Factor) -> str:
        return self._symbols.setdefault(factor, f"<{len(self._symbols)}>")

    def _rewritten(self, token: Any) -> str:
        kind, text = token.kind.name, token.token
        if kind in ("NAME", "PYTHON"):
            self.written.append(Factor(text) if kind == "NAME" else _expression(text))
            return f"`{self._symbol(self.written[-1])}`"
        return f"%{text}%" if kind == "OPERATOR" and text.isalpha() else text

    def _parse(self, dot: Iterable[Factor]) -> tuple[Parts, bool]:
        from formulaic.errors import FormulaicError
        from formulaic.parser import DefaultFormulaParser

        context = {"__formulaic_variables_available__": [self._symbol(factor) for factor in dot]}
        try:
            parsed: Any = DefaultFormulaParser().get_terms(self._skeleton, context=context)
        except FormulaicError as error:
            raise self._unreadable(error) from None
        left, right = (parsed.lhs, parsed.rhs) if "rhs" in parsed else ([], parsed.root)
        x, *z = right if isinstance(right, tuple) else [right]
        if len(z) > 1 or isinstance(left, tuple):
            raise ValueError(
                f"A formula has the form y ~ x | z, with one bar at most; got {self.text!r}."
            )
        factors = {symbol: factor for factor, symbol in self._symbols.items()}
        parts = [
            [_term(term, factors) for term in part if term.degree]
            for part in (left, x, z[0] if z else [])
        ]
        return Parts(*parts), any(term.degree == 0 for term in x)

    def _unreadable(self, error: Exception) -> ValueError:
        reason = error.msg if isinstance(error, SyntaxError) else str(error).partition("\n")[0]
        for factor, symbol in self._symbols.items():
            reason = reason.replace(symbol, factor.text)
        return ValueError(
            f"The formula {self.text!r} cannot be read: {reason.rstrip('.')}. A name that is a "
            "number, or has spaces or punctuation, goes in backticks."
        )


def _term(parsed: Any, factors: dict[str, Factor]) -> Term:
    symbols = [factor.expr for factor in parsed.factors]
    numbers = [float(symbol) for symbol in symbols if symbol not in factors]
    return Term(tuple(factors[s] for s in symbols if s in factors), math.prod(numbers))


def _expression(text: str) -> Factor:
    """Python code, in which any name may stand between backticks."""
    pieces = text.split("`")
    identifiers = {name: f"_quoted_{j}_" for j, name in enumerate(pieces[1::2])}
    pieces[1::2] = [identifiers[name] for name in pieces[1::2]]
    code = ast.parse("".join(pieces).strip(), mode="eval").body
    match code:
        case ast.Call(ast.Name("Q"), [ast.Constant(name)], []):
            return Factor(str(name))
    text = ast.unparse(code)  # so that spacing does not tell two factors apart
    for name, identifier in identifiers.items():
        text = text.replace(identifier, f"`{name}`")
    quoted = {identifier: name for name, identifier in identifiers.items()}
    return Factor(text, code, quoted, is_column=False)
