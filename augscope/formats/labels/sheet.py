"""What label files say, in one form for all formats, before it is matched with images."""

from __future__ import annotations

import math
import reprlib
import unicodedata
from array import array
from collections.abc import Hashable, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from augscope.errors import DataError

BoxFormat = Literal["xyxy", "xywh", "cxcywh"]
BOX_FORMATS: tuple[BoxFormat, ...] = ("xyxy", "xywh", "cxcywh")

ROW_ERRORS = (ValueError, TypeError, LookupError, AttributeError, OverflowError)
"""What a value of the wrong type or shape raises while its row is read."""


class NotLabels(DataError):
    """A sound file that holds something other than labels."""


class Picture(NamedTuple):
    """How a label file speaks of one image."""

    origin: str
    """The label file's name."""
    name: str | None = None
    id: int | str | None = None
    size: tuple[int, int] | None = None
    own_file: bool = False
    """Whether the label file is this image's alone, and so is likely named after it."""


class Flaw(NamedTuple):
    """A row that was left out, with the key of its picture where that is known."""

    key: Hashable
    origin: str
    message: str


@dataclass
class Sheet:
    """The boxes of one label file, or of a folder's many small ones, in compact columns."""

    format: str
    origin: str
    box_formats: tuple[BoxFormat, ...] = ("xyxy",)
    """What the four numbers may mean."""
    presumed: bool = False
    """Whether custom speaks for the first of the `box_formats`, so that it stands unless the boxes do not fit."""
    normalized: bool | None = False
    is_table: bool = False
    """Whether the user may say what the numbers mean."""
    scored: bool = False
    only_detections: bool = False
    classes: dict[int, str] = field(default_factory=dict)
    flaws: list[Flaw] = field(default_factory=list)
    pictures: dict[Hashable, Picture] = field(default_factory=dict)

    keys: list[Hashable] = field(default_factory=list)
    numbers: array[float] = field(default_factory=lambda: array("d"))
    labels: list[int | str] = field(default_factory=list)
    scores: array[float] = field(default_factory=lambda: array("d"))
    crowd: list[bool] = field(default_factory=list)
    shapes: list[Any] = field(default_factory=list)
    """Packed polygons, `RunLengths` or None."""

    def add(
        self,
        key: Hashable,
        box: Sequence[float],
        label: int | str,
        score: float | None = None,
        crowd: bool = False,
        shape: Any = None,
    ) -> None:
        """Add a box of the picture `key`, or raise one of `ROW_ERRORS` and add nothing."""
        if len(box) != 4 or not sum(map(abs, box)) < 1e15:
            raise ValueError(f"a box needs four finite numbers, got {brief(box)}")
        if isinstance(label, int) and abs(label) > 2**53:
            raise ValueError("its class number is too large")
        self.scores.append(1.0 if score is None else score)
        self.scored = self.scored or score is not None
        self.keys.append(key)
        self.numbers.extend(box)
        self.labels.append(label)
        self.crowd.append(crowd)
        self.shapes.append(shape)

    @property
    def is_certain(self) -> bool:
        """Whether every score is 1: labels, whatever columns their file has."""
        return self.scores.count(1.0) == len(self.scores)

    def skip(self, key: Hashable, origin: str, where: str, error: Exception) -> None:
        """Note a row that cannot be read."""
        reason = "a value has the wrong type or is missing"
        if isinstance(error, KeyError):
            reason = f"it has no {error}"
        elif isinstance(error, ValueError):
            reason = str(error)
        self.flaws.append(Flaw(key, origin, f"{where}: {reason}"))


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
        raise ValueError(f"{brief(value)} is not a number") from None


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


def size_of(height: Any, width: Any) -> tuple[int, int] | None:
    """Read a picture's stated size; None where a tool left it out or wrote 0."""
    try:
        size = round(number(height)), round(number(width))
    except ROW_ERRORS:
        return None
    return size if min(size) > 0 and max(size) < 2**31 else None


def turned(box: Sequence[float], degrees: float, about: tuple[float, float]) -> list[float]:
    """Return the corners of an ``xyxy`` box turned clockwise about a point, as a polygon."""
    cos, sin = math.cos(math.radians(degrees)), math.sin(math.radians(degrees))
    ring = []
    for x, y in ((box[0], box[1]), (box[2], box[1]), (box[2], box[3]), (box[0], box[3])):
        dx, dy = x - about[0], y - about[1]
        ring += [about[0] + dx * cos - dy * sin, about[1] + dx * sin + dy * cos]
    return ring
