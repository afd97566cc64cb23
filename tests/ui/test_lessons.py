"""A step-through ends in the operator's output, and each frame agrees with the operator's rules."""

from types import SimpleNamespace

import numpy as np
import pytest

import augscope_ops
from augscope import Recipe
from augscope.core.device import Device
from augscope.core.sample import SampleList
from augscope.ui.pages.crop import lesson as crop
from augscope.ui.pages.grid_mask import lesson as grid_mask
from augscope.ui.pages.mask_pixel import lesson as mask_pixel
from augscope.ui.pages.nms import lesson as nms
from augscope.ui.pages.nms.page import reasons_of
from augscope.ui.pages.paste import lesson as paste
from augscope.ui.session.compute import ComputedDraw
from augscope_ops.explain import box_overlaps
from tests.export.recipes import REGIONS, made_up_sample
from tests.ui import driving as ui
from tests.ui.test_pages import TITLES

SEEDS = pytest.mark.parametrize("seed", range(12))
GRID = {
    "op": "grid_mask",
    "tile": [9, 25],
    "ratio": [0.3, 0.8],
    "angle": [0, 6],
    "shift_x": [0, 30],
    "shift_y": [-9, 9],
}


def drawn(step, seed):
    samples = SampleList([made_up_sample(seed + other, boxes=seed % 4, detections=40) for other in range(3)])
    trace = Recipe(steps=[step], seed=seed).trace(samples[0], draw=seed, dataset=samples)
    return ComputedDraw(SimpleNamespace(subject=""), samples, trace, Device())


def frames(lesson, work):
    walk = lesson.walk(work)
    assert all(lesson.explanation(work))
    return [walk.frame(number) for number in range(walk.count)]


@SEEDS
def test_grid_mask(seed):
    work = drawn(GRID, seed)
    np.testing.assert_array_equal(frames(grid_mask.GridMaskLesson(), work)[-1].panes[0].image, work.trace.result.image)
    ones = np.ones((400, 400), np.uint8)
    kept = augscope_ops.grid_mask(ones, **{name: work.choice[name] for name in GRID if name != "op"})
    square, tile = (grid_mask.tile_outline(work.choice, ones.shape, side) for side in (work.choice["ratio"], 1))
    inside, beyond = square[:4].mean(0), (square[2] + tile[2]) / 2
    assert [kept[round(y), round(x)] for x, y in (inside, beyond)] == [0, 1]


@SEEDS
def test_crop(seed):
    step = {"op": "distorted_crop", "min_object_covered": [0.5, 1], "area_range": [0.05, 0.6], "max_attempts": 9}
    work = drawn(step | {"aspect_ratio_range": [0.05, 2]}, seed)
    *tried, last = frames(crop.CropLesson(), work)
    np.testing.assert_array_equal(last.panes[0].image, work.trace.result.image)
    accepted = ["accepted" in scene.remark for scene in tried]
    assert accepted == [False] * (work.choice["attempts"] - 1) + [not work.choice["fell_back"]]
    if accepted[-1]:
        np.testing.assert_array_equal(tried[-1].panes[0].layers[-1].xyxy, work.outcome.marks[0].coordinates)


@SEEDS
def test_paste(seed):
    work = drawn([{"op": "cutmix"}, {"op": "mosaic"}, {"op": "paste", "regions": REGIONS}][seed % 3], seed)
    canvases = [scene.panes[1].image for scene in frames(paste.PasteLesson(), work)]
    assert not canvases[0].any()
    np.testing.assert_array_equal(canvases[-1], work.trace.result.image)
    for before, after, placement in zip(canvases, canvases[1:], work.outcome.layout.placements, strict=False):
        x1, y1, x2, y2 = placement.filled.astype(int)
        changed = before != after
        assert changed.sum() == changed[y1:y2, x1:x2].sum()


@SEEDS
def test_mask_pixel(seed):
    rule = [{}, {"balance": True}, {"value": 9}, {"threshold": 1}][seed % 4]
    work = drawn({"op": "foreground_crop", "size": 20, "foreground_share": 0.7, **rule}, seed)
    draw, (*_, found, last) = mask_pixel.draw_of(work), frames(mask_pixel.MaskPixelLesson(), work)
    codes = found.panes[0].tints[0].plane
    assert (np.count_nonzero(codes), np.count_nonzero(codes == 2)) == (draw.eligible, draw.k)
    assert np.argwhere(codes)[draw.k].tolist() == work.choice["position"]
    np.testing.assert_array_equal(last.panes[0].image, work.trace.result.image)


@SEEDS
def test_nms(seed, monkeypatch):
    monkeypatch.setattr("augscope.ui.pages.nms.page.matrix_for", lambda _: None)
    rule = [{}, {"metric": "ios", "max_output_size": 5}, {"method": "gaussian"}, {"method": "linear"}][seed % 4]
    work = drawn({"op": "nms", "iou_threshold": 0.2, "score_threshold": 0.1, "per_class": seed < 6, **rule}, seed)
    reasons, result = reasons_of(work), work.trace.result.detections
    np.testing.assert_array_equal(frames(nms.NmsLesson(), work)[-1].panes[0].layers[0].xyxy, result.xyxy)
    for count, winner in enumerate(reasons.kept):
        waiting, scores = nms.state_after(reasons, count)
        assert (np.where(waiting, scores, -1).argmax(), scores[winner]) == (winner, result.scores[count])
        if not reasons.is_soft:
            dropped = waiting & ~nms.state_after(reasons, count + 1)[0]
            assert (box_overlaps(reasons.boxes[dropped], reasons.boxes[[winner]], metric=work.step.metric) > 0.2).all()


@pytest.mark.parametrize("path", [path for path in TITLES if path != "recipe"])
def test_each_preset_changes_the_setting_and_says_what_to_see(path):
    app = ui.open_tab(ui.open_page(path), TITLES[path], "How it works")
    keys = [button.key for button in app.button if (button.key or "").startswith("preset ")]
    seen = {(ui.in_view(ui.press(app, key))[0].step, app.info[0].value) for key in keys}
    assert len(keys) == len({step for step, _ in seen}) == len({moral for _, moral in seen}) >= 4
    assert (
        ui.shown(app, "lesson")["remark"]
        != ui.shown(ui.edit(app, ui.shown(app, "steps")["fields"][0]["section"], "steps", step=0), "lesson")["remark"]
    )
