"""Compile kernels lazily, cache them on disk, and launch them safely from any thread or process."""

import os
import threading
import types
import zlib
from collections.abc import Callable, Iterator
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from functools import cache
from pathlib import Path
from typing import Any

import numba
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


def _callee(**options: Any) -> Callable[[Callable[..., Any]], Any]:
    return numba.njit(
        error_model="numpy", no_cpython_wrapper=True, no_cfunc_wrapper=True, **options
    )


#: One worker's share of a kernel. It may allocate scratch arrays.
worker = _callee()
#: A loop that allocates nothing, so that passing arrays to it costs no reference counting.
routine = _callee(_nrt=False)
#: A few lines of a hot loop.
inline = _callee(_nrt=False, forceinline=True)


@cache
def _source_digest() -> str:
    """Numba's cache watches only a kernel's own file, and its callees live in others."""
    sources = sorted(Path(__file__).parent.glob("*.py"))
    return f"{zlib.crc32(b''.join(path.read_bytes() for path in sources)):08x}"


class kernel:
    """Decorate ``function(workers, *arrays)``, whose body is a ``prange`` over the workers.

    Callers leave `workers` out. A kernel writes one value an item and sums nothing across
    workers, so its output does not depend on their number.
    """

    def __init__(self, function: Callable[..., None]) -> None:
        self._function = function
        self._compiled: dict[bool, Any] = {}
        self.__doc__ = function.__doc__

    def __call__(self, *args: Any) -> None:
        workers = thread_count()
        if workers == 1:
            self._dispatcher(parallel=False)(1, *args)
            return
        with _pool_lock:
            before = numba.get_num_threads()
            numba.set_num_threads(workers)
            try:
                self._dispatcher(parallel=True)(workers, *args)
            finally:
                numba.set_num_threads(before)

    @property
    def signatures(self) -> list[Any]:
        """The argument types compiled so far."""
        return [s for dispatcher in self._compiled.values() for s in dispatcher.signatures]

    def _dispatcher(self, parallel: bool) -> Any:
        if parallel not in self._compiled:
            # The cache is keyed by name and ignores `parallel`, so each twin gets its own name.
            source = self._function
            twin = types.FunctionType(source.__code__, source.__globals__)
            kind = "parallel" if parallel else "serial"
            twin.__qualname__ = f"{source.__name__}_{kind}_{_source_digest()}"
            dispatcher = numba.njit(parallel=parallel, nogil=True, no_cfunc_wrapper=True)(twin)
            with suppress(RuntimeError):  # no folder is writable
                dispatcher.enable_caching()
            self._compiled[parallel] = dispatcher
        return self._compiled[parallel]
