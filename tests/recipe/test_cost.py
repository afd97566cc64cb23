"""A plan's cost is known before a pixel is made."""

import numpy as np
import pytest

from augscope import Boxes, Recipe, RecipeError, Sample
from augscope.core import limits
from augscope.plan.render import Renderer
from augscope.statistics import measure

SAMPLE = Sample(
    "a",
    np.random.default_rng(0).integers(0, 256, (64, 64, 3), np.uint8),
    boxes=Boxes.of([[2, 2, 9, 9], [3, 3, 60, 60]]),
)
TILES = [[16 * y, 16 * x] for y in range(4) for x in range(4)]
SHUFFLE = {
    "op": "paste",
    "regions": [
        {"in_anchor": TILES[at], "shape": [16, 16], "out_anchor": TILES[(5 * at + 3) % 16]} for at in range(16)
    ],
}


def test_stacked_tile_shuffles_stay_cheap(monkeypatch):
    expected, made, stacked = SAMPLE, [], Renderer._stacked_image
    for _ in range(8):
        expected = Sample("a", Recipe(steps=[SHUFFLE])(expected).image)
    monkeypatch.setattr(Renderer, "_stacked_image", lambda *given: made.append(1) or stacked(*given))
    result = Recipe(steps=[SHUFFLE] * 8)(SAMPLE)
    np.testing.assert_array_equal(result.image, expected.image)
    assert (len(made), len(result.pieces) <= 512, len(result.boxes)) == (8, True, 17)
    assert measure(Recipe(steps=[SHUFFLE] * 8), [SAMPLE])["lost"] == 0


def test_huge_mosaics_are_refused_before_any_is_rendered(monkeypatch):
    monkeypatch.setattr(Renderer, "image", None)
    with pytest.raises(RecipeError, match=f"mosaic.*{limits.MAX_PLAN_PIXELS:,}"):
        Recipe(steps=[{"op": "mosaic", "size": 8000}] * 3)(SAMPLE, dataset=[SAMPLE])


@pytest.mark.parametrize("draw", range(6))
def test_a_mosaic_that_is_pasted_only_in_part_gives_the_same_pixels(draw):
    warp = {"op": "affine", "degrees": [-30, 30], "scale": [0.5, 2], "translate_x": [-0.4, 0.4], "size": 50}
    recipe = Recipe(steps=[{"op": "yolo_mosaic", "size": 50}, warp])
    whole = recipe.trace(SAMPLE, draw=draw, dataset=[SAMPLE]).stages[0].outcome.sample
    expected = Recipe(steps=[warp])(whole, draw=draw)
    np.testing.assert_array_equal(recipe(SAMPLE, draw=draw, dataset=[SAMPLE]).image, expected.image)
