"""Single values of a label file, however they are written."""

from __future__ import annotations

import re
import reprlib
import unicodedata
from collections.abc import Iterator
from typing import Any

ROW_ERRORS = (ValueError, TypeError, LookupError, AttributeError, OverflowError, RecursionError)
"""What a value of the wrong type or shape raises while its row is read."""

NUMBER = r"[-+]?(?:\d{1,20}(?:\.\d{0,30})?|\.\d{1,30})(?:[eE][-+]?\d{1,3})?"
"""The pattern of a number in a text file."""

_SEPARATOR = re.compile(r"\s*[,;]\s*| *\t *|\s+")


def fields_of(line: str) -> list[str]:
    """Split a line at spaces, tabs, commas or semicolons. An empty cell keeps its place, unless it is the last."""
    line = line.replace('"', "").strip().rstrip(",; \t")
    if ";" in line:  # Then a comma is a decimal mark.
        return [field.strip() for field in line.split(";")]
    return _SEPARATOR.split(line) if "," in line or "\t" in line else line.split()


def rows_of(text: str) -> Iterator[tuple[int, list[str]]]:
    """Yield the number and the fields of each line that has any."""
    for line, content in enumerate(text.splitlines(), 1):
        if fields := fields_of(content):
            yield line, fields


def brief(value: object) -> str:
    """Quote a value from a file, cut to fit a message."""
    return reprlib.repr(value)


def number(value: Any) -> float:
    """Read a number, which as text may have a decimal comma."""
    try:
        if isinstance(value, str) and not value.isascii():
            value = unicodedata.normalize("NFKC", value).replace("−", "-")
        return float(value.replace(",", ".") if isinstance(value, str) else value)
    except (ValueError, TypeError):
        raise ValueError("a number is missing" if value == "" else f"{brief(value)} is not a number") from None


def is_number(value: Any) -> bool:
    """Tell whether `number` can read a value."""
    try:
        number(value)
    except ValueError:
        return False
    return True


def is_true(value: Any) -> bool:
    """Read a flag, however it is written."""
    return str(value).strip().lower() in ("1", "1.0", "1,0", "true", "yes", "y", "x")


def identifier(value: Any) -> int | str:
    """Read a class or an image id: a whole number however it is written, or else text."""
    if type(value) is int:
        return value
    if isinstance(value, float) and value.is_integer():
        return int(value)
    if not isinstance(value, str):
        raise ValueError(f"{brief(value)} is neither a whole number nor a name")
    text = value.strip()
    whole, _, decimals = text.replace(",", ".").partition(".")
    is_whole = whole.removeprefix("-").isdecimal() and len(whole) < 19 and not decimals.strip("0")
    return int(whole) if is_whole else text


def class_of(value: Any) -> int | str:
    """Read a class: its number or its name."""
    label = identifier(str(value) if isinstance(value, bool) else value)
    if isinstance(label, int) and abs(label) > 2**53:
        raise ValueError("its class number is too large")
    return label


def classes_of(value: Any) -> list[int | str]:
    """Read one class, or a list of them."""
    return [class_of(each) for each in (value if isinstance(value, list) else [value])]


def size_of(height: Any, width: Any) -> tuple[int, int] | None:
    """Read an image's stated size; None where a tool left it out or wrote 0."""
    try:
        size = round(number(height)), round(number(width))
    except ROW_ERRORS:
        return None
    return size if min(size) > 0 and max(size) < 2**31 else None
