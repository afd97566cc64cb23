"""Ultralytics' training settings, an args.yaml or a file of hyperparameters, as a recipe.

These modules give plain values and know no recipe. `keys` is the exception, and is imported by its own name.
"""

from augscope.recipe.ultralytics.file import DEFAULT_FILE, SUFFIXES, decoded, edited, holds_settings, parse, recognises
from augscope.recipe.ultralytics.settings import DEFAULTS, STRIDE
from augscope.recipe.ultralytics.translation import recipe_document
from augscope.recipe.ultralytics.unfollowed_settings import unfollowed

__all__ = [
    "DEFAULTS",
    "DEFAULT_FILE",
    "STRIDE",
    "SUFFIXES",
    "decoded",
    "edited",
    "holds_settings",
    "parse",
    "recipe_document",
    "recognises",
    "unfollowed",
]
