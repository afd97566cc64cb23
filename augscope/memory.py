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
from contextlib import contextmanager, suppress
from contextvars import ContextVar
from pathlib import Path

from augscope.cache import ByteCache
from augscope.errors import MemoryFull

VARIABLE = "AUGSCOPE_MAX_MEMORY"
"""Holds the cap in GiB."""

_USUAL_SHARE = 0.8
_PATIENCE = 10.0
"""Seconds for which a claim waits for other work to end."""

_CONTAINER_LIMITS = "/sys/fs/cgroup/memory.max", "/sys/fs/cgroup/memory/memory.limit_in_bytes"

_is_nested: ContextVar[bool] = ContextVar("is_nested", default=False)


class MemoryCap:
    """Admits work while the bytes that `measure` gives, and those claimed by work under way, stay within `most`."""

    def __init__(self, most: int, measure: Callable[[], int], caches: Sequence[ByteCache] = ()) -> None:
        self.most, self._measure, self._caches = most, measure, caches
        self._claimed, self._collected_at = 0, 0.0
        self._changed = threading.Condition()

    @contextmanager
    def claim(self, size: int, what: str, *, wait: bool) -> Iterator[None]:
        """Hold `size` bytes for some work, or raise `MemoryFull`."""
        with self._changed:
            deadline = time.monotonic() + _PATIENCE * wait
            while (free := self._freed_for(size)) < size:
                left = deadline - time.monotonic()
                if not (self._claimed and size < self.most and left > 0 and self._changed.wait(left)):
                    raise MemoryFull(self._refusal(size, what, free))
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
            if shed > short or time.monotonic() - self._collected_at > 1:
                _return_garbage()
                self._collected_at = time.monotonic()
        return self.most - self._measure() - self._claimed

    def _refusal(self, size: int, what: str, free: int) -> str:
        advice = "Try something smaller" + ", or try again when others have left" * (size < self.most)
        return (
            f"{what} needs about {max(size >> 20, 1):,} MiB of memory, and the server has {max(free >> 20, 0):,} MiB "
            f"free of the {self.most >> 20:,} MiB that all its visitors share. {advice}."
        )


cap: MemoryCap | None = None


@contextmanager
def room_for(size: int | Callable[[], int], what: str, *, wait: bool = True) -> Iterator[None]:
    """Do some work within the cap, if there is one. `size` gives its bytes, and `what` names it to open a sentence."""
    if cap is None:
        yield
        return
    # Work inside a claim would wait for itself.
    with cap.claim(size() if callable(size) else size, what, wait=wait and not _is_nested.get()):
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


def _return_garbage() -> None:
    gc.collect()
    if platform.libc_ver()[0] == "glibc":  # It keeps freed blocks of up to 32 MiB for itself.
        ctypes.CDLL(None).malloc_trim(0)
