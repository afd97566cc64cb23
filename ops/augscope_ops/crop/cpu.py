"""TensorFlow's sampling loop, rounding for rounding and random word for random word. ``crop.cu`` is its twin."""

from __future__ import annotations

from typing import Any, TypeAlias

import numpy as np
from numpy.typing import NDArray

from .._arrays import as_host_array, frozen
from .._jit import as_int, kernel, subroutine
from .._philox import LOW_WORD, WORD_BITS, philox
from .._threads import run_split
from .request import Crop, CropRequest, empty_crops

DRAWS_PER_THREAD = 2048
_STATELESS_KEY = np.uint64(0x02461E29_3EC8F720)
_NO_SEEDS = frozen(np.empty((0, 2), np.int64))
_NO_LOG = np.empty((0, 0))
_ZERO, _ONE = np.uint64(0), np.uint64(1)

Stream: TypeAlias = tuple[Any, ...]
"""The key, the counter's two halves, the block's unused words in two halves, and how many those are; all uint64."""


def draw(request: CropRequest, log: NDArray[np.float64] = _NO_LOG) -> Crop:
    """Make the draws of a request.

    For a single draw, `log` may have a row for each attempt. It receives the aspect ratio, the window as
    (y, x, height, width) with a height of 0 if none fits, and the covered share of each box.
    """
    crops = empty_crops(np, request.draws)
    seeds = _NO_SEEDS if request.seeds is None else frozen(as_host_array("seed", request.seeds))
    inputs = (request.sizes, request.covers, request.boxes, request.ranges, request.max_attempts, seeds, request.stream)
    run_split(lambda start, stop: _draw_rows(*inputs, *crops, log, start, stop), request.draws, DRAWS_PER_THREAD)
    return crops


@subroutine
def _next_word(stream: Stream) -> tuple[int, Stream]:
    key, low, high, front, back, left = stream
    if left == _ZERO:
        front, back = philox(key, low, high)
        low, left = low + _ONE, np.uint64(4)
        high += np.uint64(low == _ZERO)
    rest = (key, low, high, front >> WORD_BITS | back << WORD_BITS, back >> WORD_BITS, left - _ONE)
    return as_int(front & LOW_WORD), rest


@subroutine
def _below(bound: int, stream: Stream) -> tuple[int, Stream]:
    """A uniform integer under `bound`."""
    unfair = np.uint32(0xFFFFFFFF) % np.uint32(bound) + _ONE if bound & (bound - 1) else _ZERO
    while True:
        word, stream = _next_word(stream)
        if np.uint64(word) >= unfair:
            return as_int(np.uint32(word) % np.uint32(bound)), stream


@subroutine
def _whole(number: Any, highest: float) -> int:
    """Round to an integer. Whatever is above `highest` is too large for any image, and must not overflow."""
    return as_int(np.rint(number) if number < highest else highest)


@subroutine
def _width(height: int, aspect: np.float32) -> int:
    return _whole(np.float32(height) * aspect, 2.0**32)


@subroutine
def _window(
    rows: int, columns: int, aspect: np.float32, least: np.float32, most: np.float32, stream: Stream
) -> tuple[tuple[int, int, int, int], Stream]:
    """A window (y, x, height, width) whose area is from `least` to `most`; all 0 if this attempt finds none."""
    height, tallest = _whole(np.sqrt(least / aspect), 2.0**62), _whole(np.sqrt(most / aspect), 2.0**62)
    if _width(tallest, aspect) > columns:
        tallest = as_int((columns + 0.5 - np.float64(np.float32(1e-7))) / np.float64(aspect))
        if _width(tallest, aspect) > columns:
            tallest -= 1
    tallest = rows if rows < tallest else tallest
    if height < tallest:
        extra, stream = _below(tallest - height + 1, stream)
        height += extra
    else:
        height = tallest
    if np.float32(height * _width(height, aspect)) < least:
        height += 1
    if np.float32(height * _width(height, aspect)) > most:
        height -= 1
    width = _width(height, aspect)
    if not (least <= np.float32(height * width) <= most and 0 < height <= rows and 0 < width <= columns):
        return (0, 0, 0, 0), stream
    y = x = 0
    if height < rows:
        y, stream = _below(rows - height, stream)
    if width < columns:
        x, stream = _below(columns - width, stream)
    return (y, x, height, width), stream


@subroutine
def _covered(window: tuple[int, int, int, int], top: int, left: int, bottom: int, right: int) -> np.float32:
    """The share of a box that lies in the window, or -1 for a box of no area, which never counts."""
    y, x, height, width = window
    area = (bottom - top) * (right - left)
    if area < 1:
        return np.float32(-1)
    tall, wide = min(bottom, y + height) - max(top, y), min(right, x + width) - max(left, x)
    return np.float32(tall * wide if tall > 0 and wide > 0 else 0) / np.float32(area)


@kernel
def _draw_rows(
    sizes: NDArray[np.int64],
    covers: NDArray[np.float32],
    boxes: NDArray[np.float32],
    ranges: tuple[np.float32, ...],
    max_attempts: int,
    seeds: NDArray[np.int64],
    origin: tuple[int, int, int],
    begin: NDArray[np.int32],
    size: NDArray[np.int32],
    bboxes: NDArray[np.float32],
    attempts: NDArray[np.int32],
    fell_back: NDArray[np.bool_],
    log: NDArray[np.float64],
    start: int,
    stop: int,
) -> None:
    for row in range(start, stop):
        if len(seeds):
            key, high = philox(_STATELESS_KEY, np.uint64(seeds[row, 0]), np.uint64(seeds[row, 1]))
            low = _ZERO
        else:
            # Each call of the stateful op owns max_attempts blocks, however many it uses.
            key, low = np.uint64(origin[0]), np.uint64(origin[1]) + np.uint64(row * max_attempts)
            high = np.uint64(origin[2]) + np.uint64(low < np.uint64(origin[1]))
        stream = (key, low, high, _ZERO, _ZERO, _ZERO)
        own = row if len(sizes) > 1 else 0
        rows, columns, cover = sizes[own, 0], sizes[own, 1], covers[row if len(covers) > 1 else 0]
        tall, wide = np.float32(rows), np.float32(columns)
        least, most = ranges[2] * wide * tall, ranges[3] * wide * tall

        attempt, accepted, window = 0, False, (0, 0, 0, 0)
        while attempt < max_attempts and not accepted:
            word, stream = _next_word(stream)
            aspect = np.float32(word & 0x7FFFFF) * np.float32(2.0**-23) * (ranges[1] - ranges[0]) + ranges[0]
            window = (0, 0, 0, 0)
            if aspect > 0 and ranges[2] <= ranges[3]:
                window, stream = _window(rows, columns, aspect, least, most, stream)
            for box in range(max(len(boxes), 1) if window[2] else 0):
                top, left, bottom, right = 0, 0, rows, columns
                if len(boxes):
                    top, left = as_int(boxes[box, 0] * tall), as_int(boxes[box, 1] * wide)
                    bottom, right = as_int(boxes[box, 2] * tall), as_int(boxes[box, 3] * wide)
                share = _covered(window, top, left, bottom, right)
                accepted |= share >= cover
                if len(log):
                    log[attempt, 5 + box] = share
                elif accepted:
                    break
            if len(log):
                log[attempt, 0] = aspect
                log[attempt, 1], log[attempt, 2], log[attempt, 3], log[attempt, 4] = window
            attempt += 1

        y, x, height, width = window if accepted else (0, 0, rows, columns)
        begin[row, 0], begin[row, 1], begin[row, 2] = y, x, 0
        size[row, 0], size[row, 1], size[row, 2] = height, width, -1
        bboxes[row, 0, 0, 0], bboxes[row, 0, 0, 2] = np.float32(y) / tall, np.float32(y + height) / tall
        bboxes[row, 0, 0, 1], bboxes[row, 0, 0, 3] = np.float32(x) / wide, np.float32(x + width) / wide
        attempts[row], fell_back[row] = attempt, not accepted
