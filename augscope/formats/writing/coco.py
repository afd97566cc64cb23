"""Boxes as COCO's annotations and results."""

from __future__ import annotations

import json
from collections.abc import Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.boxes import Boxes, Segment, ordered
from augscope.formats.labels.segments import Polygons
from augscope.sample import Sample

Entry = dict[str, Any]

_THINNEST = 0.01
"""Pixels. A thinner sliver of a box would be written as a box with no area."""


def writable(boxes: Boxes) -> Boxes:
    """Return the boxes that a label file can hold."""
    return boxes[np.abs(boxes.xyxy[:, 2:] - boxes.xyxy[:, :2]).min(axis=1) >= _THINNEST]


def finite(found: Boxes) -> Boxes:
    """Return the detections whose corners and score are numbers."""
    return found[np.isfinite(found.xyxy).all(axis=1) & np.isfinite(found.scores)]


def objects_of(sample: Sample) -> list[Entry]:
    """Return a sample's annotations, still without their ``id`` and ``image_id``."""
    boxes, entries = writable(sample.boxes), []
    for label, bbox, crowd, segment in zip(
        boxes.labels.tolist(), _xywh(boxes.xyxy), boxes.crowd.tolist(), boxes.segments, strict=True
    ):
        entry = {"category_id": label, "bbox": bbox, "area": round(bbox[2] * bbox[3], 4), "iscrowd": int(crowd)}
        entries.append(entry if segment is None else entry | _outline(segment, sample.size))
    return entries


def results(found: Boxes) -> list[Entry]:
    """Return detections as results, still without their ``image_id``. Scores keep every bit."""
    found = finite(found)
    return [
        {"category_id": label, "bbox": bbox, "score": float(str(score))}
        for label, bbox, score in zip(found.labels.tolist(), _xywh(found.xyxy), found.scores, strict=True)
    ]


def document(images: Iterable[Entry], objects: Iterable[Entry], classes: Mapping[int, str]) -> Iterator[str]:
    """Yield an annotation file piece by piece, so that a set of any size takes no memory. It numbers the `objects`."""
    yield '{"info": {"description": "Written by augscope"}, "licenses": [],\n"categories": '
    yield from listing({"id": label, "name": name} for label, name in sorted(classes.items()))
    yield ',\n"images": '
    yield from listing(images)
    yield ',\n"annotations": '
    yield from listing({"id": number, **entry} for number, entry in enumerate(objects, 1))
    yield "}\n"


def listing(entries: Iterable[Entry]) -> Iterator[str]:
    """Yield a JSON list, an entry a line."""
    yield "["
    for number, entry in enumerate(entries):
        yield (",\n" if number else "\n") + json.dumps(entry)
    yield "\n]"


def _xywh(xyxy: NDArray[np.float64]) -> list[list[float]]:
    xyxy = ordered(xyxy).round(4)
    return np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]]).round(4).tolist()


def _outline(segment: Segment, size: tuple[int, int]) -> Entry:
    """An object's ``segmentation`` and ``area``. Polygons that nothing has moved stay polygons."""
    from pycocotools import mask as coco_mask

    if isinstance(segment, Polygons) and (rings := segment.rings()):
        twice = sum(abs(x @ np.roll(y, 1) - y @ np.roll(x, 1)) for x, y in (ring.T for ring in rings))
        return {"segmentation": [ring.ravel().tolist() for ring in rings], "area": round(float(twice) / 2, 4)}
    height, width = size
    bitmap, (left, top, _, _) = segment.patch()
    bitmap = bitmap[: max(height - int(top), 0), : max(width - int(left), 0)]
    columns, rows = np.nonzero(np.diff(bitmap.T, prepend=False, append=False))
    # A run that reaches the foot of a column and goes on at the head of the next is one run.
    places, times = np.unique((columns + int(left)) * height + rows + int(top), return_counts=True)
    counts = np.diff(places[(times == 1) & (places < height * width)], prepend=0, append=height * width)
    packed = coco_mask.frPyObjects({"counts": counts.tolist(), "size": [height, width]}, height, width)
    return {"segmentation": {"size": [height, width], "counts": packed["counts"].decode()}, "area": int(bitmap.sum())}
