"""Tables of boxes, a row each: CSV and its relatives with semicolons or tabs."""

from __future__ import annotations

import re
from itertools import islice
from typing import NamedTuple

from augscope.core.errors import DataError
from augscope.formats.labels import tabular
from augscope.formats.labels.columns import Columns, from_header, from_values, image_column
from augscope.formats.labels.label_sheet import Detail, ImageReference, LabelSheet, NotLabels
from augscope.formats.labels.protocol import LabelFile, ReadContext
from augscope.formats.labels.remarks import CLASSLESS, class_from
from augscope.formats.labels.shape_polygons import bounds_of
from augscope.formats.labels.tabular import DELIMITERS, NO_VALUE, TableHead, is_image_name
from augscope.formats.labels.values import ROW_ERRORS, identifier, is_number, is_true, number, size_of
from augscope.formats.writing.patching import table as patching
from augscope.formats.writing.patching.edits import FileEdits

NAME = "CSV"
SUFFIXES = (".csv", ".tsv", ".txt")

_GROUPED = re.compile(r"-?[1-9]\d{0,2}([,.' \xa0\u202f’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")


class TableLayout(NamedTuple):
    """Where a table's boxes are, and how their numbers are written. The decimal mark is None if nothing shows it."""

    start: TableHead
    columns: Columns
    decimal_mark: str | None


def recognises(file: LabelFile) -> bool:
    """Tell whether a table has boxes. A spreadsheet saves tab-separated tables as .txt, but always with a header."""
    if file.suffix != ".txt":
        return _find_columns(file.text, file.name) is not None
    lines = [line for line in file.first_lines if not line[0].isdigit()]
    return any(
        from_header(TableHead(mark, 1, line.split(mark), [])) for line in lines for mark in DELIMITERS if mark in line
    )


def read(file: LabelFile, context: ReadContext) -> list[LabelSheet]:
    """Read a table, whatever stands above its header."""
    layout = find_layout(file.text, file.name)
    start, columns, _ = layout
    sheet = LabelSheet(NAME, file.name, "line", columns.box_formats, columns.presumed, normalized=None, is_table=True)
    reader = _RowReader(sheet, layout)
    for line, row in tabular.records_of(file.text, file.name, start):
        reader.add(row, line)
    if sheet.flaws and not sheet.keys:
        raise DataError(f"{file.name} has no row that can be read; {sheet.flaws[0].message}.")
    tabular.remark_unused(sheet, start, columns.used)
    if columns.label is not None and columns.label_is_guess:
        sheet.remark(class_from(start.header[columns.label]), None, "", len(sheet.keys))
    if "labelname" in map(tabular.plain_heading, start.header) and sheet.is_certain:
        sheet.scored = False  # Open Images has a confidence of 1 for each label, in a file that may be "detections".
    return [sheet]


def write(text: str, edits: FileEdits) -> str:
    """Return a table with some of its boxes changed, and every other cell as it was."""
    start, columns, decimal_mark = find_layout(text.removeprefix("\ufeff"), "The table")
    return patching.patched(
        text,
        edits,
        delimiter=start.delimiter,
        box_columns=columns.box,
        size_columns=columns.size,
        decimal_mark=decimal_mark,
    )


def find_layout(text: str, name: str) -> TableLayout:
    """Return the layout of a table of boxes, or raise `NotLabels`."""
    found = _find_columns(text, name)
    if found is None:
        raise NotLabels(f"{name} names no box columns. Head them xmin, ymin, xmax, ymax or x, y, width, height.")
    start, columns = found
    return TableLayout(start, columns, _decimal_mark(text, name, start, columns))


def _find_columns(text: str, name: str) -> tuple[TableHead, Columns] | None:
    headed = [(start, columns) for start in tabular.starts_of(text, name) if (columns := from_header(start))]
    if headed:  # A title such as "Boxes, May" passes for a header too, but names less.
        return max(headed, key=lambda found: (len(found[1].box), found[1].image is not None))
    for delimiter, rows in tabular.first_rows(text, name).items():
        body = [row for row in rows if sum(map(is_number, row)) >= 4]
        if not body or len({len(row) for row in body}) > 1:
            continue
        image = image_column(body[0])
        above = rows.index(body[0])
        if above and image is None:
            continue  # Under unknown names and with no image named, four numbers could be anything.
        if columns := from_values(body, image):
            return TableHead(delimiter, above, rows[above - 1] if above else [], body), columns
    return None


def _decimal_mark(text: str, name: str, start: TableHead, columns: Columns) -> str | None:
    """Tell from the numbers that leave no doubt whether decimals follow a point or a comma."""
    wanted = [at for at in (*columns.box, columns.score) if at is not None]
    for _, row in islice(tabular.rows_of(text[: 2**20], name, start.delimiter), start.header_rows, None):
        for cell in (row[at].strip() for at in wanted if at < len(row)):
            marks = re.findall("[.,]", cell)
            if len(set(marks)) == 2 or (len(marks) == 1 and not _GROUPED.fullmatch(cell)):
                return marks[-1] if len(columns.box) > 1 else "."
    return "." if start.delimiter == "," else None


class _RowReader:
    def __init__(self, sheet: LabelSheet, layout: TableLayout) -> None:
        self._sheet = sheet
        self._width = len(layout.start.header)
        self._columns = layout.columns
        self._decimal_mark = layout.decimal_mark
        self._keys: dict[str, str] = {}
        self._labels: dict[str, int | str] = {}

    def add(self, row: list[str], line: int) -> None:
        columns = self._columns
        key = None
        try:
            is_cut_short = len(row) <= max(columns.box)
            row = tabular.padded(row, self._width or len(row))
            cells = [row[at].strip() for at in columns.box]
            has_box = any(cell.lower() not in NO_VALUE for cell in cells)
            image = "" if columns.image is None else row[columns.image].strip()
            # With an image's name, a row without a box marks a background image. Any other is a remark.
            is_remark = not has_box and (not image or (is_cut_short and not is_image_name(image)))
            if is_remark or tabular.is_total(image):
                return
            if not image and columns.image is not None:
                raise ValueError("it names no image")
            if len(cells) == 1:
                cells = re.findall(r"[^\s,;()\[\]]+", cells[0])
            numbers = [self._number(cell) for cell in cells] if has_box else []
            key = self._key(image, row)
            if has_box:
                self._add_object(key, line, row, numbers)
        except ROW_ERRORS as error:
            self._sheet.skip(key, line, error)

    def _add_object(self, key: str, line: int, row: list[str], numbers: list[float]) -> None:
        columns = self._columns
        corners = numbers if len(columns.box) == 8 else None
        box = bounds_of(corners) if corners else numbers
        crowd = columns.crowd is not None and is_true(row[columns.crowd])
        difficult = columns.difficult is not None and is_true(row[columns.difficult])
        detail = Detail(corners=corners, difficult=difficult) if corners or difficult else None
        self._sheet.add(key, line, box, self._label(row), self._score(row), crowd, detail=detail)
        if columns.label is not None and not row[columns.label].strip():
            self._sheet.remark(CLASSLESS, key, line)

    def _key(self, image: str, row: list[str]) -> str:
        """Return one string for all the rows of an image, and note the image when it is first seen."""
        if image not in self._keys:
            columns = self._columns
            self._keys[image] = image
            self._sheet.pictures[image] = ImageReference(
                self._sheet.origin,
                name=image or None,
                id=identifier(image) if image and not is_image_name(image) else None,
                size=size_of(row[columns.size[0]], row[columns.size[1]]) if columns.size else None,
                own_file=not image,
                subset=None if columns.subset is None else row[columns.subset],
            )
        return self._keys[image]

    def _label(self, row: list[str]) -> int | str:
        text = "0" if self._columns.label is None else row[self._columns.label]
        if text not in self._labels:
            self._labels[text] = identifier(text) if text.strip() else "object"
        return self._labels[text]

    def _score(self, row: list[str]) -> float | None:
        if self._columns.score is None:
            return None
        cell = row[self._columns.score].strip()
        if cell.lower() in NO_VALUE:
            return float("nan")
        return number(cell[:-1]) / 100 if cell.endswith("%") else number(cell)

    def _number(self, cell: str) -> float:
        grouped = _GROUPED.fullmatch(cell)
        if grouped is None or grouped[1] == self._decimal_mark:
            return number(cell)
        if grouped[1] in ".," and self._decimal_mark is None:
            raise DataError(f"{cell} may have decimals or thousands. Save the table with commas between its fields")
        return number(cell.replace(grouped[1], ""))
