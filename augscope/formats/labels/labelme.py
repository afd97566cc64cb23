"""LabelMe and the tools that write its format: one JSON file an image."""

from __future__ import annotations

import base64
import math
from typing import Any

from augscope.formats.labels.drawings import Drawing, NamedPoint, add_drawings
from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.remarks import ATTRIBUTES, not_kept, not_read
from augscope.formats.labels.segments import Cutout
from augscope.formats.labels.shape_polygons import bounds_of, ellipse
from augscope.formats.labels.values import number, size_of

NAME = "LabelMe"
SUFFIXES = (".json",)

_REGIONS = {"__ignore__": True, "_background_": False, "__background__": False}
_FLAGS = not_kept("flag")


def recognises(file: LabelFile) -> bool:
    """Tell whether a JSON document is LabelMe's. The image itself may come before its shapes."""
    if not file.mentions("shapes", "imageData"):
        return False
    return isinstance(file.document, dict) and isinstance(file.document.get("shapes"), list)


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Add one image's shapes to its folder's sheet."""
    document = file.document
    name = file.name
    sheet = context.folder_sheet(file, NAME, noun="shape")
    image = document.get("imagePath")
    size = size_of(document.get("imageHeight"), document.get("imageWidth"))
    sheet.pictures[name] = ImageReference(name, image if isinstance(image, str) else None, size=size, own_file=True)
    sheet.remark(_FLAGS, name, "", _filled(document.get("flags")))
    drawings = []
    layer = 0
    for at, shape in enumerate(document["shapes"]):
        with sheet.row(name, at):
            kind = shape.get("shape_type") or "polygon"
            label = str(shape.get("label") or "").strip()
            drawing = _drawing(kind, label, shape)
            if drawing is None:
                sheet.remark(not_read(f"{kind!s:.40} shape"), name, at)
                continue
            group = shape.get("group_id")
            drawing.label = "" if kind == "point" else label
            drawing.place = at
            drawing.group = None if group in (None, "") else str(group)
            drawing.layer = layer
            if label in _REGIONS:  # A region covers what was drawn before it, and lies under what comes after.
                drawing.layer += 1
                layer += 2
            sheet.remark(_FLAGS, name, at, _filled(shape.get("flags")))
            sheet.remark(ATTRIBUTES, name, at, _filled(shape.get("attributes")) + (shape.get("score") is not None))
            drawing.difficult = bool(shape.get("difficult")) and kind != "point"
            drawings.append(drawing)
    add_drawings(sheet, name, drawings, _REGIONS)
    return [sheet]


def _filled(values: Any) -> int:
    return sum(map(bool, values.values())) if isinstance(values, dict) else 0


def _drawing(kind: str, label: str, shape: dict[str, Any]) -> Drawing | None:
    if kind not in ("rectangle", "polygon", "circle", "rotation", "oriented_rectangle", "mask", "point", "points"):
        return None
    ring = [number(value) for x, y in shape["points"] for value in (x, y)]
    if len(ring) < (2 if kind in ("point", "points") else 4):
        raise ValueError(f"a {kind} needs more than {len(ring) // 2} points")
    if kind == "rectangle":
        return Drawing(bounds_of(ring))
    if kind == "circle":
        radius = math.dist(ring[:2], ring[2:])
        return Drawing.polygon(ellipse(ring[0], ring[1], radius, radius))
    if kind in ("rotation", "oriented_rectangle"):
        return Drawing.rotated(ring)
    if kind == "mask":  # Its points are its first and its last pixel.
        left, top, right, bottom = map(int, bounds_of(ring))
        return Drawing((left, top, right + 1, bottom + 1), Cutout(base64.b64decode(shape["mask"]), (left, top)))
    if kind == "point":
        return Drawing(points=[NamedPoint(label, ring[0], ring[1], 1 if shape.get("difficult") else 2)])
    if kind == "points":
        return Drawing(points=[NamedPoint(str(at // 2 + 1), ring[at], ring[at + 1]) for at in range(0, len(ring), 2)])
    return Drawing.polygon(ring)
