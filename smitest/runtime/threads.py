"""Decide how many threads a call may use, and leave the process's own settings as they were."""

import multiprocessing
import os
import threading
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from contextlib import contextmanager, nullcontext
from contextvars import ContextVar
from functools import cache
from typing import Any

import numba
from threadpoolctl import ThreadpoolController

from .contention import CONTENTION


def _pool_started() -> bool:
    try:
        return bool(numba.threading_layer())
    except ValueError:
        return False


TWO_THREAD_CELLS = 15_000  # of a side, from which NumPy's work on the two repays a thread each
_threads: ContextVar[int | None] = ContextVar("threads", default=None)
_pool_lock = threading.Lock()  # the workqueue layer aborts if two threads enter it
_blas_lock = threading.Lock()  # only the thread that limited BLAS can restore it
# GNU OpenMP kills a forked child that uses its parent's pool. The fork may precede this import.
_forked = multiprocessing.parent_process() is not None and _pool_started()


def _note_fork() -> None:
    global _forked, _blas_lock
    _forked, _blas_lock = True, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_note_fork)


@cache
def usable_cores() -> int:
    """Within the process's affinity and its container's quota."""
    import joblib

    return joblib.cpu_count()


def thread_count() -> int:
    """The number of threads that a kernel launched here and now would use."""
    if limit := 1 if _forked else _threads.get():
        return limit
    allowed = numba.get_num_threads() if _pool_started() else numba.config.NUMBA_NUM_THREADS  # type: ignore[attr-defined]
    return min(allowed, usable_cores())


@contextmanager
def thread_limit(threads: int | None) -> Iterator[None]:
    """Run the kernels inside on at most `threads` threads. None keeps the enclosing limit.

    BLAS is held to one: its rounding varies with its count, and its idle threads spin.
    """
    allowed = 1 if threads == 1 else thread_count()
    token, lock = _threads.set(min(threads or allowed, allowed)), _blas_lock
    limits_blas = lock.acquire(blocking=False)
    try:
        with _blas().limit(limits=1) if limits_blas else nullcontext():
            yield
    finally:
        _threads.reset(token)
        if limits_blas:
            lock.release()


@contextmanager
def numba_pool(threads: int) -> Iterator[None]:
    """The sole use of so many of Numba's threads."""
    with _pool_lock:
        if not _pool_started():
            _start_pool()
        before = numba.get_num_threads()
        if before == threads:
            yield
            return
        numba.set_num_threads(threads)
        try:
            yield
        finally:
            numba.set_num_threads(before)


def side_by_side(
    function: Callable[..., Any], calls: Sequence[tuple[Any, ...]], worthwhile: bool
) -> list[Any]:
    """Make each call, on a thread of its own if worthwhile. For NumPy work, which frees the GIL."""
    if not worthwhile or (threads := min(CONTENTION.allowed(thread_count()), len(calls))) <= 1:
        return [function(*args) for args in calls]

    def share(first: int) -> list[Any]:
        token = _threads.set(1)
        try:
            return [function(*args) for args in calls[first::threads]]
        finally:
            _threads.reset(token)

    with ThreadPoolExecutor(threads - 1) as pool:
        others = [pool.submit(share, first) for first in range(1, threads)]
        shares = [share(0), *(other.result() for other in others)]
    return [shares[place % threads][place // threads] for place in range(len(calls))]


@contextmanager
def start_method_kept() -> Iterator[None]:
    """Libraries fix multiprocessing's start method just by asking what it is."""
    before = multiprocessing.get_start_method(allow_none=True)
    try:
        yield
    finally:
        multiprocessing.set_start_method(before, force=True)


def _start_pool() -> None:
    """Starting it also sets OpenMP's thread count, which PyTorch shares, so that is put back."""
    with start_method_kept(), ThreadpoolController().select(user_api="openmp").limit(limits=None):
        numba.get_num_threads()


@cache
def _blas() -> ThreadpoolController:
    return ThreadpoolController().select(user_api="blas")
