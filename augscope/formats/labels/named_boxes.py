"""Rows of a class name, perhaps a score, and two corners in pixels, as mAP scripts and Open Images toolkits write."""

from __future__ import annotations

import re

from augscope.formats.labels.label_sheet import Detail, ImageReference, LabelSheet
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.remarks import guessed
from augscope.formats.labels.values import NUMBER, number, rows_of

NAME = "named boxes"
SUFFIXES = (".txt",)

_ROW = re.compile(rf"[^\W\d_][^:,;]{{0,80}}?((?:\s+{NUMBER}){{4,5}})(?:\s+difficult)?\s*")
_CORNERS = guessed(
    "row", "read as left, top, right, bottom in pixels", "If that is wrong, save the boxes as a CSV file with a header."
)


def recognises(file: LabelFile) -> bool:
    """Tell whether a text has such rows. With numbers from 0 to 1 they are YOLO's, and prose may look like them."""
    rows = filter(None, map(_ROW.fullmatch, file.first_lines))
    in_pixels = any(min(map(float, row[1].split()[-2:])) > 2 for row in rows)
    return in_pixels and (file.expected or file.is_among_labels)


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Add one image's file to its folder's sheet."""
    sheet = context.folder_sheet(file, NAME)
    sheet.pictures[file.name] = ImageReference(file.name, own_file=True)
    for line, fields in rows_of(file.text):
        with sheet.row(file.name, line):
            _add(sheet, file.name, line, fields)
    return [sheet]


def _add(sheet: LabelSheet, key: str, line: int, fields: list[str]) -> None:
    difficult = fields[-1] == "difficult"
    if difficult:
        fields = fields[:-1]
    words = fields[:-4]
    is_scored = len(words) > 1 and re.fullmatch(NUMBER, words[-1]) and 0 <= float(words[-1]) <= 1
    score = number(words.pop()) if is_scored else None
    if not words:
        raise ValueError("expected a class and four numbers")
    box = [number(field) for field in fields[-4:]]
    sheet.add(key, line, box, " ".join(words), score, detail=Detail(difficult=difficult))
    sheet.remark(_CORNERS, key, line)
