"""One cap on the memory of the whole process. Only the app's server sets it, so elsewhere nothing is ever refused.

What is in use is measured, and what is about to be taken is claimed beforehand from an estimate.
"""

from __future__ import annotations

import ctypes
import gc
import platform
import threading
import time
from collections.abc import Callable, Iterator, Sequence
from contextlib import AbstractContextManager, contextmanager, nullcontext, suppress
from contextvars import ContextVar
from pathlib import Path

from augscope.core.cache import ByteCache
from augscope.core.errors import MemoryFull

VARIABLE = "AUGSCOPE_MAX_MEMORY"
"""Holds the cap in GiB."""

_USUAL_SHARE = 0.8
_RESERVED_SHARE = 0.25
"""Of the cap, for the draws of those who are at work. New data may not take it, or at the cap nobody could go on."""

_COLLECTING_SHARE = 0.1
"""Of the time, which a server at its cap may spend on collecting garbage."""

_PATIENCE = 10.0
"""Seconds for which a claim waits for other work to end."""

_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"

_is_nested: ContextVar[bool] = ContextVar("is_nested", default=False)


class MemoryCap:
    """Admits work while the bytes that `measure` gives, and those claimed by work under way, stay within `most`."""

    def __init__(self, most: int, measure: Callable[[], int], caches: Sequence[ByteCache] = ()) -> None:
        self.most, self._measure, self._caches = most, measure, caches
        self._claimed, self._next_collection = 0, 0.0
        self._changed = threading.Condition()

    @contextmanager
    def claim(self, size: int, what: str, *, wait: bool, is_new_data: bool) -> Iterator[None]:
        """Hold `size` bytes for some work, or raise `MemoryFull`."""
        reserved = int(self.most * _RESERVED_SHARE) * is_new_data
        needed = size + reserved
        with self._changed:
            deadline = time.monotonic() + _PATIENCE * wait
            while (free := self._freed_for(needed)) < needed:
                left = deadline - time.monotonic()
                if not (self._claimed and needed < self.most and left > 0 and self._changed.wait(left)):
                    raise MemoryFull(self._refusal(size, what, free - reserved))
            self._claimed += size
        try:
            yield
        finally:
            with self._changed:
                self._claimed -= size
                self._changed.notify_all()

    def _freed_for(self, size: int) -> int:
        """Return the free bytes, having given up cached values and garbage if they were too few."""
        short = self._measure() + self._claimed + size - self.most
        if short > 0 and size < self.most:
            shed = sum(cache.shed(short + self.most // 16) for cache in self._caches)
            start = time.monotonic()
            if start >= self._next_collection:
                gc.collect()
                _trim_heap()
                self._next_collection = start + (time.monotonic() - start) / _COLLECTING_SHARE
            elif shed > short:
                _trim_heap()
        return self.most - self._measure() - self._claimed

    def _refusal(self, size: int, what: str, free: int) -> str:
        advice = "Try something smaller" + ", or try again when others have left" * (size < self.most)
        return (
            f"{what} needs about {max(size >> 20, 1):,} MiB of memory, and the server has {max(free >> 20, 0):,} MiB "
            f"to spare of the {self.most >> 20:,} MiB that all its visitors share. {advice}."
        )


cap: MemoryCap | None = None


def room_for(
    size: int | Callable[[], int], what: str, *, wait: bool = True, is_new_data: bool = False
) -> AbstractContextManager[None]:
    """Do some work within the cap, if there is one. `size` gives its bytes, and `what` names it to open a sentence."""
    if cap is None:
        return nullcontext()
    may_wait = wait and not _is_nested.get()  # Work inside a claim would wait for itself.
    return _nesting(cap.claim(size() if callable(size) else size, what, wait=may_wait, is_new_data=is_new_data))


@contextmanager
def _nesting(claim: AbstractContextManager[None]) -> Iterator[None]:
    with claim:
        before = _is_nested.set(True)
        try:
            yield
        finally:
            _is_nested.reset(before)


def set_cap(gibibytes: float | None, caches: Sequence[ByteCache]) -> None:
    """Cap this process; with None, at most of what the machine or its container has."""
    import psutil

    global cap
    limits = [psutil.virtual_memory().total]
    for path in _CONTAINER_LIMITS:
        with suppress(OSError, ValueError):
            limits.append(int(Path(path).read_text(encoding="ascii")))
    most, process = min(limits) * _USUAL_SHARE if gibibytes is None else gibibytes * 2**30, psutil.Process()
    cap = MemoryCap(int(most), lambda: process.memory_info().rss, caches)


def _trim_heap() -> None:
    if platform.libc_ver()[0] == "glibc":  # It keeps freed blocks of up to 32 MiB for itself.
        ctypes.CDLL(None).malloc_trim(0)
