"""Have formulaic encode evaluated factors and multiply them out, as the columns of a model matrix."""

from collections.abc import Mapping
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from .columns import as_labels, as_numbers, encode
from .formula_factors import Evaluated
from .formula_terms import Factor, Term


def model_matrix(
    terms: list[Term], evaluated: Mapping[Factor, Evaluated], as_model: bool, intercept: bool
) -> pd.DataFrame:
    """The terms' columns, with NaN in the rows where a term is missing.

    `as_model` follows statsmodels in the order of the terms, and in taking booleans as categories.
    """
    import formulaic

    operands, gaps = {}, {}
    for factor, found in evaluated.items():
        operands[factor], gaps[factor] = _operand(factor.text, found, as_model)
    if as_model:
        terms = _in_model_order(terms, {f for f, o in operands.items() if not _is_categorical(o)})
    products = {_product(term): term for term in [Term(())] * intercept + terms}
    rows = next(iter(evaluated.values())).values.index
    try:
        matrix = formulaic.SimpleFormula(list(products), _ordering="none").get_model_matrix(
            pd.DataFrame(index=rows),
            context={factor.text: operand for factor, operand in operands.items()},
            na_action="ignore",
        )
    except (formulaic.errors.FormulaicError, ValueError) as error:
        raise ValueError(f"{' + '.join(map(str, terms))!r} cannot be encoded: {error}") from None
    values = matrix.to_numpy(float, copy=True)
    for product, columns in matrix.model_spec.term_indices.items():
        for factor in products[product].factors:
            values[np.ix_(gaps[factor], columns)] = np.nan
    return pd.DataFrame(values, rows, matrix.columns)


def _operand(name: str, found: Evaluated, booleans_as_labels: bool) -> tuple[Any, NDArray]:
    """A factor as numbers or as categories, in formulaic's wrapper, and its missing rows."""
    from formulaic import FactorValues

    where = f"The term {name!r}"
    if found.values.shape[1] > 1 or (found.metadata and not found.is_declared_categorical):
        numbers = found.values.astype(float)
        operand = FactorValues(dict(numbers.items()), kind="numerical", metadata=found.metadata)
        return operand, numbers.isna().any(axis=1).to_numpy()
    column = found.values.iloc[:, 0]
    boolean = booleans_as_labels and pd.api.types.infer_dtype(column.dropna()) == "boolean"
    if not (found.is_declared_categorical or boolean):
        if (values := as_numbers(column, where)) is not None:
            return FactorValues(pd.Series(values), kind="numerical"), np.isnan(values)
        encode(column, where)  # for the checks that any column of text gets
    labels = as_labels(column, where).reset_index(drop=True)
    missing = labels.isna().to_numpy()
    if missing.all():
        raise ValueError(f"{where} is wholly missing; leave it out.")
    # formulaic would take a gap for a level that C(levels=) omits. The rows are masked afterwards.
    labels = labels.where(~missing, labels.dropna().iloc[0])
    if boolean:
        labels = labels.astype(bool).astype(pd.CategoricalDtype([False, True]))
    labels = labels.astype("category")
    kind: dict[str, Any] = {} if found.metadata else {"spans_intercept": True}
    return FactorValues(labels, kind="categorical", metadata=found.metadata, **kind), missing


def _is_categorical(operand: Any) -> bool:
    return operand.__formulaic_metadata__.kind.name == "CATEGORICAL"


def _in_model_order(terms: list[Term], numerical: set[Factor]) -> list[Term]:
    """Terms with the same numerical factors together, those with none first; then by degree."""
    groups: dict[frozenset[Factor], list[Term]] = {frozenset(): []}
    for term in terms:
        groups.setdefault(frozenset(term.factors) & numerical, []).append(term)
    return [term for own in groups.values() for term in sorted(own, key=lambda t: len(t.factors))]


def _product(term: Term) -> Any:
    from formulaic.parser import types

    factors = [types.Factor(factor.text, eval_method="lookup") for factor in term.factors]
    if term.scale != 1 or not factors:
        factors.insert(0, types.Factor(str(term.scale), eval_method="literal"))
    return types.Term(factors)
