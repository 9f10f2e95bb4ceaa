"""Evaluate a statistic on a scheme's resamples, a batch at a time."""

import numpy as np
from numpy.typing import NDArray

from ..runtime.progress import progress_bar
from ..runtime.threads import thread_count, thread_limit
from .schemes import Scheme
from .statistic import Scores, Statistic

_BATCH_NANOSECONDS = 1e8  # so that Ctrl-C is answered promptly
_BATCH_CELLS = 2**20  # rows times resamples, to bound the memory
_BATCH_RESAMPLES = 2048  # a thread's; more would leave the cache
_LAUNCH_NANOSECONDS = 1e6  # what waking other threads can cost, above all on a busy machine


def observe(statistic: Statistic) -> Scores:
    with thread_limit(_threads_for(statistic, 1)):
        return _finite(statistic.observe())


def evaluate(statistic: Statistic, orders: NDArray) -> Scores:
    with thread_limit(_threads_for(statistic, len(orders))):
        return _finite(statistic.evaluate(orders))


def resample(
    statistic: Statistic,
    scheme: Scheme,
    rng: np.random.Generator,
    count: int,
    observed: float = np.inf,
    stop_after: int | None = None,
    progress: bool = False,
) -> Scores:
    """Evaluate `count` resamples, or those up to the `stop_after`-th that reaches `observed`."""
    threads = thread_count()
    cells = max(statistic.nobs, statistic.cells)
    limits = _BATCH_NANOSECONDS / statistic.cost, _BATCH_CELLS / threads / cells
    abreast = statistic.abreast
    most = threads * abreast * max(1, int(min(*limits, _BATCH_RESAMPLES)) // abreast)
    batches, done, left = [], 0, stop_after or count + 1
    with progress_bar(count, "resample", progress and count > most) as bar:
        while done < count and left > 0:
            # Never much more than stopping would need, nor too few to repay a launch.
            useful = max(left, done // 2, int(_LAUNCH_NANOSECONDS / statistic.cost))
            size = min(most, count - done, useful + -useful % abreast)
            with thread_limit(_threads_for(statistic, size)):
                batch = _finite(statistic.evaluate(scheme.draw(rng, size)))
            if stop_after:
                hits = np.flatnonzero(statistic.reaches(batch.tested, observed))
                batch = batch[: hits[left - 1] + 1] if len(hits) >= left else batch
                left -= len(hits)
            batches.append(batch)
            done += len(batch)
            bar.update(len(batch))
    return Scores.join(batches)


def _threads_for(statistic: Statistic, size: int) -> int | None:
    return 1 if size <= statistic.abreast or size * statistic.cost < _LAUNCH_NANOSECONDS else None


def _finite(scores: Scores) -> Scores:
    if not np.isfinite(scores.tested).all():
        raise FloatingPointError("The test statistic is not finite, so no p-value can be given.")
    return scores
