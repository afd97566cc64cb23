"""The page's layout."""

from __future__ import annotations

from collections.abc import Collection, Mapping
from functools import partial
from typing import Any

import streamlit as st

from augscope.drawing.scene import Scene
from augscope.recipe import Recipe
from augscope.steps import Paste
from augscope.ui.pages import live
from augscope.ui.pages.recipe import files, keys, steps
from augscope.ui.pages.recipe.apply import apply_tab
from augscope.ui.pages.recipe.draw_grid import draws_tab
from augscope.ui.pages.recipe.stages import scene_of, step_of_pane
from augscope.ui.pages.tuning import TuningPage
from augscope.ui.session.compute import ComputedDraw, traced
from augscope.ui.session.library import VIEW_POSITION, Selection
from augscope.ui.session.recipe import RECIPE
from augscope.ui.session.stored import Section
from augscope.ui.tabs.audit import AuditTab
from augscope.ui.tabs.code import code_tab
from augscope.ui.tabs.many_draws import ManyDraws
from augscope.ui.tabs.tables import regions_table
from augscope.ui.viewer.component import Click
from augscope.ui.widgets.keypoint_sides import sides_sections


class RecipePage(TuningPage):
    """Several steps in a row, with every stage of a draw in view."""

    title = "Recipe"
    first_photo = "images/dogs.jpg"

    def work(self, chosen: Selection) -> ComputedDraw:
        recipe = RECIPE.value
        return traced(chosen, recipe, chosen.input_of(recipe.active_steps), VIEW_POSITION.value.draw)

    def adopt(self, recipe: Recipe) -> None:
        RECIPE.set(recipe)

    def scene(self, work: ComputedDraw) -> Scene:
        return scene_of(work, steps.selected())

    def hints(self, work: ComputedDraw) -> tuple[str, str]:
        return "a stage to tune its step" if len(work.recipe.active_steps) > 1 else "", ""

    def clicked(self, work: ComputedDraw, click: Click) -> None:
        steps.RECIPE_VIEW.update(step=step_of_pane(work, steps.selected(), click.pane))

    def sections(self, chosen: Selection) -> list[Section]:
        sides = sides_sections(chosen.flat, RECIPE.value.keypoint_pairs, RECIPE.update)
        return [*live.frame_sections(chosen), *steps.step_sections(), *sides]

    def common_sections(self) -> list[Section]:
        rest = {"main": False}
        rules = ["min_visible", "min_size", "box_from"]
        tweaks: dict[str, Any] = dict.fromkeys(rules if steps.shows_keys() else [], rest)
        tweaks |= {"visible_by": rest, "seed": rest | {"usual": (0, 100)}}
        fields = [*rules, "visible_by", "max_aspect_ratio", "swap_classes", "unpaired_keypoints", "seed"]
        return [RECIPE.section(fields, **tweaks), VIEW_POSITION.section(["draw"])]

    def above_controls(self) -> None:
        with st.container(horizontal=True, gap="xsmall", wrap=False):
            steps.add_menu()
            files.preset_menu()
        steps.step_list()

    def below_controls(self) -> None:
        with st.container(horizontal=True, gap="xsmall", wrap=False):
            files.load_and_save()
        keys.save_settings_button()
        live.draw_again_button()

    def tabs(self) -> Mapping[str, live.Tab]:
        tabs: dict[str, live.Tab] = {
            "Grid of draws": draws_tab,
            "Many draws": ManyDraws(self.title, self.adopt),
            "Audit": AuditTab(lambda: RECIPE.value),
            "Code": code_tab,
            "JSON": files.json_tab,
            "Apply to the dataset": apply_tab,
        }
        pastes = [index for index, step in enumerate(RECIPE.value.steps) if isinstance(step, Paste)]
        if pastes:
            in_hand = steps.selected()
            tabs["Edit regions"] = partial(_regions_tab, in_hand if in_hand in pastes else pastes[0])
        return tabs | {"Exercise": self.exercise_tab()}

    def mending_tabs(self) -> Collection[str]:
        return [label for label in self.tabs() if label in ("Edit regions", "JSON")]


def _regions_tab(index: int, work: ComputedDraw) -> None:
    step = RECIPE.value.steps[index]
    assert isinstance(step, Paste)
    st.caption(f"The regions of step {index + 1}.")
    regions_table("recipe regions", work.dataset, step.regions, lambda regions: steps.adjust(index, regions=regions))
