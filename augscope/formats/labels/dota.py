"""DOTA and ICDAR: a row has a rotated box's corners in pixels. DOTA's results have a file for each class."""

from __future__ import annotations

import re

from augscope.formats.labels.label_sheet import Detail, ImageReference, LabelSheet
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.remarks import ignored
from augscope.formats.labels.shape_polygons import bounds_of
from augscope.formats.labels.values import NUMBER, fields_of, identifier, number, rows_of

NAME = "DOTA"
SUFFIXES = (".txt",)

_HEADER = re.compile(r"\s*(?:imagesource|gsd|acquisition dates?)\s*:", re.IGNORECASE)
_ROW = re.compile(rf"(?:{NUMBER}[\s,]+){{8}}(?:(?!nan\b|inf\b)[^\W\d_]|###)")
_TRANSCRIBED = re.compile(r"\s*(?:-?\d+\s*,\s*){8}(.*\S)")
_ICDAR_FILE = re.compile(r"(?:^|/)gt_[^/]*$", re.IGNORECASE)
_ILLEGIBLE = ignored("row", "###")
_RESULTS = re.compile(r"(?:^|/)task1_([^/]+)\.txt$", re.IGNORECASE)


def recognises(file: LabelFile) -> bool:
    """Tell whether a text has DOTA's or ICDAR's rows."""
    return any(_is_row(line, file.name) for line in file.first_lines)


def _is_row(line: str, name: str) -> bool:
    if _HEADER.match(line) or _ROW.match(line):
        return True
    if _ICDAR_FILE.search(name) and _TRANSCRIBED.match(line):
        return True
    count = len(line.split())
    return (count in (9, 10) and _may_number_classes(name)) or (count == 10 and bool(_RESULTS.search(name)))


def _may_number_classes(name: str) -> bool:
    """Outside DOTA's own folder, a row of nothing but numbers is YOLO's."""
    return "labeltxt" in name.lower()


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Add one image's file, or one class's results, to its folder's sheet."""
    sheet = context.folder_sheet(file, NAME)
    if results := _RESULTS.search(file.name):
        _add_results(sheet, file, identifier(results[1]))
        return [sheet]
    sheet.pictures[file.name] = ImageReference(file.name, own_file=True)
    for line, content in enumerate(file.text.splitlines(), 1):
        if fields_of(content) and not _HEADER.match(content):
            with sheet.row(file.name, line):
                _add_label(sheet, file.name, line, content)
    return [sheet]


def _add_results(sheet: LabelSheet, file: LabelFile, label: int | str) -> None:
    sheet.only_detections = True
    for line, fields in rows_of(file.text):
        key = file.name, fields[0]
        with sheet.row(key, line):
            if len(fields) < 10:
                raise ValueError("expected eight numbers and a score")
            sheet.pictures[key] = ImageReference(file.name, fields[0])
            corners = [number(field) for field in fields[2:10]]
            sheet.add(key, line, bounds_of(corners), label, number(fields[1]), detail=Detail(corners=corners))


def _add_label(sheet: LabelSheet, name: str, line: int, content: str) -> None:
    score = None
    difficult = False
    if _ICDAR_FILE.search(name) and (transcribed := _TRANSCRIBED.match(content)):
        fields = content.split(",")
        text = transcribed[1]  # All after the eighth comma is text, with its own commas and numbers.
    else:
        fields = fields_of(content)
        words = fields[8:]
        if not words:
            raise ValueError("expected eight numbers and a class")
        if len(words) > 1 and re.fullmatch(NUMBER, words[-1]):
            last = number(words.pop())
            if last.is_integer():
                difficult = last != 0
            else:
                score = last
        text = " ".join(words)
    corners = [number(field) for field in fields[:8]]
    label = identifier(text) if _may_number_classes(name) else text
    is_illegible = text.endswith("###")
    detail = Detail(corners=corners, difficult=difficult)
    sheet.add(name, line, bounds_of(corners), label, score, is_illegible, detail=detail)
    sheet.remark(_ILLEGIBLE, name, line, is_illegible)
