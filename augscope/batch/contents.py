"""What a dataset holds. It is found before anything is written, since the form of every file depends on it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass, field

import numpy as np

from augscope.core.boxes import Boxes
from augscope.core.errors import DataError
from augscope.core.findings import Finding
from augscope.core.sample import Sample
from augscope.core.shapes import Skeleton
from augscope.formats import FileDataset
from augscope.formats.images import JPEG_SUFFIXES
from augscope.formats.images.header import Header
from augscope.formats.writing.bands import COLOUR_SUFFIXES, is_stored_as_colour
from augscope.formats.writing.images import is_colour
from augscope.formats.writing.objects import rotated
from augscope.formats.writing.yolo import Task
from augscope.recipe import Augmenter

_CONSULTED = 16
"""Samples that are decoded, to learn their masks' names and their channels."""
_WITH_ALPHA = {*COLOUR_SUFFIXES, ".gif"}
"""The files in which a fourth channel is opacity."""
_ANY_IMAGE = Header((1000, 1000), np.dtype(np.uint8))


@dataclass
class ShapeCounts:
    """How many objects there are, and how many of them have each kind of label."""

    objects: int = 0
    crowds: int = 0
    outlines: int = 0
    """Objects with polygons or a bitmap."""
    bitmaps: int = 0
    rotated: int = 0
    bare: int = 0
    """Objects with neither an outline nor a rotated box."""
    posed: int = 0
    keypoints: int = 0
    """The most keypoints that an object has room for."""

    def add(self, boxes: Boxes) -> None:
        """Count one sample's."""
        if not len(boxes):
            return
        single = ~boxes.crowd
        segments = [segment for segment in boxes.segments[single] if segment is not None]
        self.objects += int(single.sum())
        self.crowds += int(boxes.crowd.sum())
        self.outlines += len(segments)
        self.bitmaps += sum(not hasattr(segment, "rings") for segment in segments)
        self.rotated += int(rotated(boxes)[single].sum())
        self.bare += sum(segment is None for segment in boxes.segments[single & ~rotated(boxes)])
        if boxes.keypoints is not None:
            self.posed += int(boxes.keypoints[single, :, 2].any(axis=1).sum())
            self.keypoints = max(self.keypoints, boxes.keypoints.shape[1])

    @property
    def task(self) -> Task:
        """The kind of YOLO row that keeps the most of them."""
        if self.posed:
            return "pose"
        if self.rotated > self.outlines / 2:
            return "obb"
        return "segment" if self.outlines else "detect"


@dataclass
class Contents:
    """The kinds of label and of image among some samples."""

    labels: ShapeCounts = field(default_factory=ShapeCounts)
    detections: ShapeCounts = field(default_factory=ShapeCounts)
    kinds: Counter[str] = field(default_factory=Counter)
    skeletons: dict[int, Skeleton] = field(default_factory=dict)
    mask_classes: dict[int, str] = field(default_factory=dict)
    channels: int | None = None
    """How many a trainer must be told of; None for colour or grey, with or without alpha."""
    paged: bool = False
    """Whether four bands are written a page each, as their source has them, and not as colour."""
    findings: list[Finding] = field(default_factory=list)
    """What the recipe's steps cannot do as expected with these samples."""
    left_out: set[str] = field(default_factory=set)
    """The kinds of label that the recipe cannot move, and that are not counted."""

    @classmethod
    def of(cls, dataset: FileDataset, indices: Sequence[int], recipe: Augmenter, *, pictures: bool) -> Contents:
        """Look at every sample's labels and, with `pictures`, decode a few. One that fails does so in its own turn."""
        found = cls()
        findings: dict[Finding, None] = {}
        masked = next((index for index in indices if dataset.mask_files(index)), indices[0])
        for index in indices:
            with suppress(DataError):
                sample, kinds = recipe.narrowed(_labels(dataset, index, mask=pictures and index == masked))
                found.left_out.update(kinds)
                findings.update(dict.fromkeys(recipe.findings(sample)))
                found.labels.add(sample.boxes)
                found.detections.add(sample.detections)
                found.kinds[sample.kind] += 1
                found.skeletons.update(recipe.paired(sample).skeletons)
        found.findings = list(findings)
        if pictures:
            found._read_mask_classes(dataset, indices)
            found._read_channels(dataset, indices)
        return found

    def _read_mask_classes(self, dataset: FileDataset, indices: Sequence[int]) -> None:
        with_mask = [index for index in indices if dataset.mask_files(index)] or indices
        for index in with_mask[:: len(with_mask) // _CONSULTED + 1]:
            with suppress(DataError):
                mask = dataset.read_mask(index)
                self.mask_classes = named_labels(mask.classes if mask else {})
                if self.mask_classes:
                    return

    def _read_channels(self, dataset: FileDataset, indices: Sequence[int]) -> None:
        for index in indices[:_CONSULTED]:
            with suppress(DataError):
                count = dataset.preview(index, at_least=1).shape[-1]
                files = dataset.image_files(index)
                has_alpha = count == 4 and len(files) == 1 and files[0].suffix in _WITH_ALPHA
                if count == dataset.declared_channels(index) or not (count in (1, 3) or has_alpha):
                    self.channels = count
                    self.paged = count == 4 and not (len(files) == 1 and is_stored_as_colour(files[0]))
                return


def _labels(dataset: FileDataset, index: int, *, mask: bool) -> Sample:
    """A JPEG is a flat image, and its size changes no count, so it is not opened."""
    if not mask and (file := dataset.image_file(index)) and file.suffix in JPEG_SUFFIXES:
        return dataset.outline(index, _ANY_IMAGE)
    return dataset.read(index, image=False, mask=mask)


def named_labels(classes: Mapping[int, str]) -> dict[int, str]:
    """Return the names of mask labels, without those that only spell out a colour."""
    return {label: name for label, name in classes.items() if not is_colour(label, name)}
