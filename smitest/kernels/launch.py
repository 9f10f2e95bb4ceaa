"""Compile kernels lazily, cache them on disk, and run their shares in a ``prange``."""

import gc
import pickle
import types
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numpy as np
from numpy.typing import NDArray

from ..runtime.contention import CONTENTION, usage
from ..runtime.threads import numba_pool, thread_count
from .lanes import pointer

_ARRAY = np.ndarray
_njit: Any = numba.njit  # its annotations lack the options that leave out wrappers


def _callee(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    return _njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)


#: A loop that allocates nothing, so that passing arrays to it costs no reference counting.
routine = _callee(_nrt=False)
#: A step that makes an array.
allocating = _callee()
#: A few lines of a hot loop.
inline = _callee(_nrt=False, forceinline=True)


@inline
def share_of(worker: int, workers: int, count: int) -> range:
    """A run of items, so that no two workers write to one line of the cache."""
    return range(worker * count // workers, (worker + 1) * count // workers)


@routine
def clear(array: NDArray) -> None:
    """Compiles far faster than ``array.fill(0)``."""
    for i in range(array.size):
        pointer(array)[i] = 0


class kernel:
    """Decorate ``function(worker, workers, *arrays)``, which does one worker's share of a job.

    Callers give only the arrays. A kernel writes one value for each item and sums nothing across
    items, so its output does not depend on the number of workers.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self._function, self._name, self.__doc__ = function, function.__name__, function.__doc__
        self.compiled: dict[Any, Any] = {}

    def __call__(self, *args: Any) -> None:
        workers = CONTENTION.allowed(thread_count())
        share = self._compile(args)
        if workers == 1:  # needs no thread pool, so it is safe in any process
            return share(0, 1, *args)
        finished = np.zeros(workers, bool)
        with numba_pool(workers), suppress(SystemError):  # how prange reports a worker's error
            launcher = _launcher(share)
            before = usage()
            launcher(share, finished, args)
            CONTENTION.record(before, usage(), workers)
        if not finished.all():  # allocation is all that can fail
            raise MemoryError(f"There is no memory left for {self._name}.")

    def alone(self, *args: Any) -> None:
        """On this thread, for a job too small to share."""
        self._compile(args)(0, 1, *args)

    def _compile(self, args: tuple[Any, ...]) -> Any:
        key = tuple(
            [(a.dtype, a.ndim, a.flags.carray) if type(a) is _ARRAY else type(a) for a in args]
        )
        if key not in self.compiled:
            kinds = numba.intp, numba.intp, *map(numba.typeof, args)
            self.compiled[key] = _compiled(self._function, self._name, kinds)
        return self.compiled[key]


def _all_shares(share: Any, finished: NDArray, args: tuple[Any, ...]) -> None:
    for worker in numba.prange(len(finished)):
        share(np.intp(worker), len(finished), *args)
        finished[worker] = True


@cache
def _launcher(share: Any) -> Any:
    """It takes the share as a first-class function. Called by name, it would be compiled twice."""
    (signature,) = share.nopython_signatures
    arrays = numba.types.Tuple(signature.args[2:])
    kinds = numba.types.FunctionType(signature), numba.boolean[::1], arrays
    compiled = share.get_compile_result(signature)
    # Else every launch looks the share up by type, and then its address by name, twice each.
    share.get_compile_result = lambda _: compiled
    compiled.library.get_pointer_to_function = cache(compiled.library.get_pointer_to_function)
    launcher = _compiled(_all_shares, f"{share.__name__}_parallel", kinds, parallel=True)
    return launcher.get_overload(kinds)


@contextmanager
def _collector_paused() -> Iterator[None]:
    """Python's search for cycles would take a tenth of the time of compilation."""
    running = gc.isenabled()
    gc.disable()
    try:
        yield
    finally:
        if running:
            gc.enable()


@_collector_paused()
def _compiled(function: Any, name: str, kinds: tuple[Any, ...], **options: Any) -> Any:
    """Numba's cache is keyed by name and watches one file, so the name holds a digest of them all."""
    if numba.config.DISABLE_JIT:  # type: ignore[attr-defined]
        raise RuntimeError(
            "smitest's kernels use SIMD instructions that have no Python form, so they cannot run "
            "with Numba's compiler off. Unset NUMBA_DISABLE_JIT, or set it to 0."
        )
    copy = types.FunctionType(function.__code__, function.__globals__)
    copy.__qualname__ = f"{name}_{_source_digest()}"
    dispatcher = _njit(error_model="numpy", nogil=True, **options)(copy)
    with suppress(RuntimeError):  # no folder is writable
        dispatcher.enable_caching()
    try:
        dispatcher.compile(kinds)
    except (EOFError, pickle.UnpicklingError):  # a cache file was cut short
        dispatcher.recompile()  # which empties the cache
        dispatcher.compile(kinds)
    dispatcher.disable_compile()
    return dispatcher


@cache
def _source_digest() -> str:
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in sources)):08x}"
