"""YOLO text files: boxes, polygons, oriented boxes and poses, each with or without a score."""

from __future__ import annotations

from augscope.errors import DataError
from augscope.formats.labels.segments import bounds_of, pack_rings
from augscope.formats.labels.sheet import ROW_ERRORS, NotLabels, Picture, Sheet, identifier, number


def new_sheet(folder: str) -> Sheet:
    """Start a sheet for a folder's files."""
    return Sheet("YOLO", folder, normalized=True)


def parse(text: str, name: str, sheet: Sheet, *, keypoints: int = 0, expected: bool = True) -> None:
    """Add one image's file to the sheet.

    `keypoints` is how many numbers follow a pose's box. A file that is not `expected` to hold labels is
    `NotLabels` unless its first row is one.
    """
    rows, flaws = len(sheet.keys), len(sheet.flaws)
    for line_number, line in enumerate(text.splitlines(), 1):
        fields = _fields(line.partition("#")[0])
        if not fields:
            continue
        try:
            _add(fields, name, sheet, keypoints)
        except ROW_ERRORS as error:
            if not expected and len(sheet.keys) == rows:
                break
            sheet.skip(name, name, f"line {line_number}", error)
    if len(sheet.keys) == rows:
        if not expected:
            raise NotLabels(f"{name} holds no YOLO labels.")
        if len(sheet.flaws) > flaws:
            first = sheet.flaws[flaws].message
            del sheet.flaws[flaws:]
            raise DataError(f"{name} is not a YOLO label file; {first}.")
    sheet.pictures[name] = Picture(name, own_file=True)


def _fields(line: str) -> list[str]:
    fields = line.split()
    if "," in line or ";" in line:
        if len(fields) < 5 or ";" in line:
            fields = line.split(";" if ";" in line else ",")
        return [field.strip(" \t,") for field in fields if field.strip(" \t,")]
    return fields


def _add(fields: list[str], name: str, sheet: Sheet, keypoints: int) -> None:
    if len(fields) < 5:
        raise ValueError(f"expected a class and at least four numbers, got {len(fields)} fields")
    try:
        values = list(map(float, fields[1:]))
    except ValueError:
        values = list(map(number, fields[1:]))
    label = _label(fields[0])
    if isinstance(label, str) and len(values) > 5:  # KITTI's rows look like this.
        raise ValueError(f"the class comes first and is a whole number, got {label:.20}")
    if len(values) - 4 - keypoints in (0, 1) or len(values) < 6 or _is_pose(values):
        x, y, width, height = values[:4]
        score = values[-1] if len(values) in (5, 5 + keypoints) else None
        sheet.add(name, (x - width / 2, y - height / 2, x + width / 2, y + height / 2), label, score)
    else:
        score = values.pop() if len(values) % 2 else None
        sheet.add(name, bounds_of(values), label, score, shape=pack_rings([values]))


def _label(field: str) -> int | str:
    try:
        value = float(field)
    except ValueError:
        return identifier(field)
    if not value.is_integer():
        raise ValueError(f"the class comes first and is a whole number, got {field:.20}")
    return int(value)


def _is_pose(values: list[float]) -> bool:
    """Tell keypoints by their flags of visibility: 2 is no coordinate of a polygon."""
    flags = values[6::3]
    return len(values) % 3 == 1 and 2 in flags and set(flags) <= {0, 1, 2}
