"""The server's round trip for twenty visitors who each move a slider once a second, beside that for one.

Each is a websocket client. Its moves go down the channel, as a browser's do, or as the reruns that it falls back on.
"""

from __future__ import annotations

import asyncio
import itertools
import json
import random
import time
from concurrent.futures import ThreadPoolExecutor
from http.client import HTTPConnection
from typing import Any

import numpy as np
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import ClientConnection, connect
from websockets.typing import Subprotocol

from augscope.ui.runtime.socket_gate import POSTED
from benchmarks.browsing import serving
from benchmarks.timing import duration, processor, ratio, table, verdict

MOVES = {
    "mask-pixel": ("foreground_crop", lambda share: {"size": 50 + int(200 * share)}),
    "grid-mask": ("grid_mask", lambda share: {"ratio": share}),
    "paste": ("cutmix", lambda share: {"alpha": 0.5 + share}),
    "crop": ("distorted_crop", lambda share: {"area_range": [0.1 + share / 2, 1]}),
    "nms": ("nms", lambda share: {"iou_threshold": share}),
}


class Visitor:
    """Speaks to the server as a page's scripts do."""

    def __init__(self, socket: ClientConnection, url: str, path: str) -> None:
        self._socket, self._path = socket, path
        self._panel: dict[str, Any] = {}
        self.line = HTTPConnection(url.removeprefix("http://"))
        self._fragment = ""
        self._numbers = itertools.count(1)
        self._pictures = 0

    async def run(self, edit: dict[str, Any] | None = None) -> float:
        """Run the whole page, or with an edit its image, and return the seconds until that has finished."""
        message, self._pictures = BackMsg(), 0
        if edit:
            message.rerun_script.fragment_id = self._fragment
            trigger = json.dumps([{"event": POSTED, "value": self._posted(edit)}])
            message.rerun_script.widget_states.widgets.add(id="trigger", json_trigger_value=trigger)
        seconds = await self.rerun(message)
        assert self._pictures == 1
        return seconds

    async def rerun(self, message: BackMsg) -> float:
        """Ask for a run, and return the seconds until it has finished."""
        message.rerun_script.page_name, start = self._path, time.perf_counter()
        await self._socket.send(message.SerializeToString())
        await self.finished()
        return time.perf_counter() - start

    async def finished(self) -> None:
        """Take in what the server sends, up to the end of a run."""
        while (answer := ForwardMsg.FromString(await self._socket.recv(False))).WhichOneof("type") != "script_finished":
            component = answer.delta.new_element.bidi_component
            self._pictures += component.id.endswith("-viewer")
            if component.id.endswith("-controls"):
                self._fragment = answer.delta.fragment_id
                self._panel = json.loads(component.json)
            self.heard(answer)

    def heard(self, answer: ForwardMsg) -> None:
        """Take note of one of the server's messages."""

    async def post(self, edit: dict[str, Any]) -> float | None:
        """Send an edit down the channel, and return the seconds until its image is back; None if none comes."""

        def trip() -> float | None:
            body = json.dumps(self._posted(edit))
            start = time.perf_counter()
            self.line.request("POST", "/augscope/call", body.encode())
            response = self.line.getresponse()
            has_picture = b'"viewer"' in response.read()
            assert response.status == 200
            return time.perf_counter() - start if has_picture else None

        return await asyncio.to_thread(trip)

    def _posted(self, edit: dict[str, Any]) -> dict[str, Any]:
        event = {"number": next(self._numbers), "to": self._panel["name"], "changes": edit}
        return {"address": self._panel["address"], "message": {"events": [event]}}


async def connected(url: str) -> ClientConnection:
    """Open a page's websocket."""
    address, protocols = f"{url.replace('http', 'ws')}/_stcore/stream", [Subprotocol("streamlit")]
    return await connect(
        address,
        subprotocols=protocols,
        max_size=None,
        max_queue=None,
        proxy=None,
        open_timeout=None,
        ping_interval=None,
    )


async def _round_trips(url: str, path: str, count: int, moves: int, way: str = "post") -> list[float]:
    section, changes = MOVES[path]
    sockets = [await connected(url) for _ in range(count)]
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(count))
    visitors = [Visitor(socket, url, path) for socket in sockets]
    for visitor in visitors:
        await visitor.run()
    await asyncio.sleep(3 + count / 2)  # for each visitor's first statistics

    async def slide(visitor: Visitor, rng: random.Random) -> list[float]:
        start, trips = time.perf_counter(), []
        for move in range(moves):
            await asyncio.sleep(start + move + rng.random() - time.perf_counter())
            trips.append(await getattr(visitor, way)({section: changes(rng.random())}))
        return trips

    each = await asyncio.gather(*(slide(visitor, random.Random(seed)) for seed, visitor in enumerate(visitors)))
    for socket in sockets:
        await socket.close()
    return [trip for trips in each for trip in trips]


def _cell(url: str, path: str, way: str) -> str:
    alone, crowd = (float(np.percentile(asyncio.run(_round_trips(url, path, n, 20, way)), 95)) for n in (1, 20))
    return f"{duration(alone)} to {duration(crowd)}, {ratio(crowd / alone)}, {verdict(crowd <= 4 * alone)}"


def main() -> None:
    """Print the table."""
    rows = []
    with serving(environment={"CUDA_VISIBLE_DEVICES": ""}) as server:
        for path in MOVES:
            asyncio.run(_round_trips(server.url, path, 1, 3))
            rows.append([f"`/{path}`", *(_cell(server.url, path, way) for way in ("post", "run"))])
    print(f"The round trip's 95th percentile, from one visitor to twenty, with server and clients on {processor()}\n")
    print(table(["Page", "Through the channel (at most 4x)", "As reruns"], rows))


if __name__ == "__main__":
    main()
