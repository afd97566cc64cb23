"""Probes that are painted where a sample's own labels lie, so that those labels can stay as they are.

They are read as all probes are: one run for each region, with that region's dark and bright exchanged. Regions may
overlap, and objects of one class that lie apart share a run.
"""

from __future__ import annotations

from collections.abc import Collection, Mapping
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.audit.probes import chequered
from augscope.audit.reading import PixelFlags, grown
from augscope.audit.survey import values_in
from augscope.core.boxes import Boxes, area, clip
from augscope.core.sample import Sample
from augscope.core.sides import class_swaps
from augscope.interop.pipelines.object_masks import ObjectBitmap, object_plane

SLOTS = 4
"""Runs for a sample's objects, and runs for the classes of its mask."""

_SQUARES = 10
_LEAST_SIDE = 0.03
"""Of an object that is painted, as a share of the image's."""


class RegionKey(NamedTuple):
    """Names a region in all probes: its kind, and which of that kind it is."""

    kind: str
    number: int = 0


WHOLE, GROUND = RegionKey("whole"), RegionKey("ground")
"""All of the image, and what lies outside all its boxes."""

RAMPS = (RegionKey("ramp", 0), RegionKey("ramp", 1), RegionKey("ramp", 2))
"""All of the image, more and more along x, y or z. Together they tell whether a draw is a mirror."""

SPOTS = (RegionKey("spots", 0), RegionKey("spots", 1))
"""Where the keypoints lie: those of one side, those of the other, and the unpaired ones in both."""


@dataclass(frozen=True, eq=False)
class MarkedRegion:
    """Some objects, a class of the mask, or the like. `label` is its class, where that cannot be mistaken."""

    flags: PixelFlags
    label: int | None = None
    count: int = 1


@dataclass(frozen=True, eq=False)
class LabelProbe:
    """`sample` has the labels and the real image. `regions` has those for the kinds of label that are `audited`."""

    sample: Sample
    value_range: tuple[float, float]
    audited: Collection[str]
    regions: dict[RegionKey, MarkedRegion] = field(default_factory=dict)

    def __post_init__(self) -> None:
        if self.sample.kind == "image" and not {"boxes", "masks", "corners"}.isdisjoint(self.audited):
            self.regions.update(_object_regions(self.objects, self.sample.size, self.object_swaps))
        if "mask" in self.audited and self.sample.mask is not None:
            self.regions.update(_class_regions(self.sample, self.mask_swaps))
        if "keypoints" in self.audited and self.sample.kind == "image" and self.sample.boxes.keypoints is not None:
            self.regions.update(_spot_regions(self.sample))

    @cached_property
    def objects(self) -> Boxes:
        """The sample's objects. Where it has only a mask, each label of that is one, of no known class."""
        mask = self.sample.mask
        if len(self.sample.boxes) or mask is None or mask.ndim != 2:
            return self.sample.boxes
        shapes = [ObjectBitmap.of(mask == value) for value in values_in(mask)[:64] if value]
        return Boxes.of([each.xyxy for each in shapes], np.full(len(shapes), -1), segments=shapes)

    @cached_property
    def object_swaps(self) -> Mapping[int, int]:
        """The class that each sided class of objects becomes in a mirror."""
        return class_swaps(self.sample.classes)

    @cached_property
    def mask_swaps(self) -> Mapping[int, int]:
        """The same for the mask."""
        return class_swaps(self.sample.mask_classes)

    @cached_property
    def paints_all_classes(self) -> bool:
        """Whether each pixel of the mask lies in a region."""
        classes = [each.flags for mark, each in self.regions.items() if mark.kind == "class"]
        return bool(np.logical_or.reduce(classes).all())

    @property
    def marks(self) -> list[RegionKey]:
        """The regions that need a run."""
        swaps = {"object": self.object_swaps, "class": self.mask_swaps}
        is_sided = any(each.label in swaps.get(mark.kind, ()) for mark, each in self.regions.items())
        is_sided |= SPOTS[0] in self.regions and any(each.can_mirror for each in self.sample.skeletons.values())
        ramps = RAMPS[: self.sample.image.ndim - 1] if is_sided else ()
        return [*self.regions, *ramps]

    def painted(self, changed: RegionKey | None = None) -> Sample:
        """Return the probe, with one region's dark and bright exchanged."""
        image, opposite = (chequered(self.sample.image, self.value_range, _SQUARES, flip) for flip in (False, True))
        if changed == WHOLE:
            image = opposite
        elif changed in RAMPS:
            extent = image.shape[-2 - changed.number]
            ramp = np.linspace(0, 1, extent, dtype=np.float32).reshape(-1, *[1] * (1 + changed.number))
            image = (image * (1 - ramp) + opposite * ramp).astype(image.dtype)
        elif changed in self.regions:
            image = np.where(self.regions[changed].flags[..., None], opposite, image)
        return self.sample.but(image=image)


def _object_regions(boxes: Boxes, size: tuple[int, int], swaps: Mapping[int, int]) -> dict[RegionKey, MarkedRegion]:
    """Give the slots to the largest object, and then to the last ones, which a limit on their number drops first."""
    xyxy = clip(boxes.xyxy, [0, 0, *size[::-1]])
    ground = np.ones(size, np.bool_)
    for x1, y1, x2, y2 in np.round(xyxy).astype(int).tolist():
        ground[max(y1 - 1, 0) : y2 + 1, max(x1 - 1, 0) : x2 + 1] = False
    is_large = (xyxy[:, 2:] - xyxy[:, :2]).min(1) >= max(_LEAST_SIDE * min(size), 6)
    rows = np.flatnonzero(is_large & ~boxes.crowd)[::-1].tolist()
    largest = max(rows, key=lambda row: area(xyxy[row]), default=None)
    rows.sort(key=lambda row: (row != largest, int(boxes.labels[row]) not in swaps))
    gap = max(size) / 40
    slots: list[tuple[int | None, list[int]]] = []
    for row in rows[:64]:
        overlaps = area(clip(xyxy, xyxy[row])) / np.maximum(area(xyxy), area(xyxy[row]))
        is_plain = boxes.labels[row] >= 0 and not ((overlaps > 0.4) & (boxes.labels != boxes.labels[row])).any()
        label = int(boxes.labels[row]) if is_plain else None
        is_near = area(clip(xyxy, xyxy[row] + [-gap, -gap, gap, gap])) > 0
        free = next((own for other, own in slots if other == label and not is_near[own].any()), None)
        if free is not None:
            free.append(row)
        elif len(slots) < SLOTS:
            slots.append((label, [row]))
    regions = {GROUND: MarkedRegion(ground)}
    for number, (label, own) in enumerate(slots):
        flags = np.logical_or.reduce([object_plane(boxes, row, size) for row in own])
        regions[RegionKey("object", number)] = MarkedRegion(flags & ~ground, label, len(own))
    return regions


def _class_regions(sample: Sample, swaps: Mapping[int, int]) -> dict[RegionKey, MarkedRegion]:
    """Give the slots to a pair of sided classes, and then to the largest."""
    assert sample.mask is not None
    mask, is_certain = sample.mask, _painted_one_way(sample)
    sizes = {value: np.count_nonzero(mask == value) for value in values_in(mask)[:256] if value != sample.ignore_label}
    values = sorted(sizes, key=sizes.__getitem__, reverse=True)
    sided = [value for value in values if value in swaps][:2]
    values = [*sided, *(value for value in values if value not in sided)][:SLOTS]
    return {
        RegionKey("class", at): MarkedRegion((mask == value) & is_certain, value) for at, value in enumerate(values)
    }


def _painted_one_way(sample: Sample) -> PixelFlags | bool:
    """Where outlines overlap or mark a crowd, code that paints a mask from them may rightly paint another class."""
    boxes = sample.boxes
    if sample.kind != "image" or not any(boxes.segments):
        return True
    layers: NDArray[Any] = np.zeros(sample.size, np.int32)
    for row in range(min(len(boxes), 256)):
        layers += object_plane(boxes, row, sample.size) * (2 if boxes.crowd[row] else 1)
    return ~grown(layers > 1, 1)


def keypoint_sides(sample: Sample, label: int, count: int) -> NDArray[np.int64]:
    """Return 0 for each keypoint that is the first of a pair, 1 for the second, and -1 for one that has no pair."""
    mirrored = sample.skeletons[label].mirrored if label in sample.skeletons else ()
    others = np.array(mirrored if len(mirrored) == count else range(count), np.int64)
    return np.where(others == np.arange(count), -1, others < np.arange(count))


def _spot_regions(sample: Sample) -> dict[RegionKey, MarkedRegion]:
    assert sample.boxes.keypoints is not None
    flags = np.zeros((2, *sample.size), np.bool_)
    reach = max(round(0.015 * max(sample.size)), 3)
    for points, label in zip(sample.boxes.keypoints, sample.boxes.labels.tolist(), strict=True):
        for (x, y, seen), side in zip(
            np.round(points).astype(int), keypoint_sides(sample, label, len(points)), strict=True
        ):
            if seen > 0 and min(x, y) >= 0:
                planes = slice(None) if side < 0 else side
                flags[planes, max(y - reach, 0) : y + reach, max(x - reach, 0) : x + reach] = True
    return {mark: MarkedRegion(plane) for mark, plane in zip(SPOTS, flags, strict=True)}
