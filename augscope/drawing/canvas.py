"""Drawing strokes, dots and tags into an array, as ``ui/web/paint.js`` draws them on the browser's canvas."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from contextlib import contextmanager
from itertools import groupby
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.drawing import palette
from augscope.drawing.looks import TAG_LOOK, Dots, NameTag, Strokes, Window

_SHIFT = 4
"""Bits of fraction in the coordinates that OpenCV draws at."""
_FAR = 2e4
"""Pixels beyond which a corner is drawn as if it lay there, or its dashes would never end."""
_BLACK = (0, 0, 0)
_FONT = cv2.FONT_HERSHEY_SIMPLEX
_FONT_SCALE = 0.038
"""OpenCV's scale for a font of one pixel."""


class ArrayCanvas:
    """An 8-bit RGB `picture` of a `window` of an image. `weight` of its pixels stand for one of the screen's."""

    def __init__(self, picture: NDArray[Any], window: Window, weight: float = 1) -> None:
        self.picture = picture
        self._origin = window[:2]
        self._scale = np.array(picture.shape[1::-1]) / np.subtract(window[2:], window[:2])
        self._weight = weight

    def strokes(self, groups: Sequence[Strokes]) -> None:
        """Dim around windows, and then draw all halos, all fills and all lines."""
        drawn = [(group, self._paths(group)) for group in groups]
        for group, paths in drawn:
            if group.look.dims and len(paths):
                self._dim_outside(paths, group.look.dims)
        for opacity, alike in groupby(drawn, lambda each: each[0].look.halo):
            if opacity:
                with self._translucent(opacity) as target:
                    for group, paths in alike:
                        self._lines(target, paths, group.closed, _BLACK, group.look.width + 2)
        for group, paths in drawn:
            if group.look.fill:
                with self._translucent(group.look.fill) as target:
                    for path in paths:
                        cv2.fillPoly(target, [_fixed(path)], palette.rgb(group.colour), shift=_SHIFT)
        for opacity, alike in groupby(drawn, lambda each: each[0].look.opacity):
            with self._translucent(opacity) as target:
                for group, paths in alike:
                    self._coloured_lines(target, group, paths)

    def dots(self, groups: Sequence[Dots]) -> None:
        """Draw circles."""
        for colour, points, radius, rim, line in groups:
            centres = _fixed(self._placed(points)).tolist()
            size = round(radius * self._weight * (1 << _SHIFT))
            for centre in centres if rim else ():
                cv2.circle(self.picture, centre, size, _BLACK, self._thickness(rim), shift=_SHIFT)
            thickness = self._thickness(line) if line else cv2.FILLED
            for centre in centres:
                cv2.circle(self.picture, centre, size, palette.rgb(colour), thickness, shift=_SHIFT)

    def tags(self, tags: Sequence[NameTag]) -> None:
        """Write each tag above its box, or else inside it, unless it would cover a more important one."""
        height, padding = round(TAG_LOOK.height * self._weight), round(TAG_LOOK.padding * self._weight)
        taken: NDArray[np.bool_] = np.zeros(self.picture.shape[:2], np.bool_)
        budget = TAG_LOOK.share * taken.size
        for tag in tags:
            text = self._shortened(tag.text)
            width = self._width(text) + 2 * padding
            (left, top), (_, bottom) = self._placed(tag.box.reshape(2, 2))
            x = max(0, min(round(left + tag.offset * self._weight), taken.shape[1] - width))
            tops = [max(0, min(round(y), len(taken) - height)) for y in (top - height, top, bottom - height)]
            y = next((y for y in tops if not taken[y : y + height, x : x + width].any()), None)
            if y is None:
                continue
            budget -= width * height
            if budget < 0:
                break
            taken[y : y + height, x : x + width] = True
            self.picture[y : y + height, x : x + width] = palette.rgb(tag.colour)
            start = x + padding, y + round(0.75 * height)
            cv2.putText(
                self.picture, text, start, _FONT, self._font[0], palette.rgb(tag.ink), self._font[1], cv2.LINE_AA
            )

    @property
    def _font(self) -> tuple[float, int]:
        """The scale and the thickness of letters."""
        return TAG_LOOK.font_size * self._weight * _FONT_SCALE, max(1, round(self._weight))

    def _width(self, text: str) -> int:
        return cv2.getTextSize(text, _FONT, *self._font)[0][0]

    def _shortened(self, text: str) -> str:
        text = text[:80].encode(errors="replace").decode()  # OpenCV crashes on a name that is not valid Unicode.
        room = TAG_LOOK.widest * self._weight
        if self._width(text) <= room:
            return text
        while text and self._width(f"{text}...") > room:
            text = text[:-1]
        return f"{text}..."

    def _placed(self, xy: NDArray[Any]) -> NDArray[np.float64]:
        return ((xy - self._origin) * self._scale).clip(-_FAR, _FAR)

    def _paths(self, group: Strokes) -> Any:
        """Return a group's shapes as points of the picture: one array if all are upright boxes, or else a list."""
        boxes = self._placed(group.boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]])
        return [*boxes, *map(self._placed, group.lines)] if group.lines else boxes

    def _thickness(self, width: float) -> int:
        """OpenCV's lines are an odd number of pixels wide: one more than an even thickness."""
        return max(1, 2 * round((width * self._weight - 1) / 2))

    def _lines(self, target: NDArray[Any], paths: Any, closed: bool, colour: tuple[int, ...], width: float) -> None:
        fixed = _fixed(paths) if isinstance(paths, np.ndarray) else [_fixed(path) for path in paths if len(path)]
        cv2.polylines(target, fixed, closed, colour, self._thickness(width), shift=_SHIFT)

    def _coloured_lines(self, target: NDArray[Any], group: Strokes, paths: Any) -> None:
        colour, look = palette.rgb(group.colour), group.look
        if not look.dash:
            self._lines(target, paths, group.closed, colour, look.width)
            return
        # OpenCV's lines have round ends, which would close the gaps.
        dash, gap = np.add(look.dash, (-look.width, look.width)) * self._weight
        for path in filter(len, paths):
            self._lines(target, _dashes(path, group.closed, dash, gap), False, colour, look.width)

    def _dim_outside(self, paths: Any, opacity: float) -> None:
        outside = np.ones(self.picture.shape[:2], np.uint8)
        cv2.fillPoly(outside, [_fixed(path) for path in paths], (0,), shift=_SHIFT)
        cv2.copyTo(cv2.convertScaleAbs(self.picture, alpha=1 - opacity), outside, self.picture)

    @contextmanager
    def _translucent(self, opacity: float) -> Iterator[NDArray[Any]]:
        """Yield what to draw on, so that it shows in the picture with that opacity."""
        target = self.picture if opacity == 1 else self.picture.copy()
        yield target
        if target is not self.picture:
            cv2.addWeighted(self.picture, 1 - opacity, target, opacity, 0, self.picture)


def _fixed(xy: NDArray[Any]) -> Any:
    """OpenCV puts whole coordinates at pixel centres."""
    return np.rint((xy - 0.5) * (1 << _SHIFT)).astype(np.int32, order="C")


def _dashes(path: NDArray[Any], closed: bool, dash: float, gap: float) -> NDArray[np.float64]:
    """Cut a line into dashes, of shape (N, 3, 2). Each has a middle point, so that it follows a corner."""
    points = np.concatenate([path, path[:1]]) if closed else path
    along = np.concatenate([[0], np.cumsum(np.hypot(*np.diff(points, axis=0).T))])
    places = np.arange(0, along[-1], dash + gap)[:, None] + (0, dash / 2, dash)
    return np.stack([np.interp(places, along, points[:, axis]) for axis in (0, 1)], -1)
