"""Objects as COCO's annotations and results."""

from __future__ import annotations

import json
from collections.abc import Collection, Iterable, Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes, ordered
from augscope.core.sample import Sample
from augscope.core.shapes import Segment, Skeleton, rings_of
from augscope.formats.writing.objects import finite, keypoints_of, rotated
from augscope.formats.writing.polygons import ring_area

CocoEntry = dict[str, Any]


def objects_of(sample: Sample, keypoints: int | None = None) -> list[CocoEntry]:
    """Return a sample's annotations, still without their ``id`` and ``image_id``.

    Loaders stack an image's keypoints, so an object whose class has no skeleton gets `keypoints` of them too; by
    default as many as the sample has.
    """
    boxes = sample.boxes
    entries = _entries(boxes, sample, keypoints)
    for entry, crowd in zip(entries, boxes.crowd.tolist(), strict=True):
        entry.setdefault("area", round(abs(entry["bbox"][2] * entry["bbox"][3]), 4))
        entry["iscrowd"] = int(crowd)
    for row in () if boxes.difficult is None else np.flatnonzero(boxes.difficult):
        entries[row]["difficult"] = 1
    return entries


def results(sample: Sample) -> list[CocoEntry]:
    """Return a sample's detections as results, still without their ``image_id``. Scores keep every bit."""
    found = finite(sample.detections)
    entries = _entries(found.but(xyxy=ordered(found.xyxy)), sample, None)
    return [entry | {"score": float(str(score))} for entry, score in zip(entries, found.scores, strict=True)]


def category_shift(classes: Mapping[int, str], used: Collection[int]) -> int:
    """Return what to add to class numbers so that objects' ids start at 1: torchvision takes 0 for the background."""
    labels = [label for label, name in classes.items() if label in used or name.strip("_").lower() != "background"]
    return 1 if 0 in labels else 0


def of_image(entries: Iterable[CocoEntry], image_id: int | str, shift: int) -> Iterator[CocoEntry]:
    """Yield annotations or results with their image's id, and with `shift` added to their class numbers."""
    for entry in entries:
        yield {"image_id": image_id, **entry, "category_id": entry["category_id"] + shift}


def categories(
    classes: Mapping[int, str], skeletons: Mapping[int, Skeleton], keypoints: int = 0, shift: int = 0
) -> Iterator[CocoEntry]:
    """Yield the classes. Where there are `keypoints` and no class has a skeleton, each gets one of that many."""
    unknown = Skeleton() if keypoints and not skeletons else None
    for label, name in sorted(classes.items()):
        entry: CocoEntry = {"id": label + shift, "name": name}
        if skeleton := skeletons.get(label, unknown):
            numbers = [str(at) for at in range(_length(skeleton) or keypoints)]
            entry["keypoints"] = list(skeleton.names) or numbers
            entry["skeleton"] = [[first + 1, second + 1] for first, second in skeleton.edges]
            if skeleton.flip_idx:
                entry["flip_idx"] = list(skeleton.flip_idx)
        yield entry


def document(images: Iterable[CocoEntry], objects: Iterable[CocoEntry], classes: Iterable[CocoEntry]) -> Iterator[str]:
    """Yield an annotation file piece by piece, so that a set of any size takes no memory. It numbers the `objects`."""
    yield '{"info": {"description": "Written by augscope"}, "licenses": [],\n"categories": '
    yield from listing(classes)
    yield ',\n"images": '
    yield from listing(images)
    yield ',\n"annotations": '
    yield from listing({"id": number, **entry} for number, entry in enumerate(objects, 1))
    yield "}\n"


def labels_file(sample: Sample, image: str, image_id: int | str = 1) -> str:
    """Return the annotation file of one sample. `image` is what to call its file.

    Classes keep their numbers, so that the file fits the dataset's own labels and detections.
    """
    height, width = sample.size
    entry = {"id": image_id, "file_name": image, "height": height, "width": width, "weights": sample.weights}
    names = sample.classes or {label: str(label) for label in sample.boxes.labels.tolist()}
    classes = categories(names, sample.skeletons, _count(sample.boxes))
    return "".join(document([entry], of_image(objects_of(sample), image_id, 0), classes))


def listing(entries: Iterable[CocoEntry]) -> Iterator[str]:
    """Yield a JSON list, an entry a line."""
    yield "["
    for number, entry in enumerate(entries):
        yield (",\n" if number else "\n") + json.dumps(entry)
    yield "\n]"


def _xywh(xyxy: NDArray[np.float64]) -> list[list[float]]:
    xyxy = xyxy.round(4)
    return np.hstack([xyxy[:, :2], xyxy[:, 2:] - xyxy[:, :2]]).round(4).tolist()


def _count(boxes: Boxes) -> int:
    return 0 if boxes.keypoints is None else boxes.keypoints.shape[1]


def _length(skeleton: Skeleton) -> int:
    return len(skeleton.names or skeleton.flip_idx)


def _entries(boxes: Boxes, sample: Sample, keypoints: int | None) -> list[CocoEntry]:
    """What annotations and results have in common."""
    labels = boxes.labels.tolist()
    entries = [{"category_id": label, "bbox": bbox} for label, bbox in zip(labels, _xywh(boxes.xyxy), strict=True)]
    for row in np.flatnonzero(rotated(boxes)):
        assert boxes.corners is not None
        ring = boxes.corners[row].round(4)
        # COCO has no rotated box. Tools for them read one from the segmentation, and others still get a true bbox.
        corners = ring.ravel().tolist()
        entries[row] |= {"corners": corners, "segmentation": [corners], "area": round(ring_area(ring), 4)}
    for entry, segment in zip(entries, boxes.segments, strict=True):
        if segment is not None:
            entry |= _outline(segment, sample.size)
    if count := _count(boxes) if keypoints is None else keypoints:
        lengths = {label: _length(skeleton) for label, skeleton in sample.skeletons.items()}
        all_points = keypoints_of(boxes, max([count, *lengths.values()])).round(4)
        for entry, points in zip(entries, all_points, strict=True):
            labelled = np.flatnonzero(points[:, 2])
            length = max(lengths.get(entry["category_id"]) or count, labelled.max(initial=-1) + 1)
            entry["keypoints"] = [value for x, y, seen in points[:length].tolist() for value in (x, y, int(seen))]
            entry["num_keypoints"] = len(labelled)
    return entries


def _outline(segment: Segment, size: tuple[int, int]) -> CocoEntry:
    """An object's ``segmentation`` and ``area``. Run lengths are plain, since ``frPyObjects`` takes no others."""
    if rings := rings_of(segment):
        polygons = [ring.round(4).ravel().tolist() for ring in rings]
        return {"segmentation": polygons, "area": round(sum(map(ring_area, rings)), 4)}
    height, width = size
    bitmap, (left, top, _, _) = segment.patch()
    bitmap = bitmap[: max(height - int(top), 0), : max(width - int(left), 0)]
    columns, rows = np.nonzero(np.diff(bitmap.T, prepend=False, append=False))
    # A run that reaches the foot of a column and goes on at the head of the next is one run.
    places, times = np.unique((columns + int(left)) * height + rows + int(top), return_counts=True)
    counts = np.diff(places[(times == 1) & (places < height * width)], prepend=0, append=height * width)
    return {"segmentation": {"size": [height, width], "counts": counts.tolist()}, "area": int(bitmap.sum())}
