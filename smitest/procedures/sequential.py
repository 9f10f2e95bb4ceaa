"""Share resamples among the tests of a screen: few for dull ones, many for promising ones.

Each test follows Besag and Clifford's rule: it stops when ten resamples have reached its statistic,
or at a cap fixed beforehand. Until then, the p-value that it would have if all further resamples
reached the statistic bounds its final one from above. So a test that the correction already rejects
on that bound can stop too, and no decision changes.
"""

from collections.abc import Callable
from dataclasses import dataclass, replace
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from ..inference import engine, multiplicity, nulls
from ..inference.plans import Plan, make_plan
from ..inference.statistic import Statistic
from ..inputs.columns import Encoding
from ..inputs.sample import MIN_ROWS, Block, Sample, check_slicing
from ..inputs.seeds import stream
from ..inputs.tables import Layout
from ..progress import Progress
from .options import Options
from .tasks import run_tasks

_STOP_AFTER = 10
_FIRST_ROUND = 2000
_TESTS_A_TASK = 100


@dataclass(frozen=True)
class Job:
    """One test of a screen, and how far it has got. NaN marks a missing cell."""

    place: int
    x: NDArray
    y: NDArray
    drawn: int = 0
    exceeding: int = 0


@dataclass(frozen=True)
class Tally:
    """`note` says why a test was not run. `scores` is for max-T: observed first, then the null."""

    statistic: float
    pvalue: float
    nobs: int
    drawn: int = 0
    exceeding: int = 0
    note: str = ""
    scores: NDArray | None = None

    def row(self) -> dict[str, Any]:
        figures = {"statistic": self.statistic, "pvalue": self.pvalue, "nobs": self.nobs}
        return figures | {"n_resamples": self.drawn, "note": self.note}


def pair_sample(shared: Sample, x: NDArray, y: NDArray) -> Sample:
    """The shared design and covariates, with this x and y, on the rows complete in both."""
    rows = ~(np.isnan(x).any(axis=1) | np.isnan(y).any(axis=1))
    values = {"x": x, "y": y} | ({"z": shared["z"].values} if "z" in shared.blocks else {})
    blocks = {
        name: Block.of(part[rows], Layout(name, (), False, (Encoding(),)))
        for name, part in values.items()
    }
    return Sample(blocks, shared.design.subset(rows), None, rows)


@dataclass(frozen=True)
class Tester:
    name: str
    shared: Sample
    options: Options

    def run(self, step: Callable[..., Tally], jobs: list[Job]) -> list[Tally]:
        tallies, target = [], None
        for job in jobs:
            nobs = int(np.sum(~np.isnan(job.x).any(axis=1) & ~np.isnan(job.y).any(axis=1)))
            try:
                plan = self._plan(job, nobs)
            except ValueError as error:  # its missing cells have left too little
                tallies.append(Tally(np.nan, np.nan, nobs, note=str(error)))
                continue
            if not (plan.x.size and plan.y.size):
                tallies.append(Tally(0.0, 1.0, nobs, note="constant"))
                continue
            method, width = self.options.method(self.name, plan), plan.x.shape[1]
            source = (
                width,
                [
                    None if a is None else a.tobytes()
                    for a in (plan.y, plan.strata, plan.covariate_basis)
                ],
            )
            if target is None or target[0] != source:  # consecutive tests mostly share their y
                target = source, method.prepare(plan.y, "y", width)
            bound = method.bind(method.prepare(plan.x, "x", plan.y.shape[1]), target[1])
            statistic = plan.statistic(method, self.options.settings.seed, bound)
            tallies.append(step(self.options, job, plan, statistic))
        return tallies

    def _plan(self, job: Job, nobs: int) -> Plan:
        if nobs < MIN_ROWS:
            raise ValueError(f"fewer than {MIN_ROWS} complete rows")
        sample = pair_sample(self.shared, job.x, job.y)
        plan = make_plan(sample, (), self.options.settings.seed).varying()
        if self.name == "ksg" and plan.x.size:
            check_slicing({"x": plan.x}, 1, self.options.settings.n_neighbors)
        return plan


def run_in_full(tester: Tester, jobs: list[Job], max_t: bool, bar: Progress) -> list[Tally]:
    """Run every test to its end, on the same resamples if for max-T."""
    return _distribute(tester, partial(_whole_test, max_t), jobs, _TESTS_A_TASK, bar)


def run_in_rounds(
    tester: Tester, jobs: list[Job], correction: str, alpha: float, bar: Progress
) -> list[Tally]:
    needed = multiplicity.resamples_needed(len(jobs), correction, alpha)
    cap = max(tester.options.calibration.n_resamples, needed)
    tallies: dict[int, Tally] = {}
    target, size = min(_FIRST_ROUND, cap), _TESTS_A_TASK
    while jobs:
        found = _distribute(tester, partial(_continue_test, target, cap), jobs, size, bar)
        tallies.update((job.place, tally) for job, tally in zip(jobs, found, strict=True))
        jobs = [
            replace(job, drawn=tally.drawn, exceeding=tally.exceeding)
            for job, tally in zip(jobs, found, strict=True)
            if not tally.note and tally.exceeding < _STOP_AFTER and tally.drawn < cap
        ]
        target, size = min(4 * target, cap), max(1, size // 8)
        if len(jobs) * target > max(2 * cap, 10**6):  # a few strong signals are resolved in full
            tested = {place: tally.pvalue for place, tally in tallies.items() if not tally.note}
            corrected = multiplicity.correct(np.array(list(tested.values())), correction, alpha)
            rejected = {place for place, p in zip(tested, corrected, strict=True) if p <= alpha / 2}
            jobs = [job for job in jobs if job.place not in rejected]
        bar.total += len(jobs)
    return list(tallies.values())


def _distribute(
    tester: Tester, step: Callable[..., Tally], jobs: list[Job], size: int, bar: Progress
) -> list[Tally]:
    size = min(size, -(-len(jobs) // 8))
    tasks, tallies = [(step, jobs[first : first + size]) for first in range(0, len(jobs), size)], []
    for found in run_tasks(tester.run, tasks, tester.options.n_jobs):
        tallies += found
        bar.advance(len(found))
    return tallies


def _continue_test(
    target: int, cap: int, options: Options, job: Job, plan: Plan, statistic: Statistic
) -> Tally:
    rng = stream(options.settings.seed, "screen", job.place, job.drawn)
    observed, drawn, exceeding = engine.observe(statistic), job.drawn, job.exceeding
    while drawn < target and exceeding < _STOP_AFTER:
        count, left = min(target - drawn, 10**5), _STOP_AFTER - exceeding
        null = engine.resample(statistic, plan.scheme, rng, count, observed[0], left)[:, 0]
        drawn += len(null)
        exceeding += int(engine.reaches(null, observed[0], statistic).sum())
    if drawn == cap or exceeding == _STOP_AFTER:
        pvalue = nulls.counted(exceeding, drawn, _STOP_AFTER).value
    else:
        pvalue = _STOP_AFTER / min(drawn + _STOP_AFTER - exceeding, cap + 1)
    return Tally(float(statistic.reported(observed)), pvalue, len(plan.x), drawn, exceeding)


def _whole_test(max_t: bool, options: Options, job: Job, plan: Plan, statistic: Statistic) -> Tally:
    rng = stream(options.settings.seed, "screen", 0 if max_t else job.place)
    outcome = engine.run(statistic, plan.scheme, options.calibration, plan.free, rng, False)
    scores = np.append(outcome.observed[0], outcome.null[:, 0])
    if not statistic.is_evidence:  # observed and null values are scaled alike, so it stays exact
        scores = (scores - scores.mean()) / max(scores.std(), 1e3 * statistic.rounding)
    value, drawn = float(statistic.reported(outcome.observed)), len(outcome.null)
    return Tally(value, outcome.pvalue.value, len(plan.x), drawn, scores=scores if max_t else None)
