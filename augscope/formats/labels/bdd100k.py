"""BDD100K, and Scalabel, whose format it is: a list of frames, each with its labels."""

from __future__ import annotations

from typing import Any

import numpy as np

from augscope.formats.labels.drawings import Drawing, add_drawings
from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.remarks import ATTRIBUTES, ignored, not_read
from augscope.formats.labels.segments import RunLengths, pack_rings
from augscope.formats.labels.shape_polygons import bounds_of
from augscope.formats.labels.values import class_of, number, size_of

NAME = "BDD100K"
SUFFIXES = (".json",)

_CROWDS = ignored("label", '"crowd" or "ignored"')
_ROAD_MARKINGS = ("lane", "drivable area", "area/")
_CURVE_STEPS = np.linspace(0, 1, 9)[1:, None]


def recognises(file: LabelFile) -> bool:
    """Tell whether a JSON document is a list of frames, or has one."""
    if not file.mentions("box2d", "poly2d", "videoName", "timestamp"):
        return False
    if _are_results(file.document) or _is_of_one_image(file.document):
        return True
    frames = [frame for frame in _frames(file.document)[:100] if isinstance(frame, dict)]
    labels = [label for frame in frames if isinstance(frame.get("labels"), list) for label in frame["labels"]]
    return any(isinstance(label, dict) and "category" in label for label in labels)


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Read a file of many frames, or one of the first release's: results, or the labels of one image."""
    document = file.document
    if _are_results(document):
        return [_read_results(file)]
    if _is_of_one_image(document):
        sheet = context.folder_sheet(file, NAME, noun="label")
        sheet.pictures[file.name] = ImageReference(file.name, str(document["name"]), own_file=True)
        _add(sheet, file.name, document["frames"][0]["objects"], "")
        return [sheet]
    sheet = LabelSheet(NAME, file.name, "label")
    for key, frame in enumerate(_frames(document)):
        with sheet.row(key, f"frame {key + 1}"):
            image = (frame.get("name") or frame["url"]).strip()
            if frame.get("videoName"):
                image = f"{frame['videoName']}/{image}"
            size = frame.get("size") or {}
            sheet.pictures[key] = ImageReference(file.name, image, size=size_of(size.get("height"), size.get("width")))
            _add(sheet, key, frame.get("labels") or [], f" of frame {key + 1}")
    return [sheet]


def _frames(document: Any) -> list[Any]:
    frames = document.get("frames", [document]) if isinstance(document, dict) else document
    return frames if isinstance(frames, list) else []


def _is_of_one_image(document: Any) -> bool:
    match document:
        case {"name": str(), "frames": [{"objects": list()}, *_]}:
            return True
    return False


def _are_results(document: Any) -> bool:
    match document:
        case [{"name": str(), "category": _, "bbox": list(), "score": _}, *_]:
            return True
    return False


def _read_results(file: LabelFile) -> LabelSheet:
    sheet = LabelSheet(NAME, file.name, "detection", only_detections=True)
    for at, entry in enumerate(file.document):
        with sheet.row(None, at):
            image = entry["name"].strip()
            sheet.pictures[image] = ImageReference(file.name, image)
            x1, y1, x2, y2 = map(number, entry["bbox"])
            sheet.add(image, at, (x1, y1, x2 + 1, y2 + 1), class_of(entry["category"]), number(entry["score"]))
    return sheet


def _add(sheet: LabelSheet, key: int | str, labels: list[Any], of_frame: str) -> None:
    drawings = []
    for at, label in enumerate(labels):
        where = f"label {at + 1}{of_frame}"
        with sheet.row(key, where):
            category = str(label.get("category") or "").strip()
            drawing = _drawing(label, category)
            if drawing is None:
                sheet.remark(not_read(f"{category:.40} label".strip()), key, where)
                continue
            attributes = dict(label.get("attributes") or {})
            marks = [attributes.pop(mark, None) for mark in ("crowd", "Crowd", "ignored")]
            drawing.place = at
            drawing.label = category
            drawing.crowd = any(marks)
            drawing.score = None if label.get("score") is None else number(label["score"])
            drawings.append(drawing)
            sheet.remark(_CROWDS, key, where, drawing.crowd)
            sheet.remark(ATTRIBUTES, key, where, sum(each not in (False, "none", "NA") for each in attributes.values()))
    add_drawings(sheet, key, drawings)


def _drawing(label: dict[str, Any], category: str) -> Drawing | None:
    drawing = None
    if label.get("rle"):
        size = size_of(*label["rle"]["size"]) or (0, 0)
        runs = RunLengths(label["rle"]["counts"].encode(), size)
        drawing = Drawing(runs.patch()[1], runs)
    elif not category.startswith(_ROAD_MARKINGS):
        rings = [_ring(each) for each in label.get("poly2d") or () if isinstance(each, dict) and each.get("closed")]
        if rings:
            drawing = Drawing(bounds_of([value for ring in rings for value in ring]), pack_rings(rings))
    if label.get("box2d"):
        x1, y1, x2, y2 = (number(label["box2d"][corner]) for corner in ("x1", "y1", "x2", "y2"))
        # The second corner is the last pixel inside the box.
        return Drawing((x1, y1, x2 + 1, y2 + 1), drawing.shape if drawing else None)
    return drawing


def _ring(polygon: dict[str, Any]) -> list[float]:
    """Return a closed path as a polygon. Two vertices of type C are the handles of a cubic Bézier curve."""
    vertices = np.array([[number(x), number(y)] for x, y in polygon["vertices"]])
    if len(vertices) < 3:
        raise ValueError(f"a polygon needs at least three points, got {len(vertices)}")
    types = polygon.get("types") or ""
    points = [vertices[:1]]
    at = 1
    while at < len(vertices):
        if types[at : at + 2] == "CC":
            first, pull, push, last = vertices[np.arange(at - 1, at + 3) % len(vertices)]
            t = _CURVE_STEPS
            points.append((1 - t) ** 3 * first + 3 * (1 - t) ** 2 * t * pull + 3 * (1 - t) * t**2 * push + t**3 * last)
            at += 3
        else:
            points.append(vertices[at : at + 1])
            at += 1
    return np.concatenate(points).ravel().tolist()
