"""Rows of text, which the terminal, the pages and the reports lay out each in its own way."""

from __future__ import annotations

from collections.abc import Iterable, Iterator, Sequence
from typing import NamedTuple


class TextTable(NamedTuple):
    """Rows of text under a header."""

    header: Sequence[str]
    rows: Sequence[Sequence[str]]

    def lines(self) -> Iterator[str]:
        """Yield the table as a terminal shows it."""
        return aligned([self.header, *self.rows])


def aligned(rows: Iterable[Sequence[str]]) -> Iterator[str]:
    """Yield an empty line, and then rows in aligned columns."""
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield ""
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
