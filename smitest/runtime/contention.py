"""Use fewer threads while other processes keep some cores busy.

A parallel loop ends with its slowest thread, and one that has lost its core stalls the others for
milliseconds. That shows as threads being preempted, and getting less processor time than they asked.
"""

import sys
import time
from typing import NamedTuple

_WINDOW = 0.008  # seconds of parallel loops that are judged together: a few ticks of the scheduler
_SHORTFALL = 0.35  # of a core
_FIRST_PAUSE, _LONGEST_PAUSE = 0.03, 2.0  # seconds before all threads are tried again


class Usage(NamedTuple):
    clock: float
    processor: float
    preemptions: int


def usage() -> Usage:
    if sys.platform == "win32":  # which does not count preemptions
        return Usage(time.perf_counter(), 0.0, 0)
    import resource

    used = resource.getrusage(resource.RUSAGE_SELF)
    return Usage(time.perf_counter(), used.ru_utime + used.ru_stime, used.ru_nivcsw)


class Contention:
    def __init__(self) -> None:
        self._free, self._until, self._pause = 1, 0.0, _FIRST_PAUSE
        self._seen = Usage(0.0, 0.0, 0)

    def allowed(self, threads: int) -> int:
        return min(threads, self._free) if time.perf_counter() < self._until else threads

    def record(self, before: Usage, after: Usage, threads: int) -> None:
        """Of one parallel loop."""
        clock, processor, preemptions = (
            s + b - a for s, a, b in zip(self._seen, before, after, strict=True)
        )
        self._seen = Usage(clock, processor, int(preemptions))
        if clock < _WINDOW:
            return
        self._seen, cores = Usage(0.0, 0.0, 0), processor / clock
        if preemptions and cores < threads - _SHORTFALL:
            self._free = max(int(cores + _SHORTFALL), 1)
            self._until = after.clock + self._pause
            self._pause = min(4 * self._pause, _LONGEST_PAUSE)
        else:
            self._pause = max(self._pause / 2, _FIRST_PAUSE)


CONTENTION = Contention()
