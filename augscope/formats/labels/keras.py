"""Keras YOLO's list: a line has an image, and then ``left,top,right,bottom,class`` in pixels for each of its boxes."""

from __future__ import annotations

import re

from augscope.formats.images import SUFFIXES
from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.labels.values import NUMBER, identifier, number

_IMAGE = rf"(\S.{{0,1000}}?(?:{'|'.join(map(re.escape, sorted(SUFFIXES)))}))(?:\s+|$)"
_LINE, _WITH_BOX = (re.compile(_IMAGE + rest, re.IGNORECASE) for rest in ("(.*)", rf"(?:{NUMBER},){{4}}\d"))
# Images without boxes may come first.
_LINES_JUDGED = 100


def recognises(text: str) -> bool:
    """Tell whether a text is such a list."""
    start = text[: 2**16].lstrip()
    return bool(_LINE.match(start)) and any(map(_WITH_BOX.match, start.splitlines()[:_LINES_JUDGED]))


def parse(text: str, name: str) -> LabelSheet:
    """Read a list."""
    sheet = LabelSheet("Keras YOLO", name)
    for line, content in enumerate(map(str.strip, text.splitlines()), 1):
        if found := _LINE.fullmatch(content):
            image, boxes = found.groups()
            sheet.pictures[image] = ImageReference(name, image)
            for *box, label in (each.split(",") for each in boxes.split()):
                with sheet.row(image, line):
                    sheet.add(image, line, list(map(number, box)), identifier(label))
        elif content:
            sheet.skip(None, line, ValueError("it does not start with an image's name"))
    return sheet
