"""KITTI's objects: a class, three numbers, a box in pixels, seven numbers in 3D, and perhaps a score."""

from __future__ import annotations

import re

from augscope.formats.labels.remarks import ignored, not_kept
from augscope.formats.labels.sheet import Picture, Sheet
from augscope.formats.labels.values import NUMBER, number, rows_of

_ROW = re.compile(rf"[^\W\d_][^:,;]{{0,80}}?(?:\s+{NUMBER}){{14,15}}\s*")
_DONT_CARE, _IN_SPACE = ignored("row", "DontCare"), not_kept("3D box")


def new_sheet(folder: str) -> Sheet:
    """Start a sheet for a folder's files."""
    return Sheet("KITTI", folder)


def recognises(line: str, name: str) -> bool:
    """Tell whether a line is KITTI's."""
    return bool(_ROW.fullmatch(line))


def parse(text: str, name: str, sheet: Sheet) -> None:
    """Add one image's file to the sheet."""
    sheet.pictures[name] = Picture(name, own_file=True)
    for line, fields in rows_of(text):
        with sheet.row(name, line):
            words = next((at for at in range(1, len(fields)) if re.fullmatch(NUMBER, fields[at])), len(fields))
            label, values = " ".join(fields[:words]), list(map(number, fields[words:]))
            if len(values) not in (14, 15):
                raise ValueError(f"expected a class and 14 numbers, got {len(values)}")
            crowd = label.lower() == "dontcare"
            sheet.add(name, line, values[3:7], label, values[14] if values[14:] else None, crowd)
            sheet.remark(_DONT_CARE, name, line, crowd)
            sheet.remark(_IN_SPACE, name, line, max(values[7:10]) > 0)
