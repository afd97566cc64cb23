"""The page of the box-aware random crop."""

from __future__ import annotations

from augscope.drawing.draw_scenes import object_headlines
from augscope.drawing.layers import mark_layers, mask_tints, object_outlines, pane_of
from augscope.drawing.numbers import percent
from augscope.drawing.scene import Headline, Scene
from augscope.steps import DistortedCrop
from augscope.ui.pages.operator import OperatorPage
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.stored import Stored

CROP = Stored("distorted_crop", DistortedCrop())


class CropPage(OperatorPage):
    title = "Crop"
    first_photo = "images/coffee.jpg"
    stored = CROP

    def scene(self, work: ComputedDraw) -> Scene:
        sample, result, facts, marks = work.sample, work.trace.result, work.outcome.facts, work.outcome.marks
        outlines = object_outlines(sample, work.trace.shares, named=False)
        before = pane_of(
            "The crop, and how much of each object it covers", sample, [*outlines, *mark_layers(marks, 0, dim=True)]
        )
        after = pane_of(
            "Result, {1} × {0}".format(*result.size),
            result,
            object_outlines(result),
            mask_tints(result, 0.25),
            levels=before.levels,
            frame=marks[0].coordinates[0].tolist(),
        )
        attempts = f"{facts['attempts']}, gave up" if facts["fell_back"] else str(facts["attempts"])
        headlines = [
            Headline("Area", percent(facts["area"]), "The crop's share of the image."),
            Headline("Aspect", f"{facts['aspect']:.2f}", "Its width over its height."),
            Headline("Attempts", attempts, "How many crops were tried."),
        ]
        return Scene([before, after], [*headlines, *object_headlines(work.trace)])
