"""Building a sample from rectangles of others. Every crop and every paste comes down to this."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import augscope_ops
from augscope.boxes import Boxes, area, clip
from augscope.device import Device
from augscope.geometry.resizing import check_canvas
from augscope.geometry.visibility import cut, settled
from augscope.sample import Piece, Sample

Pair = tuple[int, int]


@dataclass(frozen=True)
class Placement:
    """A rectangle of source number `source`, and where it goes. Pairs are ``(y, x)`` or ``(height, width)``."""

    source: int
    in_anchor: Pair
    shape: Pair
    out_anchor: Pair

    @property
    def taken(self) -> NDArray[np.float64]:
        """The ``xyxy`` rectangle on the source."""
        (y, x), (height, width) = self.in_anchor, self.shape
        return np.array([x, y, x + width, y + height], np.float64)

    @property
    def shift(self) -> NDArray[np.float64]:
        """What to add to an ``xyxy`` box of the source to have it on the canvas."""
        dy, dx = self.out_anchor[0] - self.in_anchor[0], self.out_anchor[1] - self.in_anchor[1]
        return np.array([dx, dy, dx, dy], np.float64)

    @property
    def filled(self) -> NDArray[np.float64]:
        """The ``xyxy`` rectangle on the canvas."""
        return self.taken + self.shift

    def within(self, source_size: Pair, canvas_size: Pair) -> Placement:
        """Return the part that lies inside both the source and the canvas; it may be empty."""
        axes = []
        for start, extent, to, source, canvas in zip(
            self.in_anchor, self.shape, self.out_anchor, source_size, canvas_size, strict=True
        ):
            skip = max(0, -start, -to)
            length = min(extent, source - start, canvas - to) - skip
            axes.append((start + skip, length, to + skip) if length > 0 else (0, 0, 0))
        in_anchor, shape, out_anchor = zip(*axes, strict=True)
        return Placement(self.source, in_anchor, shape, out_anchor)


def window(sample: Sample, anchor: Pair, size: Pair, device: Device) -> Sample:
    """Cut a window from a tracked sample. What lies outside the picture is filled with zeros."""
    return compose([sample], size, [Placement(0, anchor, size, (0, 0)).within(sample.size, size)], device)


def compose(
    sources: Sequence[Sample], size: Pair, placements: Sequence[Placement], device: Device, dtype: str | None = None
) -> Sample:
    """Paste rectangles of tracked samples onto a black canvas, later ones over earlier ones.

    The result has the name, kind and frame count of ``sources[0]``. Boxes of which nothing is left stay in it, with a
    visible share of 0.
    """
    own = sources[0]
    check_canvas(own, size)
    frames = own.image.shape[:-3]
    used = {placement.source for placement in placements} | {0}
    channels = max(sources[at].image.shape[-1] for at in used)
    images = [_with_channels(_with_frames(source.image, frames), channels) for source in sources]
    pieces, boxes, detections = _labels(sources, placements)
    result = own.but(
        image=_paste(images, size, placements, device, dtype),
        mask=_paste_planes([source.mask for source in sources], sources, frames, size, placements, device),
        blanked=_paste_planes([source.blanked for source in sources], sources, (), size, placements, device),
        pieces=pieces,
        boxes=boxes,
        detections=detections,
    )
    if len(sources) > 1:
        result = result.but(
            classes={label: name for source in sources[::-1] for label, name in source.classes.items()},
            mask_classes={label: name for source in sources[::-1] for label, name in source.mask_classes.items()},
            ignore_label=next((source.ignore_label for source in sources if source.ignore_label is not None), None),
        )
    return settled(result)


def _labels(sources: Sequence[Sample], placements: Sequence[Placement]) -> tuple[tuple[Piece, ...], Boxes, Boxes]:
    """Move every placement's pieces, boxes and detections onto the canvas; the sample's own come first."""
    if all(placement.source for placement in placements):
        placements = [Placement(0, (0, 0), (0, 0), (0, 0)), *placements]
    pieces: list[Piece] = []
    boxes, detections = [], []
    for index, placement in sorted(enumerate(placements), key=lambda item: item[1].source != 0):
        source, shift = sources[placement.source], placement.shift
        boxes.append(source.boxes.but(whole=source.boxes.whole + shift, piece=source.boxes.piece + len(pieces)))
        found = source.detections
        detections.append(
            found.but(whole=found.whole + shift, piece=found.piece + len(pieces)) if len(found) else found
        )
        for piece in source.pieces:
            rectangles = clip(piece.rectangles, placement.taken) + shift
            for later in placements[index + 1 :]:
                rectangles = _subtract(rectangles, later.filled)
            pieces.append(Piece(piece.name, rectangles[area(rectangles) > 0]))
    found = cut(Boxes.joined(detections), tuple(pieces))
    return tuple(pieces), Boxes.joined(boxes), found[found.visible > 0] if len(found) else found


def _subtract(rectangles: NDArray[np.float64], hole: NDArray[np.float64]) -> NDArray[np.float64]:
    """Cut a hole from disjoint rectangles. Each one that it touches leaves its parts above, below, left and right."""
    touched = area(clip(rectangles, hole)) > 0
    if not touched.any():
        return rectangles
    x1, y1, x2, y2 = hole
    around = [
        [-np.inf, -np.inf, np.inf, y1],
        [-np.inf, y2, np.inf, np.inf],
        [-np.inf, y1, x1, y2],
        [x2, y1, np.inf, y2],
    ]
    parts = clip(rectangles[touched, None], around).reshape(-1, 4)
    return np.concatenate([rectangles[~touched], parts[area(parts) > 0]])


def _with_frames(image: NDArray[Any], frames: tuple[int, ...]) -> NDArray[Any]:
    """Give an HWC or FHWC array that many frames: a still is repeated, and a clip loops or is cut short."""
    if image.shape[:-3] == frames:
        return image
    if not frames:
        return image[0]
    if image.ndim == 3:
        return np.broadcast_to(image, frames + image.shape)
    return image[np.arange(frames[0]) % len(image)]


def _with_channels(image: NDArray[Any], channels: int) -> NDArray[Any]:
    """Let grey mix with colour, and opaque pictures with those that have alpha."""
    have = image.shape[-1]
    if have >= channels:
        return image
    if have == 1:
        return _with_channels(image.repeat(3 if channels == 4 else channels, -1), channels)
    if (have, channels) == (3, 4):
        opaque = np.iinfo(image.dtype).max if image.dtype.kind in "ui" else 1
        return np.concatenate([image, np.full_like(image[..., :1], opaque)], -1)
    raise ValueError(f"pictures with {have} and {channels} channels cannot be mixed")


def _paste_planes(
    planes: Sequence[NDArray[Any] | None],
    sources: Sequence[Sample],
    frames: tuple[int, ...],
    size: Pair,
    placements: Sequence[Placement],
    device: Device,
) -> NDArray[Any] | None:
    """Paste arrays that have no channel axis. A source without one gives zeros."""
    if all(plane is None for plane in planes):
        return None
    dtype = np.result_type(*(plane for plane in planes if plane is not None))
    filled = [
        _with_frames((np.zeros(source.size, dtype) if plane is None else plane)[..., None], frames)
        for plane, source in zip(planes, sources, strict=True)
    ]
    return _paste(filled, size, placements, device)[..., 0]


def _paste(
    images: Sequence[NDArray[Any]],
    size: Pair,
    placements: Sequence[Placement],
    device: Device,
    dtype: str | None = None,
) -> NDArray[Any]:
    used = sorted({placement.source for placement in placements} or {0})
    first = images[used[0]]
    if first.shape[-1] == 0:
        return np.empty((*first.shape[:-3], *size, 0), dtype or first.dtype)
    if len(placements) == 1 and placements[0].shape == size and dtype is None:
        y, x = placements[0].in_anchor
        return first[..., y : y + size[0], x : x + size[1], :]
    common = np.result_type(*(images[at] for at in used))
    # The operator makes as many outputs as it has inputs. Only the first is wanted, so the others are empty.
    others = len(used) - 1

    def pairs(name: str) -> list[NDArray[np.int64]]:
        rows = np.array([getattr(placement, name) for placement in placements], np.int64).reshape(-1, 2)
        return [rows] + [rows[:0]] * others

    return device.run(
        augscope_ops.multi_paste,
        [images[at].astype(common, copy=False) for at in used],
        in_ids=[[used.index(placement.source) for placement in placements]] + [[]] * others,
        in_anchors=pairs("in_anchor"),
        shapes=pairs("shape"),
        out_anchors=pairs("out_anchor"),
        output_size=[size] + [(0, 0)] * others,
        dtype=dtype and np.dtype(dtype),
    )[0]
