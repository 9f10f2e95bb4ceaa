"""Let the tests of one task share the work that depends only on what they have in common."""

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from functools import wraps
from typing import Any, TypeVar

import numpy as np

_Result = TypeVar("_Result")
_MOST_CELLS = 2**14  # of the arrays whose results are kept
_kept: ContextVar[dict[Any, Any] | None] = ContextVar("kept", default=None)


@contextmanager
def sharing() -> Iterator[None]:
    """Inside, `shared` functions remember their results. Nothing is kept afterwards."""
    token = _kept.set({})
    try:
        yield
    finally:
        _kept.reset(token)


def shared(function: Callable[[np.ndarray], _Result]) -> Callable[[np.ndarray], _Result]:
    """For a function of one array, whose result no caller changes."""

    @wraps(function)
    def remembering(values: np.ndarray) -> _Result:
        if (kept := _kept.get()) is None:
            return function(values)
        known, key = kept.setdefault(function, {}), (values.shape, values.tobytes())
        if key not in known:
            if len(known) * values.size > _MOST_CELLS:
                known.clear()
            known[key] = function(values)
        return known[key]

    return remembering
