"""Every page and tab opens on every kind of data, and controls and links do what they say."""

import json

import numpy as np
import pytest

import augscope_ops
from augscope.core.parameters import parameters
from augscope.steps import STEPS
from augscope.ui.runtime.channel import call
from tests.ui import driving as ui

TITLES = {"mask-pixel": "Mask pixel", "grid-mask": "GridMask", "paste": "Paste", "crop": "Crop", "nms": "NMS"}
TITLES |= {"warp": "Warp", "pixels": "Pixels", "recipe": "Recipe"}


@pytest.mark.parametrize("data", ["photos", "nuclei", "volume", "clip"])
@pytest.mark.parametrize("path", TITLES)
def test_every_tab_opens(path, data):
    app = ui.open_page(path, {"set": data, "study.draws": "4"})
    assert ui.shown(app)["footnote"].startswith("CPU, ")
    for label in [tab.label for tab in app.tabs]:
        ui.finish_jobs(ui.open_tab(app, TITLES[path], label))
        assert ui.alerts(app) == []
        assert [tab.label for tab in app.tabs if tab.children] == [label]


@pytest.mark.parametrize("data", ["photos", "volume", "clip"])
def test_the_data_page_opens(data):
    app = ui.finish_jobs(ui.open_page("data", {"set": data}))
    assert app.success[0].value.startswith("No fault")
    assert len(ui.shown(app)["panes"]) == (3 if data == "volume" else 1)


def test_every_parameter_has_help():
    assert all(kind.label and kind.help for step in STEPS.values() for kind in parameters(step).values())


def test_a_slider_changes_the_result_and_only_the_button_changes_the_draw():
    app = ui.edit(ui.open_page("grid-mask"), "grid_mask", ratio=0.8, angle=[0, 6])
    work = ui.in_view(app)[0]
    angle = work.choice["angle"]
    np.testing.assert_array_equal(
        work.trace.result.image, augscope_ops.grid_mask(work.sample.image, ratio=0.8, angle=angle)
    )
    assert ui.in_view(ui.edit(app, "grid_mask", tile=50))[0].choice["angle"] == angle
    assert ui.in_view(ui.press(app, "Draw again"))[0].choice["angle"] != angle


def test_a_bad_value_is_refused_in_the_panel():
    app = ui.edit(ui.open_page("grid-mask"), "grid_mask", ratio=7)
    assert "Ratio must be a number from 0 to 1" in ui.shown(app, "controls")["error"]
    assert ui.in_view(app)[0].choice["ratio"] == 0.5


def test_settings_and_sample_survive_page_switches_and_links():
    app = ui.choose(ui.open_page("crop"), "Sample", "images/dogs.jpg")
    ui.press(ui.edit(app, "distorted_crop", area_range=[0.2, 0.4]), "Draw again")
    before = ui.shown(ui.gesture(app, "drag", pane=0, xyxy=[5, 6, 70, 80]))["panes"]
    assert ui.in_view(ui.go_to(app, "nms"))[0].sample.name == "images/dogs.jpg"
    assert ui.shown(ui.go_to(app, "crop"))["panes"] == before
    assert ui.shown(ui.open_page("crop", ui.link(app)))["panes"] == before


@pytest.mark.parametrize(
    ("path", "link", "said"),
    [
        ("grid-mask", {"grid_mask.tile": "[[", "grid_mask.p": "0"}, "malformed"),
        ("paste", {"mosaic.size": "[60000,60000]", "paste_view.mode": "mosaic"}, "limit"),
        ("crop", {"study.draws": "1e12"}, "malformed"),
        ("crop", {"edits.boxes": '{"photos/a":{"added":[[1]]}}'}, "malformed"),
        ("recipe", {"recipe.steps": "[" * 5000}, "malformed"),
        ("nms", {"set": "/etc"}, "no dataset named /etc"),
        ("data", {"sample": "../x.jpg"}, "no sample named"),
        ("crop", {"set": "uploads", "sample": "mine.png"}, "Open mine.png again"),
    ],
)
def test_a_bad_link_gives_the_defaults_and_a_notice(path, link, said):
    app = ui.run(ui.open_page(path, link))
    assert any(said in alert for alert in ui.alerts(app))
    assert ui.shown(app)["panes"]


def test_notices_of_no_foreground_and_of_fallback():
    assert "no foreground" in ui.shown(ui.open_page("mask-pixel", {"sample": "images/mountain.jpg"}))["notices"][0]
    link = {"distorted_crop.min_object_covered": "1", "distorted_crop.area_range": "[0.0001,0.0002]"}
    assert "whole image" in ui.shown(ui.open_page("crop", link))["notices"][0]


def test_a_click_picks_the_foreground_label():
    app = ui.open_page("mask-pixel")
    mask = ui.in_view(app)[0].sample.mask
    y, x = np.argwhere(mask == mask.max())[0].tolist()
    assert ui.in_view(ui.gesture(app, "click", pane=0, x=x + 0.5, y=y + 0.5))[0].choice["label"] == mask.max()


def test_a_drag_adds_a_paste_region():
    app = ui.gesture(ui.open_page("paste", {"paste_view.mode": "paste"}), "drag", pane=2, xyxy=[10, 20, 60, 50])
    work = ui.in_view(app)[0]
    np.testing.assert_array_equal(work.trace.result.image[20:50, 10:60], work.outcome.sources[1].image[20:50, 10:60])


def test_a_zoom_gets_true_pixels_and_the_pointer_their_values():
    app = ui.open_page("grid-mask")
    address, image = ui.shown(app)["address"], ui.in_view(app)[0].sample.image
    for data in (call(address, {"zooms": {"main": [100, 200, 140, 230]}}), ui.shown(ui.run(app))):
        np.testing.assert_array_equal(ui.pixels(data["panes"][0]["images"][1]["source"]), image[200:230, 100:140])
    assert call(address, {"pane": 0, "x": 110, "y": 210})["text"].startswith(
        "RGB {}, {}, {} · mask".format(*image[210, 110])
    )


def test_an_edit_through_the_channel_gives_what_a_rerun_does_and_reaches_no_other_visitor():
    app, other = ui.open_page("paste"), ui.open_page("paste")
    address = ui.shown(app, "controls")["address"]
    answer = json.loads(json.dumps(ui.slide(app, {"cutmix": {"alpha": 9}, "at": {"seed": "x"}})))
    assert (answer["viewer"]["panes"], answer["link"]["query"]) == (
        ui.shown(ui.run(app))["panes"],
        ui.shown(app, "link")["query"],
    )
    assert (ui.link(app)["cutmix.alpha"], "Seed must be" in answer["panel"]["error"]) == ("9.0", True)
    assert "cutmix.alpha" not in ui.link(ui.run(other))
    held = [pane["images"][0]["id"] for pane in answer["viewer"]["panes"]]
    again = ui.slide(app, {"cutmix": {"alpha": 0.2}}, screen={"has": held})["viewer"]["panes"]
    assert ["source" in pane["images"][0] for pane in again] == [True, False, False]
    with pytest.raises(KeyError):
        call(address | {"token": "guess"}, {})


def test_the_recipe_page_edits_loads_and_links():
    def ops():
        return [(step.op, step.enabled) for step in ui.in_view(app)[0].recipe.steps]

    app = ui.press(ui.edit(ui.open_page("grid-mask"), "grid_mask", ratio=0.3), "Add to recipe")
    ui.go_to(ui.press(ui.go_to(app, "crop"), "Add to recipe"), "recipe")
    assert ops() == [("grid_mask", True), ("distorted_crop", True)]
    ui.edit(ui.press(ui.press(app, "Move up 1"), "Switch off 1"), "step 1 grid_mask", p=0.5)
    assert ops() == [("distorted_crop", True), ("grid_mask", False)]
    assert ui.in_view(ui.open_page("recipe", ui.link(app)))[0].recipe == ui.in_view(app)[0].recipe
    ui.upload(app, ("r.json", b'{"version": 9, "steps": []}'), label="A recipe file")
    assert ("r.json: version 9 is newer" in ui.alerts(app)[0], len(ops())) == (True, 2)
    ui.upload(app, ("r.json", json.dumps({"steps": [{"op": "mosaic"}]}).encode()), label="A recipe file")
    assert ops() == [("mosaic", True)]
    assert len(ui.shown(ui.press(app, "Remove 0"))["panes"]) == 1


def test_the_gpu_can_be_chosen_for_small_work_too_and_the_cpu_takes_over_when_it_is_full(emulator, monkeypatch):
    from augscope.ui.session import compute
    from augscope.ui.widgets import chrome
    from tests.emulator.gpu import exhaust_memory

    for module in (compute, chrome):
        monkeypatch.setattr(module, "gpu_status", augscope_ops.devices.gpu_status)
    app = ui.upload(
        ui.open_tab(ui.open_page("grid-mask"), "GridMask", "Code"), ("a.png", ui.png(np.full((40, 50), 9, np.uint8)))
    )
    ui.finish_jobs(app)
    assert ui.shown(app)["footnote"].startswith("CPU")
    app.button_group(key="device").set_value("GPU")
    assert ui.shown(ui.run(app))["footnote"].startswith("GPU")
    ui.edit(app, "grid_mask", tile=9)
    picture = ui.shown(app)["panes"]
    exhaust_memory()
    data = ui.shown(ui.run(app))
    assert (data["footnote"][:3], "ran out of memory" in data["notices"][-1], data["panes"]) == ("CPU", True, picture)


def test_the_seed_and_the_frame_of_a_clip_change_apart():
    app = ui.open_page("crop", {"set": "clip"})
    section = next(field["section"] for field in ui.shown(app, "controls")["fields"] if field["name"] == "frame")
    link = ui.link(ui.edit(ui.edit(app, section, seed=5), section, frame=2))
    assert (link[f"{section}.seed"], link[f"{section}.frame"]) == ("5", "2")
