"""The one engine: evaluate a statistic on a scheme's orders, and read a p-value from the null."""

from contextlib import AbstractContextManager
from dataclasses import dataclass
from functools import partial

import numpy as np
from numpy.typing import NDArray

from ..kernels.launch import thread_count, thread_limit
from ..progress import Progress
from . import nulls
from .nulls import Law, PValue
from .schemes import Scheme
from .statistic import Statistic

_BATCH_NANOSECONDS = 1e8  # so that Ctrl-C is answered promptly
_BATCH_CELLS = 2**20
_GAMMA_RESAMPLES = 159


@dataclass(frozen=True)
class Calibration:
    """How to turn a statistic into a p-value."""

    method: str = "permutation"
    n_resamples: int = 999
    stop_after: int | None = None


@dataclass(frozen=True)
class Outcome:
    """`observed` is a row of `Statistic.evaluate`, and `null` has one for each resample."""

    observed: NDArray
    null: NDArray
    pvalue: PValue
    law: Law | None = None


def run(
    statistic: Statistic,
    scheme: Scheme,
    calibration: Calibration,
    free: bool,
    rng: np.random.Generator,
    progress: bool,
) -> Outcome:
    """`free` says that the scheme allows every order, as a closed-form law requires.

    A gamma null that needs resamples counts them too, and turns to its law only beyond them all.
    """
    observed, gamma = observe(statistic), calibration.method == "gamma"
    law = statistic.law() if gamma and free else None
    if law is not None and not law.needs_counting:
        pvalue = PValue(float(law.tail(observed[0])))
        return Outcome(observed, np.empty((0, len(observed))), pvalue, law)
    count, stop_after = calibration.n_resamples, calibration.stop_after
    if gamma and free and count * statistic.cost > _BATCH_NANOSECONDS / 4:
        count = min(count, _GAMMA_RESAMPLES)
    null = resample(statistic, scheme, rng, count, observed[0], stop_after, progress)
    exceeding = int(reaches(null[:, 0], observed[0], statistic).sum())
    pvalue = nulls.counted(exceeding, len(null), stop_after)
    if gamma and exceeding == 0:
        fitted = partial(nulls.fitted_tail, null=null[:, 0], is_evidence=statistic.is_evidence)
        tail = float((law.tail if law else fitted)(observed[0]))
        pvalue = PValue(tail) if tail < pvalue.value else pvalue
    return Outcome(observed, null, pvalue)


def observe(statistic: Statistic) -> NDArray:
    """The observed value is that of the identity order, through the same code as any other."""
    with _threads_for(statistic, 1):
        return _finite(statistic.evaluate(statistic.identity()))[0]


def resample(
    statistic: Statistic,
    scheme: Scheme,
    rng: np.random.Generator,
    count: int,
    observed: float = np.inf,
    stop_after: int | None = None,
    progress: bool = False,
) -> NDArray:
    """Evaluate `count` orders, or those up to the `stop_after`-th that reaches `observed`."""
    threads = thread_count()
    most = min(_BATCH_NANOSECONDS / statistic.cost, _BATCH_CELLS / threads / statistic.nobs, 2048)
    batches, done, left = [], 0, stop_after or count + 1
    with Progress(count, "resample", progress) as bar:
        while done < count and left > 0:
            size = threads * max(1, int(most))
            if stop_after:
                # Never much more than stopping would need, nor too few to repay a launch.
                size = min(size, max(left, done // 2, int(1e6 / statistic.cost)))
            size = min(size, count - done)
            with _threads_for(statistic, size):
                batch = _finite(statistic.evaluate(scheme.draw(rng, size)))
            if stop_after:
                hits = np.flatnonzero(reaches(batch[:, 0], observed, statistic))
                batch = batch[: hits[left - 1] + 1] if len(hits) >= left else batch
                left -= len(hits)
            batches.append(batch)
            done += len(batch)
            bar.advance(len(batch))
    return np.concatenate(batches)


def reaches(null: NDArray, observed: NDArray | float, statistic: Statistic) -> NDArray:
    """Whether null values are at least the observed one, up to rounding."""
    return null >= observed - statistic.rounding * (1 + np.abs(observed))


def adjusted_pvalues(outcome: Outcome, statistic: Statistic, columns: slice) -> NDArray:
    """Max-T p-values for a family of parts of the statistic, none below the overall p-value."""
    if outcome.law is not None:  # components of pooled evidence are already weighted as -log p
        return np.maximum(outcome.law.tail(outcome.observed[columns]), outcome.pvalue.value)
    largest = outcome.null[:, columns].max(axis=1)
    counts = reaches(largest[:, None], outcome.observed[columns], statistic).sum(axis=0)
    return np.maximum((1 + counts) / (1 + len(largest)), outcome.pvalue.value)


def _threads_for(statistic: Statistic, size: int) -> AbstractContextManager[None]:
    """Waking other threads can cost more than a millisecond's work, above all on a busy machine."""
    return thread_limit(1 if size * statistic.cost < 1e6 else None)


def _finite(values: NDArray) -> NDArray:
    if not np.isfinite(values).all():
        raise FloatingPointError("The test statistic is not finite, so no p-value can be given.")
    return values
