"""Test whether three or more blocks of variables are mutually independent."""

import itertools
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, Unpack

import pandas as pd

from ..designs.duplicates import distinct
from ..inputs.formulas import Columns, add_covariates, read_names
from ..inputs.options import SmiOptions, read_options, takes_options
from ..inputs.sample import Sample
from ..inputs.tables import read_table
from ..pipeline import extensions_of, read_blocks
from ..results.mutual_result import MutualResult, Subset
from ..screens.subsets import Look, SubsetTests

MAX_BLOCKS, _MOST_NOTES = 20, 3
_PREFIX = "block "  # which keeps a block named z apart from the covariates


@takes_options()
def mutual_independence_test(blocks: Any, **options: Unpack[SmiOptions]) -> MutualResult:
    """Test whether several blocks are mutually independent, and say which of them are not.

    Each pair gets `smi_test`, and each larger set a test for dependence that only shows jointly,
    such as c = a xor b. They share the level, by Bonferroni's method.

    Parameters
    ----------
    blocks : sequence, mapping, DataFrame or str
        From 2 to 20 blocks, each of one or several columns. A mapping names them, and a frame has a
        block for each column. With `data`, a formula such as ``"a + b + c | z"`` has one for each term.
    {options}

    Returns
    -------
    MutualResult

    Examples
    --------
    >>> import numpy as np, smitest
    >>> a, b, d = np.random.default_rng(0).integers(2, size=(3, 100))
    >>> smitest.mutual_independence_test({"a": a, "b": b, "c": a ^ b, "d": d}, rng=0).involved
    [('a', 'b', 'c')]
    """
    extensions, rest = extensions_of(options)
    columns, rest = read_names(rest, extensions.labels)
    named = _name_blocks(blocks, columns, rest)
    settings = read_options(mutual_independence_test, rest, extensions)
    if settings.lags:
        raise TypeError("A test of several blocks takes no lags=; shift the blocks themselves.")
    tables = {_PREFIX + name: read_table(block, name) for name, block in named.items()}
    given = read_blocks(dict(tables), settings)
    sample, names = distinct(given, settings), list(named)
    keys = [key for key in sample.blocks if key in tables]
    tests = SubsetTests([sample[key] for key in keys], sample, settings)
    places = [list(tables).index(key) for key in keys]  # of those blocks, as they were given

    best = tests.best
    strongest = ", ".join(names[j] for j in sorted(places[j] for j in tests.strongest.places))
    changes: dict[str, Any] = {
        "test": "SMI test of mutual independence",
        "statistic_name": f"{best.statistic_name} for {strongest}",
        "pvalue": tests.pvalue,
        "pvalue_interval": None,
        "exact": best.exact and len(names) == 2,
        "seed": settings.rng,
        "data": replace(best.data, variables=_variables(given, names)),
        "notes": tuple(tests.notes)[:_MOST_NOTES],
        "_components": (),
    }
    return MutualResult(**vars(best) | changes, _subsets=_subsets(tests.looks, places, names))


def _subsets(looks: list[Look], given: list[int], names: list[str]) -> tuple[Subset, ...]:
    """Each set of blocks, with the better of its looks."""
    looks = [look._replace(places=tuple(sorted(given[j] for j in look.places))) for look in looks]
    looks.sort(key=lambda look: (len(look.places), look.places))
    subsets = []
    for places, own in itertools.groupby(looks, key=lambda look: look.places):
        look = min(own, key=lambda look: look.rank)
        blocks = tuple(names[j] for j in places)
        subsets.append(Subset(blocks, look.pvalue, look.corrected, look.at_floor))
    return tuple(subsets)


def _variables(sample: Sample, names: list[str]) -> dict[str, tuple[str, ...]]:
    variables = {k.removeprefix(_PREFIX): v for k, v in sample.describe().variables.items()}
    if any(variables[name] != (name,) for name in names):
        return variables
    return {"Blocks": tuple(names)} | {k: v for k, v in variables.items() if k not in names}


def _name_blocks(blocks: Any, columns: Columns | None, options: dict[str, Any]) -> dict[str, Any]:
    """A formula's covariates are added to `options`."""
    if isinstance(blocks, str):
        columns = columns or Columns(None)
        left, right, given = columns.terms(blocks)
        add_covariates(options, columns.evaluate(given) if given else None)
        pairs = [(str(term), columns.evaluate([term])) for term in (*left, *right)]
    elif isinstance(blocks, Mapping | pd.DataFrame):
        pairs = [(str(name), block) for name, block in blocks.items()]
    elif isinstance(blocks, list | tuple):
        own = [
            block if isinstance(block, str) else getattr(block, "name", None) for block in blocks
        ]
        usable = all(isinstance(name, str) for name in own) and len(set(own)) == len(own)
        pairs = [(str(own[j]) if usable else f"x{j + 1}", block) for j, block in enumerate(blocks)]
    else:
        raise TypeError(
            "blocks must be a list such as [a, b, c], a dict, a frame or a formula; got "
            f"{type(blocks).__name__}. For the columns of an array, pass list(array.T)."
        )
    if not 2 <= len(dict(pairs)) == len(pairs) <= MAX_BLOCKS:
        raise ValueError(
            f"From 2 to {MAX_BLOCKS} blocks are needed, each with its own name; got {len(pairs):,}. "
            "For all the pairs among more, use screen."
        )
    return {name: columns.named(block) if columns else block for name, block in pairs}
