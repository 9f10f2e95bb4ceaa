"""Turn a formula, and the names of columns, into the arguments that they stand for."""

import ast
import itertools
from collections import Counter
from collections.abc import Collection, Iterable, Mapping
from typing import Any

import pandas as pd

from .column_names import NamedColumns
from .columns import as_labels
from .formula_factors import Evaluated, evaluate_factor
from .formula_matrices import model_matrix
from .formula_terms import DOT, Factor, ParsedFormula, Parts, Term, factors_of
from .tables import as_frame, read_table

_BOTH_SIDES = 'Both x and y are needed, or a formula such as "y ~ x1 + x2" with data=.'


class Columns:
    """The frame given as `data`, whose columns are asked for by name or by the terms of a formula."""

    def __init__(self, data: Any) -> None:
        if data is None:
            raise TypeError("A formula or a column's name needs the frame as data=.")
        self._data = NamedColumns(as_frame(data, "data")[0])
        self._index = self._data.frame.index
        self._taken: set[str] = set()  # by other arguments, and so not by a dot
        self._evaluated: dict[Factor, Evaluated] = {}

    def named(self, argument: Any) -> Any:
        """The columns, if it is one or several names; else the argument itself. No code is run."""
        if isinstance(argument, str):
            names = self._data.split(argument)
        elif self._is_list_of_names(argument):
            names = list(argument)
        else:
            return argument
        self._taken.update(names)
        return self._data.select(names)

    def terms(self, formula: str) -> Parts:
        """The terms of ``y ~ x | z``. A dot stands for the columns that no other part reads."""
        return self._expand(ParsedFormula(formula))

    def evaluate(self, terms: Iterable[Term]) -> pd.DataFrame:
        """A plain column stays as it is, so that it is read and checked like any other."""
        frames = []
        for plain, run in itertools.groupby(terms, key=_is_plain_column):
            if plain:
                frames.append(self._data.select(map(str, run)).reset_index(drop=True))
            else:
                frames.extend(map(self._term, run))
        return pd.concat(frames, axis=1).set_axis(self._index)

    def labels(self, terms: Iterable[Term]) -> pd.DataFrame:
        """Each factor as a column, to be crossed with the others. A product would merge groups."""
        return self.evaluate(Term((factor,)) for factor in factors_of(terms))

    def model_matrices(self, formula: str) -> tuple[pd.DataFrame, pd.DataFrame]:
        parsed = ParsedFormula(formula)
        y, x, z = self._expand(parsed)
        if z:
            raise TypeError("The formula of a model has no |; put the covariates in the model.")
        response = read_table(self.evaluate(y), "y") if y else None
        if response is None or response.values.shape[1] > 1:
            raise ValueError("The formula of a model must have one response, which is a number.")
        exog = model_matrix(x, self._factors(x), as_model=True, intercept=parsed.has_intercept)
        endog = pd.DataFrame(response.values, self._index, response.layout.names)
        return endog, exog.set_axis(self._index)

    def _is_list_of_names(self, argument: Any) -> bool:
        if not isinstance(argument, list | tuple) or not argument:
            return False
        if not all(isinstance(name, str) for name in argument):
            return False
        distinct_columns = {name for name in argument if name in self._data}
        return len(argument) != len(self._index) or len(distinct_columns) == len(argument)

    def _expand(self, parsed: ParsedFormula) -> Parts:
        self._check_written(parsed)
        parts = parsed.parts
        others = [part for part in parts if DOT not in factors_of(part)]
        if len(others) < len(parts) - 1:
            raise ValueError(f"Only one part of the formula {parsed.text!r} can have a dot.")
        if len(others) < len(parts):
            evaluated = self._factors(itertools.chain(*others)).values()
            used = self._taken.union(*(found.columns for found in evaluated))
            parts = parsed.expand(name for name in self._data.names if name not in used)
        terms = list(itertools.chain(*parts))
        counts = Counter(frozenset(term.factors) for term in terms)
        if len(counts) < len(terms):
            twice = next(term for term in terms if counts[frozenset(term.factors)] > 1)
            raise ValueError(f"{str(twice)!r} is in two parts of the formula {parsed.text!r}.")
        if not parts.x:
            raise ValueError(f"The formula {parsed.text!r} names no column for x.")
        return parts

    def _check_written(self, parsed: ParsedFormula) -> None:
        """Subtracted factors too, since subtracting what is not there would leave a column in."""
        kept = set(factors_of(itertools.chain(*parsed.parts)))
        for factor, count in Counter(parsed.written).items():
            if factor.is_column:
                self._data.position(factor.text)
            elif count == 1 and factor not in kept:
                raise ValueError(
                    f"Subtracting {factor.text!r} removes nothing from the formula "
                    f"{parsed.text!r}. Subtract a column by its plain name."
                )

    def _factors(self, terms: Iterable[Term]) -> dict[Factor, Evaluated]:
        """Each is evaluated once, however many terms have it."""
        factors = factors_of(terms)
        for factor in factors:
            if factor not in self._evaluated:
                self._evaluated[factor] = evaluate_factor(factor, self._data)
        return {factor: self._evaluated[factor] for factor in factors}

    def _term(self, term: Term) -> pd.DataFrame:
        evaluated = self._factors([term])
        if term.is_single:
            ((factor, found),) = evaluated.items()
            if found.metadata is None and found.values.shape[1] == 1:
                return found.values
            if (name := _category_name(factor)) is not None:
                labels = as_labels(found.values.iloc[:, 0], name).to_numpy(object)
                return pd.DataFrame({name: pd.Categorical(labels)})
        return model_matrix([term], evaluated, as_model=False, intercept=False)


def read_names(
    options: Mapping[str, Any], labels: Collection[str]
) -> tuple[Columns | None, dict[str, Any]]:
    """The columns of `data` if it was given, and the other options with any names looked up."""
    rest = {name: value for name, value in options.items() if name != "data"}
    if options.get("data") is None:
        return None, rest
    columns = Columns(options["data"])
    named = [name for name in rest if name in {*labels, "given", "time"}]
    return columns, rest | {name: columns.named(rest[name]) for name in named}


def is_formula(x: Any, y: Any, options: Mapping[str, Any]) -> bool:
    """Whether x is text that stands alone, or before the frame as statsmodels takes it."""
    if not isinstance(x, str):
        return False
    return y is None or ("~" in x and hasattr(y, "columns") and options.get("data") is None)


def read_sides(
    x: Any,
    y: Any,
    options: Mapping[str, Any],
    labels: Collection[str],
    needs_y: bool = True,
    *,
    of_groups: bool = False,
) -> tuple[Any, Any, dict[str, Any]]:
    """x, y and the options of a call that may use a formula or names.

    With `of_groups`, the right side of a formula holds labels.
    """
    if not is_formula(x, y, options):
        columns, rest = read_names(options, labels)
        if columns or isinstance(x, str):
            columns = columns or Columns(None)
            x, y = columns.named(x), columns.named(y)
        if y is None and needs_y:
            raise TypeError(_BOTH_SIDES)
        return x, y, rest
    columns, rest = read_names(options if y is None else {**options, "data": y}, labels)
    columns = columns or Columns(None)
    parts = columns.terms(x)
    if not parts.y and needs_y:
        raise TypeError(_BOTH_SIDES)
    y = columns.evaluate(parts.y) if parts.y else None
    x = columns.labels(parts.x) if of_groups else columns.evaluate(parts.x)
    add_covariates(rest, columns.evaluate(parts.z) if parts.z else None)
    return x, y, rest


def model_matrices(formula: str, data: Any) -> tuple[pd.DataFrame, pd.DataFrame]:
    """The response and the regressors of a model, as statsmodels' formula API builds them.

    Both are float frames on the index of `data`, with NaN where a term is missing. `data` may be the
    `Columns` from `read_names`, in which case a dot leaves out the columns that the options name.
    """
    return (data if isinstance(data, Columns) else Columns(data)).model_matrices(formula)


def add_covariates(options: dict[str, Any], z: pd.DataFrame | None) -> None:
    """Those of a formula, if it has any."""
    if z is None:
        return
    if options.get("given") is not None:
        raise TypeError("Give the covariates after | in the formula, or as given=; not both.")
    options["given"] = z


def _is_plain_column(term: Term) -> bool:
    return term.is_single and term.factors[0].is_column


def _category_name(factor: Factor) -> str | None:
    """The name for ``C(...)`` without contrasts, which stays one column of categories."""
    match factor.code:
        case ast.Call(ast.Name("C"), [ast.Name(name)], []):
            return (factor.quoted or {}).get(name, name)
        case ast.Call(ast.Name("C"), [_], []):
            return factor.text
    return None
