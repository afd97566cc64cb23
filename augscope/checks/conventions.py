"""Finds label files whose four numbers mean something else than their format says."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Iterator
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from augscope.checks.kinds import BOX_CONVENTION
from augscope.checks.misreadings import (
    MANY_BOXES,
    OF_SHAPE,
    PIXELS_AS_SHARES,
    SHARES_AS_PIXELS,
    Corners,
    Extents,
    Misreading,
)
from augscope.checks.places import first_located
from augscope.core.findings import Finding, counted
from augscope.formats import BoxTable, FileDataset
from augscope.formats.labels.conventions import fits
from augscope.formats.pairing.paths import folder_of

RowNumbers = NDArray[np.intp]

_MOST_JUDGED = 20_000
_NEARLY_ALL = 0.9
_LABEL_SLACK, _DETECTION_SLACK = 0.01, 0.2
_FEWEST_MISFITS = 3
_TINY = 2
"""Pixels from the origin, within which a box is likely to be in fractions."""


@dataclass(frozen=True, eq=False)
class MisreadRows:
    """Rows of a box table that are misread alike. It is `certain` if that reading, and no other, makes them fit."""

    rows: RowNumbers
    misreading: Misreading
    certain: bool

    def finding(self, dataset: FileDataset, *, detections: bool = False) -> Finding:
        """Report them."""
        origins = np.unique(dataset.rows(detections=detections).extras.origins[self.rows])
        first = dataset.origins[origins[0]].file
        inside = f" of {folder_of(first)}/" if folder_of(first) else ""
        where = first if len(origins) == 1 else f"{counted(len(origins), 'file')}{inside}"
        what = "detections" if detections else "boxes"
        message = f"The {what} in {where} look like the wrong convention: {self.misreading.text}."
        cause = f"The file follows another convention than its format's. {BOX_CONVENTION.cause}"
        return first_located(dataset, BOX_CONVENTION(message, cause=cause), self.rows[0], detections=detections)


def find_misread(
    dataset: FileDataset, table: BoxTable, extent: Extents, rows: RowNumbers, *, detections: bool = False
) -> list[MisreadRows]:
    """Judge some rows by their label files. The files of a folder that has one for each image count as one."""
    judge = _ConventionJudge(dataset, table, extent, detections=detections)
    groups = _groups(dataset, judge.origins, table.sample, rows)
    verdicts = [judge.verdicts(group) for group in groups]
    proven = [
        each
        for group, own in zip(groups, verdicts, strict=True)
        for each in own
        if each.certain and len(each.rows) == len(group)
    ]
    found = []
    for group, own in zip(groups, verdicts, strict=True):
        alike = None if any(each.certain for each in own) else judge.misread_alike(group, proven)
        found += [alike] if alike else own
    return found


def _groups(
    dataset: FileDataset, origins: NDArray[np.int32], samples: NDArray[np.int64], rows: RowNumbers
) -> list[RowNumbers]:
    lowest = np.full(len(dataset.origins), len(dataset))
    highest = np.full(len(dataset.origins), -1)
    np.minimum.at(lowest, origins[rows], samples[rows])
    np.maximum.at(highest, origins[rows], samples[rows])
    numbers: dict[tuple[str, str], int] = {}
    group_of_origin = np.zeros(len(dataset.origins), np.intp)
    for at in np.flatnonzero(highest >= 0).tolist():
        file = dataset.origins[at].file
        key = (file, "") if lowest[at] < highest[at] else (folder_of(file), file.rpartition(".")[2])
        group_of_origin[at] = numbers.setdefault(key, len(numbers))
    return _split_by(rows, group_of_origin[origins[rows]])


def _split_by(rows: RowNumbers, keys: NDArray[np.integer]) -> list[RowNumbers]:
    if not len(rows):
        return []
    order = np.argsort(keys, kind="stable")
    return np.split(rows[order], np.flatnonzero(np.diff(keys[order])) + 1)


class _ConventionJudge:
    """Tries each misreading on rows of a box table. `extent` has the size of each row's image."""

    def __init__(self, dataset: FileDataset, table: BoxTable, extent: Extents, *, detections: bool) -> None:
        self._dataset = dataset
        self._table = table
        self._extent = extent
        self._slack = _DETECTION_SLACK if detections else _LABEL_SLACK
        self.origins = dataset.rows(detections=detections).extras.origins

    def verdicts(self, rows: RowNumbers) -> list[MisreadRows]:
        """Judge a group of rows by itself."""
        found = list(self._wrong_scales(rows))
        for misread in found:
            rows = np.setdiff1d(rows, misread.rows, assume_unique=True)
        return found + self._wrong_shapes(rows)

    def misread_alike(self, rows: RowNumbers, proven: list[MisreadRows]) -> MisreadRows | None:
        """One script writes all splits. A small one shows its mistake in few boxes, which must not pass for slips."""
        xyxy = self._table.xyxy[rows]
        if not proven or not (self._misfits(rows, xyxy).any() or np.abs(xyxy).max() <= _TINY):
            return None
        for other in proven:
            own, others = (self._dataset.origins[self.origins[each[0]]] for each in (rows, other.rows))
            undone = other.misreading.undo(xyxy, self._extent[rows])
            fit = np.abs(undone).max() > _TINY and not self._misfits(rows, undone).any()
            if fit and own.format == others.format:
                return MisreadRows(rows, other.misreading, certain=True)
        return None

    def _wrong_scales(self, rows: RowNumbers) -> Iterator[MisreadRows]:
        """One box is enough to show these, so each file is judged by itself."""
        boxes, sides = self._table.xyxy[rows], self._extent[rows]
        tiny = (np.abs(boxes) <= _TINY).all(axis=1) & (sides > 8).all(axis=1)
        huge = (boxes[:, 2:] > 3 * sides).all(axis=1)
        if not (tiny.any() or huge.any()):
            return
        files = np.unique(self.origins[rows], return_inverse=True)[1]
        counts = np.bincount(files)
        has_fractions = np.bincount(files, (boxes % 1).any(axis=1)) > 0
        in_shares = (np.bincount(files, tiny) >= _NEARLY_ALL * counts) & has_fractions
        in_pixels = np.bincount(files, huge) >= _NEARLY_ALL * counts
        for scale, chosen in ((SHARES_AS_PIXELS, in_shares[files]), (PIXELS_AS_SHARES, in_pixels[files])):
            if not chosen.any():
                continue
            own, scaled = rows[chosen], scale.undo(boxes[chosen], sides[chosen])
            if shape := self._wrong_shape(own, scaled):
                yield MisreadRows(own, scale.then(shape.misreading), shape.certain)
            else:
                yield MisreadRows(own, scale, certain=bool(self._misfits(own, scaled).mean() <= 1 - _NEARLY_ALL))

    def _wrong_shapes(self, rows: RowNumbers) -> list[MisreadRows]:
        """Blame all the rows, unless a few of their files have nearly all the boxes that do not fit."""
        xyxy = self._table.xyxy
        misfits = self._misfits(rows, xyxy[rows])
        if not misfits.any():
            return []
        together = self._wrong_shape(rows, xyxy[rows])
        apart = [found for part in self._suspects(rows, misfits) if (found := self._wrong_shape(part, xyxy[part]))]
        if not (together and apart):
            return [together] if together else apart
        blamed = np.isin(rows, np.concatenate([each.rows for each in apart]))
        samples = self._table.sample[rows]
        are_few = 2 * len(np.unique(samples[blamed])) <= len(np.unique(samples))
        return apart if are_few and misfits[~blamed].mean() <= 0.1 * misfits[blamed].mean() else [together]

    def _misfits(self, rows: RowNumbers, xyxy: Corners) -> NDArray[np.bool_]:
        """A box with no area fits no reading, and so speaks for none."""
        return (xyxy[:, 2:] != xyxy[:, :2]).all(axis=1) & ~fits(xyxy, self._extent[rows], self._slack)

    def _suspects(self, rows: RowNumbers, misfits: NDArray[np.bool_]) -> list[RowNumbers]:
        """Return the rows of each file with several `misfits` or, within one file, of each such folder of images."""
        keys: NDArray[np.integer] = self.origins[rows]
        if (keys == keys[0]).all():
            folders: dict[str, int] = defaultdict(lambda: len(folders))
            keys = np.array([folders[folder_of(name)] for name in self._dataset.names])[self._table.sample[rows]]
        is_suspect = (np.bincount(keys, misfits) >= _FEWEST_MISFITS)[keys]
        return _split_by(rows[is_suspect], keys[is_suspect])

    def _wrong_shape(self, rows: RowNumbers, xyxy: Corners) -> MisreadRows | None:
        """Name the misreading whose undoing would mend nearly all the boxes that do not fit, if many do not."""
        spread = slice(None, None, len(rows) // _MOST_JUDGED + 1)
        boxes, sides = xyxy[spread], self._extent[rows[spread]]
        wrong = int(self._misfits(rows[spread], boxes).sum())
        if wrong < min(_FEWEST_MISFITS, len(boxes)):
            return None
        has_area = (boxes[:, 2:] != boxes[:, :2]).all(axis=1)
        own_format = self._dataset.origins[self.origins[rows[0]]].reading.box_format
        ranks = {}
        for misreading in OF_SHAPE:
            is_foreign = misreading.read_as not in (own_format, None)
            if len(boxes) < (MANY_BOXES if is_foreign else misreading.fewest) or wrong < misreading.spoils * len(boxes):
                continue
            left = np.count_nonzero(has_area & ~fits(misreading.undo(boxes, sides), sides, self._slack))
            if left <= 0.1 * wrong:
                ranks[misreading] = is_foreign, left, misreading.is_rare
        if not ranks:
            return None
        best = min(ranks, key=ranks.__getitem__)
        has_rival = list(ranks.values()).count(ranks[best]) > 1
        # Two boxes with swapped corners may well fit as corners and sizes.
        may_be_swapped = wrong < _FEWEST_MISFITS and best.read_as == "xyxy"
        return MisreadRows(rows, best, certain=not (has_rival or may_be_swapped))
