"""Tables of boxes, a row each: CSV and its relatives with semicolons or tabs."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator
from itertools import islice

from augscope.core.errors import DataError
from augscope.formats.images import SUFFIXES
from augscope.formats.labels.columns import Columns, from_header, from_values, image_column
from augscope.formats.labels.label_sheet import Detail, ImageReference, LabelSheet, NotLabels
from augscope.formats.labels.remarks import CLASSLESS, not_kept
from augscope.formats.labels.shape_polygons import bounds_of
from augscope.formats.labels.values import ROW_ERRORS, identifier, number, size_of
from augscope.formats.storage.files import suffix_of

_DELIMITERS = ",;\t|"
_ROWS_SEARCHED = 50
_GROUPED = re.compile(r"-?[1-9]\d{0,2}([,.' \xa0\u202f’])\d{3}(?:\1\d{3})*(?:(?!\1)[.,]\d+)?")
_NO_VALUE = {"", "nan", "na", "n/a", "#n/a", "none", "null", "-", "[]"}


def parse(text: str, name: str) -> LabelSheet:
    """Read a table, whatever stands above its header."""
    try:
        delimiter, columns, skipped = _find_columns(text, name)
        sheet = LabelSheet("CSV", name, "line", columns.box_formats, columns.presumed, normalized=None, is_table=True)
        rows = _rows(text, delimiter)
        header = list(islice(rows, skipped))[-1][1] if skipped else None
        reader = _RowReader(sheet, columns, _decimal_mark(text, delimiter, skipped, columns))
        spare = {at: title for at, title in enumerate(header or ()) if title.strip() and at not in columns.used}
        for line, row in rows:
            if row != header:
                reader.add(row, line, len(header or row))
        for title in spare.values():
            sheet.remark(not_kept("column"), None, f'"{title.strip():.40}"')
    except csv.Error as error:
        raise DataError(f"{name} cannot be read as a table: {error}.") from error
    if sheet.flaws and not sheet.keys:
        raise DataError(f"{name} has no row that can be read; {sheet.flaws[0].message}.")
    return sheet


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    return ((reader.line_num, row) for row in reader if "".join(row).strip())


def _find_columns(text: str, name: str) -> tuple[str, Columns, int]:
    """Return the delimiter, the columns, and how many rows stand above the first box."""
    start = text[: 2**16] if len(text) <= 2**16 else text[: text.rfind("\n", 0, 2**16) + 1]
    starts = {mark: [row for _, row in islice(_rows(start, mark), _ROWS_SEARCHED)] for mark in _DELIMITERS}
    if not starts[","]:
        raise DataError(f"{name} is empty.")
    headers = [
        (mark, columns, at + 1)
        for mark, rows in starts.items()
        for at, row in enumerate(rows)
        if len(row) > 1 and (columns := from_header(row, rows[at + 1] if at + 1 < len(rows) else ()))
    ]
    if headers:  # A title such as "Boxes, May" passes for a header too, but names less.
        return max(headers, key=lambda found: (len(found[1].box), found[1].image is not None))
    for mark, rows in starts.items():
        body = [row for row in rows if sum(map(_is_number, row)) >= 4]
        if not body or len({len(row) for row in body}) > 1:
            continue
        cells = list(zip(*body, strict=True))
        image = image_column(body[0])
        above = rows.index(body[0])
        # Under unknown names and with no image named, four numbers could be anything.
        if (image is not None or not above) and (columns := from_values("".join(map(_kind, cells)), image)):
            return mark, columns, above
    raise NotLabels(f"{name} names no box columns. Head them xmin, ymin, xmax, ymax or x, y, width, height.")


def _is_number(cell: str) -> bool:
    try:
        number(cell)
    except ValueError:
        return False
    return True


def _kind(column: tuple[str, ...]) -> str:
    if not all(map(_is_number, column)):
        return "t"
    values = list(map(number, column))
    return "i" if all(v.is_integer() for v in values) else "u" if all(0 <= v <= 1 for v in values) else "f"


def _decimal_mark(text: str, delimiter: str, skipped: int, columns: Columns) -> str | None:
    """Tell from the numbers that leave no doubt whether decimals follow a point or a comma."""
    wanted = [at for at in (*columns.box, columns.score) if at is not None]
    for _, row in islice(_rows(text[: 2**20], delimiter), skipped, None):
        for cell in (row[at].strip() for at in wanted if at < len(row)):
            marks = re.findall("[.,]", cell)
            if marks and (len(set(marks)) == 2 or (len(marks) == 1 and not _GROUPED.fullmatch(cell))):
                return marks[-1] if len(columns.box) > 1 else "."
    return "." if delimiter == "," else None


class _RowReader:
    def __init__(self, sheet: LabelSheet, columns: Columns, decimal_mark: str | None) -> None:
        self._sheet, self._columns, self._decimal_mark = sheet, columns, decimal_mark
        self._keys: dict[str, str] = {}
        self._labels: dict[str, int | str] = {}

    def add(self, row: list[str], line: int, width: int) -> None:
        sheet, columns, key = self._sheet, self._columns, None
        try:
            if len(row) > width and "".join(row[width:]).strip():
                raise ValueError(f"it has {len(row)} fields, and the header {width}")
            cut_short = len(row) <= max(columns.box)
            row += [""] * (width - len(row))
            cells = [row[at].strip() for at in columns.box]
            blank = all(cell.lower() in _NO_VALUE for cell in cells)
            image = "" if columns.image is None else row[columns.image].strip()
            if blank and (not image or (cut_short and suffix_of(image) not in SUFFIXES)):
                return  # A footer or a remark. With an image's name, a row without a box marks a background image.
            if image.lower().rstrip(":") in ("total", "totals", "sum", "grand total"):
                return
            if not image and columns.image is not None:
                raise ValueError("it names no image")
            box = [] if blank else [self._number(cell) for cell in (cells if cells[1:] else _listed(cells[0]))]
            key = self._key(image, row)
            if not blank:
                crowd = columns.crowd is not None and row[columns.crowd].strip().lower() in ("1", "1.0", "true", "yes")
                detail = Detail(corners=box) if len(cells) == 8 else None
                label, score = self._label(row), self._score(row)
                sheet.add(key, line, bounds_of(box) if detail else box, label, score, crowd, None, detail)
                if columns.label is not None and not row[columns.label].strip():
                    sheet.remark(CLASSLESS, key, line)
        except ROW_ERRORS as error:
            sheet.skip(key, line, error)

    def _key(self, image: str, row: list[str]) -> str:
        if image not in self._keys:
            at, origin = self._columns.size, self._sheet.origin
            size = size_of(row[at[0]], row[at[1]]) if at else None
            as_id = identifier(image) if image and suffix_of(image) not in SUFFIXES else None
            subset = None if self._columns.subset is None else row[self._columns.subset]
            self._sheet.pictures[image] = ImageReference(origin, image or None, as_id, size, not image, subset)
        return self._keys.setdefault(image, image)

    def _label(self, row: list[str]) -> int | str:
        text = "0" if self._columns.label is None else row[self._columns.label]
        if text not in self._labels:
            self._labels[text] = identifier(text) if text.strip() else "object"
        return self._labels[text]

    def _score(self, row: list[str]) -> float | None:
        if self._columns.score is None:
            return None
        cell = row[self._columns.score].strip()
        if cell.lower() in _NO_VALUE:
            return float("nan")
        return number(cell[:-1]) / 100 if cell.endswith("%") else number(cell)

    def _number(self, cell: str) -> float:
        grouped = _GROUPED.fullmatch(cell)
        if grouped is None or grouped[1] == self._decimal_mark:
            return number(cell)
        if grouped[1] in ".," and self._decimal_mark is None:
            raise DataError(f"{cell} may have decimals or thousands. Save the table with commas between its fields")
        return number(cell.replace(grouped[1], ""))


def _listed(cell: str) -> list[str]:
    return re.findall(r"[^\s,;()\[\]]+", cell)


def has_box_header(text: str) -> bool:
    """Tell whether a text's first line names the columns of a box."""
    line = text[:1024].lstrip().partition("\n")[0]
    return not line[:1].isdigit() and any(from_header(line.split(mark)) for mark in _DELIMITERS if mark in line)
