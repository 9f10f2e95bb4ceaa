"""Check single values, and refuse jobs that cannot fit in memory."""

import difflib
import math
import numbers
from collections.abc import Collection
from typing import Any

import numpy as np

from ..runtime.threads import usable_cores

MEMORY_LIMIT = 4 * 2**30  # bytes, for any one working set that a call adds to the user's data


def check_choice(name: str, value: Any, choices: Collection[str]) -> str:
    if isinstance(value, str) and value in choices:
        return value
    close = difflib.get_close_matches(str(value).lower(), choices, n=1)
    hint = f" Did you mean {close[0]!r}?" if close else ""
    raise ValueError(f"{name} must be one of {', '.join(map(repr, choices))}; got {value!r}.{hint}")


def check_count(name: str, value: Any, least: int = 1, most: int = 10**8) -> int:
    if not _is_number(value) or not math.isfinite(value) or value != int(value):
        raise TypeError(f"{name} must be a whole number; got {value!r}.")
    if not least <= value <= most:
        raise ValueError(f"{name} must be from {least:,} to {most:,}; got {int(value):,}.")
    return int(value)


def check_between(name: str, value: Any, low: float = 0.0, high: float = 1.0) -> float:
    if not _is_number(value):
        raise TypeError(f"{name} must be a number; got {value!r}.")
    if not low < value < high:
        raise ValueError(f"{name} must lie strictly between {low:g} and {high:g}; got {value!r}.")
    return float(value)


def check_flag(name: str, value: Any) -> bool:
    if not isinstance(value, bool | np.bool_):
        raise TypeError(f"{name} must be True or False; got {value!r}.")
    return bool(value)


def check_jobs(name: str, n_jobs: Any) -> int | None:
    """The number of cores that `n_jobs` asks for, or None for all. -2 is all but one."""
    if n_jobs is None:
        return None
    count = check_count(name, n_jobs, least=-(10**4))
    if count == 0:
        raise ValueError("n_jobs must not be 0; give a number of cores, or None for all of them.")
    return count if count > 0 else max(1, usable_cores() + 1 + count)


def check_memory(n_bytes: float, job: str, remedy: str) -> None:
    if n_bytes > MEMORY_LIMIT:
        raise ValueError(
            f"{job} needs {n_bytes / 2**30:,.1f} GB of memory, and the limit is "
            f"{MEMORY_LIMIT / 2**30:g} GB. {remedy}"
        )


def _is_number(value: Any) -> bool:
    return isinstance(value, numbers.Real) and not isinstance(value, bool)
