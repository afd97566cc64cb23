"""Create ML's JSON, as LabelImg and Roboflow write it: centres and sizes in pixels."""

from __future__ import annotations

from typing import Any

from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.labels.values import number


def recognises(document: Any) -> bool:
    """Tell whether a JSON document is Create ML's."""
    first = document[0] if isinstance(document, list) and document else None
    return (
        isinstance(first, dict)
        and bool(first.keys() & {"image", "imagefilename"})
        and isinstance(first.get("annotations"), list)
    )


def parse(images: list[Any], name: str) -> LabelSheet:
    """Read a list of images with their boxes."""
    sheet = LabelSheet("Create ML", name, "annotation", box_formats=("cxcywh",))
    for key, image in enumerate(images):
        with sheet.row(key, f"image {key + 1}"):
            sheet.pictures[key] = ImageReference(name, (image.get("imagefilename") or image["image"]).strip())
            for at, entry in enumerate(image["annotations"]):
                with sheet.row(key, at):
                    box = [number(entry["coordinates"][field]) for field in ("x", "y", "width", "height")]
                    sheet.add(key, at, box, entry["label"].strip())
    return sheet
