"""Changes annotations and images of a COCO file."""

from __future__ import annotations

import json
import math
from collections import Counter
from collections.abc import Iterator, Mapping, Sequence
from typing import Any

import numpy as np

from augscope.core.errors import DataError
from augscope.formats.labels.segments import RunLengths
from augscope.formats.writing.patching import json_spans
from augscope.formats.writing.patching.edits import FileEdits, ObjectEdit, Span, Splice, number_text, spliced
from augscope.formats.writing.patching.json_spans import JsonValue


def patched(text: str, edits: FileEdits) -> str:
    """Return the file's text with the edits made. The reader has found it to be sound JSON."""
    start = json_spans.after_gap(text, 0)
    if text[start] == "[":
        return spliced(text, _annotations(text, start, edits))
    lists = {key: at for key, (at, _) in json_spans.members(text, start).items() if text[at] == "["}
    splices: list[Splice] = []
    if "annotations" in lists:
        splices += _annotations(text, lists["annotations"], edits)
    elif edits.objects:
        raise DataError('its objects are not in a list called "annotations"')
    if "images" in lists and (edits.sizes or edits.removed_images):
        splices += _images(text, lists["images"], edits)
    return spliced(text, splices)


def _id_text(value: object) -> str:
    """The reader takes 7, 7.0, "7" and "007" for one id."""
    text = str(value).strip().removesuffix(".0")
    return str(int(text)) if text.isdecimal() else text


def _images(text: str, start: int, edits: FileEdits) -> Iterator[Splice]:
    sizes = {_id_text(image_id): size for image_id, size in edits.sizes.items()}
    gone = set(map(_id_text, edits.removed_images))
    spans, removed = [], []
    for item in json_spans.items(text, start):
        image_id = _id_text(item.value.get("id")) if isinstance(item.value, dict) else ""
        spans.append((item.start, item.end))
        removed.append(image_id in gone)
        if image_id in sizes and image_id not in gone:
            fields = json_spans.members(text, item.start)
            for key, length in zip(("height", "width"), sizes[image_id], strict=True):
                yield Splice(*fields[key], str(length))
    yield from json_spans.removals(spans, removed)


def _annotations(text: str, start: int, edits: FileEdits) -> Iterator[Splice]:
    waiting = {(_id_text(edit.image_id), edit.place, edit.occurrence): edit for edit in edits.objects}
    wanted = {key[:2] for key in waiting}
    gone = set(map(_id_text, edits.removed_images))
    seen: Counter[tuple[str, int]] = Counter()
    spans, removed, position = [], [], 0
    for item in json_spans.items(text, start):
        entry = item.value if isinstance(item.value, dict) else {}
        image_id, place = _id_text(entry.get("image_id", 1)), entry.get("id")
        if type(place) is not int or not 0 <= place < 2**63:
            place = ~position
        edit = None
        if entry.keys() & {"bbox", "segmentation", "keypoints"}:
            position += 1
            if (image_id, place) in wanted:
                edit = waiting.pop((image_id, place, seen[image_id, place]), None)
                seen[image_id, place] += 1
        spans.append((item.start, item.end))
        removed.append(image_id in gone or (edit is not None and edit.after is None))
        if edit is not None:
            _check_box(text, item, edit, edits)
            if not removed[-1]:
                yield from _annotation(text, item, edit, edits)
    if waiting:
        raise DataError("some of its annotations could not be found again")
    yield from json_spans.removals(spans, removed)


def _check_box(text: str, item: JsonValue, edit: ObjectEdit, edits: FileEdits) -> None:
    """Where ids are used twice, make sure that the annotation is the one that is meant."""
    spans = json_spans.numbers_in(text, json_spans.members(text, item.start).get("bbox", (0, 0)))
    is_plain = len(spans) == 4 and not edit.ring_points
    if is_plain and not np.allclose(_values(text, spans), edits.numbers(edit.before, edit.size), atol=0.01):
        raise DataError("some of its annotations could not be told apart")


def _annotation(text: str, item: JsonValue, edit: ObjectEdit, edits: FileEdits) -> Iterator[Splice]:
    assert edit.after is not None
    entry, fields = item.value, json_spans.members(text, item.start)
    box = json_spans.numbers_in(text, fields.get("bbox", (0, 0)))
    if len(box) != 4:
        raise DataError("an annotation has no bbox of four numbers that could be changed")
    yield from edits.box_splices(edit, box)
    if (area := _area(entry, edit)) is not None:
        yield Splice(*fields["area"], number_text(area))
    if edit.matrix is None:
        return
    if isinstance(entry.get("segmentation"), dict):
        yield Splice(*fields["segmentation"], json.dumps(_turned_bitmap(entry["segmentation"], edit)))
    elif entry.get("segmentation"):
        yield from _moved(text, json_spans.numbers_in(text, fields["segmentation"]), edit)
    keypoints = json_spans.numbers_in(text, fields.get("keypoints", (0, 0)))
    for at in range(0, len(keypoints) - 2, 3):
        if any(_values(text, keypoints[at : at + 3])):
            yield from _moved(text, keypoints[at : at + 2], edit)


def _area(entry: Mapping[str, Any], edit: ObjectEdit) -> float | None:
    """Return the new area, if the old one was worked out from what changes."""
    assert edit.after is not None
    old = entry.get("area")
    if not isinstance(old, int | float):
        return None
    before, after = (float(np.prod(xyxy[2:] - xyxy[:2])) for xyxy in (edit.before, edit.after))
    if not entry.get("segmentation"):
        return after if math.isclose(abs(old), abs(before), rel_tol=0.01) and not math.isclose(old, after) else None
    scale = 1.0 if edit.matrix is None else abs(float(np.linalg.det(edit.matrix[:, :2])))
    return old * scale if old <= 1 and not math.isclose(scale, 1) else None


def _values(text: str, spans: Sequence[Span]) -> list[float]:
    return [float(text[start:end]) for start, end in spans]


def _moved(text: str, spans: Sequence[Span], edit: ObjectEdit) -> Iterator[Splice]:
    if len(spans) % 2:
        raise DataError("a polygon has an odd count of numbers")
    values = edit.moved(_values(text, spans)).ravel().tolist()
    return (Splice(*span, number_text(value)) for span, value in zip(spans, values, strict=True))


def _turned_bitmap(encoded: Mapping[str, Any], edit: ObjectEdit) -> dict[str, Any]:
    """Turn run lengths with their image, and keep them compressed or plain as they were."""
    from pycocotools import mask as coco_mask

    height, width = edit.size
    counts = encoded["counts"]
    if list(encoded["size"]) != [width, height]:
        raise DataError("a run-length mask has another size than its image is stored with")
    bitmap, (left, top, _, _) = RunLengths(
        counts.encode() if isinstance(counts, str) else counts, (width, height)
    ).patch()
    rows, columns = np.nonzero(bitmap)
    x, y = edit.moved(np.column_stack([columns + left, rows + top]) + 0.5).astype(np.intp).T
    turned = np.zeros((height, width), np.uint8, order="F")
    turned[y, x] = 1
    if isinstance(counts, str):
        counts = coco_mask.encode(turned)["counts"].decode()
    else:
        changes = np.flatnonzero(np.diff(turned.ravel(order="F"), prepend=0))
        counts = np.diff(changes, prepend=0, append=turned.size).tolist()
    return {**encoded, "size": [height, width], "counts": counts}
