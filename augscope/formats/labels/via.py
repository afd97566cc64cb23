"""The VGG Image Annotator: its projects, and its exports as JSON or CSV."""

from __future__ import annotations

import json
import math
import re
from collections import Counter, defaultdict
from typing import Any

from augscope.core.findings import some
from augscope.formats.labels.drawings import Drawing, NamedPoint, add_drawings
from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.remarks import ATTRIBUTES, guessed, not_read
from augscope.formats.labels.shape_polygons import ellipse
from augscope.formats.labels.tabular import rows_of
from augscope.formats.labels.values import number

NAME = "VIA"
SUFFIXES = (".json", ".csv", ".tsv")

_CLASS_ATTRIBUTES = ("class", "label", "category", "type", "name", "object")
_SHAPE_COLUMN = re.compile(r'([,;\t])[ "]*region_shape_attributes', re.IGNORECASE)
# Version 3 numbers the shapes, and lists their values.
_NUMBERED = {1: "point cx cy", 2: "rect x y width height", 3: "circle cx cy r", 4: "ellipse cx cy rx ry"}
_NUMBERED |= {5: "line", 6: "polyline", 7: "polygon"}

# An image's key, the region's place, its shape and its attributes.
Found = list[tuple[Any, int, Any, dict[str, Any]]]


def recognises(file: LabelFile) -> bool:
    """Tell whether a table or a JSON document is VIA's."""
    if file.suffix != ".json":
        return bool(_SHAPE_COLUMN.search(file.text[:4096]))
    if not file.mentions("_via_img_metadata", "regions", "fname"):
        return False
    document = file.document
    match document:
        case {"_via_img_metadata": _} | {"file": _, "metadata": _, "project": _}:
            return True
    match _entries(document):
        case [{"filename": _, "regions": _}, *_]:
            return True
    return False


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Read a project or an export."""
    return [_read_json(file.document, file.name) if file.suffix == ".json" else _read_table(file.text, file.name)]


def _entries(value: Any) -> list[Any]:
    """VIA keeps the same things in a list in one version, and under keys in another."""
    if isinstance(value, dict):
        return list(value.values())
    return value if isinstance(value, list) else []


def _read_json(document: Any, name: str) -> LabelSheet:
    sheet = LabelSheet(NAME, name, "region")
    if isinstance(document, dict) and "metadata" in document and "project" in document:
        return _finish(sheet, _of_version_3(document, sheet))
    found: Found = []
    images = document.get("_via_img_metadata", document) if isinstance(document, dict) else document
    for key, image in enumerate(_entries(images)):
        with sheet.row(key, f"image {key + 1}"):
            sheet.pictures[key] = ImageReference(name, image["filename"].strip())
            sheet.remark(ATTRIBUTES, key, f"image {key + 1}", len(_given(image.get("file_attributes"))))
            for at, region in enumerate(_entries(image["regions"])):
                with sheet.row(key, at):
                    found.append((key, at, region["shape_attributes"], _given(region.get("region_attributes"))))
    return _finish(sheet, found)


def _of_version_3(document: dict[str, Any], sheet: LabelSheet) -> Found:
    found: Found = []
    for key, view in document["view"].items() if isinstance(document.get("view"), dict) else ():
        with sheet.row(key, f"view {key:.40}"):
            image = document["file"][str(view["fid_list"][0])]
            sheet.pictures[key] = ImageReference(sheet.origin, image["fname"].strip())
    for at, entry in enumerate(_entries(document["metadata"])):
        with sheet.row(None, at):
            key = str(entry["vid"])
            if entry.get("z") or not entry["xy"] or key not in sheet.pictures:
                sheet.remark(not_read("annotation", "They are about a video, or about a whole file."), key, at)
                continue
            kind, *fields = _NUMBERED.get(entry["xy"][0], "other").split()
            values = entry["xy"][1:]
            attributes = {}
            shape = {"name": kind, "all_points_x": values[0::2], "all_points_y": values[1::2]}
            for identity, value in entry["av"].items():
                declared = document["attribute"][identity]
                attributes[str(declared["aname"])] = declared.get("options", {}).get(value, value)
            found.append((key, at, shape | dict(zip(fields, values, strict=False)), _given(attributes)))
    return found


def _read_table(text: str, name: str) -> LabelSheet:
    """Read a CSV export, whose cells hold JSON. A spreadsheet may have saved it again, under a title."""
    sheet = LabelSheet(NAME, name)
    column = _SHAPE_COLUMN.search(text)
    header: list[str] = []
    found: Found = []
    for line, cells in rows_of(text, name, column[1] if column else ","):
        if "region_shape_attributes" not in header:
            header = [cell.strip("# ").lower() for cell in cells]
            continue
        row = dict(zip(header, cells, strict=False))
        key = row.get("filename")
        with sheet.row(key, line):
            sheet.pictures[key] = ImageReference(name, row["filename"].strip())
            if shape := json.loads(row["region_shape_attributes"] or "{}"):
                found.append((key, line, shape, _given(json.loads(row.get("region_attributes") or "{}"))))
    return _finish(sheet, found)


def _given(attributes: Any) -> dict[str, str]:
    """Return the attributes that have a value. That of a set of checkboxes is those that are ticked."""
    if not isinstance(attributes, dict):
        return {}
    texts = {name: _text_of(value) for name, value in attributes.items()}
    return {name: text for name, text in texts.items() if text}


def _text_of(value: Any) -> str:
    if isinstance(value, dict):
        return ", ".join(option for option, is_ticked in value.items() if is_ticked)
    return "0" if value == 0 else str(value or "").strip()


def _finish(sheet: LabelSheet, found: Found) -> LabelSheet:
    """Take the class from the attribute that is named like one, or else from the one that most regions have."""
    counts = Counter(name for *_, attributes in found for name in attributes)

    def rank(name: str) -> tuple[list[bool], int]:
        return [word in name.lower() for word in _CLASS_ATTRIBUTES], counts[name]

    chosen = max(counts, key=rank, default="")
    if len(counts) > 1 and chosen.lower() != "class":
        others = some([f"{name:.40}" for name in counts if name != chosen])
        fate = f'given the class in the attribute "{chosen:.40}", not in {others}'
        sheet.remark(guessed("region", fate, 'Call the right attribute "class".'), None, "", counts[chosen])
    drawings = defaultdict(list)
    for key, place, shape, attributes in found:
        with sheet.row(key, place):
            label = attributes.get(chosen, "")
            drawing = _drawing(shape, label)
            if drawing is None:
                sheet.remark(not_read(f"{shape['name']!s:.40}"), key, place)
                continue
            drawing.place = place
            if not drawing.points:
                drawing.label = label if counts else "object"
            sheet.remark(ATTRIBUTES, key, place, len(attributes.keys() - {chosen}))
            drawings[key].append(drawing)
    for key, drawn in drawings.items():
        add_drawings(sheet, key, drawn)
    return sheet


def _drawing(shape: dict[str, Any], label: str) -> Drawing | None:
    def numbers(*names: str) -> list[float]:
        return [number(shape[name]) for name in names]

    match shape["name"]:
        case "rect":
            x, y, width, height = numbers("x", "y", "width", "height")
            return Drawing((x, y, x + width, y + height))
        case "circle":
            return Drawing.polygon(ellipse(*numbers("cx", "cy", "r", "r")))
        case "ellipse":
            x, y, across, down = numbers("cx", "cy", "rx", "ry")
            return Drawing.polygon(ellipse(x, y, across, down, math.degrees(shape.get("theta", 0))))
        case "point":
            x, y = numbers("cx", "cy")
            return Drawing(points=[NamedPoint(label, x, y)])
        case "polygon":
            if len(shape["all_points_x"]) != len(shape["all_points_y"]):
                raise ValueError("its lists of x and y differ in length")
            pairs = zip(shape["all_points_x"], shape["all_points_y"], strict=True)
            return Drawing.polygon([number(value) for pair in pairs for value in pair])
    return None
