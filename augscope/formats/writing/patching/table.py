"""Changes rows of a table of boxes."""

from __future__ import annotations

import csv
import io
import re
from collections.abc import Iterator, Sequence

from augscope.formats.writing.patching.edits import FileEdits, ObjectEdit, Span, Splice, spliced

_LISTED_NUMBER = re.compile(r"""[^\s,;()\[\]"]+""")


def patched(
    text: str,
    edits: FileEdits,
    *,
    delimiter: str,
    box_columns: Sequence[int],
    size_columns: tuple[int, int] | None,
    decimal_mark: str | None,
) -> str:
    """Return the table's text with the edits made. `size_columns` hold the image's height and width."""
    by_line = {edit.place: edit for edit in edits.objects}
    pieces = []
    for last_line, row in _rows(text, delimiter):
        edit = by_line.get(last_line)
        if edit is None:
            pieces.append(row)
        elif edit.after is not None:
            cells = _cells(row, delimiter)
            splices = [*edits.box_splices(edit, _box(row, cells, box_columns), decimal_mark or ".")]
            splices = [_quoted(row, splice, delimiter) for splice in splices]
            if size_columns and edit.restates_size:
                splices += _size(edit, [cells[column] for column in size_columns])
            pieces.append(spliced(row, splices))
    return "".join(pieces)


def _rows(text: str, delimiter: str) -> Iterator[tuple[int, str]]:
    """Yield the number of each row's last line, and its text. A quoted cell may span lines."""
    lines = io.StringIO(text, newline="").readlines()
    reader = csv.reader(lines, delimiter=delimiter, skipinitialspace=True)
    done = 0
    for _ in reader:
        yield reader.line_num, "".join(lines[done : reader.line_num])
        done = reader.line_num


def _cells(row: str, delimiter: str) -> list[Span]:
    """Return where each cell's value is, without its quotes and the spaces around it."""
    mark = re.escape(delimiter)
    cell = re.compile(rf' *(?:"((?:[^"]|"")*)"[^{mark}]*|([^{mark}\r\n]*?) *(?=[{mark}\r\n]|\Z)){mark}?')
    return [match.span(match.lastindex or 0) for match in cell.finditer(row)]


def _box(row: str, cells: Sequence[Span], columns: Sequence[int]) -> list[Span]:
    if len(columns) == 1:
        return [number.span() for number in _LISTED_NUMBER.finditer(row, *cells[columns[0]])]
    return [cells[column] for column in columns]


def _quoted(row: str, splice: Splice, delimiter: str) -> Splice:
    """A decimal comma needs quotes in a table that is parted by commas."""
    if delimiter in splice.text and row[splice.end : splice.end + 1] != '"':
        return splice._replace(text=f'"{splice.text}"')
    return splice


def _size(edit: ObjectEdit, spans: Sequence[Span]) -> list[Splice]:
    return [Splice(*span, str(length)) for span, length in zip(spans, edit.size, strict=True)]
