"""The one pool of threads that every CPU kernel shares. Kernels release the GIL, so threads are enough."""

from __future__ import annotations

import os
import threading
from collections.abc import Callable
from concurrent.futures import ThreadPoolExecutor, wait
from itertools import pairwise

CORES = len(os.sched_getaffinity(0)) if hasattr(os, "sched_getaffinity") else os.cpu_count() or 1

_pool: ThreadPoolExecutor | None = None
_pool_threads = 0
_pool_lock = threading.Lock()


def thread_count() -> int:
    """How many threads one call may use, the caller's included: all cores, or ``AUGSCOPE_THREADS`` if fewer."""
    cap = os.environ.get("AUGSCOPE_THREADS", "").strip()
    if not cap:
        return CORES
    if not cap.isdecimal() or int(cap) < 1:
        raise ValueError(f"AUGSCOPE_THREADS must be a whole number of at least 1, got {cap!r}")
    return min(int(cap), CORES)


def run_split(work: Callable[[int, int], object], total: int, grain: int) -> None:
    """Call ``work(start, stop)`` on ranges that together cover ``range(total)``, side by side.

    No range is shorter than `grain`, so small jobs stay on the calling thread and never pay for a hand-over.
    """
    parts = total // max(grain, 1)
    threads = thread_count() if parts > 1 else 1
    # Once the main thread has ended, Python lets no pool take work, though other threads may still be calling.
    if threads == 1 or not threading.main_thread().is_alive():
        work(0, total)
        return
    parts = min(parts, threads)
    own, *others = pairwise(total * part // parts for part in range(parts + 1))
    pool = _shared_pool(threads)
    futures = [pool.submit(work, *span) for span in others]
    try:
        work(*own)
        for future, span in zip(futures, others, strict=True):
            # A range still queued behind another caller's work is done sooner here.
            if future.cancel():
                work(*span)
            else:
                future.result()
    finally:
        # Kernels write into the caller's arrays, so none may outlive the call, even an interrupted one.
        wait([future for future in futures if not future.cancel()])


def _shared_pool(threads: int) -> ThreadPoolExecutor:
    global _pool, _pool_threads
    with _pool_lock:
        if _pool is None or _pool_threads != threads:
            # The threads of a pool that is replaced end by themselves once its last user lets go of it.
            _pool, _pool_threads = ThreadPoolExecutor(threads - 1, thread_name_prefix="augscope"), threads
        return _pool


def _forget_pool() -> None:
    """A forked child has the pool's bookkeeping but none of its threads, and perhaps a lock that stays held."""
    global _pool, _pool_lock
    _pool, _pool_lock = None, threading.Lock()


if hasattr(os, "register_at_fork"):
    os.register_at_fork(after_in_child=_forget_pool)
