"""WIDER FACE: an image's name, the number of its faces, and a row for each.

A row has left, top, width and height, and then blur, expression, illumination, invalid, occlusion and pose.
RetinaFace's copy has a # before each name and no count, and five landmarks after each box.
"""

from __future__ import annotations

from itertools import dropwhile
from typing import NamedTuple

from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.remarks import ATTRIBUTES, ignored, not_kept
from augscope.formats.labels.tabular import is_image_name
from augscope.formats.labels.values import fields_of, number

NAME = "WIDER FACE"
SUFFIXES = (".txt",)

_INVALID = ignored("face", '"invalid"')
_LANDMARKS = not_kept("landmark")


class _ImageFaces(NamedTuple):
    """An image's name, and the number and the fields of each line under it."""

    image: str
    line: int
    rows: list[tuple[int, list[str]]]


def recognises(file: LabelFile) -> bool:
    """Tell whether a text starts with an image's name, and then a count or RetinaFace's row."""
    lines = _without_title(file.first_lines)
    if len(lines) < 2:
        return False
    return len(fields_of(lines[1])) in (4, 20) if lines[0].startswith("#") else lines[1].strip().isdecimal()


def _without_title(lines: list[str]) -> list[str]:
    return list(dropwhile(lambda line: not is_image_name(line), lines))


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Read the faces. Names are told by their extensions, so a wrong count spoils no other image."""
    sheet = LabelSheet(NAME, file.name, box_formats=("xywh",))
    entries: list[_ImageFaces] = []
    for line, content in enumerate(file.text.splitlines(), 1):
        if is_image_name(content):
            entries.append(_ImageFaces(content.strip("# \t"), line, []))
        elif entries and (fields := fields_of(content)):
            entries[-1].rows.append((line, fields))
    add_faces = _add_retina_faces if _without_title(file.first_lines)[0].startswith("#") else _add_faces
    for entry in entries:
        sheet.pictures[entry.image] = ImageReference(file.name, entry.image)
        with sheet.row(entry.image, entry.line):
            add_faces(sheet, entry)
    return [sheet]


def _add_retina_faces(sheet: LabelSheet, entry: _ImageFaces) -> None:
    for line, fields in entry.rows:
        with sheet.row(entry.image, line):
            values = [number(field) for field in fields]
            if len(values) not in (4, 20):
                raise ValueError(f"expected a box, five landmarks and their quality, got {len(values)} numbers")
            sheet.add(entry.image, line, values[:4], "face")
            sheet.remark(_LANDMARKS, entry.image, line, sum(flag >= 0 for flag in values[6::3]))


def _add_faces(sheet: LabelSheet, entry: _ImageFaces) -> None:
    rows = entry.rows
    count = None
    if rows and len(rows[0][1]) == 1:
        count = number(rows[0][1][0])
        rows = rows[1:]
    if count == 0:  # An image without faces still has a row of zeros.
        rows = [(line, fields) for line, fields in rows if set(fields) != {"0"}]
    for line, fields in rows:
        with sheet.row(entry.image, line):
            values = [number(field) for field in fields]
            if len(values) not in (4, 5, 10):
                raise ValueError(f"expected a box and six attributes, got {len(values)} numbers")
            score = values[4] if len(values) == 5 else None
            is_invalid = len(values) == 10 and values[7] != 0
            sheet.add(entry.image, line, values[:4], "face", score, is_invalid)
            sheet.remark(_INVALID, entry.image, line, is_invalid)
            if len(values) == 10:
                attributes = values[4:7] + values[8:]
                sheet.remark(ATTRIBUTES, entry.image, line, sum(map(bool, attributes)))
    if count is None:
        raise ValueError("the number of faces does not follow the image's name")
    if count != len(rows):
        raise ValueError(f"it announces {count:g} faces, but {len(rows)} follow")
