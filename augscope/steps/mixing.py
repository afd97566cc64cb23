"""The steps that paste samples together: CutMix, mosaic and free regions."""

from __future__ import annotations

import math
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Annotated

import numpy as np
from numpy.typing import NDArray

from augscope.device import Device
from augscope.dice import Dice
from augscope.geometry import Placement, compose, resized
from augscope.parameters import Choice, Drawn, Flag, Number, Size
from augscope.sample import Sample
from augscope.steps.base import Choices, Context, Mark, Outcome, Step
from augscope.steps.regions import Region, Regions

CanvasSize = Annotated[
    tuple[int, int] | None, Size(label="Canvas", help="Height and width of the result.", unset="the sample's size")
]


@dataclass(frozen=True)
class Layout:
    """What one draw pastes: `compose`'s arguments, and what the user should be told about them."""

    sources: Sequence[Sample]
    size: tuple[int, int]
    placements: Sequence[Placement]
    dtype: str | None = None
    notices: Sequence[str] = ()


@dataclass(frozen=True, eq=False, kw_only=True)
class Pasted(Outcome):
    """The outcome of a mixing step, with the layout that it followed."""

    layout: Layout


class Mixing(Step):
    """A step that builds its result from rectangles of several samples."""

    def layout(self, sample: Sample, choice: Choices, context: Context) -> Layout:
        """Work out one draw's sources and rectangles."""
        raise NotImplementedError

    def apply(self, sample: Sample, choice: Choices, context: Context) -> Pasted:
        layout = self.layout(sample, choice, context)
        result = compose(layout.sources, layout.size, layout.placements, context.device, layout.dtype)
        marks = [
            Mark("region", rectangle[None], source, name=str(index + 1), series=index)
            for index, placement in enumerate(layout.placements)
            for rectangle, source in ((placement.taken, placement.source), (placement.filled, None))
        ]
        facts = {"weight": result.weights[sample.name]}
        return Pasted(result, layout.sources, marks, facts, layout.notices, layout=layout)


class CutMix(Mixing):
    """Replace a rectangle with the same rectangle of another sample, stretched to this one's size."""

    op = "cutmix"
    title = "CutMix"

    alpha: Annotated[
        Drawn,
        Number(
            label="Alpha",
            help="The share kept is drawn from Beta(α, α): uniform at 1, near a half above, near all or nothing below.",
            low=1e-3,
            high=1e3,
            usual=(0.05, 5),
            step=0.05,
        ),
    ] = 1.0

    @property
    def partner_count(self) -> int:
        return 1

    def choose(self, sample: Sample, dice: Dice, device: Device) -> Choices:
        """Adds the share to keep, ``lam``, and the ``begin`` and ``shape`` of the rectangle, cut at the edges."""
        choices = super().choose(sample, dice, device)
        lam = dice.beta("lam", choices["alpha"])
        begin, end = self.rectangles(np.array(sample.size), lam, dice)
        return choices | {"lam": lam, "begin": begin, "shape": end - begin, "partners": dice.uniforms("partner", 1)}

    @staticmethod
    def rectangles(size: NDArray[np.int64], lam: NDArray[np.float64], dice: Dice) -> tuple[NDArray[np.int64], ...]:
        """Return the two y, x corners of each draw's rectangle. `size` is the picture's, or has a row for each draw."""
        half = (size * np.sqrt(1 - lam)[:, None]).astype(np.int64) // 2
        centre = (dice.uniforms("centre", 2) * size).astype(np.int64)
        return np.maximum(centre - half, 0), np.minimum(centre + half, size)

    def layout(self, sample: Sample, choice: Choices, context: Context) -> Layout:
        partner = resized(context.partners(choice["partners"])[0], sample.size, context.device)
        begin, shape = tuple(choice["begin"]), tuple(choice["shape"])
        placements = [Placement(0, (0, 0), sample.size, (0, 0)), Placement(1, begin, shape, begin)]
        return Layout([sample, partner], sample.size, placements)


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
            help="Scale each picture until it just covers its quarter. Otherwise pixels are copied as they are.",
        ),
    ] = True

    @property
    def partner_count(self) -> int:
        return 3

    def choose(self, sample: Sample, dice: Dice, device: Device) -> Choices:
        """Makes ``centre`` a y, x pair, and adds ``offsets``: where each quarter's window lies in its spare room."""
        centre = [np.broadcast_to(dice.number(f"centre {axis}", self.centre), dice.count) for axis in "yx"]
        return super().choose(sample, dice, device) | {
            "centre": np.stack(centre, 1),
            "offsets": dice.uniforms("offset", 8).reshape(-1, 4, 2),
            "partners": dice.uniforms("partner", 3),
        }

    def layout(self, sample: Sample, choice: Choices, context: Context) -> Layout:
        height, width = size = self.size or sample.size
        y, x = round(choice["centre"][0] * height), round(choice["centre"][1] * width)
        sources, placements = [sample, *context.partners(choice["partners"])], []
        for index, offset in enumerate(choice["offsets"]):
            below, right = divmod(index, 2)
            room = (height - y if below else y, width - x if right else x)
            if self.fit and min(room) > 0:
                sources[index] = resized(sources[index], _covering(sources[index].size, room), context.device)
            have = sources[index].size
            rows, columns = min(room[0], have[0]), min(room[1], have[1])
            taken_from = int(offset[0] * (have[0] - rows + 1)), int(offset[1] * (have[1] - columns + 1))
            corner = y if below else y - rows, x if right else x - columns
            placements.append(Placement(index, taken_from, (rows, columns), corner))
        return Layout(sources, size, placements)


def _covering(size: tuple[int, int], room: tuple[int, int]) -> tuple[int, int]:
    """The smallest size with the proportions of `size` that covers `room`."""
    if room[0] * size[1] >= room[1] * size[0]:
        return room[0], math.ceil(size[1] * room[0] / size[0])
    return math.ceil(size[0] * room[1] / size[1]), room[1]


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
    def partner_count(self) -> int:
        return self._drawn_count + len(self._names)

    def choose(self, sample: Sample, dice: Dice, device: Device) -> Choices:
        return super().choose(sample, dice, device) | {"partners": dice.uniforms("partner", self._drawn_count)}

    def layout(self, sample: Sample, choice: Choices, context: Context) -> Layout:
        size, names = self.size or sample.size, self._names
        sources = [sample, *context.partners(choice["partners"]), *map(context.named, names)]
        placements, notices = [], []
        for number, region in enumerate(self.regions, 1):
            source = region.source
            index = source if isinstance(source, int) else 1 + self._drawn_count + names.index(source)
            asked = region.placed(index, sources[index].size, size)
            placements.append(asked.within(sources[index].size, size))
            if placements[-1].shape != asked.shape and region.shape is not None:
                notices.append(f"Region {number} reaches outside its source or the canvas, and is cut to fit.")
        return Layout(sources, size, placements, self.dtype, notices)
