"""Tables as people save them: with any of the usual separators, empty rows, and a title above the header."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Collection, Iterator
from itertools import islice
from typing import NamedTuple

from augscope.core.errors import DataError
from augscope.core.limits import MAX_ARRAY_BYTES
from augscope.formats.images import SUFFIXES
from augscope.formats.labels.label_sheet import LabelSheet
from augscope.formats.labels.remarks import not_kept
from augscope.formats.storage.files import suffix_of

DELIMITERS = ",;\t|"
NO_VALUE = frozenset({"", "nan", "na", "n/a", "#n/a", "none", "null", "-", "[]"})
"""How an empty cell is written, in lower case."""

_ROWS_SEARCHED = 50
_CHARACTERS_SEARCHED = 2**16
_UNIT = re.compile(r"[(\[].*?[)\]]|[ _](?:px|pixels?|norm|normali[sz]ed|rel)$")

# One cell of run lengths can be far longer than the 128 KiB that the module allows by default.
csv.field_size_limit(max(csv.field_size_limit(), MAX_ARRAY_BYTES - 1))


class TableHead(NamedTuple):
    """One guess at where a table begins: its header, with some of the rows under it."""

    delimiter: str
    header_rows: int
    """How many rows that are not empty stand above the first record, the header included."""
    header: list[str]
    rows: list[list[str]]

    @property
    def first_record(self) -> list[str]:
        """The first row that names an image, or else the first of all. A row of units may stand before it."""
        named = (row for row in self.rows[:3] if any(map(is_image_name, row)))
        return next(named, self.rows[0] if self.rows else [])

    def column(self, at: int) -> list[str]:
        """Return a column's first cells that are not empty."""
        cells = (row[at].strip() for row in self.rows if at < len(row))
        return [cell for cell in cells if cell.lower() not in NO_VALUE]


def rows_of(text: str, name: str, delimiter: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the line and the cells of each row that is not empty."""
    reader = csv.reader(io.StringIO(text, newline=None), delimiter=delimiter, skipinitialspace=True)
    try:
        for row in reader:
            if "".join(row).strip():
                yield reader.line_num, row
    except csv.Error as error:
        raise DataError(f"{name} cannot be read as a table: {error}.") from error


def first_rows(text: str, name: str) -> dict[str, list[list[str]]]:
    """Return a table's first rows as each delimiter splits them."""
    start = text[:_CHARACTERS_SEARCHED]
    if len(start) < len(text):
        start = start[: start.rfind("\n") + 1]
    return {mark: [row for _, row in islice(rows_of(start, name, mark), _ROWS_SEARCHED)] for mark in DELIMITERS}


def starts_of(text: str, name: str) -> Iterator[TableHead]:
    """Yield each of the first rows that could be a header, under each delimiter."""
    for delimiter, rows in first_rows(text, name).items():
        for at, row in enumerate(rows):
            if len(row) > 1:
                yield TableHead(delimiter, at + 1, row, rows[at + 1 :])


def records_of(text: str, name: str, start: TableHead) -> Iterator[tuple[int, list[str]]]:
    """Yield the line and the cells of each row under the header. Tables that were joined repeat their header."""
    for line, row in islice(rows_of(text, name, start.delimiter), start.header_rows, None):
        if row != start.header:
            yield line, row


def padded(row: list[str], width: int) -> list[str]:
    """Return a row with a cell for each column, or raise ValueError if it has more."""
    if "".join(row[width:]).strip():
        raise ValueError(f"it has {len(row)} fields, and the header {width}")
    return row + [""] * (width - len(row))


def remark_unused(sheet: LabelSheet, start: TableHead, used: Collection[int | None]) -> None:
    """Note in a sheet each column that has a heading, and is not read."""
    for at, title in enumerate(start.header):
        if title.strip() and at not in used:
            sheet.remark(not_kept("column"), None, f'"{title.strip():.40}"')


def plain_heading(cell: str) -> str:
    """Return a column's name in lower case, without its unit, spaces and punctuation."""
    return re.sub(r"[\W_]", "", _UNIT.sub("", cell[:80].strip().lower()))


def is_image_name(cell: str) -> bool:
    """Tell whether a cell ends in an image's extension."""
    return suffix_of(cell.strip()) in SUFFIXES


def is_total(cell: str) -> bool:
    """Tell whether a cell that should name an image opens a footer instead."""
    return cell.lower().rstrip(":") in ("total", "totals", "sum", "grand total")
