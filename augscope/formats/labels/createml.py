"""Create ML's JSON, as LabelImg and Roboflow write it: centres and sizes in pixels."""

from __future__ import annotations

from typing import Any

from augscope.formats.labels.sheet import ROW_ERRORS, Picture, Sheet, number


def recognises(document: Any) -> bool:
    """Tell whether a JSON document is Create ML's."""
    first = document[0] if isinstance(document, list) and document else None
    return isinstance(first, dict) and "image" in first and isinstance(first.get("annotations"), list)


def parse(images: list[Any], name: str) -> Sheet:
    """Read a list of images with their boxes."""
    sheet = Sheet("Create ML", name, box_formats=("cxcywh",))
    for key, image in enumerate(images):
        try:
            sheet.pictures[key] = Picture(name, image["image"].strip())
            for entry in image["annotations"]:
                box = [number(entry["coordinates"][field]) for field in ("x", "y", "width", "height")]
                sheet.add(key, box, entry["label"].strip())
        except ROW_ERRORS as error:
            sheet.skip(key, name, f"image {key}", error)
    return sheet
