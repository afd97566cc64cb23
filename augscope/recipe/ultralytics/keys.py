"""A recipe that was read from Ultralytics' settings, seen and changed by those settings' own keys."""

from __future__ import annotations

from functools import lru_cache
from typing import Any

from augscope.core.errors import RecipeError
from augscope.core.parameters import parameters
from augscope.recipe.model import Recipe
from augscope.recipe.ultralytics.file import edited, parse
from augscope.recipe.ultralytics.settings import UltralyticsKeys, keys_in
from augscope.recipe.ultralytics.translation import recipe_document

__all__ = ["UltralyticsKeys", "added_steps", "keys_of", "recipe_of", "variable_keys", "with_keys"]

_FIXED = ("task", "seed", "rect")
"""These say what kind of run it is. They are shown in the file, and not tuned."""


@lru_cache(maxsize=16)
def recipe_of(text: str) -> Recipe:
    """Return the recipe that the text of a settings file describes."""
    return Recipe.from_dict(recipe_document(parse(text))).but(settings_file=text)


def keys_of(recipe: object) -> UltralyticsKeys | None:
    """Return a recipe's settings by Ultralytics' keys, if it has a settings file and starts with that file's steps."""
    if not isinstance(recipe, Recipe) or recipe.settings_file is None:
        return None
    own = recipe_of(recipe.settings_file).steps
    return keys_in(parse(recipe.settings_file)) if recipe.steps[: len(own)] == own else None


def variable_keys(keys: UltralyticsKeys) -> list[str]:
    """List the keys that can be tuned, and have an effect on this task."""
    overruled = ("mosaic", "mixup", "cutmix") if keys.rect else ()
    kinds = parameters(UltralyticsKeys)
    return [name for name, kind in kinds.items() if name not in (*_FIXED, *overruled) and kind.applies(dict(keys))]


def added_steps(recipe: Recipe) -> range:
    """Return the indices of the steps that no key describes."""
    if recipe.settings_file is None or keys_of(recipe) is None:
        return range(len(recipe.steps))
    return range(len(recipe_of(recipe.settings_file).steps), len(recipe.steps))


def with_keys(recipe: Recipe, **changes: Any) -> Recipe:
    """Return the recipe with some keys changed, in its steps and in its settings file. Added steps stay at the end."""
    keys = keys_of(recipe)
    if keys is None or recipe.settings_file is None:
        raise RecipeError(f"{', '.join(changes)}: only a recipe from Ultralytics' settings has such keys")
    new_keys = keys.but(**changes)
    changed = {name: value for name, value in new_keys if value != getattr(keys, name)}
    before, after = recipe_of(recipe.settings_file), recipe_of(edited(recipe.settings_file, changed))
    fields = {name: value for name, value in after if value != getattr(before, name)}
    fields["steps"] = [*after.steps, *recipe.steps[len(before.steps) :]]
    return recipe.but(**fields)
