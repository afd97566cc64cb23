"""Joins matched sheets into a dataset's index: each sample's objects and detections, from the files chosen for it."""

from __future__ import annotations

from collections import defaultdict
from dataclasses import replace
from functools import cache

import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError
from augscope.core.findings import Finding, counted
from augscope.core.shapes import Skeleton
from augscope.formats.images import read_header
from augscope.formats.index import BoxTable, Extras, Index, Origin, Rows
from augscope.formats.labels.classes import ClassTable
from augscope.formats.labels.conventions import Reading, settle, to_xyxy
from augscope.formats.labels.descriptions import Descriptions
from augscope.formats.labels.flaws import findings_of
from augscope.formats.labels.label_sheet import BoxFormat, Region
from augscope.formats.labels.remarks import PREDICTED
from augscope.formats.labels.skeletons import merged, reordered
from augscope.formats.merging import Part, absorb, rows_of_part
from augscope.formats.pairing.layout import Layout
from augscope.formats.pairing.matching import Match
from augscope.formats.pairing.paths import folder_of
from augscope.formats.storage.files import File

# Where several files label one image, the richest format is taken.
_PREFERRED = ("COCO", "CVAT", "LabelMe", "Label Studio", "VIA", "COCO panoptic", "Pascal VOC", "DOTA", "YOLO")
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
        self._origins: list[Origin] = []
        self._label_files = np.full(len(names), -1, np.int32)
        self._skeletons: dict[int, Skeleton] = {}
        self.readings: dict[Match, Reading] = {}
        self.sources: dict[str, list[Match]] = {}

    def build(self, descriptions: Descriptions, box_format: BoxFormat | None, normalized: bool | None) -> Index:
        """Return the index, or raise `AmbiguousTable`."""
        matches, count = self._matches, len(self._names)
        groups = sorted({match.group for match in matches} or {0})
        label_owners, detection_owners = np.stack([self._choose_owners(group) for group in groups], axis=1)
        owned = {*np.unique(label_owners).tolist(), *np.unique(detection_owners).tolist()} - {-1}
        lost = {at: self._lost(at, label_owners, detection_owners) for at in range(len(matches))}
        # A file that is not chosen may still have the keypoints of the objects in the one that is.
        lenders = [at for at, samples in lost.items() if len(samples) and _has_keypoints(matches[at])]
        used = sorted({*owned, *lenders})
        first_owner = label_owners[(label_owners >= 0).argmax(axis=0), np.arange(count)]
        ids = self._describe_samples(used, first_owner.tolist())
        # The flags are for the table that needs them: one with named corners beside it keeps its own meaning.
        asked = any(_is_open(matches[at]) for at in used)
        for match in (matches[at] for at in used):
            keeps_own = asked and len(match.sheet.box_formats) == 1
            self._settle(match, None if keeps_own else box_format, None if keeps_own else normalized)
        sheets = [matches[at].sheet for at in used]
        classes = ClassTable(sheets, [descriptions.near(folder_of(sheet.origin)) for sheet in sheets])

        def part(at: int, mine: NDArray[np.bool_]) -> Part:
            place, like = used.index(at), first_owner[mine].max()
            labels = classes.labels(place, used.index(like) if like >= 0 else None)
            declared = {classes.number(place, label): each for label, each in matches[at].sheet.skeletons.items()}
            return self._part(matches[at], labels, declared, mine, mine & (first_owner == at))

        def parts(owners: NDArray[np.intp]) -> dict[int, Part]:
            return {at: part(at, mine) for at in used if (mine := (owners == at).any(axis=0)).any()}

        labelled, detected = self._add_up(parts(label_owners)), parts(detection_owners)
        lent = {
            at: absorb([*labelled.values()], part(at, np.isin(np.arange(count), lost[at])), self._origins)
            for at in lenders
        }
        for at, samples in lost.items():
            self._report_unused(at, samples, lent.get(at), (label_owners, detection_owners))
        self.sources["Labels"] = [matches[at] for at in used if at in labelled or (at in lent and lent[at].any())]
        self.sources["Detections"] = [matches[at] for at in detected]
        boxes, detections = self._rows(labelled), self._rows(detected)
        detectors = dict(
            sorted({each.group: each.sheet.origin for each in matches[::-1] if each.as_detections}.items())
        )
        numbers = np.searchsorted(list(detectors), detections.extras.groups).astype(np.int16)
        detections = replace(detections, extras=detections.extras._replace(groups=numbers), grouped=len(detectors) > 1)
        self._size_canvases(boxes, detections)
        regions = self._regions(label_owners)
        drawn = [at for at in used if any(matches[at].sheet.shapes)]
        folders = {folder_of(files[0].name) for files in self._layout.masks.values()}
        return Index(
            names=self._names,
            images=self._images,
            masks=self._layout.masks,
            stated=self._stated,
            ids=ids,
            label_files=self._label_files,
            outlined=np.isin(label_owners, drawn).max(axis=0),
            boxes=boxes,
            detections=detections,
            origins=self._origins,
            classes=dict(sorted(classes.names.items())),
            skeletons=dict(sorted(self._skeletons.items())),
            regions=regions,
            detection_sources=list(detectors.values()),
            own_numbers={sheet.origin: own for at, sheet in enumerate(sheets) if (own := classes.own_numbers(at))},
            mask_names={each: names for each in folders if (names := descriptions.near(each, of_masks=True)).classes},
        )

    def _choose_owners(self, group: int) -> NDArray[np.intp]:
        """Return the group's match that gives each sample its labels, and that which gives it detections, or -1.

        Scored boxes serve as both, unless another file does the other job for any of their images. Else an image
        with no objects would get a detector's boxes as its labels.
        """
        matches = self._matches
        labels = [match.as_labels and match.group == group for match in matches]
        detections = [match.as_detections and match.group == group for match in matches]
        plain = [
            may and match.sheet.is_certain and not _is_predicted(match)
            for match, may in zip(matches, labels, strict=True)
        ]
        guesses = [may and not is_plain for may, is_plain in zip(detections, plain, strict=True)]

        def owners(first: list[bool], allowed: list[bool]) -> NDArray[np.intp]:
            taken = self._owners(first) >= 0
            free = (may and not taken[list(m.samples.values())].any() for m, may in zip(matches, allowed, strict=True))
            return self._owners([a or b for a, b in zip(first, free, strict=True)])

        return np.stack([owners(plain, labels), owners(guesses, detections)])

    def _owners(self, eligible: list[bool]) -> NDArray[np.intp]:
        owner = np.full(len(self._names), -1, np.intp)
        for at in reversed(range(len(self._matches))):
            if eligible[at]:
                owner[list(self._matches[at].samples.values())] = at
        return owner

    def _lost(self, at: int, *owners: NDArray[np.intp]) -> NDArray[np.intp]:
        """Return the samples for which a match is not chosen."""
        samples = np.unique(np.array(list(self._matches[at].samples.values()), np.intp))
        return samples[~(np.concatenate([each[:, samples] for each in owners]) == at).any(axis=0)]

    def _report_unused(
        self, at: int, lost: NDArray[np.intp], lent: NDArray[np.bool_] | None, owners: tuple[NDArray[np.intp], ...]
    ) -> None:
        if not len(lost) or (lent is not None and lent.all()):
            return
        match, sheet = self._matches[at], self._matches[at].sheet
        labels, detections = (each[:, lost[0]].max() for each in owners)
        role, winner = (
            ("labels", labels) if (match.as_labels or detections < 0) and labels >= 0 else ("detections", detections)
        )
        samples = self._samples_of_rows(match)
        samples = samples[np.isin(samples, lost)][slice(None) if lent is None else ~lent]
        images = len(np.unique(samples)) or len(lost)
        message = (
            f"The {sheet.format} {role} in {sheet.origin} went unused for {counted(len(samples), 'object')} on "
            f"{counted(images, 'image')}"
        )
        if winner >= 0:
            message += (
                f", in favour of the {self._matches[winner].sheet.format} ones in {self._matches[winner].sheet.origin}"
            )
        cause = f"Several files speak of the same images. Choose with --{role}, which takes both if it is given twice."
        self._findings.append(Finding(None, "unused_file", f"{message}.", cause, False, (), sheet.origin, len(samples)))

    def _samples_of_rows(self, match: Match) -> NDArray[np.int64]:
        if match not in self._row_samples:
            samples = defaultdict(lambda: -1, match.samples)
            self._row_samples[match] = np.fromiter(map(samples.__getitem__, match.sheet.keys), np.int64)
        return self._row_samples[match]

    def _describe_samples(self, used: list[int], owners: list[int]) -> list[int | str | None]:
        """Take sizes from the sheets, report what is wrong in them, and return the samples' ids."""
        ids: list[int | str | None] = [None] * len(owners)
        for at in used:
            match, sizes = self._matches[at], {}
            for key, sample in match.samples.items():
                picture = match.sheet.pictures[key]
                if owners[sample] in (at, -1):
                    ids[sample] = picture.id
                    if picture.size:
                        sizes[sample] = picture.size
            if sizes:
                self._stated[list(sizes)] = list(sizes.values())
        for at, match in enumerate(self._matches):
            if at in used or not match.samples:
                self._findings += findings_of(match.sheet, match.samples, self._names)
        return ids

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
            return np.array([extent(sample) for sample in self._samples_of_rows(match)[rows].tolist()])

        self.readings[match] = settle(match.sheet, extents, box_format, normalized, self._findings)

    def _part(
        self,
        match: Match,
        labels: NDArray[np.int64],
        skeletons: dict[int | None, Skeleton],
        mine: NDArray[np.bool_],
        first: NDArray[np.bool_],
    ) -> Part:
        """Return a sheet's rows for the samples that are `mine`. It is the `first` label file of some of them."""
        sheet, samples, reading = match.sheet, self._samples_of_rows(match), self.readings[match]
        xyxy = to_xyxy(np.frombuffer(sheet.numbers).reshape(-1, 4), reading.box_format)
        if reading.normalized:
            inside = np.clip(xyxy, 0, 1)
            xyxy = np.where(np.abs(xyxy - inside) <= _ROUNDING, inside, xyxy)
        with np.errstate(over="ignore"):
            scores = np.frombuffer(sheet.scores).astype(np.float32)
        count, keep = len(samples), (samples >= 0) & mine[samples]
        table = BoxTable(samples, xyxy, labels, np.array(sheet.crowd, bool), scores)
        extras = Extras(
            np.fromiter(sheet.shapes, object, count),
            self._details(match, labels, skeletons),
            np.full(count, reading.normalized),
            np.full(count, match.group, np.int16),
            self._origins_of_rows(match, first),
            np.frombuffer(sheet.places, np.int64),
        )
        return (table, extras) if keep.all() else rows_of_part((table, extras), keep)

    def _details(
        self, match: Match, labels: NDArray[np.int64], skeletons: dict[int | None, Skeleton]
    ) -> NDArray[np.object_]:
        """Return the rows' details, with keypoints in the order that their class has in the whole dataset."""
        moves = {}
        for label, skeleton in skeletons.items():
            if label is not None:
                self._skeletons[label], moves[label] = merged(self._skeletons.get(label), skeleton)
        details = np.full(len(labels), None, object)
        for row, detail in match.sheet.details.items():
            places = moves.get(labels[row]) if detail.keypoints else None
            details[row] = detail._replace(keypoints=reordered(detail.keypoints or b"", places)) if places else detail
        return details

    def _origins_of_rows(self, match: Match, first: NDArray[np.bool_]) -> NDArray[np.int32]:
        sheet, start = match.sheet, len(self._origins)
        if not sheet.origin.endswith("/"):
            self._origins.append(Origin(sheet.origin, sheet.noun))
            self._label_files[first] = start
            return np.full(len(sheet.keys), start, np.int32)
        numbers = {key: at for at, key in enumerate(sheet.pictures, start)}
        self._origins += [Origin(picture.origin, sheet.noun) for picture in sheet.pictures.values()]
        for key, sample in match.samples.items():
            if first[sample]:
                self._label_files[sample] = numbers[key]
        return np.fromiter(map(numbers.__getitem__, sheet.keys), np.int32, len(sheet.keys))

    def _add_up(self, parts: dict[int, Part]) -> dict[int, Part]:
        """Keep an object that several groups have only once."""
        kept: dict[int, Part] = {}
        for at in sorted(parts, key=lambda at: self._matches[at].group):
            others = [part for other, part in kept.items() if self._matches[other].group != self._matches[at].group]
            kept[at] = rows_of_part(parts[at], ~absorb(others, parts[at], self._origins)) if others else parts[at]
        return kept

    def _rows(self, parts: dict[int, Part]) -> Rows:
        rows = Rows.gather(list(parts.values()), len(self._names))
        details = list(filter(None, rows.extras.details.tolist()))
        keypoints = max((len(each.keypoints) // 12 for each in details if each.keypoints), default=0)
        declared = (max(len(each.names), len(each.flip_idx)) for each in self._skeletons.values())
        keypoints = keypoints and max([keypoints, *declared])
        return replace(rows, keypoints=keypoints, rotated=any(each.corners for each in details))

    def _regions(self, owners: NDArray[np.intp]) -> dict[int, list[Region]]:
        regions: dict[int, list[Region]] = defaultdict(list)
        for at, match in enumerate(self._matches):
            for key, found in match.sheet.regions.items():
                if key in match.samples and at in owners[:, match.samples[key]]:
                    regions[match.samples[key]] += found
        return dict(regions)

    def _size_canvases(self, *groups: Rows) -> None:
        """Make each canvas of unknown size just large enough for its boxes."""
        unknown = (np.arange(len(self._names)) >= len(self._layout.images)) & (self._stated[:, 0] == 0)
        if not unknown.any():
            return
        reach = np.zeros((len(unknown), 2))
        for rows in groups:
            samples, xyxy = rows.table[:2]
            np.maximum.at(reach, samples, np.where(rows.extras.relative[:, None], _CANVAS, xyxy[:, [3, 2]]))
        self._stated[unknown] = np.minimum(np.ceil(np.where(reach > 0, reach, _CANVAS)), _LARGEST_CANVAS)[unknown]


def _is_open(match: Match) -> bool:
    return len(match.sheet.box_formats) > 1


def _has_keypoints(match: Match) -> bool:
    return match.as_labels and match.sheet.is_certain and any(each.keypoints for each in match.sheet.details.values())


def _is_predicted(match: Match) -> bool:
    return PREDICTED in match.sheet.remarks


def _preference(match: Match) -> tuple[bool, bool, int, bool, int]:
    sheet = match.sheet
    rank = _PREFERRED.index(sheet.format) if sheet.format in _PREFERRED else len(_PREFERRED)
    return not sheet.is_certain, not sheet.keys, rank, "instances" not in sheet.origin, -len(sheet.keys)
