"""The gamma null: a closed-form law where that can be trusted; else counts, and a tail beyond."""

from dataclasses import replace

import numpy as np

from ..designs.plan import Plan
from ..resampling.batches import observe
from ..resampling.statistic import Statistic
from .permutation import Outcome, Permutation

_FEW_RESAMPLES = 159  # enough to count at 0.05, and to fit a tail
_MOMENT = 2.5e7  # nanoseconds; if all the resamples take less, none is spared


class Gamma(Permutation):
    exact = False
    fewest_resamples = 49

    def pvalue(self, statistic: Statistic, plan: Plan, rng: np.random.Generator) -> Outcome:
        law = statistic.law() if plan.free else None
        if law is not None and not law.needs_counting:
            observed = observe(statistic)
            return Outcome(observed, observed[:0], float(law.tail(observed.tested[0])), law=law)
        most = self._settings.n_resamples
        if plan.free and most * statistic.cost > _MOMENT:
            most = min(most, _FEW_RESAMPLES)
        outcome = self._count(statistic, plan, rng, most)
        (value,), null = outcome.observed.tested, outcome.null.tested
        if statistic.reaches(null, value).any():
            return outcome
        tail = float(law.tail(value) if law else statistic.tail_beyond(value, null))
        return replace(outcome, pvalue=tail, interval=None) if tail < outcome.pvalue else outcome
