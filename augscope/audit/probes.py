"""Probes: samples of the user's own size and classes, whose pixels tell what they belong to.

A probe is a few plain blocks on a chequered ground. It is run once as it is, and once more for each region with that
region's dark and bright exchanged. Whatever then differs in the result came from that region, whatever was done to the
colours. The squares keep the image's histogram steady, so that equalising or normalising it changes little else.
"""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property, lru_cache
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.audit.survey import SampleSurvey
from augscope.core.boxes import Boxes
from augscope.core.sample import Sample

Block = tuple[slice, ...]

GROUND, SPOTS = -1, -2
"""The regions beside the objects, which are counted from 0: the rest of the image, and the marks under keypoints."""

_DARK, _BRIGHT = np.array([0.16, 0.16, 0.16]), np.array([0.86, 0.74, 0.62])
"""Shares of the range of values. No threshold of solarising makes the two equal in every channel."""

_SQUARES = 6
_LARGEST = 0.4
_SITES = np.array([[0.25, 0.22], [0.75, 0.22], [0.5, 0.75]])
"""Where keypoints lie in their object: those of either side, and the unpaired ones."""


@dataclass(frozen=True, eq=False)
class Probe:
    """`sample` has the labels, and the real image that the probe stands for.

    Attributes
    ----------
    blocks, spots
        Where the objects are, and the marks within them.
    ground_value : int
        The mask's value outside the objects.
    pairs : list of arrays
        For each object, its paired keypoints: a row is the one on the image's left, then the one on its right.
    """

    sample: Sample
    value_range: tuple[float, float]
    blocks: Sequence[Block]
    spots: Sequence[Block] = ()
    ground_value: int = 0
    pairs: Sequence[NDArray[np.int64]] = ()

    @cached_property
    def _levels(self) -> tuple[tuple[float, ...], ...]:
        return _levels(self.value_range, self.sample.image.shape[-1])

    def painted(self, changed: int | None = None) -> Sample:
        """Return the probe, with one region's dark and bright exchanged."""
        levels = self._levels
        image = chequered(self.sample.image, self.value_range, _SQUARES, changed == GROUND).copy()
        for number, block in enumerate(self.blocks):
            _fill(image, block, levels[(number + (changed == number)) % 2])
        for block in self.spots:
            _fill(image, block, levels[changed == SPOTS])
        return self.sample.but(image=image)

    def unlabelled(self) -> Sample:
        """Return the probe with no object among its labels."""
        mask = None if self.sample.mask is None else np.full_like(self.sample.mask, self.ground_value)
        return self.painted().but(mask=mask, boxes=self.sample.boxes[:0])

    def speckled(self) -> Sample:
        """Return the probe with noise for an image, which shows whether a draw pixelates it."""
        like, (low, high) = self.sample.image, self.value_range
        noise = np.random.default_rng(0).random(like.shape, np.float32)
        return self.sample.but(image=(low + noise * (high - low)).astype(like.dtype))

    def plain(self) -> Sample:
        """Return the objects bright on a dark ground, for a pipeline that cannot be made to repeat a draw."""
        image = np.empty_like(self.sample.image)
        for block, level in (((slice(None),), 0), *((block, 1) for block in self.blocks)):
            _fill(image, block, self._levels[level])
        return self.sample.but(image=image)

    def over_image(self) -> Sample:
        """Return the objects over the real image, for a person to look at."""
        image = self.sample.image.copy()
        for block in self.blocks:
            rim = max(min(side.stop - side.start for side in block) // 12, 1)
            _fill(image, block, self._levels[0])
            _fill(image, tuple(slice(side.start + rim, side.stop - rim) for side in block), self._levels[1])
        for block in self.spots:
            _fill(image, block, self._levels[0])
        return self.sample.but(image=image)


def _fill(image: NDArray[Any], block: Block, colour: Sequence[float]) -> None:
    part = image[block]
    # A whole row at a time, as NumPy is slow along an axis of three.
    part[...] = np.tile(np.array(colour).astype(image.dtype), (part.shape[-2], 1))


def _levels(value_range: tuple[float, float], channels: int) -> tuple[tuple[float, ...], ...]:
    low, high = value_range
    return tuple(tuple(low + np.resize(shares, channels) * (high - low)) for shares in (_DARK, _BRIGHT))


def chequered(like: NDArray[Any], value_range: tuple[float, float], count: int, exchanged: bool) -> NDArray[Any]:
    """Return an image of `count` dark and bright squares each way. It is shared, and must not be written to."""
    levels = _levels(value_range, like.shape[-1])
    return _chequers(like.shape, like.dtype, levels[::-1] if exchanged else levels, count)


@lru_cache(maxsize=12)
def _chequers(shape: tuple[int, ...], dtype: Any, levels: tuple[tuple[float, ...], ...], count: int) -> NDArray[Any]:
    squares = np.indices((count,) * (len(shape) - 1)).sum(0) % 2
    return enlarged(np.array(levels).astype(dtype)[squares], shape)


def enlarged(cells: NDArray[Any], shape: Sequence[int]) -> NDArray[Any]:
    """Stretch a small image to `shape`, each pixel to a block."""
    for axis in reversed(range(len(shape) - 1)):
        cells = cells.take(np.arange(shape[axis]) * cells.shape[axis] // shape[axis], axis)
    return cells


def make_probe(
    survey: SampleSurvey, index: int, audited: frozenset[str], count: int, seed: Sequence[int], layout: int, room: float
) -> Probe:
    """Lay out up to `count` objects after one of the survey's samples, within `room` of its width and height.

    Another `layout` changes only their places.
    """
    like, rng = survey.samples[index], np.random.default_rng(seed)
    posed = "keypoints" in audited and like.kind == "image"
    blocks = _layout(survey, like, count, posed, room, np.random.default_rng([*seed, layout + 1]))
    mask, ground = None, 0
    if "mask" in survey.held:
        ignored = {each.ignore_label for each in survey.samples}
        values = [value for value in survey.mask_values if value not in ignored] or [0]
        ground = 0 if 0 in values or len(values) == 1 else values[0]
        dtype = next(each.mask.dtype for each in (like, *survey.samples) if each.mask is not None)
        mask = np.full(like.image.shape[:-1], ground, np.result_type(dtype, np.min_scalar_type(max(values))))
        others = [value for value in values if value != ground] or [1]
        # Interpolating between two labels shows only where those between them are absent.
        others = others[-1:] if rng.random() < 0.3 else others
        for block, value in zip(blocks, np.resize(rng.permutation(others), len(blocks)), strict=True):
            mask[block] = value
    boxes, spots, pairs = Boxes.of(), list[Block](), list[NDArray[np.int64]]()
    if "boxes" in survey.held and like.kind == "image":
        xyxy = np.array([[columns.start, rows.start, columns.stop, rows.stop] for rows, columns in blocks], np.float64)
        labels = np.resize(rng.permutation(list(survey.keypoint_counts) if posed else survey.classes), len(blocks))
        labels[2:3] = labels[0]  # Some mistakes show only between objects of one class.
        boxes = Boxes.of(xyxy, labels, outlines=[[box[[0, 1, 2, 1, 2, 3, 0, 3]]] for box in xyxy])
        if posed:
            keypoints, spots, pairs = _poses(survey, boxes, rng)
            boxes = boxes.but(keypoints=keypoints)
    skeletons = {label: each for sample in survey.samples for label, each in sample.skeletons.items()}
    sample = like.but(mask=mask, boxes=boxes, detections=Boxes.of(), skeletons=skeletons)
    return Probe(sample, survey.value_ranges[index], blocks, spots, int(ground), pairs)


def _layout(
    survey: SampleSurvey, like: Sample, count: int, posed: bool, room: float, rng: np.random.Generator
) -> list[Block]:
    """Place blocks apart from each other and from the edge. Their sizes are those of the dataset's own boxes."""
    extents = np.ceil(np.multiply(like.image.shape[:-1], room)).astype(int)
    margin, smallest = np.minimum(extents // 8, np.maximum(extents // 50, 2)), np.minimum(extents // 4, 16)
    placed: list[tuple[Any, Any]] = []
    # In some probes the first is small and in a corner, so that even a mild crop takes it away.
    cornered = count > 1 and not posed and rng.random() < 0.4
    for _ in range(40):
        is_cornered = cornered and not placed
        shares = rng.uniform(0.12, 0.32, len(extents)) + 0.1 * (like.kind == "volume")
        if len(survey.box_shares) and like.kind == "image":
            shares = np.nan_to_num(rng.choice(survey.box_shares)).clip(0.08, _LARGEST) * rng.uniform(0.7, 1)
        sides = np.maximum(
            np.full(2, rng.uniform(0.28, _LARGEST) * extents.min()) if posed else shares * extents / (1 + is_cornered),
            smallest,
        )
        sides = sides.astype(int).clip(1)
        # One in three lies at an edge, where crops take it away.
        places = rng.uniform(-0.15, 1.15, len(extents)).clip(0, 1)
        start = margin + ((places.round() if is_cornered else places) * (extents - sides - 2 * margin)).astype(int)
        gap = 3 * margin
        if all(((start >= end + gap) | (start + sides + gap <= begin)).any() for begin, end in placed):
            placed.append((start, start + sides))
        if len(placed) == count:
            break
    return [tuple(map(slice, begin.tolist(), end.tolist())) for begin, end in placed]


def _poses(
    survey: SampleSurvey, boxes: Boxes, rng: np.random.Generator
) -> tuple[NDArray[np.float64], list[Block], list[NDArray[np.int64]]]:
    """Put each keypoint on one of three spots. The sides of each pair are drawn, so that a wrong pairing shows."""
    keypoints, spots, pairs = np.zeros((len(boxes), survey.keypoint_slots, 3)), list[Block](), []
    turned, hidden = rng.random((2, survey.keypoint_slots)) < [[0.5], [0.15 * (rng.random() < 0.3)]]
    for points, box, label in zip(keypoints, boxes.xyxy, boxes.labels.tolist(), strict=True):
        count, mirrored = survey.keypoint_counts[label], survey.mirrored(label)
        own = [(other, at) if turned[at] else (at, other) for at, other in enumerate(mirrored) if at < other < count]
        pairs.append(np.array(own, np.int64).reshape(-1, 2))
        sites = np.full(count, 2) if own else np.arange(count) % 3
        sites[pairs[-1]] = (0, 1)
        places = np.round(box[:2] + _SITES * (box[2:] - box[:2]))
        points[:count] = np.column_stack([places[sites], np.full(count, 2)])
        points[hidden] = 0
        reach = max(round((box[2] - box[0]) * 0.07), 2)
        spots += [(slice(y - reach, y + reach), slice(x - reach, x + reach)) for x, y in places.astype(int).tolist()]
    return keypoints, spots, pairs
