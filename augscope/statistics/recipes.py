"""Parts of a recipe that the statistics measure apart."""

from __future__ import annotations

from collections.abc import Sequence

from augscope.core.metrics import Metric
from augscope.recipe import Augmenter
from augscope.steps import Step


def step_metrics(recipe: Augmenter) -> list[Metric]:
    """Return the metrics that a recipe's steps declare."""
    return [metric for step in recipe.executed().augmentations for metric in step.metrics]


def is_opaque(recipe: Augmenter) -> bool:
    """Tell whether a recipe runs code that does not say what it does."""
    return any(step.traits.effect == "unknown" for step in recipe.executed().augmentations)


def without_suppression(recipe: Augmenter) -> Augmenter:
    """Return the recipe that makes the same pictures, and leaves the detections alone."""
    if not recipe.suppressions:
        return recipe
    return recipe.but(steps=[step for step in recipe.steps if isinstance(step, Step)])


def without_pixel_steps(recipe: Augmenter) -> Augmenter | None:
    """Return the recipe whose draws put everything in the same places, and change no value; None if it is opaque."""
    if is_opaque(recipe):
        return None
    return recipe.but(
        steps=[step for step in recipe.steps if isinstance(step, Step) and step.traits.effect != "paints"]
    )


def with_one_picture(recipes: Sequence[Augmenter]) -> list[list[int]]:
    """Group the numbers of the recipes that differ only in how they suppress, so that they can share their draws."""
    groups: dict[object, list[int]] = {}
    for number, recipe in enumerate(recipes):
        key = without_suppression(recipe) if recipe.suppressions else number
        groups.setdefault(key, []).append(number)
    return list(groups.values())
