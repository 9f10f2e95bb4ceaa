"""A progress bar that appears only once a run has proved long."""

import threading

from tqdm import tqdm

DELAY = 2.0  # seconds


class _Bar(tqdm):
    monitor_interval = 0  # no watcher thread to outlive the call


_Bar.set_lock(threading.RLock())  # tqdm's own lock would fix multiprocessing's start method


def progress_bar(total: int, unit: str, show: bool) -> tqdm:
    return _Bar(total=total, unit=unit, delay=DELAY, leave=False, disable=not show)
