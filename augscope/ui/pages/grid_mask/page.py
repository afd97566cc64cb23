"""The GridMask page."""

from __future__ import annotations

import numpy as np

from augscope.drawing.draw_scenes import object_headlines
from augscope.drawing.layers import mask_tints, object_outlines, pane_of
from augscope.drawing.numbers import percent
from augscope.drawing.scene import Headline, Scene
from augscope.steps import GridMask
from augscope.ui.pages import live
from augscope.ui.pages.operator import OperatorPage
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.library import Selection
from augscope.ui.session.stored import Section, Stored

GRID_MASK = Stored("grid_mask", GridMask())


class GridMaskPage(OperatorPage):
    title = "GridMask"
    first_photo = "images/coins.jpg"
    stored = GRID_MASK

    def sections(self, chosen: Selection) -> list[Section]:
        longest = max(400, max(chosen.flat.size) // 400 * 100)
        shift = {"usual": (0, longest)}
        return [
            *live.frame_sections(chosen),
            self.step_section(tile={"usual": (4, longest)}, shift_x=shift, shift_y=shift),
        ]

    def scene(self, work: ComputedDraw) -> Scene:
        sample, result, shares = work.sample, work.outcome.sample, work.trace.shares
        with_mask = GRID_MASK.value.blank_mask
        before = pane_of("Before", sample, object_outlines(sample), mask_tints(sample) if with_mask else ())
        lost, kept = sample.but(boxes=sample.boxes[shares == 0]), work.trace.result
        outlines = object_outlines(kept, kept.boxes.visible, named=False)
        outlines += object_outlines(lost, shares[shares == 0], named=False)
        after = pane_of("After", result, outlines, mask_tints(result) if with_mask else (), levels=before.levels)
        headlines = [Headline("Blanked", f"{work.outcome.facts['blanked']:.1%}", "The share of all pixels set to 0.")]
        if (objects := sample.boxes.is_object).any():
            least = Headline("Least visible", percent(np.min(shares[objects])), "The object of which least shows.")
            headlines += [*object_headlines(work.trace), least]
        return Scene([before, after], headlines)
