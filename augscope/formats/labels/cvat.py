"""CVAT's XML, for images or for video: one file with every image's shapes."""

from __future__ import annotations

import re
from array import array
from bisect import bisect_left, bisect_right
from collections import defaultdict
from collections.abc import Callable, Mapping
from xml.etree.ElementTree import Element

from augscope.core.shapes import Skeleton
from augscope.formats.labels.drawings import Drawing, Point, add_drawings
from augscope.formats.labels.kinds import NOT_KEPT
from augscope.formats.labels.label_sheet import ImageReference, LabelSheet, NotLabels
from augscope.formats.labels.markup import line_of
from augscope.formats.labels.remarks import ATTRIBUTES, TRACK_IDS, Remark, not_kept, not_read
from augscope.formats.labels.segments import RowRuns
from augscope.formats.labels.shape_polygons import ellipse
from augscope.formats.labels.values import number, size_of

_PARTS = ("version", "meta", "image", "track")
_OCCLUDED = not_kept('"occluded" flag')
_BETWEEN = Remark(
    NOT_KEPT,
    "in-between shape",
    "not interpolated from a track's keyframes",
    "Only the frames that a track lists get its object. An export from CVAT lists them all.",
)


def parse(root: Element, name: str, frames: Callable[[], Mapping[int, str]]) -> LabelSheet:
    """Read an ``<annotations>`` document. `frames` gives the images that are a video's frames, by number."""
    if root.find("image") is None and root.find("track") is None:
        raise NotLabels(f"{name} holds neither Pascal VOC nor CVAT labels.")
    sheet = LabelSheet("CVAT", name, skeletons=_skeletons(root))
    for key, image in enumerate(root.iterfind("image")):
        size, subset, file = size_of(image.get("height"), image.get("width")), image.get("subset"), image.get("name")
        # A project's images are exported to a folder for each subset.
        sheet.pictures[key] = ImageReference(
            name, f"{subset}/{file}" if subset and file else file, size=size, subset=subset
        )
        _add(sheet, key, [(shape, shape) for shape in image])
    tracked, spans = defaultdict(list), []
    for track in root.iterfind("track"):
        sheet.remark(TRACK_IDS, None, line_of(track))
        shown_at: int | None = None
        for shape in track:
            before, shown_at = shown_at, None
            # A track's last shape only says that the object has left.
            if any(each.get("outside") != "1" for each in shape.findall("points") or [shape]):
                with sheet.row(None, line_of(shape)):
                    tracked[shown_at := int(shape.attrib["frame"])].append((shape, track))
            if before is not None and (until := shape.get("frame", "")).isdecimal() and len(until) < 10:
                spans.append((before, int(until), line_of(shape)))
    images = frames() if tracked else {}
    numbers = sorted(images)
    for first, last, line in spans:
        sheet.remark(_BETWEEN, None, line, max(bisect_left(numbers, last) - bisect_right(numbers, first), 0))
    size = size_of(root.findtext("meta//original_size/height"), root.findtext("meta//original_size/width"))
    for frame in sorted({*images, *tracked}):
        sheet.pictures["frame", frame] = ImageReference(name, images.get(frame, f"frame_{frame:06}"), size=size)
        _add(sheet, ("frame", frame), tracked[frame])
    for other in root:
        sheet.remark(not_read(f"{other.tag:.40} element"), None, line_of(other), other.tag not in _PARTS)
    return sheet


def _skeletons(root: Element) -> dict[int | str, Skeleton]:
    """Read the keypoints that the task declares. Their edges are the lines of a drawing, between numbered nodes."""
    labels = root.findall("meta//labels/label")
    parts = defaultdict(list)
    for label in labels:
        if parent := label.findtext("parent"):
            parts[parent].append(label.findtext("name", ""))
    drawings = {label.findtext("name"): label.findtext("svg", "") for label in labels if label.find("parent") is None}
    skeletons: dict[int | str, Skeleton] = {}
    for parent, listed in parts.items():
        names = {name: at for at, name in enumerate(dict.fromkeys(listed))}
        tags = [dict(re.findall(r'data-([\w-]{1,20})="([^"]*)"', tag)) for tag in drawings.get(parent, "").split("<")]
        nodes = {tag.get("node-id"): names[tag["label-name"]] for tag in tags if tag.get("label-name") in names}
        ends = [(tag["node-from"], tag.get("node-to")) for tag in tags if "node-from" in tag]
        edges = tuple((nodes[a], nodes[b]) for a, b in ends if a in nodes and b in nodes)
        skeletons[parent] = Skeleton(tuple(names), edges)
    return skeletons


def _add(sheet: LabelSheet, key: int | tuple[str, int], shapes: list[tuple[Element, Element]]) -> None:
    """Add one image's shapes, each with the element that has its label."""
    drawings = []
    for shape, owner in shapes:
        place, label = line_of(shape), owner.get("label", "").strip()
        with sheet.row(key, place):
            drawing = _drawing(shape, label)
            if drawing is None:
                sheet.remark(not_read(shape.tag[:40]), key, place)
                continue
            group = owner.get("group_id", "0")
            drawing.place, drawing.group = place, None if group == "0" else group
            drawing.label = "" if shape.tag == "points" and len(drawing.points) == 1 else label
            drawing.layer = int(max(-1e6, min(number(shape.get("z_order", 0)), 1e6)))
            attributes = {each.get("name"): each.text for each in shape.iterfind("attribute")}
            drawing.crowd = attributes.pop("is_crowd", None) == "true"
            sheet.remark(ATTRIBUTES, key, place, len(attributes))
            sheet.remark(_OCCLUDED, key, place, drawing.box is not None and shape.get("occluded") == "1")
            drawings.append(drawing)
    is_mask = any(each.shape for each in drawings)
    add_drawings(sheet, key, drawings, {"background": False} if is_mask else None)


def _drawing(shape: Element, label: str) -> Drawing | None:
    def numbers(*names: str) -> list[float]:
        return [number(shape.attrib[name]) for name in names]

    degrees = number(shape.get("rotation", 0))
    match shape.tag:
        case "box":
            return Drawing.turned(numbers("xtl", "ytl", "xbr", "ybr"), degrees)
        case "polygon":
            return Drawing.polygon(_coordinates(shape))
        case "ellipse":
            return Drawing.polygon(ellipse(*numbers("cx", "cy", "rx", "ry"), degrees))  # type: ignore[call-arg]
        case "mask":
            x, y, width, height = map(round, numbers("left", "top", "width", "height"))
            runs = RowRuns(array("q", map(int, shape.attrib["rle"].split(","))), (height, width), (x, y))
            return Drawing((x, y, x + width, y + height), runs)
        case "points":
            points = _points(shape, label)
            return Drawing(
                points=[p._replace(name=str(at)) for at, p in enumerate(points, 1)] if points[1:] else points
            )
        case "skeleton":
            return Drawing(points=[point for part in shape.iterfind("points") for point in _points(part, "")])
    return None


def _coordinates(shape: Element) -> list[float]:
    return [number(value) for value in re.split("[,;]", shape.attrib["points"].strip("; "))]


def _points(shape: Element, label: str) -> list[Point]:
    values = _coordinates(shape)
    if len(values) % 2:
        raise ValueError("a point needs two numbers")
    visibility = 0 if shape.get("outside") == "1" else 1 if shape.get("occluded") == "1" else 2
    name = shape.get("label", label)
    return [Point(name, x, y, visibility) for x, y in zip(values[0::2], values[1::2], strict=True)]
