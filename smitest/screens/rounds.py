"""Run a screen's families in rounds, and keep a few numbers for each test."""

from collections import Counter
from collections.abc import Callable, Iterable, Iterator
from dataclasses import replace
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..inputs.checks import check_memory
from ..nulls import choose_null, multiplicity
from ..nulls.sequential import Stages
from ..pipeline import Screener
from ..runtime.progress import progress_bar
from ..runtime.threads import thread_limit
from ..runtime.workers import run_tasks
from .candidates import Pairs
from .families import Relatives
from .gaps import complete_parts
from .steps import Job, Step, Tally, count_on, run_jobs, run_whole

_FIRST_ROUND, _GROWTH = 2000, 3  # resamples; each round binds its families anew
_AFFORDABLE = 500_000  # resamples that a round may spend on tests whose decision is settled
_JOBS_A_TASK, _FEWEST_TASKS = 100, 8  # a task repays its sending, and every worker gets some
_CELLS_AT_ONCE = 2**25  # of the jobs that are built before any is run
_LARGE_FAMILY, _FEW_FAMILIES = 64, 16  # which run here, on all threads


class Rounds:
    """After `run`, each array has an entry for each test."""

    def __init__(
        self, screener: Screener, pairs: Pairs, correction: str, alpha: float, progress: bool
    ) -> None:
        self._screener, self._pairs, self._progress = screener, pairs, progress
        self._correction, self._alpha = correction, alpha
        with thread_limit(screener.settings.n_jobs):
            self.relatives = Relatives(pairs, screener.method) if screener.plain else None
        self.statistics, self.pvalues = np.full((2, len(pairs)), np.nan)
        self.drawn, self.nobs = np.zeros(len(pairs), np.int64), np.zeros(len(pairs), np.int32)
        self.lags = np.zeros(len(pairs), np.int32) if screener.settings.lags else None
        self.skipped: dict[int, str] = {}
        self.designs: Counter[str] = Counter()
        self.notes: dict[str, tuple[int, int]] = {}  # the first test to say each, and how many do
        self._scores: dict[int, NDArray] = {}

    def run(self) -> NDArray:
        """Returns the corrected p-values."""
        settings = self._screener.settings
        max_t = self._correction == multiplicity.MAX_T
        relatives = None if max_t else self.relatives  # max-T pairs each row alike in every test
        families, alone = relatives.families() if relatives else ([], np.arange(len(self._pairs)))
        fresh = (
            self._shared_jobs(relatives, families, alone) if relatives else self._lone_jobs(alone)
        )
        count = len(families) + len(alone)
        if max_t:
            check_memory(
                24 * count * settings.n_resamples, "max-T", "Use fewer resamples, or fdr_bh."
            )
        if max_t or not choose_null(settings).exact:
            self._advance(partial(run_whole, settings, max_t), fresh, count, len(self._pairs))
        else:
            self._count(fresh, count)
        if np.isnan(self.pvalues).all():
            raise ValueError(f"No test could be run: {self.skipped[0]}")
        return self._corrected(self.pvalues)

    def _shared_jobs(
        self, relatives: Relatives, families: list[NDArray], others: NDArray
    ) -> Iterator[Job]:
        """The families; then those that the other tests form without their gaps; then the rest."""
        for tests in families:
            yield self._job(Tally.of(tests), relatives.orders(tests))
        alone = np.ones(len(others), bool)
        for places, part in complete_parts(self._pairs, others):
            with thread_limit(self._screener.settings.n_jobs):
                related = Relatives(part, self._screener.method)
            for own in related.families()[0]:
                alone[places[own]] = False
                yield self._job(Tally.of(others[places[own]]), related.orders(own))
        yield from self._lone_jobs(others[alone])

    def _lone_jobs(self, tests: NDArray) -> Iterator[Job]:
        max_t = self._correction == multiplicity.MAX_T
        return (self._job(Tally.of(one, keeps_rows=max_t)) for one in tests[:, None])

    def _job(self, tally: Tally, orders: Iterator[NDArray] | None = None) -> Job:
        return Job(tally, *self._pairs.values(tally.key), orders)

    def _count(self, fresh: Iterable[Job], count: int) -> None:
        settings = self._screener.settings
        target = float(_FIRST_ROUND)
        threshold = multiplicity.strictest_threshold(
            len(self._pairs), self._correction, self._alpha
        )
        stages = Stages.plan(threshold, settings.n_resamples, settings.stop_after, settings.rng)
        waiting = self._advance(partial(count_on, stages, target), fresh, count, len(self._pairs))
        while waiting:
            target *= _GROWTH
            if len(waiting) * target > _AFFORDABLE:
                unsure = self._undecided(waiting)
                waiting = [_only(t, unsure[t.tests]) for t in waiting if unsure[t.tests].any()]
            jobs = map(self._job, waiting)
            tests = sum(len(tally.tests) for tally in waiting)
            waiting = self._advance(partial(count_on, stages, target), jobs, len(waiting), tests)

    def _undecided(self, waiting: list[Tally]) -> NDArray:
        """The tests that are not sure to be rejected, and would be if all the open ones were lucky."""
        hopes = self.pvalues.copy()
        for tally in waiting:
            assert tally.count
            hopes[tally.tests] = tally.count.least_plausible()
        hopeful = self._corrected(hopes) <= self._alpha
        return hopeful & ~(self._corrected(self.pvalues) <= self._alpha / 2)

    def _advance(self, step: Step, jobs: Iterable[Job], count: int, tests: int) -> list[Tally]:
        """Run at most `count` jobs, of so many `tests` in all. Returns those with tests still open."""
        waiting = []
        with progress_bar(tests, "test", self._progress) as bar:
            for tally in self._stepped(step, jobs, count):
                self._record(tally)
                if tally.count and not tally.skipped and tally.count.open.any():
                    waiting.append(_only(tally, tally.count.open))
                bar.update(len(tally.tests))
        return sorted(waiting, key=lambda tally: tally.key)

    def _stepped(self, step: Step, jobs: Iterable[Job], count: int) -> Iterator[Tally]:
        """Large families run here, and the others in tasks that workers may take."""
        run = partial(run_jobs, self._screener, step)
        n_jobs = self._screener.settings.n_jobs
        at_once = max(_CELLS_AT_ONCE // (8 * self._screener.shared.nobs), _FEWEST_TASKS)
        few, small = self.relatives and count <= _FEW_FAMILIES, []
        for job in jobs:
            if few or len(job.tally.tests) > _LARGE_FAMILY:
                with thread_limit(n_jobs):
                    found = run([job])
                yield from found
            else:
                small.append(replace(job, orders=job.orders and list(job.orders)))
            if len(small) == at_once:
                yield from _in_tasks(run, small, n_jobs)
                small = []
        yield from _in_tasks(run, small, n_jobs)

    def _record(self, tally: Tally) -> None:
        tests, fresh = tally.tests, not self.nobs[tally.tests[0]]
        self.nobs[tests] = tally.nobs
        if tally.skipped:
            self.skipped |= dict.fromkeys(tests.tolist(), tally.skipped)
            if tally.skipped == "constant":
                self.statistics[tests], self.pvalues[tests] = 0, 1
            return
        assert tally.count
        self.pvalues[tests], self.drawn[tests] = tally.count.pvalues, tally.count.drawn
        if not fresh:
            return
        self.statistics[tests] = tally.statistics
        self.designs[tally.design] += len(tests)
        for note in tally.notes:
            first, reach = self.notes.get(note, (tally.key, 0))
            self.notes[note] = min(first, tally.key), reach + len(tests)
        if self.lags is not None:
            self.lags[tests] = tally.lag
        if tally.scores is not None:
            self._scores[tally.key] = tally.scores

    def _corrected(self, pvalues: NDArray) -> NDArray:
        if not self.skipped and not self._scores:
            return multiplicity.correct(pvalues, self._correction, self._alpha)
        corrected = pvalues.copy()
        tested = np.ones(len(pvalues), bool)
        tested[list(self.skipped)] = False
        if self._scores:
            scores = np.array([self._scores[test] for test in np.flatnonzero(tested).tolist()])
            corrected[tested] = multiplicity.step_down_max_t(scores)
        elif tested.any():
            corrected[tested] = multiplicity.correct(pvalues[tested], self._correction, self._alpha)
        return corrected


def _in_tasks(
    run: Callable[[list[Job]], list[Tally]], jobs: list[Job], n_jobs: int | None
) -> Iterator[Tally]:
    size = min(_JOBS_A_TASK, len(jobs) // _FEWEST_TASKS + 1)
    tasks = [(jobs[first : first + size],) for first in range(0, len(jobs), size)]
    for _, found in run_tasks(run, tasks, n_jobs):
        yield from found


def _only(tally: Tally, kept: NDArray) -> Tally:
    assert tally.count
    return replace(tally, tests=tally.tests[kept], count=tally.count.only(kept), statistics=None)
