"""QuPath's GeoJSON: a file for each image, whose coordinates are pixels."""

from __future__ import annotations

import re
from typing import Any

from augscope.formats.labels.drawings import Drawing, add_drawings
from augscope.formats.labels.label_sheet import ImageReference, LabelSheet, NotLabels
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.remarks import not_kept, not_read
from augscope.formats.labels.values import number
from augscope.formats.pairing.paths import stem_of

NAME = "QuPath"
SUFFIXES = (".geojson", ".json")

_REGIONS = {"Ignore*": True}
_LAYER = re.compile(r"(.+)[-_. ][a-z]+")
_NUCLEI = not_kept("nucleus outline")


def recognises(file: LabelFile) -> bool:
    """Tell whether a JSON document is a feature, or a list or a collection of them."""
    if file.suffix == ".json" and not file.mentions("Feature", "FeatureCollection"):
        return False
    match file.document:
        case {"type": "Feature" | "FeatureCollection"} | [{"type": "Feature"}, *_] | []:
            return True
    return False


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Read an object from each feature that has an area."""
    document = file.document
    features = document.get("features", [document]) if isinstance(document, dict) else document
    if not isinstance(features, list):
        raise NotLabels(f"{file.name} holds no features.")
    if _is_on_a_map(document, features):
        raise NotLabels(f"{file.name} has coordinates on a map. Only GeoJSON in pixels is read.")
    sheet = context.folder_sheet(file, NAME, noun="feature")
    # An image's layers are exported one by one, as NAME_nuclei.geojson.
    layer = None if file.has_image else _LAYER.fullmatch(stem_of(file.name))
    sheet.pictures[file.name] = ImageReference(file.name, layer[1] if layer else None, own_file=True)
    drawings = []
    for at, feature in enumerate(features):
        with sheet.row(file.name, at):
            geometry = feature.get("geometry", feature)
            polygons = _polygons(geometry)
            if not polygons:
                sheet.remark(not_read(f"{geometry['type']!s:.40} feature"), file.name, at)
                continue
            drawing = Drawing.polygons(polygons)
            drawing.place = at
            drawing.label = _class_name(feature.get("properties") or {})
            drawings.append(drawing)
            sheet.remark(_NUCLEI, file.name, at, "nucleusGeometry" in feature)
    add_drawings(sheet, file.name, drawings, _REGIONS)
    return [sheet]


def _is_on_a_map(document: Any, features: list[Any]) -> bool:
    """Tell by a named reference system, or by a first shape that as degrees would be smaller than a pixel."""
    if isinstance(document, dict) and document.get("crs"):
        return True
    match features:
        case [{"geometry": {"type": "Polygon", "coordinates": [[[float(x), float(y), *_], *others], *_]}}, *_]:
            points = [point for point in others if isinstance(point, list) and point and type(point[0]) is float]
            return abs(x) <= 180 and abs(y) <= 90 and bool(points) and all(abs(each[0] - x) < 0.5 for each in points)
    return False


def _polygons(geometry: dict[str, Any]) -> list[list[list[float]]]:
    """Return each polygon's rings: its outline, and then its holes."""
    if geometry["type"] == "GeometryCollection":
        return [polygon for part in geometry["geometries"] for polygon in _polygons(part)]
    if geometry["type"] == "Polygon":
        return [[_ring(points) for points in geometry["coordinates"]]]
    if geometry["type"] == "MultiPolygon":
        return [[_ring(points) for points in polygon] for polygon in geometry["coordinates"]]
    return []


def _ring(points: list[Any]) -> list[float]:
    if points[0] == points[-1]:
        points = points[:-1]
    return [number(value) for x, y, *_ in points for value in (x, y)]


def _class_name(properties: dict[str, Any]) -> str:
    """A class that is derived from others has their names in a list. An object without a class may have a name."""
    named = properties.get("classification")
    if isinstance(named, dict):
        named = named.get("name") or named.get("names")
    if isinstance(named, list):
        named = ": ".join(named)
    return str(named or properties.get("class") or properties.get("label") or properties.get("name") or "").strip()
