"""Version 1 recipes give the draws that their release gave. The recorded file must never be rewritten."""

import json
from pathlib import Path

import pytest

from augscope.plan.render import Renderer
from tests.recipe.random_recipes import described_draws


def test_random_recipes_give_the_recorded_draws(monkeypatch):
    # That release padded masks with 0, and not with the ignore label.
    move = Renderer._moved_labels
    monkeypatch.setattr(Renderer, "_moved_labels", lambda *arguments: move(*arguments[:-1], 0))
    recorded = map(json.loads, Path(__file__).with_name("released_draws.jsonl").read_text().splitlines())
    for number, (found, (digest, brightness, *reals)) in enumerate(zip(described_draws(), recorded, strict=True)):
        assert found[:2] == [digest, pytest.approx(brightness, abs=0.1)], number
        assert found[2:] == pytest.approx(reals, abs=2e-5), number
