"""Keep a study's finished trials in a folder, so that it can resume after a kill.

The format is described in the manual's page on power studies.
"""

import hashlib
import inspect
import json
import os
from collections.abc import Mapping
from functools import partial
from pathlib import Path
from typing import Any

import numpy as np

from ..inputs.tables import read_table
from .trials import Trials

FORMAT = 1
_SETTINGS = "study.json"


class Checkpoint:
    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self._folder = Path(folder)
        self.settings = self._read(_SETTINGS)
        if self.settings is None:
            if any(path.suffix != ".part" for path in self._folder.glob("*")):
                raise ValueError(
                    f"{folder} holds other files and no {_SETTINGS}; use a new folder."
                )
        elif (found := self.settings.get("format")) != FORMAT:
            raise ValueError(
                f"{folder} has checkpoint format {found}; this version reads {FORMAT}."
            )

    def claim(self, trials: Trials, cells: list[dict[str, Any]], n_trials: int) -> None:
        """Start the folder, or refuse one from a different study."""
        settings = {
            "format": FORMAT,
            "seed": trials.seed,
            "alpha": trials.alpha,
            "n_resamples": trials.n_resamples,
            "n_trials": n_trials,
            "tests": [[name, _identity(test)] for name, test in trials.tests.items()],
            "cells": [{name: _plain(value) for name, value in cell.items()} for cell in cells],
            "draw": [_fingerprint(trials, cell) for cell in cells],
        }
        if self.settings is None:
            self._folder.mkdir(parents=True, exist_ok=True)
            self._write(_SETTINGS, settings)
        elif changed := [name for name in settings if settings[name] != self.settings.get(name)]:
            raise ValueError(
                f"{self._folder} is the checkpoint of a study with different settings: "
                f"{', '.join(changed)}. Repeat those, or use a new folder."
                + " (draw must take all its randomness from rng.)"
                * (changed == ["draw"])
            )

    def load(self, cell: int, trials: range) -> Any:
        return self._read(self._name(cell, trials))

    def save(self, cell: int, trials: range, records: Any) -> None:
        self._write(self._name(cell, trials), records)

    @staticmethod
    def _name(cell: int, trials: range) -> str:
        return f"cell-{cell}-trials-{trials.start}-{trials.stop}.json"

    def _read(self, name: str) -> Any:
        try:
            return json.loads((self._folder / name).read_bytes())
        except FileNotFoundError:
            return None
        except ValueError as error:
            raise ValueError(f"{self._folder / name} is damaged; delete it to redo it.") from error

    def _write(self, name: str, content: Any) -> None:
        """A file appears whole or not at all."""
        draft = self._folder / f"{name}.{os.getpid()}.part"
        with draft.open("w", encoding="utf-8") as file:
            json.dump(content, file)
            file.flush()
            os.fsync(file.fileno())
        draft.replace(self._folder / name)


def _plain(value: Any) -> Any:
    value = value.item() if isinstance(value, np.generic) else value
    return value if isinstance(value, str | int | float | None) else _identity(value)


def _identity(test: Any) -> str:
    """Text that changes when a function's code or bound settings do, and not between runs."""
    if isinstance(test, str | int | float | None | np.generic):
        return str(test)
    if isinstance(test, partial):
        return _identity([test.func, test.args, test.keywords])
    if isinstance(test, Mapping):
        return _identity(sorted(test.items(), key=lambda item: str(item[0])))
    if isinstance(test, list | tuple):
        return f"({', '.join(map(_identity, test))})"
    if not inspect.isfunction(test) or test.__module__.startswith("smitest."):
        return getattr(test, "__qualname__", type(test).__qualname__)
    bound = [*(test.__defaults__ or ()), *(cell.cell_contents for cell in test.__closure__ or ())]
    simple = [v for v in [*test.__code__.co_consts, *bound] if isinstance(v, str | int | float)]
    return f"{test.__qualname__} {_digest(repr((test.__code__.co_names, simple)).encode())}"


def _fingerprint(trials: Trials, cell: dict[str, Any]) -> str:
    """A draw is known by its first data set, to six digits so that any machine agrees."""
    x, y, options = trials.data(cell, 0)
    sums = [np.nansum(np.abs(read_table(side, "draw").values), axis=0) for side in (x, y)]
    text = " ".join(f"{total:.6g}" for side in sums for total in side) + _identity(options)
    return _digest(text.encode())


def _digest(content: bytes) -> str:
    return hashlib.sha256(content).hexdigest()[:16]
