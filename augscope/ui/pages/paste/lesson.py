"""Pasting, region by region."""

from __future__ import annotations

from collections.abc import Sequence

from augscope.device import Device
from augscope.geometry import compose
from augscope.steps import STEPS, CutMix, Mosaic
from augscope.ui.pages.paste.page import MIXINGS, PASTE_VIEW, layout_of
from augscope.ui.session.compute import Work
from augscope.ui.tabs.lesson import Lesson, Preset, Walk
from augscope.ui.viewer import palette
from augscope.ui.viewer.layers import object_outlines, pane_of
from augscope.ui.viewer.raster import levels_of
from augscope.ui.viewer.scene import Outlines, Scene
from augscope.ui.widgets.text import base_name


class PasteLesson(Lesson):
    name = "paste"

    def walk(self, work: Work) -> Walk:
        layout = layout_of(work)

        def frame(count: int) -> Scene:
            canvas = compose(layout.sources, layout.size, layout.placements[:count], Device(), layout.dtype)
            canvas = canvas.but(boxes=canvas.boxes[canvas.boxes.visible > 0])
            source, taken, filled, words = layout.sources[0], [], [], "The canvas starts black."
            if count:
                last, colour = layout.placements[count - 1], palette.series_colour(count - 1)
                source = layout.sources[last.source]
                taken, filled = (
                    [Outlines(last.taken[None], colour, "window")],
                    [Outlines(last.filled[None], colour, "bold")],
                )
                words = "Region {0}: {2} × {1} pixels from x {4}, y {3} of the source go to x {6}, y {5}".format(
                    count, *last.shape, *last.in_anchor, *last.out_anchor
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

        return Walk(len(layout.placements) + 1, frame)

    def explanation(self, work: Work) -> Sequence[str]:
        layout, choice = layout_of(work), work.choice
        height, width = layout.size
        rule = (
            "Rectangles are copied onto a black canvas in order, later ones on top. Nothing is blended. Masks are "
            "pasted alike, and a box shrinks around what is left of it."
        )
        if isinstance(work.step, CutMix):
            (rows, columns), lam, alpha = choice["shape"], choice["lam"], choice["alpha"]
            return [
                rule,
                rf"CutMix drew $\lambda = {lam:.2f}$ from Beta({alpha:.3g}, {alpha:.3g}), and a rectangle whose sides "
                rf"are $\sqrt{{1 - \lambda}} = {(1 - lam) ** 0.5:.2f}$ of the picture's. "
                "The edge may cut it, so this sample's weight is worked out again:",
                rf"$\displaystyle 1 - \frac{{{columns} \times {rows}}}{{{width} \times {height}}} "
                rf"= {1 - rows * columns / (height * width):.2f}$",
            ]
        own = rf"This sample's weight is its share of the filled area: ${work.outcome.facts['weight']:.2f}$."
        if isinstance(work.step, Mosaic):
            axes = zip("xy", choice["centre"][::-1], (width, height), strict=True)
            meet = ", ".join(
                rf"${axis} = {share:.2f} \times {side} = {round(share * side)}$" for axis, share, side in axes
            )
            return [rule, f"The four quarters meet at {meet}.", own]
        formula = r"$\text{canvas}[\text{to} + p] = \text{source}[\text{from} + p]$"
        return [rule, f"For each pixel $p$ of each of the {len(layout.placements)} regions:  \n{formula}", own]

    def presets(self, work: Work) -> Sequence[Preset]:
        patch = {"source": 1, "in_anchor": (0.25, 0.25), "shape": (0.5, 0.5), "relative": True}
        stacked = [{}, patch | {"out_anchor": (0.1, 0.1)}, patch | {"source": 2, "out_anchor": (0.35, 0.35)}]
        return [
            Preset(
                "All or nothing",
                "With a small α most draws swap nearly nothing, or nearly all.",
                {"op": "cutmix", "alpha": 0.1},
            ),
            Preset(
                "About half", "A large α asks for a half, but the edge often cuts it.", {"op": "cutmix", "alpha": 50}
            ),
            Preset(
                "Lopsided mosaic", "Off centre, one quarter's objects become tiny.", {"op": "mosaic", "centre": 0.2}
            ),
            Preset(
                "Order matters",
                "A later region covers an earlier one, and its objects.",
                {"op": "paste", "regions": stacked},
            ),
        ]

    def adopt(self, preset: Preset) -> None:
        fields = dict(preset.fields)
        op = fields.pop("op")
        MIXINGS[op].set(STEPS[op](**fields))
        PASTE_VIEW.update(mode=op)
