"""The page's controls and its picture: before and after, on either side of a wipe."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.parameters import Choice, Flag
from augscope.core.sample import Sample
from augscope.core.settings import Settings
from augscope.drawing import palette
from augscope.drawing.draw_scenes import in_view
from augscope.drawing.layers import pane_of
from augscope.drawing.numbers import percent
from augscope.drawing.raster import PREVIEWS
from augscope.drawing.scene import Headline, Layer, Outlines, Scene
from augscope.recipe import Recipe
from augscope.statistics.pixels import box_contrasts, measure_pixels
from augscope.steps import Blur, Color, Downscale, Gamma, Jpeg, MotionBlur, Noise
from augscope.ui.pages import live
from augscope.ui.pages.operator import OperatorPage
from augscope.ui.pages.pixels.histograms import histograms_tab
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.library import Selection
from augscope.ui.session.stored import Section, Stored

_STARTS = (Blur(sigma=3), MotionBlur(length=15), Noise(sigma=0.1), Jpeg(quality=10), Downscale(scale=0.25))
_TONES = (Gamma(gamma=2), Color(value=0.7, red=1.2))
PIXEL_STEPS: dict[str, Stored[Any]] = {step.op: Stored(step.op, step) for step in (*_STARTS, *_TONES)}

FADED = 0.5
"""An object that keeps less than this share of its contrast is marked."""

_MEASURES = {
    "brightness": ("Brightness", ".2f", "The mean grey level, as a share of white."),
    "contrast": ("Contrast", ".2f", "The standard deviation of the grey level."),
    "sharpness": ("Sharpness", ".2f", "How much neighbouring pixels differ: 0 if flat, and 1 for white noise."),
    "noise": ("Noise", ".3f", "An estimate of its standard deviation. Fine texture counts too."),
    "clipped": ("Clipped", ".0%", "The share of the values at either end of the range."),
}


class PixelsView(Settings):
    """Which step the page shows, and whether with the labels."""

    mode: Annotated[
        str,
        Choice(
            label="Kind",
            help="Each changes the values of pixels, and moves no label.",
            options={op: stored.initial.title for op, stored in PIXEL_STEPS.items()},
        ),
    ] = "blur"
    labels: Annotated[
        bool, Flag(label="Show boxes", help="Objects that keep less than half of their contrast are dashed in red.")
    ] = True


PIXELS_VIEW = Stored("pixels_view", PixelsView())


def contrast_kept(before: Sample, after: Sample) -> NDArray[np.float64]:
    """Return the share of each box's contrast with its surroundings that is left; NaN where it had none."""
    if not len(before.boxes):
        return np.zeros(0)
    had, has = box_contrasts(before), box_contrasts(before.but(image=after.image))
    return has / np.where(before.boxes.is_object & (had > 1e-3), had, np.nan)


class PixelsPage(OperatorPage):
    title = "Pixels"
    first_photo = "images/bee.jpg"

    @property
    def stored(self) -> Stored[Any]:
        return PIXEL_STEPS[PIXELS_VIEW.value.mode]

    def adopt(self, recipe: Recipe) -> None:
        if len(recipe.steps) == 1 and recipe.steps[0].op in PIXEL_STEPS:
            PIXELS_VIEW.update(mode=recipe.steps[0].op)
        super().adopt(recipe)

    def sections(self, chosen: Selection) -> list[Section]:
        labels = [PIXELS_VIEW.section(["labels"])] if len(chosen.flat.boxes) else []
        return [PIXELS_VIEW.section(["mode"]), *live.frame_sections(chosen), self.step_section(), *labels]

    def scene(self, work: ComputedDraw) -> Scene:
        trace = work.trace
        sample, result = (in_view(trace, each, work.chosen.frame) for each in (work.sample, trace.result))
        kept = contrast_kept(sample, result)
        layers = _boxes(sample, kept) if PIXELS_VIEW.value.labels else []
        before = pane_of("Before", sample, layers, exact=True)
        after = pane_of("After", result, layers, levels=before.levels, exact=True)
        return Scene([before, after], [*_measures(sample, result), *_faintest(sample, kept)], wipe=True)

    def tabs(self) -> Mapping[str, live.Tab]:
        return {"Histograms": histograms_tab, **super().tabs()}


def _measures(sample: Sample, result: Sample) -> list[Headline]:
    before = PREVIEWS.derived(sample.image, "measures", lambda: measure_pixels(sample.image))
    after = measure_pixels(result.image)
    return [
        Headline(label, f"{getattr(before, key):{style}} → {getattr(after, key):{style}}", meaning)
        for key, (label, style, meaning) in _MEASURES.items()
    ]


def _faintest(sample: Sample, kept: NDArray[np.float64]) -> list[Headline]:
    if np.isnan(kept).all():
        return []
    row = int(np.nanargmin(kept))
    name = sample.class_name(sample.boxes.labels[row])
    meaning = (
        f"The least that any object keeps of its contrast with its surroundings. Here that is one of class {name}."
    )
    return [Headline("Contrast kept", percent(kept[row]), meaning)]


def _boxes(sample: Sample, kept: NDArray[np.float64]) -> list[Layer]:
    boxes = sample.boxes
    is_faded = kept < FADED

    def layer(rows: NDArray[np.intp], faded: bool) -> Outlines:
        def text(index: int) -> str:
            name, share = sample.class_name(boxes.labels[rows[index]]), kept[rows[index]]
            return name if np.isnan(share) else f"{name} {percent(share)}"

        corners = None if boxes.corners is None else boxes.corners[rows]
        colour = palette.RED if faded else boxes.labels[rows]
        return Outlines(boxes.xyxy[rows], colour, "dashed" if faded else "thin", text, faded, corners)

    return [layer(np.flatnonzero(~is_faded), False), layer(np.flatnonzero(is_faded), True)]
