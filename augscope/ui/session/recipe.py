"""The visitor's recipe, which operator pages add to and the Recipe page edits."""

from __future__ import annotations

import json
import re
from typing import Any

from augscope.core import limits
from augscope.core.errors import RecipeError
from augscope.core.findings import counted
from augscope.launch.served import SERVED_RECIPE
from augscope.recipe import Recipe, ultralytics
from augscope.recipe.ultralytics.keys import UltralyticsKeys, keys_of, recipe_of, with_keys
from augscope.steps import DistortedCrop, GridMask, Nms, RecipeEntry, Resize
from augscope.ui.session.stored import Stored
from augscope.ui.session.visit import Visit, visit

_KEYS_PART = "recipe.ultralytics"
_FROM_A_LINK = "# The settings of augmentation from a link, which does not hold the rest of their file.\n"


class _StoredRecipe(Stored[Recipe]):
    """A visitor whose link holds no recipe starts with the one that the command line has named.

    Of an Ultralytics file a link holds only the keys of augmentation, since the others may be private.
    """

    def link_parts(self, value: Recipe) -> dict[str, str | None]:
        parts = super().link_parts(value)
        if keys := keys_of(value):
            usual = UltralyticsKeys().to_dict()
            changed = {name: each for name, each in keys.to_dict().items() if each != usual[name]}
            parts[_KEYS_PART] = json.dumps(changed, separators=(",", ":"))
        return parts

    def describe(self, before: Recipe, after: Recipe) -> str:
        old, new = keys_of(before), keys_of(after)
        changed = [name for name, value in new if value != getattr(old, name)] if old and new else []
        return ", ".join(changed) or super().describe(before, after)

    def _from_link(self, state: Visit) -> Recipe:
        if SERVED_RECIPE.recipe is not None and not any(part.startswith(f"{self.name}.") for part in state.unread):
            state.notices += SERVED_RECIPE.notes
            return SERVED_RECIPE.recipe
        keys = state.unread.pop(_KEYS_PART, None)
        recipe = super()._from_link(state)
        try:
            return recipe if keys is None else recipe.but(settings_file=linked_settings_file(keys))
        except (ValueError, TypeError, RecursionError) as error:
            state.notices.append(f"Part of this link is malformed, so the recipe is shown as steps: {error}")
            return recipe


def linked_settings_file(linked: str) -> str:
    """Return a file with a link's keys: the one that the command line has named, if there is one."""
    keys = UltralyticsKeys(**json.loads(linked))
    served = SERVED_RECIPE.recipe
    if served is None or keys_of(served) is None:
        served = recipe_of(f"{_FROM_A_LINK}task: {keys.task}\nimgsz: {keys.imgsz}\n")
    return with_keys(served, **keys.to_dict()).settings_file or ""


RECIPE = _StoredRecipe(
    "recipe",
    Recipe(
        steps=(
            DistortedCrop(min_object_covered=0.5, area_range=(0.3, 1.0)),
            Resize(size=(512, 512)),
            GridMask(tile=(32, 96), ratio=0.4, angle=(0, 6.28), p=0.7),
        )
    ),
    kept_for="Recipe",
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
    if notes:
        state.notices.append(" ".join([opened, *notes]))
    where = "" if state.page == "Recipe" else " on the Recipe page"
    state.toasts.append(f"The recipe is open{where}.")


def add_step(step: RecipeEntry, **settings: Any) -> None:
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
        visit().toasts.append(f"{said} The recipe has {counted(len(steps), 'step')}.")
