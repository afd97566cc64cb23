"""Long work in the background, with a progress bar and a way to cancel it, while the page stays usable."""

from __future__ import annotations

from collections.abc import Callable
from concurrent.futures import wait
from typing import Any, TypeVar

import streamlit as st

from augscope.core.errors import MemoryFull
from augscope.core.progress import Progress
from augscope.ui.session.job import BackgroundJob, Cancelled, foreground
from augscope.ui.session.visit import visit
from augscope_ops.compiling import is_compiling

__all__ = ["Cancelled", "background", "foreground"]

T = TypeVar("T")


def background(
    slot: str, signature: Any, work: Callable[[Progress], T], *, what: str, patience: float = 0.25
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
        job = jobs[slot] = BackgroundJob(signature, work)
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
def _progress(slot: str, job: BackgroundJob[Any], what: str) -> None:
    job.wanted.set()
    with st.container(horizontal=True, vertical_alignment="center"):
        reason = " Compiling kernels, which happens once." if job.awaits_kernel or is_compiling() else ""
        st.progress(job.share, text=f"{what}…{reason}")
        st.button("Cancel", key=f"{slot} cancel", on_click=job.cancel)
    if job.future.done() or job.cancelled:
        st.rerun()
