"""LabelMe: one JSON file an image."""

from __future__ import annotations

import math
from typing import Any

from augscope.formats.labels.segments import bounds_of, pack_rings
from augscope.formats.labels.sheet import ROW_ERRORS, Picture, Sheet, number, size_of


def new_sheet(folder: str) -> Sheet:
    """Start a sheet for a folder's files."""
    return Sheet("LabelMe", folder)


def recognises(document: Any) -> bool:
    """Tell whether a JSON document is LabelMe's."""
    return isinstance(document, dict) and isinstance(document.get("shapes"), list)


def parse(document: dict[str, Any], name: str, sheet: Sheet) -> None:
    """Add one image's shapes to the sheet. Points and lines enclose nothing, and are passed over."""
    image, size = document.get("imagePath"), size_of(document.get("imageHeight"), document.get("imageWidth"))
    sheet.pictures[name] = Picture(name, image if isinstance(image, str) else None, size=size, own_file=True)
    for at, shape in enumerate(document["shapes"]):
        try:
            kind = shape.get("shape_type") or "polygon"
            ring = [number(value) for x, y in shape["points"] for value in (x, y)]
            if kind == "circle":
                x, y, radius = ring[0], ring[1], math.dist(ring[:2], ring[2:])
                angles = [step * math.tau / 64 for step in range(64)]
                ring = [v for a in angles for v in (x + radius * math.cos(a), y + radius * math.sin(a))]
            if kind not in ("point", "points", "line", "linestrip"):
                outline = None if kind == "rectangle" else pack_rings([ring])
                sheet.add(name, bounds_of(ring), shape["label"].strip(), shape=outline)
        except ROW_ERRORS as error:
            sheet.skip(name, name, f"shape {at}", error)
