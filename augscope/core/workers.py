"""One function over many chunks, on this machine's cores or on a Dask cluster, with the results in order."""

from __future__ import annotations

import multiprocessing
import os
import pickle
import signal
import threading
import time
import warnings
from collections import deque
from collections.abc import Callable, Generator, Iterable
from concurrent.futures import CancelledError, Executor, Future, ProcessPoolExecutor, ThreadPoolExecutor
from concurrent.futures.process import BrokenProcessPool
from contextlib import closing, suppress
from functools import partial
from operator import length_hint
from typing import Any, TypeVar

from augscope.core.errors import AugscopeError

Shared = TypeVar("Shared")
Chunk = TypeVar("Chunk")
Result = TypeVar("Result")

_AHEAD = 3
"""Chunks in flight for each worker, so that one slow chunk does not leave the others idle."""

_WORTH_PROCESSES = 6.0
"""Seconds of work left from which processes repay their start, most of which goes into importing Numba."""

_CONNECT_SECONDS = 10.0
_DESERTED_SECONDS = 120.0
"""How long a cluster may be without any worker. One that scales on demand starts with none."""


def core_count() -> int:
    """Return how many cores this process may use."""
    return len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1


def run_chunks(
    function: Callable[[Shared, Chunk], Result],
    shared: Shared,
    chunks: Iterable[Chunk],
    *,
    workers: int | None = None,
    scheduler: str | None = None,
    processes: bool = True,
) -> Generator[Result, None, None]:
    """Yield ``function(shared, chunk)`` for each chunk, in order, with a few chunks a worker in flight.

    Closing the iterator cancels what has not started. An exception of `function` is raised when its chunk's turn comes.

    Parameters
    ----------
    function : callable
        Defined at a module's top level. It must not change `shared`, which threads share, and a cluster may run it
        twice on one chunk.
    shared : picklable
        What every chunk needs, such as the recipe and the data set. It is sent once.
    chunks : iterable
        Taken lazily. Give a sized one, so that a long job can be told from a short one.
    workers : int, optional
        Local workers; by default one a core. 1 is the calling thread. More start as threads, which cost nothing to
        start, and hand over to processes if the job is long and threads do not fill the cores. A script that calls
        this therefore needs the usual ``if __name__ == "__main__"``.
    scheduler : str, optional
        The address of a Dask scheduler, whose workers see the same files at the same paths. `workers` is then unused.
    processes : bool
        Without them local workers stay threads. Those share one CUDA context, where each process would open its own.
    """
    if workers is not None and workers < 1:
        raise AugscopeError(f"workers must be at least 1, got {workers}")
    workers = workers or core_count()
    if scheduler is None and workers == 1:
        return (function(shared, chunk) for chunk in chunks)
    if scheduler is None:
        return _in_order(partial(_LocalWorkers, function, shared, workers, length_hint(chunks), processes), chunks)
    return _in_order(partial(_Cluster, function, shared, scheduler), chunks)


def _in_order(start: Callable[[], _LocalWorkers | _Cluster], chunks: Iterable[Any]) -> Generator[Any, None, None]:
    with closing(start()) as pool:
        pending: deque[Any] = deque()
        for chunk in chunks:
            pending.append(pool.submit(chunk))
            while len(pending) >= _AHEAD * pool.workers:
                yield pool.result(pending.popleft())
        while pending:
            yield pool.result(pending.popleft())


class _LocalWorkers:
    """Threads, and then processes once those are worth it and have started."""

    def __init__(
        self, function: Callable[[Any, Any], Any], shared: Any, workers: int, total: int, may_spawn: bool
    ) -> None:
        self.workers, self._may_spawn = workers, may_spawn
        self._work = partial(function, shared)
        self._total, self._done = total, 0
        self._since = time.perf_counter(), time.process_time()
        self._threads = ThreadPoolExecutor(workers, thread_name_prefix="augscope-worker")
        self._processes: Executor | None = None
        self._greetings: list[Future[Any]] = []

    def submit(self, chunk: Any) -> Future[Any]:
        if self._may_spawn and self._processes is None and self._wants_processes():
            # Spawned, since a fork would inherit the locks that our threads hold, and an unusable CUDA context.
            context = multiprocessing.get_context("spawn")
            self._processes = ProcessPoolExecutor(self.workers, context, _adopt, (self._work,))
            self._greetings = [self._processes.submit(int) for _ in range(self.workers)]
        if self._processes is not None and any(greeting.done() for greeting in self._greetings):
            try:
                return self._processes.submit(_work_here, chunk)
            except BrokenProcessPool as error:
                raise _died() from error
        return self._threads.submit(self._work, chunk)

    def _wants_processes(self) -> bool:
        # Off the main thread we are in a server, whose main script a spawned process would run again.
        if self._done < self.workers or threading.current_thread() is not threading.main_thread():
            return False
        elapsed, busy = time.perf_counter() - self._since[0], time.process_time() - self._since[1]
        left = elapsed * (self._total - self._done) / self._done if self._total else elapsed
        return left > _WORTH_PROCESSES and busy < 0.8 * elapsed * min(self.workers, core_count())

    def result(self, future: Future[Any]) -> Any:
        try:
            result = future.result()
        except BrokenProcessPool as error:
            raise _died() from error
        self._done += 1
        if self._done == 1:  # The first chunk paid for imports and kernels, and says nothing about the rest.
            self._since = time.perf_counter(), time.process_time()
        return result

    def close(self) -> None:
        for pool in filter(None, (self._threads, self._processes)):
            pool.shutdown(cancel_futures=True)


def _died() -> AugscopeError:
    return AugscopeError("A worker process ended abruptly, most likely for lack of memory. Try fewer --workers.")


_adopted: list[Callable[[Any], Any]] = []


def is_local_worker() -> bool:
    """Tell whether `run_chunks` started this process."""
    return bool(_adopted)


def _adopt(work: Callable[[Any], Any]) -> None:
    """Set up a worker process: one core, Ctrl-C left to the parent, and no life beyond the parent's."""
    import cv2

    _adopted.append(work)
    os.environ["AUGSCOPE_THREADS"] = "1"
    cv2.setNumThreads(1)
    signal.signal(signal.SIGINT, signal.SIG_IGN)
    threading.Thread(target=_end_with, args=(multiprocessing.parent_process(),), daemon=True).start()


def _end_with(parent: multiprocessing.process.BaseProcess) -> None:
    parent.join()
    os._exit(1)


def _work_here(chunk: Any) -> Any:
    return _adopted[0](chunk)


class _Cluster:
    """A Dask cluster. It runs again whatever a lost worker held."""

    def __init__(self, function: Callable[[Any, Any], Any], shared: Any, address: str) -> None:
        try:
            import distributed
        except ImportError as error:
            raise AugscopeError('A scheduler needs Dask: pip install "augscope[cluster]"') from error
        if not address.strip():
            raise AugscopeError("The scheduler's address is empty. Expected one like tcp://host:8786.")
        self._function, self._address = function, address
        self._lost = (CancelledError, distributed.comm.CommClosedError, distributed.client.ClosedClientError)
        self._killed = distributed.KilledWorker
        try:
            self._client = distributed.Client(address, timeout=_CONNECT_SECONDS, set_as_default=False)
        except (OSError, ValueError, RuntimeError) as error:
            raise AugscopeError(f"The Dask scheduler at {address} cannot be reached: {error}") from error
        self.workers = max(self._threads(), 1)
        # A task, where scattered data would be gone for good with the workers that held it.
        with warnings.catch_warnings(action="ignore", category=UserWarning):
            self._shared = self._client.submit(pickle.loads, pickle.dumps(shared), pure=False)

    def _threads(self) -> int:
        return sum(self._client.nthreads().values())

    def submit(self, chunk: Any) -> Any:
        try:
            # Bound here, since Dask would search a chunk that is an argument for keys and tasks.
            return self._client.submit(partial(_work_there, self._function, chunk), self._shared, pure=False)
        except self._lost as error:
            raise self._gone() from error

    def result(self, future: Any) -> Any:
        try:
            self._wait(future)
            return future.result()
        except self._lost as error:
            raise self._gone() from error
        except self._killed as error:
            raise AugscopeError("One chunk ended several Dask workers, most likely for lack of memory.") from error
        except ImportError as error:
            raise AugscopeError(f"Every Dask worker needs the same augscope as this machine: {error}") from error

    def _wait(self, future: Any) -> None:
        """Wait for a chunk, and meanwhile follow the cluster as it grows and shrinks."""
        manned = time.monotonic()
        while not future.done():
            with suppress(TimeoutError):
                future.exception(timeout=1)
                return
            if threads := self._threads():
                self.workers, manned = threads, time.monotonic()
            elif time.monotonic() - manned > _DESERTED_SECONDS:
                raise AugscopeError(f"The Dask scheduler at {self._address} has no workers.")

    def _gone(self) -> AugscopeError:
        return AugscopeError(f"The connection to the Dask scheduler at {self._address} was lost.")

    def close(self) -> None:
        self._client.close()


def _work_there(function: Callable[[Any, Any], Any], chunk: Any, shared: Any) -> Any:
    return function(shared, chunk)
