"""The one engine: evaluate a statistic on a scheme's orders, and read a p-value from the null."""

from contextlib import AbstractContextManager
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from ..kernels.launch import thread_count, thread_limit
from ..progress import Progress
from . import nulls
from .moments import Moments
from .nulls import PValue
from .schemes import Scheme
from .statistic import Statistic

_BATCH_NANOSECONDS = 1e8  # so that Ctrl-C is answered promptly
_BATCH_CELLS = 2**20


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
    moments: Moments | None = None


def run(
    statistic: Statistic,
    scheme: Scheme,
    calibration: Calibration,
    free: bool,
    rng: np.random.Generator,
    progress: bool,
) -> Outcome:
    """`free` says that the scheme allows every order, as closed-form moments require."""
    observed, gamma = observe(statistic), calibration.method == "gamma"
    if gamma and free and (moments := statistic.moments()) is not None:
        pvalue = nulls.closed_form(observed[0], moments)
        return Outcome(observed, np.empty((0, len(observed))), pvalue, moments)
    count, stop_after = calibration.n_resamples, calibration.stop_after
    if gamma and free:
        count = min(count, nulls.GAMMA_RESAMPLES)
    null = resample(statistic, scheme, rng, count, observed[0], stop_after, progress)
    exceeding = int(reaches(null[:, 0], observed[0], statistic).sum())
    if gamma and exceeding != stop_after:
        pvalue = nulls.anchored(observed[0], exceeding, null[:, 0], statistic.is_evidence, free)
    else:
        pvalue = nulls.counted(exceeding, len(null), stop_after)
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
            if (
                stop_after
            ):  # never much more than stopping would need, nor too few to repay a launch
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
