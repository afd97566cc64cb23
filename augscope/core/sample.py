"""The sample, which travels everywhere, and the lazy sequence of them."""

from __future__ import annotations

import os
from abc import abstractmethod
from collections.abc import Collection, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cached_property, lru_cache
from operator import attrgetter
from typing import Any, Literal, overload

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes, area, changed
from augscope.core.errors import DataError
from augscope.core.shapes import Skeleton

Kind = Literal["image", "clip", "volume"]
Split = Literal["train", "val", "test"]
SPLITS: tuple[Split, ...] = ("train", "val", "test")


@dataclass(frozen=True, eq=False)
class Piece:
    """What is left of one source image: its name, and disjoint ``xyxy`` rectangles of shape (R, 4).

    A piece that has been turned is made of `polygons`, and its rectangles only enclose those. `area` is how much of the
    result it makes up, which under a blend is less than either; None stands for that of the rectangles. `matrix` is
    the 3 x 3 one that took the source's x, y here; None stands for one that moves nothing. `classes` has the
    source's `Sample.class_weights`, with left and right exchanged after a mirror.
    """

    name: str
    rectangles: NDArray[np.float64]
    polygons: tuple[NDArray[np.float64], ...] = ()
    area: float | None = None
    matrix: NDArray[np.float64] | None = None
    classes: Mapping[int, float] = field(default_factory=dict)

    @property
    def filled(self) -> float:
        """How much of the result it makes up, in pixels."""
        return float(area(self.rectangles).sum()) if self.area is None else self.area


def class_weights_of(pieces: Sequence[Piece]) -> dict[int, float]:
    """Return each class of whole images with its share of the area that some pieces fill, the heaviest first."""
    if not any(piece.classes for piece in pieces):
        return {}
    total = sum(piece.filled for piece in pieces)
    if not total:
        return dict(pieces[0].classes)
    weights: dict[int, float] = {}
    for piece in pieces:
        for label, weight in piece.classes.items() if piece.filled else ():
            weights[label] = weights.get(label, 0.0) + weight * piece.filled / total
    return dict(sorted(weights.items(), key=lambda item: -item[1]))


@dataclass(frozen=True, eq=False)
class Sample:
    """An image with its labels. Nothing writes to its arrays, so samples may share them.

    Attributes
    ----------
    name : str
        The image's POSIX path within its dataset.
    image : (H, W, C) array
        RGB, RGBA or grey (C is 1), in the file's own dtype. A clip or a volume has a leading axis of frames or
        slices. C is 0 in a sample that was read for its geometry alone.
    mask : integer array like ``image[..., 0]``, or None
    boxes, detections : Boxes
        Labelled objects, and a detector's candidates. Either may be empty. They hold for every frame.
    classes : mapping
        Names of the boxes' and detections' labels, where known.
    mask_classes : mapping
        Names of the mask's labels, where known.
    ignore_label : int or None
        The mask label that is neither foreground nor background.
    pieces : tuple of Piece
        Where each source image shows, the sample's own first. Empty until a recipe has run.
    blanked : bool (H, W), or None
        The pixels that a step has blanked.
    split : "train", "val", "test" or None
    skeletons : mapping
        The layout of the keypoints of each box label, where known.
    affine : float64 (4, 4), or None
        Where a volume lies in the world, as NIfTI says it: from a voxel's (column, row, slice) to millimetres.
    detection_sources : int
        How many files of detections the dataset has, those that found nothing in this image included.
    image_labels : tuple of int
        The classes of the whole image, which `classes` names. After mixing, those of every image that shows, the
        heaviest first.
    labels_known : bool
        False where no label file mentions the image, or its file is unreadable. It is then mixed into no other.
    """

    name: str
    image: NDArray[Any]
    mask: NDArray[Any] | None = None
    boxes: Boxes = field(default_factory=Boxes.of)
    detections: Boxes = field(default_factory=Boxes.of)
    kind: Kind = "image"
    classes: Mapping[int, str] = field(default_factory=dict)
    mask_classes: Mapping[int, str] = field(default_factory=dict)
    ignore_label: int | None = None
    pieces: tuple[Piece, ...] = ()
    blanked: NDArray[np.bool_] | None = None
    split: Split | None = None
    skeletons: Mapping[int, Skeleton] = field(default_factory=dict)
    affine: NDArray[np.float64] | None = None
    detection_sources: int = 1
    image_labels: tuple[int, ...] = ()
    labels_known: bool = True

    def __post_init__(self) -> None:
        if self.image.ndim != (3 if self.kind == "image" else 4):
            axes = "(H, W, C)" if self.kind == "image" else "(F, H, W, C)"
            raise ValueError(f"image must have shape {axes}, got {self.image.shape}")
        if self.mask is not None and self.mask.shape != self.image.shape[:-1]:
            raise ValueError(f"mask must have shape {self.image.shape[:-1]}, got {self.mask.shape}")

    def __repr__(self) -> str:
        parts = [repr(self.name), f"{self.kind} {self.image.shape} of {self.image.dtype}"]
        if self.mask is not None:
            parts.append("a mask")
        parts += [f"{name}: {len(rows)}" for name in ("boxes", "detections") if len(rows := getattr(self, name))]
        return f"Sample({', '.join(parts)})"

    def but(self, **changes: Any) -> Sample:
        """Return a copy with some fields replaced."""
        copy = changed(self, changes)
        copy.__post_init__()
        return copy

    @property
    def size(self) -> tuple[int, int]:
        """Height and width."""
        return self.image.shape[-3], self.image.shape[-2]

    @property
    def bounds(self) -> NDArray[np.float64]:
        """The whole image as an ``xyxy`` box."""
        return np.array([0, 0, self.size[1], self.size[0]], np.float64)

    @property
    def spacing(self) -> tuple[float, ...]:
        """The distance between slices, rows and columns; ones where the file gave none."""
        return (1.0,) * 3 if self.affine is None else tuple(np.linalg.norm(self.affine[:3, 2::-1], axis=0).tolist())

    @property
    def weights(self) -> dict[str, float]:
        """Each source image's share of the filled area, by name: CutMix's mixing weights."""
        areas = {self.name: 0.0}
        for piece in self.pieces:
            areas[piece.name] = areas.get(piece.name, 0.0) + piece.filled
        total = sum(areas.values())
        return {name: part / total for name, part in areas.items()} if total else {self.name: 1.0}

    @property
    def class_weights(self) -> dict[int, float]:
        """Each of the `image_labels`, with the mixing weight of the images that have it."""
        weights = class_weights_of(self.pieces)
        if weights.keys() != set(self.image_labels):  # They were set after the pieces were.
            return dict.fromkeys(self.image_labels, 1.0)
        return weights

    def soft_target(self, count: int | None = None) -> NDArray[np.float32]:
        """Return the `class_weights` as a vector for `count` classes; by default, for all that `classes` names."""
        if count is None:
            count = max([*self.classes, *self.image_labels], default=-1) + 1
        target = np.zeros(count, np.float32)
        for label, weight in self.class_weights.items():
            if not 0 <= label < count:
                raise DataError(f"{self.name} has the class {label}, which is not among {count} classes counted from 0")
            target[label] = weight
        return target

    def class_name(self, label: int) -> str:
        """Return a box label's name, or else its number as text."""
        return self.classes.get(int(label), str(label))

    def frame(self, index: int) -> Sample:
        """Return one frame of a clip, or one slice of a volume, as an image."""
        if self.kind == "image":
            return self
        return self.but(image=self.image[index], mask=None if self.mask is None else self.mask[index], kind="image")


class Dataset(Sequence[Sample]):
    """A lazy, picklable sequence of samples: nothing is decoded until it is asked for."""

    @property
    @abstractmethod
    def names(self) -> Sequence[str]:
        """The samples' names, in order."""

    @abstractmethod
    def read(self, index: int, *, image: bool = True, mask: bool = True) -> Sample:
        """Return one sample.

        Without `image` no pixel is decoded, and the sample's image has its true extents but no channels.
        Without `mask`, its mask is None.
        """

    @cached_property
    def positions(self) -> Mapping[str, int]:
        """Each sample's index, by name."""
        return _positions(self.names)

    @property
    def splits(self) -> Sequence[Split | None]:
        """The samples' splits, in order."""
        return [None] * len(self)

    @property
    def unknown_labels(self) -> Collection[int]:
        """The indices of the samples whose objects are not known: no label file mentions them, or it is unreadable."""
        return frozenset()

    @cached_property
    def members(self) -> Mapping[Split | None, Sequence[int]]:
        """The indices of each split that has any sample, rising."""
        return _members(self.splits)

    @cached_property
    def partners(self) -> Mapping[Split | None, Sequence[int]]:
        """The `members` that may be mixed into other samples. Unknown objects would be taught as background."""
        if not (unknown := self.unknown_labels):
            return self.members
        return {split: [at for at in indices if at not in unknown] for split, indices in self.members.items()}

    def indices_of(self, split: str | None) -> Sequence[int]:
        """Return the indices of one split, or of all samples for None. A split that it lacks is a DataError."""
        if split is None:
            return range(len(self))
        for name, indices in self.members.items():
            if name == split:
                return indices
        known = ", ".join(name for name in SPLITS if name in self.members)
        raise DataError(
            f"The dataset has no split {split!r}: " + (f"it has {known}." if known else "it has no splits.")
        )

    def __len__(self) -> int:
        return len(self.names)

    def __iter__(self) -> Iterator[Sample]:
        return map(self.read, range(len(self)))

    @overload
    def __getitem__(self, index: int) -> Sample: ...
    @overload
    def __getitem__(self, index: slice) -> list[Sample]: ...
    def __getitem__(self, index: int | slice) -> Sample | list[Sample]:
        chosen = range(len(self))[index]
        return self.read(chosen) if isinstance(chosen, int) else [self.read(at) for at in chosen]


class SampleList(Dataset):
    """A data set over samples that a program supplies."""

    def __init__(self, samples: Sequence[Sample]) -> None:
        if isinstance(samples, str | os.PathLike):
            raise DataError(f"expected a dataset, got a path. Open it first: augscope.load_dataset({str(samples)!r})")
        if not hasattr(samples, "__len__"):
            raise DataError(f"expected a dataset or a list of samples, got {type(samples).__name__}")
        self._samples = samples

    def __len__(self) -> int:
        return len(self._samples)

    @cached_property
    def names(self) -> list[str]:
        return list(map(attrgetter("name"), self._samples))

    @cached_property
    def splits(self) -> list[Split | None]:
        return list(map(attrgetter("split"), self._samples))

    @cached_property
    def positions(self) -> Mapping[str, int]:
        return _recent_positions(tuple(self.names))

    @cached_property
    def members(self) -> Mapping[Split | None, Sequence[int]]:
        return _recent_members(tuple(self.splits))

    @cached_property
    def unknown_labels(self) -> Collection[int]:
        if all(map(attrgetter("labels_known"), self._samples)):
            return frozenset()
        return {at for at, sample in enumerate(self._samples) if not sample.labels_known}

    def read(self, index: int, *, image: bool = True, mask: bool = True) -> Sample:
        sample = self._samples[index]
        if image and mask:
            return sample
        return sample.but(image=sample.image if image else sample.image[..., :0], mask=sample.mask if mask else None)


def _positions(names: Sequence[str]) -> dict[str, int]:
    return {name: index for index, name in enumerate(names)}


def _members(splits: Sequence[Split | None]) -> dict[Split | None, list[int]]:
    found: dict[Split | None, list[int]] = {}
    for index, split in enumerate(splits):
        found.setdefault(split, []).append(index)
    return found


# A training loop hands the same list to every call of a recipe, and each call wraps it anew.
_recent_positions = lru_cache(maxsize=2)(_positions)
_recent_members = lru_cache(maxsize=2)(_members)
