"""The server's round trip for twenty visitors who each move a slider once a second, beside that for one."""

from __future__ import annotations

import asyncio
import json
import random
import time
import uuid
from typing import Any

import numpy as np
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg
from websockets.asyncio.client import ClientConnection, connect
from websockets.typing import Subprotocol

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

    def __init__(self, socket: ClientConnection, path: str) -> None:
        self._socket, self._path = socket, path
        self._controls = self._fragment = ""

    async def run(self, edit: dict[str, Any] | None = None) -> float:
        """Run the whole page, or with an edit its picture, and return the seconds until that has finished."""
        message = BackMsg()
        message.rerun_script.page_name = self._path
        if edit:
            message.rerun_script.fragment_id = self._fragment
            state = json.dumps({"edit": {"id": uuid.uuid4().hex, "changes": edit}})
            message.rerun_script.widget_states.widgets.add(id=self._controls, json_value=state)
        start, pictures = time.perf_counter(), 0
        await self._socket.send(message.SerializeToString())
        while (answer := ForwardMsg.FromString(await self._socket.recv(False))).WhichOneof("type") != "script_finished":
            component = answer.delta.new_element.bidi_component
            pictures += component.id.endswith("-viewer")
            if component.id.endswith("-controls"):
                self._controls, self._fragment = component.id, answer.delta.fragment_id
        assert pictures == 1
        return time.perf_counter() - start


async def _round_trips(url: str, path: str, count: int, moves: int) -> list[float]:
    address, (section, changes) = f"{url.replace('http', 'ws')}/_stcore/stream", MOVES[path]
    sockets = [
        await connect(address, subprotocols=[Subprotocol("streamlit")], max_size=None, proxy=None) for _ in range(count)
    ]
    visitors = [Visitor(socket, path) for socket in sockets]
    for visitor in visitors:
        await visitor.run()
    await asyncio.sleep(3 + count / 2)  # for each visitor's first statistics

    async def slide(visitor: Visitor, rng: random.Random) -> list[float]:
        start, trips = time.perf_counter(), []
        for move in range(moves):
            await asyncio.sleep(start + move + rng.random() - time.perf_counter())
            trips.append(await visitor.run({section: changes(rng.random())}))
        return trips

    each = await asyncio.gather(*(slide(visitor, random.Random(seed)) for seed, visitor in enumerate(visitors)))
    for socket in sockets:
        await socket.close()
    return [trip for trips in each for trip in trips]


def main() -> None:
    """Print the table."""
    rows = []
    with serving(environment={"CUDA_VISIBLE_DEVICES": ""}) as server:
        for path in MOVES:
            asyncio.run(_round_trips(server.url, path, 1, 3))
            alone, crowd = (
                float(np.percentile(asyncio.run(_round_trips(server.url, path, n, 20)), 95)) for n in (1, 20)
            )
            rows.append(
                [f"`/{path}`", duration(alone), duration(crowd), ratio(crowd / alone), verdict(crowd <= 4 * alone)]
            )
    print(f"The 95th percentile of the round trip, with server and clients on {processor()}\n")
    print(table(["Page", "One visitor", "Twenty", "Ratio", "At most 4x"], rows))


if __name__ == "__main__":
    main()
