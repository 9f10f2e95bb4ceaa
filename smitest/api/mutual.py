"""Test whether three or more blocks of variables are mutually independent."""

import itertools
import math
from collections.abc import Iterator, Mapping
from dataclasses import replace
from functools import cache
from typing import Any, NamedTuple, Unpack

import numpy as np
import pandas as pd
from scipy.special import chdtrc

from ..designs import LABELS
from ..estimators.interactions import block_features, products
from ..inputs.formulas import Columns, read_names
from ..inputs.labels import Groups
from ..inputs.options import Settings, SmiOptions, read_options, takes_options
from ..inputs.sample import Block, Sample
from ..inputs.seeds import stream
from ..inputs.tables import Layout, read_table
from ..pipeline import read_blocks, run_tests
from ..results.independence_result import IndependenceResult
from ..results.mutual_result import MutualResult, Subset
from ..runtime.progress import progress_bar
from ..statistics.adaptive.variants import ProductMethod

MAX_BLOCKS, _ALL_SETS = 20, 7  # past which only pairs, triples and all the blocks are tested
_PAIRS, _ALL_PAIRS, _JOINT = 0.45, 0.2, 0.35  # shares of the level
_FINE = 0.4  # of a set's share, for its sizes and waves
_HITS, _MOST_RESAMPLES = 50, 10**5  # at which a dull test stops, and any other


class _Look(NamedTuple):
    """One test among the blocks at `places`, with its share of the level."""

    places: tuple[int, ...]
    share: float
    fine: bool = False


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
    columns, rest = read_names(options, LABELS)
    named = _name_blocks(blocks, columns, rest)
    settings = read_options(mutual_independence_test, rest, LABELS)
    if settings.lags:
        raise TypeError("A test of several blocks takes no lags=; shift the blocks themselves.")
    keys = {f"block {name}": read_table(block, name) for name, block in named.items()}
    sample = read_blocks(dict(keys), settings)
    names, looks = list(named), list(_looks(len(named)))
    pvalues, best, notes = _run_looks(looks, [sample[key] for key in keys], sample, settings)

    corrected = np.minimum(pvalues[:, 0] / [look.share for look in looks], 1)
    subsets: dict[tuple[int, ...], Subset] = {}
    for place in np.argsort(-corrected):  # so that a set keeps the better of its looks
        members, (pvalue, at_floor) = looks[place].places, pvalues[place]
        subset = tuple(names[j] for j in members), pvalue, float(corrected[place]), bool(at_floor)
        subsets[members] = Subset(*subset)
    pairs = pvalues[[len(look.places) == 2 for look in looks], 0]
    together = chdtrc(2 * len(pairs), -2 * np.log(pairs).sum()) / _ALL_PAIRS  # Fisher's method
    strongest = subsets[looks[best[0]].places]
    variables = {k.removeprefix("block "): v for k, v in sample.describe().variables.items()}
    if all(variables[name] == (name,) for name in names):
        variables = {"Blocks": tuple(names)} | {
            k: v for k, v in variables.items() if k not in names
        }
    changes = {
        "test": "SMI test of mutual independence",
        "statistic_name": f"{best[1].statistic_name} for {', '.join(strongest.blocks)}",
        "hypothesis": best[1].hypothesis.replace(
            "x and y are independent", "the blocks are mutually independent"
        ),
        "pvalue": float(min(corrected.min(), together)),
        "pvalue_interval": None,
        "exact": best[1].exact and len(names) == 2,
        "seed": settings.rng,
        "data": replace(best[1].data, variables=variables),
        "notes": notes,
        "_components": (),
    }
    listed = tuple(subsets[places] for places in dict.fromkeys(look.places for look in looks))
    return MutualResult(**vars(best[1]) | changes, _subsets=listed)


def _name_blocks(blocks: Any, columns: Columns | None, options: dict[str, Any]) -> dict[str, Any]:
    """A formula's covariates are added to `options`."""
    if isinstance(blocks, str):
        columns = columns or Columns(None)
        left, right, given = columns.terms(blocks)
        if given and options.get("given") is not None:
            raise TypeError("Give the covariates after | in the formula, or as given=; not both.")
        options |= {"given": columns.evaluate(given)} if given else {}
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


def _looks(count: int) -> Iterator[_Look]:
    pairs = list(itertools.combinations(range(count), 2))
    yield from (_Look(pair, _PAIRS / len(pairs) if count > 2 else 1) for pair in pairs)
    sizes = [size for size in range(3, count + 1) if count <= _ALL_SETS or size in (3, count)]
    for rank, size in enumerate(sizes):
        share = _JOINT * 2.0**-rank / (2 - 2.0 ** (1 - len(sizes))) / math.comb(count, size)
        for places in itertools.combinations(range(count), size):
            yield from (_Look(places, (1 - _FINE) * share), _Look(places, _FINE * share, fine=True))


def _run_looks(
    looks: list[_Look], blocks: list[Block], sample: Sample, settings: Settings
) -> tuple[np.ndarray, tuple[int, IndependenceResult], tuple[str, ...]]:
    """Each look's p-value and whether it is a floor; the strongest look; and the notes to repeat."""
    design = {name: block for name, block in sample.blocks.items() if name in ("z", "time")}
    strata = Groups(sample.labels.get("strata", np.zeros(sample.nobs, int)))

    @cache
    def features(place: int, size: int, fine: bool) -> pd.DataFrame:
        return block_features(blocks[place], strata, size, fine)

    pvalues, best, notes = np.tile([1.0, 0.0], (len(looks), 1)), None, dict[str, None]()
    with progress_bar(len(looks), "test", settings.progress) as bar:
        for place, look in enumerate(looks):
            bar.update(1)
            x, y, *others = (blocks[j] for j in look.places)
            if others:
                if any(block.constant for block in (x, y, *others)):
                    continue
                *rest, last = (features(j, len(look.places), look.fine) for j in look.places)
                x, y = _block("x", *products([last])), _block("y", *products(rest))
            pair, own = (
                replace(sample, blocks=design | {"x": x, "y": y}),
                _finer(settings, look, place),
            )
            try:
                (result,) = run_tests([ProductMethod if others else "smi"], pair, own)
            except ValueError as error:
                names = " and ".join(blocks[j].layout.argument for j in look.places)
                raise ValueError(f"In the test of {names}: {error}") from None
            pvalues[place] = (
                result.pvalue,
                bool(result.pvalue_interval and not result.pvalue_interval[0]),
            )
            # Among p-values at their floor, the smaller set and then the statistic decide.
            strength = round(result.pvalue / look.share, 4), len(look.places), -result.statistic
            best = min(filter(None, [best, (strength, place, result)]), key=lambda one: one[0])
            notes |= dict.fromkeys(result.notes)
    assert best
    return pvalues, best[1:], tuple(notes)[:3]


def _finer(settings: Settings, look: _Look, place: int) -> Settings:
    """Resamples of its own, and enough of them to give its corrected p-value the usual floor."""
    count = min(math.ceil((settings.n_resamples + 1) / look.share) - 1, _MOST_RESAMPLES)
    changes = {
        "n_resamples": max(count, settings.n_resamples),
        "stop_after": settings.stop_after or _HITS,
        "rng": int(stream(settings.rng, "look", place).integers(2**48)),
        "progress": False,
    }
    return Settings(**vars(settings) | changes)


def _block(argument: str, values: np.ndarray, names: list[str]) -> Block:
    return Block.of(values, Layout.of_numbers(argument, tuple(names)))
