"""Suppression, one decision a step."""

from __future__ import annotations

from collections.abc import Sequence
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from augscope.core.findings import counted
from augscope.drawing import palette
from augscope.drawing.layers import detection_layers, detection_outlines, pane_of
from augscope.drawing.scene import Layer, Scene
from augscope.recipe import Recipe, Trace
from augscope.statistics import judge
from augscope.steps import Nms, RecipeEntry
from augscope.ui.pages.nms.fusion import FusionReasons, fusion_explanation, fusion_walk
from augscope.ui.pages.nms.page import NMS, reasons_of
from augscope.ui.pages.nms.reasons import LOSER, WINNER, SuppressionReasons
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.tabs.lesson import Lesson, LessonPreset, StepThrough
from augscope.ui.widgets import charts

_MOST_BARS, _MOST_TOLD = 30, 5
_SHAPES = {"rotated IoU": "rotated boxes", "mask IoU": "masks"}


def state_after(reasons: SuppressionReasons, count: int) -> tuple[NDArray[np.bool_], NDArray[np.float32]]:
    """Return which boxes still wait for their turn once `count` have been kept, and every box's score."""
    kept = reasons.kept[:count]
    if reasons.is_soft:
        scores = reasons.scores_after(count)
        waiting = reasons.passing(scores)
    else:
        scores, waiting = reasons.scores, reasons.candidates & ~np.isin(reasons.suppressors, kept)
    waiting[kept] = False
    return waiting, scores


def _best_first(chosen: NDArray[np.bool_], scores: NDArray[np.float32]) -> NDArray[np.intp]:
    rows = np.flatnonzero(chosen)
    return rows[np.argsort(-scores[rows], kind="stable")]


class NmsLesson(Lesson):
    name = "nms"

    def walk(self, work: ComputedDraw) -> StepThrough:
        sample, reasons = work.sample, reasons_of(work)
        found, kept = sample.detections, reasons.kept
        if isinstance(reasons, FusionReasons):
            return fusion_walk(reasons, work.outcome.sample.detections)

        def frame(count: int) -> Scene:
            waiting, scores = state_after(reasons, min(count, len(kept)))
            now, left = found.but(scores=scores), int(waiting.sum())
            if count > len(kept):
                end = (
                    f"The output limit is reached, with {left:,} still waiting" if left else "No box is left to decide"
                )
                pane = pane_of("", sample, detection_layers(sample, now[kept]))
                return Scene([pane], remark=f"{end}. The result is {counted(len(kept), 'box')}.")
            layers: list[Layer] = [detection_outlines(sample, now[waiting], "faint", palette.WHITE, tagged=False)]
            words = f"{counted(left, 'box')} above the score threshold wait, best first."
            if count:
                (waited, before), winner = state_after(reasons, count - 1), kept[count - 1]
                waited[winner] = False
                with np.errstate(invalid="ignore"):
                    hit = _best_first(
                        waited & (~waiting | (scores < before)), before - scores if reasons.is_soft else before
                    )
                overlaps = reasons.overlaps(hit, [winner])[:, 0]

                def text(row: int) -> str:
                    falls = f"{before[hit[row]]:.2f} → {scores[hit[row]]:.2f}"
                    return falls if reasons.is_soft else f"{reasons.measure} {reasons.printed(overlaps[row], 2)}"

                layers += [
                    detection_outlines(sample, now[kept[: count - 1]], colour=palette.CYAN, tagged=False),
                    detection_outlines(sample, found[hit[_MOST_TOLD:]], "faint", LOSER, tagged=False),
                    replace(detection_outlines(sample, found[hit[:_MOST_TOLD]], "plain", LOSER), text=text),
                    detection_outlines(sample, now[[winner]], "bold", WINNER),
                    *reasons.shapes(hit[:_MOST_TOLD], LOSER),
                    *reasons.shapes([winner], WINNER, "bold"),
                ]
                fate = "Lower" if reasons.is_soft else "Drop"
                words = (
                    f"Keep the best that waits: {sample.class_name(found.labels[winner])} {scores[winner]:.2f}. "
                    f"{fate} {counted(len(hit), 'box')} with {reasons.measure} above {reasons.threshold:g}. "
                    f"Left: {left:,}."
                )
            fate = "lowered" if reasons.is_soft else "dropped"
            legend = [(WINNER, "kept now"), (LOSER, fate), (palette.CYAN, "kept before"), (palette.WHITE, "waiting")]
            return Scene([pane_of("", sample, layers)], legend=legend, remark=words)

        return StepThrough(len(kept) + 2, frame, (lambda count: _decay(reasons, count)) if reasons.is_soft else None)

    def explanation(self, work: ComputedDraw) -> Sequence[str]:
        reasons = reasons_of(work)
        if isinstance(reasons, FusionReasons):
            return fusion_explanation(reasons)
        among = " of its class" if reasons.options.get("labels") is not None else ""
        start = f"Keep the best box $M$ that still waits. Then, for every other box $b${among} with score $s$:"
        if not reasons.is_soft:
            measure = {
                "DIoU": r"\frac{|b \cap M|}{|b \cup M|} - \frac{\text{distance}^2}{\text{diagonal}^2}",
                "IoS": r"\frac{|b \cap M|}{\min(|b|, |M|)}",
                "overlap": r"\text{matrix}[b, M]",
            }.get(reasons.measure, r"\frac{|b \cap M|}{|b \cup M|}")
            rule = rf"drop $b$ if $\displaystyle {measure} > {reasons.threshold:g}$"
            if shapes := _SHAPES.get(reasons.measure):
                rule += f"\n\nThe areas are those of the {shapes} themselves."
            return [
                start,
                rule,
                "Repeat until none waits. A dropped box suppresses nothing, so overlap does not chain.",
            ]
        if reasons.options["method"] == "linear":
            rule = rf"$s \leftarrow s \, (1 - \text{{IoU}})$ if $\text{{IoU}} > {reasons.threshold:g}$"
        else:
            sigma = reasons.options["soft_nms_sigma"]
            rule = (
                rf"$\displaystyle s \leftarrow s \, \exp\left(-\frac{{\text{{IoU}}^2}}{{2 \times {sigma:g}}}\right)$"
                f"\n\nAt an IoU of 0.5, that leaves about {np.exp(-0.125 / sigma):.0%} of the score."
            )
        return [start, rule, "Repeat with the new scores. A box goes only when it falls to the score threshold."]

    def presets(self, work: ComputedDraw) -> Sequence[LessonPreset]:
        usual = NMS.initial
        return [
            LessonPreset(
                "Too strict",
                "A low threshold also removes true neighbours in a crowd. Colour against the labels to see which.",
                usual.but(iou_threshold=0.02),
                lambda trace: _hits(trace) < _hits(_usual(trace)),
                "labelled objects of one class that overlap",
            ),
            LessonPreset(
                "Too lax",
                "A high threshold leaves several boxes on one object.",
                usual.but(iou_threshold=0.9),
                lambda trace: _kept(trace) - _kept(_usual(trace)),
                "several detections of one object",
            ),
            LessonPreset(
                "Across classes",
                "A box now removes boxes of other classes too, be they second names for its object or other objects.",
                usual.but(per_class=False),
                lambda trace: _kept(_usual(trace)) - _kept(trace),
                "detections of different classes that overlap",
            ),
            LessonPreset(
                "Nested boxes",
                "A small box in a large one has a low IoU but a high IoS, so now one of the two goes.",
                usual.but(metric="ios"),
                lambda trace: _kept(_usual(trace)) - _kept(trace),
                "a small detection inside a large one",
            ),
            LessonPreset(
                "Soft-NMS",
                "Neighbours that hard NMS drops stay, with lower scores.",
                usual.but(method="gaussian", soft_nms_sigma=0.25),
                lambda trace: _kept(trace) - _kept(_usual(trace)),
                "detections that overlap",
            ),
        ]

    def adopt(self, step: RecipeEntry) -> None:
        NMS.set(Nms(**dict(step)))


def _usual(trace: Trace) -> Trace:
    """The same sample under the setting that the presets start from."""
    return Recipe(steps=[NMS.initial]).trace(trace.original)


def _kept(trace: Trace) -> set[int]:
    return set(trace.result.detections.rows.tolist())


def _hits(trace: Trace) -> int:
    return judge(trace.original.boxes, trace.result.detections, trace.original.detections).count("hit")


def _decay(reasons: SuppressionReasons, count: int) -> None:
    """Chart the best boxes' first scores, and what they have come down to."""
    rows, kept = _best_first(reasons.candidates, reasons.scores)[:_MOST_BARS], reasons.kept[:count]
    names = [charts.inert(reasons.name(row)) for row in rows]
    bar = {"type": "bar", "hovertext": names, "hovertemplate": "%{hovertext}: %{y:.3f}<extra></extra>"}
    now, is_kept = reasons.scores_after(len(kept))[rows], np.isin(rows, kept)
    traces = [
        bar | {"name": name, "y": scores.tolist(), "marker": {"color": colour}}
        for name, scores, colour in (
            ("first", reasons.scores[rows], "rgba(128,128,128,0.3)"),
            ("kept", np.where(is_kept, now, 0), palette.BLUE),
            ("not kept", np.where(is_kept, 0, now), LOSER),
        )
    ]
    title = f"Scores of the best {len(rows)} candidates"
    charts.show("decay", title, traces, height=190, barmode="overlay", showlegend=True, xaxis={"visible": False})
