"""KITTI's objects: a class, three numbers, a box in pixels, seven numbers in 3D, and perhaps a score.

Its tracking benchmark has a file for a sequence, whose rows start with a frame and a track.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping

from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.labels.remarks import TRACK_IDS, ignored, not_kept
from augscope.formats.labels.values import NUMBER, number, rows_of

_ROW = re.compile(rf"[^\W\d_][^:,;]{{0,80}}?(?:\s+{NUMBER}){{14,15}}\s*")
_TRACKED_ROW = re.compile(rf"\d+\s+-?\d+\s+{_ROW.pattern}")
_DONT_CARE, _IN_SPACE = ignored("row", "DontCare"), not_kept("3D box")


def new_sheet(folder: str) -> LabelSheet:
    """Start a sheet for a folder's files."""
    return LabelSheet("KITTI", folder)


def recognises(line: str, name: str) -> bool:
    """Tell whether a line is KITTI's."""
    return bool(_ROW.fullmatch(line))


def parse(text: str, name: str, sheet: LabelSheet) -> None:
    """Add one image's file to the sheet."""
    sheet.pictures[name] = ImageReference(name, own_file=True)
    for line, fields in rows_of(text):
        with sheet.row(name, line):
            _add(sheet, name, line, fields)


def recognises_sequence(line: str) -> bool:
    """Tell whether a line is of KITTI's tracking benchmark."""
    return bool(_TRACKED_ROW.fullmatch(line))


def parse_sequence(text: str, name: str, frames: Mapping[int, str]) -> LabelSheet:
    """Read a sequence. `frames` has its images by their numbers."""
    sheet = LabelSheet(
        "KITTI tracking", name, pictures={frame: ImageReference(name, image) for frame, image in frames.items()}
    )
    tracks = {"-1"}
    for line, fields in rows_of(text):
        with sheet.row(None, line):
            frame, track = int(fields[0]), fields[1]
            _add(sheet, frame, line, fields[2:])
            sheet.pictures.setdefault(frame, ImageReference(name, f"{frame:06}"))
            sheet.remark(TRACK_IDS, frame, line, track not in tracks)
            tracks.add(track)
    return sheet


def _add(sheet: LabelSheet, key: Hashable, line: int, fields: list[str]) -> None:
    words = next((at for at in range(1, len(fields)) if re.fullmatch(NUMBER, fields[at])), len(fields))
    label, values = " ".join(fields[:words]), list(map(number, fields[words:]))
    if len(values) not in (14, 15):
        raise ValueError(f"expected a class and 14 numbers, got {len(values)}")
    crowd = label.lower() == "dontcare"
    sheet.add(key, line, values[3:7], label, values[14] if values[14:] else None, crowd)
    sheet.remark(_DONT_CARE, key, line, crowd)
    sheet.remark(_IN_SPACE, key, line, max(values[7:10]) > 0)
