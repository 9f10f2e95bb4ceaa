"""A progress bar that appears only once a run has proved long."""

import time
from typing import Any, Self

DELAY = 2.0  # seconds


class Progress:
    def __init__(self, total: int, unit: str, show: bool) -> None:
        self.total, self._unit, self._show = total, unit, show
        self._done, self._began = 0, time.monotonic()
        self._bar: Any = None

    def advance(self, count: int) -> None:
        self._done += count
        if self._bar is not None:
            self._bar.total = self.total
            self._bar.update(count)
        elif self._show and self._done < self.total and time.monotonic() - self._began > DELAY:
            from tqdm import tqdm

            self._bar = tqdm(total=self.total, initial=self._done, unit=self._unit, leave=False)

    def __enter__(self) -> Self:
        return self

    def __exit__(self, *exception: object) -> None:
        if self._bar is not None:
            self._bar.close()
