"""Share resamples among many tests: few for dull ones, many for promising ones.

Each test follows Besag and Clifford's rule: it stops when ten resamples have reached its statistic,
or at a cap fixed beforehand. Until then, the p-value that it would have if all further resamples
reached the statistic bounds its final one from above. So a test that the correction already rejects
on that bound can stop too, and no decision changes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..designs.plan import Plan
from ..inputs.options import Settings
from ..inputs.seeds import stream
from ..resampling.batches import observe, resample
from ..resampling.statistic import Statistic
from . import multiplicity
from .permutation import counted

_STOP_AFTER = 10  # leaves a p-value a relative error of a third
_FIRST_ROUND, _GROWTH = 2000, 4  # resamples; each round prepares its tests anew
_AT_ONCE = 10**5  # resamples whose scores are held together
_AFFORDABLE = 10**6  # resamples that a round may spend on tests whose decision is settled


@dataclass(frozen=True)
class Tally:
    """How far the test at `place` has got. `skipped` says why it was not run."""

    place: int
    statistic: float = np.nan
    pvalue: float = np.nan
    nobs: int = 0
    drawn: int = 0
    hits: int = 0
    scores: NDArray | None = None  # for max-T: the observed one, then the null
    skipped: str = ""
    design: str = ""
    notes: tuple[str, ...] = ()


Step = Callable[[Tally, Statistic, Plan], Tally]


def run_in_rounds(
    advance: Callable[[Step, list[Tally]], list[Tally]],
    waiting: list[Tally],
    settings: Settings,
    correction: str,
    alpha: float,
) -> list[Tally]:
    """`advance` applies a step to the tests of some tallies."""
    cap = max(settings.n_resamples, multiplicity.resamples_needed(len(waiting), correction, alpha))
    stop_after, target = settings.stop_after or _STOP_AFTER, min(_FIRST_ROUND, cap)
    latest: dict[int, Tally] = {}
    while waiting:
        found = advance(partial(_continue_test, settings.rng, stop_after, target, cap), waiting)
        latest |= {tally.place: tally for tally in found}
        waiting = [t for t in found if not t.skipped and t.hits < stop_after and t.drawn < cap]
        target = min(_GROWTH * target, cap)
        if len(waiting) * target > max(2 * cap, _AFFORDABLE):
            tested = {place: tally.pvalue for place, tally in latest.items() if not tally.skipped}
            corrected = multiplicity.correct(np.array(list(tested.values())), correction, alpha)
            rejected = {place for place, p in zip(tested, corrected, strict=True) if p <= alpha / 2}
            waiting = [tally for tally in waiting if tally.place not in rejected]
    return list(latest.values())


def _continue_test(
    seed: int,
    stop_after: int,
    target: int,
    cap: int,
    tally: Tally,
    statistic: Statistic,
    plan: Plan,
) -> Tally:
    rng = stream(seed, "screen", tally.place, tally.drawn)
    observed, drawn, hits = observe(statistic), tally.drawn, tally.hits
    (value,) = observed.tested
    while drawn < target and hits < stop_after:
        count = min(target - drawn, _AT_ONCE)
        null = resample(statistic, plan.scheme, rng, count, value, stop_after - hits).tested
        drawn += len(null)
        hits += int(statistic.reaches(null, value).sum())
    if drawn == cap or hits == stop_after:
        pvalue = counted(hits, drawn, stop_after)
    else:
        pvalue = stop_after / min(drawn + stop_after - hits, cap + 1)
    shown = statistic.report(observed.tested).item()
    return replace(tally, statistic=shown, pvalue=pvalue, drawn=drawn, hits=hits)
