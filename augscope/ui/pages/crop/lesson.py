"""The crop: each attempt, and why it was rejected."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from augscope.drawing import palette
from augscope.drawing.layers import object_outlines, pane_of
from augscope.drawing.numbers import rounded
from augscope.drawing.raster import levels_of
from augscope.drawing.scene import Layer, Outlines, Scene
from augscope.recipe import Trace
from augscope.steps import DistortedCrop, RecipeEntry
from augscope.ui.pages.crop.page import CROP
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.tabs.lesson import Lesson, LessonPreset, StepThrough
from augscope_ops.explain import CropAttempt, crop_attempts

_ARGUMENTS = (
    "min_object_covered",
    "aspect_ratio_range",
    "area_range",
    "max_attempts",
    "use_image_if_no_bounding_boxes",
)


def attempts_of(work: ComputedDraw) -> list[CropAttempt]:
    """Return every window that the draw in view has tried."""
    sample = work.outcome.sources[0]
    options = {name: work.choice[name] for name in _ARGUMENTS}
    return crop_attempts((*sample.size, 3), DistortedCrop.operator_boxes(sample), seed=work.choice["seed"], **options)


def _corners(attempts: Sequence[CropAttempt]) -> np.ndarray:
    y, x, height, width = np.array([each.window for each in attempts if each.window]).reshape(-1, 4).T
    return np.column_stack([x, y, x + width, y + height])


class CropLesson(Lesson):
    name = "distorted_crop"
    draws_searched = 100

    def walk(self, work: ComputedDraw) -> StepThrough:
        sample, attempts = work.outcome.sources[0], attempts_of(work)
        objects = sample.but(boxes=sample.boxes[DistortedCrop.steering_rows(sample)])
        least = work.choice["min_object_covered"]

        def frame(number: int) -> Scene:
            if number == len(attempts):
                result = work.trace.result
                gave_up = f"All {len(attempts):,} attempts were rejected, so the result is the whole image."
                pane = pane_of("", result, object_outlines(result), levels=levels_of(sample.image), link="result")
                return Scene([pane], remark=gave_up if work.trace.fell_back else "The accepted window is the result.")
            attempt, words = attempts[number], f"Attempt {number + 1}, aspect {attempts[number].aspect:.2f}"
            layers: list[Layer] = [Outlines(_corners(attempts[:number]), palette.WHITE, "faint")]
            if attempt.covered is None:
                words += ": rejected, since no window of that shape and of an allowed area fits the image."
                return Scene([pane_of("", sample, [*layers, *object_outlines(objects, tagged=False)])], remark=words)
            accepted, best = attempt.verdict == "accepted", float(attempt.covered.max())
            covered, asked = _percents(best, least)
            what = f"the best-covered object ({covered})" if len(objects.boxes) else f"the image ({covered})"
            words += (
                f": {'accepted' if accepted else 'rejected'}, since it holds {'enough' if accepted else 'too little'}"
            )
            words += f" of {what}. It needs {asked}."
            layers += object_outlines(objects, attempt.covered[: len(objects.boxes)], named=False)
            layers.append(Outlines(_corners([attempt]), palette.LIME if accepted else palette.YELLOW, "window"))
            return Scene([pane_of("", sample, layers)], legend=[(palette.WHITE, "earlier attempts")], remark=words)

        return StepThrough(len(attempts) + 1, frame)

    def explanation(self, work: ComputedDraw) -> Sequence[str]:
        choice = work.choice
        return [
            "Each attempt draws an aspect ratio from {:g} to {:g}, ".format(*choice["aspect_ratio_range"])
            + "a height that gives {:.4g}% to {:.4g}% of the area, and a place. It is accepted if".format(
                *(100 * end for end in choice["area_range"])
            ),
            rf"$\displaystyle \max_i \frac{{|\text{{box}}_i \cap \text{{window}}|}}{{|\text{{box}}_i|}} "
            rf"\ge {choice['min_object_covered']:g}$",
            "That asks for **one** object, and lets all the others go. After "
            f"{choice['max_attempts']:,} rejections the whole image is returned. "
            f"This draw took {choice['attempts']:,}.",
        ]

    def presets(self, work: ComputedDraw) -> Sequence[LessonPreset]:
        aspect = work.sample.size[1] / work.sample.size[0]
        narrow = float(f"{0.2 * aspect:.2g}"), float(f"{0.5 * aspect:.2g}")
        return [
            LessonPreset(
                "TensorFlow's defaults",
                "A tenth of one object is enough, so crops often lose others, as this one does.",
                DistortedCrop(),
                lambda trace: (_shares(trace) == 0).any(),
                "objects that lie apart",
            ),
            LessonPreset(
                "One whole object",
                "A cover of 1 protects one object. Others are still cut or lost.",
                DistortedCrop(min_object_covered=1, area_range=(0.05, 0.6)),
                lambda trace: len(shares := _shares(trace)) and shares.max() == 1 > shares.min(),
                "several objects, of which one fits in 60% of the image",
            ),
            LessonPreset(
                "Silent fallback",
                "When no window is accepted, the image is not cropped at all, and TensorFlow does not say so.",
                DistortedCrop(min_object_covered=1, area_range=(0.0001, 0.0005), max_attempts=10),
                lambda trace: trace.fell_back,
                "objects that are larger than the windows tried",
            ),
            LessonPreset(
                "Shapes that cannot fit",
                "A large area and a narrow shape rule each other out, whatever the objects: every attempt fails.",
                DistortedCrop(area_range=(0.7, 1), aspect_ratio_range=narrow, max_attempts=10),
                lambda trace: trace.fell_back,
                "an image of the shape that it was set up for",
            ),
        ]

    def adopt(self, step: RecipeEntry) -> None:
        CROP.set(DistortedCrop(**dict(step)))


def _shares(trace: Trace) -> np.ndarray:
    return trace.shares[trace.original.boxes.is_object]


def _percents(share: float, least: float) -> tuple[str, str]:
    """Write a covered share and the least that is asked for, so that they compare as the numbers do."""
    asked = f"{100 * least:.4g}"
    return f"{rounded(100 * share, lambda shown: (shown >= float(asked)) == (share >= least), 0)}%", f"{asked}%"
