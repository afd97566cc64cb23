"""Joins matched sheets into a dataset's index: each sample's objects, classes and detections."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterable, Mapping, Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from augscope.core.findings import Finding
from augscope.core.shapes import Skeleton
from augscope.formats.index import BoxTable, Extras, Index, LabelOrigin, ObjectRows, SheetRows
from augscope.formats.labels.classes import ClassTable
from augscope.formats.labels.conventions import to_xyxy
from augscope.formats.labels.descriptions import Descriptions
from augscope.formats.labels.flaws import findings_of
from augscope.formats.labels.label_sheet import MaskRegion
from augscope.formats.labels.skeletons import merged, reordered
from augscope.formats.merging import absorb
from augscope.formats.ownership import NOBODY, Ownership
from augscope.formats.pairing import class_folders
from augscope.formats.pairing.layout import ImageLayout
from augscope.formats.pairing.matching import SheetMatch
from augscope.formats.pairing.paths import folder_of
from augscope.formats.storage.files import File

# Rounding a centre and a size to a few decimals can put an edge this far outside 0..1.
_ROUNDING = 1e-3
_CANVAS, _LARGEST_CANVAS = 640, 8192
_KEYPOINT_BYTES = 12


class Assembler:
    """Builds the index from a layout, the samples' names (canvases included), and the matched sheets.

    Attributes
    ----------
    used : list of SheetMatch
        Those that anything is taken from.
    labelling, detecting, classifying : list of SheetMatch
        Those that gave objects, detections, and the classes of whole images. `build` fills them, and `findings`.
    """

    def __init__(
        self, layout: ImageLayout, names: list[str], matches: Sequence[SheetMatch], descriptions: Descriptions
    ) -> None:
        self._layout = layout
        self._names = names
        self._descriptions = descriptions
        self._owners = Ownership(matches, len(names))
        self._matches = self._owners.matches
        self._first_owners = self._owners.first_labels
        # A file that is not chosen may still have the keypoints of the objects in the one that is.
        self._lenders = [at for at, each in enumerate(self._matches) if len(self._owners.lost(at)) and _can_lend(each)]
        self._used = sorted({*self._owners.chosen, *self._lenders})
        self.used = [self._matches[at] for at in self._used]
        sheets = [match.sheet for match in self.used]
        self._classes = ClassTable(sheets, [descriptions.near(folder_of(sheet.origin)) for sheet in sheets])
        self._origins: list[LabelOrigin] = []
        self._label_files = np.full(len(names), NOBODY, np.int32)
        self._skeletons: dict[int, Skeleton] = {}
        self.labelling: list[SheetMatch] = []
        self.detecting: list[SheetMatch] = []
        self.classifying: list[SheetMatch] = []
        self.findings: list[Finding] = []

    def build(self) -> Index:
        """Return the index."""
        for at, match in enumerate(self._matches):
            if at in self._used or not match.samples:
                self.findings += findings_of(match.sheet, match.samples, self._names)
        boxes = self._labelled_objects()
        detections, detection_sources = self._detections()
        image_labels = self._image_labels()
        ids, stated = self._ids_and_sizes()
        self._size_canvases(stated, boxes, detections)
        layout = self._layout
        drawn = [at for at in self._used if any(self._matches[at].sheet.shapes)]
        masks = self._by_sample(layout.masks)
        mask_folders = {folder_of(files[0].name) for files in masks.values()}
        mask_names = {folder: self._descriptions.near(folder, of_masks=True) for folder in mask_folders}
        own_numbers = {match.sheet.origin: self._classes.own_numbers(place) for place, match in enumerate(self.used)}
        return Index(
            names=self._names,
            images=[*map(layout.first_file, layout.images), *[None] * (len(self._names) - len(layout.images))],
            masks=masks,
            channel_files=self._by_sample(layout.channels),
            slice_files=self._by_sample(layout.slices),
            stated=stated,
            ids=ids,
            splits=[None] * len(self._names),
            label_files=self._label_files,
            unread=np.zeros(len(self._names), np.bool_),
            outlined=np.isin(self._owners.labels, drawn).max(axis=0),
            boxes=boxes,
            detections=detections,
            image_labels=image_labels,
            origins=self._origins,
            classes=dict(sorted(self._classes.names.items())),
            skeletons=dict(sorted(self._skeletons.items())),
            regions=self._regions(),
            detection_sources=detection_sources,
            own_numbers={origin: numbers for origin, numbers in own_numbers.items() if numbers},
            bands=self._bands(),
            mask_names={folder: names for folder, names in mask_names.items() if names.classes},
        )

    def _by_sample(self, files: Mapping[File, tuple[File, ...]]) -> dict[int, tuple[File, ...]]:
        return {at: files[image] for at, image in enumerate(self._layout.images) if image in files} if files else {}

    def _bands(self) -> dict[str, int]:
        if not any(names.channels for names in self._descriptions.files.values()):
            return {}
        folders = {folder_of(file.name) for file in self._layout.images}
        return {folder: self._descriptions.near(folder).channels for folder in folders}

    def _labelled_objects(self) -> ObjectRows:
        """Keep an object that several groups have only once, and let unused files lend their keypoints."""
        owned = self._owned_rows(self._owners.labels)
        kept: dict[int, SheetRows] = {}
        for at in sorted(owned, key=lambda at: self._matches[at].group):
            others = [rows for other, rows in kept.items() if self._matches[other].group != self._matches[at].group]
            kept[at] = owned[at].take(~absorb(others, owned[at], self._origins)) if others else owned[at]
        lent = {}
        for at in self._lenders:
            lost = np.isin(np.arange(len(self._names)), self._owners.lost(at))
            lent[at] = absorb(list(kept.values()), self._rows_of(at, lost), self._origins)
        for at in range(len(self._matches)):
            if finding := self._owners.unused(at, lent.get(at)):
                self.findings.append(finding)
        self.labelling = [self._matches[at] for at in self._used if at in kept or (at in lent and lent[at].any())]
        return self._joined(kept.values())

    def _detections(self) -> tuple[ObjectRows, list[str]]:
        """Return the detections, and the first file of each group of them."""
        owned = self._owned_rows(self._owners.detections)
        self.detecting = [self._matches[at] for at in owned]
        sources: dict[int, str] = {}
        for match in self._matches:
            if match.as_detections:
                sources.setdefault(match.group, match.sheet.origin)
        groups = sorted(sources)
        rows = self._joined(owned.values())
        extras = rows.extras._replace(groups=np.searchsorted(groups, rows.extras.groups).astype(np.int16))
        return replace(rows, extras=extras, grouped=len(groups) > 1), [sources[group] for group in groups]

    def _image_labels(self) -> dict[int, tuple[int, ...]]:
        """Return the classes of whole images. Where no file has objects, their files are the samples' label files."""
        labels: dict[int, tuple[int, ...]] = {}
        for place, at in enumerate(self._used):
            mine = (self._owners.classes == at).any(axis=0)
            if not mine.any():
                continue
            match = self._matches[at]
            self.classifying.append(match)
            for key, sample in match.samples.items():
                if mine[sample]:
                    numbers = (self._classes.number(place, label) for label in match.sheet.image_labels.get(key, ()))
                    labels[sample] = tuple(sorted({*labels.get(sample, ()), *(n for n in numbers if n is not None)}))
            if match.sheet.format != class_folders.FORMAT and match not in self.labelling:
                self._add_origins(match, np.zeros_like(mine) if self.labelling else mine)
        return labels

    def _ids_and_sizes(self) -> tuple[list[int | str | None], NDArray[np.int64]]:
        ids: list[int | str | None] = [None] * len(self._names)
        sizes = {}
        owners = self._first_owners.tolist()
        for at in self._used:
            match = self._matches[at]
            for key, sample in match.samples.items():
                if owners[sample] in (at, NOBODY):
                    picture = match.sheet.pictures[key]
                    ids[sample] = picture.id
                    if picture.size:
                        sizes[sample] = picture.size
        stated = np.zeros((len(self._names), 2), np.int64)
        if sizes:
            stated[list(sizes)] = list(sizes.values())
        return ids, stated

    def _owned_rows(self, owners: NDArray[np.intp]) -> dict[int, SheetRows]:
        samples = {at: (owners == at).any(axis=0) for at in self._used}
        return {at: self._rows_of(at, mine) for at, mine in samples.items() if mine.any()}

    def _rows_of(self, at: int, mine: NDArray[np.bool_]) -> SheetRows:
        """Return a sheet's rows for the samples that are `mine`, in the dataset's class numbers."""
        match, sheet = self._matches[at], self._matches[at].sheet
        place = self._used.index(at)
        like = self._first_owners[mine].max()
        labels = self._classes.labels(place, None if like == NOBODY else self._used.index(like))
        xyxy = to_xyxy(np.frombuffer(sheet.numbers).reshape(-1, 4), match.reading.box_format)
        if match.reading.normalized:
            inside = np.clip(xyxy, 0, 1)
            xyxy = np.where(np.abs(xyxy - inside) <= _ROUNDING, inside, xyxy)
        with np.errstate(over="ignore"):
            scores = np.frombuffer(sheet.scores).astype(np.float32)
        samples = match.samples_of_rows()
        count = len(samples)
        rows = SheetRows(
            BoxTable(samples, xyxy, labels, np.array(sheet.crowd, bool), scores),
            Extras(
                shapes=np.fromiter(sheet.shapes, object, count),
                details=self._details(place, labels),
                relative=np.full(count, match.reading.normalized),
                groups=np.full(count, match.group, np.int16),
                origins=self._add_origins(match, mine & (self._first_owners == at)),
                places=np.frombuffer(sheet.places, np.int64),
            ),
        )
        keep = (samples >= 0) & mine[samples]
        return rows if keep.all() else rows.take(keep)

    def _details(self, place: int, labels: NDArray[np.int64]) -> NDArray[np.object_]:
        """Return the rows' details, with keypoints in the order that their class has in the whole dataset."""
        sheet = self.used[place].sheet
        moves = {}
        for own_label, skeleton in sheet.skeletons.items():
            label = self._classes.number(place, own_label)
            if label is not None:
                self._skeletons[label], moves[label] = merged(self._skeletons.get(label), skeleton)
        details = np.full(len(labels), None, object)
        for row, detail in sheet.details.items():
            if detail.keypoints and (places := moves.get(labels[row])):
                detail = detail._replace(keypoints=reordered(detail.keypoints, places))
            details[row] = detail
        return details

    def _add_origins(self, match: SheetMatch, first: NDArray[np.bool_]) -> NDArray[np.int32]:
        """Note a sheet's files, as the label files of the samples that it is `first` for. Return each row's file."""
        sheet = match.sheet
        start = len(self._origins)
        origin = LabelOrigin(sheet.origin, sheet.noun, sheet.format, match.reading)
        if not sheet.origin.endswith("/"):
            self._origins.append(origin)
            self._label_files[first] = start
            return np.full(len(sheet.keys), start, np.int32)
        numbers = {key: number for number, key in enumerate(sheet.pictures, start)}
        self._origins += [LabelOrigin(picture.origin, *origin[1:]) for picture in sheet.pictures.values()]
        for key, sample in match.samples.items():
            if first[sample]:
                self._label_files[sample] = numbers[key]
        return np.fromiter(map(numbers.__getitem__, sheet.keys), np.int32, len(sheet.keys))

    def _joined(self, parts: Iterable[SheetRows]) -> ObjectRows:
        rows = ObjectRows.gather(list(parts), len(self._names))
        details = list(filter(None, rows.extras.details.tolist()))
        keypoints = max((len(each.keypoints) // _KEYPOINT_BYTES for each in details if each.keypoints), default=0)
        if keypoints:
            declared = (max(len(each.names), len(each.flip_idx)) for each in self._skeletons.values())
            keypoints = max([keypoints, *declared])
        rotated = any(each.corners for each in details)
        return replace(rows, keypoints=keypoints, rotated=rotated, difficult=any(each.difficult for each in details))

    def _regions(self) -> dict[int, list[MaskRegion]]:
        regions: dict[int, list[MaskRegion]] = defaultdict(list)
        for at, match in enumerate(self._matches):
            for key, found in match.sheet.regions.items():
                if key in match.samples and at in self._owners.labels[:, match.samples[key]]:
                    regions[match.samples[key]] += found
        return dict(regions)

    def _size_canvases(self, stated: NDArray[np.int64], *groups: ObjectRows) -> None:
        """Make each canvas of unknown size just large enough for its boxes."""
        unknown = stated[:, 0] == 0
        unknown[: len(self._layout.images)] = False
        if not unknown.any():
            return
        reach = np.zeros((len(unknown), 2))
        for rows in groups:
            corners = np.where(rows.extras.relative[:, None], _CANVAS, rows.table.xyxy[:, [3, 2]])
            np.maximum.at(reach, rows.table.sample, corners)
        sizes = np.ceil(np.where(reach > 0, reach, _CANVAS))
        stated[unknown] = np.minimum(sizes, _LARGEST_CANVAS)[unknown]


def _can_lend(match: SheetMatch) -> bool:
    return match.as_labels and match.sheet.is_certain and any(each.keypoints for each in match.sheet.details.values())
