"""Video, through OpenCV."""

from __future__ import annotations

import os
from collections.abc import Iterator
from contextlib import contextmanager
from typing import IO, Any

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError
from augscope.core.limits import MAX_CLIP_PIXELS
from augscope.formats.images.common import frames_kept
from augscope.formats.images.header import Header, check_size

# Our own error says what is wrong with a file; FFmpeg would print its view of it too.
os.environ.setdefault("OPENCV_FFMPEG_LOGLEVEL", "-8")


def header(stream: IO[bytes], name: str) -> Header:
    """Read a clip's size and length."""
    with _capture(stream, name) as (_, head):
        return head


def decode(stream: IO[bytes], name: str, *, labels: bool = False, at_least: int | None = None) -> NDArray[Any]:
    """Decode a clip's frames as RGB; with `at_least`, which asks for a preview, only the first."""
    with _capture(stream, name) as (capture, head):
        clip = np.empty((1 if at_least else head.extents[0], *head.extents[1:], 3), np.uint8)
        for at, target in enumerate(clip):
            found, frame = capture.read()
            if not found:
                # A container's count of frames is an estimate.
                if at == 0 or at < 0.9 * len(clip) - 2:
                    raise DataError(f"{name} is cut short: it ends after {at} of {len(clip)} frames.")
                return clip[:at]
            target[...] = cv2.cvtColor(frame, cv2.COLOR_BGR2RGB)
    return clip


@contextmanager
def _capture(stream: IO[bytes], name: str) -> Iterator[tuple[cv2.VideoCapture, Header]]:
    capture = cv2.VideoCapture(stream, cv2.CAP_FFMPEG, [])  # type: ignore[call-overload]
    try:
        properties = cv2.CAP_PROP_FRAME_COUNT, cv2.CAP_PROP_FRAME_HEIGHT, cv2.CAP_PROP_FRAME_WIDTH
        frames, height, width = (int(capture.get(key)) for key in properties)
        if not capture.isOpened():
            raise DataError(f"{name} is not a video that can be decoded. It may be cut short.")
        check_size(name, (height, width), 3)
        kept, note = frames_kept(frames if frames > 0 else _count(stream, height * width), height, width)
        if not kept:
            raise DataError(f"{name} has no frames. It may be cut short.")
        yield capture, Header((kept, height, width), np.dtype(np.uint8), "clip", lossy=True, note=note)
    finally:
        capture.release()


def _count(stream: IO[bytes], pixels: int) -> int:
    """Count the frames of a recording that does not state its length, as far as they would be kept."""
    position = stream.tell()
    stream.seek(0)
    capture = cv2.VideoCapture(stream, cv2.CAP_FFMPEG, [])  # type: ignore[call-overload]
    frames = 0
    while frames * pixels <= MAX_CLIP_PIXELS and capture.grab():
        frames += 1
    capture.release()
    stream.seek(position)
    return frames
