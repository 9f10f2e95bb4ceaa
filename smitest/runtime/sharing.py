"""Let the tests of one task share the work that depends only on what they have in common."""

from collections.abc import Callable, Hashable, Iterator, Sequence
from contextlib import contextmanager
from contextvars import ContextVar
from typing import Any, TypeVar

from numpy.typing import NDArray

_Result = TypeVar("_Result")
_kept: ContextVar[dict[Hashable, dict[Hashable, Any]] | None] = ContextVar("kept", default=None)


@contextmanager
def sharing() -> Iterator[None]:
    """Inside, `shared` remembers its results. Nothing is kept afterwards."""
    token = _kept.set({})
    try:
        yield
    finally:
        _kept.reset(token)


def shared(
    purpose: Hashable, work: Callable[[], _Result], inputs: Sequence[NDArray | None], most: int = 1
) -> _Result:
    """The result of `work`, which `inputs` determine and no caller changes. At `most` are kept."""
    if (kept := _kept.get()) is None:
        return work()
    known = kept.setdefault(purpose, {})
    key = tuple(None if values is None else (values.shape, values.tobytes()) for values in inputs)
    if key not in known:
        if len(known) >= most:
            known.clear()
        known[key] = work()
    return known[key]
