"""A whole recipe, or the tuning of a pipeline, as one value of a link."""

from __future__ import annotations

import json
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Any

from augscope.core.parameters import Kind, mistake
from augscope.interop.pipelines import Pipeline, Tuning
from augscope.recipe import Augmenter, Recipe
from augscope.recipe.ultralytics.keys import keys_of
from augscope.ui.session import pipeline
from augscope.ui.session.recipe import linked_settings_file


@dataclass(frozen=True, kw_only=True)
class LinkedRecipe(Kind):
    """The kind of a field that holds one. It reads what `linked_document` writes."""

    def _check(self, value: Any) -> Augmenter:
        if isinstance(value, Augmenter):
            return value
        if not isinstance(value, Mapping):
            raise mistake("a recipe", value)
        if isinstance(value.get("tuning"), Mapping):
            return pipeline.from_link(value["tuning"])
        document = dict(value)
        keys = document.pop("ultralytics", None)
        recipe = Recipe.from_dict(document)
        return recipe.but(settings_file=linked_settings_file(json.dumps(keys))) if isinstance(keys, dict) else recipe


def linked_document(recipe: Augmenter | None) -> dict[str, Any] | None:
    """Return plain JSON values. Of a pipeline they hold no code, and of Ultralytics' settings only the keys."""
    if recipe is None:
        return None
    if isinstance(recipe, Pipeline):
        return {"tuning": Tuning.of(recipe).to_dict()}
    keys = keys_of(recipe)
    return recipe.to_dict() | ({} if keys is None else {"ultralytics": keys.to_dict()})
