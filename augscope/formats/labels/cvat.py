"""CVAT's XML, for images or for video: one file with every image's shapes."""

from __future__ import annotations

import re
from array import array
from bisect import bisect_left
from collections import defaultdict
from collections.abc import Iterator, Mapping
from itertools import pairwise
from typing import NamedTuple
from xml.etree.ElementTree import Element

from augscope.core.errors import DataError
from augscope.core.limits import MAX_BOXES
from augscope.core.shapes import Skeleton
from augscope.formats.labels import tracks
from augscope.formats.labels.drawings import Drawing, ImageTag, NamedPoint, add_drawings, add_tags
from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.labels.markup import line_of
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.remarks import ATTRIBUTES, TRACK_IDS, not_kept, not_read
from augscope.formats.labels.segments import RowRuns
from augscope.formats.labels.shape_polygons import ellipse
from augscope.formats.labels.values import number, size_of

NAME = "CVAT"
SUFFIXES = (".xml",)

_PARTS = ("version", "meta", "image", "track")
_OCCLUDED = not_kept('"occluded" flag')
# The attributes that move between keyframes, beside the rotation and the points.
_MOVING = ("xtl", "ytl", "xbr", "ybr", "cx", "cy", "rx", "ry")

Owned = tuple[Element, Element]
"""A shape, and the element that has its label: the shape itself, or its track."""


def recognises(file: LabelFile) -> bool:
    """Tell whether an XML document lists images or tracks."""
    return file.xml.tag != "annotation" and (file.xml.find("image") is not None or file.xml.find("track") is not None)


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Read an ``<annotations>`` document."""
    root = file.xml
    sheet = LabelSheet(NAME, file.name, skeletons=_skeletons(root))
    tags = []
    for key, image in enumerate(root.iterfind("image")):
        name = image.get("name")
        subset = image.get("subset")
        if subset and name:  # A project's images are exported to a folder for each subset.
            name = f"{subset}/{name}"
        size = size_of(image.get("height"), image.get("width"))
        sheet.pictures[key] = ImageReference(file.name, name, size=size, subset=subset)
        _add(sheet, key, [(shape, shape) for shape in image if shape.tag != "tag"])
        tags += [
            ImageTag(key, line_of(tag), [tag.get("label", "").strip() or "object"]) for tag in image.iterfind("tag")
        ]
    if root.find("track") is not None:
        _add_tracks(sheet, root, context.frames_of(file))
    add_tags(sheet, tags)
    for other in root:
        sheet.remark(not_read(f"{other.tag:.40} element"), None, line_of(other), other.tag not in _PARTS)
    return [sheet]


def _add_tracks(sheet: LabelSheet, root: Element, images: Mapping[int, str]) -> None:
    """Add a video's frames. A track that lists only its keyframes is on the frames between them too."""
    listed = {track: _listed_frames(sheet, track) for track in root.iterfind("track")}
    shown = {frame for shapes in listed.values() for frame, shape in shapes.items() if _is_inside(shape)}
    stop = root.findtext("meta//stop_frame", "").strip()
    end = int(stop) + 1 if stop.isdecimal() and len(stop) < 10 else 0
    if end and len(images) == max(images, default=0) == end and 0 not in images:
        images = {number - 1: name for number, name in images.items()}  # FFmpeg counts from 1, and CVAT from 0.
    frames = sorted(shown.union(images))
    spans = [span for track, shapes in listed.items() for span in _spans(track, shapes, frames, end)]
    if sum(len(span.frames) for span in spans) > MAX_BOXES:
        raise DataError(f"{sheet.origin} has more shapes between its keyframes than the limit of {MAX_BOXES:,}.")
    tracked: dict[int, list[Owned]] = defaultdict(list)
    for span in spans:
        with sheet.row(None, line_of(span.shape)):
            for frame in map(frames.__getitem__, span.frames):
                tracked[frame].append((span.shape_at(frame), span.track))
    size = size_of(root.findtext("meta//original_size/height"), root.findtext("meta//original_size/width"))
    for frame in frames:
        sheet.pictures["frame", frame] = ImageReference(sheet.origin, images.get(frame, f"frame_{frame:06}"), size=size)
        _add(sheet, ("frame", frame), tracked[frame])


def _listed_frames(sheet: LabelSheet, track: Element) -> dict[int, Element]:
    sheet.remark(TRACK_IDS, None, line_of(track))
    shapes = {}
    for shape in track:
        with sheet.row(None, line_of(shape)):
            shapes[int(shape.attrib["frame"])] = shape
    return {frame: shapes[frame] for frame in sorted(shapes)}


def _is_inside(shape: Element) -> bool:
    """A shape that is outside only says that the object has left."""
    return any(each.get("outside") != "1" for each in shape.findall("points") or [shape])


class _Stretch(NamedTuple):
    """A track's shape on the frame `first`, and the one `following` on `last`. `frames` are positions among all."""

    track: Element
    shape: Element
    first: int
    following: Element
    last: int
    frames: range

    def shape_at(self, frame: int) -> Element:
        if frame == self.first or self.following is self.shape:
            return self.shape
        return _blended(self.shape, self.following, (frame - self.first) / (self.last - self.first))


def _spans(track: Element, shapes: dict[int, Element], frames: list[int], end: int) -> Iterator[_Stretch]:
    """Yield the stretches that an object is in view. After its last keyframe it stays until the task's `end`."""
    if not shapes:
        return
    lists_all_frames = any(shape.get("keyframe") == "0" for shape in shapes.values())
    after_last = max(shapes) + 1
    for first, last in pairwise([*shapes, after_last if lists_all_frames else max(after_last, end)]):
        shape = shapes[first]
        if _is_inside(shape):
            covered = range(bisect_left(frames, first), bisect_left(frames, last))
            yield _Stretch(track, shape, first, shapes.get(last, shape), last, covered)


def _blended(first: Element, second: Element, share: float) -> Element:
    """Return a shape on its way to another. What cannot move, such as a brush mask, stays as it is."""
    shape = Element(first.tag, first.attrib)
    for name in _MOVING:
        if name in first.attrib and name in second.attrib:
            (value,) = tracks.between([number(first.get(name))], [number(second.get(name))], share)
            shape.set(name, repr(value))
    degrees = tracks.angle_between(number(first.get("rotation", 0)), number(second.get("rotation", 0)), share)
    shape.set("rotation", repr(degrees))
    if "points" in first.attrib and "points" in second.attrib:
        start = _coordinates(first)
        end = _coordinates(second)
        if first.tag == "polygon" or len(start) == len(end):
            shape.set("points", ",".join(map(repr, tracks.ring_between(start, end, share))))
    later = {part.get("label"): part for part in second.iterfind("points")}
    for part in first:
        shape.append(_blended(part, later.get(part.get("label"), part), share) if part.tag == "points" else part)
    return shape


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


def _add(sheet: LabelSheet, key: int | tuple[str, int], shapes: list[Owned]) -> None:
    """Add one image's shapes, each with the element that has its label."""
    drawings = []
    for shape, owner in shapes:
        place = line_of(shape)
        label = owner.get("label", "").strip()
        with sheet.row(key, place):
            drawing = _drawing(shape, label)
            if drawing is None:
                sheet.remark(not_read(shape.tag[:40]), key, place)
                continue
            group = owner.get("group_id", "0")
            drawing.place = place
            drawing.group = None if group == "0" else group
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
            if len(points) > 1:
                points = [point._replace(name=str(at)) for at, point in enumerate(points, 1)]
            return Drawing(points=points)
        case "skeleton":
            return Drawing(points=[point for part in shape.iterfind("points") for point in _points(part, "")])
    return None


def _coordinates(shape: Element) -> list[float]:
    return [number(value) for value in re.split("[,;]", shape.attrib["points"].strip("; "))]


def _points(shape: Element, label: str) -> list[NamedPoint]:
    values = _coordinates(shape)
    if len(values) % 2:
        raise ValueError("a point needs two numbers")
    visibility = 1 if shape.get("occluded") == "1" else 2
    if shape.get("outside") == "1":
        visibility = 0
    name = shape.get("label", label)
    return [NamedPoint(name, x, y, visibility) for x, y in zip(values[0::2], values[1::2], strict=True)]
