"""The JSON Schema that is shipped for editors agrees with the reader."""

import json
from importlib.resources import files

import pytest
from jsonschema import Draft202012Validator

from augscope import Recipe, RecipeError
from augscope.recipe import PRESETS
from augscope.steps import STEPS
from tests.commands import augscope
from tests.export.recipes import RECIPES

SHIPPED = json.loads((files("augscope") / "recipe.schema.json").read_text())
VALIDATOR = Draft202012Validator(SHIPPED)


def test_the_shipped_schema_is_current():
    Draft202012Validator.check_schema(SHIPPED)
    assert json.loads(augscope("schema").out) == SHIPPED, "run: augscope schema > augscope/recipe.schema.json"


def test_every_recipe_passes_and_may_name_the_schema():
    for recipe in [*PRESETS.values(), *RECIPES.values(), *(Recipe(steps=[{"op": op}]) for op in STEPS)]:
        document = {"$schema": "recipe.schema.json", **json.loads(recipe.to_json())}
        VALIDATOR.validate(document)
        assert Recipe.from_dict(document) == recipe


@pytest.mark.parametrize(
    "step",
    [
        {},
        {"op": "flop"},
        {"op": "flip", "axis": "diagonal"},
        {"op": "flip", "p": [0, 2]},
        {"op": "affine", "degree": 3},
        {"op": "resize", "size": [1.5, 2]},
        {"op": "resize", "size": None},
        {"op": "paste", "regions": [{"source": -1}]},
    ],
)
def test_what_the_reader_refuses_the_schema_does(step):
    assert not VALIDATOR.is_valid({"steps": [step]})
    with pytest.raises(RecipeError):
        Recipe.from_dict({"steps": [step]})
