"""A few numbers that tell data sets apart, and survive another machine's rounding."""

import zlib
from typing import Any

import numpy as np
import pandas as pd

from ..inputs.seeds import fixed_stream
from .null_data import Data

_ROUNDING = 1e-11


def sketch(data: Data) -> list[float]:
    """For each array, a sum with a random weight on every cell, and the size of its terms."""
    found = [float(zlib.crc32(" ".join(sorted(data.options)).encode())), 0.0]
    for item in data.x, data.y, *(data.options[name] for name in sorted(data.options)):
        values = np.nan_to_num(_numbers(item), nan=0.577, posinf=1e9, neginf=-1e9)
        weights = fixed_stream("sketch").uniform(1, 2, len(values))
        with np.errstate(over="ignore", invalid="ignore"):
            found += [float(weights @ values), float(weights @ np.abs(values))]
    return np.nan_to_num(found).tolist()  # a sum that overflows could be neither stored nor matched


def same_sketch(a: list[float], b: list[float]) -> bool:
    if len(a) != len(b):
        return False
    allowed = _ROUNDING * np.repeat(a[1::2], 2)
    return bool((np.abs(np.subtract(a, b)) <= allowed).all())


def _numbers(item: Any) -> np.ndarray:
    cells = np.asarray(pd.DataFrame(item) if isinstance(item, dict) else item).ravel()
    if cells.dtype.kind in "biuf":
        return cells.astype(float)
    return np.array([_number(cell) for cell in cells])


def _number(cell: Any) -> float:
    if isinstance(cell, int | float | np.number):
        return float(cell)
    text = type(cell).__name__ if " at 0x" in str(cell) else str(cell)  # an address would change
    return zlib.crc32(text.encode()) / 2**32
