"""Rows that are copies of one another are not independent, so one of each is kept.

Rounding makes rows repeat too. But rows that merely tie on one side are no more alike on the other
than neighbouring rows are, while copies always agree. That holds in any units.
"""

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray
from scipy.special import bdtrc

from ..inputs.canonical import canonical
from ..inputs.labels import starts_untied
from ..inputs.options import Settings
from ..inputs.ranking import min_ranks
from ..inputs.sample import Sample
from .plan import Plan

FEWEST_LEVELS = 10  # of the finer side; with fewer, it is a factor
_BY_CHANCE = 1e-4  # that so many ties agree on the other side
_FEW_LEVELS = 4  # of which only equal ones are alike; of more, adjacent ones are too


def distinct(sample: Sample, settings: Settings, reorder: bool = True) -> Sample:
    """The sample in its canonical order, and without copies unless its design explains them."""
    sample = canonical(sample) if reorder else sample
    repeated = "clusters" in sample.labels or settings.time_series or "time" in sample.blocks
    if repeated or sample.n_copies is not None:
        return sample
    sides = {name: block.values for name, block in sample.blocks.items() if not block.constant}
    design = [sides.pop("z")] if "z" in sides else []
    design += [codes[:, None] for codes in sample.labels.values()]
    if sample.model:
        sides["y"] = sample.model.endog[sample.origin, None]
    if len(sides) < 2 or len(rows := without_copies([*sides.values()], design)) == sample.nobs:
        return replace(sample, n_copies=0)
    return replace(canonical(sample.take(rows)), n_copies=sample.nobs - len(rows))


def resolve(plan: Plan, sample: Sample, settings: Settings) -> Plan:
    if not sample.n_copies:
        return plan
    note = (
        f"{sample.n_copies:,} rows are exact duplicates of others, more than rounding can explain, "
        "so one copy of each was kept. If they are repeated measurements, label them with clusters=."
    )
    return replace(plan, design="independent rows, less duplicates", notes=(note,))


def without_copies(sides: Sequence[NDArray], design: Sequence[NDArray] = ()) -> NDArray:
    """The rows to keep. Those that differ in the `design` are no copies."""
    every = np.arange(len(sides[0]))
    if any(map(starts_untied, sides)):
        return every
    *others, finest = sorted(sides, key=_count_levels)
    if (own := _levels(finest)).max() + 1 < FEWEST_LEVELS:
        return every
    rest = _levels(*others, *design)
    cells, firsts = np.unique(own * len(own) + rest, return_index=True)
    if len(cells) == len(own) or not _agree_beyond_chance(cells, np.bincount(own), rest.max() + 1):
        return every
    # A class that follows from a few factors also agrees, but no one column tells its rows apart.
    resolution = max(rest.max() + 1, *(_count_levels(column[:, None]) for column in finest.T))
    return np.sort(firsts) if 2 * resolution >= len(cells) else every


def _agree_beyond_chance(cells: NDArray, counts: NDArray, other_levels: int) -> bool:
    """A binomial test, over the repeated values of the finer side, against its neighbouring values."""
    own, rest = np.divmod(cells, counts.sum())
    repeated = counts > 1
    agreeing = np.count_nonzero(repeated & (np.bincount(own) == 1))
    steps = np.abs(np.diff(rest))[np.diff(own) > 0]
    alike = np.count_nonzero(steps <= (other_levels > _FEW_LEVELS))
    chance = (alike + 1) / (len(steps) + 2)
    trials = np.count_nonzero(repeated)
    return bool(2 * agreeing > trials and bdtrc(agreeing - 1, trials, chance) < _BY_CHANCE)


def _levels(*tables: NDArray) -> NDArray:
    """Number the distinct rows in their sorted order."""
    ranks = min_ranks(*tables)
    return np.cumsum(np.bincount(ranks) > 0)[ranks] - 1


def _count_levels(table: NDArray) -> int:
    return int(np.count_nonzero(np.bincount(min_ranks(table))))
