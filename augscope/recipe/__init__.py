"""Recipes: chains of steps, their files, and running them."""

from augscope.recipe.augmenter import Augmenter
from augscope.recipe.definition import step_from_dict
from augscope.recipe.model import VERSION, Recipe, left_out
from augscope.recipe.presets import PRESETS
from augscope.recipe.traces import Stage, Trace

__all__ = ["PRESETS", "VERSION", "Augmenter", "Recipe", "Stage", "Trace", "left_out", "step_from_dict"]
