"""A direct line from a visitor's browser to their image.

Each rerun, however small, has the browser render the whole page three times, which takes far longer than any operator.
So a moving slider, a zoom and the pointer do not rerun: they post to this route, and draw its answer.
"""

from __future__ import annotations

import json
import secrets
import socket
from collections.abc import Callable, Mapping
from typing import Any, ClassVar
from weakref import WeakValueDictionary

import psutil
from starlette.concurrency import run_in_threadpool
from starlette.requests import Request
from starlette.responses import JSONResponse, Response
from starlette.routing import Route

Answer = Callable[[Mapping[str, Any]], Mapping[str, Any]]

BAD_MESSAGE = ArithmeticError, LookupError, TypeError, ValueError, AttributeError, RecursionError
"""What a message raises that is malformed, or meant for a page that is gone."""

_MOST_BYTES = 100_000


class Channel:
    """What one browser may ask for. Its secret `token` is how it is known outside a run of the page."""

    by_token: ClassVar[WeakValueDictionary[str, Channel]] = WeakValueDictionary()

    def __init__(self) -> None:
        self.token = secrets.token_urlsafe()
        self.answers: dict[str, Answer] = {}
        self.by_token[self.token] = self

    def offer(self, name: str, answer: Answer) -> dict[str, str]:
        """Let the browser call `answer`, and return the address to post to."""
        self.answers[name] = answer
        return {"token": self.token, "name": name}


def call(address: Mapping[str, str], message: Mapping[str, Any]) -> Mapping[str, Any]:
    """Answer one message, on the channel whose secret the address holds."""
    return Channel.by_token[address["token"]].answers[address["name"]](message)


async def _post(request: Request) -> Response:
    try:
        if int(request.headers["content-length"]) > _MOST_BYTES:
            return Response(status_code=413)
        posted = json.loads(await request.body())
        answer = await run_in_threadpool(call, posted["address"], posted["message"])
        # Compressing JPEGs again would take longer than making them.
        return JSONResponse(answer, headers={"Content-Encoding": "identity"})
    except BAD_MESSAGE:
        return Response(status_code=400)  # The browser then asks for a rerun, which shows whatever is wrong.


def send_without_delay() -> None:
    """Turn Nagle's algorithm off for the server's connections, which take that from the socket that it listens on.

    Streamlit leaves it on, so the body of each answer would wait 40 ms for the browser to acknowledge its headers.
    """
    for connection in psutil.Process().net_connections("tcp"):
        if connection.status == psutil.CONN_LISTEN and connection.fd >= 0:
            with socket.fromfd(connection.fd, connection.family, socket.SOCK_STREAM) as listening:
                listening.setsockopt(socket.IPPROTO_TCP, socket.TCP_NODELAY, 1)


ROUTES = [Route(path, _post, methods=["POST"]) for path in ("/augscope/call", "/{base:path}/augscope/call")]
