"""CrowdHuman's .odgt: a line of JSON for each image. Of a person's three boxes, that of the full body is read."""

from __future__ import annotations

from typing import Any

from augscope.formats.labels.label_sheet import ImageReference, LabelSheet
from augscope.formats.labels.protocol import LabelFile, ReadContext, json_lines
from augscope.formats.labels.remarks import ignored, not_kept
from augscope.formats.labels.values import class_of, is_true, number, size_of

NAME = "CrowdHuman"
SUFFIXES = (".odgt", ".jsonl")
IS_AMODAL = True

_IGNORED = ignored("box", 'the tag "mask", or with "ignore"')
_OTHER_BOXES = not_kept("head or visible-part box")


def recognises(file: LabelFile) -> bool:
    """Tell whether the lines have CrowdHuman's boxes."""
    return file.suffix == ".odgt" or file.mentions("gtboxes", "dtboxes")


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Read labels, or the results that the benchmark takes."""
    sheet = LabelSheet(NAME, file.name, box_formats=("xywh",), only_detections=not file.mentions("gtboxes"))
    for line, record in json_lines(file, sheet):
        with sheet.row(line, line):
            size = size_of(record.get("height"), record.get("width"))
            sheet.pictures[line] = ImageReference(file.name, str(record["ID"]), size=size)
            for entry in record["dtboxes" if sheet.only_detections else "gtboxes"]:
                with sheet.row(line, line):
                    _add(sheet, line, entry)
    sheet.only_detections &= sheet.scored
    return [sheet]


def _add(sheet: LabelSheet, line: int, entry: dict[str, Any]) -> None:
    box = [number(value) for value in entry.get("box") or entry["fbox"]]
    tag = entry.get("tag", "person")
    crowd = tag == "mask" or is_true((entry.get("extra") or {}).get("ignore"))
    score = number(entry["score"]) if "score" in entry else None
    sheet.add(line, line, box, "person" if tag in ("mask", 1) else class_of(tag), score, crowd)
    sheet.remark(_IGNORED, line, line, crowd)
    sheet.remark(_OTHER_BOXES, line, line, len(entry.keys() & {"hbox", "vbox"}))
