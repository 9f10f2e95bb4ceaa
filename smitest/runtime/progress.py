"""A progress bar that appears only once a run has proved long."""

import threading
from contextlib import AbstractContextManager, nullcontext
from typing import Any

from tqdm import tqdm

DELAY = 2.0  # seconds


class _Bar(tqdm):
    monitor_interval = 0  # no watcher thread to outlive the call


_Bar.set_lock(threading.RLock())  # tqdm's own lock would fix multiprocessing's start method


class _NoBar:
    """tqdm takes as long to set up as a tenth of a small test, even when it is off."""

    total = 0

    def update(self, count: int) -> None:
        pass


def progress_bar(total: int, unit: str, show: bool) -> AbstractContextManager[Any]:
    return _Bar(total=total, unit=unit, delay=DELAY, leave=False) if show else nullcontext(_NoBar())
