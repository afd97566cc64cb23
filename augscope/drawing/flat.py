"""Panes as finished images, with nothing left for the browser to draw: thumbnails, and overlays to download."""

from __future__ import annotations

from collections.abc import Sequence

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.drawing import palette
from augscope.drawing.raster import RgbImage, backdrop, data_uri, paint
from augscope.drawing.scene import Outlines, Pane

_MOST_TAGS = 150


def flattened(pane: Pane, side: int, *, tags: bool = False, enlarged: bool = False) -> RgbImage:
    """Render a pane with all its overlays, its longer side at most `side`."""
    picture = backdrop(pane, pane.bounds, side).copy()
    if pane.stretch != 1:
        size = _fitting(pane, side, side, most=max(1, 1 / pane.stretch))
        picture = cv2.resize(picture, size, interpolation=cv2.INTER_NEAREST)
    if enlarged:
        factor = max(side // max(picture.shape[:2]), 1)
        picture = cv2.resize(picture, None, fx=factor, fy=factor, interpolation=cv2.INTER_NEAREST)
    weight = max(1, round(max(picture.shape) / 700))
    scale = np.divide(picture.shape[1::-1], pane.bounds[2:])
    for layer in pane.layers:
        if isinstance(layer, Outlines) and layer.style == "window" and len(layer.xyxy):
            x1, y1, x2, y2 = (layer.xyxy[0] * np.tile(scale, 2)).round().clip(0).astype(int)
            inside = picture[y1:y2, x1:x2].copy()
            picture //= 2
            picture[y1:y2, x1:x2] = inside
        paint(picture, pane, layer, pane.bounds, weight, smooth=True)
    if tags:
        _write_tags(picture, pane, scale, weight)
    return picture


def still(pane: Pane, side: int) -> RgbImage:
    """Render a pane with its tags. A small image is enlarged towards `side` by a whole factor."""
    return flattened(pane, side, tags=True, enlarged=True)


def _fitting(pane: Pane, width: int, height: int, most: float = np.inf) -> tuple[int, int]:
    """The largest width and height with the pane's true proportions, for which a pixel is at `most` so wide."""
    rows, columns = pane.image.shape[0] * pane.stretch, pane.image.shape[1]
    scale = min(height / rows, width / columns, most)
    return max(1, round(columns * scale)), max(1, round(rows * scale))


def thumbnail(pane: Pane, width: int, height: int) -> str:
    """Return a pane as a data URI of exactly that size, centred on dark grey, for ``st.image``."""
    size = _fitting(pane, width, height)
    picture = flattened(pane, max(size))
    scale = size[0] / picture.shape[1]
    picture = cv2.resize(picture, size, interpolation=cv2.INTER_NEAREST if scale > 2 else cv2.INTER_LINEAR)
    top, left = (height - size[1]) // 2, (width - size[0]) // 2
    margins = (top, height - size[1] - top), (left, width - size[0] - left), (0, 0)
    return data_uri(np.pad(picture, margins, constant_values=32))


def _write_tags(picture: RgbImage, pane: Pane, scale: NDArray[np.float64], weight: int) -> None:
    """Write each box's words above it, unless a more important box's are there already."""
    font, size, taken = cv2.FONT_HERSHEY_SIMPLEX, 0.42 * weight, np.zeros(picture.shape[:2], np.bool_)
    for layer in pane.layers[::-1]:
        if not isinstance(layer, Outlines) or not layer.tagged or layer.text is None:
            continue
        colours = pane.colours(layer.colour, len(layer.xyxy))
        for row in np.flatnonzero(np.isfinite(layer.xyxy).all(1))[:_MOST_TAGS].tolist():
            text = layer.text(row).encode(errors="replace").decode()
            (width, height), below = cv2.getTextSize(text, font, size, weight)
            x, y = (int(np.clip(value, 0, 1e6)) for value in layer.xyxy[row, :2] * scale - (0, height + below + 2))
            plate = np.s_[y : y + height + below + 2, x : x + width + 4]
            if not taken[plate].any():
                taken[plate] = True
                picture[plate] = 20
                cv2.putText(
                    picture, text, (x + 2, y + height + 1), font, size, palette.rgb(colours[row]), weight, cv2.LINE_AA
                )


def side_by_side(panes: Sequence[Pane], side: int = 4096) -> bytes:
    """Return a PNG of the panes in a row, each at full resolution up to `side`."""
    pictures = [flattened(pane, side, tags=True) for pane in panes]
    height = max(len(picture) for picture in pictures)
    row = np.hstack([np.pad(picture, ((0, height - len(picture)), (0, 8), (0, 0))) for picture in pictures])
    return cv2.imencode(".png", row[:, :-8, ::-1])[1].tobytes()
