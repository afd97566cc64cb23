"""Stands between a page's websocket and Streamlit: it tells browsers apart, and delivers a rerun's events first."""

from __future__ import annotations

import json
import logging
import re
import secrets
from collections.abc import Callable, Iterator
from contextlib import AbstractContextManager, suppress
from typing import Any

import streamlit as st
from google.protobuf.message import DecodeError
from starlette.concurrency import run_in_threadpool
from starlette.datastructures import MutableHeaders
from starlette.requests import HTTPConnection
from starlette.types import ASGIApp, Message, Receive, Scope, Send
from streamlit.proto.BackMsg_pb2 import BackMsg

from augscope.ui.runtime.channel import BAD_MESSAGE, call

COOKIE = "augscope_browser"
POSTED = "posted"
"""The event of a component whose value is a message for the channel."""

_SECRET = re.compile(r"[A-Za-z0-9_-]{43}")
_COOKIE_SECONDS = 30 * 24 * 3600


def browser_secret() -> str:
    """Return what the running page's browser is known by. It is in a cookie, so no link and no script holds it."""
    return _own_or_new(st.context.cookies.get(COOKIE))


def _own_or_new(secret: object) -> str:
    return secret if isinstance(secret, str) and _SECRET.fullmatch(secret) else secrets.token_urlsafe(32)


class SocketGate:
    """Middleware. `connected` takes a browser's secret, and is entered for as long as one of its pages is connected.

    Streamlit runs a click's callback before a page could take in the edits that came before that click. So they are
    delivered here, where messages still have the order in which they were sent.
    """

    def __init__(self, app: ASGIApp, connected: Callable[[str], AbstractContextManager[None]]) -> None:
        self._app = app
        self._connected = connected

    async def __call__(self, scope: Scope, receive: Receive, send: Send) -> None:
        if scope["type"] != "websocket":
            return await self._app(scope, receive, send)
        request = HTTPConnection(scope)
        secret = _own_or_new(request.cookies.get(COOKIE))
        cookie = f"{COOKIE}={secret}"
        attributes = f"Path=/; Max-Age={_COOKIE_SECONDS}; HttpOnly; SameSite=Strict"
        if request.headers.get("origin", "").startswith("https:"):
            attributes += "; Secure"
        if request.cookies.get(COOKIE) != secret:
            MutableHeaders(scope=scope)["cookie"] = "; ".join([*request.headers.getlist("cookie"), cookie])

        async def sending(message: Message) -> None:
            if message["type"] == "websocket.accept":
                setting = b"set-cookie", f"{cookie}; {attributes}".encode()
                message = {**message, "headers": [*(message.get("headers") or ()), setting]}
            await send(message)

        async def receiving() -> Message:
            message = await receive()
            for posted in _posted_in(message.get("bytes") or b""):
                await run_in_threadpool(_deliver, posted)
            return message

        with self._connected(secret):
            await self._app(scope, receiving, sending)


def _posted_in(content: bytes) -> Iterator[Any]:
    with suppress(DecodeError, *BAD_MESSAGE):  # Streamlit deals with a message that is malformed.
        for widget in BackMsg.FromString(content).rerun_script.widget_states.widgets:
            triggers = json.loads(widget.json_trigger_value or "[]")
            yield from (each["value"] for each in triggers if each["event"] == POSTED)


def _deliver(posted: Any) -> None:
    try:
        call(posted["address"], posted["message"])
    except BAD_MESSAGE:  # The rerun gives a page that has outlived its visit a new address.
        logging.getLogger(__name__).debug("Events were not delivered.", exc_info=True)
