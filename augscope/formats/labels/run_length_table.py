"""Kaggle's tables of run lengths: a row has an image, perhaps a class, and pairs of a start and a length.

Pixels are counted from 1, down the columns. Some competitions count along the rows instead, or give each start from
the end of the run before it. No table says so, but its runs show it.
"""

from __future__ import annotations

import re
from array import array
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError
from augscope.formats.labels import tabular
from augscope.formats.labels.columns import columns_of_words, image_column, places_of, roles_of
from augscope.formats.labels.label_sheet import ImageReference, LabelSheet, NotLabels
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.remarks import guessed, not_read
from augscope.formats.labels.segments import RowRuns, RunLengths
from augscope.formats.labels.tabular import NO_VALUE, TableHead, is_image_name, plain_heading
from augscope.formats.labels.values import class_of, number, size_of
from augscope.formats.pairing.paths import stem_of

NAME = "run lengths"
SUFFIXES = (".csv", ".tsv", ".txt")

_HEADINGS = ("encodedpixels", "rlemask", "rle", "maskrle", "encodedmask", "runlength", "runlengths")
_LOOSE_HEADINGS = ("segmentation", "annotation", "encoding", "mask", "pixels", "predicted")
_PAIRS = re.compile(r"[0-9]{1,12} +[0-9]{1,12}(?: +[0-9]{1,12} +[0-9]{1,12})*+")
_IMAGE_AND_CLASS = re.compile(r"(.+\.\w{3,4})_([^.]+)")
_MASKS_JUDGED = 50
_NO_SIZE = not_read("run-length mask", "Runs can be placed only on an image whose size is known.")
_REMEDY = "If the masks look wrong, save them as PNG files."
_ALONG_ROWS = guessed("mask", "read along the rows, since only then do their runs form shapes", _REMEDY)
_DOWN_COLUMNS = guessed("mask", "read down the columns, as is usual on Kaggle", _REMEDY)


class _RunColumns(NamedTuple):
    runs: int
    image: int
    label: int | None
    score: int | None
    subset: int | None
    size: tuple[int, int] | None


class _RunRow(NamedTuple):
    image: str
    line: int
    label: int | str
    score: float | None
    pairs: NDArray[np.int64]
    size: tuple[int, int]


def recognises(file: LabelFile) -> bool:
    """Tell whether a table has a column of run lengths. A spreadsheet saves tab-separated tables as .txt."""
    if file.suffix == ".txt" and (file.has_image or not any("\t" in line for line in file.first_lines)):
        return False
    return _find_columns(file) is not None


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Read an object from each row. A row without runs says that its image has none."""
    found = _find_columns(file)
    if found is None or ("sample_submission" in stem_of(file.name) and not file.named):
        raise NotLabels(f"{file.name} only shows what a submission looks like.")
    start, columns = found
    sheet = LabelSheet(NAME, file.name)
    rows = _rows(file, context, sheet, start, columns)
    judged = [row for row in rows if len(row.pairs) > 1][:_MASKS_JUDGED]
    if 2 * sum(_overlap(row.pairs) for row in judged) > len(judged) > 1:
        rows = [row._replace(pairs=_from_offsets(row.pairs)) for row in rows]
        judged = [row._replace(pairs=_from_offsets(row.pairs)) for row in judged]
    down_columns = sum(_neighbours(row.pairs, row.size[0]) for row in judged)
    along_rows = sum(_neighbours(row.pairs, row.size[1]) for row in judged)
    by_rows = along_rows > 1.2 * down_columns
    for row in rows:
        with sheet.row(row.image, row.line):
            counts = _counts(row.pairs, row.size)
            shape = RowRuns(counts, row.size) if by_rows else RunLengths(counts, row.size)
            sheet.add(row.image, row.line, shape.patch()[1], row.label, row.score, shape=shape)
    if by_rows:
        sheet.remark(_ALONG_ROWS, None, "", len(sheet.keys))
    elif along_rows == down_columns and plain_heading(start.header[columns.runs]) != "encodedpixels":
        sheet.remark(_DOWN_COLUMNS, None, "", len(sheet.keys))
    sheet.only_detections = "submission" in stem_of(file.name) and not file.named
    sheet.scored |= sheet.only_detections
    used = {columns.runs, columns.image, columns.label, columns.score, columns.subset, *(columns.size or ())}
    tabular.remark_unused(sheet, start, used)
    return [sheet]


def _find_columns(file: LabelFile) -> tuple[TableHead, _RunColumns] | None:
    for start in tabular.starts_of(file.text, file.name):
        places = places_of([plain_heading(cell) for cell in start.header])
        runs = _runs_column(start, places)
        if runs is None:
            continue
        roles = roles_of(places)
        image = roles.get("image", image_column(start.first_record[: len(start.header)]))
        if image is None:
            image = next((at for name, at in places.items() if name and at not in (runs, roles.get("label"))), None)
        if image is None:
            continue
        label = roles.get("label")
        if label is None and len(worded := columns_of_words(start, {runs, image, roles.get("subset")})) == 1:
            label = worded[0]
        height = roles.get("imageh", places.get("height"))
        width = roles.get("imagew", places.get("width"))
        size = None if height is None or width is None else (height, width)
        return start, _RunColumns(runs, image, label, roles.get("score"), roles.get("subset"), size)
    return None


def _runs_column(start: TableHead, places: dict[str, int]) -> int | None:
    for heading in _HEADINGS:
        if heading in places and not any(cell.startswith("{") for cell in start.column(places[heading])):
            return places[heading]
    for heading, at in places.items():
        cells = [cell for cell in start.column(at) if cell != "-1"]
        if not cells or not all(map(_PAIRS.fullmatch, cells)):
            continue
        # Under another heading, a few numbers are more likely a box or some classes.
        is_likely = heading in _LOOSE_HEADINGS or any(len(cell.split()) > 8 for cell in cells)
        if is_likely and not any(_overlap(_pairs(cell)) for cell in cells):
            return at
    return None


def _rows(
    file: LabelFile, context: ReadContext, sheet: LabelSheet, start: TableHead, columns: _RunColumns
) -> list[_RunRow]:
    rows = []
    sizes: dict[str, tuple[int, int] | None] = {}
    for line, cells in tabular.records_of(file.text, file.name, start):
        image = cells[columns.image].strip() if columns.image < len(cells) else ""
        label = "0"
        if not is_image_name(image) and (both := _IMAGE_AND_CLASS.fullmatch(image)):
            image, label = both.groups()
        with sheet.row(image, line):
            cells = tabular.padded(cells, len(start.header))
            runs = cells[columns.runs].strip()
            has_runs = runs.lower() not in NO_VALUE and runs != "-1"
            picture = ImageReference(file.name, image, subset=None if columns.subset is None else cells[columns.subset])
            if not (has_runs or is_image_name(image) or (image and context.has_image(picture))):
                continue  # A footer or a remark.
            if not image:
                raise ValueError("it names no image")
            if columns.size:
                picture = picture._replace(size=size_of(cells[columns.size[0]], cells[columns.size[1]]))
            sheet.pictures.setdefault(image, picture)
            if not has_runs:
                continue
            if image not in sizes:
                sizes[image] = picture.size or context.size_of(picture)
            size = sizes[image]
            if size is None:
                sheet.remark(_NO_SIZE, image, line)
                continue
            if columns.label is not None:
                label = cells[columns.label].strip() or "object"
            score = None if columns.score is None else number(cells[columns.score])
            rows.append(_RunRow(image, line, class_of(label), score, _pairs(runs), size))
    return rows


def _pairs(cell: str) -> NDArray[np.int64]:
    """Return each run's start and length."""
    fields = cell.strip("[]").replace(",", " ").split()
    if len(fields) % 2 or not all(field.isdecimal() and len(field) < 13 for field in fields):
        raise DataError("its runs must be pairs of whole numbers, a start and a length")
    return np.array(fields, np.int64).reshape(-1, 2)


def _overlap(pairs: NDArray[np.int64]) -> bool:
    starts, lengths = pairs[np.argsort(pairs[:, 0])].T
    return bool((starts[1:] < (starts + lengths)[:-1]).any())


def _from_offsets(pairs: NDArray[np.int64]) -> NDArray[np.int64]:
    """Turn the gaps before runs into their starts."""
    starts = np.cumsum(pairs.ravel())[0::2] + 1
    return np.stack([starts, pairs[:, 1]], axis=1)


def _neighbours(pairs: NDArray[np.int64], stride: int) -> int:
    """Count the runs whose middle has another run beside it, if each line has `stride` pixels."""
    starts, lengths = pairs[np.argsort(pairs[:, 0])].T
    beside = starts + lengths // 2 + stride
    other = np.searchsorted(starts, beside, side="right") - 1
    return int(np.count_nonzero(beside < (starts + lengths)[other]))


def _counts(pairs: NDArray[np.int64], size: tuple[int, int]) -> array[int]:
    """Return the lengths of the gaps and the runs in turn, as COCO has them."""
    height, width = size
    if _overlap(pairs):
        raise ValueError("its runs overlap")
    starts, lengths = pairs[np.argsort(pairs[:, 0])].T
    if starts[0] < 1:
        raise ValueError("a run starts at 0, but pixels are counted from 1")
    edges = np.stack([starts - 1, starts - 1 + lengths], axis=1).ravel()
    if edges[-1] > height * width:
        raise ValueError(f"its runs reach past the end of an image of {width} × {height}")
    if not lengths.any():
        raise ValueError("its runs are all empty")
    return array("q", np.diff(edges, prepend=0, append=height * width).tobytes())
