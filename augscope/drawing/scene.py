"""The description of an image with its overlays. Coordinates are pixels of the pane's image, on pixel edges."""

from __future__ import annotations

from collections.abc import Callable, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from typing import Any, Literal

import numpy as np
from numpy.typing import NDArray

from augscope.drawing import palette
from augscope.drawing.colouring import Colouring, slots_of

Style = Literal["faint", "thin", "plain", "dashed", "bold", "filled", "window"]
"""How outlines are drawn; `looks` has the details. "window" dims all that lies outside it."""

_CLASSES = np.array(palette.CLASSES)


@dataclass(frozen=True, eq=False)
class Outlines:
    """Boxes, the most important first.

    `colour` is one colour, or a class label for each box. `text` gives the words for box number i: they are shown
    under the pointer, and if `tagged` also beside the box, where there is room. A box whose `corners` are finite
    is drawn by those, as a rotated one.
    """

    xyxy: NDArray[Any]
    colour: str | NDArray[np.integer[Any]]
    style: Style = "plain"
    text: Callable[[int], str] | None = None
    tagged: bool = True
    corners: NDArray[Any] | None = None


@dataclass(frozen=True, eq=False)
class Points:
    """Pixels, as ``(N, 2)`` x, y. A `ringed` one stands out from a crowd."""

    xy: NDArray[Any]
    colour: str
    ringed: bool = False


@dataclass(frozen=True, eq=False)
class Keypoints:
    """Keypoints of one look, as ``(N, 2)`` x, y. `meaning` is for the legend, and `text` names point number i."""

    xy: NDArray[Any]
    colour: str
    hollow: bool
    meaning: str
    text: Callable[[int], str]


@dataclass(frozen=True, eq=False)
class Lines:
    """Polylines, or if `closed` polygons, each as ``(K, 2)`` x, y. `colour` is one colour, or a label for each."""

    xy: Sequence[NDArray[Any]] | NDArray[Any]
    colour: str | NDArray[np.integer[Any]]
    style: Style = "plain"
    closed: bool = False


@dataclass(frozen=True, eq=False)
class Tint:
    """A plane of labels, laid over the whole image in colour.

    `code` turns any part of `plane` into uint8 codes: 0 is clear, and k is ``colours[k - 1]``. `key`, if given, stands
    for `code` and `colours`, and lets the image be cached.
    """

    plane: NDArray[Any]
    code: Callable[[NDArray[Any]], NDArray[np.uint8]]
    colours: Sequence[str]
    opacity: float = 0.35
    edges: bool = False
    key: Hashable = None


@dataclass(frozen=True, eq=False)
class ClassTint:
    """A mask, each label in its class's colour and the `ignored` one in grey. 0 and the `hidden` labels are clear."""

    plane: NDArray[Any]
    opacity: float
    edges: bool = False
    ignored: int | None = None
    hidden: frozenset[int] = frozenset()

    def coloured(self, colouring: Colouring) -> Tint:
        """Return the tint in an image's colours."""
        moved = colouring.mask_slots

        def codes_of(labels: NDArray[Any]) -> NDArray[np.uint8]:
            codes = np.where(labels == self.ignored, len(palette.CLASSES), slots_of(labels, moved)) + 1
            return np.where(np.isin(labels, [0, *self.hidden]), 0, codes).astype(np.uint8)

        def code(labels: NDArray[Any]) -> NDArray[np.uint8]:
            if labels.dtype.itemsize == 1 and labels.size > 256:  # a table is far quicker than a division a pixel
                return codes_of(np.arange(256, dtype=np.uint8).view(labels.dtype)).take(labels.view(np.uint8))
            return codes_of(labels)

        key = "classes", self.ignored, self.hidden, moved
        return Tint(self.plane, code, (*palette.CLASSES, palette.GREY), self.opacity, self.edges, key)


Layer = Outlines | Points | Keypoints | Lines


@dataclass(frozen=True, eq=False)
class Pane:
    """One image of a viewer.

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
    minor, in_strip : bool
        Shown small: beside the others, or if also `in_strip`, in one row under them.
    colouring : Colouring
        The colours of what is drawn by class.
    stretch : float
        A pixel's height over its width.
    axes : (str, str)
        What the directions across and down are called. They differ between the views of a volume.
    exact : bool
        Never sent as a JPEG, whose own flaws would be taken for the image's.
    """

    title: str
    image: NDArray[Any]
    layers: Sequence[Layer] = ()
    tints: Sequence[Tint | ClassTint] = ()
    levels: tuple[float, float] | None = None
    mask: NDArray[Any] | None = None
    mask_classes: Mapping[int, str] = field(default_factory=dict)
    link: str = "main"
    frame: Sequence[float] | None = None
    minor: bool = False
    in_strip: bool = False
    colouring: Colouring = field(default_factory=Colouring)
    stretch: float = 1.0
    axes: tuple[str, str] = ("x", "y")
    exact: bool = False

    @property
    def coloured_tints(self) -> list[Tint]:
        """The tints, with their colours settled."""
        return [tint.coloured(self.colouring) if isinstance(tint, ClassTint) else tint for tint in self.tints]

    def colours(self, colour: str | NDArray[np.integer[Any]], count: int) -> NDArray[np.str_]:
        """Return the colour of each of a layer's `count` shapes, from its one colour or its class labels."""
        return np.full(count, colour) if isinstance(colour, str) else _CLASSES[self.colouring.of_boxes(colour)]

    @property
    def bounds(self) -> tuple[int, int, int, int]:
        """The whole image as ``xyxy``."""
        return 0, 0, self.image.shape[1], self.image.shape[0]


@dataclass(frozen=True)
class Headline:
    """A number to go with the image."""

    label: str
    value: str
    help: str = ""


@dataclass(frozen=True, eq=False)
class Scene:
    """All that a viewer shows. Every text is plain, and is shown as it is.

    `legend` pairs colours with their meaning, `remark` explains what is selected, and `notices` warn. With `wipe`,
    its two panes lie over one another, on either side of a divider that can be moved.
    """

    panes: Sequence[Pane]
    headlines: Sequence[Headline] = ()
    notices: Sequence[str] = ()
    legend: Sequence[tuple[str, str]] = ()
    remark: str = ""
    wipe: bool = False

    def __post_init__(self) -> None:
        company = [pane.colouring for pane in self.panes]
        panes = [replace(pane, colouring=pane.colouring.among(company)) for pane in self.panes]
        object.__setattr__(self, "panes", panes)
