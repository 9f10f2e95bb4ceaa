"""The record of every trial, kept apart by version of the test, and the result that it gives."""

import json
import math
from collections.abc import Iterable, Mapping
from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
import pandas as pd

from ..inputs.checks import check_between, check_count
from ..inputs.seeds import RandomSource, resolve_seed
from ..results.power_result import PowerResult

#: What a data set is drawn under.
EFFECT, GIVEN_NULL, BUILT_NULL = "effect", "given null", "built null"
Cell = dict[str, Any]  # `nobs`, and the other parameters of a draw
_MOST_NOTES = 5


class NoTrialError(ValueError):
    """Every trial failed, or none was run."""


class Terms(NamedTuple):
    """What all of a study's trials share."""

    seed: int
    alpha: float
    n_resamples: int

    @classmethod
    def checked(cls, rng: RandomSource, alpha: float, n_resamples: int) -> "Terms":
        return cls(
            resolve_seed(rng),
            check_between("alpha", alpha),
            check_count("n_resamples", n_resamples),
        )


class Place(NamedTuple):
    """Names one data set."""

    cell: str
    role: str
    trial: int


class Record(NamedTuple):
    """With no p-value and no error, there was no such data set to test."""

    pvalue: float = math.nan
    seconds: float = math.nan
    statistic: float = math.nan
    error: str = ""


class Version(NamedTuple):
    """A test as it behaved from the call at `began`, in nanoseconds since 1970."""

    test: str
    began: int
    package: str


@dataclass
class Ledger:
    """`sketches` holds a few numbers that identify each data set. Versions are oldest first."""

    cells: dict[str, Cell] = field(default_factory=dict)
    sketches: dict[Place, list[float]] = field(default_factory=dict)
    records: dict[Version, dict[Place, Record]] = field(default_factory=dict)

    def add(self, other: "Ledger") -> None:
        self.cells.update(other.cells)
        self.sketches.update(other.sketches)
        for version, records in other.records.items():
            self.records[version] = self.records.pop(version, {})
            self.records[version].update(records)

    def versions(self, test: str) -> list[Version]:
        return [version for version in self.records if version.test == test]

    def result(
        self,
        terms: Terms,
        cells: Mapping[str, Cell],
        tests: Mapping[str, Version],
        trials: range,
        null_role: str,
        notes: Iterable[str] = (),
    ) -> PowerResult:
        """A row for each cell and test that has any trial."""
        keys = []
        effects = []
        nulls = []
        errors = dict[tuple[str, str], str]()
        for key, cell in cells.items():
            for name, version in tests.items():
                records = self.records.get(version, {})
                effect, null = (
                    [records.get(Place(key, role, trial), Record()) for trial in trials]
                    for role in (EFFECT, null_role)
                )
                if all(math.isnan(r.pvalue) and not r.error for r in effect):
                    continue
                keys.append({"test": name, **cell})
                effects.append(effect)
                nulls.append(null)
                for trial, record in (
                    *zip(trials, effect, strict=True),
                    *zip(trials, null, strict=True),
                ):
                    if record.error:
                        where = ", ".join(f"{k}={v}" for k, v in plain_cell(cell).items())
                        note = f"{name} failed, first in trial {trial} of {where}: {record.error}"
                        errors.setdefault((name, record.error.partition(":")[0]), note)
        if not any(not math.isnan(record.pvalue) for row in effects for record in row):
            raise NoTrialError(f"No trial has given a p-value. {next(iter(errors.values()), '')}")

        def table(rows: list[list[Record]], name: str) -> np.ndarray:
            return np.array([[getattr(record, name) for record in row] for row in rows])

        return PowerResult(
            pvalues=table(effects, "pvalue"),
            null_pvalues=table(nulls, "pvalue"),
            n_failed=np.array([sum(bool(record.error) for record in row) for row in effects]),
            alpha=terms.alpha,
            seed=terms.seed,
            notes=(*notes, *list(errors.values())[:_MOST_NOTES]),
            version=" and ".join(sorted({version.package for version in tests.values()})),
            _keys=pd.DataFrame(keys),
            _seconds=pd.DataFrame(table(effects, "seconds")).median(axis=1).to_numpy(),
        )


def name_cells(cells: Iterable[Cell]) -> dict[str, Cell]:
    """Each under a key that is the same in every run. Cells that read alike are numbered."""
    named: dict[str, Cell] = {}
    for cell in cells:
        values = {k: float(v) if isinstance(v, int) else v for k, v in plain_cell(cell).items()}
        key = json.dumps(values, sort_keys=True)
        while key in named:
            key += "'"
        named[key] = cell
    return named


def plain_cell(cell: Cell) -> Cell:
    return {name: _plain(value) for name, value in cell.items()}


def _plain(value: Any) -> str | int | float | None:
    value = value.item() if isinstance(value, np.generic) else value
    if isinstance(value, str | int | float | None):
        return value
    if isinstance(value, list | tuple):
        return f"({', '.join(str(_plain(item)) for item in value)})"
    return getattr(value, "__qualname__", type(value).__qualname__)
