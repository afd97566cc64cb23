"""What a box's four numbers mean, and how to tell where a table does not say."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError
from augscope.core.findings import Finding
from augscope.formats.labels.kinds import TABLE_READING
from augscope.formats.labels.label_sheet import BoxFormat, LabelSheet

MEANINGS: dict[BoxFormat, str] = {
    "xyxy": "two corners",
    "xywh": "top left corner and size",
    "cxcywh": "centre and size",
}
# Labels are seldom perfect, so a reading stands while this share of its boxes are sound.
_FITS = 0.9


class Reading(NamedTuple):
    """One way to read a table: the `box_format` and `normalized` arguments of `load_dataset`."""

    box_format: BoxFormat
    normalized: bool

    def __str__(self) -> str:
        return f"{self.box_format} ({MEANINGS[self.box_format]}), {'from 0 to 1' if self.normalized else 'in pixels'}"


class AmbiguousTable(DataError):
    """A table whose boxes can be read in several ways, which `readings` lists."""

    def __init__(self, name: str, readings: tuple[Reading, ...]) -> None:
        choices = " or ".join(f"--box-format {each.box_format} ({MEANINGS[each.box_format]})" for each in readings)
        scale = ", with --normalized" if readings[0].normalized else ". Add --normalized if they run from 0 to 1"
        super().__init__(f"{name} does not say what a box's four numbers mean. Choose {choices}{scale}.")
        self.name = name
        self.readings = readings

    def __reduce__(self) -> tuple[Any, ...]:
        return AmbiguousTable, (self.name, self.readings)


def to_xyxy(numbers: NDArray[np.float64], box_format: BoxFormat) -> NDArray[np.float64]:
    """Turn boxes of shape (N, 4) into corners."""
    first, second = numbers[:, :2], numbers[:, 2:]
    if box_format == "xyxy":
        return numbers
    return np.hstack([first, first + second] if box_format == "xywh" else [first - second / 2, first + second / 2])


def from_xyxy(xyxy: NDArray[np.float64], box_format: BoxFormat) -> NDArray[np.float64]:
    """Turn corners of shape (N, 4) into a format's four numbers."""
    first, second = xyxy[:, :2], xyxy[:, 2:]
    if box_format == "xyxy":
        return xyxy
    return np.hstack([first if box_format == "xywh" else (first + second) / 2, second - first])


def fits(xyxy: NDArray[np.float64], extent: NDArray[Any], slack: float = 0.02) -> NDArray[np.bool_]:
    """Tell which boxes have an area and lie in images of `extent` (width, height), give or take a share of it."""
    first, second = xyxy[:, :2], xyxy[:, 2:]
    margin = slack * np.where(np.isfinite(extent), extent, np.abs(second))
    return ((second > first) & (first >= -margin) & (second <= extent + margin)).all(axis=1)


def settle(
    sheet: LabelSheet,
    extents: Callable[[NDArray[np.intp]], NDArray[np.float64]],
    box_format: BoxFormat | None,
    normalized: bool | None,
    findings: list[Finding],
) -> Reading:
    """Decide how to read a sheet: as its format or the user says, or else in the only way that fits its images.

    `extents` gives the width and height of some rows' images, infinite where unknown.
    """
    if not sheet.is_table:
        return Reading(sheet.box_formats[0], bool(sheet.normalized))
    numbers = np.frombuffer(sheet.numbers).reshape(-1, 4)
    guessed = normalized is None and _looks_normalized(numbers)
    normalized = bool(normalized) or guessed
    formats = (box_format,) if box_format else sheet.box_formats
    if len(formats) > 1 and len(numbers):
        rows = np.unique(np.linspace(0, len(numbers) - 1, 1000).astype(np.intp))
        extent = np.ones(2) if normalized else extents(rows)
        slack = 0.25 if sheet.scored else 0.02  # A detector's boxes are not clipped.
        shares = {each: fits(to_xyxy(numbers[rows], each), extent, slack).mean() for each in formats}
        # A reading also falls where it spoils many more boxes than the best one does.
        least = max(_FITS, 1 - max(10 * (1 - max(shares.values())), 5 / len(rows)))
        fitting = tuple(each for each in formats if shares[each] >= least)
        # Custom has x, y start at the corner in pixels, but at the centre where they run from 0 to 1.
        custom = sheet.presumed and not (normalized and formats[0] == "xywh")
        if custom and (shares[formats[0]] >= _FITS or not fitting):
            formats = formats[:1]
        elif len(fitting) == 1 and (not custom or (fitting == ("xyxy",) and len(rows) > 2)):
            # Sizes may overshoot, but are hardly all larger than their corners by chance.
            formats = fitting
        else:
            offered = fitting if len(fitting) > 1 and not custom else formats
            raise AmbiguousTable(sheet.origin, tuple(Reading(each, normalized) for each in offered))
        guessed = guessed or formats[0] != "xyxy" or not sheet.presumed
    reading = Reading(formats[0], normalized)
    if guessed:
        findings.append(TABLE_READING(f"{sheet.origin} is read as {reading}.", file=sheet.origin))
    return reading


def _looks_normalized(numbers: NDArray[np.float64]) -> bool:
    small = (np.abs(numbers) <= 1.5).all(axis=1)
    return bool(len(numbers) and small.mean() >= _FITS and (numbers[small] % 1).any())
