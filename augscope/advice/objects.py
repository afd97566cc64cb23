"""The labelled objects: how large they are, and whether they can still be seen after some steps."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass, field

import cv2
import numpy as np
from numpy.typing import NDArray

import augscope_ops
from augscope.advice.dials import StepEntry
from augscope.advice.images import Image, ValueRange, resized
from augscope.core.boxes import area
from augscope.core.sample import Sample
from augscope.recipe import Recipe

BoxArray = NDArray[np.float64]

_SURE_SCORE = 0.3
_SMALLEST_REGION = 9
_PATCHES_OF_A_CLASS = 9
_MOST_CLASSES = 24
_LONGEST_PATCH = 160

_GRID = 12
"""Patches are compared at this size, so that noise counts for less on a large object, as it does for the eye."""

_LEAST_SHARE = 0.3
_LEAST_SIGNAL = 1 / 255


def objects_of(sample: Sample) -> tuple[BoxArray, list[str]]:
    """Return the boxes and class names of a sample's labels: its boxes, the regions of its mask, or its detections."""
    boxes, found = sample.boxes[~sample.boxes.crowd], sample.detections
    if not len(boxes) and sample.mask is not None:
        return _regions_of(sample)
    if not len(boxes) and len(found):
        boxes = found[augscope_ops.nms(found.xyxy, found.scores, score_threshold=_SURE_SCORE, labels=found.labels)]
    boxes = boxes[area(boxes.xyxy) > 0]
    return boxes.xyxy, [sample.class_name(label) for label in boxes.labels]


def _regions_of(sample: Sample) -> tuple[BoxArray, list[str]]:
    assert sample.mask is not None
    boxes, names = [], []
    for label in np.unique(sample.mask[::2, ::2]).tolist()[: 2 * _MOST_CLASSES]:
        if label in (0, sample.ignore_label):
            continue
        regions = cv2.connectedComponentsWithStats((sample.mask == label).view(np.uint8))[2][1:]
        for x, y, width, height, _ in regions[regions[:, cv2.CC_STAT_AREA] >= _SMALLEST_REGION].tolist():
            boxes.append((x, y, x + width, y + height))
            names.append(sample.mask_classes.get(label, str(label)))
    return np.reshape(boxes, (-1, 4)).astype(np.float64), names


def typical_sizes(boxes: BoxArray, names: Sequence[str], image_size: tuple[int, int]) -> dict[str, float]:
    """Return each class's median size in one image: the root of a box's area, as a share of the long side."""
    sizes, classes = np.sqrt(area(boxes)) / max(image_size), np.array(names)
    return {name: float(np.median(sizes[classes == name])) for name in dict.fromkeys(names)}


@dataclass
class ObjectPatches:
    """A few objects of each class, each with its surroundings."""

    by_class: dict[str, list[Image]] = field(default_factory=lambda: defaultdict(list))

    def add(self, image: Image, boxes: BoxArray, names: Sequence[str]) -> None:
        """Cut out one object of each class in an image, while there is room."""
        for name, box in dict(zip(names, boxes, strict=True)).items():
            if name not in self.by_class and len(self.by_class) == _MOST_CLASSES:
                continue
            # A large object is judged by its left edge.
            reach = np.clip(box[2:] - box[:2], 4, _LONGEST_PATCH / 2)
            centre = np.array([min((box[0] + box[2]) / 2, box[0] + reach[0] / 2), (box[1] + box[3]) / 2])
            (left, top), (right, bottom) = np.rint([centre - reach, centre + reach]).clip(0).astype(int)
            patch = image[top:bottom, left:right]
            if patch.size and len(self.by_class[name]) < _PATCHES_OF_A_CLASS:
                self.by_class[name].append(patch.copy())

    def vanishing(self, entries: Sequence[StepEntry], levels: ValueRange) -> str | None:
        """Name a class that could be seen, and of which the steps wipe out most objects."""
        tone = Recipe(steps=[entry for entry in entries if entry["op"] in ("color", "gamma")])
        whole = Recipe(steps=entries)
        for name, patches in self.by_class.items():
            lost = []
            for patch in patches:
                sample = Sample(name, patch)
                images = patch, tone(sample).image, whole(sample).image
                original, toned, result = (_pattern(image, levels) for image in images)
                if original.std() > 2 * _LEAST_SIGNAL:
                    lost.append(not _shows(toned, result))
            if lost and np.mean(lost) > 0.5:
                return name
        return None


def _pattern(patch: Image, levels: ValueRange) -> NDArray[np.float32]:
    values = resized(levels.shares(patch), _GRID, _GRID)
    return (values - values.mean((0, 1))).ravel()


def _shows(toned: NDArray[np.float32], result: NDArray[np.float32]) -> bool:
    """Tell whether a pattern is left: above one grey level, not smoothed away, and not drowned in noise."""
    if toned.std() < _LEAST_SIGNAL:
        return False
    kept = float(toned @ result / (toned @ toned))
    return kept >= _LEAST_SHARE and kept * toned.std() >= _LEAST_SHARE * result.std()
