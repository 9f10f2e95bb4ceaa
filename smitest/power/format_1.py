"""Read the checkpoints of version 0.1.0, whose trial files mean nothing without study.json."""

import hashlib
import re
from collections.abc import Iterable
from pathlib import Path
from typing import Any

import numpy as np

from ..inputs.tables import read_table
from .files import read_json
from .ledger import BUILT_NULL, EFFECT, Cell, Ledger, Place, Record, Version, name_cells
from .null_data import Data

PACKAGE = "0.1.0"
_NAME = re.compile(r"cell-(\d+)-trials-(\d+)-(\d+)\.json")


def is_trial_file(path: Path) -> bool:
    return bool(_NAME.fullmatch(path.name))


def described_cells(description: dict[str, Any]) -> dict[str, Cell]:
    """A function among the parameters was stored with a digest of its code, which is dropped."""

    def bare(value: Any) -> Any:
        return re.sub(r" [0-9a-f]{16}\b", "", value) if isinstance(value, str) else value

    return name_cells({k: bare(v) for k, v in cell.items()} for cell in description["cells"])


def read_trials(folder: Path, cells: dict[str, Cell], tests: Iterable[str]) -> Ledger:
    """A file that is damaged or short is passed over."""
    keys = list(cells)
    versions = [Version(test, 0, PACKAGE) for test in tests]
    ledger = Ledger(dict(cells), records={version: {} for version in versions})
    for match in filter(None, (_NAME.fullmatch(path.name) for path in folder.iterdir())):
        cell, first, stop = map(int, match.groups())
        try:
            rows = np.array(read_json(folder / match[0]), float)
        except (TypeError, ValueError):
            continue
        if rows.shape != (stop - first, len(versions), 3) or cell >= len(keys):
            continue
        for trial, row in enumerate(rows.tolist(), first):
            for version, (pvalue, seconds, null) in zip(versions, row, strict=True):
                ledger.records[version][Place(keys[cell], EFFECT, trial)] = Record(pvalue, seconds)
                ledger.records[version][Place(keys[cell], BUILT_NULL, trial)] = Record(null)
    return ledger


def digest(data: Data) -> str:
    """Of a cell's first data set, if it has no options. It misses a change in the order of rows."""
    sums = [np.nansum(np.abs(read_table(side, "draw").values), axis=0) for side in data[:2]]
    text = " ".join(f"{total:.6g}" for side in sums for total in side) + "()"
    return hashlib.sha256(text.encode()).hexdigest()[:16]
