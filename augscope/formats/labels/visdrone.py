"""VisDrone's images: left, top, width and height in pixels, a flag or a score, the class, truncation and occlusion."""

from __future__ import annotations

import re

from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.labels.remarks import ATTRIBUTES, ignored
from augscope.formats.labels.values import NUMBER, fields_of, number, rows_of

_CLASSES = "ignored-region pedestrian people bicycle car van truck tricycle awning-tricycle bus motor others"
_GAP, _WHOLE = r" *[,;\t] *", r"(?:\.0*)?"
_ROW = re.compile(
    rf"(?:{NUMBER}{_GAP}){{4}}(?:[01]|[01]?\.\d+){_GAP}\d+{_WHOLE}(?:{_GAP}(?:-1|[012]){_WHOLE}){{2}}[\s,;]*"
)
_IGNORED = ignored("row", "a flag or a class of 0")


def new_sheet(folder: str) -> LabelSheet:
    """Start a sheet for a folder's files."""
    return LabelSheet("VisDrone", folder, box_formats=("xywh",))


def recognises(line: str, name: str) -> bool:
    """Tell whether a line is VisDrone's."""
    return bool(_ROW.fullmatch(line)) and max(map(float, fields_of(line)[1:4])) > 1


def parse(text: str, name: str, sheet: LabelSheet) -> None:
    """Add one image's file to the sheet."""
    sheet.pictures[name] = ImageReference(name, own_file=True)
    for line, fields in rows_of(text):
        with sheet.row(name, line):
            if len(fields) != 8:
                raise ValueError(f"expected 8 numbers, got {len(fields)}")
            *box, flag, label, truncated, occluded = map(number, fields)
            is_result = truncated == -1 or not flag.is_integer()
            crowd = not is_result and 0 in (flag, label)
            sheet.add(name, line, box, int(label), flag if is_result else None, crowd)
            sheet.remark(_IGNORED, name, line, crowd)
            sheet.remark(ATTRIBUTES, name, line, (truncated > 0) + (occluded > 0))


def usual_classes() -> dict[int, str]:
    """Return the benchmark's own classes."""
    return dict(enumerate(_CLASSES.split()))
