"""What is to change in a label file, in terms that all formats share."""

from __future__ import annotations

from collections.abc import Collection, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import ArrayLike, NDArray

from augscope.formats.labels.conventions import from_xyxy
from augscope.formats.labels.label_sheet import BoxFormat

ImageId = int | str | None

PIXEL_DECIMALS, SHARE_DECIMALS = 4, 6


@dataclass(frozen=True, eq=False)
class ObjectEdit:
    """One object's change. Coordinates are pixels.

    Attributes
    ----------
    place, image_id, occurrence
        Which object it is: its place as the reader counts, and among several with that place and image, which one.
    size : (height, width)
        Its image, upright.
    before, after : (4,) arrays
        Its corners as they were read, and as they are to be. An object with no `after` is removed.
    matrix : (2, 3) array or None
        What moves its outline, its keypoints and the corners of its rotated box.
    ring_points, keypoints : int
        How many points its polygon or its rotated box has, and how many keypoints it has.
    restates_size : bool
        Whether a size that is stated beside the object is to become `size`.
    """

    place: int
    image_id: ImageId
    occurrence: int
    size: tuple[int, int]
    before: NDArray[np.float64]
    after: NDArray[np.float64] | None
    matrix: NDArray[np.float64] | None = None
    ring_points: int = 0
    keypoints: int = 0
    restates_size: bool = False

    def moved(self, points: ArrayLike) -> NDArray[np.float64]:
        """Return some of the object's points, of shape (K, 2), where they are to be."""
        points = np.asarray(points, np.float64).reshape(-1, 2)
        return points if self.matrix is None else points @ self.matrix[:, :2].T + self.matrix[:, 2]


@dataclass(frozen=True)
class FileEdits:
    """All changes to one file, whose boxes follow `box_format` and are `normalized` or in pixels.

    `sizes` has the height and width to state for some images, and `removed_images` are struck out with their objects.
    """

    objects: Sequence[ObjectEdit] = ()
    sizes: Mapping[ImageId, tuple[int, int]] = field(default_factory=dict)
    removed_images: Collection[ImageId] = ()
    box_format: BoxFormat = "xyxy"
    normalized: bool = False

    def numbers(self, xyxy: NDArray[np.float64], size: tuple[int, int]) -> list[float]:
        """Return a box's four numbers as the file writes them."""
        scaled = xyxy / (np.tile(size[::-1], 2) if self.normalized else 1)
        return from_xyxy(scaled[None], self.box_format)[0].tolist()

    def box_splices(self, edit: ObjectEdit, spans: Sequence[Span], decimal_mark: str = ".") -> Iterator[Splice]:
        """Replace those of a box's numbers, which stand at `spans`, whose value changes."""
        assert edit.after is not None
        decimals = SHARE_DECIMALS if self.normalized else PIXEL_DECIMALS
        changes = zip(spans, self.numbers(edit.before, edit.size), self.numbers(edit.after, edit.size), strict=True)
        for span, old, new in changes:
            if round(old, decimals) != round(new, decimals):
                yield Splice(*span, number_text(new, decimals).replace(".", decimal_mark))


Span = tuple[int, int]


class Splice(NamedTuple):
    """What takes the place of a stretch of text."""

    start: int
    end: int
    text: str = ""


def spliced(text: str, splices: Iterable[Splice]) -> str:
    """Return a text with some stretches replaced. They must not overlap."""
    pieces, done = [], 0
    for splice in sorted(splices):
        pieces += [text[done : splice.start], splice.text]
        done = splice.end
    return "".join([*pieces, text[done:]])


def number_text(value: float, decimals: int = PIXEL_DECIMALS) -> str:
    """Write a number with no more digits than it needs."""
    return f"{round(value, decimals) + 0.0:.{decimals}f}".rstrip("0").rstrip(".")
