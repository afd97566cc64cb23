"""What label files say, in one form for all formats, before it is matched with images."""

from __future__ import annotations

import math
from array import array
from collections.abc import Hashable, Iterable, Iterator, Sequence
from contextlib import contextmanager
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from augscope.core.errors import DataError
from augscope.core.findings import FindingKind
from augscope.core.limits import MAX_KEYPOINTS
from augscope.core.shapes import Skeleton
from augscope.formats.labels.kinds import BAD_ROW
from augscope.formats.labels.remarks import PREDICTED, Remark, Spot
from augscope.formats.labels.values import ROW_ERRORS, brief

BoxFormat = Literal["xyxy", "xywh", "cxcywh"]
BOX_FORMATS: tuple[BoxFormat, ...] = ("xyxy", "xywh", "cxcywh")

_SPOTS_NAMED = 3


class NotLabels(DataError):
    """A sound file that holds something other than labels."""


class Prose(DataError):
    """A text that starts with a word and has no row of labels. It is a fault only if its neighbours are labels."""


class ImageReference(NamedTuple):
    """How a label file speaks of one image."""

    origin: str
    """The label file's name."""
    name: str | None = None
    id: int | str | None = None
    size: tuple[int, int] | None = None
    own_file: bool = False
    """Whether the label file is this image's alone, and so is likely named after it."""
    subset: str | None = None
    """What the file calls the part of the dataset that the image is in."""


class Flaw(NamedTuple):
    """Something wrong with one row, with the key of its image where that is known."""

    key: Hashable
    origin: str
    message: str
    kind: FindingKind = BAD_ROW
    """A bad row is left out. The others are read as far as they can be."""


class Detail(NamedTuple):
    """What only some objects have."""

    keypoints: bytes | None = None
    """From `pack_keypoints`."""
    corners: Sequence[float] | None = None
    layer: int = 0
    """Higher layers are painted over lower ones."""
    lender: tuple[int, int] | None = None
    """The origin and the place of the keypoints, where another file than the object's gave them."""
    difficult: bool = False
    """Whether a detector that misses the object is not to be blamed."""


class MaskRegion(NamedTuple):
    """An area that is no object, and is painted as background or to be ignored."""

    shape: Any
    ignore: bool
    layer: int


@dataclass(eq=False)
class LabelSheet:
    """The objects of one label file, or of a folder's many small ones, in compact columns."""

    format: str
    origin: str
    noun: str = "line"
    """What the `places` count."""
    box_formats: tuple[BoxFormat, ...] = ("xyxy",)
    """What the four numbers may mean."""
    presumed: bool = False
    """Whether custom speaks for the first of the `box_formats`, so that it stands unless the boxes do not fit."""
    normalized: bool | None = False
    is_table: bool = False
    """Whether the user may say what the numbers mean."""
    scored: bool = False
    only_detections: bool = False
    counts_from_1: bool = False
    """Whether a model's class 0 is written as 1, as Ultralytics does for COCO's sake."""
    preference: int = 0
    """Where several sheets label one image, that with the lowest number is taken."""
    classes: dict[int, str] = field(default_factory=dict)
    skeletons: dict[int | str, Skeleton] = field(default_factory=dict)
    pictures: dict[Hashable, ImageReference] = field(default_factory=dict)
    image_labels: dict[Hashable, list[int | str]] = field(default_factory=dict)
    """The classes of whole images."""
    regions: dict[Hashable, list[MaskRegion]] = field(default_factory=dict)
    id_maps: dict[Hashable, str] = field(default_factory=dict)
    """For an image, the file in which its objects' `shapes` are colours."""
    flaws: list[Flaw] = field(default_factory=list)
    remarks: dict[Remark, tuple[int, list[Spot]]] = field(default_factory=dict)

    keys: list[Hashable] = field(default_factory=list)
    places: array[int] = field(default_factory=lambda: array("q"))
    numbers: array[float] = field(default_factory=lambda: array("d"))
    labels: list[int | str] = field(default_factory=list)
    scores: array[float] = field(default_factory=lambda: array("d"))
    crowd: list[bool] = field(default_factory=list)
    shapes: list[Any] = field(default_factory=list)
    """What `segments.placed` takes."""
    details: dict[int, Detail] = field(default_factory=dict)
    """By row."""

    def add(
        self,
        key: Hashable,
        place: int,
        box: Sequence[float],
        label: int | str,
        score: float | None = None,
        crowd: bool = False,
        shape: Any = None,
        detail: Detail | None = None,
    ) -> None:
        """Add an object of the image `key`, or raise one of `ROW_ERRORS` and add nothing."""
        if len(box) != 4 or not abs(box[0]) + abs(box[1]) + abs(box[2]) + abs(box[3]) < 1e15:
            raise ValueError(f"a box needs four finite numbers, got {brief(box)}")
        if isinstance(label, int) and abs(label) > 2**53:
            raise ValueError("its class number is too large")
        if score is None:
            self.scores.append(1.0)
        else:
            self.scores.append(score)
            self.scored = True
        if detail is not None and any(detail):
            self.details[len(self.keys)] = detail
        self.keys.append(key)
        self.places.append(place)
        self.numbers.extend(box)
        self.labels.append(label)
        self.crowd.append(crowd)
        self.shapes.append(shape)

    def add_lines(self, key: Hashable, boxes: Iterable[Sequence[float]], labels: list[int]) -> None:
        """Add plain boxes that are known to be sound, one for each line of a file. This is quicker than `add`."""
        count = len(labels)
        self.keys += [key] * count
        self.places.extend(range(1, count + 1))
        for box in boxes:
            self.numbers.extend(box)
        self.labels += labels
        self.scores.extend([1.0] * count)
        self.crowd += [False] * count
        self.shapes += [None] * count

    def add_image_labels(self, key: Hashable, labels: Iterable[int | str]) -> None:
        """Give the image `key` these classes, beside those that it has."""
        self.image_labels[key] = list(dict.fromkeys([*self.image_labels.get(key, ()), *labels]))

    @property
    def is_certain(self) -> bool:
        """Whether every score is 1: labels, whatever columns their file has."""
        return self.scores.count(1.0) == len(self.scores)

    @property
    def is_predicted(self) -> bool:
        """Whether the file says that a model made its objects."""
        return PREDICTED in self.remarks

    @property
    def only_image_labels(self) -> bool:
        """Whether it gives whole images their classes, and so does not say that they have no objects."""
        return bool(self.image_labels) and not self.keys

    def skip(self, key: Hashable, place: int | str, error: Exception, kind: FindingKind = BAD_ROW) -> None:
        """Note a row that cannot be read."""
        reason = "a value has the wrong type or is missing"
        if isinstance(error, KeyError):
            reason = f"it has no {error}"
        elif isinstance(error, ValueError):
            reason = str(error).rstrip(".")
        self.flaw(key, place, reason, kind)

    @contextmanager
    def row(self, key: Hashable, place: int | str) -> Iterator[None]:
        """Read a row, and `skip` it if that fails."""
        try:
            yield
        except ROW_ERRORS as error:
            self.skip(key, place, error)

    def flaw(self, key: Hashable, place: int | str, reason: str, kind: FindingKind) -> None:
        """Note what is wrong with a row."""
        origin, where = self._spot(key, place)
        self.flaws.append(Flaw(key, origin, f"{where}: {reason}", kind))

    def remark(self, remark: Remark, key: Hashable, place: int | str, count: int = 1) -> None:
        """Count shapes of which there is something to say."""
        if count:
            before, spots = self.remarks.get(remark, (0, []))
            if len(spots) < _SPOTS_NAMED and (spot := self._spot(key, place)) not in spots:
                spots.append(spot)
            self.remarks[remark] = before + count, spots

    def _spot(self, key: Hashable, place: int | str) -> Spot:
        origin = self.origin
        if origin.endswith("/"):  # In a folder's sheet, an image's key is its file's name, or starts with it.
            origin = str(key[0] if isinstance(key, tuple) else key)
        return Spot(origin, place if isinstance(place, str) else place_text(self.noun, place))


def place_text(noun: str, place: int) -> str:
    """Write a place in a file for people, who count from 1.

    Lines and ids are stored as they are written. Any other place is a position in a list, counted from 0. An entry
    that lacks its id is stored as the complement of its position.
    """
    if place < 0:
        return f"{noun.removesuffix(' id')} {~place + 1}"
    return f"{noun} {place}" if noun == "line" or noun.endswith(" id") else f"{noun} {place + 1}"


def pack_keypoints(values: Sequence[float]) -> bytes | None:
    """Pack ``[x, y, visibility, ...]`` as float32. A point with a value that is not finite becomes unlabelled."""
    if len(values) > 3 * MAX_KEYPOINTS:
        raise ValueError(f"it has more keypoints than the limit of {MAX_KEYPOINTS:,}")
    points = array("f", values)
    if not math.isfinite(sum(points)):
        for at in range(0, len(points), 3):
            if not math.isfinite(sum(points[at : at + 3])):
                points[at : at + 3] = array("f", [0, 0, 0])
    return points.tobytes() or None


def visibilities(values: Sequence[float]) -> list[float]:
    """Return keypoints whose third numbers are a model's confidences with COCO's visibilities in their place."""
    points = list(values)
    for at in range(0, len(points), 3):
        x, y, confidence = points[at : at + 3]
        visibility = 2 if confidence >= 0.5 else 1
        points[at + 2] = visibility if x or y else 0
    return points
