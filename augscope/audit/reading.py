"""Reading from a probe's results where each of its regions went."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

PixelFlags = NDArray[np.bool_]
FloatPlane = NDArray[np.float32]

_MOST_PIXELS = 120_000
FAINT, _SOLID = 0.12, 0.7
"""Shares of a region's full contrast: from the first there is a trace of it, and from the second it is surely there."""


def stride_of(image: NDArray[Any]) -> int:
    """Return every how many pixels a result is read."""
    return math.ceil((math.prod(image.shape[:-1]) / _MOST_PIXELS) ** (1 / (image.ndim - 1)))


def thinned(array: NDArray[Any], stride: int, axes: int) -> NDArray[Any]:
    """Take every `stride`-th pixel along the first `axes` axes, or the middle one of an axis that is shorter."""
    return array[tuple(slice(min(stride, extent) // 2, None, stride) for extent in array.shape[:axes])]


def planes_of(image: NDArray[Any], stride: int) -> FloatPlane:
    """Return a thinned image as float32, channels first."""
    return np.array(np.moveaxis(thinned(image, stride, image.ndim - 1), -1, 0), np.float32, order="C")


def difference(first: FloatPlane, second: FloatPlane) -> FloatPlane:
    """Return how much two results differ at each pixel, in the channel where that is most."""
    most: FloatPlane = np.abs(first - second).max(0)
    if not np.isfinite(peak := most.max()):
        return np.nan_to_num(most, posinf=0)
    # Noise that depends on the values, as shot noise does, differs between the two runs, and is averaged out.
    steps = np.abs(most[..., ::5, 1::5] - most[..., ::5, :-1:5])
    if np.count_nonzero(steps > 0.02 * peak) > 0.2 * steps.size:
        return np.abs(_blurred(first - second, 5)).max(0)
    return most


def grain_of(image: NDArray[Any]) -> float:
    """Return the usual width of the runs of equal pixels, in the result of an image whose every pixel differs."""
    rows = image.reshape(-1, *image.shape[-2:])[::7]
    changes = np.flatnonzero((rows[:, 1:] != rows[:, :-1]).any(-1))
    return float(np.median(np.diff(changes))) if len(changes) > 0.05 * rows[..., 0].size else 1


def _blurred(planes: FloatPlane, side: int) -> FloatPlane:
    flat = (cv2.blur(plane.reshape(-1, plane.shape[-1]), (side, side)) for plane in planes)
    return np.stack(list(flat)).reshape(planes.shape)


def grown(flags: PixelFlags, reach: int) -> PixelFlags:
    """Spread what is set by `reach` pixels along every axis."""
    rows = np.ascontiguousarray(flags).view(np.uint8)
    square = np.ones((2 * reach + 1,) * 2, np.uint8)
    if flags.ndim == 2:
        return cv2.dilate(rows, square).view(np.bool_)
    flat = np.stack([cv2.dilate(plane, square) for plane in rows])
    return cv2.dilate(flat.reshape(len(flat), -1), square[:, :1]).reshape(flags.shape).view(np.bool_)


def rim(flags: NDArray[Any]) -> NDArray[Any]:
    """Return the pixels along the four edges."""
    return np.concatenate([flags.take(end, axis).ravel() for axis in (-2, -1) for end in (0, -1)])


def peak(change: FloatPlane) -> float:
    """The largest change that fills two pixels each way, so that a lone pixel or a sharpened edge does not set it."""
    rows = change.reshape(-1, change.shape[-1])
    return float(cv2.erode(rows, np.ones((2, 2), np.uint8)).max())


@dataclass(frozen=True, eq=False)
class SeenRegion:
    """Where there is any trace of a region, and where it surely is.

    A trace excuses a label, and only what is sure demands one. Blur and blending widen the gap between the two.
    """

    trace: PixelFlags
    sure: PixelFlags


@dataclass(frozen=True, eq=False)
class ProbeReading:
    """The regions of one draw, on a grid of every `stride`-th pixel.

    Attributes
    ----------
    objects : list of SeenRegion
        One for each object. Where they cannot be told apart, `named` is False and one stands for all.
    ground : SeenRegion
        Unless `ground_is_known`, it is taken to be all the rest, padding and erased parts too.
    strength : array
        How much of the objects' full contrast each pixel has.
    zoom : float
        About how many pixels of the result one of the probe's has become, or the side of its blocks if it is
        pixelated. It is at least 1.
    """

    objects: Sequence[SeenRegion]
    ground: SeenRegion
    spots: SeenRegion | None
    strength: FloatPlane
    stride: int
    zoom: float
    ground_is_known: bool
    named: bool = True

    @classmethod
    def of(
        cls,
        objects: Sequence[FloatPlane],
        spots: FloatPlane | None,
        ground: FloatPlane | None,
        stride: int,
        sizes: Sequence[int],
    ) -> ProbeReading:
        """Read the changes that each region's run made. `sizes` are the objects' pixels in the probe."""
        changes = [*objects, *([] if spots is None else [spots])]
        peaks = [peak(change) for change in changes]
        full = max(*peaks, 0 if ground is None else peak(ground), 1e-30)
        total = reduce(np.add, changes)
        rest = np.maximum(full - total, 0) if ground is None else ground
        regions = [
            SeenRegion(change > FAINT * full, (change > max(_SOLID * most, 0.35 * full)) & (change > rest))
            for change, most in zip(changes, peaks, strict=True)
        ]
        zooms = [
            (np.count_nonzero(each.sure) / size) ** (1 / rest.ndim) for each, size in zip(regions, sizes, strict=False)
        ]
        return cls(
            regions[: len(objects)],
            SeenRegion(rest > FAINT * full, rest > 0.5 * full),
            None if spots is None else regions[-1],
            total / np.float32(full),
            stride,
            max(max(zooms) * stride, 1),
            ground is not None,
        )

    @classmethod
    def of_plain(cls, planes: FloatPlane, stride: int, sizes: Sequence[int]) -> ProbeReading:
        """Read one result of a plain probe, where the objects are whatever stands out from the usual value."""
        smooth = _blurred(planes, 3)
        usual = np.median(smooth, range(1, smooth.ndim), keepdims=True)
        read = cls.of([difference(smooth, usual)], None, None, stride, [sum(sizes)])
        trace = read.objects[0].trace
        return replace(read, ground=SeenRegion(np.ones_like(trace), ~trace), ground_is_known=True, named=False)

    @property
    def pixels(self) -> int:
        """About how many pixels the result has."""
        return int(self.ground.sure.size * self.stride**self.ground.sure.ndim)

    @cached_property
    def anything(self) -> SeenRegion:
        """All the objects together, with their spots."""
        regions = [*self.objects, *([self.spots] if self.spots else [])]
        return SeenRegion(
            *(reduce(np.logical_or, (getattr(each, name) for each in regions)) for name in ("trace", "sure"))
        )

    @cached_property
    def void(self) -> PixelFlags:
        """What came from no part of the probe: padding, erased parts, and other images."""
        return ~(self.anything.trace | self.ground.trace)

    @cached_property
    def bare(self) -> PixelFlags:
        """What is surely ground, with no trace of an object."""
        return self.ground.sure & ~self.anything.trace

    @cached_property
    def is_muddled(self) -> bool:
        """Whether changing one region changed most of the image, so that nothing can be read from it."""
        both = np.count_nonzero(self.anything.trace & self.ground.sure)
        return bool(self.ground_is_known and both > 0.4 * max(int(np.count_nonzero(self.ground.sure)), 1))

    @cached_property
    def is_blended(self) -> bool:
        """Whether an object and the ground show through each other, away from the object's edge."""
        return bool(
            self.ground_is_known and self.named and not grown(~(self.anything.trace & self.ground.trace), 3).all()
        )

    @cached_property
    def slack(self) -> float:
        """How far a label may be off, in the grid's pixels: a pixel of the probe, one of the grid, and any blur."""
        sure = self.anything.sure
        edge = np.count_nonzero(grown(sure, 1)) - np.count_nonzero(sure)
        soft = np.count_nonzero(grown(sure, 6) & self.anything.trace & ~sure) / max(int(edge), 1)
        return 1 + self.zoom / self.stride + max(soft - 1, 0)
