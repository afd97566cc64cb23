"""DOTA and ICDAR: a row has a rotated box's corners in pixels. DOTA's results have a file for each class."""

from __future__ import annotations

import re

from augscope.formats.labels.label_sheet import Detail, ImageReference, LabelSheet
from augscope.formats.labels.remarks import ignored
from augscope.formats.labels.shape_polygons import bounds_of
from augscope.formats.labels.values import NUMBER, identifier, number, rows_of

_HEADER = re.compile(r"\s*(?:imagesource|gsd|acquisition dates?)\s*:", re.IGNORECASE)
_ROW = re.compile(rf"(?:{NUMBER}[\s,]+){{8}}(?:(?!nan\b|inf\b)[^\W\d_]|###)")
_TRANSCRIBED = re.compile(r"\s*(?:-?\d+\s*,\s*){8}(.*\S)")
_ICDAR_FILE = re.compile(r"(?:^|/)gt_[^/]*$", re.IGNORECASE)
_ILLEGIBLE = ignored("row", "###")
_RESULTS = re.compile(r"(?:^|/)task1_([^/]+)\.txt$", re.IGNORECASE)


def new_sheet(folder: str) -> LabelSheet:
    """Start a sheet for a folder's files."""
    return LabelSheet("DOTA", folder)


def recognises(line: str, name: str) -> bool:
    """Tell whether a line is DOTA's. Only in its own folder may a class be a number."""
    fields = line.split()
    numbered = "labeltxt" in name.lower() and len(fields) in (9, 10)
    if _ICDAR_FILE.search(name) and _TRANSCRIBED.match(line):
        return True
    return bool(_HEADER.match(line) or _ROW.match(line) or numbered or (len(fields) == 10 and _RESULTS.search(name)))


def parse(text: str, name: str, sheet: LabelSheet) -> None:
    """Add one image's file, or one class's results, to the sheet."""
    results = _RESULTS.search(name)
    numbered = results or "labeltxt" in name.lower()
    if results:
        sheet.only_detections = True
    else:
        sheet.pictures[name] = ImageReference(name, own_file=True)
    lines = text.splitlines() if _ICDAR_FILE.search(name) else None
    for line, fields in rows_of(text):
        if _HEADER.match(" ".join(fields[:3])):
            continue
        difficult = False
        key = (name, fields[0]) if results else name
        with sheet.row(key, line):
            transcribed = lines and _TRANSCRIBED.match(lines[line - 1])
            if len(fields) < (10 if results else 9) and not transcribed:
                raise ValueError(f"expected eight numbers and a {'score' if results else 'class'}")
            if results:
                sheet.pictures[key] = ImageReference(name, fields[0])
                corners, label, score = fields[2:10], results[1], number(fields[1])
            elif transcribed:  # All after the eighth comma is text, with its own commas and numbers.
                corners, label, score = fields[:8], transcribed[1], None
            else:
                corners, words, score = fields[:8], fields[8:], None
                if len(words) > 1 and re.fullmatch(NUMBER, words[-1]):
                    last = number(words.pop())
                    score = None if last.is_integer() else last
                    difficult = score is None and last != 0
                label = " ".join(words)
            ring, illegible = list(map(number, corners)), label.endswith("###")
            known = identifier(label) if numbered else label
            sheet.add(
                key, line, bounds_of(ring), known, score, illegible, detail=Detail(corners=ring, difficult=difficult)
            )
            sheet.remark(_ILLEGIBLE, key, line, illegible)
