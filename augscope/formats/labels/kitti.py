"""KITTI's objects: a class, three numbers, a box in pixels, seven numbers in 3D, and perhaps a score.

Its tracking benchmark has a file for a sequence, whose rows start with a frame and a track.
"""

from __future__ import annotations

import re
from collections.abc import Hashable, Mapping

from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.remarks import TRACK_IDS, ignored, not_kept
from augscope.formats.labels.values import NUMBER, number, rows_of

NAME = "KITTI"
SUFFIXES = (".txt",)

_ROW = re.compile(rf"[^\W\d_][^:,;]{{0,80}}?(?:\s+{NUMBER}){{14,15}}\s*")
_TRACKED_ROW = re.compile(rf"\d+\s+-?\d+\s+{_ROW.pattern}")
_DONT_CARE = ignored("row", "DontCare")
_IN_SPACE = not_kept("3D box")


def recognises(file: LabelFile) -> bool:
    """Tell whether a text has KITTI's rows."""
    return any(_ROW.fullmatch(line) or _TRACKED_ROW.fullmatch(line) for line in file.first_lines)


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Read a sequence, or add one image's file to its folder's sheet."""
    if any(map(_TRACKED_ROW.fullmatch, file.first_lines)):
        return [_read_sequence(file, context.frames_of(file))]
    sheet = context.folder_sheet(file, NAME)
    sheet.pictures[file.name] = ImageReference(file.name, own_file=True)
    for line, fields in rows_of(file.text):
        with sheet.row(file.name, line):
            _add(sheet, file.name, line, fields)
    return [sheet]


def _read_sequence(file: LabelFile, frames: Mapping[int, str]) -> LabelSheet:
    sheet = LabelSheet("KITTI tracking", file.name)
    sheet.pictures = {frame: ImageReference(file.name, image) for frame, image in frames.items()}
    tracks = {"-1"}
    for line, fields in rows_of(file.text):
        with sheet.row(None, line):
            frame = int(fields[0])
            track = fields[1]
            _add(sheet, frame, line, fields[2:])
            sheet.pictures.setdefault(frame, ImageReference(file.name, f"{frame:06}"))
            sheet.remark(TRACK_IDS, frame, line, track not in tracks)
            tracks.add(track)
    return sheet


def _add(sheet: LabelSheet, key: Hashable, line: int, fields: list[str]) -> None:
    words = next((at for at in range(1, len(fields)) if re.fullmatch(NUMBER, fields[at])), len(fields))
    label = " ".join(fields[:words])
    values = [number(field) for field in fields[words:]]
    if len(values) not in (14, 15):
        raise ValueError(f"expected a class and 14 numbers, got {len(values)}")
    crowd = label.lower() == "dontcare"
    sheet.add(key, line, values[3:7], label, values[14] if values[14:] else None, crowd)
    sheet.remark(_DONT_CARE, key, line, crowd)
    sheet.remark(_IN_SPACE, key, line, max(values[7:10]) > 0)
