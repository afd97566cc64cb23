"""Pascal VOC. Coordinates are taken as written, since most tools that write it count from 0."""

from __future__ import annotations

import math
from xml.etree.ElementTree import Element

from augscope.formats.labels.drawings import Drawing, add_drawings
from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.remarks import ATTRIBUTES, not_kept, not_read
from augscope.formats.labels.shape_polygons import centred
from augscope.formats.labels.values import number, size_of
from augscope.formats.writing.patching import voc as patching

NAME = "Pascal VOC"
SUFFIXES = (".xml",)

_READ = {"name", "type", "bndbox", "robndbox", "polygon", "score", "confidence", "difficult", "part", "attributes"}
_NOTHING = {"", "0", "0.0", "false", "no", "unspecified"}
_PARTS = not_read("part", "The head, hands and feet of an object are not objects themselves.")
_DELETED = not_read("deleted object", "The file marks them as deleted.")
_CORNERS = [f"{axis}_{corner}" for corner in ("left_top", "right_top", "right_bottom", "left_bottom") for axis in "xy"]


write = patching.patched


def recognises(file: LabelFile) -> bool:
    """Tell whether an XML document is one image's ``<annotation>``."""
    return file.xml.tag == "annotation"


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Add one image's objects to its folder's sheet."""
    root = file.xml
    name = file.name
    sheet = context.folder_sheet(file, NAME, noun="object")
    size = size_of(root.findtext("size/height"), root.findtext("size/width"))
    image = (root.findtext("filename") or root.findtext("path") or "").strip()
    sheet.pictures[name] = ImageReference(name, image or None, size=size, own_file=True)
    drawings = []
    for at, entry in enumerate(objects_of(root)):
        if _says(entry.findtext("deleted")):
            sheet.remark(_DELETED, name, at)
            continue
        with sheet.row(name, at):
            attributes = {each.findtext("name"): each.findtext("value") for each in entry.iterfind("attributes/*")}
            drawing = _drawing(entry, number(attributes.pop("rotation", 0)))
            score = entry.findtext("score") or entry.findtext("confidence")
            drawing.place = at
            drawing.label = entry.findtext("name", "").strip()
            drawing.score = number(score) if score else None
            drawings.append(drawing)
            sheet.remark(ATTRIBUTES, name, at, sum(map(_says, attributes.values())))
            drawing.difficult = _says(entry.findtext("difficult"))
            sheet.remark(_PARTS, name, at, len(entry.findall("part")))
            for other in entry:
                if other.tag not in _READ and (len(other) or _says(other.text)):
                    sheet.remark(not_kept(f"<{other.tag:.40}> element"), name, at)
    add_drawings(sheet, name, drawings)
    return [sheet]


def objects_of(root: Element) -> list[Element]:
    """Return the objects in the order of their places. A person's parts have names and boxes too, but are none."""
    return root.findall("object") or root.findall("*/object")


def _says(text: str | None) -> bool:
    return (text or "").strip().lower() not in _NOTHING


def _drawing(entry: Element, degrees: float) -> Drawing:
    if (rotated := entry.find("robndbox")) is not None:
        if rotated.find(_CORNERS[0]) is not None:
            return Drawing.rotated(_numbers(entry, "robndbox", *_CORNERS))
        x, y, width, height, radians = _numbers(entry, "robndbox", "cx", "cy", "w", "h", "angle")
        return Drawing.turned(centred(x, y, width, height), math.degrees(radians))
    if entry.find("bndbox/xmin") is None and entry.find("bndbox/x1") is not None:  # Four corners, from 0 or from 1.
        return Drawing.rotated([number(each.text) for each in entry.iterfind("bndbox/*")])
    ring = [number(point.text) for point in entry.iterfind("polygon//*") if point.tag[:1] in ("x", "y")]
    if ring and entry.find("bndbox") is None:
        return Drawing.polygon(ring)
    drawing = Drawing.turned(_numbers(entry, "bndbox", "xmin", "ymin", "xmax", "ymax"), degrees)
    drawing.shape = Drawing.polygon(ring).shape if ring else None
    return drawing


def _numbers(entry: Element, parent: str, *tags: str) -> list[float]:
    texts = {tag: entry.findtext(f"{parent}/{tag}") for tag in tags}
    if missing := [tag for tag, text in texts.items() if text is None]:
        raise KeyError(f"{parent}/{missing[0]}")
    return list(map(number, texts.values()))
