"""Where the parts of a JSON text lie, so that one can be replaced and the rest left as it was written."""

from __future__ import annotations

import json
import re
from collections.abc import Iterator, Sequence
from typing import Any, NamedTuple

from augscope.formats.writing.patching.edits import Span, Splice

_DECODER = json.JSONDecoder()
_SKIPPER = json.JSONDecoder(object_pairs_hook=lambda pairs: None)
"""Finds the end of a value without holding its objects in memory."""
_GAP = re.compile(r"[\s,:]*")
_NUMBER = re.compile(r"-?\d+(?:\.\d+)?(?:[eE][-+]?\d+)?")


class JsonValue(NamedTuple):
    """A parsed value, and where it stands."""

    value: Any
    start: int
    end: int


def after_gap(text: str, at: int) -> int:
    """Return where the next value or closing bracket starts."""
    gap = _GAP.match(text, at)
    assert gap is not None
    return gap.end()


def items(text: str, start: int) -> Iterator[JsonValue]:
    """Yield the items of the array that opens at `start`."""
    at = after_gap(text, start + 1)
    while text[at] != "]":
        value, end = _DECODER.raw_decode(text, at)
        yield JsonValue(value, at, end)
        at = after_gap(text, end)


def members(text: str, start: int) -> dict[str, Span]:
    """Return where the value of each key is, in the object that opens at `start`."""
    spans = {}
    at = after_gap(text, start + 1)
    while text[at] != "}":
        key, end = _DECODER.raw_decode(text, at)
        at = after_gap(text, end)
        end = _SKIPPER.raw_decode(text, at)[1]
        spans[key] = at, end
        at = after_gap(text, end)
    return spans


def numbers_in(text: str, span: Span) -> list[Span]:
    """Return where the numbers of a list are, however deeply it is nested."""
    return [number.span() for number in _NUMBER.finditer(text, *span)]


def removals(spans: Sequence[Span], removed: Sequence[bool]) -> Iterator[Splice]:
    """Strike some of an array's items out, each with one comma."""
    last_kept = max((at for at, gone in enumerate(removed) if not gone), default=-1)
    for at in range(last_kept):
        if removed[at]:
            yield Splice(spans[at][0], spans[at + 1][0])
    if last_kept < len(spans) - 1:
        yield Splice(spans[last_kept][1] if last_kept >= 0 else spans[0][0], spans[-1][1])
