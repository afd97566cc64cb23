"""What the server does for all visitors together: it loads the kernels, caps their memory, and clears up after them."""

from __future__ import annotations

import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager
from typing import Any

from starlette.middleware import Middleware

from augscope.core import memory
from augscope.drawing.raster import PREVIEWS
from augscope.launch import warm_up
from augscope.launch.served import SERVED_FOLDERS
from augscope.ui.runtime.upload_gate import UploadGate
from augscope.ui.session.compute import announce_compiling
from augscope.ui.session.library import SAMPLES
from augscope.ui.session.visit import Visit
from augscope_ops import compiling


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    """Set the cap, and delete all temporary files at the end. After a signal, Python's own clean-up does not run."""
    wanted = os.environ.get(memory.VARIABLE)
    memory.set_cap(float(wanted) if wanted else None, [SAMPLES, PREVIEWS])
    compiling.announce = announce_compiling
    try:
        with warm_up.loading():
            yield
    finally:
        for state in list(Visit.present):
            state.forget()
        for folder in SERVED_FOLDERS:
            folder.cleanup()


def _tell(session_state: Any, reason: str) -> None:
    if "visit" in session_state:
        session_state["visit"].refusal = reason


MIDDLEWARE = [Middleware(UploadGate, tell=_tell)]
