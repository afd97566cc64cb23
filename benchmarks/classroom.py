"""A class of 100 on one server: they arrive, each uploads a photo of their own, and each moves a slider now and then.

With --capped they bring large photos to a server with a small cap on its memory, which it must keep to.
"""

from __future__ import annotations

import asyncio
import random
import sys
import time
import uuid
from concurrent.futures import ThreadPoolExecutor
from typing import Any, NamedTuple

import cv2
import numpy as np
import psutil
import requests
from streamlit.proto.BackMsg_pb2 import BackMsg
from streamlit.proto.ForwardMsg_pb2 import ForwardMsg

from benchmarks.browsing import Server, serving
from benchmarks.timing import duration, processor, table
from benchmarks.visitors import MOVES, Visitor, connected

PUPILS, ARRIVAL_SECONDS, MOVES_EACH, SECONDS_BETWEEN_MOVES = 100, 60, 10, 5
_PAGES = "grid-mask", "crop", "paste", "mask-pixel"
# The clients are no browsers, and have no cookie to show with an upload.
_ENVIRONMENT = {"CUDA_VISIBLE_DEVICES": "", "STREAMLIT_SERVER_ENABLE_XSRF_PROTECTION": "false"}


class Pupil(Visitor):
    """A visitor who can also upload, and who notes being told of the cap."""

    session = uploader = ""
    was_refused = False

    def heard(self, answer: ForwardMsg) -> None:
        element = answer.delta.new_element
        self.session = answer.new_session.initialize.session_id or self.session
        self.uploader = (
            element.file_uploader.id if element.file_uploader.label == "Upload your files" else self.uploader
        )
        self.was_refused |= "visitors share" in element.alert.body

    async def upload(self, url: str, content: bytes) -> float:
        """Upload a photo, and return the seconds until the page has run on it."""
        start, file_id = time.perf_counter(), uuid.uuid4().hex
        with requests.Session() as http:
            http.trust_env = False
            address = f"{url}/_stcore/upload_file/{self.session}/{file_id}"
            answer = await asyncio.to_thread(http.put, address, files={"file": ("own.jpg", content)})
        if answer.ok:
            message = BackMsg()
            state = message.rerun_script.widget_states.widgets.add(id=self.uploader).file_uploader_state_value
            state.uploaded_file_info.add(name="own.jpg", size=len(content), file_id=file_id)
            await self.rerun(message)
        else:
            await self.finished()
        return time.perf_counter() - start


class Lesson(NamedTuple):
    """The seconds that one pupil waited, whether their upload was shown, and whether they ever met the cap."""

    opening: float
    upload: float
    moves: list[float]
    was_admitted: bool
    was_refused: bool


async def _attend(url: str, number: int, photo: bytes, spread: float, leave: asyncio.Barrier) -> Lesson:
    rng, path = random.Random(number), _PAGES[number % len(_PAGES)]
    section, changes = MOVES[path]
    await asyncio.sleep(spread * rng.random())
    async with await connected(url) as socket:
        pupil = Pupil(socket, url, path)
        opening, upload, moves = await pupil.rerun(BackMsg()), await pupil.upload(url, photo), []
        was_admitted = not pupil.was_refused
        for _ in range(MOVES_EACH * was_admitted):
            await asyncio.sleep(2 * SECONDS_BETWEEN_MOVES * rng.random() * bool(spread))
            pupil.line.close()  # The server ends a connection that has been idle.
            if (trip := await pupil.post({section: changes(rng.random())})) is None:
                await pupil.rerun(BackMsg())
            else:
                moves.append(trip)
        await leave.wait()
    return Lesson(opening, upload, moves, was_admitted, pupil.was_refused)


async def _class(server: Server, numbers: range, photo: bytes) -> tuple[list[Lesson], int]:
    """Return what each pupil met, and the server's highest memory."""
    asyncio.get_running_loop().set_default_executor(ThreadPoolExecutor(len(numbers)))
    leave, spread = asyncio.Barrier(len(numbers)), ARRIVAL_SECONDS * (len(numbers) > 1)
    lessons = asyncio.gather(*(_attend(server.url, number, photo, spread, leave) for number in numbers))
    process, peak = psutil.Process(server.pid), 0
    while not lessons.done():
        peak = max(peak, process.memory_info().rss)
        await asyncio.sleep(0.02)
    return lessons.result(), peak


def _row(label: str, lessons: list[Lesson], peak: int) -> list[Any]:
    waits = [each.opening for each in lessons], [each.upload for each in lessons]
    moves = [trip for each in lessons for trip in each.moves]
    times = [" / ".join(map(duration, np.percentile(each, [50, 95]))) for each in (*waits, moves)]
    admitted = [each for each in lessons if each.was_admitted]
    return [label, *times, f"{peak >> 20:,} MiB", len(admitted), sum(each.was_refused for each in admitted)]


def _photo(width: int, height: int) -> bytes:
    pixels = np.random.default_rng(0).integers(0, 256, (height // 20, width // 20, 3), np.uint8)
    return cv2.imencode(".jpg", cv2.resize(pixels, (width, height)))[1].tobytes()


def main() -> None:
    """Print the table."""
    is_capped, rows, photo = "--capped" in sys.argv, [], _photo(1920, 1080)
    with serving(*["--max-memory", "2"] * is_capped, environment=_ENVIRONMENT) as server:
        for _ in ("to load the kernels", "to be timed"):
            alone = [asyncio.run(_class(server, range(at, at + 1), photo)) for at in range(len(_PAGES))]
        rows.append(_row("One at a time, 1080p", [each[0][0] for each in alone], max(each[1] for each in alone)))
        label, photo = ("12 megapixels, a cap of 2,048 MiB", _photo(4000, 3000)) if is_capped else ("1080p", photo)
        rows.append(_row(f"{PUPILS}, {label}", *asyncio.run(_class(server, range(PUPILS), photo))))
    print(f"Waits as median / 95th percentile, with server and clients on {processor()}\n")
    print(
        table(
            ["Visitors", "Opening a page", "An upload", "A move", "Peak memory", "Admitted", "Of those, met the cap"],
            rows,
        )
    )


if __name__ == "__main__":
    main()
