"""The warp: why a turned box grows."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np

from augscope.core.boxes import area
from augscope.core.sample import Sample
from augscope.drawing import palette
from augscope.drawing.draw_scenes import in_view, stage_pane
from augscope.drawing.layers import pane_of
from augscope.drawing.numbers import exact
from augscope.drawing.placing import Floats, around, carried, corners_of, enclosing, matrix_of
from augscope.drawing.raster import levels_of
from augscope.drawing.scene import Layer, Lines, Outlines, Scene
from augscope.plan.originals import outline_of
from augscope.recipe import Trace
from augscope.steps import Affine, Elastic, RecipeEntry
from augscope.ui.pages.warp.bend_lesson import bend_explanation, bend_presets, bend_walk
from augscope.ui.pages.warp.page import WARP_VIEW, WARPS
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.tabs.lesson import Lesson, LessonPreset, StepThrough

_OLD, _NEW, _TIGHT = palette.CYAN, palette.MAGENTA, palette.YELLOW
_SMALL = 32


class FollowedObject(NamedTuple):
    """The object that the lesson follows: what to call it, its box, and its `shape` as polygons."""

    name: str
    xyxy: Floats
    rings: Sequence[Floats]
    shape: str


def followed(trace: Trace) -> FollowedObject:
    """Pick the largest of the objects that stay most in view. Where it has no outline, an ellipse stands in."""
    sample, boxes = trace.original, trace.original.boxes
    name, xyxy = "a made-up object", sample.bounds[[2, 3, 2, 3]] * (0.3, 0.4, 0.7, 0.6)
    if len(rows := np.flatnonzero(boxes.is_object)):
        row = max(rows, key=lambda row: (trace.shares[row], area(boxes.xyxy[row])))
        name, xyxy = sample.class_name(boxes.labels[row]), boxes.xyxy[row].clip(0, np.tile(sample.bounds[2:], 2))
        if boxes.corners is not None and np.isfinite(boxes.corners[row]).all():
            return FollowedObject(name, xyxy, [boxes.corners[row]], "its rotated box")
        if rings := outline_of(boxes.segments[row]):
            return FollowedObject(name, xyxy, rings, "its outline")
    angles = np.linspace(0, 2 * np.pi, 72, endpoint=False)
    ellipse = (xyxy[:2] + xyxy[2:] + np.column_stack([np.cos(angles), np.sin(angles)]) * (xyxy[2:] - xyxy[:2])) / 2
    return FollowedObject(name, xyxy, [ellipse], "an ellipse that stands in for its outline")


def _sides(xyxy: Floats) -> tuple[int, int]:
    width, height = np.rint(xyxy[2:] - xyxy[:2]).clip(1).astype(int).tolist()
    return width, height


def _sum(name: str, factors: Floats, xyxy: Floats, side: int) -> str:
    """Write how a side of the new box comes about, with enough digits for the sum to give that very `side`."""
    for decimals in range(6):
        (a, b), (width, height) = factors.round(decimals + 3), (xyxy[2:] - xyxy[:2]).round(decimals)
        if abs(a * width + b * height - side) < 0.5:
            break
    return rf"${name} = {exact(a)} \times {exact(width)} + {exact(b)} \times {exact(height)} \approx {side}$"


class WarpLesson(Lesson):
    name = "warp"
    draws_searched = 20

    def walk(self, work: ComputedDraw) -> StepThrough:
        if isinstance(work.step, Elastic):
            return bend_walk(work)
        trace, frame = work.trace, work.chosen.frame
        matrix, one, levels = matrix_of(trace.result), followed(trace), levels_of(work.sample.image)
        corners, rings = carried(corners_of(one.xyxy), matrix), [carried(ring, matrix) for ring in one.rings]

        def scene(sample: Sample, layers: Sequence[Layer], words: str) -> Scene:
            pane = pane_of("", in_view(trace, sample, frame), layers, levels=levels, link=f"{sample is work.sample}")
            meanings = {_OLD: "the old box", _NEW: "the box around its corners", _TIGHT: "the object's shape"}
            colours = [layer.colour for layer in layers if isinstance(layer.colour, str)]
            return Scene([pane], legend=[each for each in meanings.items() if each[0] in colours], remark=words)

        first: list[Layer] = [Outlines(one.xyxy[None], _OLD, "bold"), Lines(one.rings, _TIGHT, closed=True)]
        opening = "The box of {} is {} × {}. Inside it lies {}.".format(one.name, *_sides(one.xyxy), one.shape)
        scenes = [scene(work.sample, first, opening)]
        if np.isfinite(np.concatenate([corners, *rings])).all():
            loose, tight = around(corners), around(np.concatenate(rings))
            moved: list[Layer] = [Lines([corners], _OLD, "bold", closed=True), Lines(rings, _TIGHT, closed=True)]
            enclosed: list[Layer] = [*moved, Outlines(loose[None], _NEW, "bold")]
            (width, height), (least_width, least_height) = _sides(loose), _sides(tight)
            times = width * height / (least_width * least_height)
            steps: list[tuple[list[Layer], str]] = [
                (moved, "The box's four corners move as the pixels do, so it still fits as well as it did."),
                (enclosed, f"A label must be upright. The upright box around those corners is {width} × {height}."),
                (
                    [*enclosed[1:], Outlines(tight[None], _TIGHT, "dashed")],
                    f"The box around {one.shape} is {least_width} × {least_height}. The one around the corners has "
                    f"{times:.2f} times that area.",
                ),
            ]
            scenes += [scene(trace.result, layers, words) for layers, words in steps]
        source = "moved corners" if trace.recipe.box_from == "corners" else "shape, where the labels give one"
        last = f"This is the result. A box encloses what the image still shows of the object's {source}."
        if trace.result.boxes.corners is not None:
            last += " A rotated box turns with its object, so it does not grow."
        scenes.append(Scene([stage_pane("", trace, trace.result, at=frame, link="False")], remark=last))
        return StepThrough(len(scenes), scenes.__getitem__)

    def explanation(self, work: ComputedDraw) -> Sequence[str]:
        if isinstance(work.step, Elastic):
            return bend_explanation(work)
        matrix, xyxy = matrix_of(work.trace.result), followed(work.trace).xyxy
        why = (
            "A box does not say where in it the object is, so the new box must enclose all four moved corners, which "
            "mostly hold background. A square that is turned by 45° gets twice its area. Where an object has an "
            "outline, its box encloses that instead, unless you choose *Its corners* under *Box around*."
        )
        if matrix[2, :2].any():
            return ["With a perspective, each corner is also divided by its own depth.", why]
        factors, results = np.abs(matrix[:2, :2] / matrix[2, 2]), _sides(enclosing(xyxy, matrix))
        sums = [_sum(name, row, xyxy, side) for name, row, side in zip("WH", factors, results, strict=True)]
        turned = [r"$W = s\,(w\,|\cos\theta| + h\,|\sin\theta|)$", r"$H = s\,(w\,|\sin\theta| + h\,|\cos\theta|)$"]
        return [
            r"A box of $w \times h$, scaled by $s$ and turned by $\theta$, needs an upright box of",
            "  \n".join(turned),
            "The factors are the entries of the warp's matrix, without their signs. In this draw:",
            "  \n".join(sums),
            why,
        ]

    def presets(self, work: ComputedDraw) -> Sequence[LessonPreset]:
        if isinstance(work.step, Elastic):
            return bend_presets()
        return [
            LessonPreset(
                "An eighth of a turn",
                "At 45° a box grows most: to at least twice its area, and more if it is long and thin.",
                Affine(degrees=45),
                lambda trace: _growth(trace) >= 2 - 1e-9,
                "a box",
            ),
            LessonPreset(
                "A quarter turn",
                "At 90° the box is upright again, so it does not grow. Nor does a flip loosen it.",
                Affine(degrees=90),
                lambda trace: abs(_growth(trace) - 1) < 1e-9,
                "a box",
            ),
            LessonPreset(
                "Shear",
                "A shear keeps an object's area, but its box grows all the same.",
                Affine(shear_x=25),
                lambda trace: _growth(trace) > 1.05,
                "a box that is not very flat",
            ),
            LessonPreset(
                "Nothing lost, all small",
                f"Shrinking loses no object, so it looks harmless. But now more of them are under {_SMALL} pixels.",
                Affine(scale=0.25),
                lambda trace: _small(trace.result) > _small(trace.original),
                f"an object of {_SMALL} to {4 * _SMALL} pixels",
            ),
        ]

    def adopt(self, step: RecipeEntry) -> None:
        WARP_VIEW.update(mode=step.op)
        if isinstance(step, Affine):  # These presets show what becomes of a box that has no outline.
            WARP_VIEW.update(box_from="corners")
        WARPS[step.op].set(step)


def _growth(trace: Trace) -> float:
    """The area of the followed object's new box over that of its old one, before the image's edge cuts it."""
    xyxy = followed(trace).xyxy
    return float(area(enclosing(xyxy, matrix_of(trace.result))) / area(xyxy))


def _small(sample: Sample) -> int:
    return int(np.count_nonzero(area(sample.boxes.xyxy[sample.boxes.is_object]) < _SMALL**2))
