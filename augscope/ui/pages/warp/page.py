"""The page of the geometric steps: affine, flip, quarter turns, letterbox and elastic."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, Any

import numpy as np

from augscope.core.boxes import area
from augscope.core.parameters import Choice, parameters
from augscope.core.settings import Settings
from augscope.core.shapes import rings_of
from augscope.drawing import palette
from augscope.drawing.draw_scenes import in_view, keypoint_headlines, object_headlines, size_headlines, stage_pane
from augscope.drawing.layers import mark_layers, object_outlines, pane_of
from augscope.drawing.numbers import percent
from augscope.drawing.placing import Floats, enclosing, matrix_of, placement
from augscope.drawing.scene import Headline, Scene
from augscope.recipe import Recipe, Trace
from augscope.steps import Affine, Elastic, Flip, Letterbox, Rotate90
from augscope.steps.metrics import LOOSENESS, counts_for_looseness
from augscope.ui.pages import live
from augscope.ui.pages.operator import OperatorPage
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.library import Selection
from augscope.ui.session.stored import Section, Stored
from augscope.ui.viewer.component import Drag
from augscope.ui.widgets.keypoint_sides import NO_SIDES


class WarpView(Settings):
    """Which of the geometric steps the page shows, and how its boxes are made."""

    mode: Annotated[
        str,
        Choice(
            label="Kind",
            help="An affine warp turns, scales, shears and moves; a flip mirrors; a letterbox scales to fit, and pads; "
            "an elastic warp bends.",
            options={
                "affine": "Affine",
                "flip": "Flip",
                "rotate90": "Quarter turns",
                "letterbox": "Letterbox",
                "elastic": "Elastic",
            },
        ),
    ] = "affine"
    box_from: Annotated[str, replace(parameters(Recipe)["box_from"], label="Box around")] = Recipe().box_from
    no_sides: Annotated[bool, NO_SIDES] = False


WARP_VIEW = Stored("warp_view", WarpView())
WARPS: dict[str, Stored[Any]] = {
    "affine": Stored("affine", Affine(degrees=20, scale=0.9)),
    "flip": Stored("flip", Flip()),
    "rotate90": Stored("rotate90", Rotate90()),
    "letterbox": Stored("letterbox", Letterbox()),
    "elastic": Stored("elastic", Elastic(strength=8)),
}


class WarpPage(OperatorPage):
    title = "Warp"
    first_photo = "images/rocket.jpg"

    @property
    def stored(self) -> Stored[Any]:
        return WARPS[WARP_VIEW.value.mode]

    def recipe_settings(self) -> dict[str, Any]:
        view = WARP_VIEW.value
        return {"box_from": view.box_from, "keypoint_pairs": () if view.no_sides else None}

    def adopt(self, recipe: Recipe) -> None:
        if len(recipe.steps) == 1 and recipe.steps[0].op in WARPS:
            WARP_VIEW.update(mode=recipe.steps[0].op, box_from=recipe.box_from, no_sides=recipe.keypoint_pairs == ())
        super().adopt(recipe)

    def sections(self, chosen: Selection) -> list[Section]:
        size = {"usual": (16, max(2048, *chosen.flat.size))}
        mirrors_keypoints = WARP_VIEW.value.mode == "flip" and chosen.flat.boxes.keypoints is not None
        rules = ["box_from", "no_sides"] if mirrors_keypoints else ["box_from"]
        boxes = replace(WARP_VIEW.section(rules), name=f"{WARP_VIEW.name} boxes")
        return [WARP_VIEW.section(["mode"]), *live.frame_sections(chosen), self.step_section(size=size), boxes]

    def scene(self, work: ComputedDraw) -> Scene:
        trace, marks, frame = work.trace, work.outcome.marks, work.chosen.frame
        sample, result = in_view(trace, work.sample, frame), trace.result
        outlines = [*object_outlines(sample, trace.shares, named=False), *mark_layers(marks, 0, dim=True)]
        before = pane_of("Before, and how much of each object stays in view", sample, outlines)
        grid = [mark for mark in marks if mark.role == "line"]
        title, place = "After, {1} × {0}".format(*result.size), placement(result, sample, "result")
        after = stage_pane(title, trace, result, mark_layers(grid, None), at=frame, **place)
        padding = 1 - sum(piece.area or 0 for piece in result.pieces) / np.prod(result.size)
        padded = Headline(
            "Padding", percent(round(padding, 6) + 0.0), "The share of the result that the image leaves bare."
        )
        counts = [*object_headlines(trace), *keypoint_headlines(trace), *size_headlines(trace)]
        if grid:
            meaning = (
                "a grid in the middle slice" if work.sample.kind == "volume" else "a grid that bends with the image"
            )
            return Scene([before, after], counts, legend=[(palette.WHITE, meaning)])
        legend = [(palette.series_colour(0), "what the result shows")] if any(m.source == 0 for m in marks) else []
        return Scene([before, after], [*counts, *_looseness(trace), padded], legend=legend)

    def dragged(self, work: ComputedDraw, drag: Drag) -> None:
        """A rectangle on the result becomes the box around that part of the sample."""
        xyxy: Floats = np.array(drag.xyxy, np.float64)
        if drag.pane:
            xyxy = enclosing(xyxy, np.linalg.inv(matrix_of(work.trace.result)))
        x1, y1, x2, y2 = np.nan_to_num(xyxy).clip(0, np.tile(work.sample.bounds[2:], 2)).round().astype(int).tolist()
        if x1 < x2 and y1 < y2:
            super().dragged(work, Drag(0, (x1, y1, x2, y2)))


def _looseness(trace: Trace) -> list[Headline]:
    boxes = trace.result.boxes[trace.result.boxes.is_object]
    points = [np.concatenate(rings_of(each) or [np.zeros((1, 2))]) for each in boxes.segments]
    tight = np.array([np.ptp(each, axis=0).prod() for each in points])
    counts = counts_for_looseness(area(boxes.xyxy), tight, boxes.visible)
    ratios = area(boxes.xyxy)[counts] / tight[counts]
    return [Headline("Looseness", f"{ratios.mean():.2f} ×", LOOSENESS.help)] if len(ratios) else []
