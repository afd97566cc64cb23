"""The Pixels page: its wipe, its numbers, its histograms and its lesson."""

import numpy as np
import pytest

import augscope_ops
from augscope import Boxes, Recipe, Sample
from augscope.ui.pages.pixels.histograms import histogram_charts
from augscope.ui.pages.pixels.lesson import PixelsLesson
from augscope.ui.pages.pixels.page import PIXEL_STEPS, contrast_kept
from augscope.ui.runtime.channel import call
from tests.ui import driving as ui
from tests.ui.test_claims import work_of
from tests.ui.test_lessons import drawn, frames


def test_the_wipe_shows_true_pixels_and_the_pointer_reads_both_sides():
    app = ui.edit(ui.open_page("pixels"), "pixels_view", mode="gamma")
    data, image = ui.shown(ui.edit(app, "gamma", gamma=3)), ui.in_view(app).work.sample.image
    expected = augscope_ops.adjust_gamma(image, 3)
    assert data["wipe"]
    np.testing.assert_array_equal([ui.pixels(pane["images"][0]["source"]) for pane in data["panes"]], [image, expected])
    reading = call(data["address"], {"pane": 0, "x": 110, "y": 210})["text"]
    assert reading.startswith("RGB {}, {}, {} → {}, {}, {}".format(*image[210, 110], *expected[210, 110]))
    assert ui.headlines(app)["Brightness"] == f"{image.mean() / 255:.2f} → {expected.mean() / 255:.2f}"
    recipe = ui.in_view(ui.go_to(ui.press(app, "Add to recipe"), "recipe")).work.recipe
    assert [(step.op, step.gamma) for step in recipe.steps] == [("gamma", 3)]


def test_a_blur_takes_the_contrast_of_small_objects_first():
    image = np.zeros((100, 200, 1), np.uint8)
    image[48:52, 18:22] = image[20:80, 100:160] = 200
    sample = Sample("a", image, boxes=Boxes.of([[18, 48, 22, 52], [100, 20, 160, 80], [60, 5, 70, 15]]))
    small, large, blank = contrast_kept(sample, Recipe(steps=[{"op": "blur", "sigma": 3}])(sample))
    assert small < 0.2 and 0.8 < large < 1 and np.isnan(blank)


@pytest.mark.parametrize(("dtype", "white"), [(np.uint8, 255), (np.uint16, 4095), (np.float32, 1)])
def test_histograms_hold_every_pixel_and_show_clipping(dtype, white):
    before = np.linspace(0, white, 64 * 64).reshape(64, 64, 1).astype(dtype)
    values, change = histogram_charts(before, np.minimum(before * 2.0, white).astype(dtype))
    assert [sum(curve.y) for curve in (*values.curves, *change.curves)] == pytest.approx([1, 1, 1])
    assert max(values.curves[0].y) < 0.02 and 0.5 <= max(values.curves[1].y) < 0.52


@pytest.mark.parametrize("op", PIXEL_STEPS)
def test_the_lesson_of_each_step_ends_in_its_result(op):
    work = drawn(PIXEL_STEPS[op].initial, 1)
    work.chosen.frame = 0
    scenes = frames(PixelsLesson(), work)
    np.testing.assert_array_equal(scenes[-1].panes[0].image, work.trace.result.image)
    assert not np.array_equal(*(pane.image for pane in scenes[2].panes))


def test_each_presets_moral_is_true_of_the_first_photo_and_not_of_doing_nothing():
    idle = work_of(PIXEL_STEPS["gamma"].initial.but(gamma=1), "images/citrus.jpg").trace
    for preset in PixelsLesson().presets(None):
        assert preset.holds(work_of(preset.step, "images/citrus.jpg").trace), preset.label
        assert not preset.holds(idle), preset.label
