"""The picture of one draw of a recipe, stage by stage."""

from __future__ import annotations

from collections.abc import Sequence

import numpy as np

from augscope.recipe import Stage, Trace
from augscope.steps import Mark
from augscope.steps.layouts import Pasted
from augscope.ui.session.compute import Work
from augscope.ui.viewer.draws import kept_detections, object_headlines, stage_pane, weights_headline
from augscope.ui.viewer.layers import mark_layers
from augscope.ui.viewer.scene import Headline, Scene

_MOST_PANES = 6


def _frame_after(stage: Stage, frame: Sequence[float]) -> Sequence[float]:
    """Where a stage's result lies in the original's coordinates, so that the two zoom together."""
    windows = [mark for mark in stage.outcome.marks if mark.role == "region"]
    if not windows or isinstance(stage.outcome, Pasted):
        return frame
    start, end = np.reshape(frame, (2, 2))
    shares = windows[0].coordinates.reshape(2, 2) / stage.outcome.sources[0].bounds[2:]
    return (start + shares * (end - start)).ravel().tolist()


def _places(stage: Stage) -> list[Mark]:
    return [mark for mark in stage.outcome.marks if mark.role in ("point", "region")]


def scene_of(work: Work, in_hand: int | None) -> Scene:
    """Show the original and every stage; of a long recipe, the first, the last and those around the step in hand."""
    trace = work.trace
    numbered = [(number, stage) for number, stage in enumerate(trace.stages, 1) if stage.step.enabled]
    frame: Sequence[float] = trace.original.bounds.tolist()
    panes = {}
    for at, (number, stage) in enumerate([(0, None), *numbered]):
        # The crop that comes next is drawn where it is cut from.
        coming = numbered[at][1] if at < len(numbered) else None
        layers = [] if coming is None or isinstance(coming.outcome, Pasted) else mark_layers(_places(coming), 0)
        if stage is None:
            title, sample = "Original", trace.original
        else:
            title = f"{number}. {stage.step.title}" + ("" if stage.choice else ": skipped in this draw")
            sample, frame = stage.outcome.sample if coming else trace.result, _frame_after(stage, frame)
            layers += mark_layers(_places(stage), None) + kept_detections(trace.stages[:number], sample)
        panes[number] = stage_pane(title, trace, sample, layers, frame=frame, tagged=stage is None or coming is None)
    ends = min(panes), max(panes)
    shown = sorted(panes, key=lambda number: (number not in ends, abs(number - (in_hand or 0) - 0.6)))[:_MOST_PANES]
    return Scene([panes[number] for number in sorted(shown)], _headlines(trace))


def _headlines(trace: Trace) -> list[Headline]:
    result = trace.result
    headlines = [Headline("Result", " × ".join(map(str, result.image.shape[-2::-1]))), *object_headlines(trace)]
    if trace.recipe.min_visible:
        shares = trace.shares[trace.original.boxes.is_object]
        dropped = np.count_nonzero((shares > 0) & (shares <= trace.recipe.min_visible))
        headlines.append(Headline("Dropped", str(dropped), "Cut so far that the recipe takes them out of the labels."))
    if any(isinstance(stage.outcome, Pasted) for stage in trace.stages):
        headlines.append(weights_headline(result))
    if kept_detections(trace.stages, result):
        headlines.append(Headline("Detections kept", f"{len(result.detections):,}"))
    return headlines
