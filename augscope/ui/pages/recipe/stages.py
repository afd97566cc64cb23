"""The image of one draw of a recipe, stage by stage."""

from __future__ import annotations

from typing import Any

import numpy as np

from augscope.drawing import palette
from augscope.drawing.draw_scenes import (
    depth_notices,
    in_view,
    kept_detections,
    keypoint_headlines,
    object_headlines,
    size_headlines,
    stage_pane,
    weights_headline,
)
from augscope.drawing.layers import mark_layers, stretch_of
from augscope.drawing.placing import matrix_of, placement
from augscope.drawing.raster import levels_of
from augscope.drawing.scene import Headline, Outlines, Pane, Scene
from augscope.recipe import Stage, Trace
from augscope.steps import Mark, Step
from augscope.steps.layouts import Pasted
from augscope.ui.session.compute import ComputedDraw

_MOST_PANES, _MOST_IN_STRIP = 4, 12


def _numbers_shown(work: ComputedDraw, in_hand: int | None) -> tuple[list[int], list[int]]:
    """Return the stages that get a large pane, and those that get a small one. The original is 0.

    A short recipe has a large pane for each. A long one has them for the input and the output of the step in hand, and
    for the result, over a strip of all.
    """
    numbers = [0, *(number for number, step in enumerate(work.recipe.steps, 1) if step.enabled)]
    if len(numbers) <= _MOST_PANES:
        return numbers, []
    at = next((at for at, number in enumerate(numbers) if number > (in_hand or 0)), len(numbers) - 1)
    first = max(0, min(at - _MOST_IN_STRIP // 2, len(numbers) - _MOST_IN_STRIP))
    return sorted({numbers[at - 1], numbers[at], numbers[-1]}), numbers[first : first + _MOST_IN_STRIP]


def step_of_pane(work: ComputedDraw, in_hand: int | None, pane: int) -> int:
    """Return the index of the step whose output a pane shows; for the original, the first."""
    large, small = _numbers_shown(work, in_hand)
    return max(0, [*large, *small][pane] - 1)


def scene_of(work: ComputedDraw, in_hand: int | None) -> Scene:
    """Show the original and the stages."""
    large, small = _numbers_shown(work, in_hand)
    panes = [_pane(work, number, large[-1]) for number in large]
    panes += [_thumbnail(work, number, number - 1 == in_hand) for number in small]
    return Scene(panes, _headlines(work.trace), depth_notices(work.trace))


def _places(stage: Stage) -> list[Mark]:
    return [mark for mark in stage.outcome.marks if mark.role in ("point", "region", "polygon")]


def _title(trace: Trace, number: int) -> str:
    if not number:
        return "Original"
    stage = trace.stages[number - 1]
    return f"{number}. {stage.step.title}" + ("" if stage.choice else ": skipped")


def _pane(work: ComputedDraw, number: int, last: int) -> Pane:
    trace = work.trace
    samples, layers = [trace.original, *(stage.outcome.sample for stage in trace.stages[:number])], []
    sample, title = trace.result if number and number == last else samples[-1], _title(trace, number)
    # What the next step takes is drawn where it is taken from.
    coming = next((stage for stage in trace.stages[number:] if stage.step.enabled), None)
    if coming and not isinstance(coming.outcome, Pasted):
        layers += mark_layers(_places(coming), 0)
    if number:
        layers += mark_layers(_places(trace.stages[number - 1]), None) + kept_detections(trace.stages[:number], sample)
    # Turned stages zoom together for as long as no step moves them further.
    moved = next(at for at, each in enumerate(samples) if np.array_equal(matrix_of(each), matrix_of(samples[-1])))
    options: dict[str, Any] = placement(sample, trace.original, f"stage {moved}") | {"tagged": number in (0, last)}
    title = "Result" if number == last >= _MOST_PANES else title
    return stage_pane(title, trace, sample, layers, at=work.chosen.frame, **options)


def _thumbnail(work: ComputedDraw, number: int, in_hand: bool) -> Pane:
    trace = work.trace
    sample = in_view(trace, trace.stages[number - 1].outcome.sample if number else trace.original, work.chosen.frame)
    is_alike = trace.keeps_levels and sample.image.dtype == trace.original.image.dtype
    levels = levels_of(trace.original.image if is_alike else sample.image)
    layers = [Outlines(sample.bounds[None], palette.YELLOW, "bold")] if in_hand else []
    look: dict[str, Any] = {"levels": levels, "stretch": stretch_of(sample), "minor": True, "in_strip": True}
    return Pane(_title(trace, number), sample.image, layers, link=f"strip {number}", **look)


def _headlines(trace: Trace) -> list[Headline]:
    result, tracked = trace.result, trace.tracked.boxes
    size = Headline("Result", " × ".join(map(str, result.image.shape[-2::-1])))
    headlines = [size, *object_headlines(trace), *keypoint_headlines(trace)]
    kept = np.count_nonzero(result.boxes.is_object)
    has_objects = len(tracked) + len(trace.original.boxes) + kept > 0
    if trace.recipe.has_filters and has_objects:
        dropped = max(0, np.count_nonzero(tracked.is_object & (tracked.visible > 0)) - kept)
        explained = "Objects that still show, but so little or so thin that the recipe takes them out of the labels."
        headlines.append(Headline("Dropped", str(dropped), explained))
    if any(stage.choice and isinstance(stage.step, Step) and stage.step.traits.layers > 1 for stage in trace.stages):
        if has_objects:
            headlines.append(Headline("In the result", str(kept), "The objects that it has labels for, partners' too."))
        if len(result.weights) <= 2:
            headlines.append(weights_headline(result))
    if kept_detections(trace.stages, result):
        headlines.append(Headline("Detections kept", f"{len(result.detections):,}"))
    return headlines + size_headlines(trace) if trace.recipe.augmentations else headlines
