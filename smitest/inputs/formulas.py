"""Turn a formula, and the names of columns, into the arguments that they stand for."""

import difflib
import re
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import numpy as np
import pandas as pd

from .columns import as_labels
from .sample import users_frame
from .tables import as_frame

_COLOURS = re.compile(r"\x1b\[[0-9;]*m")


class Columns:
    """The frame given as `data`, whose columns are asked for by name or by the terms of a formula."""

    def __init__(self, data: Any) -> None:
        if data is None:
            raise TypeError("A formula or a column's name needs the frame as data=.")
        self._frame = as_frame(data, "data")[0]
        self._taken: set[Any] = set()

    def __contains__(self, name: Any) -> bool:
        return isinstance(name, str) and name in self._frame.columns

    def named(self, argument: Any) -> Any:
        """The columns, if it is a name, terms or a list of names; else the argument itself."""
        if isinstance(argument, str):
            whole = argument in self or not re.search(r"[+(`*:]", argument)
            return self._select([argument]) if whole else self.sides(argument)[1]
        listed = isinstance(argument, list | tuple) and 0 < len(argument) != len(self._frame)
        if listed and all(isinstance(name, str) for name in argument):
            return self._select(argument)
        return argument

    def sides(self, formula: str) -> tuple[pd.DataFrame | None, pd.DataFrame, pd.DataFrame | None]:
        """The y, x and z of ``y ~ x | z``. A dot stands for every column that is not used otherwise."""
        y, x, z = self.terms(formula)
        return self.evaluate(y) if y else None, self.evaluate(x), self.evaluate(z) if z else None

    def terms(self, formula: str) -> tuple[list[Any], list[Any], list[Any]]:
        free = [name for name in self._frame.columns if name in self and name not in self._taken]
        y, x, z = _parse(formula, free)
        named_x, named_z = _parse(formula, [])[1:]
        x = [term for term in x if term in named_x or not _variables([term]) & _variables(named_z)]
        z = [term for term in z if term in named_z or not _variables([term]) & _variables(x)]
        if twice := [term for term in (*y, *z) if term in x or (term in y and term in z)]:
            raise ValueError(f"{str(twice[0])!r} is in two parts of the formula {formula!r}.")
        if not x:
            raise ValueError(f"The formula {formula!r} names no column for x.")
        return y, x, z

    def evaluate(self, terms: Iterable[Any]) -> pd.DataFrame:
        return self._indexed(pd.concat([self._term(term) for term in terms], axis=1))

    def _select(self, names: Iterable[str]) -> pd.DataFrame:
        names = list(names)
        self._check(names)
        self._taken.update(names)
        return self._indexed(self._frame[names])

    def _indexed(self, part: pd.DataFrame) -> pd.DataFrame:
        return part.set_axis(self._frame.index)

    def _term(self, term: Any) -> pd.DataFrame:
        """A plain column stays as it is, so that it is read and checked like any other."""
        from formulaic import Formula
        from formulaic.errors import FormulaicError

        rows, text = self._frame.reset_index(drop=True), str(term)
        if len(term.factors) == 1 and term.factors[0].eval_method.name == "LOOKUP":
            self._check([name := term.factors[0].expr])
            return rows[[name]]
        if (match := re.fullmatch(r"C\(`?([^`]*?)`?\)", text)) and match[1] in self:
            labels = as_labels(rows[match[1]], text).to_numpy(object)
            return pd.DataFrame({match[1]: pd.Categorical(labels)})
        caller = users_frame()[0]
        context = {**caller.f_globals, **caller.f_locals} if caller else {}
        self._check(name for name in _variables([term]) if name not in context)
        # A transform such as center() would spread one missing value over all rows.
        complete = rows[[name for name in rows.columns if name in self and name in text]].dropna()
        try:
            with np.errstate(divide="ignore", invalid="ignore"):
                matrix = Formula([term]).get_model_matrix(
                    complete, context=context, na_action="ignore"
                )
        except FormulaicError as error:
            raise ValueError(f"The term {text!r} cannot be evaluated: {error}") from None
        found = pd.DataFrame(np.asarray(matrix, float), complete.index, matrix.columns)
        if lost := found.isna().any(axis=1).sum():
            raise ValueError(f"The term {text!r} is undefined in {lost:,} row(s) that have values.")
        return found.reindex(rows.index)

    def _check(self, names: Iterable[str]) -> None:
        for name in names:
            if name not in self:
                known = {str(column).lower(): column for column in self._frame.columns}
                close = difflib.get_close_matches(name.lower(), known, n=1)
                hint = f" Did you mean {known[close[0]]!r}?" if close else ""
                raise ValueError(f"data has no column {name!r}.{hint}")


def read_names(
    options: Mapping[str, Any], labels: Collection[str]
) -> tuple[Columns | None, dict[str, Any]]:
    """The columns of `data` if it was given, and the other options with any names looked up."""
    rest = {name: value for name, value in options.items() if name != "data"}
    if options.get("data") is None:
        return None, rest
    columns = Columns(options["data"])
    named = rest.keys() & {*labels, "given", "time"}
    return columns, rest | {name: columns.named(rest[name]) for name in named}


def read_sides(
    x: Any, y: Any, options: Mapping[str, Any], labels: Collection[str], needs_y: bool = True
) -> tuple[Any, Any, dict[str, Any]]:
    """x, y and the options of a call that may use a formula or names."""
    if isinstance(x, str) and "~" in x and hasattr(y, "columns") and options.get("data") is None:
        y, options = None, {**options, "data": y}  # in second place, as statsmodels takes it
    columns, rest = read_names(options, labels)
    if isinstance(x, str) and y is None:
        y, x, z = (columns or Columns(None)).sides(x)
        add_covariates(rest, z)
    elif columns or isinstance(x, str):
        columns = columns or Columns(None)
        x, y = columns.named(x), columns.named(y)
    if y is None and needs_y:
        raise TypeError('Both x and y are needed, or a formula such as "y ~ x1 + x2" with data=.')
    return x, y, rest


def add_covariates(options: dict[str, Any], z: pd.DataFrame | None) -> None:
    """Those of a formula, if it has any."""
    if z is None:
        return
    if options.get("given") is not None:
        raise TypeError("Give the covariates after | in the formula, or as given=; not both.")
    options["given"] = z


def _parse(formula: str, available: list[str]) -> tuple[list[Any], list[Any], list[Any]]:
    from formulaic import Formula, SimpleFormula
    from formulaic.errors import FormulaicError

    try:
        context = {"__formulaic_variables_available__": available}
        parsed: Any = Formula(formula, _ordering="none", _context=context)
    except (FormulaicError, SyntaxError) as error:
        raise ValueError(f"The formula cannot be read: {_COLOURS.sub('', str(error))}") from None
    if isinstance(parsed, SimpleFormula):
        left, right = (), parsed
    else:
        left, right = (parsed.lhs, parsed.rhs) if "rhs" in parsed else ((), parsed.root)
    x, *z = right if isinstance(right, tuple) else [right]
    if len(z) > 1 or (isinstance(left, tuple) and left):
        raise ValueError(
            f"A formula has the form y ~ x | z, with one bar at most; got {formula!r}."
        )
    y, x, z = ([term for term in part if term.degree] for part in (left, x, z[0] if z else ()))
    return y, x, z


def _variables(terms: list[Any]) -> set[str]:
    from formulaic import Formula

    return set(map(str, Formula(terms).required_variables))
