"""Changes rows of a YOLO text file."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from augscope.formats.writing.patching.edits import (
    SHARE_DECIMALS,
    FileEdits,
    ObjectEdit,
    Span,
    Splice,
    number_text,
    spliced,
)
from augscope.formats.writing.polygons import clipped_ring

_BOX_FIELDS = 4


def patched(text: str, edits: FileEdits) -> str:
    """Return the file's text with the edits made."""
    lines = text.splitlines(keepends=True)
    edits = replace(edits, box_format="cxcywh", normalized=True)
    for edit in edits.objects:
        line = lines[edit.place - 1]
        lines[edit.place - 1] = "" if edit.after is None else spliced(line, _splices(line, edit, edits))
    return "".join(lines)


def _splices(line: str, edit: ObjectEdit, edits: FileEdits) -> Iterator[Splice]:
    spans = _fields(line.partition("#")[0])[1:]
    if edit.ring_points:
        yield _ring(line, spans[: 2 * edit.ring_points], edit)
        return
    yield from edits.box_splices(edit, spans[:_BOX_FIELDS])
    if edit.keypoints and edit.matrix is not None:
        rest = spans[_BOX_FIELDS:]
        width = 3 if len(rest) >= 3 * edit.keypoints else 2
        for start in range(0, width * edit.keypoints, width):
            pair = rest[start : start + 2]
            point = _points(line, pair, edit)
            if point.any() and (point >= 0).all():  # Otherwise it is not labelled.
                texts = _shares(edit.moved(point), edit)
                yield from (Splice(*span, text) for span, text in zip(pair, texts, strict=True))


def _fields(line: str) -> list[Span]:
    """A comma is a decimal mark where semicolons or spaces part the fields."""
    has_decimal_commas = ";" in line or len(line.split()) > _BOX_FIELDS
    pattern = r"[^\s;,]+(?:,[^\s;,]+)?" if has_decimal_commas else r"[^\s,]+"
    return [field.span() for field in re.finditer(pattern, line)]


def _ring(line: str, spans: Sequence[Span], edit: ObjectEdit) -> Splice:
    """A polygon's row has no box of its own, so the polygon is cut to the box."""
    assert edit.after is not None
    ring = edit.moved(_points(line, spans, edit))
    margin = 0.01
    if (ring < edit.after[:2] - margin).any() or (ring > edit.after[2:] + margin).any():
        ring = clipped_ring(ring, edit.after)
    separator = line[spans[0][1] : spans[1][0]]
    return Splice(spans[0][0], spans[-1][1], separator.join(_shares(ring, edit)))


def _points(line: str, spans: Sequence[Span], edit: ObjectEdit) -> NDArray[np.float64]:
    shares = [float(line[start:end].replace(",", ".")) for start, end in spans]
    return np.reshape(shares, (-1, 2)) * edit.size[::-1]


def _shares(points: NDArray[np.float64], edit: ObjectEdit) -> list[str]:
    return [number_text(share, SHARE_DECIMALS) for share in (points / edit.size[::-1]).ravel().tolist()]
