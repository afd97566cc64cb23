"""What pages draw, count and save: colours, other labels, keypoints, axes, class filters and overlays."""

import io
import json

import cv2
import numpy as np
import pytest
from PIL import Image

from augscope.drawing import palette
from augscope.drawing.raster import backdrop
from augscope.drawing.scene import Keypoints, Tint
from augscope.ui.pages.paste.lesson import PasteLesson
from augscope.ui.pages.warp.lesson import WarpLesson
from augscope.ui.session.visit import acting_for
from augscope.ui.widgets.downloads import offered
from tests.formats.making import as_bytes, coco
from tests.ui import driving as ui
from tests.ui.test_claims import LESSONS, work_of
from tests.ui.test_lessons import frames
from tests.ui.test_pages import TITLES

GREY = np.full((120, 160, 3), 100, np.uint8)
QUIET = {"tab.open": "Code"}


def mask_of(*labels):
    """A band of 40 columns for each label."""
    return np.repeat(np.uint8([*labels, *[0] * (4 - len(labels))]), 40)[None].repeat(120, 0)


def saved(app):
    with acting_for(app.session_state["visit"]):
        return dict(offered(*ui.in_view(app)).values())


def test_no_class_has_a_colour_that_could_be_taken_for_a_mark():
    classes, marks = (
        cv2.cvtColor(np.float32([list(map(palette.rgb, colours))]) / 255, cv2.COLOR_RGB2Lab)[0]
        for colours in (palette.CLASSES, palette.MARKS)
    )
    assert np.linalg.norm(classes[:, None] - marks, axis=2).min() > 30


def mark_colours(scene):
    layers = [layer.colour for pane in scene.panes for layer in pane.layers if isinstance(layer.colour, str)]
    tints = [each for pane in scene.panes for tint in pane.tints if isinstance(tint, Tint) for each in tint.colours]
    return {*layers, *tints, *(colour for colour, _ in scene.legend)}


@pytest.mark.parametrize("path", [*TITLES, "data"])
def test_a_page_draws_marks_only_in_the_colours_of_marks(path):
    link = {"nms_view.colour": "labels", "paste_view.mode": "mosaic", "sample": "images/rocket.jpg"}
    assert mark_colours(ui.in_view(ui.open_page(path, link | QUIET)).scene) <= set(palette.MARKS)


@pytest.mark.parametrize("op", ["distorted_crop", "grid_mask", "foreground_crop", "cutmix", "affine"])
def test_a_lesson_draws_marks_only_in_the_colours_of_marks(op):
    work = work_of({"op": op}, "images/coins.jpg")
    work.chosen.frame = 0
    used = set().union(*map(mark_colours, frames(LESSONS.get(op, WarpLesson()), work)))
    assert used and used <= set(palette.MARKS)


def test_a_saved_overlay_has_the_pixels_the_boxes_and_the_marks_of_each_pane():
    labels = coco("a.png", bbox=[20, 40, 100, 60])
    labels["images"][0] |= {"width": 160, "height": 120}
    link = {"warp_view.mode": "flip"} | QUIET
    image = GREY.copy()
    image[105:, :10] = 250
    app = ui.upload(ui.open_page("warp", link), ("a.png", ui.png(image)), ("x.json", as_bytes(labels)))
    overlay = np.asarray(Image.open(io.BytesIO(saved(app)["a_overlay.png"]()))).astype(int)
    assert overlay.shape == (120, 160 + 8 + 160, 3)
    before, after = overlay[:, :160], overlay[:, -160:]
    assert [pane[112, x, 0] for pane in (before, after) for x in (5, 154)] == [250, 100, 100, 250]
    own = ui.in_view(app).scene.panes[0].colours(ui.in_view(app).work.sample.boxes.labels, 1)[0]
    for pane, sides in ((before, (20, 120)), (after, (40, 140))):
        gaps = np.abs(pane[80] - palette.rgb(own)).max(axis=1)
        assert set(np.flatnonzero(gaps < 60)) <= {x + offset for x in sides for offset in (-1, 0)}
        assert all(gaps[x - 1 : x + 1].min() < 60 for x in sides)


@pytest.mark.parametrize("path", ["data", "mask-pixel"])
def test_a_volumes_views_name_their_own_axes_and_its_file_has_one_suffix(path):
    app = ui.open_page(path, {"set": "volume"} | QUIET)
    panes = ui.shown(app)["panes"][:3]
    extents = dict(zip("zyx", ui.in_view(app).work.chosen.all_frames.image.shape, strict=False))
    assert [[extents[axis] for axis in pane["axes"]] for pane in panes] == [pane["size"] for pane in panes]
    assert len(set(extents.values())) == 3
    assert all(name.startswith("brain_t1_") for name in saved(app))


def test_the_other_labels_stay_in_view_once_one_is_picked():
    app = ui.upload(
        ui.open_page("mask-pixel", QUIET), ("a.png", ui.png(GREY)), ("a_mask.png", ui.png(mask_of(1, 2, 3)))
    )
    pane = ui.in_view(ui.gesture(app, "click", pane=0, x=60, y=60)).scene.panes[0]
    bands = [tuple(colour) for colour in backdrop(pane, pane.bounds, 160)[60, 20::40].tolist()]
    assert len(set(bands)) == 4 and bands[3] == (100, 100, 100)


def test_a_dataset_of_masks_is_filtered_by_their_labels():
    masks = {"a": mask_of(1), "b": mask_of(1, 2), "c": mask_of(2, 255)}
    files = [(f"{name}.png", ui.png(GREY + at)) for at, name in enumerate(masks)]
    files += [(f"{name}_mask.png", ui.png(mask)) for name, mask in masks.items()]
    app = ui.finish_jobs(ui.upload(ui.open_page("data"), *files))
    assert next(box for box in app.selectbox if box.label == "Class").options == ["Any class", "mask 1", "mask 2"]
    ui.choose(app, "Class", 2)
    assert next(box for box in app.selectbox if box.label == "Sample").options == ["b.png", "c.png"]


def test_a_dataset_of_class_folders_is_filtered_by_the_class_of_the_whole_image():
    names = ["cat/a.png", "dog/b.png", "dog/c.png"]
    app = ui.upload(ui.open_page("data"), *((f"pets/{name}", ui.png(GREY + at)) for at, name in enumerate(names)))
    box = next(box for box in ui.finish_jobs(app).selectbox if box.label == "Class")
    box.select_index(box.options.index("dog"))
    ui.run(app)
    captions = [button.label.replace("\\", "") for button in app.button if (button.key or "").startswith("gallery ")]
    assert captions == ["b.png · dog", "c.png · dog"]


def test_the_class_pills_act_on_the_overlay_of_a_prediction():
    def bands():
        return ui.in_view(app).scene.panes[0].tints[0].plane[60, 20::40].tolist()

    app = ui.upload(ui.open_page("data"), ("a.png", ui.png(GREY)), ("a_mask.png", ui.png(mask_of(1, 2))))
    ui.finish_jobs(ui.upload(app, ("a_pred.png", ui.png(mask_of(1, 0, 2))), label="Predicted masks"))
    assert (bands(), ui.headlines(app)["Dice"]) == ([1, 2, 3, 0], "0.500")
    app.pills(key="classes").set_value(["mask 1"])
    ui.run(app)
    assert (bands(), ui.headlines(app)["Dice"]) == ([1, 0, 0, 0], "1.000")


@pytest.mark.parametrize(("path", "x"), [("data", 30), ("nms", 30), ("recipe", 130)])
def test_keypoints_are_drawn_wherever_their_detections_are(path, x):
    found = [{"image_id": "a", "category_id": 0, "bbox": [20, 20, 50, 50], "score": 0.9, "keypoints": [30, 40, 2]}]
    link = {"data_view.detections": "true", "recipe.steps": '[{"op":"flip"},{"op":"nms"}]'} | QUIET
    link["recipe.keypoint_pairs"] = "[]"
    app = ui.upload(ui.open_page(path, link), ("a.png", ui.png(GREY)), ("found.json", json.dumps(found).encode()))
    layers = ui.in_view(app).scene.panes[-1].layers
    assert [layer.xy.tolist() for layer in layers if isinstance(layer, Keypoints)] == [[[x, 40]]]


def test_paste_numbers_only_its_regions():
    app = ui.open_page("paste", {"paste_view.mode": "paste", "tab.open": "Edit regions"})
    titles = [pane["title"].partition(":")[0] for pane in ui.shown(app)["panes"][1:]]
    table = app.dataframe[0].value
    assert (titles, table["region"].tolist()) == (["Region 1", "Region 2"], [1, 2])
    assert table["source"].tolist() == ["this sample", "partner 1"]


@pytest.mark.parametrize("op", ["cutmix", "mosaic"])
def test_the_paste_lesson_says_how_a_source_was_rescaled(op):
    work = work_of({"op": op}, "images/coins.jpg")
    source = work.outcome.sources[1]
    own = work.dataset[work.dataset.positions[source.name]].size
    said = "rescaled from {1} × {0} to {3} × {2}".format(*own, *source.size)
    assert said in frames(PasteLesson(), work)[2].remark


@pytest.mark.parametrize("name", ["citrus", "coins", "dogs", "rocket", "living_room"])
@pytest.mark.parametrize("degrees", [20, 45])
def test_the_warp_lessons_sums_give_the_size_that_its_picture_names(name, degrees):
    work = work_of({"op": "affine", "degrees": degrees, "scale": 0.9}, f"images/{name}.jpg")
    work.chosen.frame = 0
    sides = [line.strip(" $").rpartition(" ")[2] for line in WarpLesson().explanation(work)[3].split("\n")]
    assert frames(WarpLesson(), work)[2].remark.endswith(f"{sides[0]} × {sides[1]}.")


def test_a_moral_that_a_sample_cannot_show_is_shown_on_one_that_can():
    app = ui.open_page("grid-mask", {"sample": "images/mountain.jpg", "tab.open": "How it works"})
    assert "does not show “Hides an object”" in ui.press(app, "Hides an object").info[0].value
    assert "The object is lost" in ui.press(app, "Show it on a sample photo").info[0].value
    assert int(ui.headlines(app)["Lost"]) > 0
