"""What the server does for all visitors together: it loads the kernels, caps their memory, and clears up after them."""

from __future__ import annotations

import asyncio
import os
from collections.abc import AsyncIterator
from contextlib import asynccontextmanager

from starlette.middleware import Middleware

from augscope.core import memory
from augscope.drawing.raster import PREVIEWS
from augscope.launch import first_start
from augscope.launch.served import SERVED_FOLDERS
from augscope.ui.runtime.channel import send_without_delay
from augscope.ui.runtime.socket_gate import SocketGate
from augscope.ui.runtime.upload_gate import UploadGate
from augscope.ui.session import locker
from augscope.ui.session.compute import announce_compiling
from augscope.ui.session.library import SAMPLES
from augscope.ui.session.visit import Visit
from augscope_ops import compiling

_TIDY_SECONDS = 3


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    """Set the cap, and delete all temporary files at the end. After a signal, Python's own clean-up does not run."""
    wanted = os.environ.get(memory.VARIABLE)
    send_without_delay()
    memory.set_cap(float(wanted) if wanted else None, [SAMPLES, PREVIEWS])
    compiling.announce = announce_compiling
    tidying = asyncio.create_task(_keep_tidying())
    try:
        with first_start.serving():
            yield
    finally:
        tidying.cancel()
        for state in list(Visit.present):
            state.forget()
        locker.clear_all()
        for folder in SERVED_FOLDERS:
            folder.cleanup()


async def _keep_tidying() -> None:
    while True:
        await asyncio.sleep(_TIDY_SECONDS)
        await asyncio.to_thread(locker.tidy)


def _tell(state: Visit, reason: str) -> None:
    state.refusal = reason


MIDDLEWARE = [Middleware(UploadGate, tell=_tell), Middleware(SocketGate, connected=locker.connected)]
