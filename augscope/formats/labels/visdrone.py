"""VisDrone's images: left, top, width and height in pixels, a flag or a score, the class, truncation and occlusion."""

from __future__ import annotations

import re

from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.remarks import ATTRIBUTES, ignored
from augscope.formats.labels.values import NUMBER, number, rows_of

NAME = "VisDrone"
SUFFIXES = (".txt",)

_CLASSES = "ignored-region pedestrian people bicycle car van truck tricycle awning-tricycle bus motor others"
_GAP = r" *[,;\t] *"
_WHOLE = r"(?:\.0*)?"
_ROW = re.compile(
    rf"(?:{NUMBER}{_GAP}){{4}}(?:[01]|[01]?\.\d+){_GAP}\d+{_WHOLE}(?:{_GAP}(?:-1|[012]){_WHOLE}){{2}}[\s,;]*"
)
_IGNORED = ignored("row", "a flag or a class of 0")


def recognises(file: LabelFile) -> bool:
    """Tell whether a text has VisDrone's rows."""
    rows = (line for line in file.first_lines if _ROW.fullmatch(line))
    return any(float(value) > 1 for line in rows for value in re.split(_GAP, line)[1:4])


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Add one image's file to its folder's sheet. Unless a list names the classes, they are the benchmark's."""
    name = file.name
    sheet = context.folder_sheet(file, NAME, box_formats=("xywh",))
    if not sheet.classes and not context.names_near(file).classes:
        sheet.classes = dict(enumerate(_CLASSES.split()))
    sheet.pictures[name] = ImageReference(name, own_file=True)
    for line, fields in rows_of(file.text):
        with sheet.row(name, line):
            if len(fields) != 8:
                raise ValueError(f"expected 8 numbers, got {len(fields)}")
            *box, flag, label, truncated, occluded = map(number, fields)
            is_result = truncated == -1 or not flag.is_integer()
            crowd = not is_result and 0 in (flag, label)
            sheet.add(name, line, box, int(label), flag if is_result else None, crowd)
            sheet.remark(_IGNORED, name, line, crowd)
            sheet.remark(ATTRIBUTES, name, line, (truncated > 0) + (occluded > 0))
    return [sheet]
