"""Test each pair of some blocks, and each larger set for dependence that only shows jointly."""

import itertools
import math
from collections.abc import Iterator
from dataclasses import replace
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import chdtrc

from ..estimators.interactions import block_features, products
from ..inputs.labels import Groups
from ..inputs.options import Settings
from ..inputs.sample import Block, Sample
from ..inputs.seeds import stream
from ..inputs.tables import Layout
from ..pipeline import run_tests
from ..results.independence_result import IndependenceResult
from ..runtime.progress import progress_bar
from ..statistics.adaptive.variants import ProductMethod

_CLAIM = "the blocks are mutually independent"
_ALL_SETS = 7  # blocks, past which only pairs, triples and all of them are tested
_PAIRS, _ALL_PAIRS, _JOINT = 0.45, 0.2, 0.35  # shares of the level
_FINE = 0.4  # of a set's share, for its sizes and waves
_HITS, _MOST_RESAMPLES = 50, 10**5  # at which a dull test stops, and any other


class Look(NamedTuple):
    """One test among the blocks at `places`, with its share of the level; and what it found."""

    places: tuple[int, ...]
    share: float
    fine: bool = False
    pvalue: float = 1.0
    at_floor: bool = False
    statistic: float = 0.0

    @property
    def corrected(self) -> float:
        return min(self.pvalue / self.share, 1.0)

    @property
    def rank(self) -> tuple[float, int, float]:
        """Among p-values at their floor, the smaller set and then the statistic decide."""
        return round(self.pvalue / self.share, 4), len(self.places), -self.statistic


class SubsetTests:
    """Runs every look. `best` is the result of the `strongest`, and `notes` are those of all."""

    def __init__(self, blocks: list[Block], sample: Sample, settings: Settings) -> None:
        self._blocks, self._sample, self._settings = blocks, sample, settings
        strata = Groups(sample.labels.get("strata", np.zeros(sample.nobs, int)))
        self._features = cache(lambda j, size, fine: block_features(blocks[j], strata, size, fine))
        self.looks = list(_looks(len(blocks)))
        self.notes: dict[str, None] = {}
        self.strongest = self.looks[0]
        with progress_bar(len(self.looks), "test", settings.progress) as bar:
            for number, look in enumerate(self.looks):
                if len(look.places) == 2 or not any(blocks[j].constant for j in look.places):
                    self._record(number, self._test(look, number))
                bar.update(1)

    @property
    def pvalue(self) -> float:
        """By Bonferroni's method, over the looks and Fisher's combination of the pairs."""
        pairs = [look.pvalue for look in self.looks if len(look.places) == 2]
        together = chdtrc(2 * len(pairs), -2 * np.log(pairs).sum()) / _ALL_PAIRS
        return float(min(together, *(look.corrected for look in self.looks)))

    def _record(self, number: int, result: IndependenceResult) -> None:
        look = self.looks[number] = self.looks[number]._replace(
            pvalue=result.pvalue, at_floor=result._unreached, statistic=result.statistic
        )
        self.notes |= dict.fromkeys(result.notes)
        if number == 0 or look.rank < self.strongest.rank:
            self.strongest, self.best = look, result

    def _test(self, look: Look, number: int) -> IndependenceResult:
        members = [self._blocks[j] for j in look.places]
        settings = self._finer(look, number)
        try:
            if len(members) == 2:
                return run_tests(["smi"], self._paired(*members), settings, claim=_CLAIM)[0]
            *rest, last = (self._features(j, len(members), look.fine) for j in look.places)
            sample = self._paired(_block("x", *products([last])), _block("y", *products(rest)))
            return run_tests([ProductMethod], sample, settings, claim=_CLAIM)[0]
        except ValueError as error:
            names = " and ".join(block.layout.argument for block in members)
            raise ValueError(f"In the test of {names}: {error}") from None

    def _paired(self, x: Block, y: Block) -> Sample:
        design = {name: b for name, b in self._sample.blocks.items() if name in ("z", "time")}
        return replace(self._sample, blocks=design | {"x": x, "y": y})

    def _finer(self, look: Look, number: int) -> Settings:
        """Resamples of its own, and enough to give its corrected p-value the usual floor."""
        settings = self._settings
        count = min(math.ceil((settings.n_resamples + 1) / look.share) - 1, _MOST_RESAMPLES)
        return replace(
            settings,
            n_resamples=max(count, settings.n_resamples),
            stop_after=settings.stop_after or _HITS,
            rng=int(stream(settings.rng, "look", number).integers(2**48)),
            progress=False,
        )


def _looks(count: int) -> Iterator[Look]:
    pairs = list(itertools.combinations(range(count), 2))
    yield from (Look(pair, _PAIRS / len(pairs) if count > 2 else 1) for pair in pairs)
    sizes = [size for size in range(3, count + 1) if count <= _ALL_SETS or size in (3, count)]
    for rank, size in enumerate(sizes):
        share = _JOINT * 2.0**-rank / (2 - 2.0 ** (1 - len(sizes))) / math.comb(count, size)
        for places in itertools.combinations(range(count), size):
            yield from (Look(places, (1 - _FINE) * share), Look(places, _FINE * share, fine=True))


def _block(argument: str, values: NDArray, names: list[str]) -> Block:
    return Block.of(values, Layout.of_numbers(argument, tuple(names)))
