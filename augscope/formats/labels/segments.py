"""An object's own mask, kept as its file gave it and drawn only when asked for."""

from __future__ import annotations

import io
import math
import struct
from array import array
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from functools import lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError
from augscope.core.shapes import Patch, Segment
from augscope.core.shapes import Polygons as Polygons
from augscope.formats.images import read_pixels
from augscope.formats.images.header import check_size
from augscope.formats.storage.files import File, blaming


def pack_rings(rings: Iterable[Sequence[float]]) -> bytes | None:
    """Pack polygons ``[x1, y1, x2, y2, ...]`` as float32 points with a NaN point after each; None if none has area."""
    packed = []
    for ring in rings:
        count = len(ring)
        if count >= 6 and count % 2 == 0:
            try:
                packed.append(struct.pack(f"{count + 2}f", *ring, math.nan, math.nan))
            except struct.error as error:
                raise TypeError("a point needs numbers") from error
    return b"".join(packed) or None


def placed(shape: Any, relative: bool, size: tuple[int, int]) -> Segment | None:
    """Return a sheet's shape as a segment of an image of `size`. A tuple of shapes is one object's parts."""
    if isinstance(shape, bytes):
        return Polygons(shape, size, relative)
    return JoinedSegments(tuple(placed(part, relative, size) for part in shape)) if isinstance(shape, tuple) else shape


@dataclass(frozen=True, slots=True)
class RunLengths:
    """COCO's run lengths, column by column over `size` (height, width): compressed bytes, or an array of counts."""

    counts: bytes | array[int]
    size: tuple[int, int]

    def patch(self) -> Patch:
        """Decode the columns that the object touches, and no others."""
        check_size("A run-length mask", self.size)
        height, width = self.size
        counts = _expand(self.counts) if isinstance(self.counts, bytes) else np.asarray(self.counts, np.int64)
        # pycocotools would trust these, and hand back uninitialised memory where they fall short.
        if len(counts) == 0 or counts.min() < 0 or counts.max() > height * width or counts.sum() != height * width:
            raise DataError(f"A run-length mask does not add up to its size of {width} × {height}.")
        ends = np.cumsum(counts)
        filled = np.flatnonzero(counts[1::2]) * 2 + 1
        if len(filled) == 0:
            return _nothing()
        left = int(ends[filled[0] - 1]) // height
        right = (int(ends[filled[-1]]) - 1) // height + 1
        lengths = np.diff(np.clip(ends, left * height, right * height), prepend=left * height)
        columns = np.repeat(np.arange(len(counts)) % 2 == 1, lengths).reshape(right - left, height)
        rows = np.flatnonzero(columns.any(axis=0))
        top, bottom = int(rows[0]), int(rows[-1]) + 1
        return np.ascontiguousarray(columns[:, top:bottom].T), (float(left), float(top), float(right), float(bottom))


@dataclass(frozen=True, slots=True)
class RowRuns:
    """Run lengths, row by row and background first, over a window of `size` whose top left `corner` is x, y."""

    counts: array[int]
    size: tuple[int, int]
    corner: tuple[int, int] = (0, 0)

    def patch(self) -> Patch:
        """Decode the rows that the object touches."""
        bitmap, (top, left, _, _) = RunLengths(self.counts, self.size[::-1]).patch()
        return _cropped(bitmap.T, int(left) + self.corner[0], int(top) + self.corner[1])


@dataclass(frozen=True, slots=True)
class Cutout:
    """A small encoded image that is not 0 where the object is, and whose top left `corner` is x, y."""

    encoded: bytes
    corner: tuple[int, int]

    def patch(self) -> Patch:
        """Decode the image."""
        from augscope.formats.images import common

        with blaming("The mask"):
            pixels = common.decode(io.BytesIO(self.encoded), "The mask", labels=True)
            return _cropped(np.reshape(pixels[..., :3], (*pixels.shape[-3:-1], -1)).max(axis=-1) != 0, *self.corner)


@dataclass(frozen=True, slots=True)
class Coloured:
    """The pixels of an image whose R + 256 G + 65536 B is the object's `id`, as in COCO's panoptic format."""

    id: int
    file: File = field(repr=False)

    def patch(self) -> Patch:
        """Find the object's colour."""
        return _cropped(_ids(self.file) == self.id, 0, 0)


@lru_cache(4)  # One image's objects are asked for one after another.
def _ids(file: File) -> NDArray[np.int32]:
    pixels = read_pixels(file)[..., :3]
    return pixels.reshape(-1, *pixels.shape[-3:])[0] @ np.array([1, 256, 65536], np.int32)[: pixels.shape[-1]]


@dataclass(frozen=True, slots=True)
class JoinedSegments:
    """An object that was drawn in several pieces, some of them bitmaps."""

    parts: tuple[Any, ...]

    def patch(self) -> Patch:
        """Lay the pieces together."""
        patches = [(bitmap, np.array(span, int)) for bitmap, span in (p.patch() for p in self.parts) if bitmap.any()]
        if not patches:
            return _nothing()
        spans = np.array([span for _, span in patches])
        start = spans[:, :2].min(axis=0)
        width, height = spans[:, 2:].max(axis=0) - start
        check_size("A mask of several parts", (int(height), int(width)))
        whole = np.zeros((height, width), bool)
        for bitmap, span in patches:
            left, top, right, bottom = span - np.tile(start, 2)
            whole[top:bottom, left:right] |= bitmap
        return _cropped(whole, *start.tolist())


def _cropped(bitmap: NDArray[np.bool_], left: int, top: int) -> Patch:
    """Trim a bitmap at `left`, `top` to what it holds, without what lies left of the image or above it."""
    bitmap = bitmap[max(-top, 0) :, max(-left, 0) :]
    left = max(left, 0)
    top = max(top, 0)
    rows, columns = np.flatnonzero(bitmap.any(axis=1)), np.flatnonzero(bitmap.any(axis=0))
    if not len(rows):
        return _nothing()
    x1, y1, x2, y2 = int(columns[0]), int(rows[0]), int(columns[-1]) + 1, int(rows[-1]) + 1
    return np.ascontiguousarray(bitmap[y1:y2, x1:x2]), (left + x1, top + y1, left + x2, top + y2)


def _nothing() -> Patch:
    return np.zeros((1, 1), bool), (0.0, 0.0, 1.0, 1.0)


def _expand(text: bytes) -> NDArray[Any]:
    """Read COCO's compressed counts: five bits a character, each count from the fourth on as a difference."""
    codes = np.frombuffer(text, np.uint8).astype(np.int64) - 48
    last = np.flatnonzero(codes & 32 == 0)
    if len(last) == 0 or last[-1] != len(codes) - 1:
        return np.zeros(0, np.int64)
    first = np.concatenate([[0], last[:-1] + 1])
    digits = last - first + 1
    place = np.arange(len(codes)) - np.repeat(first, digits)
    counts = np.add.reduceat((codes & 31) << 5 * place, first) - ((codes[last] >> 4 & 1) << 5 * digits)
    counts[1::2] = np.cumsum(counts[1::2])
    counts[2::2] = np.cumsum(counts[2::2])
    return counts
