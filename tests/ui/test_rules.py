"""The cases of the app's rules that need no browser."""

import json

import nibabel
import numpy as np
import pytest
from pycocotools.coco import COCO

from augscope.ui.pages.nms.results import whole_results
from augscope.ui.session.visit import acting_for
from augscope.ui.widgets.picker import short_names
from tests.formats.making import JPEG, PIXELS, as_bytes, coco, encoded, folder, results, zipped
from tests.ui import driving as ui

IN_CODE = {"tab.open": "Code"}


def saved_results(app):
    with acting_for(app.session_state["visit"]):
        return {name: json.loads(make()) for name, make in whole_results(ui.in_view(app).work).values()}


def test_each_label_file_gets_results_under_its_own_image_and_class_ids(tmp_path):
    app, labels = ui.open_page("nms", IN_CODE), {}
    for pet, count in (("cat", 501), ("dog", 2)):
        names = [f"{pet}{number}.png" for number in range(count)]
        labels[f"{pet}.json"] = own = coco(*names, category=(1, pet)) | {"info": {}}  # pycocotools 2.0.10 needs it
        found = results(*(image["id"] for image in own["images"]), category=1)
        files = dict.fromkeys(names, encoded(0 * PIXELS)) | {"all.json": own, "found.json": found}
        ui.upload(app, (f"{pet}.zip", zipped(files)))
    saved = saved_results(ui.upload(app, ("photo.jpg", JPEG)))
    assert (saved.pop("the_rest_detections.json"), len(saved)) == ([], 2)
    for pet, count in (("cat", 501), ("dog", 2)):
        found = COCO(folder(tmp_path, labels) / f"{pet}.json").loadRes(saved[f"{pet}_zip_all_detections.json"])
        assert (len(found.imgToAnns), list(found.catToImgs)) == (count, [1])


def test_a_split_holds_on_every_page_for_the_arrows_the_partners_the_metrics_and_the_files():
    names = [f"{split}/{number}.png" for split in ("train", "val") for number in range(3)]
    files = {name: encoded(PIXELS + at) for at, name in enumerate(names)}
    files |= {"all.json": coco(*names), "found.json": results(*range(1, 7))}
    app = ui.choose(ui.upload(ui.open_page("data"), ("set.zip", zipped(files))), "Split", "val")
    assert [ui.in_view(ui.press(app, "Next sample")).work.sample.name for _ in range(3)] == [*names[4:], names[3]]
    assert [entry["image_id"] for entry in saved_results(ui.go_to(app, "nms"))["val_detections.json"]] == [4, 5, 6]
    ui.finish_jobs(ui.go_to(app, "paste"))
    partner = next(field for field in ui.shown(app, "controls")["fields"] if field["label"] == "Partner")
    assert ([name for name, _ in partner["options"]], ui.link(app)["part.split"]) == (names[4:], '"val"')
    assert app.session_state["visit"].jobs["study"].future.result().objects == 3


@pytest.mark.parametrize("mode", ["cutmix", "mosaic", "paste"])
def test_the_picked_partner_is_shown_and_a_drag_on_it_pastes_from_it_alone(mode):
    app = ui.edit(ui.open_page("paste", IN_CODE | {"paste_view.mode": mode}), "partner", name="images/citrus.jpg")
    assert ui.in_view(app).work.outcome.sources[1].name == "images/citrus.jpg"
    regions = ui.in_view(ui.gesture(app, "drag", pane=2, xyxy=[10, 20, 60, 50])).work.step.regions
    assert [region.source for region in regions] == [0, *["images/citrus.jpg"] * (1 + (mode == "paste"))]


def test_a_volume_has_its_true_proportions_and_each_slice_only_its_own_dots():
    voxels = np.ones((12, 10, 4), np.uint8)
    content = nibabel.Nifti1Image(voxels, np.diag([1, 2, 6, 1])).to_bytes()
    app = ui.upload(ui.open_page("data"), ("scan.nii", content), ("scan_mask.nii", content))
    for page in ("data", "mask-pixel"):
        panes = ui.in_view(ui.go_to(app, page)).scene.panes[:3]
        millimetres = [pane.image.shape[0] * pane.stretch / pane.image.shape[1] for pane in panes]
        assert millimetres == pytest.approx([20 / 24, 12 / 24, 12 / 20])
    work, count = ui.in_view(app).work, 150
    drawn = work.step.choose(work.sample, work.recipe.dice(0, work.sample.name, 0, count), work.device)["position"]
    dots = [sum(len(layer.xy) for layer in pane.layers[:2]) for pane in panes]
    assert dots == (drawn == drawn[0]).sum(0).tolist()


def test_a_wrong_source_name_leaves_the_table_that_mends_it():
    regions = json.dumps([{"source": 0}, {"source": "nobody.jpg"}])
    app = ui.open_page("paste", {"paste_view.mode": "paste", "paste.regions": regions, "tab.open": "Edit regions"})
    assert ("nobody.jpg" in ui.shown(app)["notices"][0], len(app.dataframe)) == (True, 1)


def test_adding_nms_to_the_recipe_again_replaces_it():
    app = ui.press(
        ui.edit(ui.press(ui.open_page("nms", IN_CODE), "Add to recipe"), "nms", iou_threshold=0.3), "Add to recipe"
    )
    assert [(step["op"], step["iou_threshold"]) for step in json.loads(ui.link(app)["recipe.steps"])] == [("nms", 0.3)]


def test_labels_without_an_image_offer_no_empty_filter():
    files = {"a.jpg": JPEG, "b.jpg": JPEG, "all.json": coco("a.jpg", "b.jpg", "c.jpg", "d.jpg")}
    app = ui.finish_jobs(ui.upload(ui.open_page("data"), *((name, as_bytes(each)) for name, each in files.items())))
    assert any(each.label.startswith("Labels without image") for each in [*app.expander, *app.status])
    assert "Filter by this finding" not in [button.label for button in app.button]
    assert all(box.options == ["Any finding"] for box in app.selectbox if box.label == "Finding")


@pytest.mark.parametrize("pattern", ["{}/" + "x" * 60 + ".jpg", "x" * 40 + "{}" + "y" * 40, "x" * 60 + "{}.jpg"])
def test_shortened_names_differ_and_fit_the_picker(pattern):
    labels = set(short_names([pattern.format(number) for number in range(200)]).values())
    assert len(labels) == 200 and max(map(len, labels)) <= 26


@pytest.mark.parametrize(("top", "notices"), [(4095, 1), (65535, 0)])
def test_a_partner_that_outshines_a_deep_image_is_explained(top, notices):
    deep = np.linspace(0, top, 1600).reshape(40, 40).astype(np.uint16)
    app = ui.upload(ui.open_page("paste"), ("deep.png", ui.png(deep)))
    assert sum("far brighter" in each for each in ui.in_view(app)[1].notices) == notices
