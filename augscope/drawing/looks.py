"""A pane's layers as strokes, dots and tags, with every look settled.

The browser and the still pictures both draw these, and neither has a look of its own. Places are in the image's pixels,
and widths in the screen's.
"""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import ordered
from augscope.drawing import palette
from augscope.drawing.scene import Keypoints, Layer, Lines, Outlines, Pane, Points, Style

Window = tuple[int, int, int, int]

DENSE = 400
"""Past this many, a layer's shapes are painted into the image, as plain thin lines, since the browser would be slow."""

_MOST_TAGS = 120
_MOST_NAMED_KEYPOINTS = 40


class LineLook(NamedTuple):
    """How lines are drawn.

    `dash` has the lengths of a dash and a gap. A dark `halo` of that opacity, one pixel to either side, keeps a line in
    sight on an image of its own colour. `fill` is the opacity of the inside, and `dims` that of black over the outside.
    """

    width: float
    opacity: float = 1
    dash: tuple[float, ...] = ()
    halo: float = 0
    fill: float = 0
    dims: float = 0


LOOKS: dict[Style, LineLook] = {
    "faint": LineLook(1, opacity=0.45),
    "thin": LineLook(1),
    "plain": LineLook(1.5, halo=0.55),
    "dashed": LineLook(1.5, dash=(5, 3), halo=0.55),
    "bold": LineLook(3, halo=0.55),
    "filled": LineLook(1, fill=0.4),
    "window": LineLook(2.5, halo=0.55, dims=0.5),
}


class Strokes(NamedTuple):
    """Upright boxes and lines of one colour and look."""

    colour: str
    look: LineLook
    boxes: NDArray[np.float64]
    lines: list[NDArray[np.float64]]
    closed: bool


class Dots(NamedTuple):
    """Circles over a black line that is `rim` wide. They are filled, unless they have a `line` of some width."""

    colour: str
    points: NDArray[np.float64]
    radius: float
    rim: float
    line: float = 0


class NameTag(NamedTuple):
    """Words in `ink` on a plate of `colour`. They go at the top left of `box`, `offset` to the right."""

    text: str
    box: NDArray[np.float64]
    colour: str
    ink: str
    offset: int = -1


class TagLook(NamedTuple):
    """The size of tags. Together they may hide only a `share` of the picture that they describe."""

    height: int = 15
    font_size: int = 11
    padding: int = 4
    widest: int = 170
    share: float = 0.13


TAG_LOOK = TagLook()


def is_dense(layer: Layer) -> bool:
    """Whether a layer has more than `DENSE` shapes."""
    return len(layer.xyxy if isinstance(layer, Outlines) else layer.xy) > DENSE


def strokes_of(pane: Pane, layers: Iterable[Layer]) -> Iterator[Strokes]:
    """Yield the finite boxes and lines of some layers, by colour. A ringed point also has its very pixel framed."""
    for layer in layers:
        if isinstance(layer, Outlines | Lines):
            yield from _strokes(pane, layer)
        elif isinstance(layer, Points) and layer.ringed:
            yield Strokes(layer.colour, LineLook(2, halo=1), np.hstack([layer.xy, layer.xy + 1.0]), [], True)


def _strokes(pane: Pane, layer: Outlines | Lines) -> Iterator[Strokes]:
    look = LOOKS[layer.style]
    if is_dense(layer):
        look = LineLook(3 if look.width > 2 else 1, look.opacity)
    colours = pane.colours(layer.colour, len(layer.xyxy if isinstance(layer, Outlines) else layer.xy))
    for colour in [layer.colour] if isinstance(layer.colour, str) else np.unique(colours).tolist():
        rows = np.flatnonzero(colours == colour)
        if isinstance(layer, Lines):
            lines = [layer.xy[row] for row in rows.tolist() if np.isfinite(layer.xy[row]).all()]
            yield Strokes(colour, look, np.zeros((0, 4)), lines, layer.closed)
            continue
        corners = np.zeros((0, 4, 2)) if layer.corners is None else layer.corners[rows]
        rotated = np.flatnonzero(np.isfinite(corners).all((1, 2)))
        boxes = layer.xyxy[np.delete(rows, rotated) if len(rotated) else rows]
        yield Strokes(colour, look, boxes[np.isfinite(boxes).all(1)], list(corners[rotated]), True)


def dots_of(pane: Pane, layers: Iterable[Layer]) -> Iterator[Dots]:
    """Yield the points and keypoints of some layers."""
    for layer in layers:
        if isinstance(layer, Points) and layer.ringed:
            yield Dots(layer.colour, layer.xy + 0.5, radius=9, rim=4.5, line=2)
        elif isinstance(layer, Points) and is_dense(layer):
            yield Dots(layer.colour, layer.xy + 0.5, radius=1.3, rim=0)
        elif isinstance(layer, Points):
            yield Dots(layer.colour, layer.xy + 0.5, radius=2, rim=1.6)
        elif isinstance(layer, Keypoints):
            rim, line = (3.2, 1.5) if layer.hollow else (1.6, 0)
            yield Dots(layer.colour, layer.xy, 1.5 if pane.minor else 3, rim, line)


def tags_of(pane: Pane, zoomed_to: Window | None = None) -> list[NameTag]:
    """Return the words of the boxes in view, the most important first. A zoomed view also names its keypoints."""
    window = zoomed_to or pane.bounds
    tags: list[NameTag] = []
    for layer in pane.layers[::-1]:
        if not isinstance(layer, Outlines) or not layer.tagged or layer.text is None:
            continue
        xyxy = ordered(layer.xyxy)
        seen = np.isfinite(xyxy).all(1) & (xyxy[:, :2] <= window[2:]).all(1) & (xyxy[:, 2:] >= window[:2]).all(1)
        rows = np.flatnonzero(seen)[: _MOST_TAGS - len(tags)]
        colours = pane.colours(layer.colour, len(xyxy))[rows].tolist()
        places = xyxy[rows]
        if layer.corners is not None:  # A rotated box has its words at its top corner.
            tops = layer.corners[rows, np.nan_to_num(layer.corners[rows, :, 1]).argmin(1)]
            places = np.where(np.isfinite(tops).all(1)[:, None], np.tile(tops, 2), places)
        for row, box, colour in zip(rows.tolist(), places, colours, strict=True):
            tags.append(NameTag(layer.text(row), box, colour, _ink_on(colour)))
    return tags + _keypoint_tags(pane, zoomed_to) if zoomed_to else tags


def _keypoint_tags(pane: Pane, window: Window) -> list[NameTag]:
    """The names of the keypoints in a window, once they are few enough to be read."""
    seen = [
        (layer, row)
        for layer in pane.layers
        if isinstance(layer, Keypoints)
        for row in np.flatnonzero(((layer.xy >= window[:2]) & (layer.xy <= window[2:])).all(1)).tolist()
    ]
    if len(seen) > _MOST_NAMED_KEYPOINTS:
        return []
    return [
        NameTag(layer.text(row), np.tile(layer.xy[row], 2), layer.colour, _ink_on(layer.colour), offset=6)
        for layer, row in seen
    ]


def _ink_on(colour: str) -> str:
    red, green, blue = palette.rgb(colour)
    return palette.BLACK if 0.299 * red + 0.587 * green + 0.114 * blue > 125 else palette.WHITE
