"""The rectangles that one draw of a mixing step pasted."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from augscope.core.device import Device
from augscope.core.sample import Sample
from augscope.plan import Evaluator, LabelRules, Original, Source, Stack
from augscope.plan.nodes import Integers
from augscope.steps.base import Outcome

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


@dataclass(frozen=True)
class PasteLayout:
    """What one draw pastes."""

    sources: Sequence[Sample]
    size: Pair
    placements: Sequence[Placement]
    dtype: str | None = None

    def after(self, count: int) -> Sample:
        """Return the canvas with only the first `count` rectangles on it."""
        first = self.placements[:count]
        children = [Source.of(Original(source, resumed=True)) for source in self.sources]
        layers = np.array([(each.in_anchor, each.shape, each.out_anchor) for each in first], np.int64).reshape(
            1, -1, 3, 2
        )
        stack = Stack(children, np.array([self.size]), [each.source for each in first], layers, dtype=self.dtype)
        return Evaluator(Device(), LabelRules()).sample(stack)


@dataclass(frozen=True, eq=False, kw_only=True)
class Pasted(Outcome):
    """The outcome of a mixing step, with the layout that it followed."""

    layout: PasteLayout


def inside(layers: Integers, source_size: Integers, canvas_size: Integers) -> Integers:
    """Cut (draws, 3, 2) rectangles to the source and the canvas. On an axis with nothing left, all three become 0."""
    start, shape, to = layers.transpose(1, 0, 2)
    length = np.minimum(shape, np.minimum(source_size - start, canvas_size - to))
    return np.stack([start, length, to], 1) * (length > 0)[:, None]
