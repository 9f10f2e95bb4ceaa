"""The permutation null: count the resamples that reach the observed value."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray
from scipy.special import betaincinv

from ..designs.plan import Plan
from ..inputs.options import Settings
from ..resampling.batches import observe, resample
from ..resampling.schemes import Preceded
from ..resampling.statistic import Scores, Statistic
from ..resampling.tails import Law


@dataclass(frozen=True)
class Outcome:
    """`interval` covers a counted p-value's Monte Carlo error. With a `law`, `null` is empty."""

    observed: Scores
    null: Scores
    pvalue: float
    interval: tuple[float, float] | None = None
    law: Law | None = None

    def adjusted(self, family: str, statistic: Statistic) -> NDArray:
        """Max-T p-values for a family of the statistic's parts, none below the overall one."""
        (values,) = self.observed.parts[family]
        if self.law is not None:  # the parts of a pooled statistic already carry their weights
            return np.maximum(self.law.tail(values), self.pvalue)
        largest = self.null.parts[family].max(axis=1, keepdims=True)
        counts = statistic.reaches(largest, values).sum(axis=0)
        return np.maximum((1 + counts) / (1 + len(largest)), self.pvalue)


class Permutation:
    exact = True
    fewest_resamples = 1

    def __init__(self, settings: Settings) -> None:
        self._settings = settings

    def pvalue(self, statistic: Statistic, plan: Plan, rng: np.random.Generator) -> Outcome:
        return self._count(statistic, plan, rng, self._settings.n_resamples)

    def _count(
        self, statistic: Statistic, plan: Plan, rng: np.random.Generator, most: int
    ) -> Outcome:
        stop_after, progress = self._settings.stop_after, self._settings.progress
        if statistic.abreast > 1 and statistic.observes_identity and not stop_after:
            # The observed order takes one lane, where alone it would cost as much as all of them.
            scheme = Preceded(statistic.identity(), plan.scheme)
            both = resample(statistic, scheme, rng, most + 1, progress=progress)
            observed, null = both[:1], both[1:]
        else:
            observed = observe(statistic)
            bar = observed.tested[0]
            null = resample(statistic, plan.scheme, rng, most, bar, stop_after, progress)
        (value,) = observed.tested
        hits = int(statistic.reaches(null.tested, value).sum())
        drawn = len(null)
        # Clopper and Pearson's interval. statsmodels has it, and takes a second to import.
        low = betaincinv(hits, drawn - hits + 1, 0.025) if hits else 0.0
        high = betaincinv(hits + 1, drawn - hits, 0.975) if hits < drawn else 1.0
        return Outcome(observed, null, _counted(hits, drawn, stop_after), (float(low), float(high)))


def _counted(hits: int, drawn: int, stop_after: int | None) -> float:
    """(1 + hits) / (1 + B); or Besag and Clifford's h / B, if the h-th hit ended the run."""
    return hits / drawn if hits == stop_after else (1 + hits) / (1 + drawn)
