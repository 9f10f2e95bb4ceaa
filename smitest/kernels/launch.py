"""Compile kernels lazily, cache them on disk, and launch them safely from any thread or process."""

import os
import threading
import types
import zlib
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import numba
import numba.extending
import numpy as np
from numba.core import cgutils
from numpy.typing import NDArray
from threadpoolctl import ThreadpoolController

_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_pool_lock = threading.Lock()  # the workqueue layer aborts if two threads enter it
_forked = False  # GNU OpenMP kills a forked child that uses the parent's thread pool


class _SerialBlas:
    """Hold BLAS to one thread while any call is running.

    Its rounding varies with its thread count, and its idle threads spin against the kernels'.
    """

    def __init__(self) -> None:
        self.lock, self._users = threading.Lock(), 0
        self._libraries: Any = None

    def __enter__(self) -> None:
        with self.lock:
            if self._users == 0:
                self._libraries = self._libraries or ThreadpoolController().select(user_api="blas")
                self._limit = self._libraries.limit(limits=1)
            self._users += 1

    def __exit__(self, *exception: object) -> None:
        with self.lock:
            self._users -= 1
            if self._users == 0:
                self._limit.restore_original_limits()


_serial_blas = _SerialBlas()


def _note_fork() -> None:
    global _forked
    _forked, _serial_blas.lock = True, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


def thread_count() -> int:
    """The number of threads that a kernel launched here and now would use."""
    return 1 if _forked else _threads.get() or numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Run the kernels inside on at most `threads` threads. None keeps the enclosing limit."""
    token = _threads.set(min(threads or thread_count(), thread_count()))
    try:
        with _serial_blas:
            yield
    finally:
        _threads.reset(token)


def side_by_side(
    function: Callable[..., Any], calls: Sequence[tuple[Any, ...]], worthwhile: bool
) -> list[Any]:
    """Make each call, on a thread of its own if worthwhile. For NumPy work, which frees the GIL."""
    if not worthwhile or thread_count() == 1:
        return [function(*args) for args in calls]
    with ThreadPoolExecutor(thread_count() - 1) as pool:
        others = [pool.submit(function, *args) for args in calls[1:]]
        return [function(*calls[0]), *(other.result() for other in others)]


_njit: Any = numba.njit  # its annotations lack the options that leave out wrappers


def _callee(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    return _njit(error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options)


#: Numba's decorator for emitting LLVM directly. Its own annotations count the typing context.
intrinsic: Any = numba.extending.intrinsic
#: A loop that allocates nothing, so that passing arrays to it costs no reference counting.
routine = _callee(_nrt=False)
#: A few lines of a hot loop.
inline = _callee(_nrt=False, forceinline=True)


@cache
def _source_digest() -> str:
    """Numba's cache watches only a kernel's own file, and its callees live in others."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in sources)):08x}"


def _cached(function: Any, variant: str, **options: Any) -> Any:
    """The cache is keyed by name and ignores options, so each variant gets a name of its own."""
    copy = types.FunctionType(function.__code__, function.__globals__)
    copy.__qualname__ = f"{function.__name__}_{variant}_{_source_digest()}"
    dispatcher = _njit(error_model="numpy", no_cfunc_wrapper=True, **options)(copy)
    with suppress(RuntimeError):  # no folder is writable
        dispatcher.enable_caching()
    return dispatcher


@intrinsic
def _fails(typing: Any, address: Any, worker: Any, workers: Any, args: Any) -> Any:
    """Call the compiled function at `address`, and return whether it raised.

    Called by name, a kernel would be optimised again inside each wrapper that ``prange`` builds,
    which doubles the time to compile; and its exception would be lost.
    """
    kinds = (numba.intp, numba.intp, *args)

    def emit(context: Any, builder: Any, signature: Any, values: Any) -> Any:
        prototype = context.call_conv.get_function_type(numba.none, kinds)
        function = builder.inttoptr(values[0], prototype.as_pointer())
        given = [*values[1:3], *cgutils.unpack_tuple(builder, values[3])]
        status, _ = context.call_conv.call_function(builder, function, numba.none, kinds, given)
        return status.is_error

    return numba.boolean(numba.intp, numba.intp, numba.intp, args), emit


def _share_out(address: int, failed: NDArray, args: tuple[Any, ...]) -> None:
    for worker in numba.prange(len(failed)):
        failed[worker] = _fails(address, worker, len(failed), args)


@cache
def _launcher(name: str, parallel: bool) -> Any:
    """One for each kernel: processes that add to one cache entry at once can corrupt it."""
    variant = f"{name}_{'parallel' if parallel else 'serial'}"
    return _cached(_share_out, variant, parallel=parallel, nogil=True)


class kernel:
    """Decorate ``function(worker, workers, *arrays)``, which does one worker's share of a job.

    Callers give only the arrays, and a ``prange`` runs every share. A kernel writes one value for
    each item and sums nothing across items, so its output does not depend on the number of workers.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self._function, self._name, self.__doc__ = function, function.__name__, function.__doc__
        self.compiled: dict[tuple[Any, ...], Any] = {}

    def __call__(self, *args: Any) -> None:
        address, failed = self._address(args), np.empty(thread_count(), bool)
        # A one-thread call need not queue behind another thread's.
        if not _forked and _pool_lock.acquire(blocking=len(failed) > 1):
            before = numba.get_num_threads()
            try:
                numba.set_num_threads(len(failed))
                _launcher(self._name, True)(address, failed, args)
            finally:
                numba.set_num_threads(before)
                _pool_lock.release()
        else:
            _launcher(self._name, False)(address, failed, args)
        if failed.any():  # allocation is all that can fail
            raise MemoryError(f"There is no memory left for {self._name}.")

    def _address(self, args: tuple[Any, ...]) -> int:
        key = tuple(
            (a.dtype, a.ndim, a.flags.c_contiguous) if isinstance(a, np.ndarray) else type(a)
            for a in args
        )
        if key not in self.compiled:
            dispatcher = _cached(self._function, "share", no_cpython_wrapper=True)
            dispatcher.compile((numba.intp, numba.intp, *map(numba.typeof, args)))
            (result,) = dispatcher.overloads.values()
            address = result.library.get_pointer_to_function(result.fndesc.llvm_func_name)
            self.compiled.setdefault(key, (address, dispatcher))
        return self.compiled[key][0]
