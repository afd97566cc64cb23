"""Supervisely: ann/NAME.EXT.json beside img/NAME.EXT. Its points are whole pixels, and a shape includes them."""

from __future__ import annotations

import base64
import io
import math
import zlib
from typing import Any

from augscope.formats.labels.drawings import Drawing, NamedPoint, add_drawings
from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.remarks import ATTRIBUTES, not_read
from augscope.formats.labels.segments import Cutout
from augscope.formats.labels.shape_polygons import bounds_of
from augscope.formats.labels.values import number, size_of
from augscope.formats.storage.files import blaming

NAME = "Supervisely"
SUFFIXES = (".json",)

_SPLIT_TAGS = ("train", "val", "test")
_LARGEST_BITMAP = 2**26


def recognises(file: LabelFile) -> bool:
    """Tell whether a JSON document is one image's annotation."""
    if not (file.mentions("objects") and file.mentions("size")):
        return False
    match _annotation(file):
        case {"size": {"height": _, "width": _}, "objects": list(objects)}:
            return not objects or file.mentions("classTitle", "geometryType")
    return False


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Add one image's objects to its folder's sheet. Later objects lie over earlier ones."""
    annotation = _annotation(file)
    sheet = context.folder_sheet(file, NAME, noun="object")
    size = size_of(annotation["size"]["height"], annotation["size"]["width"])
    sheet.pictures[file.name] = ImageReference(file.name, size=size, own_file=True)
    with sheet.row(file.name, "tags"):
        _add_tags(sheet, file.name, annotation.get("tags") or [])
    drawings = []
    for at, entry in enumerate(annotation["objects"]):
        with sheet.row(file.name, at):
            label = entry["classTitle"].strip()
            kind = entry.get("geometryType") or _kind_of(entry)
            drawing = _drawing(kind, label, entry)
            if drawing is None:
                sheet.remark(not_read(f"{kind!s:.40} shape"), file.name, at)
                continue
            drawing.place = at
            drawing.layer = at
            drawing.label = "" if kind == "point" else label
            drawing.group = str(entry["instance"]) if entry.get("instance") else None
            drawings.append(drawing)
            sheet.remark(ATTRIBUTES, file.name, at, len(entry.get("tags") or ()))
    add_drawings(sheet, file.name, drawings)
    return [sheet]


def _annotation(file: LabelFile) -> Any:
    """The API wraps an annotation in a record of its image."""
    return file.document.get("annotation", file.document) if isinstance(file.document, dict) else None


def _add_tags(sheet: LabelSheet, key: str, tags: list[Any]) -> None:
    """A tag without a value is the image's split, or else one of its classes."""
    for tag in tags:
        name = tag if isinstance(tag, str) else tag["name"]
        if isinstance(tag, dict) and tag.get("value") is not None:
            sheet.remark(ATTRIBUTES, key, "tags")
        elif name.lower() in _SPLIT_TAGS:
            sheet.pictures[key] = sheet.pictures[key]._replace(subset=name)
        else:
            sheet.add_image_labels(key, [name])


def _kind_of(entry: dict[str, Any]) -> str:
    """Older exports state the kind of shape only in the project's meta.json."""
    if entry.get("bitmap"):
        return "bitmap"
    return {1: "point", 2: "rectangle"}.get(len(entry["points"]["exterior"]), "polygon")


def _drawing(kind: str, label: str, entry: dict[str, Any]) -> Drawing | None:
    match kind:
        case "rectangle":
            return Drawing(_around(_centres(entry["points"]["exterior"])))
        case "oriented_bbox":
            corners = entry["points"]["exterior"] if isinstance(entry["points"], dict) else entry["points"]
            return Drawing.turned(_around(_centres(corners)), math.degrees(number(entry.get("angle") or 0)))
        case "polygon":
            rings = [_centres(each) for each in (entry["points"]["exterior"], *entry["points"].get("interior", ()))]
            return Drawing(_around(rings[0]), Drawing.polygons([rings]).shape)
        case "bitmap" | "alpha_mask":
            return _bitmap(entry["bitmap"])
        case "point":
            x, y = _centres(entry["points"]["exterior"])
            return Drawing(points=[NamedPoint(label, x, y)])
        case "graph":
            return Drawing(points=[_node(name, node) for name, node in entry["nodes"].items()])
    return None


def _centres(points: list[Any]) -> list[float]:
    return [number(value) + 0.5 for x, y in points for value in (x, y)]


def _around(centres: list[float]) -> tuple[float, float, float, float]:
    x1, y1, x2, y2 = bounds_of(centres)
    return x1 - 0.5, y1 - 0.5, x2 + 0.5, y2 + 0.5


def _node(name: str, node: dict[str, Any]) -> NamedPoint:
    x, y = _centres([node["loc"]])
    return NamedPoint(name, x, y, 1 if node.get("disabled") else 2)


def _bitmap(bitmap: dict[str, Any]) -> Drawing:
    """Read a PNG that was packed by zlib, and that may keep its shape in its alpha channel."""
    import imagecodecs

    from augscope.formats.images import common

    left, top = (round(number(value)) for value in bitmap["origin"])
    encoded = base64.b64decode(bitmap["data"])
    with blaming("its bitmap"):
        if not encoded.startswith(b"\x89PNG"):
            encoded = zlib.decompressobj().decompress(encoded, _LARGEST_BITMAP)
        if common.header(io.BytesIO(encoded), "its bitmap").stored_channels == 4:
            alpha = common.decode(io.BytesIO(encoded), "its bitmap")[..., 3]
            encoded = bytes(imagecodecs.png_encode(alpha.copy()))
    shape = Cutout(encoded, (left, top))
    return Drawing(shape.patch()[1], shape)
