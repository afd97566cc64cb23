"""Reading from the results of probes on real labels where their regions went, in a draw that may show several."""

from __future__ import annotations

import math
from collections.abc import Hashable, Iterator, Mapping, Sequence
from dataclasses import dataclass, replace
from functools import cached_property, reduce
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.audit.label_probes import GROUND, RAMPS, LabelProbe, MarkedRegion, RegionKey
from augscope.audit.reading import (
    FAINT,
    FloatPlane,
    PixelFlags,
    SeenRegion,
    difference,
    grown,
    peak,
    planes_of,
    thinned,
)
from augscope.interop.pipelines.returned import Returned

_MOST_PIXELS = 70_000


@dataclass(frozen=True, eq=False)
class GridResult:
    """A result on a grid of every `stride`-th pixel: its `planes`, and its `labels` in the grid's coordinates."""

    planes: FloatPlane
    labels: Returned
    stride: int
    shape: tuple[int, ...]

    @classmethod
    def of(cls, returned: Returned) -> GridResult:
        """Thin a result. Masks of another size than the image are left out."""
        shape, axes = returned.image.shape, returned.image.ndim - 1
        stride = math.ceil((math.prod(shape[:-1]) / _MOST_PIXELS) ** (1 / axes))
        mask, masks, planes = returned.mask, returned.masks, returned.mask_planes
        mask = thinned(mask, stride, axes).copy() if mask is not None and mask.shape == shape[:-1] else None
        if mask is not None and planes is not None:  # Which planes are set is as good a label as any.
            sets = [thinned(plane, stride, axes) > 0.5 for plane in planes[:62]]
            mask = sum(plane.astype(np.int64) << place for place, plane in enumerate(sets)) + 1000  # type: ignore[assignment]
        if masks is not None and masks.shape[1:] == shape[:-1]:
            masks = np.moveaxis(thinned(np.moveaxis(masks, 0, -1), stride, 2), -1, 0).copy()
        else:
            masks = None
        points = returned.keypoints
        labels = replace(
            returned,
            image=np.empty((0, 0, 0)),
            mask=mask,
            masks=masks,
            mask_planes=None,
            boxes=None if returned.boxes is None else np.nan_to_num(returned.boxes, posinf=0, neginf=0) / stride,
            corners=None if returned.corners is None else np.nan_to_num(returned.corners, posinf=0, neginf=0) / stride,
            keypoints=None if points is None else np.nan_to_num(points) / [stride, stride, 1],
        )
        return cls(planes_of(returned.image, stride), labels, stride, shape)

    def planes_like(self, other: Returned) -> FloatPlane | None:
        """Thin another run of the same draw. None where the pixels have steered it elsewhere."""
        if other.image.shape != self.shape:
            return None
        boxes = self.labels.boxes
        if boxes is not None and (other.boxes is None or not _are_close(other.boxes / self.stride, boxes)):
            return None
        return planes_of(other.image, self.stride)

    def change(self, other: Returned, changed: RegionKey | None = None) -> FloatPlane | None:
        """Return how much another run of the same draw, with a region `changed`, differs at each pixel."""
        planes = self.planes_like(other)
        if planes is None:
            return None
        if changed in RAMPS:  # A steep one would be taken for noise.
            return closed(np.nan_to_num(np.abs(planes - self.planes).max(0)))
        return closed(difference(planes, self.planes))


def _are_close(first: NDArray[Any], second: NDArray[Any]) -> bool:
    return first.shape == second.shape and np.allclose(np.nan_to_num(first, posinf=0, neginf=0), second)


def closed(change: FloatPlane) -> FloatPlane:
    """Fill the thin lines between two squares, where dark and bright are blurred into one grey in both runs."""
    if change.ndim == 2:
        return cv2.morphologyEx(change, cv2.MORPH_CLOSE, np.ones((3, 3), np.uint8))  # type: ignore[return-value]
    return change


@dataclass(frozen=True, eq=False)
class ShownProbe:
    """One of the probes in a draw. It shows alone within `flags`, and makes up `weight` of the result."""

    probe: LabelProbe
    flags: PixelFlags
    weight: float = 1.0


@dataclass(frozen=True, eq=False)
class ObjectPiece:
    """One connected piece of a region. `flags` has its pixels within `box`.

    It `is_whole` if it lies clear of the edge of its probe, or if it makes up the share of the probe that it did.
    """

    shown: ShownProbe
    region: MarkedRegion
    box: NDArray[np.int64]
    flags: PixelFlags
    is_whole: bool

    @property
    def window(self) -> tuple[slice, slice]:
        """Where `flags` lies."""
        return slice(self.box[1], self.box[3]), slice(self.box[0], self.box[2])

    def share_outside(self, covered: PixelFlags) -> float:
        """Return the share of it that is not `covered`."""
        return 1 - np.count_nonzero(covered[self.window] & self.flags) / np.count_nonzero(self.flags)


@dataclass(frozen=True, eq=False)
class LabelReading:
    """One draw. `changes` has what each region's run changed, and `strength` what changing everything does."""

    result: GridResult
    shown: Sequence[ShownProbe]
    changes: Mapping[RegionKey, FloatPlane]
    strength: FloatPlane

    @classmethod
    def of_one(
        cls, probe: LabelProbe, result: GridResult, changes: Mapping[RegionKey, FloatPlane], whole: FloatPlane
    ) -> LabelReading:
        """Read a draw that shows only one probe."""
        return cls(result, [ShownProbe(probe, whole > 2 * FAINT * peak(whole))], changes, whole)

    def seen(self, mark: RegionKey) -> SeenRegion:
        """Return where a region of any of the probes went."""
        change = self.changes[mark]
        return SeenRegion((change > 0.25 * self.strength) & self.within, (change > 0.7 * self.strength) & self.within)

    @cached_property
    def within(self) -> PixelFlags:
        """What came from a probe, and is no padding or erased part."""
        return reduce(np.logical_or, (each.flags for each in self.shown))

    @cached_property
    def is_muddled(self) -> bool:
        """Whether changing one region changed others too, as when the image is scaled by its own statistics."""
        apart = [mark for mark in self.changes if mark.kind == "class"]
        if len(apart) < 2:
            apart = [mark for mark in self.changes if mark in (GROUND, RegionKey("object"))]
        layers = sum(self.seen(mark).sure.astype(np.int8) for mark in apart)
        return bool(np.count_nonzero(np.greater(layers, 1)) > 0.05 * np.count_nonzero(self.within))

    @cached_property
    def zoom(self) -> float:
        """About how many of the grid's pixels one of the probe has become, along each axis."""
        shown = max(self.shown, key=lambda each: each.weight)
        extents = shown.probe.sample.image.shape[:-1]
        return float((np.count_nonzero(shown.flags) / math.prod(extents)) ** (1 / len(extents)))

    @cached_property
    def slack(self) -> int:
        """How far a label may be off, in the grid's pixels: one of those, and a pixel and a half of the probe."""
        return 1 + math.ceil(1.5 * self.zoom)

    @cached_property
    def bare(self) -> PixelFlags:
        """What surely lay outside all boxes."""
        if GROUND not in self.changes:
            return np.zeros_like(self.within)
        return self.seen(GROUND).sure

    @cached_property
    def edges(self) -> PixelFlags:
        """Where a label may have been cut: near the edge of the result, or of a probe in it."""
        edges = np.ones_like(self.within)
        edges[2:-2, 2:-2] = False
        for each in self.shown:
            edges |= each.flags & grown(~each.flags, 2)
        return edges | ~self.within

    def regions(self, kind: str) -> Iterator[tuple[ShownProbe, MarkedRegion, SeenRegion]]:
        """Yield each probe's regions of a kind, with where they went."""
        for mark in self.changes:
            if mark.kind == kind:
                seen = self.seen(mark)
                for each in self.shown:
                    if mark in each.probe.regions:
                        yield (
                            each,
                            each.probe.regions[mark],
                            SeenRegion(seen.trace & each.flags, seen.sure & each.flags),
                        )

    @cached_property
    def sightings(self) -> list[ObjectPiece]:
        """The pieces of objects that are large enough to be judged."""
        found = []
        for shown, region, seen in self.regions("object"):
            count, pieces, facts, _ = cv2.connectedComponentsWithStats(seen.sure.view(np.uint8))
            is_uncut = abs(seen.sure.sum() / shown.flags.sum() / max(region.flags.mean(), 1e-9) - 1) < 0.06
            for piece in sorted(range(1, count), key=lambda piece: -facts[piece, 4])[:32]:
                x, y, width, height, pixels = facts[piece].tolist()
                if pixels >= 40 and min(width, height) >= 6:
                    window = np.s_[y : y + height, x : x + width]
                    flags = pieces[window] == piece
                    is_clear = not (self.edges[window] & flags).any()
                    is_whole = is_clear or (is_uncut and len(self.shown) == 1 and count == 2)
                    found.append(ObjectPiece(shown, region, np.array([x, y, x + width, y + height]), flags, is_whole))
        return found

    def axes_of(self, shown: ShownProbe) -> NDArray[np.float64] | None:
        """Return how the probe's x, y and z grow along the result's, or None where the ramps cannot be read."""
        ramps = RAMPS[: shown.flags.ndim]
        if ramps[-1] not in self.changes or np.count_nonzero(shown.flags) < 200:
            return None
        if id(shown) not in self._axes:
            pixels = tuple(each[::3] for each in np.nonzero(shown.flags & (self.strength > 0)))
            places = np.column_stack([*reversed(pixels), np.ones(len(pixels[0]))])
            shares = np.column_stack([self.changes[ramp][pixels] / self.strength[pixels] for ramp in ramps])
            fit = np.linalg.lstsq(places, shares, rcond=None)[0]
            is_flat = ((places @ fit - shares).var(0) < 0.4 * shares.var(0)).all()
            self._axes[id(shown)] = fit[:-1] if is_flat else None
        return self._axes[id(shown)]

    @cached_property
    def _axes(self) -> dict[int, NDArray[np.float64] | None]:
        return {}

    def is_mirrored(self, shown: ShownProbe, transposed: bool = False) -> bool | None:
        """Tell whether a probe shows as in a mirror, in a result whose axes may be `transposed` by convention."""
        axes = self.axes_of(shown)
        return None if axes is None else bool(np.linalg.det(axes) < 0) != transposed

    def pose_of(self, shown: ShownProbe) -> tuple[Hashable, bool | None]:
        """Return how a volume lies apart from a flip of left and right, and whether it has that flip.

        Code may reorient volumes, so only draws that lie alike can be compared.
        """
        axes, sample = self.axes_of(shown), shown.probe.sample
        if axes is None or sample.affine is None:
            return None, None
        rightwards = axes @ (sample.affine[0, :3] * sample.image.shape[2::-1])
        axis = int(np.abs(rightwards).argmax())
        if abs(rightwards[axis]) < 0.85 * np.linalg.norm(rightwards):
            return None, None
        is_flipped = bool(rightwards[axis] < 0)
        is_mirrored = bool(np.linalg.det(axes) * np.linalg.det(sample.affine[:3, :3]) < 0)
        return (axis, is_flipped != is_mirrored), is_flipped
