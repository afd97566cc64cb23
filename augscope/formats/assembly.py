"""Joins matched sheets into a set's index: for each sample, one source of labels and one of detections."""

from __future__ import annotations

from collections import defaultdict
from functools import cache

import numpy as np
from numpy.typing import NDArray

from augscope.errors import DataError
from augscope.formats.findings import Finding, counted, some
from augscope.formats.images import read_header
from augscope.formats.index import BoxTable, Index, Rows
from augscope.formats.labels.classes import ClassTable
from augscope.formats.labels.conventions import Reading, settle, to_xyxy
from augscope.formats.labels.reader import ClassNames
from augscope.formats.labels.sheet import BoxFormat
from augscope.formats.pairing.layout import Layout
from augscope.formats.pairing.matching import Match
from augscope.formats.pairing.paths import folder_of
from augscope.formats.storage.files import File

# Where several files label one image, the richest format is taken.
_PREFERRED = ("COCO", "CVAT", "LabelMe", "Label Studio", "Pascal VOC", "YOLO")
# Rounding a centre and a size to a few decimals can put an edge this far outside 0..1.
_ROUNDING = 1e-3
_CANVAS, _LARGEST_CANVAS = 640, 8192


class Assembler:
    """Builds the index from a layout, the samples' names (canvases included), and the matched sheets."""

    def __init__(self, layout: Layout, names: list[str], matches: list[Match], findings: list[Finding]) -> None:
        self._layout, self._names, self._findings = layout, names, findings
        self._images: list[File | None] = [*layout.images, *[None] * (len(names) - len(layout.images))]
        self._matches = sorted(matches, key=_preference)
        self._row_samples: dict[Match, NDArray[np.int64]] = {}
        self._stated = np.zeros((len(names), 2), np.int64)
        self.readings: dict[Match, Reading] = {}
        self.sources: dict[str, list[Match]] = {}

    def build(self, class_names: ClassNames, box_format: BoxFormat | None, normalized: bool | None) -> Index:
        """Return the index, or raise `AmbiguousTable`."""
        count = len(self._names)
        label_owner, detection_owner = self._choose_owners()
        used = sorted({*np.unique(label_owner).tolist(), *np.unique(detection_owner).tolist()} - {-1})
        self._report_unused(label_owner, detection_owner)
        ids: list[int | str | None] = [None] * count
        owners = label_owner.tolist()
        # The flags are for the table that needs them: one with named corners beside it keeps its own meaning.
        asked = any(_is_open(self._matches[at]) for at in used)
        for at in used:
            self._describe_samples(at, owners, ids)
        for match in (self._matches[at] for at in used):
            keeps_own = asked and len(match.sheet.box_formats) == 1
            self._settle(match, None if keeps_own else box_format, None if keeps_own else normalized)
        sheets = [self._matches[at].sheet for at in used]
        classes = ClassTable(sheets, [class_names.near(folder_of(sheet.origin)) for sheet in sheets])

        def rows(role: str, owner: NDArray[np.intp]) -> Rows:
            parts, relative = [], np.zeros(count, bool)
            self.sources[role] = []
            for place, at in enumerate(used):
                if (mine := owner == at).any():
                    match, like = self._matches[at], label_owner[mine].max()
                    labels = classes.labels(place, used.index(like) if like >= 0 else None)
                    parts.append(self._part(match, labels, mine))
                    relative[mine] = self.readings[match].normalized
                    self.sources[role].append(match)
            return Rows.gather(parts, relative)

        boxes, detections = rows("Labels", label_owner), rows("Detections", detection_owner)
        self._size_canvases(boxes, detections)
        outlined = np.isin(label_owner, [at for at in used if any(self._matches[at].sheet.shapes)])
        folders = {folder_of(files[0].name) for files in self._layout.masks.values()}
        mask_names = {each: names for each in folders if (names := class_names.near(each, of_masks=True)).classes}
        return Index(
            names=self._names,
            images=self._images,
            masks=self._layout.masks,
            stated=self._stated,
            ids=ids,
            labelled=label_owner >= 0,
            outlined=outlined,
            boxes=boxes,
            detections=detections,
            classes=dict(sorted(classes.names.items())),
            mask_names=mask_names,
        )

    def _choose_owners(self) -> tuple[NDArray[np.intp], NDArray[np.intp]]:
        """Return the match that gives each sample its labels, and the one that gives it its detections, or -1.

        Scored boxes serve as both, unless another file does the other job for any of their images. Else a picture
        with no objects would get a detector's boxes as its labels.
        """
        matches = self._matches
        plain = [match.as_labels and match.sheet.is_certain for match in matches]
        guesses = [match.as_detections and not is_plain for match, is_plain in zip(matches, plain, strict=True)]

        def owners(first: list[bool], allowed: list[bool]) -> NDArray[np.intp]:
            taken = self._owners(first) >= 0
            free = (may and not taken[list(m.samples.values())].any() for m, may in zip(matches, allowed, strict=True))
            return self._owners([a or b for a, b in zip(first, free, strict=True)])

        return owners(plain, [m.as_labels for m in matches]), owners(guesses, [m.as_detections for m in matches])

    def _owners(self, eligible: list[bool]) -> NDArray[np.intp]:
        owner = np.full(len(self._names), -1, np.intp)
        for at in reversed(range(len(self._matches))):
            if eligible[at]:
                owner[list(self._matches[at].samples.values())] = at
        return owner

    def _report_unused(self, label_owner: NDArray[np.intp], detection_owner: NDArray[np.intp]) -> None:
        for at, match in enumerate(self._matches):
            samples = np.unique(np.array(list(match.samples.values()), np.intp))
            lost = samples[(label_owner[samples] != at) & (detection_owner[samples] != at)]
            if len(lost):
                role, owner = ("labels", label_owner) if match.as_labels else ("detections", detection_owner)
                if owner[lost[0]] < 0:
                    role, owner = "detections", detection_owner
                winner = self._matches[owner[lost[0]]].sheet
                message = (
                    f"The {match.sheet.format} {role} in {match.sheet.origin} went unused for "
                    f"{counted(len(lost), 'image')}, in favour of the {winner.format} ones in {winner.origin}."
                )
                self._findings.append(Finding(None, "unused_file", message, f"Choose with --{role}.", fault=False))

    def _describe_samples(self, at: int, owners: list[int], ids: list[int | str | None]) -> None:
        """Take sizes and ids from a sheet, and report the rows that it could not read."""
        match = self._matches[at]
        sizes = {}
        for key, sample in match.samples.items():
            picture = match.sheet.pictures[key]
            if owners[sample] in (at, -1):
                ids[sample] = picture.id
                if picture.size:
                    sizes[sample] = picture.size
        if sizes:
            self._stated[list(sizes)] = list(sizes.values())
        samples = defaultdict(lambda: -1, match.samples)
        self._row_samples[match] = np.fromiter(map(samples.__getitem__, match.sheet.keys), np.int64)
        flaws = defaultdict(list)
        for flaw in match.sheet.flaws:
            flaws[samples[flaw.key], flaw.origin].append(flaw.message)
        for (sample, origin), messages in flaws.items():
            message = f"{origin}: {counted(len(messages), 'row')} could not be read; {some(messages, 2)}."
            cause = "The file was edited by hand, or written by a script that met a missing value."
            self._findings.append(Finding(self._names[sample] if sample >= 0 else None, "bad_row", message, cause))

    def _settle(self, match: Match, box_format: BoxFormat | None, normalized: bool | None) -> None:
        @cache
        def extent(sample: int) -> tuple[float, ...]:
            file = self._images[sample] if sample >= 0 else None
            try:
                size = read_header(file).extents[-2:] if file else self._stated[sample] * (sample >= 0)
            except DataError:
                size = (0, 0)
            return tuple(float(each) or np.inf for each in size[::-1])

        def extents(rows: NDArray[np.intp]) -> NDArray[np.float64]:
            return np.array([extent(sample) for sample in self._row_samples[match][rows].tolist()])

        self.readings[match] = settle(match.sheet, extents, box_format, normalized, self._findings)

    def _part(
        self, match: Match, labels: NDArray[np.int64], mine: NDArray[np.bool_]
    ) -> tuple[BoxTable, NDArray[np.object_]]:
        sheet, samples, reading = match.sheet, self._row_samples[match], self.readings[match]
        xyxy = to_xyxy(np.frombuffer(sheet.numbers).reshape(-1, 4), reading.box_format)
        if reading.normalized:
            inside = np.clip(xyxy, 0, 1)
            xyxy = np.where(np.abs(xyxy - inside) <= _ROUNDING, inside, xyxy)
        with np.errstate(over="ignore"):
            scores = np.frombuffer(sheet.scores).astype(np.float32)
        keep = (samples >= 0) & mine[samples]
        table = BoxTable(samples[keep], xyxy[keep], labels[keep], np.array(sheet.crowd, bool)[keep], scores[keep])
        return table, np.fromiter(sheet.shapes, object, len(sheet.shapes))[keep]

    def _size_canvases(self, *groups: Rows) -> None:
        """Make each canvas of unknown size just large enough for its boxes."""
        unknown = (np.arange(len(self._names)) >= len(self._layout.images)) & (self._stated[:, 0] == 0)
        if not unknown.any():
            return
        reach = np.zeros((len(unknown), 2))
        for rows in groups:
            samples, xyxy = rows.table[:2]
            np.maximum.at(reach, samples, np.where(rows.relative[samples, None], _CANVAS, xyxy[:, [3, 2]]))
        self._stated[unknown] = np.minimum(np.ceil(np.where(reach > 0, reach, _CANVAS)), _LARGEST_CANVAS)[unknown]


def _is_open(match: Match) -> bool:
    return len(match.sheet.box_formats) > 1


def _preference(match: Match) -> tuple[bool, bool, int, bool, int]:
    sheet = match.sheet
    rank = _PREFERRED.index(sheet.format) if sheet.format in _PREFERRED else len(_PREFERRED)
    return not sheet.is_certain, not sheet.keys, rank, "instances" not in sheet.origin, -len(sheet.keys)
