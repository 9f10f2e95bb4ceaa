"""Test whether groups have the same distribution."""

import itertools
from dataclasses import replace
from functools import partial
from typing import Any, Unpack

import numpy as np

from ..inputs.columns import Encoding
from ..inputs.formulas import is_formula
from ..inputs.labels import read_groups
from ..inputs.options import Settings, SmiOptions, takes_options
from ..inputs.sample import MIN_ROWS, Block, Sample
from ..inputs.tables import Layout
from ..nulls.gamma import Gamma
from ..pipeline import once_read, read, read_call, run_tests
from ..results.group_result import Compared, GroupResult
from ..results.independence_result import IndependenceResult
from ..statistics.adaptive.variants import GroupMethod
from ..statistics.method import Method

_CLAIM = "x has the same distribution in all groups"
_FINE_ENOUGH = 0.005  # for the least corrected p-value that counting can give
_PAIR_HITS = 50  # at which a pair's test stops, with an error of a seventh in its p-value


@takes_options()
def ksample_test(
    x: Any, groups: Any = None, *, test: str = "smi", **options: Unpack[SmiOptions]
) -> GroupResult:
    """Test whether x differs between groups in location, spread or shape, and compare each pair.

    Parameters
    ----------
    x : array_like, Series or DataFrame
        The measurements. With `data`, a formula such as ``"x1 + x2 ~ group"`` will do instead.
    groups : array_like
        Each row's label, of any type. Several columns of labels are crossed.
    test : {"smi", "hsic", "dcor"}
        The statistic.
    {options}

    Returns
    -------
    GroupResult

    Examples
    --------
    >>> import numpy as np, smitest
    >>> groups = np.repeat(["a", "b", "c"], 60)
    >>> x = np.random.default_rng(0).standard_normal(180) * np.where(groups == "c", 3, 1)
    >>> smitest.ksample_test(x, groups, rng=0).pairwise["differs_in"].tolist()
    ['', 'spread', 'spread']
    """
    by_formula = is_formula(x, groups, options)
    if groups is None and not by_formula:
        raise TypeError(
            'ksample_test needs x and groups, or a formula such as "x ~ group" with data=.'
        )
    x, groups, settings = read_call(ksample_test, x, groups, options, of_groups=True)
    x, groups = (groups, x) if by_formula else (x, groups)
    sample = read(x, read_groups(groups), settings)
    statistic = GroupMethod if (test, settings.estimator) == ("smi", "adaptive") else test
    (result,) = run_tests([statistic], sample, settings, claim=_CLAIM)

    labels = sample["y"].layout.encodings[0].levels or ()
    variables = {"groups" if k == "y" else k: names for k, names in result.data.variables.items()}
    result = replace(result, data=replace(result.data, variables=variables))
    # The pairs are tested later, so they get their own copy of the data, and none of the user's.
    blocks = {name: replace(b, values=b.values.copy()) for name, b in sample.blocks.items()}
    compare = partial(
        _compare_pairs, statistic, replace(sample, blocks=blocks), once_read(settings)
    )
    return GroupResult(**vars(result), groups=labels, _compare=compare)


def _compare_pairs(statistic: str | type[Method], sample: Sample, settings: Settings) -> Compared:
    y = sample["y"]
    labels = y.layout.encodings[0].levels or ()
    codes = y.label_codes()
    pairs = list(itertools.combinations(range(len(labels)), 2))
    if len(pairs) > 1:
        settings = replace(settings, stop_after=settings.stop_after or _PAIR_HITS)
    coarse = len(pairs) / (1 + settings.n_resamples) > _FINE_ENOUGH
    compared: Compared = {}
    for first, second in pairs:
        rows = np.flatnonzero((codes == first) | (codes == second))
        key = (labels[first], labels[second])
        if len(rows) < MIN_ROWS or np.ptp(codes[rows]) == 0:
            compared[key] = "too few rows"
            continue
        part = sample.take(rows)
        layout = Layout("groups", y.layout.labels, True, (Encoding(key),))
        label = Block.of((codes[rows, None] == second).astype(float), layout)
        part = replace(part, blocks=part.blocks | {"y": label})
        try:
            (result,) = run_tests([statistic], part, settings)
            compared[key] = _refined(result, statistic, part, settings) if coarse else result
        except ValueError as error:  # these two may share no stratum, say
            compared[key] = str(error)
    return compared


def _refined(
    result: IndependenceResult, statistic: str | type[Method], sample: Sample, settings: Settings
) -> IndependenceResult:
    """Where no resample reached the statistic, the gamma null's tail says how far beyond it lies."""
    if not result._unreached or settings.n_resamples < Gamma.fewest_resamples:
        return result
    (tail,) = run_tests([statistic], sample, replace(settings, method="gamma"))
    return replace(result, pvalue=min(result.pvalue, tail.pvalue))
