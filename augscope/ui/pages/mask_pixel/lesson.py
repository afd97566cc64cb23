"""The mask pixel: count, draw k, find the k-th."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.device import Device
from augscope.drawing import palette
from augscope.drawing.layers import mark_layers, pane_of
from augscope.drawing.raster import levels_of
from augscope.drawing.scene import Layer, Lines, Points, Scene, Tint
from augscope.formats import label_counts
from augscope.recipe import Trace
from augscope.steps import ForegroundCrop, RecipeEntry
from augscope.steps.foreground_crop import is_foreground, operator_input
from augscope.ui.pages.mask_pixel.page import FOREGROUND, HIT, PIXEL, foreground_tints
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.library import SAMPLES
from augscope.ui.tabs.lesson import Lesson, LessonPreset, StepThrough
from augscope_ops.explain import PixelDraw, pixel_draw

_STAGES = 4
"""Frames in which the count runs up to k."""


def _rule(work: ComputedDraw) -> tuple[Any, Any]:
    """The threshold and the value that the draw in view looked for."""
    sought = work.choice["sought"]
    return (work.choice["threshold"], None) if math.isnan(sought) else (None, int(sought))


def draw_of(work: ComputedDraw) -> PixelDraw:
    """Return how the draw in view came to its pixel."""
    forced = work.choice["forced"]
    mask, rule = operator_input(work.sample, *_rule(work), Device())
    return pixel_draw(
        mask, foreground=forced, seed=work.choice["seed"], first=work.trace.draw, **rule if forced else {}
    )


class MaskPixelLesson(Lesson):
    name = "foreground_crop"

    def walk(self, work: ComputedDraw) -> StepThrough:
        sample, draw, levels = work.sample, draw_of(work), levels_of(work.sample.image)
        shape = sample.image.shape[:-1]
        eligible = np.ones(shape, np.bool_)
        if work.choice["forced"] and not draw.fell_back and sample.mask is not None:
            eligible = is_foreground(sample.mask, *_rule(work), sample.ignore_label)
        by_row = np.count_nonzero(eligible.reshape(-1, shape[-1]), axis=1).cumsum()

        def picture(place: Sequence[int], words: str, layers: Sequence[Layer] = (), counted: bool = False) -> Scene:
            """Show the slice of a place; if `counted`, with the eligible pixels before it in another colour."""
            *front, y, x = place
            codes: NDArray[np.uint8] = eligible[tuple(front)].astype(np.uint8)
            codes.reshape(-1)[: (y * shape[-1] + x) * counted] *= 2
            tint = Tint(codes, np.ascontiguousarray, [FOREGROUND, HIT], 0.55)
            pane = pane_of(f"z = {front[0]}" if front else "", sample.frame(place[0]), layers, [tint], levels=levels)
            return Scene([pane], legend=[(FOREGROUND, "eligible"), (HIT, "counted")], remark=words)

        def frame(number: int) -> Scene:
            if number == 0:
                why = "There is no foreground, so all" if draw.fell_back else "This draw is not forced, so all"
                why = "" if work.choice["forced"] and not draw.fell_back else f"{why} "
                return picture(draw.position, f"Count. {why}{draw.eligible:,} pixels are eligible.")
            if number == 1:
                return picture(
                    draw.position, f"Draw k from 0 to {draw.eligible - 1:,}, all equally likely: k = {draw.k:,}."
                )
            if number < _STAGES + 1:
                row = int(np.searchsorted(by_row, draw.k * (number - 1) // _STAGES, side="right"))
                *front, y = map(int, np.unravel_index(row, shape[:-1]))
                line = Lines(np.array([[[0, y], [shape[-1], y]]]), palette.WHITE, "dashed")
                words = f"Count again, row by row: {by_row[row - 1] if row else 0:,} of {draw.k:,} so far."
                return picture([*front, y, 0], words, [line], counted=True)
            if number == _STAGES + 1:
                ring = Points(np.array([draw.position[:-3:-1]]), palette.WHITE, ringed=True)
                where = ", ".join(f"{axis} {at}" for axis, at in zip("xyz", draw.position[::-1], strict=False))
                return picture(
                    draw.position, f"With {draw.k:,} before it, the pixel is at {where}.", [ring], counted=True
                )
            patch = work.outcome.sample.frame(draw.position[0] - work.choice["begin"][0])
            layers, tints = mark_layers(work.outcome.marks, None), foreground_tints(patch, work.choice)
            edge = "padded at the edge" if work.choice["pad"] else "moved inside the image if need be"
            return Scene(
                [pane_of("", patch, layers, tints, levels=levels, link="patch")], remark=f"The patch around it, {edge}."
            )

        return StepThrough(_STAGES + 3, frame)

    def explanation(self, work: ComputedDraw) -> Sequence[str]:
        draw, (threshold, value) = draw_of(work), _rule(work)
        rule = rf"\text{{mask}} > {threshold or 0:g}" if value is None else rf"\text{{mask}} = {value}"
        which = f"Here those with ${rule}$ are." if work.choice["forced"] and not draw.fell_back else "Here all are."
        return [
            f"The operator counts the eligible pixels, draws a $k$ below that count, and finds the $k$-th. {which}",
            rf"$\displaystyle P(\text{{pixel}}) = \frac{{1}}{{{draw.eligible}}} \qquad k = {draw.k}$",
            "Every eligible **pixel** is as likely as any other, so a class comes up in proportion to its area. "
            "Balancing picks a label first, and then a pixel of it.",
        ]

    def presets(self, work: ComputedDraw) -> Sequence[LessonPreset]:
        usual = ForegroundCrop(size=dict(work.step)["size"])
        return [
            LessonPreset(
                "Any pixel",
                "Unforced draws find the foreground only as often as its area says.",
                usual.but(foreground_share=0),
                lambda trace: _label_count(trace) > 0,
                "a mask with some foreground",
            ),
            LessonPreset(
                "Forced foreground",
                "Every draw is on the foreground, and each label takes as many as its area says.",
                usual,
                lambda trace: _label_count(trace) > 0,
                "a mask with some foreground",
            ),
            LessonPreset(
                "Balanced",
                "Picking the label first gives small classes as many draws as large ones.",
                usual.but(balance=True),
                lambda trace: _label_count(trace) > 1,
                "a mask with several labels",
            ),
            LessonPreset(
                "A label that is absent",
                "With nothing eligible, any pixel is drawn, and DALI does not say so.",
                usual.but(value=-1),
                lambda trace: trace.fell_back,
                "a mask without the label −1",
            ),
        ]

    def adopt(self, step: RecipeEntry) -> None:
        PIXEL.set(ForegroundCrop(**dict(step)))


def _label_count(trace: Trace) -> int:
    """How many of the mask's labels are foreground."""
    mask, ignored = trace.original.mask, trace.original.ignore_label
    counts = {} if mask is None else SAMPLES.derived(mask, "label counts", lambda: label_counts(mask))
    return sum(label > 0 and label != ignored for label in counts)
