"""One JSON object that gives each image its class, or a list of them: ``{"1.jpg": "cat", "2.jpg": ["cat", "dog"]}``."""

from __future__ import annotations

import re

from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.tabular import is_image_name
from augscope.formats.labels.values import class_of

NAME = "map of classes"
SUFFIXES = (".json",)

# A caption is too long for a class, a path has a dot, and a box is a list of numbers.
_FIRST_ENTRY = re.compile(r'\s*\{\s*"([^"]+)"\s*:\s*(?:(?:\[\s*)?"[^" .]+(?: [^" .]+){0,2}"|\d{1,4}\s*[,}])')


def recognises(file: LabelFile) -> bool:
    """Tell whether the first key names an image, and has a class."""
    entry = _FIRST_ENTRY.match(file.text)
    return entry is not None and is_image_name(entry[1])


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Read each image's classes."""
    sheet = LabelSheet(NAME, file.name)
    for image, classes in file.document.items():
        with sheet.row(image, f"the entry {image:.100}"):
            sheet.add_image_labels(image, map(class_of, classes if isinstance(classes, list) else [classes]))
            sheet.pictures[image] = ImageReference(file.name, image)
    return [sheet]
