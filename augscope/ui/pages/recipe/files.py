"""Loading and saving the recipe, and its presets."""

from __future__ import annotations

import streamlit as st

from augscope.core.errors import RecipeError
from augscope.recipe import PRESETS, Recipe
from augscope.ui.pages.recipe.steps import RECIPE_VIEW
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.recipe import RECIPE, open_recipe
from augscope.ui.session.uploads import NamedFiles
from augscope.ui.session.visit import acting_for, visit
from augscope.ui.widgets.text import plain
from augscope.ui.widgets.uploader import file_input


def _adopt(recipe: Recipe) -> None:
    RECIPE.set(recipe)
    RECIPE_VIEW.update(step=0)
    visit().messages.clear()


def _load(files: NamedFiles) -> None:
    open_recipe(*files[0])
    RECIPE_VIEW.update(step=0)


def preset_menu() -> None:
    """Show the menu that replaces the recipe with a well-known one."""
    st.menu_button(
        "Presets",
        list(PRESETS),
        key="preset",
        on_click=lambda: _adopt(PRESETS[st.session_state["preset"]]),
        icon=":material/auto_awesome:",
        help="Replace the recipe with a well-known one.",
        width="stretch",
    )


def load_and_save() -> None:
    """Show the buttons that open and save a recipe file."""
    state = visit()

    def content() -> str:
        with acting_for(state):
            return RECIPE.value.to_json()

    with st.popover("Load recipe", icon=":material/file_open:", width="stretch"):
        file_input("recipe file", "A recipe file (.json), or Ultralytics' args.yaml", _load)
    # Sliders change the recipe without this button being drawn again, so the text is made at the click.
    st.download_button(
        "Save recipe",
        content,
        "recipe.json",
        "application/json",
        icon=":material/save:",
        on_click="ignore",
        width="stretch",
    )


def json_tab(_: ComputedDraw) -> None:
    """Show the recipe's file, to read and to edit."""
    text = RECIPE.value.to_json()
    typed = st.text_area(
        "The recipe's file. A pair is drawn uniformly, and null means no threshold or limit.", text, height="content"
    )
    if st.button("Use this text", icon=":material/check:"):
        try:
            _adopt(Recipe.from_json(typed))
        except RecipeError as error:  # It is about the text, so it names fields as the text does.
            st.error(plain(str(error)), icon=":material/error:")
        else:
            st.rerun()
