"""Resolve and check the regions, and describe the whole paste as one table that either backend carries out.

The table has six int64 columns. It starts with a row for each frame of each output, called a canvas::

    address, height, bytes of a row, row of its first region, number of regions, rows of all canvases before it

A row for each region of each canvas follows, in the order of pasting. Left and right count bytes of the canvas::

    address of its first source element, bytes of a source row, top, bottom, left, right
"""

from __future__ import annotations

from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from .._arrays import as_host_array
from .._checks import as_integers, check_real
from .._jit import as_int, kernel, subroutine
from .batch import STILL, ImageBatch, entries, is_one_array

CONVERTIBLE = tuple(map(np.dtype, (np.uint8, np.int16, np.int32, np.float32)))
"""The types that convert to one another. Kernels know them by their place here."""

ARGUMENTS = ("in_anchors", "shapes", "out_anchors")
_OMITTED, _ABSOLUTE, _RELATIVE = range(3)
_FINE, _FRAMES, _NOT_A_SHARE, _NOT_WHOLE, _PAST_SOURCE, _PAST_CANVAS = range(6)
_NO_PAIRS = np.empty((0, 2))


class Geometry(NamedTuple):
    """One of the three anchor and shape arguments, in whichever form it came."""

    name: str
    form: int
    pairs: NDArray[np.float64]
    """The (y, x) of every region of every frame of every output."""
    frames: NDArray[np.int64]
    """For each output, how many frames its entry describes."""


class Plan(NamedTuple):
    """The table, and its measures."""

    table: NDArray[np.int64]
    canvases: int
    rows: int
    """Of all canvases together."""
    total_bytes: int
    widest_row: int
    largest_canvas: int
    batches: list[ImageBatch]
    """What the table's addresses point into."""


def read_picks(in_ids: Any, batches: int, length: int) -> tuple[NDArray[np.int64], list[int]]:
    """The source of each region, numbered among the samples of all batches, and the regions per output."""
    if in_ids is None:
        return np.arange(batches * length, dtype=np.int64).reshape(batches, length).T.ravel(), [batches] * length
    if batches > 1:
        raise ValueError(f"in_ids needs exactly one batch, got {batches}")
    if is_one_array(entries("in_ids", in_ids, length)) and in_ids.ndim == 2:
        return as_integers("in_ids", in_ids, 0, length - 1).ravel(), [in_ids.shape[1]] * length
    lists = [as_integers(f"in_ids[{number}]", ids, 0, length - 1) for number, ids in enumerate(in_ids)]
    for number, ids in enumerate(lists):
        if ids.ndim != 1:
            raise ValueError(f"in_ids[{number}] must have shape (regions,), got {ids.shape}")
    return np.concatenate(lists), [len(ids) for ids in lists]


def read_geometry(name: str, absolute: Any, relative: Any, counts: list[int]) -> Geometry:
    """Check the shape of an anchor or shape argument against the regions per output."""
    if absolute is not None and relative is not None:
        raise ValueError(f"give {name} or {name}_rel but not both")
    frames = np.empty(len(counts), np.int64)
    frames.fill(1)
    if absolute is None and relative is None:
        return Geometry(name, _OMITTED, _NO_PAIRS, frames)
    name, form, value = (name, _ABSOLUTE, absolute) if relative is None else (f"{name}_rel", _RELATIVE, relative)
    if is_one_array(entries(name, value, len(counts))):
        value = as_host_array(name, value)
        if value.ndim in (3, 4) and value.shape[-1] == 2 and counts.count(value.shape[-2]) == len(counts):
            check_real(name, value)
            if value.ndim == 4:
                frames.fill(value.shape[1])
            return Geometry(name, form, value.astype(np.float64, order="C").reshape(-1, 2), frames)
    pairs = []
    for number, (entry, count) in enumerate(zip(value, counts, strict=True)):
        array = as_host_array(f"{name}[{number}]", entry)
        check_real(f"{name}[{number}]", array)
        if array.ndim == 3 and array.shape[1:] == (count, 2):
            frames[number] = len(array)
        elif array.shape != (count, 2) and (count or array.shape != (0,)):
            raise ValueError(
                f"{name}[{number}] must have shape ({count}, 2) or (frames, {count}, 2), got {array.shape}"
            )
        pairs.append(array.reshape(-1, 2))
    return Geometry(name, form, np.ascontiguousarray(np.concatenate(pairs, dtype=np.float64)), frames)


def make_plan(
    batches: list[ImageBatch],
    outputs: ImageBatch,
    picks: NDArray[np.int64],
    counts: list[int],
    geometry: list[Geometry],
) -> Plan:
    """Describe the paste of contiguous `batches` into contiguous `outputs`, or refuse it."""
    sources = batches[0].table() if len(batches) == 1 else np.concatenate([batch.table() for batch in batches])
    targets, regions = outputs.table(), np.array(counts, np.int64)
    frames = np.abs(targets[:, 1])  # a still has one frame
    canvases = sum(frames.tolist())
    table = np.empty((canvases + int(frames.dot(regions)), 6), np.int64)
    itemsizes = (batches[0].parts[0].itemsize, outputs.parts[0].itemsize)
    _, forms, pairs, described = zip(*geometry, strict=True)
    box, cursors = np.empty((3, 2)), np.zeros(3, np.int64)
    fault, *facts = _fill(
        sources, targets, itemsizes, picks, regions, forms, pairs, described, canvases, table, box, cursors
    )
    if fault == _FINE:
        rows, total_bytes, widest_row, largest_canvas = facts
        return Plan(table, canvases, rows, total_bytes, widest_row, largest_canvas, [*batches, outputs])

    output, frame, region, argument = facts
    name, place = geometry[argument].name, f"region {region} of output {output}"
    if fault == _FRAMES:
        raise ValueError(
            f"{name}[{output}] must describe 1 or {frames[output]} frames, got {described[argument][output]}"
        )
    if targets[output, 1] != STILL:
        place += f", frame {frame}"
    anchor, size, canvas_anchor = texts = [f"({y:.12g}, {x:.12g})" for y, x in box]
    if fault in (_NOT_A_SHARE, _NOT_WHOLE):
        expected = "shares from 0 to 1" if fault == _NOT_A_SHARE else "whole numbers of at least 0"
        raise ValueError(f"{name} must hold {expected}, got {texts[argument]} for {place}")
    if fault == _PAST_SOURCE:
        height, width = sources[picks[sum(counts[:output]) + region], 2:4]
        problem = f"in_anchors {anchor} and shapes {size} must stay inside the source"
    else:
        height, width = targets[output, 2:4]
        problem = f"out_anchors {canvas_anchor} and shapes {size} must stay inside the canvas"
    raise ValueError(f"{problem} of size ({height}, {width}), for {place}")


@subroutine
def _resolve(
    box: NDArray[np.float64], forms: tuple[int, int, int], source: tuple[int, int], canvas: tuple[int, int]
) -> tuple[int, int]:
    """Turn a region's three pairs into pixels where they lie. Returns a fault and the argument that has it."""
    for argument in range(3):
        for axis in range(2):
            value = box[argument, axis]
            if forms[argument] == _RELATIVE and not 0 <= np.float32(value) <= 1:
                return _NOT_A_SHARE, argument
            if forms[argument] == _ABSOLUTE and not (value >= 0 and value == np.floor(value)):
                return _NOT_WHOLE, argument
    for argument in range(3):
        for axis in range(2):
            if forms[argument] == _RELATIVE:
                extent = canvas[axis] if argument == 2 else source[axis]
                pixels = np.float32(extent) * np.float32(box[argument, axis])
                box[argument, axis] = np.ceil(pixels) if argument == 1 else np.floor(pixels)
            elif forms[argument] == _OMITTED:
                box[argument, axis] = (
                    source[axis] - box[0, axis] if argument == 1 and box[0, axis] < source[axis] else 0
                )
    for axis in range(2):
        if box[0, axis] + box[1, axis] > source[axis]:
            return _PAST_SOURCE, 0
        if box[2, axis] + box[1, axis] > canvas[axis]:
            return _PAST_CANVAS, 2
    return _FINE, 0


@kernel
def _fill(
    sources: NDArray[np.int64],
    targets: NDArray[np.int64],
    itemsizes: tuple[int, int],
    picks: NDArray[np.int64],
    regions: NDArray[np.int64],
    forms: tuple[int, int, int],
    pairs: tuple[NDArray[np.float64], ...],
    described: tuple[NDArray[np.int64], ...],
    canvases: int,
    table: NDArray[np.int64],
    box: NDArray[np.float64],
    cursors: NDArray[np.int64],
) -> tuple[int, int, int, int, int]:
    """Write the table. Returns its measures or, after a fault, where that lies; `box` then holds the region."""
    canvas, row, pick = 0, canvases, 0
    rows = total = widest = largest = 0
    for output in range(len(targets)):
        frames, height, width, count = abs(targets[output, 1]), targets[output, 2], targets[output, 3], regions[output]
        source_pixel, pixel = targets[output, 4] * itemsizes[0], targets[output, 4] * itemsizes[1]
        size = height * width * pixel
        for argument in range(3):
            if described[argument][output] != 1 and described[argument][output] != frames:
                return _FRAMES, output, 0, 0, argument
        for frame in range(frames):
            table[canvas, 0], table[canvas, 1] = targets[output, 0] + frame * size, height if size else 0
            table[canvas, 2], table[canvas, 3], table[canvas, 4], table[canvas, 5] = width * pixel, row, count, rows
            rows, total, canvas = rows + table[canvas, 1], total + size, canvas + 1
            for region in range(count):
                for argument in range(3):
                    if forms[argument] != _OMITTED:
                        at = cursors[argument] + (frame * count if described[argument][output] > 1 else 0) + region
                        box[argument, 0], box[argument, 1] = pairs[argument][at, 0], pairs[argument][at, 1]
                source = picks[pick + region]
                fault, argument = _resolve(box, forms, (sources[source, 2], sources[source, 3]), (height, width))
                if fault != _FINE:
                    return fault, output, frame, region, argument
                stride = sources[source, 3] * source_pixel
                y = as_int(box[0, 0]) + (0 if sources[source, 1] == STILL else frame * sources[source, 2])
                table[row, 0], table[row, 1] = (
                    sources[source, 0] + y * stride + as_int(box[0, 1]) * source_pixel,
                    stride,
                )
                table[row, 2], table[row, 3] = box[2, 0], box[2, 0] + box[1, 0]
                table[row, 4], table[row, 5] = as_int(box[2, 1]) * pixel, as_int(box[2, 1] + box[1, 1]) * pixel
                row += 1
        for argument in range(3):
            cursors[argument] += described[argument][output] * count
        pick += count
        if size and frames:
            widest, largest = max(widest, width * pixel), max(largest, size)
    return _FINE, rows, total, widest, largest
