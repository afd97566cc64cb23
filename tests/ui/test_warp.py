"""The Warp page and its lesson, the labels that every page draws, and long recipes."""

import json
from types import SimpleNamespace

import numpy as np
import pytest

from augscope import Boxes, Recipe, Sample, load_dataset
from augscope.core.device import Device
from augscope.core.parameters import parameters
from augscope.core.shapes import Skeleton
from augscope.drawing import palette
from augscope.drawing.draw_scenes import keypoint_headlines, stage_pane
from augscope.drawing.flat import flattened
from augscope.drawing.scene import Lines, Outlines
from augscope.recipe import PRESETS
from augscope.statistics import measure
from augscope.steps import STEPS
from augscope.ui.pages.nms import page as nms
from augscope.ui.pages.warp.lesson import WarpLesson, followed
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.session.visit import Visit, acting_for
from augscope.ui.viewer.payload import Screen, panes_payload, reading
from augscope.ui.widgets.downloads import offered
from tests.formats.making import SAMPLE_DATA
from tests.ui import driving as ui
from tests.ui.test_claims import work_of
from tests.ui.test_lessons import drawn, frames

ARGS = b"task: detect\nimgsz: 320\nmosaic: 1.0\nscale: 0.5\nclose_mosaic: 10\nbgr: 0.5\n"
DIAMOND = [[60, 10], [70, 20], [60, 30], [50, 20]]


def posed():
    keypoints = [[[10, 10, 2], [20, 10, 1], [0, 0, 0]], [[0, 0, 0]] * 3]
    boxes = Boxes.of(
        [[5, 5, 25, 35], [50, 10, 70, 30]],
        [0, 1],
        keypoints=keypoints,
        corners=[np.full((4, 2), np.nan), DIAMOND],
        outlines=[[[[5, 5], [25, 5], [15, 35]]], None],
    )
    skeleton = Skeleton(("left_eye", "right_eye", "nose"), ((0, 1), (0, 2)))
    return Sample("a", np.zeros((40, 80, 3), np.uint8), boxes=boxes, skeletons={0: skeleton})


def link_of(recipe):
    return {f"recipe.{name}": json.dumps(value) for name, value in recipe.to_dict().items() if name != "version"}


def test_a_flipped_samples_keypoints_skeleton_outline_and_rotated_box_are_drawn_where_they_went():
    trace = Recipe(steps=[{"op": "flip"}]).trace(posed())
    pane = stage_pane("", trace, trace.result)
    (payload,) = panes_payload([pane], {"main": [40, 0, 80, 40]}, Screen())
    points = {each["colour"]: (each["points"], each["line"] > 0) for each in payload["shapes"] if "points" in each}
    assert points == {palette.YELLOW: ([[60, 10]], True), palette.MAGENTA: ([[70, 10]], False)}
    lines = [np.reshape(line, (-1, 2)) / 16 for each in payload["shapes"] for line in each.get("lines", ())]
    assert {frozenset(map(tuple, line.tolist())) for line in lines} == {
        frozenset((80 - x, y) for x, y in DIAMOND),
        frozenset({(75, 5), (55, 5), (65, 35)}),
        frozenset({(60, 10), (70, 10)}),
    }
    assert [box for each in payload["shapes"] for box in each.get("boxes", ())] == [[55, 5, 75, 35]]
    assert {"left_eye (hidden)", "right_eye"} < {tag["text"] for tag in payload["tags"]}
    assert "keypoint: right_eye" in reading(pane, 69, 11)
    assert tuple(flattened(pane, 80)[10, 70]) == palette.rgb(palette.MAGENTA)


@pytest.mark.parametrize(
    ("colour", "points", "rings"),
    [
        ("class", [[32, 12]], []),
        ("labels", [[10, 10], [20, 10]], [DIAMOND, [[5, 5], [25, 5], [15, 35]], [[10, 10], [20, 10]]]),
    ],
)
def test_the_nms_page_draws_the_shapes_of_kept_detections_or_of_the_labels(colour, points, rings, monkeypatch):
    found = Boxes.of([[30, 5, 45, 35]] * 2, [0, 0], scores=[0.6, 0.9], keypoints=[[[40, 30, 2]], [[32, 12, 2]]])
    trace = Recipe(steps=[{"op": "nms"}]).trace(posed().but(detections=found))
    monkeypatch.setattr(nms, "NMS_VIEW", SimpleNamespace(value=nms.NmsView(colour=colour)))
    with acting_for(Visit()):
        scene = nms.NmsPage().scene(ComputedDraw(SimpleNamespace(subject="a"), None, trace, Device()))
    (payload,) = panes_payload(scene.panes, {}, Screen())
    assert sorted(point for each in payload["shapes"] for point in each.get("points", ())) == points
    lines = [np.reshape(line, (-1, 2)) / 16 for each in payload["shapes"] for line in each.get("lines", ())]
    assert {frozenset(map(tuple, line.tolist())) for line in lines} == {frozenset(map(tuple, ring)) for ring in rings}
    drawn_lines = [layer.colour for layer in scene.panes[0].layers if isinstance(layer, Lines)]
    assert drawn_lines == [palette.LIME] * 2 * (colour == "labels")
    assert ((palette.LIME, "labelled shape") in scene.legend) == (colour == "labels")


def test_keypoints_that_leave_the_image_are_counted():
    trace = Recipe(steps=[{"op": "affine", "translate_x": -0.2}]).trace(posed())
    assert keypoint_headlines(trace)[0].value == "1 of 2"


@pytest.mark.parametrize("seed", range(6))
def test_the_lesson_ends_in_the_result_and_its_box_is_the_engines(seed):
    step = {"op": "affine", "degrees": [-180, 180], "shear_x": [0, 20], "scale": [0.2, 0.3]}
    work = drawn([step, {"op": "flip"}, {"op": "letterbox", "size": [50, 90]}][seed % 3], seed)
    work.chosen.frame = 0
    scenes = frames(WarpLesson(), work)
    np.testing.assert_array_equal(scenes[-1].panes[0].image, work.trace.result.image)
    loose = scenes[2].panes[0].layers[-1].xyxy[0]
    if followed(work.trace).name != "a made-up object":
        assert np.abs(work.trace.result.boxes.xyxy - loose).max(1).min() < 1e-6
    for sums in WarpLesson().explanation(work)[3].split("\n"):
        left, right = sums.strip(" $")[4:].replace(r"\times", "*").split(r"\approx")
        assert round(sum(np.prod([float(each) for each in term.split("*")]) for term in left.split("+"))) == int(right)


def test_each_presets_moral_is_true_of_the_first_photo():
    def areas(work):
        boxes = work.trace.tracked.boxes
        return [np.prod(each[:, 2:] - each[:, :2], 1) for each in (work.sample.boxes.xyxy, boxes.whole)]

    claims = {
        "An eighth of a turn": lambda before, after: (after >= 1.999 * before).all(),
        "A quarter turn": np.allclose,
        "Shear": lambda before, after: (after > before).all(),
        "Nothing lost, all small": lambda before, after: np.sum(after < 32**2) > np.sum(before < 32**2),
    }
    for preset in WarpLesson().presets(work_of(STEPS["affine"](), "images/citrus.jpg")):
        work = work_of(preset.step, "images/citrus.jpg", box_from="corners")
        assert preset.holds(work.trace)
        assert claims[preset.label](*areas(work)), preset.label


def test_boxes_around_outlines_are_tight_and_that_choice_reaches_the_recipe():
    app = ui.open_page("warp", {"sample": "images/dogs.jpg", "tab.open": "Code"})
    assert ui.headlines(app)["Looseness"] == "1.00 ×"
    assert float(ui.headlines(ui.edit(app, "warp_view boxes", box_from="corners"))["Looseness"].split()[0]) > 1.3
    assert ui.headlines(ui.edit(app, "warp_view boxes", box_from="outline"))["Looseness"] == "1.00 ×"
    ui.gesture(ui.edit(app, "warp_view", mode="flip"), "drag", pane=1, xyxy=[0, 10, 100, 50])
    assert ui.in_view(app)[0].sample.boxes.xyxy[-1].tolist() == [700, 10, 800, 50]
    recipe = ui.in_view(ui.go_to(ui.press(app, "Add to recipe"), "recipe"))[0].recipe
    assert (recipe.box_from, [step.op for step in recipe.steps]) == ("outline", ["flip"])


def test_a_flip_in_depth_shows_the_slice_from_the_other_end():
    link = {"set": "volume", "warp_view.mode": "flip", "flip.axis": "depth", "at.frame": "30", "tab.open": "Code"}
    work, scene = ui.in_view(ui.open_page("warp", link))
    np.testing.assert_array_equal([pane.image for pane in scene.panes], work.chosen.all_frames.image[[30, -31]])


@pytest.mark.parametrize("op", ["flip", "affine", "letterbox", "color", "mixup", "copy_paste", "erase", "yolo_mosaic"])
def test_a_step_has_its_controls_and_its_stage_on_the_recipe_page(op):
    app = ui.open_page("recipe", {"recipe.steps": json.dumps([{"op": op}]), "tab.open": "JSON"})
    step, fields = STEPS[op](), {field["name"] for field in ui.shown(app, "controls")["fields"]}
    own = {name for name, kind in parameters(type(step)).items() if kind.applies(dict(step))} - {"enabled"}
    assert (fields >= {*own, "min_size", "box_from"}, ui.alerts(app), len(ui.shown(app)["panes"])) == (True, [], 2)


def test_tuning_a_late_step_gives_what_a_fresh_draw_does_and_a_click_picks_a_stage():
    steps = [*PRESETS["YOLO's default"].steps, {"op": "mixup"}, {"op": "erase"}, {"op": "grid_mask"}]
    app = ui.open_page("recipe", link_of(Recipe(steps=steps)) | {"tab.open": "JSON"})
    for pane, section, change in ((6, "step 2 affine", {"degrees": 30}), (10, "step 6 erase", {"count": 3})):
        first = ui.in_view(ui.gesture(app, "click", pane=pane, x=1, y=1))[0].trace.stages[1]
        work, scene = ui.in_view(ui.edit(app, section, **change))
        fresh = work.recipe.trace(work.sample, dataset=work.dataset)
        for ours, theirs in zip(work.trace.stages, fresh.stages, strict=True):
            np.testing.assert_array_equal(ours.outcome.sample.image, theirs.outcome.sample.image)
            np.testing.assert_array_equal(ours.outcome.sample.mask, theirs.outcome.sample.mask)
            np.testing.assert_array_equal(ours.outcome.sample.boxes.xyxy, theirs.outcome.sample.boxes.xyxy)
        assert work.trace.stages[1] is first
    assert [pane.title for pane in scene.panes if not pane.in_strip] == ["6. MixUp", "7. Erase", "Result"]
    assert sum(pane.in_strip for pane in scene.panes) == 9


def test_training_settings_open_and_a_class_is_measured_compared_and_swept():
    link = {"tab.open": "Many draws", "study.draws": "4", "study.of_class": "lime", "study.view": "compare"}
    link["study.unfolded"] = '["charts"]'
    app = ui.upload(ui.open_page("recipe", link), ("args.yaml", ARGS))
    assert all(name in ui.alerts(app)[0] for name in ("close_mosaic: 10 is not followed", "bgr: 0.5 is not followed"))
    ui.finish_jobs(ui.upload(ui.press(app, "Pin this setting as A"), ("b.yaml", ARGS.replace(b"e: 0.5", b"e: 0.2"))))
    photos, pinned = load_dataset(SAMPLE_DATA / "photos"), Recipe.from_file("args.yaml", ARGS)[0]
    a, b = (measure(recipe, photos, draws=4) for recipe in (pinned, ui.in_view(app)[0].recipe))
    shares = [f"{share:.1%}" for share in (a["under_32_before[lime]"], a["under_32[lime]"], b["under_32[lime]"])]
    assert app.table[0].value.set_index("Metric").loc["Under 32 pixels"].tolist()[:3] == shares
    ui.finish_jobs(ui.edit(app, "study", "study controls", view="figures"))
    assert next(each.value for each in app.metric if each.label == "Under 32 pixels") == shares[2]
    charts = {
        spec["layout"]["title"]["text"]: spec for spec in (json.loads(c.proto.spec) for c in app.get("plotly_chart"))
    }
    medians = next(spec for title, spec in charts.items() if title.startswith("Size by class"))["data"][1]["median"]
    seen = [part for part in b.by_class("objects_per_image") if part.estimate.value]
    assert (medians, len(medians)) == (sorted(medians), len(seen))
    ui.finish_jobs(ui.edit(app, "study", "study controls", view="sweep", draws=1))
    (chart,) = ui.finish_jobs(ui.choose(app, "Metric", "Median size")).get("plotly_chart")
    assert json.loads(chart.proto.spec)["layout"]["title"]["text"].startswith("Median size (lime)")


@pytest.mark.parametrize(
    ("path", "link", "lost"),
    [
        ("warp", {}, 1),
        ("warp", {"warp_view.box_from": "corners"}, 1),
        ("crop", {"distorted_crop.area_range": "[0.2,0.3]"}, None),
        ("grid-mask", {"grid_mask.tile": "300", "grid_mask.ratio": "0.8"}, None),
    ],
)
def test_the_canvas_save_and_a_call_agree_on_what_is_lost(path, link, lost):
    app = ui.open_page(path, link | {"sample": "images/citrus.jpg", "tab.open": "Code"})
    work, scene = ui.in_view(app)
    called = work.recipe(work.sample).boxes.xyxy
    with acting_for(app.session_state["visit"]):
        saved = json.loads(offered(work, scene)["Labels (COCO)"].make())["annotations"]
    (on_canvas,) = (each.xyxy for each in scene.panes[1].layers if isinstance(each, Outlines) and each.style == "plain")
    np.testing.assert_array_equal(on_canvas, called)
    np.testing.assert_allclose([each["bbox"][:2] for each in saved], called[:, :2], atol=0.01)
    assert int(ui.headlines(app)["Lost"]) == 24 - len(called) == (24 - len(saved) if lost is None else lost)


def test_the_bent_grid_lies_where_its_pixels_went_and_its_lesson_holds():
    app = ui.open_page("warp", {"sample": "images/citrus.jpg", "warp_view.mode": "elastic", "tab.open": "How it works"})
    work, scene = ui.in_view(app)
    straight, bent = (pane.layers[-1].xy[:, 4:-4].reshape(-1, 2) for pane in scene.panes)
    places = np.dstack(np.meshgrid(np.arange(800), np.arange(527))).astype(np.float32) + 0.5
    came_from = work.recipe(work.sample.but(image=places)).image
    inside = ((bent > 1) & (bent < (799, 526))).all(1)
    x, y = bent[inside].astype(int).T
    assert np.abs(came_from[y, x] - straight[inside]).max() < 1.5 < np.abs(bent - straight).mean()
    assert len({scene.remark for scene in frames(WarpLesson(), work)}) == 4
    for preset in WarpLesson().presets(work):
        assert ui.press(app, f"preset {preset.label}").info[0].value == preset.moral


def test_keypoints_without_sides_can_be_mirrored_once_the_visitor_says_so():
    row = b"0 0.5 0.5 0.6 0.6 0.3 0.3 2 0.6 0.4 2 0.5 0.7 2\n"
    files = (
        ("a.png", ui.png(np.zeros((40, 40), np.uint8))),
        ("a.txt", row),
        ("data.yaml", b"kpt_shape: [3, 3]\nnames: [a]"),
    )
    for path, section in (("warp", "warp_view boxes"), ("recipe", "keypoint sides")):
        link = {"warp_view.mode": "flip", "recipe.steps": '[{"op":"flip"}]', "tab.open": "Code"}
        app = ui.upload(ui.open_page(path, link), *files)
        assert app.error
        result = ui.in_view(ui.edit(app, section, no_sides=True)).work.trace.result
        np.testing.assert_allclose(result.boxes.keypoints[0, :, 0], [28, 16, 20])


def test_training_settings_are_tuned_by_their_keys_which_a_link_keeps():
    own = b"# mine\nlr0: 0.02\n" + ARGS
    app = ui.upload(ui.open_page("recipe", {"tab.open": "JSON"}), ("args.yaml", own))
    assert [field["name"] for field in ui.shown(app, "controls")["fields"]][:3] == ["imgsz", "scale", "mosaic"]
    assert ui.headlines(ui.edit(app, "ultralytics", imgsz=480, scale=0.2))["Result"] == "480 × 480"
    recipe = ui.in_view(app).work.recipe
    assert recipe.settings_file.encode() == own.replace(b"320", b"480").replace(b"scale: 0.5", b"scale: 0.2")
    again = ui.open_page("recipe", ui.link(app))
    assert ui.shown(again, "controls")["fields"] == ui.shown(app, "controls")["fields"]
    assert ui.in_view(again).work.recipe == recipe and "lr0" not in str(ui.link(app))
    ui.press(app, "Show the steps that the keys stand for keys")
    assert ui.shown(app, "controls")["fields"][0]["section"].startswith("step 0")


@pytest.mark.parametrize("data", ["photos", "volume"])
def test_a_recipe_of_the_pixel_steps_turns_and_bends_shows_what_a_call_gives(data):
    ops = ["blur", "motion_blur", "noise", "jpeg", "downscale", "gamma", "color", "rotate90", "elastic"]
    link = {"set": data, "recipe.steps": json.dumps([{"op": op} for op in ops]), "tab.open": "JSON"}
    app = ui.open_page("recipe", link | {"recipe_view.step": "8"})
    work, scene = ui.in_view(app)
    called = work.recipe(work.chosen.all_frames).frame(work.chosen.frame)
    np.testing.assert_array_equal(next(pane for pane in scene.panes if pane.title == "Result").image, called.image)
    assert ui.alerts(app) == []
