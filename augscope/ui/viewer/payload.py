"""Panes as the plain JSON that the viewer's script draws, and the reading of a pixel under its pointer."""

from __future__ import annotations

import math
from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import area, ordered
from augscope.drawing.looks import TAG_LOOK, Window, dots_of, is_dense, strokes_of, tags_of
from augscope.drawing.raster import encoded
from augscope.drawing.scene import Keypoints, Outlines, Pane

_SIDES = {1: 1280, 2: 960}
"""The longer side of a preview, by the number of large panes. More panes, or a minor one, get `_SMALL_SIDE`."""
_SMALL_SIDE = 640
_SIDE_STEP = 160
_DETAIL_SIDE = 1600
_EXACT_PIXELS = 400_000
"""A zoomed window up to this size goes as PNG. In a larger one no single pixel can be made out."""
_PARTS, _UNSEEN = 16, 0.35
"""The parts of a pixel that lines are counted in, and the screen pixels by which a simplified one may be off."""
_NEAR = 7
"""Screen pixels within which the pointer is on a keypoint."""


@dataclass(frozen=True)
class Screen:
    """What a browser has said of itself: the longer side at which it shows each pane, and the images it `has`."""

    sides: Sequence[int] = ()
    has: Sequence[str] = ()


def panes_payload(panes: Sequence[Pane], zooms: Mapping[str, Sequence[float]], screen: Screen) -> list[dict[str, Any]]:
    """Describe each pane. `zooms` has the rectangle in view, in common coordinates, of each link that is zoomed."""
    usual = _SIDES.get(sum(not pane.minor for pane in panes), _SMALL_SIDE)
    sides = [_SIDE_STEP if pane.in_strip else _SMALL_SIDE if pane.minor else usual for pane in panes]
    if len(screen.sides) == len(panes):
        sides = [min(max(math.ceil(side / _SIDE_STEP), 1) * _SIDE_STEP, _DETAIL_SIDE) for side in screen.sides]
    described = [
        _pane(pane, side, _in_view(pane, zooms.get(pane.link))) for pane, side in zip(panes, sides, strict=True)
    ]
    for image in (image for pane in described for image in pane["images"]):
        image["id"] = str(hash(image["source"]))
        if image["id"] in screen.has:
            del image["source"]
    return described


def _in_view(pane: Pane, zoom: Sequence[float] | None) -> Window | None:
    """The whole pixels of a pane that a zoom shows; None where that is all of them, or none."""
    if zoom is None:
        return None
    frame, size = np.reshape(pane.frame or pane.bounds, (2, 2)), np.array(pane.bounds[2:])
    start, end = ((np.reshape(zoom, (2, 2)) - frame[0]) / (frame[1] - frame[0]) * size).round(6).clip(0, size)
    window = math.floor(start[0]), math.floor(start[1]), math.ceil(end[0]), math.ceil(end[1])
    return window if window[0] < window[2] and window[1] < window[3] else None


def _pane(pane: Pane, side: int, window: Window | None) -> dict[str, Any]:
    def image(window: Window, side: int, exact: bool) -> dict[str, Any]:
        return {"source": encoded(pane, window, side, exact=exact or pane.exact), "window": window}

    def pixels(window: Window) -> int:
        return (window[2] - window[0]) * (window[3] - window[1])

    # Under a zoomed window the whole image only shows while the view moves, so it can be coarse.
    images = [image(pane.bounds, _SMALL_SIDE if window else side, pixels(pane.bounds) <= _EXACT_PIXELS // 4)]
    if window:
        images.append(image(window, _DETAIL_SIDE, pixels(window) <= _EXACT_PIXELS))
    reach = max(np.subtract(window[2:], window[:2]) if window else pane.bounds[2:]) / side
    return {
        "title": pane.title,
        "size": pane.bounds[2:],
        "frame": [float(edge) for edge in pane.frame or pane.bounds],
        "stretch": pane.stretch,
        "axes": pane.axes,
        "link": pane.link,
        "minor": pane.minor,
        "strip": pane.in_strip,
        "images": images,
        "shapes": _shapes(pane, reach),
        "tags": [tag._asdict() | {"box": _rounded(tag.box)} for tag in tags_of(pane, window)],
        "tagLook": TAG_LOOK._asdict(),
    }


def _shapes(pane: Pane, reach: float) -> list[dict[str, Any]]:
    """`reach` is how many of the image's pixels one of the screen's spans."""
    layers = [layer for layer in pane.layers if not is_dense(layer)]
    shapes = [
        {
            "colour": strokes.colour,
            "look": strokes.look._asdict(),
            "boxes": _rounded(strokes.boxes),
            "lines": [_packed(line, reach) for line in strokes.lines],
            "closed": strokes.closed,
        }
        for strokes in strokes_of(pane, layers)
    ]
    return shapes + [dots._asdict() | {"points": _rounded(dots.points)} for dots in dots_of(pane, layers)]


def _packed(line: NDArray[Any], reach: float) -> list[int]:
    """A line as x, y, x, y and so on, in whole sixteenths of a pixel, without the points that would not show."""
    points = np.rint(line.clip(-1e7, 1e7) * _PARTS).astype(np.int32)
    return (cv2.approxPolyDP(points, _UNSEEN * reach * _PARTS, False) if len(line) > 8 else points).ravel().tolist()


def _rounded(coordinates: NDArray[Any]) -> list[Any]:
    return coordinates.astype(np.float64).clip(-1e7, 1e7).round(2).tolist()


def smallest_at(xyxy: NDArray[Any], x: float, y: float) -> int | None:
    """Return the row of the smallest box that holds a point, if any does."""
    boxes = ordered(xyxy)
    rows = np.flatnonzero((boxes[:, 0] <= x) & (x <= boxes[:, 2]) & (boxes[:, 1] <= y) & (y <= boxes[:, 3]))
    return int(rows[area(boxes[rows]).argmin()]) if len(rows) else None


def _values(pane: Pane, x: int, y: int) -> str:
    return ", ".join(
        f"{value:.6g}" if isinstance(value, float) else str(value) for value in pane.image[y, x, :8].tolist()
    )


def reading(pane: Pane, x: int, y: int, reach: float = 1, after: Pane | None = None) -> str:
    """Say what lies at a pixel: its true value, its mask label, a keypoint near it, and the box around it.

    `reach` is how many of the image's pixels one of the screen's spans. The value in the pane `after` is given too.
    """
    if not (0 <= x < pane.image.shape[1] and 0 <= y < pane.image.shape[0]):
        return ""
    kind = {3: "RGB", 4: "RGBA"}.get(pane.image.shape[2], "value")
    parts = [f"{kind} {_values(pane, x, y)}" + (f" → {_values(after, x, y)}" if after else "")]
    if pane.mask is not None:
        label = pane.mask[y, x].item()
        parts.append(f"mask {label}" + (f" ({pane.mask_classes[label]})" if label in pane.mask_classes else ""))
    gaps = {each: np.hypot(*(each.xy - (x + 0.5, y + 0.5)).T) for each in pane.layers if isinstance(each, Keypoints)}
    nearest = min(gaps, key=lambda each: gaps[each].min(), default=None)
    if nearest and gaps[nearest].min() <= max(1, _NEAR * reach):
        parts.append(f"keypoint: {nearest.text(int(gaps[nearest].argmin()))}")
    for layer in pane.layers[::-1]:
        if isinstance(layer, Outlines) and layer.text and layer.style != "window":
            row = smallest_at(layer.xyxy, x + 0.5, y + 0.5)
            if row is not None:
                parts.append(f"box: {layer.text(row)}")
                break
    return " · ".join(parts)
