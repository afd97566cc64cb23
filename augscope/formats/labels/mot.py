"""MOTChallenge: a file for a sequence, whose rows are frame, track, left, top, width, height, flag or score, class."""

from __future__ import annotations

from statistics import multimode
from typing import NamedTuple

from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.remarks import TRACK_IDS, ignored
from augscope.formats.labels.values import fields_of, is_number, number, rows_of
from augscope.formats.pairing.paths import stem_of

NAME = "MOT"
SUFFIXES = (".txt", ".csv")
IS_AMODAL = True

_IGNORED = ignored("row", "a flag of 0")


class _MotRow(NamedTuple):
    line: int
    frame: int
    track: float
    box: list[float]
    flag: float
    label: int


def recognises(file: LabelFile) -> bool:
    """Tell whether a file that is not named after an image has MOT's rows."""
    if file.has_image:
        return False
    has_usual_name = stem_of(file.name) in ("gt", "det")
    for line in file.first_lines:
        fields = fields_of(line)
        is_usual = has_usual_name or (file.suffix == ".txt" and len(fields) >= 9 and ("," in line or ";" in line))
        if is_usual and 6 <= len(fields) <= 10 and all(is_number(field) for field in fields if field):
            counts = all(number(field).is_integer() for field in fields[:2] if field)
            if counts and all(number(size) > 1 for size in fields[4:6] if size):
                return True
    return False


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Read a sequence. A list of names beside it counts its classes from 1."""
    sheet = LabelSheet(NAME, file.name, box_formats=("xywh",))
    classes = context.names_near(file).classes
    first_class = 1 if 0 in classes else 0
    sheet.classes = {label + first_class: text for label, text in classes.items()}
    rows = []
    lines = file.text.splitlines()
    usual = max(multimode(_cell_count(content) for content in lines if content.strip()))
    fullest = max(len(fields) for _, fields in rows_of(file.text))
    for line, fields in rows_of(file.text):
        frame = int(fields[0]) if fields[0].isdecimal() and len(fields[0]) < 13 else None
        with sheet.row(frame, line):
            if _cell_count(lines[line - 1]) == usual - 1 and len(fields) < fullest:
                raise ValueError(f"it has {usual - 1} values and the other rows {usual}, so one is missing")
            rows.append(_row(line, fields))
    is_scored = stem_of(file.name) == "det" or any(row.flag not in (-1, 0, 1) for row in rows)
    sheet.only_detections = is_scored and stem_of(file.name) != "gt"
    # Frames are counted from 1, also where their files are counted from 0.
    frames = context.frames_of(file)
    shift = 1 if 0 in frames and all(row.frame for row in rows) else 0
    sheet.pictures = {frame + shift: ImageReference(file.name, image) for frame, image in frames.items()}
    tracks = set()
    for row in rows:
        with sheet.row(row.frame, row.line):
            sheet.pictures.setdefault(row.frame, ImageReference(file.name, f"{row.frame:06}"))
            crowd = not is_scored and row.flag == 0
            sheet.add(row.frame, row.line, row.box, row.label, row.flag if is_scored else None, crowd)
            sheet.remark(_IGNORED, row.frame, row.line, crowd)
            sheet.remark(TRACK_IDS, row.frame, row.line, row.track >= 0 and row.track not in tracks)
            tracks.add(row.track)
    return [sheet]


def _cell_count(line: str) -> int:
    """Count the cells of a row, with the empty ones that its separators show."""
    marks = line.count(";") or line.count(",") or line.lstrip().count("\t")
    return marks + 1 if marks else len(line.split())


def _row(line: int, fields: list[str]) -> _MotRow:
    """A row may lack its track, and may end before its flag or its class."""
    if len(fields) < 6 or not number(fields[0]).is_integer():
        raise ValueError("expected a frame, a track and a box")
    track = number(fields[1]) if fields[1] else -1
    box = [number(field) for field in fields[2:6]]
    flag = number(fields[6]) if len(fields) > 6 else 1
    label = number(fields[7]) if len(fields) > 7 else -1.0
    # The benchmark of 2015 has a place in the world there, or -1.
    has_class = label >= 0 and label.is_integer()
    return _MotRow(line, int(number(fields[0])), track, box, flag, int(label) if has_class else 1)
