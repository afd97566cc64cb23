"""The compact index of a dataset: what is known of every sample without decoding a pixel."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass, field, replace
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes
from augscope.core.sample import Split
from augscope.core.shapes import Skeleton
from augscope.formats.labels.label_sheet import Region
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


class Origin(NamedTuple):
    """A label file, and what the places in it count."""

    file: str
    noun: str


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


_TYPES = np.int64, np.float64, np.int64, bool, np.float32, object, object, bool, np.int16, np.int32, np.int64
_WIDTH = len(BoxTable._fields)


@dataclass(frozen=True)
class Rows:
    """Labelled objects or detections. `keypoints` is the most that one has, and `rotated` whether any is."""

    table: BoxTable
    extras: Extras
    samples: int
    keypoints: int = 0
    rotated: bool = False
    grouped: bool = False

    @classmethod
    def gather(cls, parts: Sequence[tuple[BoxTable, Extras]], samples: int) -> Rows:
        """Join several files' rows and order them by sample."""
        none = [np.zeros((0, 4) if dtype is np.float64 else 0, dtype) for dtype in _TYPES]
        columns = [np.concatenate(each) for each in zip(none, *((*a, *b) for a, b in parts), strict=True)]
        return cls(BoxTable(*columns[:_WIDTH]), Extras(*columns[_WIDTH:]), samples).take(
            np.argsort(columns[0], kind="stable")
        )

    def take(self, which: NDArray[Any]) -> Rows:
        """Return some of the rows."""
        table, extras = BoxTable(*(each[which] for each in self.table)), Extras(*(each[which] for each in self.extras))
        return replace(self, table=table, extras=extras)

    def of_samples(self, indices: Sequence[int]) -> Rows:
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
        if span.start == span.stop and not (self.keypoints or self.rotated or self.grouped):
            return _NONE
        _, xyxy, labels, crowd, scores = self.table
        shapes, relative = self.extras.shapes[span].tolist(), self.extras.relative[span]
        scale = np.where(relative[:, None], size[::-1] * 2, 1) if relative.any() else np.ones((1, 4))
        segments = (
            [placed(*each, size) for each in zip(shapes, relative.tolist(), strict=True)] if any(shapes) else None
        )
        boxes = Boxes.of(xyxy[span] * scale, labels[span].copy(), scores[span].copy(), crowd[span].copy(), segments)
        if not (self.keypoints or self.rotated or self.grouped):
            return boxes
        keypoints, corners = self.points(span)
        for points in (keypoints, corners):
            if points is not None:
                points[..., :2] *= scale[:, None, :2]
        sources = self.extras.groups[span].astype(np.int64) if self.grouped else None
        # Rounding gives back the decimals that the file had before they became float32.
        return boxes.but(keypoints=None if keypoints is None else keypoints.round(4), corners=corners, sources=sources)

    def points(self, span: slice) -> tuple[NDArray[np.float64] | None, NDArray[np.float64] | None]:
        """Return some rows' keypoints and corners as their files have them, or None for what the dataset lacks."""
        details = self.extras.details[span].tolist()
        keypoints, corners = np.zeros((len(details), self.keypoints * 3)), np.full((len(details), 8), np.nan)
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
    stated: NDArray[np.int64]
    """Height and width as the labels give them, or 0."""
    ids: list[int | str | None]
    label_files: NDArray[np.int32]
    """The origin that speaks of the sample, if only to say that it has no object; else -1."""
    outlined: NDArray[np.bool_]
    """Whether that file gives objects their own masks."""
    boxes: Rows
    detections: Rows
    origins: list[Origin]
    classes: dict[int, str]
    skeletons: dict[int, Skeleton]
    regions: dict[int, list[Region]]
    detection_sources: list[str] = field(default_factory=list)
    own_numbers: dict[str, dict[int, int]] = field(default_factory=dict)
    """By label file, its numbers for the classes that have others here."""
    splits: list[Split | None] = field(default_factory=list)
    channel_files: dict[int, tuple[File, ...]] = field(default_factory=dict)
    """Where an image has a file for each channel."""
    bands: dict[str, int] = field(default_factory=dict)
    """By folder, how many channels its images are declared to have."""
    mask_names: dict[str, Names] = field(default_factory=dict)
    """By the folder of the mask."""

    def of_samples(self, indices: Sequence[int]) -> Index:
        """Return the index of some samples, given in rising order."""
        changes: dict[str, Any] = {name: getattr(self, name).of_samples(indices) for name in ("boxes", "detections")}
        for name in ("names", "images", "ids", "splits"):
            changes[name] = list(map(getattr(self, name).__getitem__, indices))
        for name in ("stated", "label_files", "outlined"):
            changes[name] = getattr(self, name)[list(indices)]
        for name in ("masks", "regions", "channel_files"):
            whole = getattr(self, name)
            changes[name] = {new: whole[old] for new, old in enumerate(indices) if old in whole}
        return replace(self, **changes)
