"""Panes as finished images, with nothing left for the browser to draw: thumbnails, reports and downloads."""

from __future__ import annotations

import math
from collections.abc import Sequence

import cv2
import numpy as np

from augscope.drawing.canvas import ArrayCanvas
from augscope.drawing.looks import dots_of, is_dense, strokes_of, tags_of
from augscope.drawing.raster import RgbImage, backdrop, data_uri, paint_dense
from augscope.drawing.scene import Pane

_SCREEN_SIDE = 700
"""About how large a page shows a pane. A larger picture gets wider lines, so that it looks alike at that size."""
_FINENESS = 3
"""Lines are drawn with at least this many pixels for one of the screen's, and then averaged."""


def flattened(pane: Pane, side: int, *, tags: bool = False) -> RgbImage:
    """Render a pane with all its overlays, its longer side at most `side`."""
    return _rendered(pane, _fitting(pane, side, side, most=max(1, 1 / pane.stretch)), tags)


def still(pane: Pane, side: int) -> RgbImage:
    """Render a pane with its tags. A small image is enlarged towards `side` by a whole factor."""
    width, height = _fitting(pane, side, side, most=max(1, 1 / pane.stretch))
    factor = max(side // max(width, height), 1)
    return _rendered(pane, (width * factor, height * factor), tags=True)


def thumbnail(pane: Pane, width: int, height: int) -> str:
    """Return a pane as a data URI of exactly that size, centred on dark grey, for ``st.image``."""
    size = _fitting(pane, width, height)
    top, left = (height - size[1]) // 2, (width - size[0]) // 2
    margins = (top, height - size[1] - top), (left, width - size[0] - left), (0, 0)
    return data_uri(np.pad(_rendered(pane, size, tags=False), margins, constant_values=32))


def side_by_side(panes: Sequence[Pane], side: int = 4096) -> bytes:
    """Return a PNG of the panes in a row, each at full resolution up to `side`."""
    pictures = [flattened(pane, side, tags=True) for pane in panes]
    height = max(len(picture) for picture in pictures)
    row = np.hstack([np.pad(picture, ((0, height - len(picture)), (0, 8), (0, 0))) for picture in pictures])
    return cv2.imencode(".png", row[:, :-8, ::-1])[1].tobytes()


def _fitting(pane: Pane, width: int, height: int, most: float = np.inf) -> tuple[int, int]:
    """The largest width and height with the pane's true proportions, for which a pixel is at `most` so wide."""
    rows, columns = pane.image.shape[0] * pane.stretch, pane.image.shape[1]
    scale = min(height / rows, width / columns, most)
    return max(1, round(columns * scale)), max(1, round(rows * scale))


def _rendered(pane: Pane, size: tuple[int, int], tags: bool) -> RgbImage:
    """Draw what the browser does, in its order, into a picture of that width and height."""
    photo = backdrop(pane, pane.bounds, max(size))
    is_magnified = size[0] >= 2 * photo.shape[1] or size[1] >= 2 * photo.shape[0]
    picture = cv2.resize(photo, size, interpolation=cv2.INTER_NEAREST if is_magnified else cv2.INTER_LINEAR)
    weight = max(1, round(max(size) / _SCREEN_SIDE))
    paint_dense(picture, pane, pane.bounds, weight)
    if layers := [layer for layer in pane.layers if not is_dense(layer)]:
        times = math.ceil(_FINENESS / weight)
        fine = cv2.resize(picture, None, fx=times, fy=times, interpolation=cv2.INTER_NEAREST)
        canvas = ArrayCanvas(fine, pane.bounds, weight * times)
        canvas.strokes(list(strokes_of(pane, layers)))
        canvas.dots(list(dots_of(pane, layers)))
        picture = cv2.resize(fine, size, interpolation=cv2.INTER_AREA)
    if tags:
        ArrayCanvas(picture, pane.bounds, weight).tags(tags_of(pane))
    return picture
