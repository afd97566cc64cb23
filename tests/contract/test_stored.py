"""Recipes and links that users have stored keep giving the same draws. The recorded files must never be rewritten.

They were recorded when boxes moved by their corners by default, so that rule is spelled out here.
"""

import hashlib
import json
from pathlib import Path
from urllib.parse import parse_qsl

import pytest

from augscope import Recipe, load_dataset
from tests.formats.making import SAMPLE_DATA
from tests.ui import driving as ui

HERE = Path(__file__).parent
RULES = {"box_from": "corners", "visible_by": "box"}


def described(sample):
    """A draw, but for its colours, which follow the JPEG decoder and the resizing filter."""
    blanked = b"" if sample.blanked is None else sample.blanked.tobytes()
    return {
        "mask": hashlib.sha256(sample.mask.astype("<i4").tobytes() + blanked).hexdigest()[:16],
        "boxes": sample.boxes.xyxy.round(2).tolist(),
        "labels": sample.boxes.labels.tolist(),
        "detections": len(sample.detections),
        "weights": {name: round(weight, 4) for name, weight in sample.weights.items() if weight},
    }


def expected(case):
    """A corner that lies halfway between two hundredths may have been rounded either way."""
    return case["result"] | {"boxes": [pytest.approx(box, abs=0.011) for box in case["result"]["boxes"]]}


def recorded(name):
    return pytest.mark.parametrize("case", [json.loads(line) for line in (HERE / name).read_text().splitlines()])


@recorded("draws_v1.jsonl")
def test_a_version_1_recipe(case):
    photos, recipe = load_dataset(SAMPLE_DATA / "photos"), Recipe.load(HERE / "recipe_v1.json").but(**RULES)
    sample = photos[photos.positions[case["sample"]]]
    assert described(recipe(sample, draw=case["draw"], dataset=photos)) == expected(case)


@recorded("links_v1.jsonl")
def test_a_link(case):
    path, _, query = case["link"].partition("?")
    app = ui.open_page(path, dict(parse_qsl(query)))
    work = ui.in_view(app)[0]
    result = work.recipe.but(**RULES)(work.trace.original, draw=work.trace.draw, dataset=work.dataset)
    assert (described(result), ui.alerts(app)) == (expected(case), [])
    assert described(work.trace.result)["mask"] == case["result"]["mask"]
