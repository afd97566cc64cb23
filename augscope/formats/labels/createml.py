"""Create ML's JSON, as LabelImg and Roboflow write it: centres and sizes in pixels."""

from __future__ import annotations

from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.values import number

NAME = "Create ML"
SUFFIXES = (".json",)


def recognises(file: LabelFile) -> bool:
    """Tell whether a JSON document is Create ML's."""
    if not file.mentions("image", "imagefilename") or not file.text[:100].lstrip().startswith("["):
        return False
    match file.document:
        case [{"annotations": list()} as first, *_]:
            return "image" in first or "imagefilename" in first
    return False


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Read a list of images with their boxes."""
    name = file.name
    sheet = LabelSheet(NAME, name, "annotation", box_formats=("cxcywh",))
    for key, image in enumerate(file.document):
        with sheet.row(key, f"image {key + 1}"):
            sheet.pictures[key] = ImageReference(name, (image.get("imagefilename") or image["image"]).strip())
            for at, entry in enumerate(image["annotations"]):
                with sheet.row(key, at):
                    box = [number(entry["coordinates"][field]) for field in ("x", "y", "width", "height")]
                    sheet.add(key, at, box, entry["label"].strip())
    return [sheet]
