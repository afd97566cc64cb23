"""CVAT for images: one XML file with every image's boxes, polygons and masks."""

from __future__ import annotations

import re
from xml.etree.ElementTree import Element

from augscope.formats.labels.segments import bounds_of, pack_rings
from augscope.formats.labels.sheet import ROW_ERRORS, NotLabels, Picture, Sheet, number, size_of, turned


def parse(root: Element, name: str) -> Sheet:
    """Read an ``<annotations>`` document."""
    if root.find("image") is None:
        tracks = " Export it as CVAT for images." if root.find("track") is not None else ""
        raise NotLabels(f"{name} holds neither Pascal VOC nor CVAT labels of images.{tracks}")
    sheet = Sheet("CVAT", name)
    for key, image in enumerate(root.iterfind("image")):
        sheet.pictures[key] = Picture(name, image.get("name"), size=size_of(image.get("height"), image.get("width")))
        for shape in image:
            try:
                _add(shape, key, sheet)
            except ROW_ERRORS as error:
                sheet.skip(key, name, f"a {shape.tag} of image {key}", error)
    return sheet


def _add(shape: Element, key: int, sheet: Sheet) -> None:
    def numbers(*names: str) -> list[float]:
        return [number(shape.attrib[name]) for name in names]

    ring: list[float] = []
    if shape.tag == "box":
        box = numbers("xtl", "ytl", "xbr", "ybr")
    elif shape.tag == "polygon":
        ring = [number(value) for value in re.split("[,;]", shape.attrib["points"])]
    elif shape.tag == "ellipse":
        x, y, across, down = numbers("cx", "cy", "rx", "ry")
        box = [x - across, y - down, x + across, y + down]
    elif shape.tag == "mask":
        x, y, width, height = numbers("left", "top", "width", "height")
        box = [x, y, x + width, y + height]
    else:
        return
    if not ring and (degrees := number(shape.get("rotation", 0))):
        ring = turned(box, degrees, ((box[0] + box[2]) / 2, (box[1] + box[3]) / 2))
    sheet.add(key, bounds_of(ring) if ring else box, shape.get("label", "object"), shape=pack_rings([ring]))
