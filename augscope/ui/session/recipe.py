"""The visitor's recipe, which operator pages add to and the Recipe page edits."""

from __future__ import annotations

import re
from typing import Any

import streamlit as st

from augscope.core import limits
from augscope.core.errors import RecipeError
from augscope.core.findings import counted
from augscope.launch.served import SERVED_RECIPE
from augscope.recipe import Recipe, ultralytics
from augscope.steps import DistortedCrop, GridMask, Nms, Resize, Step
from augscope.ui.session.stored import Stored
from augscope.ui.session.visit import Visit, visit


class _StoredRecipe(Stored[Recipe]):
    """A visitor whose link holds no recipe starts with the one that the command line has named."""

    def _from_link(self, state: Visit) -> Recipe:
        if SERVED_RECIPE.recipe is None or any(part.startswith(f"{self.name}.") for part in state.unread):
            return super()._from_link(state)
        state.notices += SERVED_RECIPE.notes
        return SERVED_RECIPE.recipe


RECIPE = _StoredRecipe(
    "recipe",
    Recipe(
        steps=(
            DistortedCrop(min_object_covered=0.5, area_range=(0.3, 1.0)),
            Resize(size=(512, 512)),
            GridMask(tile=(32, 96), ratio=0.4, angle=(0, 6.28), p=0.7),
        )
    ),
)


def is_recipe_file(name: str, content: bytes) -> bool:
    """Tell whether a file that came with a visitor's data is a recipe or training settings. None in a folder is."""
    if "/" in name or len(content) > limits.MAX_RECIPE_BYTES:
        return False
    if name.lower().endswith(".json"):
        return bool(re.search(rb'"steps"\s*:\s*\[\s*\{[^{}]*"op"', content))
    return name.lower().endswith(ultralytics.SUFFIXES) and ultralytics.holds_settings(content)


def open_recipe(name: str, content: bytes) -> None:
    """Make a file's recipe the visitor's, and name the settings in it that are not followed."""
    recipe, notes = Recipe.from_file(name, content)
    RECIPE.set(recipe)
    state, opened = visit(), f"Opened {name} as your recipe."
    state.messages.clear()
    state.notices += [" ".join([opened, *notes])] * bool(notes)
    st.toast("The recipe is open" + " on the Recipe page" * (state.page != "Recipe"), icon=":material/file_open:")


def add_step(step: Step, **settings: Any) -> None:
    """Put a step at the end of the visitor's recipe. The first one replaces the example that the page opens with.

    An NMS step takes the place of the recipe's earlier one, which would have suppressed its candidates.
    Those of the recipe's own `settings` that are not at their default come along.
    """
    steps = [] if RECIPE.value == RECIPE.initial else list(RECIPE.value.steps)
    earlier = [at for at, other in enumerate(steps) if isinstance(step, Nms) and isinstance(other, Nms)]
    if earlier:
        steps[earlier[-1]], said = step, f"Replaced the {step.title} step."
    elif steps[-1:] == [step]:
        said = "This very step is the last one already."
    else:
        steps, said = [*steps, step], "Added."
    settings = {name: value for name, value in settings.items() if value != getattr(RECIPE.initial, name)}
    try:
        RECIPE.update(steps=steps, **settings)
    except RecipeError as error:
        visit().errors.append(f"The step was not added: {error}")
    else:
        st.toast(f"{said} The recipe has {counted(len(steps), 'step')}.", icon=":material/playlist_add:")
