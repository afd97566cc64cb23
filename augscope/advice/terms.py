"""New steps in the terms of what a user started from: a recipe file, Ultralytics' settings or a pipeline."""

from __future__ import annotations

import json
import textwrap
from collections.abc import Sequence
from typing import Any, NamedTuple

import numpy as np

from augscope.advice.dials import StepEntry
from augscope.export import pipeline_lines
from augscope.interop.pipelines import Pipeline
from augscope.recipe import Augmenter, Recipe
from augscope.recipe.ultralytics.file import spelled
from augscope.recipe.ultralytics.keys import UltralyticsKeys, keys_of, with_keys

_PIPELINE_LIBRARIES = ("albumentations", "torchvision", "monai")
_HSV_KEYS = {"hue": ("hsv_h", 0), "saturation": ("hsv_s", 1), "value": ("hsv_v", 1)}
"""For a field of the step color: Ultralytics' key, and the value around which that key's range lies."""


class CodeChange(NamedTuple):
    """The `text` to add to a file of some `library` or to change in it, under a `heading` that says where."""

    library: str
    heading: str
    text: str


class ExtendedRecipe(NamedTuple):
    """A recipe with the new steps, the names of what has changed, and those changes as text."""

    recipe: Recipe
    changes: tuple[str, ...]
    lines: CodeChange


def extended(start: Augmenter, entries: Sequence[StepEntry]) -> ExtendedRecipe:
    """Add steps to a start. For a pipeline, the recipe has the new steps alone."""
    names = tuple(entry["op"] for entry in entries)
    if isinstance(start, Pipeline):
        return ExtendedRecipe(Recipe(steps=entries), names, _for_pipeline(start, entries))
    assert isinstance(start, Recipe)
    if keys := keys_of(start):
        return _for_ultralytics(start, keys, entries)
    lines = CodeChange("augscope", "Add these steps at the end of the recipe:", ",\n".join(map(json.dumps, entries)))
    return ExtendedRecipe(start.but(steps=[*start.steps, *entries]), names, lines)


def _for_pipeline(start: Pipeline, entries: Sequence[StepEntry]) -> CodeChange:
    library = start.source.adapter.package
    if library not in _PIPELINE_LIBRARIES:
        return _for_function(entries)
    code = pipeline_lines(Recipe(steps=entries), library)
    notes = [f"# {note}" for note in code.notes if f"# {note}" not in code.entries]
    text = "\n\n\n".join(filter(None, [code.definitions, "\n".join([*code.entries, *notes])]))
    return CodeChange(library, "Add these transforms at the start of the pipeline, once the image is loaded:", text)


def _for_function(entries: Sequence[StepEntry]) -> CodeChange:
    steps = "".join(f"    {json.dumps(entry)},\n" for entry in entries)
    text = (
        f"like_the_field = augscope.Recipe(steps=[\n{steps}])\n"
        "sample = augscope.Sample(name, image, mask, boxes=augscope.Boxes.of(boxes, labels))\n"
        "sample = like_the_field(sample, draw=epoch)"
    )
    return CodeChange("python", "Run this recipe on each sample before your function:", text if entries else "")


def _for_ultralytics(start: Recipe, keys: UltralyticsKeys, entries: Sequence[StepEntry]) -> ExtendedRecipe:
    """Widen the keys that can do a step's work. The other steps go to Ultralytics as Albumentations' transforms."""
    changes: dict[str, Any] = {}
    added = []
    for entry in entries:
        wider = _keys_for(entry, keys)
        if wider is None:
            added.append(entry)
        else:
            changes |= {name: value for name, value in wider.items() if value != getattr(keys, name)}
    recipe = with_keys(start, **changes)
    text = "\n".join(f"{name}: {spelled(value)}" for name, value in changes.items())
    heading = "Change these settings of Ultralytics:" if changes else "Give Ultralytics these transforms:"
    if added:
        text = "\n\n".join(filter(None, [text, _as_augmentations(added)]))
    lines = CodeChange("ultralytics", heading, text)
    return ExtendedRecipe(
        recipe.but(steps=[*recipe.steps, *added]), (*changes, *(entry["op"] for entry in added)), lines
    )


def _keys_for(entry: StepEntry, keys: UltralyticsKeys) -> dict[str, Any] | None:
    """Return the keys that take in a step's ranges, or None if there are none. Classifiers' keys mean other things."""
    fields = entry.keys() - {"op", "p"}
    if keys.task == "classify":
        return None
    if entry["op"] == "affine":
        own = keys.scale if isinstance(keys.scale, tuple) else (1 - keys.scale, 1 + keys.scale)
        low, high = min(own[0], *entry["scale"]), max(own[1], *entry["scale"])
        reach = round(max(1 - low, high - 1), 2)
        return {
            "scale": reach if reach <= 0.9 and not isinstance(keys.scale, tuple) else (round(low, 2), round(high, 2))
        }
    if entry["op"] != "color" or not fields <= _HSV_KEYS.keys():
        return None
    wider = {}
    for field in fields:
        name, middle = _HSV_KEYS[field]
        wider[name] = max(getattr(keys, name), round(float(np.abs(np.subtract(entry[field], middle)).max()), 3))
    return wider if max(wider.values()) <= 1 else None


def _as_augmentations(entries: Sequence[StepEntry]) -> str:
    """Ultralytics hands its images to Albumentations as BGR, so red and blue change places and the hue turns back."""
    as_bgr = []
    for entry in entries:
        swapped = {{"red": "blue", "blue": "red"}.get(name, name): value for name, value in entry.items()}
        if "hue" in swapped:
            swapped["hue"] = np.sort(-np.resize(swapped["hue"], 2)).tolist()
        as_bgr.append(swapped)
    code = pipeline_lines(Recipe(steps=as_bgr), "albumentations")
    listed = textwrap.indent("\n".join(code.entries), "    ")
    parts = ["# In Python, pass this list to model.train(). Its images are BGR.", code.definitions]
    return "\n".join([*filter(None, parts), f"augmentations = [\n{listed}\n]"])
