"""The compact index of a dataset: what is known of every sample without decoding a pixel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes
from augscope.core.findings import Finding
from augscope.core.sample import Split
from augscope.core.shapes import Skeleton
from augscope.formats.labels.conventions import Reading
from augscope.formats.labels.label_sheet import MaskRegion
from augscope.formats.labels.names import Names
from augscope.formats.labels.segments import placed
from augscope.formats.storage.files import File


class BoxTable(NamedTuple):
    """The boxes of a whole dataset as columns, in the order of their samples and, within one, of `Sample.boxes`."""

    sample: NDArray[np.int64]
    xyxy: NDArray[np.float64]
    labels: NDArray[np.int64]
    crowd: NDArray[np.bool_]
    scores: NDArray[np.float32]


class LabelOrigin(NamedTuple):
    """A label file: what the places in it count, its format's name, and what its boxes' numbers mean."""

    file: str
    noun: str
    format: str
    reading: Reading


class Extras(NamedTuple):
    """The other columns of a `BoxTable`."""

    shapes: NDArray[np.object_]
    details: NDArray[np.object_]
    """A `Detail` or None."""
    relative: NDArray[np.bool_]
    """Whether the row runs from 0 to 1 until its image's size is known."""
    groups: NDArray[np.int16]
    """Which of the paths that the user named it came from."""
    origins: NDArray[np.int32]
    """Its file, among `Index.origins`."""
    places: NDArray[np.int64]


class SheetRows(NamedTuple):
    """Some objects of one sheet, with all their columns."""

    table: BoxTable
    extras: Extras

    def take(self, which: NDArray[Any]) -> SheetRows:
        """Return some of the rows."""
        table = BoxTable._make(column[which] for column in self.table)
        return SheetRows(table, Extras._make(column[which] for column in self.extras))


_NO_ROWS = SheetRows(
    BoxTable(
        np.zeros(0, np.int64), np.zeros((0, 4)), np.zeros(0, np.int64), np.zeros(0, bool), np.zeros(0, np.float32)
    ),
    Extras._make(np.zeros(0, dtype) for dtype in (object, object, bool, np.int16, np.int32, np.int64)),
)


@dataclass(frozen=True)
class ObjectRows:
    """Labelled objects or detections, of `samples` samples.

    `keypoints` is the most that one has. The flags tell whether any is rotated or marked as difficult, and whether they
    come from several models.
    """

    table: BoxTable
    extras: Extras
    samples: int
    keypoints: int = 0
    rotated: bool = False
    grouped: bool = False
    difficult: bool = False

    @classmethod
    def gather(cls, parts: Sequence[SheetRows], samples: int) -> ObjectRows:
        """Join several sheets' rows and order them by sample."""
        tables, extras = zip(_NO_ROWS, *parts, strict=True)
        joined = cls(
            BoxTable._make(map(np.concatenate, zip(*tables, strict=True))),
            Extras._make(map(np.concatenate, zip(*extras, strict=True))),
            samples,
        )
        return joined.take(np.argsort(joined.table.sample, kind="stable"))

    def take(self, which: NDArray[Any]) -> ObjectRows:
        """Return some of the rows."""
        table, extras = SheetRows(self.table, self.extras).take(which)
        return replace(self, table=table, extras=extras)

    def of_samples(self, indices: Sequence[int]) -> ObjectRows:
        """Return the rows of some samples, which are counted anew."""
        rows = self.take(np.isin(self.table.sample, indices))
        table = rows.table._replace(sample=np.searchsorted(indices, rows.table.sample).astype(np.int64))
        return replace(rows, table=table, samples=len(indices))

    @cached_property
    def starts(self) -> NDArray[np.intp]:
        """Where each sample's rows start, and where the last one's end."""
        return np.searchsorted(self.table.sample, np.arange(self.samples + 1))

    def span(self, index: int) -> slice:
        """Return where a sample's rows are."""
        return slice(self.starts[index], self.starts[index + 1])

    def of(self, index: int, size: tuple[int, int]) -> Boxes:
        """Return one sample's rows, in pixels."""
        span = self.span(index)
        is_plain = not (self.keypoints or self.rotated or self.grouped or self.difficult)
        if is_plain and span.start == span.stop:
            return _NONE
        _, xyxy, labels, crowd, scores = self.table
        relative = self.extras.relative[span]
        scale = np.where(relative[:, None], size[::-1] * 2, 1) if relative.any() else np.ones((1, 4))
        shapes = self.extras.shapes[span].tolist()
        segments = None
        if any(shapes):
            segments = [placed(*each, size) for each in zip(shapes, relative.tolist(), strict=True)]
        boxes = Boxes.of(xyxy[span] * scale, labels[span].copy(), scores[span].copy(), crowd[span].copy(), segments)
        return boxes if is_plain else boxes.but(**self._further_columns(span, scale[:, None, :2]))

    def _further_columns(self, span: slice, scale: NDArray[Any]) -> dict[str, NDArray[Any]]:
        columns = {}
        keypoints, corners = self.points(span)
        if keypoints is not None:
            keypoints[..., :2] *= scale
            # Rounding gives back the decimals that the file had before they became float32.
            columns["keypoints"] = keypoints.round(4)
        if corners is not None:
            columns["corners"] = corners * scale
        if self.grouped:
            columns["sources"] = self.extras.groups[span].astype(np.int64)
        if self.difficult:
            columns["difficult"] = np.array([bool(each and each.difficult) for each in self.extras.details[span]], bool)
        return columns

    def points(self, span: slice) -> tuple[NDArray[np.float64] | None, NDArray[np.float64] | None]:
        """Return some rows' keypoints and corners as their files have them, or None for what the dataset lacks."""
        details = self.extras.details[span].tolist()
        keypoints = np.zeros((len(details), self.keypoints * 3))
        corners = np.full((len(details), 8), np.nan)
        for row, detail in enumerate(details):
            if detail and detail.keypoints:
                keypoints[row, : len(detail.keypoints) // 4] = np.frombuffer(detail.keypoints, np.float32)
            if detail and detail.corners:
                corners[row] = detail.corners
        return (
            keypoints.reshape(-1, self.keypoints, 3) if self.keypoints else None,
            corners.reshape(-1, 4, 2) if self.rotated else None,
        )


_NONE = Boxes.of()


@dataclass
class Index:
    """A dataset's samples, a list entry or an array row each."""

    names: list[str]
    images: list[File | None]
    """None where labels are shown on a blank canvas."""
    masks: dict[int, tuple[File, ...]]
    channel_files: dict[int, tuple[File, ...]]
    """Where an image has a file for each channel."""
    slice_files: dict[int, tuple[File, ...]]
    """Where a volume has a file for each slice."""
    stated: NDArray[np.int64]
    """Height and width as the labels give them, or 0."""
    ids: list[int | str | None]
    splits: list[Split | None]
    label_files: NDArray[np.int32]
    """The origin that speaks of the sample, if only to say that it has no object; else -1."""
    unread: NDArray[np.bool_]
    """Whether it has no label file, and one that may be meant for it could not be read."""
    outlined: NDArray[np.bool_]
    """Whether its label file gives objects their own masks."""
    boxes: ObjectRows
    detections: ObjectRows
    image_labels: dict[int, tuple[int, ...]]
    """The classes of the whole image, for the samples of which that is said."""
    origins: list[LabelOrigin]
    classes: dict[int, str]
    skeletons: dict[int, Skeleton]
    regions: dict[int, list[MaskRegion]]
    detection_sources: list[str]
    own_numbers: dict[str, dict[int, int]]
    """By label file, its numbers for the classes that have others here."""
    bands: dict[str, int]
    """By folder, how many channels its images are declared to have."""
    mask_names: dict[str, Names]
    """By the folder of the mask."""
    split_lists: list[str] = field(default_factory=list)
    """The files that list the images of a split."""

    def labels_in_use(self) -> list[int]:
        """Return the classes that any object, detection or whole image has, in order."""
        of_boxes = np.union1d(self.boxes.table.labels, self.detections.table.labels).tolist()
        return sorted(set(of_boxes).union(*set(self.image_labels.values())))

    def of_samples(self, indices: Sequence[int]) -> Index:
        """Return the index of some samples, given in rising order."""
        changes: dict[str, Any] = {name: getattr(self, name).of_samples(indices) for name in ("boxes", "detections")}
        for name in ("names", "images", "ids", "splits"):
            changes[name] = list(map(getattr(self, name).__getitem__, indices))
        for name in ("stated", "label_files", "unread", "outlined"):
            changes[name] = getattr(self, name)[list(indices)]
        for name in ("masks", "regions", "channel_files", "slice_files", "image_labels"):
            whole = getattr(self, name)
            changes[name] = {new: whole[old] for new, old in enumerate(indices) if old in whole}
        return replace(self, **changes)


class IndexedTree(NamedTuple):
    """All that reading a tree of files gives."""

    index: Index  # type: ignore[assignment]
    summary: dict[str, str]
    findings: list[Finding]
