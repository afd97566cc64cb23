"""Long work in the background, with a progress bar and a way to cancel it, while the page stays usable."""

from __future__ import annotations

import threading
import time
from collections.abc import Callable, Iterator
from concurrent.futures import Future, wait
from contextlib import contextmanager
from typing import Any, Generic, TypeVar

import streamlit as st

from augscope.core.errors import MemoryFull
from augscope.core.memory import room_for
from augscope.ui.session.visit import visit
from augscope_ops.compiling import is_compiling

T = TypeVar("T")
Report = Callable[..., None]
"""Called as ``report(done, total)``; further arguments are ignored. It raises once the job is cancelled."""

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


class Job(Generic[T]):
    """Work on a thread of its own, which goes on only while it is `wanted`. It must not call Streamlit."""

    def __init__(self, signature: Any, work: Callable[[Report], T]) -> None:
        self.signature, self.share, self.cancelled = signature, 0.0, False
        self.wanted, self._resumed_at = threading.Event(), time.monotonic()
        self.wanted.set()
        self.future: Future[T] = Future()
        threading.Thread(target=self._run, args=(work,), name="augscope-job", daemon=True).start()

    def cancel(self) -> None:
        """Stop the work at its next report."""
        self.cancelled = True
        self.wanted.set()

    def _run(self, work: Callable[[Report], T]) -> None:
        try:
            self.future.set_result(work(self._report))
        except Cancelled:
            self.future.cancel()
        except Exception as error:
            self.future.set_exception(error)

    def _report(self, done: int, total: int, *_: Any) -> None:
        self.share = min(1.0, done / total) if total else 0.0
        if self.cancelled or not self.wanted.wait(_FORGOTTEN) or self.cancelled:
            self.cancelled = True
            raise Cancelled
        with room_for(0, "This work"):
            now = time.monotonic()
        # On a busy server someone is always drawing, so a job waits only so long, and then has a turn of its own.
        if _drawing and now - self._resumed_at > 0.02:
            while _drawing and time.monotonic() - now < 0.1:
                time.sleep(0.005)
            self._resumed_at = time.monotonic()


def background(
    slot: str, signature: Any, work: Callable[[Report], T], *, what: str, patience: float = 0.25
) -> T | None:
    """Return the result of `work`, or None while it runs or after the visitor has cancelled it.

    A visitor has one job in each `slot`. It is started again whenever `signature` is no longer equal to the last one.
    Work that takes longer than `patience` seconds gets a progress bar labelled `what`, and the page runs again when it
    is done. An error of the work is raised here.
    """
    jobs = visit().jobs
    job = jobs.get(slot)
    if job is None or job.signature != signature:
        if job is not None:
            job.cancel()
        job = jobs[slot] = Job(signature, work)
        wait([job.future], patience)
    job.wanted.set()
    if job.cancelled:
        st.button("Cancelled. Start again", key=f"{slot} again", on_click=jobs.__delitem__, args=(slot,))
    elif job.future.done():
        if isinstance(job.future.exception(), MemoryFull):  # The next run tries again.
            del jobs[slot]
        return job.future.result()
    else:
        _progress(slot, job, what)
    return None


@st.fragment(run_every=0.4)
def _progress(slot: str, job: Job[Any], what: str) -> None:
    job.wanted.set()
    with st.container(horizontal=True, vertical_alignment="center"):
        st.progress(job.share, text=f"{what}…" + (" Compiling kernels, which happens once." if is_compiling() else ""))
        st.button("Cancel", key=f"{slot} cancel", on_click=job.cancel)
    if job.future.done() or job.cancelled:
        st.rerun()
