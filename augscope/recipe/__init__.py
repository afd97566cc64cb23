"""Recipes: chains of steps, their files, and running them."""

from augscope.recipe.model import VERSION, Recipe, step_from_dict
from augscope.recipe.presets import PRESETS
from augscope.recipe.traces import Stage, Trace

__all__ = ["PRESETS", "VERSION", "Recipe", "Stage", "Trace", "step_from_dict"]
