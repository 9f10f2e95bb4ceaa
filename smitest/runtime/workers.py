"""Run independent tasks through joblib: in this process, in local workers, or on a Dask cluster."""

import time
from collections.abc import Callable, Iterator, Sequence
from itertools import islice
from typing import Any

from .threads import start_method_kept, thread_limit

_WORKER_START = 2.0  # seconds for a new process to import the package and load its kernels


def run_tasks(
    function: Callable[..., Any], tasks: Sequence[tuple[Any, ...]], n_jobs: int | None
) -> Iterator[tuple[int, Any]]:
    """Yield each task's place and ``function(*task)``, as they finish.

    A back end chosen with ``joblib.parallel_config`` gets every task. Otherwise the first tasks run
    here, which fills the cache of compiled kernels, and with `n_jobs` unset workers are started
    only if what is left will repay it.
    """
    import joblib
    from joblib.parallel import LokyBackend, get_active_backend

    backend, configured_jobs = get_active_backend()
    done = 0
    cores = n_jobs or joblib.effective_n_jobs(configured_jobs or -1)
    if type(backend) is LokyBackend:
        while done < len(tasks):
            began = time.monotonic()
            with thread_limit(n_jobs):
                result = function(*tasks[done])
            left = (time.monotonic() - began) * (len(tasks) - done - 1)
            yield done, result
            done += 1
            if cores != 1 and (n_jobs or (done > 1 and left > 2 * _WORKER_START)):
                break
    if done < len(tasks):
        calls = (
            joblib.delayed(_on_one_thread)(i, function, *tasks[i]) for i in range(done, len(tasks))
        )
        jobs, streams = n_jobs or configured_jobs or -1, backend.supports_return_generator
        how = {
            "return_as": "generator_unordered" if streams else "list",
            "max_nbytes": None,
            "batch_size": 1,
        }
        with start_method_kept(), joblib.Parallel(jobs, **how) as pool:
            # A back end that cannot stream gets one task a worker, so that results still arrive.
            while some := list(islice(calls, len(tasks) if streams else cores)):
                yield from pool(some)


def _on_one_thread(place: int, function: Callable[..., Any], *args: Any) -> tuple[int, Any]:
    with thread_limit(1):
        return place, function(*args)
