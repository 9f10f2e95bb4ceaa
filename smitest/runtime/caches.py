"""Keep the results of pure functions between calls, within one bound on memory.

They are tables that depend on a size and never on data, so they change a call's time alone.
"""

import functools
import threading
from collections import OrderedDict
from collections.abc import Callable, Hashable
from typing import Any, TypeVar

import numpy as np

Function = TypeVar("Function", bound=Callable[..., Any])
MOST_BYTES = 2**25
_ENTRY_BYTES = 2**10  # beside its arrays
_kept: OrderedDict[Hashable, tuple[Any, int]] = OrderedDict()
_total = 0
_lock = threading.Lock()


def memoised(function: Function) -> Function:
    """Callers must not write to what it returns. The least recently used result goes first."""

    @functools.wraps(function)
    def remembered(*args: Hashable) -> Any:
        key = function, *args
        try:
            _kept.move_to_end(key)
            return _kept[key][0]
        except KeyError:
            result = function(*args)
        _keep(key, result)
        return result

    return remembered  # type: ignore[return-value]


def _keep(key: Hashable, result: Any) -> None:
    global _total
    size = _ENTRY_BYTES + _array_bytes((key, result), set())
    # Never waiting for the lock is what makes this safe in a child forked while it was held.
    if size <= MOST_BYTES and _lock.acquire(blocking=False):
        _total += size - _kept.pop(key, (None, 0))[1]
        _kept[key] = result, size
        while _total > MOST_BYTES:
            _total -= _kept.popitem(last=False)[1][1]
        _lock.release()


def _array_bytes(thing: Any, seen: set[int]) -> int:
    if id(thing) in seen or callable(thing):
        return 0
    seen.add(id(thing))
    if isinstance(thing, np.ndarray):
        return thing.nbytes if thing.base is None else _array_bytes(thing.base, seen)
    if isinstance(thing, tuple | list):
        return sum(_array_bytes(part, seen) for part in thing)
    parts = thing if isinstance(thing, dict) else getattr(thing, "__dict__", {})
    return sum(_array_bytes(part, seen) for part in parts.values())


class lazy:
    """A property that is worked out once. Unlike `functools.cached_property` before Python 3.12,
    it holds no lock, which all instances would wait for and a forked child could never take."""

    def __init__(self, function: Callable[[Any], Any]) -> None:
        self._function, self.__doc__ = function, function.__doc__

    def __get__(self, instance: Any, owner: type | None = None) -> Any:
        if instance is None:
            return self
        return vars(instance).setdefault(self._function.__name__, self._function(instance))
