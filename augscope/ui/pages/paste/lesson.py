"""Pasting, region by region."""

from __future__ import annotations

from collections.abc import Sequence

from augscope.core.boxes import area, clip
from augscope.core.sample import Sample
from augscope.drawing import palette
from augscope.drawing.layers import object_outlines, pane_of
from augscope.drawing.numbers import rounded
from augscope.drawing.raster import levels_of
from augscope.drawing.scene import Outlines, Scene
from augscope.recipe import Trace
from augscope.steps import CutMix, Mosaic, Paste, RecipeEntry
from augscope.ui.pages.paste.page import MIXINGS, PASTE_VIEW, layout_of
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.tabs.lesson import Lesson, LessonPreset, StepThrough
from augscope.ui.widgets.text import base_name


class PasteLesson(Lesson):
    name = "paste"
    draws_searched = 200

    def walk(self, work: ComputedDraw) -> StepThrough:
        layout = layout_of(work)

        def frame(count: int) -> Scene:
            canvas = layout.after(count)
            canvas = canvas.but(boxes=canvas.boxes[canvas.boxes.visible > 0])
            source, taken, filled, words = layout.sources[0], [], [], "The canvas starts black."
            if count:
                last, colour = layout.placements[count - 1], palette.series_colour(count - 1)
                source = layout.sources[last.source]
                taken, filled = (
                    [Outlines(last.taken[None], colour, "window")],
                    [Outlines(last.filled[None], colour, "bold")],
                )
                words = f"Region {count}: {_rescaling(work, source)}"
                words += "{1} × {0} pixels from x {3}, y {2} of the source go to x {5}, y {4}".format(
                    *last.shape, *last.in_anchor, *last.out_anchor
                )
                words += ", over whatever was there." + " This is the result." * (count == len(layout.placements))
            outlines = [*object_outlines(canvas, canvas.boxes.visible, named=False), *filled]
            panes = [
                pane_of(
                    base_name(source.name), source, [*object_outlines(source, tagged=False), *taken], link="source"
                ),
                pane_of("Canvas", canvas, outlines, levels=levels_of(work.outcome.sample.image)),
            ]
            return Scene(panes, remark=words)

        return StepThrough(len(layout.placements) + 1, frame)

    def explanation(self, work: ComputedDraw) -> Sequence[str]:
        layout, choice = layout_of(work), work.choice
        height, width = layout.size
        rule = (
            "Rectangles are copied onto a black canvas in order, later ones on top. Nothing is blended. Masks are "
            "pasted alike, and a box shrinks around what is left of it."
        )
        if isinstance(work.step, CutMix):
            (rows, columns), lam, alpha = choice["shape"], choice["lam"], choice["alpha"]
            side = f"{(1 - lam) ** 0.5:.2f}"
            shown = rounded(lam, lambda printed: f"{(1 - printed) ** 0.5:.2f}" == side)
            return [
                rule,
                "The partner is first stretched to this sample's size, and its objects with it.",
                rf"CutMix drew $\lambda = {shown}$ from Beta({alpha:.3g}, {alpha:.3g}), and a rectangle whose sides "
                rf"are $\sqrt{{1 - \lambda}} \approx {side}$ of the image's. "
                "The edge may cut it, so this sample's weight is worked out again:",
                rf"$\displaystyle 1 - \frac{{{columns} \times {rows}}}{{{width} \times {height}}} "
                rf"\approx {1 - rows * columns / (height * width):.2f}$",
            ]
        own = rf"This sample's weight is its share of the filled area: ${work.outcome.facts['weight']:.2f}$."
        if isinstance(work.step, Mosaic):
            axes = zip("xy", choice["centre"][::-1], (width, height), strict=True)
            meet = ", ".join(_meeting(*axis) for axis in axes)
            scaled = " Each image is first scaled until it just covers its quarter." if choice["fit"] else ""
            return [rule, f"The four quarters meet at {meet}.{scaled}", own]
        formula = r"$\text{canvas}[\text{to} + p] = \text{source}[\text{from} + p]$"
        return [rule, f"For each pixel $p$ of each of the {len(layout.placements)} regions:  \n{formula}", own]

    def presets(self, work: ComputedDraw) -> Sequence[LessonPreset]:
        patch = {"source": 1, "in_anchor": (0.25, 0.25), "shape": (0.5, 0.5), "relative": True}
        stacked = [{}, patch | {"out_anchor": (0.1, 0.1)}, patch | {"source": 2, "out_anchor": (0.35, 0.35)}]
        return [
            LessonPreset(
                "All or nothing",
                "With a small α most draws ask for nearly nothing or nearly all, as this one does.",
                CutMix(alpha=0.1),
                lambda trace: _weight(trace) < 0.1 or 0.9 < _weight(trace) < 1,
                "another draw",
            ),
            LessonPreset(
                "About half",
                "A large α asks for about a half, but the edge often cuts the rectangle, so more of the sample stays.",
                CutMix(alpha=50),
                lambda trace: (
                    abs((lam := (trace.stages[0].choice or {})["lam"]) - 0.5) < 0.05
                    and lam + 0.03 < _weight(trace) < 0.65
                ),
                "another draw",
            ),
            LessonPreset(
                "Lopsided mosaic",
                "Off centre, one quarter's objects become tiny.",
                Mosaic(centre=0.2),
                lambda trace: trace.original.boxes.is_object.any(),
                "a sample with labelled objects",
            ),
            LessonPreset(
                "Order matters",
                "A later region covers part of an earlier one.",
                Paste(regions=stacked),
                _last_regions_overlap,
                "partners that are not much smaller than the sample",
            ),
        ]

    def adopt(self, step: RecipeEntry) -> None:
        MIXINGS[step.op].set(step)
        PASTE_VIEW.update(mode=step.op)


def _rescaling(work: ComputedDraw, source: Sample) -> str:
    """Say how a source was rescaled before anything was cut from it, if it was."""
    own = work.dataset.read(work.dataset.positions[source.name], image=False, mask=False).size
    if own == source.size:
        return ""
    return "its source is rescaled from {1} × {0} to {3} × {2}. Then ".format(*own, *source.size)


def _meeting(axis: str, share: float, side: int) -> str:
    shown = rounded(share, lambda printed: abs(printed * side - round(share * side)) < 0.5)
    return rf"${axis} = {shown} \times {side} \approx {round(share * side)}$"


def _weight(trace: Trace) -> float:
    return trace.stages[0].outcome.facts["weight"]


def _last_regions_overlap(trace: Trace) -> bool:
    *_, earlier, later = (mark.coordinates for mark in trace.stages[0].outcome.marks if mark.source is None)
    return bool(area(clip(earlier, later[0])).item() > 0)
