"""The page of CutMix, mosaic and free regions."""

from __future__ import annotations

from collections.abc import Mapping
from typing import Annotated, Any

import numpy as np

from augscope.core.parameters import Choice
from augscope.core.sample import Sample
from augscope.core.settings import Settings
from augscope.drawing.draw_scenes import depth_notices, object_headlines, weights_headline
from augscope.drawing.layers import mark_layers, mask_tints, object_outlines, pane_of
from augscope.drawing.raster import levels_of
from augscope.drawing.scene import Scene
from augscope.recipe import Recipe
from augscope.steps import CutMix, Mosaic, Paste, Region, Step
from augscope.steps.layouts import Pasted, PasteLayout
from augscope.ui.pages import live
from augscope.ui.pages.operator import OperatorPage
from augscope.ui.pages.paste.partner import drawn_partner, partner_section
from augscope.ui.session import library
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.library import Selection, WithPhotos
from augscope.ui.session.stored import Section, Stored
from augscope.ui.tabs.tables import regions_table
from augscope.ui.viewer.component import Click, Drag
from augscope.ui.widgets.text import base_name, ending

_MOST_SOURCES = 6
"""Sources shown beside the canvas."""


class PasteView(Settings):
    """Which of the three mixing steps the page shows."""

    mode: Annotated[
        str,
        Choice(
            label="Kind",
            help="CutMix swaps one rectangle, a mosaic joins four images, and regions are yours to place.",
            options={"cutmix": "CutMix", "mosaic": "Mosaic", "paste": "Regions"},
        ),
    ] = "cutmix"


PASTE_VIEW = Stored("paste_view", PasteView())
REGIONS = Stored("paste", Paste())
MIXINGS: dict[str, Stored[Any]] = {
    "cutmix": Stored("cutmix", CutMix()),
    "mosaic": Stored("mosaic", Mosaic()),
    "paste": REGIONS,
}


def layout_of(work: ComputedDraw) -> PasteLayout:
    """Return the sources and rectangles of a mixing step's draw."""
    assert isinstance(work.outcome, Pasted)
    return work.outcome.layout


def _regions_from(layout: PasteLayout, source: int) -> str:
    """Name a source by the regions that are cut from it, so that the page has one numbering."""
    numbers = [str(number) for number, each in enumerate(layout.placements, 1) if each.source == source]
    if not numbers:
        return "No region"
    return f"Region {numbers[0]}" if len(numbers) == 1 else f"Regions {', '.join(numbers)}"


def _absent_sources() -> list[str]:
    regions = REGIONS.value.regions if PASTE_VIEW.value.mode == "paste" else ()
    names = dict.fromkeys(region.source for region in regions if isinstance(region.source, str))
    return [name for name in names if name not in library.chosen().partners().positions]


class PastePage(OperatorPage):
    title = "Paste"
    first_photo = "images/dogs.jpg"

    @property
    def stored(self) -> Stored[Any]:
        return MIXINGS[PASTE_VIEW.value.mode]

    def adopt(self, recipe: Recipe) -> None:
        for mode, stored in MIXINGS.items():
            if [step.op for step in recipe.steps] == [stored.initial.op]:
                PASTE_VIEW.update(mode=mode)
        super().adopt(recipe)

    def step(self, sample: Sample) -> Step:
        """Regions outlast a change of set, so a random partner stands in for a source that this one lacks."""
        step, absent = self.stored.value, _absent_sources()
        if not absent:
            return step
        return step.but(regions=[each.but(source=1) if each.source in absent else each for each in step.regions])

    def sections(self, chosen: Selection) -> list[Section]:
        size = {"usual": (16, max(2048, *chosen.flat.size))}
        partner = partner_section(chosen, self.stored)
        return [PASTE_VIEW.section(), partner, *live.frame_sections(chosen), self.step_section(size=size)]

    def scene(self, work: ComputedDraw) -> Scene:
        result, marks, sources = work.trace.result, work.outcome.marks, work.outcome.sources
        outlines = [*object_outlines(result, result.boxes.visible), *mark_layers(marks, None)]
        title = "Canvas, {1} × {0}".format(*result.size)
        levels = (
            levels_of(work.sample.image) if result.image.dtype == work.sample.image.dtype else levels_of(result.image)
        )
        panes = [pane_of(title, result, outlines, mask_tints(result, 0.25), levels=levels)]
        for index, source in enumerate(sources[:_MOST_SOURCES]):
            layers = [*object_outlines(source, tagged=False), *mark_layers(marks, index)]
            link = "main" if isinstance(work.step, CutMix) else f"source {index}"
            title = f"{_regions_from(layout_of(work), index)}: {ending(base_name(source.name), 30)}"
            panes.append(pane_of(title, source, layers, link=link, minor=True))
        lonely = "This dataset has one image, so it is mixed with the sample photos."
        notices = [
            f"This dataset has no sample named {name}, so a random partner stands in." for name in _absent_sources()
        ]
        return Scene(
            panes,
            [weights_headline(result), *object_headlines(work.trace)],
            [*notices, *depth_notices(work.trace)],
            remark=lonely if isinstance(work.dataset, WithPhotos) and len(sources) > 1 else "",
        )

    def tables(self) -> Mapping[str, live.Tab]:
        def save(regions: list[Any]) -> None:
            REGIONS.update(regions=regions)
            PASTE_VIEW.update(mode="paste")

        return {"Edit regions": lambda work: regions_table("regions", work.dataset, REGIONS.value.regions, save)}

    def hints(self, work: ComputedDraw) -> tuple[str, str]:
        return "to move the last region there" if isinstance(work.step, Paste) else "", "to paste a region"

    def clicked(self, work: ComputedDraw, click: Click) -> None:
        layout, regions = layout_of(work), REGIONS.value.regions
        if click.pane == 0 and regions:
            last = layout.placements[-1]
            corner = [
                max(0, min(round(centre - extent / 2), canvas - extent))
                for centre, extent, canvas in zip((click.y, click.x), last.shape, layout.size, strict=True)
            ]
            moved = Region(source=regions[-1].source, in_anchor=last.in_anchor, shape=last.shape, out_anchor=corner)
            REGIONS.update(regions=(*regions[:-1], moved))

    def dragged(self, work: ComputedDraw, drag: Drag) -> None:
        """Paste a rectangle from the very sample that it is on, or one on the canvas from the first partner."""
        layout, step = layout_of(work), work.step
        index = drag.pane - 1 if drag.pane else next((each.source for each in layout.placements if each.source), 0)
        name = layout.sources[index].name if index or drag.pane else drawn_partner(work.chosen, CutMix())
        # CutMix and the mosaic show their sources rescaled, and regions take them as they are.
        size = np.array(work.dataset.read(work.dataset.positions[name], image=False, mask=False).size)
        canvas = np.array(REGIONS.value.size or work.sample.size)
        shown, corners = (
            layout.sources[index].size if drag.pane else layout.size,
            np.reshape(drag.xyxy, (2, 2))[:, ::-1],
        )
        start, end = (corners * (size / shown if drag.pane else canvas / shown)).round().astype(int)
        shape = np.minimum(end - start, np.minimum(size, canvas)).clip(1)
        to = start if isinstance(step, Paste) or not drag.pane else (corners[0] * canvas / shown).astype(int)
        region = Region(
            source=0 if name == work.sample.name else name,
            in_anchor=np.minimum(start, size - shape),
            shape=shape,
            out_anchor=np.minimum(to, canvas - shape),
        )
        # The example region stays only where the visitor can see it.
        unseen = not isinstance(step, Paste) and REGIONS.value.regions == REGIONS.initial.regions
        REGIONS.update(regions=(*((Region(),) if unseen else REGIONS.value.regions), region))
        PASTE_VIEW.update(mode="paste")
