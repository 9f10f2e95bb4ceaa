"""Share resamples among many tests: few for dull ones, many for promising ones.

Resamples come in stages, each up to twice the last. As in Besag and Clifford's rule, a test stops at
the first stage by which ten have reached its statistic. It also stops if none has by `enough`, where
its p-value is already half the strictest threshold. Its p-value bounds the null chance of an outcome
as extreme, so it is valid. Until it stops, that of any outcome still open bounds the final one from above.
"""

import math
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaln, gammaincinv

from ..inputs.seeds import stream
from ..resampling.batches import resample
from ..resampling.schemes import Scheme
from ..resampling.statistic import Statistic

_STOP_AFTER = 10  # leaves a p-value a relative error of a third
_FEWEST, _FIRST_NANOSECONDS = 19, 2e5  # resamples in a first stage, and the time that it may take
_ENOUGH, _LEAST_ENOUGH, _FINEST = 2, 50_000, 10  # in units of one over the strictest threshold
_LATE_STAGES = 1.25, 1.5, 2, 2.5, 3, 4  # times `enough`: so costly that they grow more slowly
_BAD_LUCK = 0.002  # the chance of giving up on a test that lies right at its threshold
_AT_ONCE = 2**17  # resamples whose scores are held together


class Count(NamedTuple):
    """How far some tests that share a null have got. Where `open`, `pvalues` are upper bounds."""

    observed: NDArray
    hits: NDArray
    drawn: NDArray
    pvalues: NDArray
    open: NDArray

    @classmethod
    def start(cls, observed: NDArray) -> "Count":
        hits, drawn = np.zeros((2, len(observed)), np.int64)
        return cls(observed, hits, drawn, np.ones(len(observed)), np.ones(len(observed), bool))

    def least_plausible(self) -> NDArray:
        """A lower confidence limit for the p-value that endless resampling would give."""
        return gammaincinv(self.hits.clip(1), _BAD_LUCK) * (self.hits > 0) / self.drawn

    def only(self, tests: NDArray) -> "Count":
        return Count(*(part[tests] for part in self))


@dataclass(frozen=True)
class Stages:
    sizes: tuple[int, ...]
    enough: int
    stop_after: int
    seed: int

    @classmethod
    def plan(
        cls, threshold: float, n_resamples: int, stop_after: int | None, seed: int
    ) -> "Stages":
        cap = max(n_resamples, math.ceil(_FINEST / threshold) - 1)
        enough = min(max(math.ceil(_ENOUGH / threshold), _LEAST_ENOUGH, n_resamples), cap)
        halves = ((enough + 1 >> times) - 1 for times in range(enough.bit_length(), -1, -1))
        sizes = {size for size in halves if size >= _FEWEST}
        sizes |= {min(int(times * enough), cap) for times in _LATE_STAGES} | {cap}
        return cls(tuple(sorted(sizes)), enough, stop_after or _STOP_AFTER, seed)

    def advance(
        self, count: Count, statistic: Statistic, scheme: Scheme, key: int, target: float
    ) -> Count:
        """Take the open tests through at least one more stage, and those up to `target`."""
        observed, hits, drawn, pvalues, waiting = (part.copy() for part in count)
        done = int(drawn.max())
        # Many tests repay a long first stage, which all but one of them would see in any case.
        first = max(_FIRST_NANOSECONDS / statistic.cost, self.stop_after * len(observed) / 2)
        start = max(
            size for size in self.sizes if size <= max(min(first, self.enough), self.sizes[0])
        )
        rng = stream(self.seed, "screen", key, done)
        for stage, size in enumerate(s for s in self.sizes if s > done and s >= start * (not done)):
            if not waiting.any() or (stage and size > target):
                break
            tests = np.flatnonzero(waiting)
            thresholds = statistic.least_to_reach(observed[tests])
            hits[tests] += _count_hits(statistic, scheme, rng, size - done, thresholds)
            done = size
            ended = (hits[tests] >= self.stop_after) | (size == self.sizes[-1])
            ended |= (hits[tests] == 0) & (size == self.enough)
            chances = self._chance(np.where(ended, hits[tests], self.stop_after - 1), size)
            pvalues[tests] = np.minimum(pvalues[tests], chances)
            drawn[tests] = size
            waiting[tests] = ~ended
        return Count(observed, hits, drawn, pvalues, waiting)

    def _chance(self, hits: NDArray, size: int) -> NDArray:
        """Of at most so many hits in `size` resamples, or of none in the first `enough`."""
        plain, more = (1 + hits) / (1 + size), size - self.enough
        if more <= 0:
            return plain
        # Given none at first, the count in the rest is beta-binomial.
        room = np.maximum(more - hits, 1)
        beyond = np.exp(betaln(room + self.enough + 1, hits + 1) - betaln(room, hits + 1))
        return plain + beyond * (hits < more) / (1 + self.enough)


def _count_hits(
    statistic: Statistic, scheme: Scheme, rng: np.random.Generator, size: int, thresholds: NDArray
) -> NDArray:
    """How many of `size` resamples reach each threshold, at a cost that is not their product."""
    order = np.argsort(thresholds)
    ordered, reaching = thresholds[order], np.zeros(len(order) + 1, np.int64)
    for done in range(0, size, _AT_ONCE):
        null = np.sort(resample(statistic, scheme, rng, min(size - done, _AT_ONCE)).tested)
        np.add.at(reaching, np.searchsorted(ordered, null, side="right"), 1)
    hits = np.empty(len(order), np.int64)
    hits[order] = size - np.cumsum(reaching[:-1])
    return hits
