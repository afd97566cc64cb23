"""The compact index of a set: what is known of every sample without decoding a pixel."""

from __future__ import annotations

from dataclasses import dataclass, field
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.boxes import Boxes
from augscope.formats.labels.names import Names
from augscope.formats.labels.segments import Polygons
from augscope.formats.storage.files import File


class BoxTable(NamedTuple):
    """The boxes of a whole set as columns, in the order of their samples and, within one, of `Sample.boxes`."""

    sample: NDArray[np.int64]
    xyxy: NDArray[np.float64]
    labels: NDArray[np.int64]
    crowd: NDArray[np.bool_]
    scores: NDArray[np.float32]


@dataclass(frozen=True)
class Rows:
    """Labelled boxes or detections. Those of `relative` samples run from 0 to 1 until their image's size is known."""

    table: BoxTable
    shapes: NDArray[np.object_]
    starts: NDArray[np.intp]
    relative: NDArray[np.bool_]

    @classmethod
    def gather(cls, parts: list[tuple[BoxTable, NDArray[np.object_]]], relative: NDArray[np.bool_]) -> Rows:
        """Join several files' rows and order them by sample."""
        none = Boxes.of()
        parts = parts or [(BoxTable(none.rows, none.xyxy, none.labels, none.crowd, none.scores), none.segments)]
        columns = [
            np.concatenate(column) for column in zip(*((*table, shapes) for table, shapes in parts), strict=True)
        ]
        order = np.argsort(columns[0], kind="stable")
        *table, shapes = (column[order] for column in columns)
        return cls(BoxTable(*table), shapes, np.searchsorted(table[0], np.arange(len(relative) + 1)), relative)

    def of(self, index: int, size: tuple[int, int]) -> Boxes:
        """Return one sample's rows, in pixels."""
        span, relative = slice(self.starts[index], self.starts[index + 1]), bool(self.relative[index])
        if span.start == span.stop:
            return _NONE
        segments: list[Any] | None = self.shapes[span].tolist()
        if segments and any(segments):
            segments = [Polygons(each, size, relative) if isinstance(each, bytes) else each for each in segments]
        else:
            segments = None
        _, xyxy, labels, crowd, scores = self.table
        corners = xyxy[span] * (size[::-1] * 2) if relative else xyxy[span].copy()
        return Boxes.of(corners, labels[span].copy(), scores[span].copy(), crowd[span].copy(), segments)


_NONE = Boxes.of()


@dataclass
class Index:
    """A set's samples, a list entry or an array row each."""

    names: list[str]
    images: list[File | None]
    """None where labels are shown on a blank canvas."""
    masks: dict[int, tuple[File, ...]]
    stated: NDArray[np.int64]
    """Height and width as the labels give them, or 0."""
    ids: list[int | str | None]
    labelled: NDArray[np.bool_]
    """Whether some label file speaks of the sample, if only to say that it has no object."""
    outlined: NDArray[np.bool_]
    """Whether that file gives objects their own masks."""
    boxes: Rows
    detections: Rows
    classes: dict[int, str]
    mask_names: dict[str, Names] = field(default_factory=dict)
    """By the folder of the mask."""
