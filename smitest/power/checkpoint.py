"""Keep a study's finished trials in a folder, in files that are never changed.

The format is described in the manual's page on power studies.
"""

import math
import os
import threading
import time
import uuid
from collections.abc import Callable
from pathlib import Path
from typing import Any

from . import format_1
from .files import read_json, write_json
from .ledger import Cell, Ledger, Place, Record, Terms, Version, plain_cell

FORMAT = 2
_STUDY, _TRIALS = "study.json", "trials-*.json"
_starting = threading.Lock()  # so that threads that start one folder agree on its seed


class Checkpoint:
    """`terms` is None for a new folder. `described` is the study.json of format 1, if any."""

    terms: Terms | None

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        self.folder, self._call = Path(folder), time.time_ns()
        self._open()

    def start(self, terms: Terms, any_seed: bool) -> Terms:
        """Start the folder, or refuse one with other terms. Returns those that hold."""
        with _starting:
            if self.terms is None:
                self._open()
            if self.terms and any_seed:
                terms = terms._replace(seed=self.terms.seed)
            stored = self.terms or terms
            if changed := [n for n in Terms._fields if getattr(terms, n) != getattr(stored, n)]:
                raise self.refusal(", ".join(f"{n} was {getattr(stored, n)}" for n in changed))
            if not self._intact:
                self.folder.mkdir(parents=True, exist_ok=True)
                if (damaged := self.folder / _STUDY).exists():
                    damaged.replace(self.folder / f"study-{self._call}.damaged")
                write_json(self.folder / _STUDY, {"format": FORMAT, **terms._asdict()})
        self.terms = terms
        return terms

    def refusal(self, cause: str) -> ValueError:
        return ValueError(
            f"{self.folder} is the checkpoint of a study with different settings: {cause}. Repeat "
            "those, or use a new folder. power.load reads what is stored."
        )

    def read(self, wanted: Callable[[Ledger], bool] = lambda part: True) -> Ledger:
        """`wanted` chooses among the files of format 2."""
        ledger = Ledger()
        if self.described:
            tests = [name for name, _ in self.described["tests"]]
            cells = format_1.described_cells(self.described)
            ledger = format_1.read_trials(self.folder, cells, tests)
        for _, terms, part in self._parts:
            if terms == self.terms and wanted(part):
                ledger.add(part)
        return ledger

    def save(self, key: str, cell: Cell, position: int, part: Ledger) -> None:
        """`part` holds trials of one cell, which has that position in the call's grid."""
        assert self.terms
        parameters = plain_cell(cell)
        as_text = {name: str(value) for name, value in parameters.items() if _non_finite(value)}
        content = {
            "format": FORMAT,
            "terms": self.terms._asdict(),
            "order": [self._call, position],
            "key": key,
            "cell": parameters | as_text,
            "non_finite": list(as_text),
            "sketches": [[*place[1:], numbers] for place, numbers in part.sketches.items()],
            "tests": [
                {
                    **version._asdict(),
                    "trials": [[*at[1:], *map(_or_null, r)] for at, r in rows.items()],
                }
                for version, rows in part.records.items()
            ],
        }
        write_json(self.folder / _TRIALS.replace("*", uuid.uuid4().hex), content)

    def _open(self) -> None:
        study = read_json(self.folder / _STUDY)
        study = study if isinstance(study, dict) else {}
        if (found := study.get("format", FORMAT)) not in (1, FORMAT):
            raise ValueError(
                f"{self.folder} has checkpoint format {found}; this version reads up to {FORMAT}."
            )
        parts = filter(None, map(_read_part, self.folder.glob(_TRIALS)))
        self._parts = sorted(parts, key=lambda part: part[0])
        needed = {*Terms._fields, *(("tests", "cells", "draw") if found == 1 else ())}
        self._intact = needed <= study.keys()
        self.described = study if self._intact and found == 1 else None
        self.terms = self._parts[0][1] if self._parts else None
        if self._intact:
            self.terms = Terms(*(study[name] for name in Terms._fields))
        paths = [p for p in self.folder.glob("[!.]*") if p.suffix not in (".part", ".damaged")]
        #: Whether there are trials of format 1 that nothing describes.
        self.orphans = not self.described and any(map(format_1.is_trial_file, paths))
        if not (self.terms or self.orphans) and any(path.name != _STUDY for path in paths):
            raise ValueError(f"{self.folder} holds other files and no study; use a new folder.")


def _read_part(path: Path) -> tuple[tuple[int, int], Terms, Ledger] | None:
    """None for a damaged file, whose trials will be run again."""
    try:
        content = read_json(path)
        key, (call, position) = content["key"], content["order"]
        cell = dict(content["cell"])
        cell |= {name: float(cell[name]) for name in content.get("non_finite", ())}
        part = Ledger({key: cell})
        part.sketches = {Place(key, role, trial): row for role, trial, row in content["sketches"]}
        for test in content["tests"]:
            part.records[Version(*(test[name] for name in Version._fields))] = {
                Place(key, role, trial): Record(_float(p), _float(seconds), _float(value), error)
                for role, trial, p, seconds, value, error in test["trials"]
            }
        return (call, position), Terms(**content["terms"]), part
    except (KeyError, TypeError, ValueError):
        return None


def _non_finite(value: Any) -> bool:
    """JSON has no number for an infinity or NaN."""
    return isinstance(value, float) and not math.isfinite(value)


def _or_null(value: Any) -> Any:
    return None if _non_finite(value) else value


def _float(value: float | None) -> float:
    return math.nan if value is None else float(value)
