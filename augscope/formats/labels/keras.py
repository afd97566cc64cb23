"""Keras YOLO's list: a line has an image, and then ``left,top,right,bottom,class`` in pixels for each of its boxes."""

from __future__ import annotations

import re

from augscope.formats.images import SUFFIXES as IMAGE_SUFFIXES
from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.values import NUMBER, identifier, number

NAME = "Keras YOLO"
SUFFIXES = (".txt",)

_IMAGE = rf"(\S.{{0,1000}}?(?:{'|'.join(map(re.escape, sorted(IMAGE_SUFFIXES)))}))(?:\s+|$)"
_LINE, _WITH_BOX = (re.compile(_IMAGE + rest, re.IGNORECASE) for rest in ("(.*)", rf"(?:{NUMBER},){{4}}\d"))
# Images without boxes may come first.
_LINES_JUDGED = 100


def recognises(file: LabelFile) -> bool:
    """Tell whether a text is such a list."""
    if file.has_image:
        return False
    start = file.text[: 2**16].lstrip()
    return bool(_LINE.match(start)) and any(map(_WITH_BOX.match, start.splitlines()[:_LINES_JUDGED]))


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Read a list."""
    name = file.name
    sheet = LabelSheet(NAME, name)
    for line, content in enumerate(map(str.strip, file.text.splitlines()), 1):
        if found := _LINE.fullmatch(content):
            image, boxes = found.groups()
            sheet.pictures[image] = ImageReference(name, image)
            for *box, label in (each.split(",") for each in boxes.split()):
                with sheet.row(image, line):
                    sheet.add(image, line, list(map(number, box)), identifier(label))
        elif content:
            sheet.skip(None, line, ValueError("it does not start with an image's name"))
    return [sheet]
