"""Makes objects of what was drawn on one image in a labelling tool: joins pieces, and gives keypoints their owners."""

from __future__ import annotations

import math
from collections import Counter, defaultdict
from collections.abc import Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, NamedTuple

import numpy as np

from augscope.core.limits import MAX_KEYPOINTS
from augscope.core.shapes import Skeleton
from augscope.formats.labels.kinds import NO_OBJECT
from augscope.formats.labels.label_sheet import Detail, LabelSheet, MaskRegion, pack_keypoints
from augscope.formats.labels.remarks import CLASSLESS, Remark, guessed, not_read
from augscope.formats.labels.segments import pack_rings
from augscope.formats.labels.shape_polygons import bounds_of, rectangle, with_holes

_GROUP_THEM = "Group each point with its object in the labelling tool."
_IN_BOX = guessed("point", "taken as keypoints of the one object around them", _GROUP_THEM)
_ONE_OBJECT = guessed("point", "taken as the keypoints of one object in each image", _GROUP_THEM)
_LOOSE = not_read("point", f"A point is read as a keypoint, and these belong to no one object. {_GROUP_THEM}")
_REGIONS = {
    True: Remark(NO_OBJECT, "shape", "painted with the ignore label, not read as objects", "Their label says so."),
    False: Remark(NO_OBJECT, "shape", "painted as background, not read as objects", "They cut holes in the mask."),
}


class NamedPoint(NamedTuple):
    """A named keypoint."""

    name: str
    x: float
    y: float
    visibility: int = 2


class ImageTag(NamedTuple):
    """What was chosen for a whole image, and what the tool calls that."""

    key: Hashable
    place: int | str
    names: list[str]
    noun: str = "tag"


@dataclass(eq=False)
class Drawing:
    """One shape: an area, which has a `box`, or else `points`. Those of one `group` belong together."""

    box: Sequence[float] | None = None
    shape: Any = None
    corners: Sequence[float] | None = None
    points: list[NamedPoint] = field(default_factory=list)
    label: str = ""
    place: int = 0
    group: Hashable = None
    layer: int = 0
    score: float | None = None
    crowd: bool = False
    difficult: bool = False

    @classmethod
    def polygon(cls, ring: list[float]) -> Drawing:
        """Draw an outline."""
        return cls.polygons([[ring]])

    @classmethod
    def polygons(cls, polygons: list[list[list[float]]]) -> Drawing:
        """Draw one shape of several polygons, each a list of its outline and then its holes."""
        rings = []
        for outline, *holes in polygons:
            for ring in (outline, *holes):
                if len(ring) < 6 or len(ring) % 2:
                    raise ValueError(f"a polygon needs at least three points, got {len(ring) / 2:g}")
                if not math.isfinite(sum(ring)):
                    raise ValueError("a point needs finite numbers")
            rings.append(with_holes(outline, holes) if holes else outline)
        return cls(bounds_of([value for ring in rings for value in ring]), pack_rings(rings))

    @classmethod
    def rotated(cls, corners: list[float]) -> Drawing:
        """Draw a rotated box."""
        if len(corners) != 8:
            raise ValueError(f"a rotated box needs four corners, got {len(corners) / 2:g}")
        return cls(bounds_of(corners), corners=corners)

    @classmethod
    def turned(cls, box: Sequence[float], degrees: float) -> Drawing:
        """Draw an ``xyxy`` box that may be turned clockwise about its centre."""
        return cls.rotated(rectangle(box, degrees)) if degrees % 360 else cls(box)


def add_drawings(
    sheet: LabelSheet,
    key: Hashable,
    drawings: list[Drawing],
    regions: Mapping[str, bool] | None = None,
    pixel: Sequence[float] = (1, 1),
) -> None:
    """Add one image's objects to a sheet.

    `regions` has the labels that mark no object, and whether each means "ignore" or else background. `pixel` is a
    pixel's width and height in the drawings' coordinates.
    """
    areas = []
    for each in drawings:
        if regions and each.label in regions and each.box is not None:
            shape = each.shape or pack_rings([each.corners or rectangle(each.box)])
            sheet.regions.setdefault(key, []).append(MaskRegion(shape, regions[each.label], each.layer))
            sheet.remark(_REGIONS[regions[each.label]], key, each.place)
        elif each.box is not None:
            areas.append(each)
    objects = _joined(areas)
    objects += _give_points(sheet, key, objects, [each for each in drawings if each.box is None])
    for each in sorted(objects, key=lambda each: each.place):
        with sheet.row(key, each.place):
            label = each.label or "object"
            box = each.box or _box_around(each.points, pixel)
            detail = Detail(_in_order(sheet, label, each.points), each.corners, each.layer, difficult=each.difficult)
            sheet.add(key, each.place, box, label, each.score, each.crowd, each.shape, detail)
            sheet.remark(CLASSLESS, key, each.place, not each.label and each.box is not None)


def add_tags(sheet: LabelSheet, tags: Sequence[ImageTag]) -> None:
    """Give whole images their tags as classes. Beside objects, whose classes they would join, tags are not read."""
    for tag in tags:
        if sheet.keys or sheet.regions or not tag.names:
            sheet.remark(not_read(tag.noun), tag.key, tag.place)
        else:
            sheet.add_image_labels(tag.key, tag.names)


def _joined(areas: list[Drawing]) -> list[Drawing]:
    """Make one object of a group's outlines and masks that have one class, and of its box if it has just one."""
    groups: dict[Hashable, list[Drawing]] = defaultdict(list)
    for each in areas:
        groups[id(each) if each.group is None else (each.group, each.label)].append(each)
    objects = []
    for group in groups.values():
        parts = [each for each in group if each.shape]
        boxes = [each for each in group if not each.shape]
        if parts:
            shapes = tuple(part.shape for part in parts)
            shape = b"".join(shapes) if {type(each) for each in shapes} == {bytes} else shapes
            around = bounds_of([value for part in parts for value in part.box or ()])
            whole = boxes.pop() if len(boxes) == 1 else replace(parts[0], box=around)
            layer = max(part.layer for part in parts)
            objects.append(replace(whole, shape=shape if len(parts) > 1 else shapes[0], layer=layer))
        objects += boxes
    return objects


def _give_points(sheet: LabelSheet, key: Hashable, objects: list[Drawing], pointed: list[Drawing]) -> list[Drawing]:
    """Hand points to the objects of their groups. Return the objects that are nothing but points."""
    groups: dict[Hashable, list[Drawing]] = defaultdict(list)
    for each in objects if pointed else ():
        groups[each.group].append(each)
    made: list[Drawing] = []
    loose: list[Drawing] = []
    for each in pointed:
        if each.group is None:
            if each.label:
                made.append(each)
            else:
                loose.append(each)
        elif mates := groups[each.group]:
            free = (mate for mate in mates if mate.label == each.label and not mate.points)
            otherwise = None if each.label and mates[0].points else mates[0]
            if (owner := next(free, otherwise)) is not None:
                owner.points += each.points
            else:
                made.append(each)
        else:
            mates.append(each)
            made.append(each)
    return made + _give_loose_points(sheet, key, objects, loose, alone=not objects and not made)


def _give_loose_points(
    sheet: LabelSheet, key: Hashable, objects: list[Drawing], loose: list[Drawing], *, alone: bool
) -> list[Drawing]:
    if alone and len({each.points[0].name for each in loose}) == len(loose) > 1:
        sheet.remark(_ONE_OBJECT, key, loose[0].place, len(loose))
        return [replace(loose[0], points=[each.points[0] for each in loose])]
    boxes = np.array([each.box for each in objects if loose], float).reshape(-1, 4)
    owners = []
    for each in loose:
        name, x, y, _ = each.points[0]
        around = np.flatnonzero(((boxes[:, :2] <= (x, y)) & (boxes[:, 2:] >= (x, y))).all(axis=1))
        owners.append((objects[around[0]] if len(around) == 1 else None, name))
    # Several points of one name mark things to be counted, and are not the parts of one object.
    repeats = Counter([*owners, *((each, point.name) for each in objects for point in each.points)])
    for each, (owner, name) in zip(loose, owners, strict=True):
        if owner is not None and repeats[owner, name] == 1:
            owner.points += each.points
            sheet.remark(_IN_BOX, key, each.place)
        else:
            sheet.remark(_LOOSE, key, each.place)
    return []


def _box_around(points: list[NamedPoint], pixel: Sequence[float]) -> tuple[float, float, float, float]:
    """Return the box around the labelled points, at least a pixel wide and high."""
    if not any(point.visibility for point in points):
        raise ValueError("none of its points is in the image")
    x1, y1, x2, y2 = bounds_of([value for point in points if point.visibility for value in point[1:3]])
    return x1, y1, max(x2, x1 + pixel[0]), max(y2, y1 + pixel[1])


def _in_order(sheet: LabelSheet, label: str, points: list[NamedPoint]) -> bytes | None:
    """Pack points in the order of their class's skeleton, which grows by the names that it lacks."""
    if not points:
        return None
    skeleton = sheet.skeletons.get(label, Skeleton())
    seen = Counter[str]()
    named = {}
    for name, *values in points:
        seen[name] += 1
        named[name if seen[name] == 1 else f"{name} {seen[name]}"] = values
    names = tuple(dict.fromkeys([*skeleton.names, *named]))
    if len(names) > MAX_KEYPOINTS:
        raise ValueError(f"its class has more keypoints than the limit of {MAX_KEYPOINTS:,}")
    if names != skeleton.names:
        sheet.skeletons[label] = replace(skeleton, names=names)
    return pack_keypoints([value for name in names for value in named.get(name, (0, 0, 0))])
