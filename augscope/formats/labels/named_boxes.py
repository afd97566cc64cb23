"""Rows of a class name, perhaps a score, and two corners in pixels, as mAP scripts and Open Images toolkits write."""

from __future__ import annotations

import re

from augscope.formats.labels.label_sheet import Detail, ImageReference, LabelSheet
from augscope.formats.labels.remarks import guessed
from augscope.formats.labels.values import NUMBER, number, rows_of

_ROW = re.compile(rf"[^\W\d_][^:,;]{{0,80}}?((?:\s+{NUMBER}){{4,5}})(?:\s+difficult)?\s*")
_CORNERS = guessed(
    "row", "read as left, top, right, bottom in pixels", "If that is wrong, save the boxes as a CSV file with a header."
)


def new_sheet(folder: str) -> LabelSheet:
    """Start a sheet for a folder's files."""
    return LabelSheet("named boxes", folder)


def recognises(line: str, name: str) -> bool:
    """Tell whether a line is such a row. With numbers from 0 to 1 it is YOLO's."""
    found = _ROW.fullmatch(line)
    return bool(found and min(map(float, found[1].split()[-2:])) > 2)


def parse(text: str, name: str, sheet: LabelSheet) -> None:
    """Add one image's file to the sheet."""
    sheet.pictures[name] = ImageReference(name, own_file=True)
    for line, fields in rows_of(text):
        with sheet.row(name, line):
            is_difficult = fields[-1] == "difficult"
            *words, left, top, right, bottom = fields[: -1 if is_difficult else None]
            is_scored = len(words) > 1 and re.fullmatch(NUMBER, words[-1]) and 0 <= float(words[-1]) <= 1
            score = number(words.pop()) if is_scored else None
            if not words:
                raise ValueError("expected a class and four numbers")
            sheet.add(
                name,
                line,
                [number(each) for each in (left, top, right, bottom)],
                " ".join(words),
                score,
                detail=Detail(difficult=is_difficult),
            )
            sheet.remark(_CORNERS, name, line)
