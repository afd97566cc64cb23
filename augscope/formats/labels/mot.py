"""MOTChallenge: a file for a sequence, whose rows are frame, track, left, top, width, height, flag or score, class."""

from __future__ import annotations

import re
from collections.abc import Mapping

from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.labels.remarks import TRACK_IDS, ignored
from augscope.formats.labels.values import NUMBER, fields_of, number, rows_of

_ROW = re.compile(rf"\d+(?:\.0*)?[\s,;]+-?\d+(?:\.0*)?(?:[\s,;]+{NUMBER}){{4,8}}[\s,;]*")
_OWN_NAMES = ("gt.txt", "det.txt")
_IGNORED = ignored("row", "a flag of 0")


def recognises(line: str, name: str) -> bool:
    """Tell whether a line, of a file that is not named after an image, is MOT's."""
    if not _ROW.fullmatch(line):
        return False
    fields = fields_of(line)
    is_usual = name.rpartition("/")[2].lower() in _OWN_NAMES or (len(fields) >= 9 and ("," in line or ";" in line))
    return is_usual and min(map(float, fields[4:6])) > 1


def parse(text: str, name: str, frames: Mapping[int, str], classes: Mapping[int, str]) -> LabelSheet:
    """Read a sequence. `frames` has its images by their numbers, and `classes` the names in a list beside it."""
    sheet, rows = LabelSheet("MOT", name, box_formats=("xywh",)), []
    sheet.classes = {label + (0 in classes): text for label, text in classes.items()}
    for line, fields in rows_of(text):
        with sheet.row(None, line):
            values = list(map(number, fields))
            if len(values) < 6 or not values[0].is_integer():
                raise ValueError("expected a frame, a track and a box")
            rows.append((line, int(values[0]), [*values, 1, 1][:8] if len(values) > 6 else [*values, 1, 1]))
    base = name.rpartition("/")[2].lower()
    scored = base == "det.txt" or not all(values[6] in (-1, 0, 1) for *_, values in rows)
    sheet.only_detections = scored and base != "gt.txt"
    # Frames are counted from 1, also where their files are counted from 0.
    shift = 0 in frames and all(frame for _, frame, _ in rows)
    sheet.pictures = {frame + shift: ImageReference(name, image) for frame, image in frames.items()}
    tracks = set()
    for line, frame, (_, track, *box, flag, label) in rows:
        with sheet.row(frame, line):
            sheet.pictures.setdefault(frame, ImageReference(name, f"{frame:06}"))
            crowd = not scored and flag == 0
            sheet.add(
                frame,
                line,
                box,
                int(label) if label >= 0 and label.is_integer() else 1,
                flag if scored else None,
                crowd,
            )
            sheet.remark(_IGNORED, frame, line, crowd)
            sheet.remark(TRACK_IDS, frame, line, track >= 0 and track not in tracks)
            tracks.add(track)
    return sheet
