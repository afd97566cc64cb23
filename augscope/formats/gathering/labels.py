"""Which gathered label file speaks for an image, and what each table's numbers mean."""

from __future__ import annotations

import re
from collections import Counter
from collections.abc import Callable, Hashable, Mapping
from functools import cache
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError
from augscope.core.findings import Finding
from augscope.formats.gathering.given import Given
from augscope.formats.images import read_header
from augscope.formats.labels.conventions import AmbiguousTable, Reading, settle
from augscope.formats.pairing.matching import Match
from augscope.formats.storage.files import File

_ROWS_SHOWN = 40
_COPY_NUMBER = re.compile(r" ?\(\d+\)")


class Table(NamedTuple):
    """A file whose boxes might be read in several ways.

    Attributes
    ----------
    reading : Reading or None
        How it is read; None while it is left out.
    fitting : tuple of Reading
        The readings between which someone has to choose; none once that is settled.
    sample, numbers
        The index of the sample that it has most boxes for, and the best of those as the file has them.
    """

    name: str
    reading: Reading | None
    fitting: tuple[Reading, ...]
    sample: int
    numbers: NDArray[np.float64]


def place_strays(
    matches: list[Match], images: list[File], origins: Mapping[str, Given], findings: list[Finding]
) -> set[str]:
    """Give a file about one image the image that was said, or failing its name the one beside it.

    Returns the files whose image is a mere guess.
    """
    positions = {image.name: at for at, image in enumerate(images)}
    assumed = [finding.message for finding in findings if finding.kind == "only_image"]
    guessed = set()
    for match in matches:
        counts = Counter(picture.origin for picture in match.sheet.pictures.values())
        for key, picture in match.sheet.pictures.items():
            given = origins[picture.origin]
            if given.is_bundle or counts[picture.origin] > 1:
                continue
            wanted = given.image or (None if key in match.samples else given.beside)
            if wanted in positions:
                match.samples[key] = positions[wanted]
                findings[:] = [each for each in findings if not _is_unmatched(each, picture.origin)]
            is_assumed = wanted in positions or any(text.startswith(picture.origin) for text in assumed)
            if is_assumed and given.role == "auto" and not given.image:
                guessed.add(picture.origin)
    return guessed


def _is_unmatched(finding: Finding, origin: str) -> bool:
    return finding.kind in ("labels_without_image", "ambiguous_image") and finding.message.startswith(origin)


def prefer_later(matches: list[Match], origins: Mapping[str, Given], guessed: set[str]) -> dict[str, Counter[str]]:
    """Take an image from the files that a later one also labels. A guess comes last.

    Detections give way only to a later copy of their own file. Any other is taken for another model's.
    Returns for each file that lost images how many, by the file that took them.
    """
    claims: dict[tuple[bool, int], list[tuple[int, Match, Hashable]]] = {}
    for match in matches:
        gives_labels = match.as_labels and (match.sheet.is_certain or not match.as_detections)
        for key, sample in match.samples.items():
            origin = match.sheet.pictures[key].origin
            turn = -1 if origin in guessed else origins[origin].turn
            claims.setdefault((gives_labels, sample), []).append((turn, match, key))
    lost: dict[str, Counter[str]] = {}
    for (gives_labels, _), rivals in claims.items():
        rivals.sort(key=lambda rival: -rival[0])
        for turn, match, key in rivals[1:]:
            dropped = match.sheet.pictures[key]
            for later, winner, winning in rivals:
                kept = winner.sheet.pictures[winning]
                if later > turn and (gives_labels or turn < 0 or _is_copy(kept.origin, dropped.origin, origins)):
                    if kept.id is None:  # The image keeps the id that detections and pycocotools know it by.
                        winner.sheet.pictures[winning] = kept._replace(id=dropped.id)
                    lost.setdefault(dropped.origin, Counter())[kept.origin] += 1
                    del match.samples[key]
                    break
    return lost


def _is_copy(name: str, other: str, origins: Mapping[str, Given]) -> bool:
    """Whether two files have one name, but for a browser's " (1)", and so have any zips or folders that both lie in."""
    pairs = [(name.rpartition("/")[2], other.rpartition("/")[2])]
    if origins[name].is_bundle and origins[other].is_bundle:
        pairs.append((origins[name].name, origins[other].name))
    return all(_COPY_NUMBER.sub("", first) == _COPY_NUMBER.sub("", second) for first, second in pairs)


def group_detections(matches: list[Match], origins: Mapping[str, Given]) -> None:
    """Let detections of the same images that were given apart add up as several models'."""
    owners: list[dict[int, Given]] = []
    for match in matches:
        if match.as_detections and not (match.as_labels and match.sheet.is_certain) and match.samples:
            own = {at: origins[match.sheet.pictures[key].origin] for key, at in match.samples.items()}
            free = (all(taken.get(at, given) is given for at, given in own.items()) for taken in [*owners, {}])
            match.group = list(free).index(True)
            match.as_labels &= not match.group
            owners += [{}] * (match.group == len(owners))
            owners[match.group] |= own


def settle_table(match: Match, images: list[File], given: Given, findings: list[Finding]) -> Table:
    """Fix how a table is read: as was said, or in the one way that fits. One that fits several is left out."""
    sheet, fitting = match.sheet, tuple[Reading, ...]()
    samples = np.array([match.samples.get(key, -1) for key in sheet.keys], np.intp)
    reading = given.readings.get(sheet.origin)
    if sheet.origin not in given.readings:
        # Custom says that x, y, w, h start at a corner, but here there is someone to ask.
        sheet.presumed &= sheet.box_formats[0] == "xyxy"
        try:
            reading = settle(sheet, _extents(images, samples), None, None, findings)
        except AmbiguousTable as table:
            fitting = table.readings
            message = f"{sheet.origin} is not read until you say what a box's four numbers mean."
            findings.append(Finding(None, "unused_file", message, "Several readings fit, or none does."))
    fullest = int(np.bincount(samples[samples >= 0], minlength=1).argmax())
    rows = np.flatnonzero(samples == fullest)
    rows = rows[np.argsort(-np.frombuffer(sheet.scores)[rows], kind="stable")[:_ROWS_SHOWN]]
    if reading is None:
        match.samples.clear()
    else:
        sheet.is_table, sheet.box_formats, sheet.normalized = False, (reading.box_format,), reading.normalized
    return Table(sheet.origin, reading, fitting, fullest, np.frombuffer(sheet.numbers).reshape(-1, 4)[rows])


def _extents(images: list[File], samples: NDArray[np.intp]) -> Callable[[NDArray[np.intp]], NDArray[np.float64]]:
    @cache
    def extent(sample: int) -> tuple[float, ...]:
        try:
            return read_header(images[sample]).extents[:-3:-1] if 0 <= sample < len(images) else (np.inf, np.inf)
        except DataError:
            return np.inf, np.inf

    return lambda rows: np.array([extent(sample) for sample in samples[rows].tolist()], np.float64)
