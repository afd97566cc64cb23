"""Finds label files whose four numbers mean something else than their format says."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.checks.kinds import BOX_CONVENTION
from augscope.checks.places import first_located
from augscope.core.findings import Finding, counted
from augscope.formats import BoxTable, FileDataset
from augscope.formats.labels.conventions import fits, to_xyxy
from augscope.formats.pairing.paths import folder_of

Corners = NDArray[np.float64]
Extents = NDArray[np.int64]
"""The width and the height of each box's image."""
RowNumbers = NDArray[np.intp]

_MOST_JUDGED = 20_000
_NEARLY_ALL = 0.9
_LABEL_SLACK, _DETECTION_SLACK = 0.01, 0.2
_FEWEST_MISFITS = 3


class Misreading(NamedTuple):
    """A way in which boxes are misread, and what gives their true corners.

    A few boxes fit any reading by chance. So it is believed only among `fewest` boxes, of which the share `spoils` do
    not fit as they are.
    """

    text: str
    undo: Callable[[Corners, Extents], Corners]
    fewest: int = 1
    spoils: float = 0.15


def _size(xyxy: Corners) -> Corners:
    return xyxy[:, 2:] - xyxy[:, :2]


SHARES_AS_PIXELS = Misreading(
    "normalised coordinates (0 to 1) are read as pixels", lambda xyxy, extent: xyxy * np.tile(extent, 2)
)
PIXELS_AS_SHARES = Misreading(
    "pixels are read as normalised coordinates (0 to 1)", lambda xyxy, extent: xyxy / np.tile(extent, 2)
)
_OF_SHAPE = (
    Misreading(
        "x, y, width, height (xywh) is read as two corners (xyxy)",
        lambda xyxy, _: to_xyxy(xyxy, "xywh"),
        fewest=2,
        spoils=0.5,
    ),
    Misreading(
        "two corners (xyxy) are read as x, y, width, height (xywh)",
        lambda xyxy, _: np.hstack([xyxy[:, :2], _size(xyxy)]),
        fewest=2,
    ),
    Misreading(
        "centres (cxcywh) are read as top left corners (xywh)",
        lambda xyxy, _: xyxy - np.tile(_size(xyxy) / 2, 2),
        fewest=8,
        spoils=0.1,
    ),
    Misreading(
        "top left corners (xywh) are read as centres (cxcywh)",
        lambda xyxy, _: xyxy + np.tile(_size(xyxy) / 2, 2),
        fewest=8,
        spoils=0.1,
    ),
    Misreading("y stands before x (yxyx)", lambda xyxy, _: xyxy[:, [1, 0, 3, 2]], fewest=8),
)
MISREADINGS = (*_OF_SHAPE, SHARES_AS_PIXELS, PIXELS_AS_SHARES)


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
        where = first if len(origins) == 1 else f"{counted(len(origins), 'file')} of {folder_of(first) or '.'}/"
        what = "detections" if detections else "boxes"
        message = f"The {what} in {where} look like the wrong convention: {self.misreading.text}."
        cause = f"The file follows another convention than its format's. {BOX_CONVENTION.cause}"
        return first_located(dataset, BOX_CONVENTION(message, cause=cause), self.rows[0], detections=detections)


def find_misread(
    dataset: FileDataset, table: BoxTable, extent: Extents, rows: RowNumbers, *, detections: bool = False
) -> list[MisreadRows]:
    """Judge some rows by their label files. The files of a folder that has one for each image count as one."""
    slack = _DETECTION_SLACK if detections else _LABEL_SLACK
    origins = dataset.rows(detections=detections).extras.origins
    found = []
    for group in _groups(dataset, origins, table.sample, rows):
        for misread in _wrong_scale(table.xyxy, extent, origins, group, slack):
            found.append(misread)
            group = np.setdiff1d(group, misread.rows, assume_unique=True)
        if misread_together := _wrong_shape(table.xyxy, extent, group, slack):
            found.append(misread_together)
        else:
            found += _wrong_shape_in_parts(dataset, table, extent, origins, group, slack)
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


def _misfits(xyxy: Corners, extent: Extents, slack: float) -> NDArray[np.bool_]:
    """A box with no area fits no reading, and so speaks for none."""
    return (xyxy[:, 2:] != xyxy[:, :2]).all(axis=1) & ~fits(xyxy, extent, slack)


def _wrong_scale(
    xyxy: Corners, extent: Extents, origins: NDArray[np.int32], rows: RowNumbers, slack: float
) -> Iterator[MisreadRows]:
    """One box is enough to show this, so each file is judged by itself."""
    boxes, sides = xyxy[rows], extent[rows]
    tiny = (np.abs(boxes) <= 2).all(axis=1) & (sides > 8).all(axis=1)
    huge = (boxes[:, 2:] > 3 * sides).all(axis=1)
    if not (tiny.any() or huge.any()):
        return
    files = np.unique(origins[rows], return_inverse=True)[1]
    counts = np.bincount(files)
    has_fractions = np.bincount(files, (boxes % 1).any(axis=1)) > 0
    in_shares = (np.bincount(files, tiny) >= _NEARLY_ALL * counts) & has_fractions
    in_pixels = np.bincount(files, huge) >= _NEARLY_ALL * counts
    for misreading, chosen in ((SHARES_AS_PIXELS, in_shares[files]), (PIXELS_AS_SHARES, in_pixels[files])):
        if chosen.any():
            left = _misfits(misreading.undo(boxes[chosen], sides[chosen]), sides[chosen], slack)
            yield MisreadRows(rows[chosen], misreading, certain=bool(left.mean() <= 1 - _NEARLY_ALL))


def _wrong_shape(xyxy: Corners, extent: Extents, rows: RowNumbers, slack: float) -> MisreadRows | None:
    """Name the misreading whose undoing would mend nearly all the boxes that do not fit, if many do not."""
    judged = rows[:: len(rows) // _MOST_JUDGED + 1]
    boxes, sides = xyxy[judged], extent[judged]
    wrong = int(_misfits(boxes, sides, slack).sum())
    if not wrong or wrong < min(_FEWEST_MISFITS, len(boxes)):
        return None
    has_area = (boxes[:, 2:] != boxes[:, :2]).all(axis=1)
    left = {
        misreading: int((has_area & ~fits(misreading.undo(boxes, sides), sides, slack)).sum())
        for misreading in _OF_SHAPE
        if len(boxes) >= misreading.fewest and wrong >= misreading.spoils * len(boxes)
    }
    fitting = sorted((each for each in left if left[each] <= 0.1 * wrong), key=left.__getitem__)
    if not fitting:
        return None
    has_rival = len(fitting) > 1 and left[fitting[1]] == left[fitting[0]]
    return MisreadRows(rows, fitting[0], certain=not has_rival)


def _wrong_shape_in_parts(
    dataset: FileDataset, table: BoxTable, extent: Extents, origins: NDArray[np.int32], rows: RowNumbers, slack: float
) -> list[MisreadRows]:
    """Judge each of several files by itself or, within one file, each folder of images."""
    misfits = _misfits(table.xyxy[rows], extent[rows], slack)
    if misfits.sum() < _FEWEST_MISFITS:
        return []
    keys: NDArray[np.integer] = origins[rows]
    if (keys == keys[0]).all():
        folders: dict[str, int] = defaultdict(lambda: len(folders))
        keys = np.array([folders[folder_of(name)] for name in dataset.names])[table.sample[rows]]
    suspect = np.bincount(keys, misfits) >= _FEWEST_MISFITS
    parts = _split_by(rows[suspect[keys]], keys[suspect[keys]])
    return [misread for part in parts if (misread := _wrong_shape(table.xyxy, extent, part, slack))]
