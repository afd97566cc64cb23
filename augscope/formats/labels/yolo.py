"""YOLO text files: boxes, polygons, rotated boxes and poses, each perhaps with a score and a track id."""

from __future__ import annotations

import re
from array import array
from collections import defaultdict
from typing import NamedTuple

from augscope.core.errors import DataError
from augscope.core.findings import counted
from augscope.core.shapes import Skeleton
from augscope.formats.labels import kinds, yolo_kinds
from augscope.formats.labels.label_sheet import (
    Detail,
    ImageReference,
    LabelSheet,
    NotLabels,
    Prose,
    pack_keypoints,
    visibilities,
)
from augscope.formats.labels.names import Names
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.remarks import guessed
from augscope.formats.labels.segments import pack_rings
from augscope.formats.labels.shape_polygons import bounds_of, centred
from augscope.formats.labels.values import ROW_ERRORS, identifier, number
from augscope.formats.labels.yolo_kinds import Pose, RowValues
from augscope.formats.pairing.paths import folder_of
from augscope.formats.writing.patching import yolo as patching

NAME = "YOLO"
SUFFIXES = (".txt",)

_SAY_TASK = 'To settle it, write "task: obb" or "task: segment" in data.yaml.'
_QUADRILATERALS = {
    True: guessed("row", "read as rotated boxes, not as polygons of four points", _SAY_TASK),
    False: guessed("row", "read as polygons of four points, not as rotated boxes", _SAY_TASK),
}
_TRACK_IDS = guessed("row", "taken to end in a track id, which is not kept", "A score would be from 0 to 1.")
_NO_ANGLE = guessed(
    "row",
    "read as an upright box, though the last number may be an angle",
    "YOLO's rotated boxes are four corners. Write them so, or as COCO boxes of five numbers.",
)
_CONFIDENCES = guessed(
    "row",
    "taken to have confidences for visibilities",
    "Labels have 0, 1 or 2. If these keypoints have no third number, kpt_shape must end in 2.",
)
_PLAIN_BOXES = re.compile(r"(?:[0-9]{1,9}(?: [01](?:\.[0-9]*+)?){4}(?:\r?\n|\Z))++")
_BLANK_OR_BOX = re.compile(r"\s*$|\s*\d+ +[\d.]+ +[\d.]")
_SAY_SHAPE = 'To settle it, write kpt_shape in data.yaml, or "task: segment" for polygons.'


class _YoloRow(NamedTuple):
    name: str
    line: int
    label: int | str
    values: RowValues


write = patching.patched


def recognises(file: LabelFile) -> bool:
    """Take any text file. Its rows show whether it holds labels."""
    return True


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Add one image's file to its folder's sheet, which is complete once all files have been read."""
    names = context.names_near(file)

    def new_reader() -> _YoloReader:
        reader = _YoloReader(names)
        context.at_end.append(reader.finish)
        return reader

    # Its image may be missing, but what is blank or starts like a box, in a folder of labels, is a label file still.
    expected = file.expected or (file.is_among_labels and bool(_BLANK_OR_BOX.match(file.text)))
    return [context.shared((NAME, names), new_reader).read(file.text, file.name, expected=expected)]


class _YoloReader:
    """Reads the files that one data.yaml speaks for. What long rows mean is decided once all have been seen."""

    def __init__(self, names: Names) -> None:
        self._names = names
        self._sheets: dict[str, LabelSheet] = {}
        self._waiting: dict[str, list[_YoloRow]] = defaultdict(list)

    def read(self, text: str, name: str, *, expected: bool) -> LabelSheet:
        """Take one image's file. Unless labels are `expected`, it is `NotLabels` if its rows are no fractions."""
        if not self._names.kpt_shape and _PLAIN_BOXES.fullmatch(text):  # Nearly all files are written so.
            fields = text.split()
            columns = (map(float, fields[at::5]) for at in range(1, 5))
            sheet = self._sheet_with(name)
            sheet.add_lines(name, map(centred, *columns), [int(field) for field in fields[0::5]])
            return sheet
        rows = []
        errors = []
        for line, content in enumerate(text.splitlines(), 1):
            if fields := _fields(content.partition("#")[0]):
                try:
                    rows.append(_row(name, line, fields))
                except ROW_ERRORS as error:
                    if not expected and not rows:
                        break
                    errors.append((line, error))
        is_in_pixels = bool(rows) and all(max(row.values[:4]) > 2 for row in rows)
        if not expected and (not rows or is_in_pixels):
            raise NotLabels(f"{name} holds no labels in a form that is read.")
        if not rows and errors:
            is_prose = re.match(r"[\s#]*[^\W\d]", text)
            line, reason = errors[0]
            raise (Prose if is_prose else DataError)(f"{name} is not a YOLO label file; line {line}: {reason}.")
        sheet = self._sheet_with(name)
        for line, reason in errors:
            sheet.skip(name, line, reason)
        if self._names.kpt_shape or any(len(row.values) > 4 for row in rows):
            self._waiting[folder_of(name)] += rows
        else:
            for row in rows:
                sheet.add(name, row.line, centred(*row.values), row.label)
        return sheet

    def _sheet_with(self, name: str) -> LabelSheet:
        """Return the sheet of a file's folder, with that file's image in it."""
        folder = folder_of(name)
        if folder not in self._sheets:
            self._sheets[folder] = LabelSheet(NAME, f"{folder}/", normalized=True)
        self._sheets[folder].pictures[name] = ImageReference(name, own_file=True)
        return self._sheets[folder]

    def finish(self) -> None:
        """Add the rows that had to wait."""
        names = self._names
        numbers = {folder: [row.values for row in rows] for folder, rows in self._waiting.items()}
        poses = {folder: yolo_kinds.pose_of(rows, names.kpt_shape, names.task) for folder, rows in numbers.items()}
        tracked = {folder: yolo_kinds.is_tracked(rows, names.task) for folder, rows in numbers.items()}
        rings = (
            yolo_kinds.without_tail(values, tracked[folder])[0]
            for folder, rows in numbers.items()
            for values in (() if poses[folder] else rows)
        )
        rotated = names.task == "obb" or (None if names.task else yolo_kinds.are_rotated(rings))
        del numbers, rings
        for folder, rows in self._waiting.items():
            sheet = self._sheets[folder]
            pose = poses[folder]
            rows.reverse()
            while rows:
                row = rows.pop()
                try:
                    if pose and (names.kpt_shape or pose.suits(row.values)):
                        self._add_pose(sheet, row, pose)
                    else:
                        self._add(sheet, row, tracked[folder], rotated)
                except ROW_ERRORS as error:
                    sheet.skip(row.name, row.line, error)

    def _add(self, sheet: LabelSheet, row: _YoloRow, tracked: bool, rotated: bool | None) -> None:
        values, score, has_id = yolo_kinds.without_tail(row.values, tracked)
        if len(values) == 4:
            sheet.add(row.name, row.line, centred(*values), row.label, score)
            if len(row.values) == 5:
                is_no_score = score is not None and not 0 <= score <= 1
                sheet.remark(_NO_ANGLE, row.name, row.line, is_no_score or self._names.task == "obb")
        elif len(values) == 8 and rotated:
            sheet.add(row.name, row.line, bounds_of(values), row.label, score, detail=Detail(corners=list(values)))
        else:
            sheet.add(row.name, row.line, bounds_of(values), row.label, score, shape=pack_rings([values]))
        if len(values) == 8 and rotated is not None and not self._names.task:
            sheet.remark(_QUADRILATERALS[rotated], row.name, row.line)
        sheet.remark(_TRACK_IDS, row.name, row.line, has_id)

    def _add_pose(self, sheet: LabelSheet, row: _YoloRow, pose: Pose) -> None:
        name, line, label, values = row
        end = 4 + pose.count * pose.width
        score = None
        is_declared = bool(self._names.kpt_shape)
        if pose.fits(values):
            _, score, has_id = yolo_kinds.without_tail([0, 0, 0, 0, *values[end:]], tracked=len(values) == end + 2)
            sheet.remark(_TRACK_IDS, name, line, has_id)
            points = list(values[4:end])
            if pose.width == 2:  # Ultralytics takes a negative coordinate for a point that is not labelled.
                pairs = zip(points[0::2], points[1::2], strict=True)
                points = [v for x, y in pairs for v in ((x, y, 2) if min(x, y) >= 0 and (x or y) else (0, 0, 0))]
            elif not all(flag.is_integer() for flag in points[2::3]):
                points = visibilities(points)
                sheet.remark(_CONFIDENCES, name, line, is_declared and score is None)
        elif len(values) == 5 and not values[4].is_integer():  # A plain detector's box, beside labelled poses.
            return self._add(sheet, row, False, None)
        else:
            source = f"kpt_shape [{pose.count}, {pose.width}] asks for" if is_declared else "most rows have"
            reason = f"it has {len(values) - 4} numbers for keypoints, and {source} {end - 4}"
            if len(values) == end:
                reason += " without visibilities, which this row has"
            sheet.flaw(name, line, reason, kinds.KEYPOINT_COUNT)
            points = list(values[4 : len(values) - (len(values) - 4) % 3])
            points = points if set(points[2::3]) <= {0, 1, 2} else []
        sheet.add(name, line, centred(*values[:4]), label, score, detail=Detail(pack_keypoints(points)))
        skeletons = self._names.skeletons
        sheet.skeletons.setdefault(label, skeletons.get(label) or skeletons.get(None, Skeleton()))
        if not is_declared:
            fate = f"read as a box and {counted(pose.count, 'keypoint')} of {pose.width} numbers, not as polygons"
            sheet.remark(guessed("row", fate, _SAY_SHAPE), name, line)
        return None


def _fields(line: str) -> list[str]:
    fields = line.split()
    if "," in line or ";" in line:
        if len(fields) < 5 or ";" in line:
            fields = line.split(";" if ";" in line else ",")
            return _without_empty_ends([field.strip(" \t,") for field in fields])
        return [field.strip(",") for field in fields if field.strip(",")]
    if "\t\t" in line:
        return _without_empty_ends([field.strip() for field in line.split("\t")])
    return fields


def _without_empty_ends(cells: list[str]) -> list[str]:
    """An empty cell within a row keeps its place, so that the later numbers do not move up."""
    filled = [at for at, cell in enumerate(cells) if cell]
    return cells[filled[0] : filled[-1] + 1] if filled else []


def _row(name: str, line: int, fields: list[str]) -> _YoloRow:
    if len(fields) < 5:
        raise ValueError(f"expected a class and at least four numbers, got {len(fields)} fields")
    try:
        values = array("d", map(float, fields[1:]))
    except ValueError:
        values = array("d", map(number, fields[1:]))
    label = _label(fields[0])
    if isinstance(label, str) and len(values) > 5:
        raise ValueError(f"the class comes first and is a whole number, got {label:.20}")
    if not sum(map(abs, values[:4])) < 1e14:
        raise ValueError("a box needs four finite numbers")
    return _YoloRow(name, line, label, values)


def _label(field: str) -> int | str:
    try:
        value = float(field)
    except ValueError:
        return identifier(field)
    if not value.is_integer() or abs(value) > 2**53:
        raise ValueError(f"the class comes first and is a whole number, got {field:.20}")
    return int(value)
