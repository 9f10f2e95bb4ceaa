"""What a worker does with a family of tests: bind it, observe each test, and resample."""

from collections.abc import Callable, Iterable
from dataclasses import dataclass, replace

import numpy as np
from numpy.typing import NDArray

from ..designs.plan import Plan
from ..inputs.options import Settings
from ..inputs.seeds import stream
from ..nulls import choose_null
from ..nulls.sequential import Count, Stages
from ..pipeline import Screener, complete_in
from ..resampling.batches import evaluate, observe
from ..resampling.lags import Shifted
from ..resampling.statistic import Scores, Statistic


@dataclass(frozen=True)
class Tally:
    """How far some tests have got. They are of the family whose first test is `key`."""

    key: int
    tests: NDArray
    count: Count | None = None
    statistics: NDArray | None = None  # as they are reported
    keeps_rows: bool = False  # whether it shares resamples, and so the screen's order of rows
    lag: int = 0
    scores: NDArray | None = None  # for max-T: the observed one, then the null
    nobs: int = 0
    skipped: str = ""  # why they were not run
    design: str = ""
    notes: tuple[str, ...] = ()

    @classmethod
    def of(cls, tests: NDArray, keeps_rows: bool = True) -> "Tally":
        return cls(int(tests[0]), tests, keeps_rows=keeps_rows)


@dataclass(frozen=True)
class Job:
    """The values of the family's first test; and unless it is alone, each test's order."""

    tally: Tally
    x: NDArray
    y: NDArray
    orders: Iterable[NDArray] | None


Step = Callable[[Job, Statistic, Plan], Tally]


def run_jobs(screener: Screener, step: Step, jobs: list[Job]) -> list[Tally]:
    tallies = []
    for job in jobs:
        try:
            plan = screener.plan(job.x, job.y, job.tally.keeps_rows).tested(
                screener.method.symmetric
            )
            if plan.constant:
                tallies.append(replace(job.tally, nobs=len(plan.x), skipped="constant"))
                continue
            tally = step(job, screener.bind(plan), plan)
            tallies.append(replace(tally, nobs=len(plan.x), design=plan.design, notes=plan.notes))
        except ValueError as error:  # one column's refusal must not end the others' tests
            nobs = int(complete_in(job.x, job.y).sum())
            tallies.append(replace(job.tally, nobs=nobs, skipped=str(error)))
    return tallies


def count_on(stages: Stages, target: float, job: Job, statistic: Statistic, plan: Plan) -> Tally:
    """The step that takes a family through some more stages of resampling."""
    tally = job.tally if job.tally.count else _observed(job, statistic, plan)
    assert tally.count
    return replace(
        tally, count=stages.advance(tally.count, statistic, plan.scheme, tally.key, target)
    )


def run_whole(settings: Settings, max_t: bool, job: Job, statistic: Statistic, plan: Plan) -> Tally:
    """The step that runs tests to their end: for max-T, on resamples that all of them share."""
    null, key = choose_null(settings), job.tally.key
    if job.orders is None:
        outcome = null.pvalue(statistic, plan, stream(settings.rng, "screen", 0 if max_t else key))
        tally = _with_scores(job.tally, outcome.observed, statistic, plan)
        values = np.append(outcome.observed.tested, outcome.null.tested)
        scores = statistic.comparable(values) if max_t else None
        return replace(_ended(tally, [outcome.pvalue], [len(outcome.null)]), scores=scores)
    if (law := statistic.law()) and not law.needs_counting:
        tally = _observed(job, statistic, plan)
        assert tally.count
        return _ended(tally, law.tail(tally.count.observed), tally.count.drawn)
    rng = stream(settings.rng, "screen", key)
    each = (o for some in job.orders for o in some)
    outcomes = [null.pvalue(Shifted(statistic, order), plan, rng) for order in each]
    tally = _with_scores(job.tally, Scores.join([o.observed for o in outcomes]), statistic, plan)
    return _ended(tally, [o.pvalue for o in outcomes], [len(o.null) for o in outcomes])


def _observed(job: Job, statistic: Statistic, plan: Plan) -> Tally:
    if job.orders is None:
        return _with_scores(job.tally, observe(statistic), statistic, plan)
    tested = np.concatenate([evaluate(statistic, orders).tested for orders in job.orders])
    return _with_scores(job.tally, Scores(tested), statistic, plan)


def _with_scores(tally: Tally, scores: Scores, statistic: Statistic, plan: Plan) -> Tally:
    lag = plan.lags[int(scores.parts["lag"].argmax())] if plan.lags else 0
    shown = statistic.report(scores.tested)
    return replace(tally, count=Count.start(scores.tested), statistics=shown, lag=lag)


def _ended(tally: Tally, pvalues: Iterable[float], drawn: Iterable[int]) -> Tally:
    assert tally.count
    done = np.zeros(len(tally.tests), bool)
    count = tally.count._replace(pvalues=np.asarray(pvalues), drawn=np.asarray(drawn), open=done)
    return replace(tally, count=count)
