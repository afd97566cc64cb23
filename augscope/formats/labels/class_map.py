"""JSON that gives each image its classes: ``{"1.jpg": "cat"}``, or ``[{"image": "1.jpg", "labels": ["cat"]}]``."""

from __future__ import annotations

import json
import re

from augscope.formats.labels.columns import roles_of
from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.tabular import is_image_name, plain_heading
from augscope.formats.labels.values import classes_of

NAME = "map of classes"
SUFFIXES = (".json",)

# A caption is too long for a class, a path has a dot, and a box is a list of numbers.
_FIRST_ENTRY = re.compile(r'\s*\{\s*"([^"]+)"\s*:\s*(?:(?:\[\s*)?"[^" .]+(?: [^" .]+){0,2}"|\d{1,4}\s*[,}])')
_FIRST_RECORD = re.compile(r"\s*\[\s*(\{[^{}]{1,2000}\})")


def recognises(file: LabelFile) -> bool:
    """Tell whether the first entry names an image, and has a class."""
    entry = _FIRST_ENTRY.match(file.text)
    return is_image_name(entry[1]) if entry else _record_keys(file.text) is not None


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Read each image's classes."""
    sheet = LabelSheet(NAME, file.name, "entry")
    keys = _record_keys(file.text)
    for at, entry in enumerate(file.document):
        with sheet.row(None, at):
            image, classes = (entry[key] for key in keys) if keys else (entry, file.document[entry])
            picture = ImageReference(file.name, image.strip())
            sheet.add_image_labels(image, classes_of(classes))
            sheet.pictures[image] = picture
    return [sheet]


def _record_keys(text: str) -> tuple[str, str] | None:
    """Return the keys of the image and of its classes, in a list whose records have no box and no score."""
    first = _FIRST_RECORD.match(text)
    try:
        record = json.loads(first[1]) if first else {}
    except ValueError:
        return None
    keys = list(record)
    roles = roles_of({plain_heading(key): at for at, key in enumerate(keys)})
    image = next((key for key, value in record.items() if isinstance(value, str) and is_image_name(value)), None)
    if image is None or "label" not in roles or roles.keys() & {"box", "x", "x1", "cx", "score"}:
        return None
    return image, keys[roles["label"]]
