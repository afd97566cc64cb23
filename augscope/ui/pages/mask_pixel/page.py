"""The page of random mask pixels, in images and in volumes."""

from __future__ import annotations

from collections.abc import Mapping
from contextlib import suppress
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.parameters import Number
from augscope.core.sample import Sample
from augscope.core.settings import Settings
from augscope.drawing import palette
from augscope.drawing.layers import mark_layers, mask_tints, pane_of
from augscope.drawing.numbers import percent
from augscope.drawing.objects import object_shapes
from augscope.drawing.raster import levels_of
from augscope.drawing.scene import ClassTint, Headline, Layer, Lines, Outlines, Pane, Points, Scene, Tint
from augscope.drawing.slices import AXES, VIEW_AXES, slice_number, slice_of
from augscope.recipe import Recipe
from augscope.steps import DrawnValues, ForegroundCrop, Step
from augscope.steps.foreground_crop import is_foreground
from augscope.ui.pages import live
from augscope.ui.pages.operator import OperatorPage
from augscope.ui.session import library
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.library import SAMPLES, Selection
from augscope.ui.session.stored import Section, Stored
from augscope.ui.session.visit import visit
from augscope.ui.viewer.component import Click
from augscope.ui.widgets.text import USER_ERRORS

FOREGROUND, HIT, MISS = palette.CYAN, palette.MAGENTA, palette.WHITE
_PATCH = 128
_AT_VOXEL = "at the drawn voxel"


class MaskPixelView(Settings):
    """What the page shows beside the step's own draw."""

    count: Annotated[
        int,
        Number(
            label="Draws marked",
            help="How many draws, from this one on, are marked as dots.",
            low=1,
            high=100_000,
            usual=(1, 2000),
            step=1,
            integer=True,
            drawn=False,
        ),
    ] = 150
    z: Annotated[int | None, slice_number("z", _AT_VOXEL)] = None
    y: Annotated[int | None, slice_number("y", _AT_VOXEL)] = None
    x: Annotated[int | None, slice_number("x", _AT_VOXEL)] = None


PIXEL = Stored("foreground_crop", ForegroundCrop(size=_PATCH), of_data=("value", "threshold"))
PIXEL_VIEW = Stored("pixel_view", MaskPixelView(), of_data=AXES)


def foreground_tints(sample: Sample, choice: DrawnValues) -> list[Tint | ClassTint]:
    """Tint the pixels of a flat sample that count as foreground in a draw, and any other labels in their colours."""
    if sample.mask is None:
        return []
    rule = choice["threshold"], choice["value"], sample.ignore_label

    def code(labels: NDArray[Any]) -> NDArray[np.uint8]:
        return is_foreground(labels, *rule).view(np.uint8)

    foreground = Tint(sample.mask, code, [FOREGROUND], 0.4, key=("foreground", *rule))
    if choice["value"] is None and (choice["threshold"] or 0) < 1:
        return [foreground]
    picked = () if choice["value"] is None else (choice["value"],)
    return [*mask_tints(sample, 0.2, edges=True, hidden=picked), foreground]


def _foreground_share(sample: Sample, choice: DrawnValues) -> float:
    mask, rule = sample.mask, (choice["threshold"], choice["value"], sample.ignore_label)
    if mask is None:
        return 0.0
    return SAMPLES.derived(
        mask, ("foreground share", *rule), lambda: np.count_nonzero(is_foreground(mask, *rule)) / mask.size
    )


def _dots(xy: NDArray[Any], hit: NDArray[np.bool_]) -> list[Layer]:
    return [Points(xy[~hit], MISS), Points(xy[hit], HIT)]


def _shapes(sample: Sample) -> list[Layer]:
    """The objects' rotated boxes, outlines and keypoints. Upright boxes would only crowd the dots."""
    boxes = sample.boxes[sample.boxes.visible > 0]
    rotated = [] if boxes.corners is None else [Lines(boxes.corners, boxes.labels, closed=True)]
    return [*rotated, *object_shapes(sample, boxes)]


def _suit_patch(chosen: Selection) -> None:
    """Give each dataset of volumes a patch size of its own. That of the photos would hold the whole of a thin one."""
    sample = chosen.all_frames
    if sample.kind != "volume":
        PIXEL.tie(None, size=_PATCH)
        return
    thinnest = min(sample.image.shape[:-1])
    PIXEL.tie(visit().data, size=_PATCH if thinnest > _PATCH else max(1, thinnest // 3))


class MaskPixelPage(OperatorPage):
    title = "Mask pixel"
    first_photo = "images/rocket.jpg"
    stored = PIXEL

    def adopt(self, recipe: Recipe) -> None:
        with suppress(*USER_ERRORS):  # The picture says why a sample cannot be read.
            _suit_patch(library.chosen())
        super().adopt(recipe)

    def sample(self, chosen: Selection) -> Sample:
        return chosen.all_frames if chosen.all_frames.kind == "volume" else chosen.flat

    def step(self, sample: Sample) -> Step:
        """An image has no depth, so it takes the height and width of a volume's patch, as its controls show."""
        step = PIXEL.value
        return step if sample.kind == "volume" or isinstance(step.size, int) else step.but(size=step.size[-2:])

    def sections(self, chosen: Selection) -> list[Section]:
        sample = self.sample(chosen)
        mask, shape = sample.mask, sample.image.shape[:-1]
        _suit_patch(chosen)
        highest = 1 if mask is None else max(1, int(SAMPLES.derived(mask, "highest", mask.max)))
        step = self.step_section(
            size={"depth": sample.kind == "volume", "usual": (min(8, *shape), max(*shape, 16))},
            threshold={"usual": (0, highest)},
            value={"usual": (0, highest)},
        )
        if sample.kind != "volume":
            return [*live.frame_sections(chosen), step, PIXEL_VIEW.section(["count"])]
        return [step, PIXEL_VIEW.section(**{axis: {"usual": (0, n - 1)} for axis, n in zip(AXES, shape, strict=True)})]  # type: ignore[arg-type]

    def scene(self, work: ComputedDraw) -> Scene:
        sample, choice = work.sample, work.choice
        dice = work.recipe.dice(0, sample.name, work.trace.draw, PIXEL_VIEW.value.count)
        draws = work.step.choose(sample, dice, work.device)
        panes = self._volume_panes(work, draws) if sample.kind == "volume" else self._flat_panes(work, draws)
        place = ", ".join(map(str, choice["position"][::-1]))
        label = "no mask" if sample.mask is None else sample.mask_classes.get(choice["label"], str(choice["label"]))
        headlines = [
            Headline(
                "Foreground", percent(_foreground_share(sample, choice)), "The share of pixels that count as such."
            ),
            Headline("Draws on it", percent(draws["hit"].mean()), f"Of {dice.count:,} draws, from this one on."),
            Headline("Drawn x, y, z" if sample.kind == "volume" else "Drawn x, y", place),
            Headline("Its label", label[:24]),
        ]
        where = ", in this slice" if sample.kind == "volume" else ""
        legend = [(FOREGROUND, "foreground"), (HIT, "draw on it"), (MISS, f"draw off it{where}")]
        return Scene(panes, headlines, legend=legend)

    def _flat_panes(self, work: ComputedDraw, draws: DrawnValues) -> list[Pane]:
        sample, patch, marks, choice = work.sample, work.outcome.sample, work.outcome.marks, work.choice
        layers = [*_shapes(sample), *_dots(draws["position"][:, ::-1], draws["hit"]), *mark_layers(marks, 0)]
        whole = pane_of("Foreground, and where the draws fall", sample, layers, foreground_tints(sample, choice))
        title = "Patch, {1} × {0}".format(*patch.size)
        frame = marks[0].coordinates[0].tolist()
        layers, tints = [*_shapes(patch), *mark_layers(marks, None)], foreground_tints(patch, choice)
        return [whole, pane_of(title, patch, layers, tints, levels=whole.levels, frame=frame, minor=True)]

    def _volume_panes(self, work: ComputedDraw, draws: DrawnValues) -> list[Pane]:
        volume, patch, choice = work.sample, work.outcome.sample, work.choice
        position, begin = np.array(choice["position"]), np.array(choice["begin"])
        end, levels, panes = begin + patch.image.shape[:-1], levels_of(volume.image), []
        for axis, name in enumerate(AXES):
            extent, wanted = volume.image.shape[axis], getattr(PIXEL_VIEW.value, name)
            at = position[axis] if wanted is None else min(wanted, extent - 1)
            across = [other for other in (2, 1, 0) if other != axis]
            within = draws["position"][:, axis] == at
            layers = _dots(draws["position"][within][:, across], draws["hit"][within])
            if begin[axis] <= at < end[axis]:
                layers.append(Outlines(np.hstack([begin[across], end[across]])[None], palette.YELLOW, "bold"))
            if at == position[axis]:
                layers.append(Points(position[None, across], palette.WHITE, ringed=True))
            view = slice_of(volume, axis, at)
            options = {"levels": levels, "link": name, "axes": VIEW_AXES[axis]}
            panes.append(pane_of(f"{name} = {at}", view, layers, foreground_tints(view, choice), **options))
        inside = position - begin
        view = slice_of(patch, 0, inside[0])
        title = "Patch, {2} × {1} × {0}, through the drawn voxel".format(*patch.image.shape)
        ring = Points(inside[None, :0:-1], palette.WHITE, ringed=True)
        frame = [*begin[:0:-1].tolist(), *end[:0:-1].tolist()]
        return [
            *panes,
            pane_of(title, view, [ring], foreground_tints(view, choice), levels=levels, link="z", frame=frame),
        ]

    def tables(self) -> Mapping[str, live.Tab]:
        return {}

    def hints(self, work: ComputedDraw) -> tuple[str, str]:
        return "" if work.sample.mask is None else "a label to make it the foreground", ""

    def clicked(self, work: ComputedDraw, click: Click) -> None:
        mask = self.scene(work).panes[click.pane].mask
        if mask is not None and 0 <= click.y < mask.shape[0] and 0 <= click.x < mask.shape[1]:
            label = int(mask[int(click.y), int(click.x)])
            PIXEL.update(value=None if label == PIXEL.value.value else label)
