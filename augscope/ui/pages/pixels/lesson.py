"""The steps that change pixels: what each does to an edge, a dot and a ramp."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.core.sample import Sample
from augscope.drawing import palette
from augscope.drawing.charts import Curve, LineChart
from augscope.drawing.draw_scenes import in_view
from augscope.drawing.raster import levels_of
from augscope.drawing.scene import Lines, Outlines, Pane, Scene
from augscope.recipe import Recipe, Trace
from augscope.statistics.pixels import grey_of, measure_pixels, shares_of
from augscope.steps import Blur, Color, Gamma, Jpeg, RecipeEntry
from augscope.ui.pages.pixels.page import PIXEL_STEPS, PIXELS_VIEW
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.tabs.lesson import Lesson, LessonPreset, StepThrough
from augscope.ui.widgets import charts

_PATCH = 32
_BLOCK = 8

_EXPLANATIONS = {
    "blur": (
        r"Each pixel becomes a mean of its neighbours, and one at a distance $d$ weighs $e^{{-d^2 / 2\sigma^2}}$.",
        r"Here $\sigma = {sigma:.3g}$ pixels. Anything narrower than about $2\sigma$ melts into its surroundings, but "
        "keeps its label. Sigma is in pixels of this image, so a later resize changes how strong the blur looks.",
    ),
    "motion_blur": (
        "Each pixel becomes the mean of a line through it, here {length:.3g} pixels long and at {degrees:.3g}°.",
        "Edges along that line stay sharp, and those across it are smeared. The line is centred, so no label moves.",
    ),
    "noise": (
        r"Each value gets a normal random number of its own, here with $\sigma = {sigma:.3g}$ of the full range.",
        "Shrinking the image afterwards averages much of it away. To imitate a camera, add noise after any resize.",
    ),
    "jpeg": (
        "Each block of 8 × 8 pixels is described by waves, and the finer waves are rounded the most. Here the quality "
        "is {quality}.",
        "Low qualities show as blocks and as ripples beside edges. Colour suffers first, since it is stored coarser.",
    ),
    "downscale": (
        "The image is shrunk to {scale:.3g} of each side by taking means, and is then enlarged to its own size again.",
        "That imitates a camera with fewer pixels, or an object that was further away, without making labels smaller.",
    ),
    "gamma": (
        r"A value $v$, as a share of white, becomes $v^{{{gamma:.3g}}}$.",
        "Black and white stay as they are, so unlike a factor it brightens without clipping.",
    ),
    "color": (
        "The hue is shifted, and saturation, value and contrast are scaled. Each channel is then multiplied by its own "
        "factor, and the brightness is added.",
        "Whatever passes black or white is clipped. If classes differ by their colour, a wide range of hues makes "
        "their labels wrong.",
    ),
}


def _grey(image: NDArray[Any]) -> NDArray[np.float32]:
    return grey_of(shares_of(image))


def _busiest_patch(image: NDArray[Any]) -> tuple[slice, slice]:
    """Return the rows and columns of the small patch that varies most. It is aligned with JPEG's blocks."""
    height, width = (min(extent, _PATCH) for extent in image.shape[:2])
    rows, columns = image.shape[0] // height, image.shape[1] // width
    patches = _grey(image)[: rows * height, : columns * width].reshape(rows, height, columns, width)
    row, column = divmod(int(patches[:, height // 2].std(axis=2).argmax()), columns)
    return slice(row * height, (row + 1) * height), slice(column * width, (column + 1) * width)


def _test_card() -> Sample:
    """Squares of 1, 3 and 9 pixels, stripes of rising width, colours, and a ramp from black to white."""
    card = np.full((64, 96, 3), 40, np.uint8)
    for centre, reach in ((16, 0), (48, 1), (80, 4)):
        card[12 - reach : 13 + reach, centre - reach : centre + reach + 1] = 255
    for start, width in ((0, 1), (24, 2), (48, 4), (72, 8)):
        card[24:40, start : start + 24] = np.where(np.arange(24) // width % 2, 215, 40)[:, None]
    card[40:52] = np.repeat([palette.rgb(colour) for colour in palette.CLASSES[:6]], 16, axis=0)
    card[52:] = np.linspace(0, 255, 96).round()[:, None]
    return Sample("test card", card)


def _difference(before: NDArray[Any], after: NDArray[Any]) -> tuple[NDArray[np.uint8], float]:
    """Return a picture of how far each pixel has changed, and the share of the full range that its white stands for."""
    change = cv2.absdiff(shares_of(before), shares_of(after)).reshape(*before.shape[:2], -1).max(axis=2)
    most = float(change.max())
    return np.rint(change * (255 / (most or 1))).astype(np.uint8)[..., None], most


class PixelsLesson(Lesson):
    name = "pixels"

    def walk(self, work: ComputedDraw) -> StepThrough:
        before, after = (
            in_view(work.trace, each, work.chosen.frame).image for each in (work.sample, work.trace.result)
        )
        rows, columns = _busiest_patch(before)
        middle, levels = (rows.stop - rows.start) // 2, levels_of(before)
        patch = Outlines(np.array([[columns.start, rows.start, columns.stop, rows.stop]]), palette.YELLOW, "window")
        cut = Lines([np.array([[0, middle + 0.5], [columns.stop - columns.start, middle + 0.5]])], palette.YELLOW)
        close_ups = [
            Pane(title, image[rows, columns], [cut], levels=levels, link="patch")
            for title, image in (("Before", before), ("After", after))
        ]
        card = _test_card()
        drawn = {name: value for name, value in work.choice.items() if name in type(work.step).model_fields}
        painted = Recipe(steps=[work.step.but(**drawn)])(card)
        cards = [Pane("Before", card.image, link="card"), Pane("After", painted.image, link="card")]
        change, most = _difference(before, after)
        changed = f"This is how far each pixel has changed. White is {most:.1%} of the range from black to white."
        scenes = [
            Scene([Pane("", before, [patch], levels=levels)], remark="This patch has a strong edge. Go on to see it."),
            Scene(close_ups, remark="These are its single pixels. The chart follows the yellow line."),
            Scene(cards, remark="The same setting on squares of 1, 3 and 9 pixels, stripes, colours and a ramp."),
            Scene([Pane("", change)], remark=changed if most else "This setting changes no pixel."),
            Scene([Pane("", after, levels=levels, exact=True)], remark="This is the result. No label has moved."),
        ]

        def profile(frame: int) -> None:
            places = list(range(columns.start, columns.stop))
            curves = [
                Curve(pane.title.lower(), places, _grey(pane.image)[middle].tolist(), colour=colour)
                for pane, colour in zip(close_ups, (palette.GREY, palette.BLUE), strict=True)
            ]
            charts.described("profile", LineChart("Across the patch", curves, "x", "grey"), height=210)

        return StepThrough(len(scenes), scenes.__getitem__, profile)

    def explanation(self, work: ComputedDraw) -> Sequence[str]:
        values: Mapping[str, Any] = work.choice
        return [paragraph.format(**values) for paragraph in _EXPLANATIONS[work.step.op]]

    def presets(self, work: ComputedDraw) -> Sequence[LessonPreset]:
        return [
            LessonPreset(
                "Detail goes, labels stay",
                "The image has lost over half of its sharpness, and every label is still there to be learnt.",
                Blur(sigma=8),
                lambda trace: _ratio(trace, "sharpness") < 0.5,
                "fine detail",
            ),
            LessonPreset(
                "Brightness clips",
                "Added brightness pushes the highlights past white, where they all become alike.",
                Color(brightness=0.4),
                lambda trace: _rise(trace, "clipped") > 0.01,
                "highlights",
            ),
            LessonPreset(
                "Gamma does not",
                "A gamma below 1 brightens the image too, but leaves white where it is, so hardly anything is clipped.",
                Gamma(gamma=0.6),
                lambda trace: _rise(trace, "brightness") > 0.05 and _rise(trace, "clipped") < 0.01,
                "middle tones",
            ),
            LessonPreset(
                "JPEG's blocks",
                "The steps between blocks are now much larger than those within them. Zoom in to see them.",
                Jpeg(quality=3),
                lambda trace: _blockiness(trace.result) > 1.5,
                "smooth shading",
            ),
        ]

    def telling_draw(self, work: ComputedDraw, preset: LessonPreset) -> int:
        """No preset is random."""
        return work.trace.draw

    def adopt(self, step: RecipeEntry) -> None:
        PIXELS_VIEW.update(mode=step.op)
        PIXEL_STEPS[step.op].set(step)


def _measured(trace: Trace, key: str) -> list[float]:
    return [getattr(measure_pixels(each.image), key) for each in (trace.original, trace.result)]


def _rise(trace: Trace, key: str) -> float:
    before, after = _measured(trace, key)
    return after - before


def _ratio(trace: Trace, key: str) -> float:
    before, after = _measured(trace, key)
    return after / before if before else 1.0


def _blockiness(sample: Sample) -> float:
    """The mean step between columns at the edges of JPEG's blocks, over that between all columns."""
    steps = np.abs(np.diff(_grey(sample.frame(0).image), axis=1))
    between = steps[:, _BLOCK - 1 :: _BLOCK]
    return float(between.mean() / steps.mean()) if between.any() else 1.0
