"""The steps that paste rectangles of samples together: CutMix, mosaics and free regions."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from augscope.core.device import Device
from augscope.core.dice import Dice
from augscope.core.findings import Finding
from augscope.core.metrics import Metric
from augscope.core.parameters import Choice, Drawn, Flag, Number, Size
from augscope.core.sample import Sample
from augscope.plan import Node, Stack, per_draw, resized
from augscope.plan.polygons import Floats, Integers, kernel
from augscope.steps.base import DrawnValues, Mark, Outcome, PlanContext, Planned, Step, Traits
from augscope.steps.fields import CUT_TO_FIT, Alpha, Fill, Fit, fill_findings
from augscope.steps.layouts import Pasted, PasteLayout, Placement, inside
from augscope.steps.letterbox import fitted
from augscope.steps.metrics import WEIGHT
from augscope.steps.regions import Region, Regions

CanvasSize = Annotated[
    tuple[int, int] | None, Size(label="Canvas", help="Height and width of the result.", unset="the sample's size")
]
_QUARTERS = np.array([(0, 0), (0, 1), (1, 0), (1, 1)], np.bool_)
"""Whether each quarter of a mosaic lies below its centre, and to the right of it."""


class Mixing(Step):
    """A step that builds its result from rectangles of several samples. Its plan ends in a `Stack`."""

    metrics: ClassVar[tuple[Metric, ...]] = (WEIGHT,)

    def describe(self, planned: Planned, choice: DrawnValues, outcome: Outcome) -> Pasted:
        stack = planned.after
        assert isinstance(stack, Stack)
        layers = zip(stack.sources, stack.layers[0].tolist(), strict=True)
        placements = [Placement(source, *map(tuple, layer)) for source, layer in layers]
        marks = [
            Mark("region", rectangle[None], source, name=str(index + 1), series=index)
            for index, placement in enumerate(placements)
            for rectangle, source in ((placement.taken, placement.source), (placement.filled, None))
        ]
        facts = {**outcome.facts, "weight": outcome.sample.weights[outcome.sample.name]}
        layout = PasteLayout(outcome.sources, stack.size_at(0), placements, stack.dtype)
        return Pasted(outcome.sample, outcome.sources, marks, facts, layout=layout)


def _canvas(size: tuple[int, int] | None, source: Node) -> Integers:
    return source.size if size is None else per_draw(size, len(source), 2)


class CutMix(Mixing):
    """Replace a rectangle with the same rectangle of another sample, stretched to this one's size."""

    op = "cutmix"
    title = "CutMix"

    alpha: Alpha = 1.0

    @property
    def traits(self) -> Traits:
        return Traits(effect="mixes", partners=1, layers=2)

    def choose(self, sample: Any, dice: Dice, device: Device) -> DrawnValues:
        """Adds the share to keep, ``lam``, and the ``begin`` and ``shape`` of the rectangle, cut at the edges."""
        choices = super().choose(sample, dice, device)
        lam = dice.beta("lam", choices["alpha"])
        begin, end = self.rectangles(np.array(sample.size), lam, dice)
        return choices | {"lam": lam, "begin": begin, "shape": end - begin, "partners": dice.uniforms("partner", 1)}

    @staticmethod
    def rectangles(
        size: NDArray[np.int64], lam: NDArray[np.float64], dice: Dice, purpose: str = "centre"
    ) -> tuple[NDArray[np.int64], ...]:
        """Return the two y, x corners of each draw's rectangle. `size` is the image's, or has a row for each draw."""
        half = (size * np.sqrt(1 - lam)[:, None]).astype(np.int64) // 2
        centre = (dice.uniforms(purpose, 2) * size).astype(np.int64)
        return np.maximum(centre - half, 0), np.minimum(centre + half, size)

    def plan(self, source: Node, choices: DrawnValues, context: PlanContext) -> Node:
        layers = np.zeros((len(source), 2, 3, 2), np.int64)
        layers[:, 0, 1], layers[:, 1, 1], layers[:, 1, ::2] = source.size, choices["shape"], choices["begin"][:, None]
        return Stack(
            [source, resized(context.partners(choices["partners"])[0], source.size)], source.size, (0, 1), layers
        )


class Mosaic(Mixing):
    """Fill the four quarters around a point from four samples, this one at the top left."""

    op = "mosaic"
    title = "Mosaic"

    centre: Annotated[
        Drawn,
        Number(
            label="Centre",
            help="Where the quarters meet, as a share of the canvas. A range is drawn once for each axis.",
            low=0,
            high=1,
        ),
    ] = (0.25, 0.75)
    size: CanvasSize = None
    fit: Annotated[
        bool,
        Flag(
            label="Scale to fit",
            help="Scale each image until it just covers its quarter. Otherwise pixels are copied as they are.",
        ),
    ] = True

    @property
    def traits(self) -> Traits:
        return Traits(effect="mixes", partners=3, layers=4)

    def choose(self, sample: Any, dice: Dice, device: Device) -> DrawnValues:
        """Makes ``centre`` a y, x pair, and adds ``offsets``: where each quarter's window lies in its spare room."""
        centre = [np.broadcast_to(dice.number(f"centre {axis}", self.centre), dice.count) for axis in "yx"]
        return super().choose(sample, dice, device) | {
            "centre": np.stack(centre, 1),
            "offsets": dice.uniforms("offset", 8).reshape(-1, 4, 2),
            "partners": dice.uniforms("partner", 3),
        }

    def plan(self, source: Node, choices: DrawnValues, context: PlanContext) -> Node:
        size, children = _canvas(self.size, source), [source, *context.partners(choices["partners"])]
        centre = np.rint(choices["centre"] * size).astype(np.int64)[:, None]
        rooms = np.where(_QUARTERS, size[:, None] - centre, centre)
        if self.fit:
            children = [resized(child, _covering(child.size, rooms[:, at])) for at, child in enumerate(children)]
        have = np.stack([child.size for child in children], 1)
        shapes = np.minimum(rooms, have)
        taken_from = (choices["offsets"] * (have - shapes + 1)).astype(np.int64)
        return Stack(children, size, range(4), np.stack([taken_from, shapes, centre - shapes * ~_QUARTERS], 2))


def _covering(size: Integers, room: Integers) -> Integers:
    """The smallest sizes with the proportions of `size` that cover `room`; unchanged where there is no room."""
    by_height = room[:, :1] * size[:, 1:] >= room[:, 1:] * size[:, :1]
    above, below = np.where(by_height, room[:, :1], room[:, 1:]), np.where(by_height, size[:, :1], size[:, 1:])
    return np.where(room.all(1, keepdims=True), -(-size * above // below), size)


class YoloMosaic(Mixing):
    """Put four samples around a point on a canvas of twice the size, each touching it with a corner, as YOLO does."""

    op = "yolo_mosaic"
    title = "YOLO mosaic"

    size: Annotated[
        tuple[int, int],
        Size(label="Image size", help="Each image is scaled to fit this. The canvas is twice as high and as wide."),
    ] = (640, 640)
    centre: Annotated[
        Drawn,
        Number(
            label="Centre",
            help="Where the images meet, as a share of the canvas. A range is drawn once for each axis.",
            low=0,
            high=1,
        ),
    ] = (0.25, 0.75)
    fit: Fit = "inside"
    fill: Fill = None

    @property
    def traits(self) -> Traits:
        return Traits(effect="mixes", partners=3, layers=4)

    def choose(self, sample: Any, dice: Dice, device: Device) -> DrawnValues:
        """Makes ``centre`` a y, x pair."""
        centre = np.empty((dice.count, 2))
        centre[:, 0] = dice.number("centre y", self.centre)
        centre[:, 1] = dice.number("centre x", self.centre)
        fill = dice.number("fill", self.fill)
        return {"size": self.size, "centre": centre, "fill": fill, "partners": dice.uniforms("partner", 3)}

    def findings(self, sample: Sample) -> list[Finding]:
        return fill_findings(self.fill, sample)

    def plan(self, source: Node, choices: DrawnValues, context: PlanContext) -> Node:
        children = [source, *context.partners(choices["partners"])]
        height, width = self.size
        sizes = np.concatenate([child.size for child in children])
        scaled = fitted(sizes, height, width, per_draw(1, len(sizes), dtype=np.float64), self.fit == "cover", True)
        if scaled.tobytes() != sizes.tobytes():
            pairs = zip(children, np.split(scaled, 4), strict=True)
            children = [resized(child, size, "resize_linear") for child, size in pairs]
        canvas = per_draw((2 * height, 2 * width), len(source), 2)
        layers = _around_centres(choices["centre"], scaled, canvas)
        return Stack(children, canvas, range(4), layers, per_draw(choices["fill"], len(source), dtype=np.float64))


@kernel
def _around_centres(centres: Floats, sizes: Integers, canvas: Integers) -> Integers:
    """Return the layers of four images that touch a centre. `sizes` has the first image's draws, then the second's."""
    draws = len(centres)
    layers = np.empty((draws, 4, 3, 2), np.int64)
    for draw in range(draws):
        for axis in range(2):
            centre = int(centres[draw, axis] * canvas[draw, axis])
            for quarter in range(4):
                extent = sizes[quarter * draws + draw, axis]
                lies_after = _QUARTERS[quarter, axis]
                length = min(extent, canvas[draw, axis] - centre if lies_after else centre)
                layers[draw, quarter, 0, axis] = 0 if lies_after else extent - length
                layers[draw, quarter, 1, axis] = length
                layers[draw, quarter, 2, axis] = centre if lies_after else centre - length
    return layers


class Paste(Mixing):
    """Paste any rectangles of any samples onto a black canvas, in order."""

    op = "paste"
    title = "Paste regions"

    size: CanvasSize = None
    regions: Annotated[
        tuple[Region, ...], Regions(label="Regions", help="Pasted in order, later ones over earlier ones.")
    ] = (Region(), Region(source=1, in_anchor=(0.25, 0.25), shape=(0.4, 0.4), out_anchor=(0.1, 0.1), relative=True))
    dtype: Annotated[
        str | None,
        Choice(
            label="Output type",
            help="Values are rounded and clamped, never rescaled.",
            options={name: name for name in ("uint8", "int16", "int32", "float32")},
            unset="as the input",
            main=False,
        ),
    ] = None

    @property
    def _drawn_count(self) -> int:
        return max((region.source for region in self.regions if isinstance(region.source, int)), default=0)

    @property
    def _names(self) -> list[str]:
        return list(dict.fromkeys(region.source for region in self.regions if isinstance(region.source, str)))

    @property
    def traits(self) -> Traits:
        return Traits(effect="mixes", partners=self._drawn_count + len(self._names), layers=max(len(self.regions), 1))

    def choose(self, sample: Any, dice: Dice, device: Device) -> DrawnValues:
        return super().choose(sample, dice, device) | {"partners": dice.uniforms("partner", self._drawn_count)}

    def plan(self, source: Node, choices: DrawnValues, context: PlanContext) -> Node:
        size, names = _canvas(self.size, source), self._names
        children = [source, *context.partners(choices["partners"]), *map(context.named, names)]
        sources = [
            region.source if isinstance(region.source, int) else 1 + self._drawn_count + names.index(region.source)
            for region in self.regions
        ]
        layers = np.empty((len(source), len(sources), 3, 2), np.int64)
        for at, (region, child) in enumerate(zip(self.regions, (children[index] for index in sources), strict=True)):
            layers[:, at] = inside(region.placed(child.size, size), child.size, size)
        return Stack(children, size, sources, layers, dtype=self.dtype)

    def describe(self, planned: Planned, choice: DrawnValues, outcome: Outcome) -> Pasted:
        pasted = super().describe(planned, choice, outcome)
        findings = []
        for number, (region, placement) in enumerate(zip(self.regions, pasted.layout.placements, strict=True), 1):
            asked = region.placed(planned.sources[placement.source].size, planned.after.size)[0, 1]
            if region.shape is not None and placement.shape != tuple(asked):
                message = f"Region {number} reaches outside its source or the canvas, and is cut to fit."
                findings.append(CUT_TO_FIT(message, facts={"region": number}))
        return replace(pasted, findings=findings)
