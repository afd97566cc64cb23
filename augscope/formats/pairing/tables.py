"""Settles what the four numbers of each sheet's boxes mean, where its format does not say."""

from __future__ import annotations

from collections.abc import Callable, Sequence
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError
from augscope.core.findings import Finding
from augscope.formats.images import read_header
from augscope.formats.kinds import OPEN_TABLE
from augscope.formats.labels.conventions import AmbiguousTable, Reading, settle
from augscope.formats.labels.label_sheet import BoxFormat
from augscope.formats.pairing.matching import SheetMatch
from augscope.formats.storage.files import File
from augscope.formats.storage.tree import FileTree

_ROWS_SHOWN = 40

Extent = Callable[[int], tuple[float, float]]


class TableOptions(NamedTuple):
    """What is said of all tables. With `asks`, someone can be asked, so custom alone never decides."""

    box_format: BoxFormat | None = None
    normalized: bool | None = None
    asks: bool = False


class TableQuestion(NamedTuple):
    """A file whose boxes might be read in several ways, with what is needed to show each.

    Attributes
    ----------
    reading : Reading or None
        How it is read; None while it is left out.
    fitting : tuple of Reading
        The readings between which someone has to choose; none once that is settled.
    sample, numbers
        The sample that it has most boxes for, and the best of those as the file has them.
    """

    name: str
    reading: Reading | None
    fitting: tuple[Reading, ...]
    sample: int
    numbers: NDArray[np.float64]


class TableSettler:
    """Sets each match's `reading`.

    A table that fits several is left out if someone can be asked. Otherwise it is among `ambiguous`, which matters
    only if it turns out to be used.
    """

    def __init__(
        self, tree: FileTree, images: Sequence[File], matches: Sequence[SheetMatch], options: TableOptions
    ) -> None:
        self._tree = tree
        self._options = options
        self._extent = _extent_finder(images, matches)
        self.questions: list[TableQuestion] = []
        self.ambiguous: dict[SheetMatch, AmbiguousTable] = {}
        self.notices: dict[SheetMatch, list[Finding]] = {}
        self.findings: list[Finding] = []
        # The options are for the table that needs them: one with named corners beside it keeps its own meaning.
        self._any_is_open = any(match.samples and len(match.sheet.box_formats) > 1 for match in matches)
        for match in matches:
            match.reading = Reading(match.sheet.box_formats[0], bool(match.sheet.normalized))
            if match.sheet.is_table and match.samples:
                self._settle(match)

    def _settle(self, match: SheetMatch) -> None:
        sheet = match.sheet
        samples = match.samples_of_rows()
        branch = self._tree.branch_of(sheet.origin)
        inner_name = sheet.origin.removeprefix(branch.prefix)
        fitting: tuple[Reading, ...] = ()
        if inner_name in branch.input.readings:
            reading = branch.input.readings[inner_name]
        else:
            try:
                reading = self._fitting_reading(match, samples)
            except AmbiguousTable as error:
                self.ambiguous[match] = error
                reading = None
                fitting = error.readings
        if reading is not None:
            match.reading = reading
        if not self._options.asks:
            return
        self.questions.append(_question(match, samples, reading, fitting))
        if reading is None:
            match.samples.clear()
        if fitting:
            message = f"{sheet.origin} is not read until you say what a box's four numbers mean."
            self.findings.append(OPEN_TABLE(message, file=sheet.origin))

    def _fitting_reading(self, match: SheetMatch, samples: NDArray[np.int64]) -> Reading:
        sheet = match.sheet
        options = TableOptions() if self._any_is_open and len(sheet.box_formats) == 1 else self._options
        if self._options.asks and sheet.box_formats[0] != "xyxy":
            sheet.presumed = False

        def extents(rows: NDArray[np.intp]) -> NDArray[np.float64]:
            return np.array([self._extent(sample) for sample in samples[rows].tolist()])

        self.notices[match] = []
        return settle(sheet, extents, options.box_format, options.normalized, self.notices[match])


def _question(
    match: SheetMatch, samples: NDArray[np.int64], reading: Reading | None, fitting: tuple[Reading, ...]
) -> TableQuestion:
    sheet = match.sheet
    fullest = int(np.bincount(samples[samples >= 0], minlength=1).argmax())
    rows = np.flatnonzero(samples == fullest)
    best_first = np.argsort(-np.frombuffer(sheet.scores)[rows], kind="stable")
    numbers = np.frombuffer(sheet.numbers).reshape(-1, 4)[rows[best_first[:_ROWS_SHOWN]]]
    return TableQuestion(sheet.origin, reading, fitting, fullest, numbers)


def _extent_finder(images: Sequence[File], matches: Sequence[SheetMatch]) -> Extent:
    """Return a function from a sample to its width and height, which are infinite where unknown."""

    @cache
    def stated() -> dict[int, tuple[int, int]]:
        sizes = ((at, match.sheet.pictures[key].size) for match in matches for key, at in match.samples.items())
        return {at: size for at, size in sizes if size and all(size)}

    @cache
    def extent(sample: int) -> tuple[float, float]:
        if not 0 <= sample < len(images):
            height, width = stated().get(sample, (np.inf, np.inf))
            return width, height
        try:
            height, width = read_header(images[sample]).extents[-2:]
        except DataError:  # Reading the sample reports it.
            return np.inf, np.inf
        return width, height

    return extent
