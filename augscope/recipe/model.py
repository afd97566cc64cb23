"""The recipe: reading and writing its file, and running it."""

from __future__ import annotations

import json
import logging
import os
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Any

from pydantic import Field
from pydantic.json_schema import GenerateJsonSchema, SkipJsonSchema

from augscope.core import limits
from augscope.core.device import Device
from augscope.core.errors import RecipeError
from augscope.core.parameters import mistake, parameters
from augscope.core.sample import Sample
from augscope.core.settings import unknown
from augscope.recipe import ultralytics
from augscope.recipe.augmenter import Augmenter
from augscope.recipe.planner import plan_draw
from augscope.recipe.traces import Stage, Trace, trace_of

VERSION = 1
"""The newest recipe format that this release reads, and the one that it writes."""

_log = logging.getLogger("augscope")


class Recipe(Augmenter):
    """A chain of steps. It is immutable and picklable, and holds no random state.

    Attributes
    ----------
    settings_file : str or None
        The text of the Ultralytics file that it was read from. It may hold private paths, so no recipe file or link
        has it, and it plays no part in comparing recipes.

    Examples
    --------
    >>> recipe = Recipe(steps=[{"op": "grid_mask", "tile": [32, 96]}], seed=7)
    >>> augmented = recipe(dataset[0], draw=epoch, dataset=dataset)  # doctest: +SKIP
    """

    settings_file: SkipJsonSchema[str | None] = Field(default=None, repr=False, exclude=True)

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Recipe) and type(other) is type(self) and self._fields() == other._fields()

    def __hash__(self) -> int:
        return hash(tuple(self._fields().values()))

    def _fields(self) -> dict[str, Any]:
        return {name: value for name, value in self if name != "settings_file"}

    @classmethod
    def load(cls, path: str | os.PathLike[str]) -> Recipe:
        """Read a recipe file, or Ultralytics' settings, of which each that is not followed is logged as a warning.

        A mistake raises a RecipeError that names the file, the step and the field.
        """
        with Path(path).open("rb") as file:
            recipe, notes = cls.from_file(str(path), file.read(limits.MAX_RECIPE_BYTES + 1))
        for note in notes:
            _log.warning("%s: %s", path, note)
        return recipe

    @classmethod
    def from_file(cls, name: str, content: bytes) -> tuple[Recipe, list[str]]:
        """Read what `load` reads from a file's name and content. Also return a sentence for each unfollowed setting."""
        try:
            try:
                return cls.from_json(content), []
            except RecipeError:
                if len(content) > limits.MAX_RECIPE_BYTES or not ultralytics.recognises(name, content):
                    raise
            text = ultralytics.decoded(content)
            settings = ultralytics.parse(text)
            recipe = cls.from_dict(ultralytics.recipe_document(settings)).but(settings_file=text)
            return recipe, list(ultralytics.unfollowed(settings))
        except RecipeError as error:
            raise RecipeError(f"{name}: {error}") from None

    @classmethod
    def from_json(cls, text: str | bytes) -> Recipe:
        """Read a recipe from the content of its file."""
        if len(text) > limits.MAX_RECIPE_BYTES:
            raise RecipeError(f"a recipe may hold at most {limits.MAX_RECIPE_BYTES:,} bytes")
        try:
            return cls.from_dict(json.loads(text))
        except RecipeError:
            raise
        except RecursionError:
            raise RecipeError("not a recipe: its JSON is nested too deeply") from None
        except ValueError as error:
            raise RecipeError(f"not valid JSON: {error}") from None

    @classmethod
    def from_dict(cls, document: Mapping[str, Any]) -> Recipe:
        """Read a recipe from its parsed JSON."""
        if not isinstance(document, Mapping) or not ({"steps", "version"} & document.keys()):
            raise RecipeError('not a recipe: expected a JSON object with a list of "steps"')
        values = {name: value for name, value in document.items() if name != "$schema"}
        version = values.pop("version", 1)
        if isinstance(version, bool) or not isinstance(version, int | float) or version < 1 or version % 1:
            raise RecipeError(f"version {mistake('a whole number from 1', version)}")
        if version > VERSION:
            raise RecipeError(
                f"version {version} is newer than this augscope reads (up to {VERSION}): upgrade augscope"
            )
        if "settings_file" in values:
            raise RecipeError(unknown("field", "settings_file", parameters(cls)))
        recipe = cls(**values)
        if "steps" not in values:
            raise RecipeError("steps is missing")
        return recipe

    @classmethod
    def json_schema(cls) -> dict[str, Any]:
        """Return the JSON Schema of a recipe file, with which editors complete and check one."""
        schema = cls.model_json_schema()
        schema.update(description="A chain of augmentation steps.", required=["steps"])
        version = {"description": "The version of the format.", "type": "integer", "minimum": 1, "maximum": VERSION}
        schema["properties"] |= {"$schema": {"type": "string"}, "version": version}
        return {"$schema": GenerateJsonSchema.schema_dialect, **schema}

    def to_dict(self) -> dict[str, Any]:
        """Return the recipe as its file holds it, with every field written out."""
        return {"version": VERSION, **super().to_dict()}

    def save(self, path: str | os.PathLike[str]) -> None:
        """Write the recipe's file."""
        Path(path).write_text(self.to_json(), encoding="utf-8")

    def executed(self, *, labels_only: bool = False) -> Recipe:
        return self

    def trace(
        self, sample: Sample, *, draw: int = 0, dataset: Sequence[Sample] | None = None, device: Device | str = "cpu"
    ) -> Trace:
        return trace_of(plan_draw(self, [sample], draw, dataset, device, keep_stages=True))

    def retrace(
        self, sample: Sample, known: Sequence[Stage], *, draw: int, dataset: Sequence[Sample], device: Device
    ) -> Trace:
        return trace_of(plan_draw(self, [sample], draw, dataset, device, keep_stages=True), known)

    def _result(
        self, sample: Sample, draw: int, dataset: Sequence[Sample] | None, device: Device | str
    ) -> tuple[Sample, list[Sample]]:
        plan = plan_draw(self, [sample], draw, dataset, device)
        return self.result_of(sample, plan.tracked(0)), [original.sample for original in plan.originals]


def left_out(kinds: Iterable[str]) -> list[str]:
    """Return a sentence on the kinds of label that `Recipe.narrowed` has taken away, if there are any."""
    names = " or ".join(sorted(set(kinds)))
    return [f"The pipeline takes no {names}, so its results have none."] if names else []
