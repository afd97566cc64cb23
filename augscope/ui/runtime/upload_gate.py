"""Keeps uploads within the memory cap. Streamlit holds a whole file in memory before any page hears of it."""

from __future__ import annotations

import re
from collections.abc import Callable
from typing import Any

from starlette.datastructures import Headers
from starlette.responses import PlainTextResponse
from starlette.types import ASGIApp, Receive, Scope, Send

from augscope.core.errors import MemoryFull
from augscope.core.memory import room_for
from augscope.ui.runtime.server import rerun_sessions

_UPLOAD = re.compile(r"/_stcore/upload_file/([^/]+)/")
_COPIES = 2


class UploadGate:
    """Middleware that refuses a file with no room. `tell` takes its visit, and the reason."""

    def __init__(self, app: ASGIApp, tell: Callable[[Any, str], None]) -> None:
        self._app, self._tell = app, tell

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        upload = _UPLOAD.search(scope["path"]) if scope.get("method") == "PUT" else None
        if upload is None:
            return await self._app(scope, receive, send)
        length = Headers(scope=scope).get("content-length", "")
        size = _COPIES * int(length) if length.isdecimal() else 0
        try:
            with room_for(size, "A file that you uploaded", wait=False, is_new_data=True):
                await self._app(scope, receive, send)
        except MemoryFull as error:
            while (await receive()).get("more_body"):  # A browser reads no answer before it has sent all.
                pass
            self._report(upload[1], str(error))
            await PlainTextResponse(str(error), 507)(scope, receive, send)

    def _report(self, session_id: str, reason: str) -> None:
        def is_told(session: str, visit: Any) -> bool:
            if session == session_id:
                self._tell(visit, reason)
            return session == session_id

        rerun_sessions(is_told)
