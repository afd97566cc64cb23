"""The description of a picture with its overlays. Coordinates are pixels of the pane's image, on pixel edges."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

Style = Literal["faint", "plain", "dashed", "bold", "filled", "window"]
"""How outlines are drawn. "window" is bold, and dims all that lies outside it."""

DENSE = 400
"""Past this many, a layer's boxes or points are painted into the picture, since the browser would be slow."""


@dataclass(frozen=True, eq=False)
class Outlines:
    """Boxes, the most important first.

    `colour` is one colour, or a class label for each box. `text` gives the words for box number i: they are shown
    under the pointer, and if `tagged` also beside the box, where there is room.
    """

    xyxy: NDArray[Any]
    colour: str | NDArray[np.integer[Any]]
    style: Style = "plain"
    text: Callable[[int], str] | None = None
    tagged: bool = True


@dataclass(frozen=True, eq=False)
class Points:
    """Pixels, as ``(N, 2)`` x, y. A `ringed` one stands out from a crowd."""

    xy: NDArray[Any]
    colour: str
    ringed: bool = False


@dataclass(frozen=True, eq=False)
class Lines:
    """Polylines, as ``(N, corners, 2)`` x, y."""

    xy: NDArray[Any]
    colour: str
    style: Style = "plain"


@dataclass(frozen=True, eq=False)
class Tint:
    """A plane of labels, laid over the whole image in colour.

    `code` turns any part of `plane` into uint8 codes: 0 is clear, and k is ``colours[k - 1]``. `key`, if given, stands
    for `code` and `colours`, and lets the picture be cached.
    """

    plane: NDArray[Any]
    code: Callable[[NDArray[Any]], NDArray[np.uint8]]
    colours: Sequence[str]
    opacity: float = 0.35
    edges: bool = False
    key: Hashable = None


Layer = Outlines | Points | Lines


@dataclass(frozen=True, eq=False)
class Pane:
    """One picture of a viewer.

    Attributes
    ----------
    image : (H, W, C) array
        At full resolution, in its own dtype.
    levels : (black, white) or None
        The values shown as black and white; by default they are found from the image.
    mask, mask_classes
        What the pointer reads as a pixel's label. Only `tints` show a mask.
    link, frame
        Panes of one `link` zoom together. `frame` is the ``xyxy`` that this one spans in their common coordinates.
    minor : bool
        Shown small, beside the others.
    """

    title: str
    image: NDArray[Any]
    layers: Sequence[Layer] = ()
    tints: Sequence[Tint] = ()
    levels: tuple[float, float] | None = None
    mask: NDArray[Any] | None = None
    mask_classes: Mapping[int, str] = field(default_factory=dict)
    link: str = "main"
    frame: Sequence[float] | None = None
    minor: bool = False

    @property
    def bounds(self) -> tuple[int, int, int, int]:
        """The whole image as ``xyxy``."""
        return 0, 0, self.image.shape[1], self.image.shape[0]


@dataclass(frozen=True)
class Headline:
    """A number to go with the picture."""

    label: str
    value: str
    help: str = ""


@dataclass(frozen=True, eq=False)
class Scene:
    """All that a viewer shows. Every text is plain, and is shown as it is.

    `legend` pairs colours with their meaning, `remark` explains what is selected, and `notices` warn.
    """

    panes: Sequence[Pane]
    headlines: Sequence[Headline] = ()
    notices: Sequence[str] = ()
    legend: Sequence[tuple[str, str]] = ()
    remark: str = ""
