"""New steps in the terms of what a user started from: a recipe file, Ultralytics' settings or a pipeline."""

from __future__ import annotations

import json
from collections.abc import Sequence
from typing import NamedTuple

from augscope.advice.dials import StepEntry
from augscope.recipe import Augmenter, Recipe


class Lines(NamedTuple):
    """What to add to a file of some `library`, or to change in it."""

    library: str
    text: str


class Extended(NamedTuple):
    """A recipe with the new steps, the names of what has changed, and those changes as text."""

    recipe: Recipe
    changes: tuple[str, ...]
    lines: Lines


def extended(start: Augmenter, entries: Sequence[StepEntry]) -> Extended:
    """Add steps to a start."""
    recipe = start.but(steps=[*start.steps, *entries]) if isinstance(start, Recipe) else Recipe(steps=entries)
    text = "".join(f"{json.dumps(entry)},\n" for entry in entries).removesuffix(",\n")
    return Extended(recipe, tuple(entry["op"] for entry in entries), Lines("augscope", text))
