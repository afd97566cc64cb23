"""Work on a thread of its own, which gives way to the pages that people are waiting for."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

from augscope.core.memory import room_for
from augscope.core.progress import Progress
from augscope.launch.first_start import patiently

T = TypeVar("T")

_FORGOTTEN = 300.0
"""Seconds after which a job that no page wants any more is cancelled. Until then it waits."""

_drawing: set[int] = set()


class Cancelled(Exception):
    """Raised inside a job, from its progress report."""


@contextmanager
def foreground() -> Iterator[None]:
    """Mark work that a person is waiting for. Jobs pause at their next report, to leave it the GIL."""
    _drawing.add(threading.get_ident())
    try:
        yield
    finally:
        _drawing.discard(threading.get_ident())


class BackgroundJob(Generic[T]):
    """Work on a thread of its own, which goes on only while it is `wanted`. It must not call Streamlit."""

    def __init__(self, signature: Any, work: Callable[[Progress], T]) -> None:
        self.signature = signature
        self.share = 0.0
        self.cancelled = False
        self.awaits_kernel = False
        self._resumed_at = time.monotonic()
        self.wanted = threading.Event()
        self.wanted.set()
        self.future: Future[T] = Future()
        threading.Thread(target=self._run, args=(work,), name="augscope-job", daemon=True).start()

    def cancel(self) -> None:
        """Stop the work at its next report."""
        self.cancelled = True
        self.wanted.set()

    def _run(self, work: Callable[[Progress], T]) -> None:
        try:
            with patiently(self._await_kernel):
                self.future.set_result(work(self._report))
        except Cancelled:
            self.future.cancel()
        except Exception as error:
            self.future.set_exception(error)

    def _await_kernel(self) -> None:
        self.awaits_kernel = True
        self._wait_until_wanted()

    def _wait_until_wanted(self) -> None:
        if self.cancelled or not self.wanted.wait(_FORGOTTEN) or self.cancelled:
            self.cancelled = True
            raise Cancelled

    def _report(self, done: int, total: int, what: str = "") -> None:
        self.awaits_kernel = False
        self.share = min(1.0, done / total) if total else 0.0
        self._wait_until_wanted()
        with room_for(0, "This work"):
            now = time.monotonic()
        # On a busy server someone is always drawing, so a job waits only so long, and then has a turn of its own.
        if _drawing and now - self._resumed_at > 0.02:
            while _drawing and time.monotonic() - now < 0.1:
                time.sleep(0.005)
            self._resumed_at = time.monotonic()
