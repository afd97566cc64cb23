"""What outlives a tab, what must not outlive its data, and the one way by which a change is made and undone."""

import json
import secrets
from pathlib import Path

import numpy as np
import pytest

from augscope.ui.runtime.channel import call
from augscope.ui.session import locker, own_files
from augscope.ui.session.links import open_link
from augscope.ui.session.recipe import RECIPE
from augscope.ui.session.visit import acting_for
from tests.formats.making import JPEG, MASK, PNG, coco, zipped
from tests.ui import driving as ui

IN_CODE = {"tab.open": "Code"}
CATS = ("cats.zip", zipped({"a.jpg": JPEG, "b.jpg": JPEG + b" ", "all.json": coco("a.jpg", category=(1, "cat"))}))
DOGS = ("dogs.zip", zipped({"c.jpg": JPEG, "d.jpg": JPEG + b" ", "all.json": coco("c.jpg", category=(7, "dog"))}))


@pytest.fixture
def browser(monkeypatch):
    """Every page that the test opens is a tab of one browser, until the list is given another secret."""
    secret = [secrets.token_urlsafe()]
    monkeypatch.setattr("augscope.ui.session.visit.browser_secret", lambda: secret[-1])
    return secret


def acting(app):
    return acting_for(app.session_state["visit"])


def recipe_of(app):
    with acting(app):
        return RECIPE.value


def subject(app):
    return ui.shown(app)["subject"]


def test_another_tab_has_the_uploads_and_predictions_and_another_browser_has_none(browser):
    first = ui.upload(ui.open_page("data"), ("a.png", PNG), ("a_mask.png", MASK))
    ui.upload(first, ("a_pred.png", MASK), label="Predicted")
    for link in (None, ui.link(first)):
        again = ui.open_page("data", link)
        assert (subject(again), ui.headlines(again), ui.alerts(again)) == ("uploads/a.png", ui.headlines(first), [])
    assert "Dice" in " ".join(ui.headlines(first))
    browser.append("another")
    stranger = ui.open_page("data", ui.link(first))
    assert (subject(stranger)[:7], stranger.session_state["visit"].uploads.value) == ("photos/", ())
    assert browser[0] not in json.dumps([ui.link(first), ui.shown(first), ui.shown(first, "page")])


def test_files_are_put_away_when_their_browser_leaves_and_deleted_when_their_time_is_up(browser):
    app = ui.upload(ui.open_page("crop", IN_CODE), CATS)
    kept = locker.locker_of(browser[0])
    path = kept.uploads.value[0].path
    with locker.connected(browser[0]):
        kept.left_at -= 10**6
        locker.tidy()
        assert kept.uploads.dataset
    kept.left_at -= 60 * locker.kept_minutes() - 60
    locker.tidy()
    assert (kept.uploads.dataset, path.exists()) == (None, True)
    assert subject(ui.open_page("crop", ui.link(app))) == "uploads/a.jpg"
    kept.left_at -= 120
    locker.tidy()
    assert (path.exists(), subject(ui.open_page("crop", IN_CODE))[:7]) == (False, "photos/")


def test_the_recipe_is_kept_unless_a_link_means_another(browser):
    app = ui.press(ui.open_page("crop", IN_CODE), "Add to recipe")
    own = recipe_of(app)
    assert own != RECIPE.initial
    assert recipe_of(ui.open_page("recipe")) == own
    assert recipe_of(ui.open_page("crop", IN_CODE)) == own
    assert recipe_of(ui.open_page("recipe", IN_CODE | {"set": "photos"})) == RECIPE.initial
    assert recipe_of(ui.open_page("recipe", IN_CODE | {"recipe.seed": "5"})) == RECIPE.initial.but(seed=5)
    assert recipe_of(ui.open_page("recipe")) == own


def test_a_reload_has_what_a_link_leaves_out_of_a_settings_file(browser):
    app = ui.upload(ui.open_page("crop", IN_CODE), ("args.yaml", b"data: private.yaml\nmosaic: 0.5\ndegrees: 3\n"))
    assert "private" in recipe_of(ui.open_page("crop", ui.link(app))).settings_file
    browser.append("another")
    assert "private" not in recipe_of(ui.open_page("crop", ui.link(app))).settings_file


def test_clear_removes_everything_from_every_tab(browser):
    first = ui.press(ui.upload(ui.open_page("crop", IN_CODE), CATS), "Add to recipe")
    second = ui.gesture(ui.open_page("crop", ui.link(first)), "drag", pane=0, xyxy=[1, 2, 9, 9])
    kept = locker.locker_of(browser[0])
    with acting(first):
        own_files.add_field([("night.jpg", JPEG)])
    folders = [Path(each.folder.name) for each in (kept.uploads, kept.field)]
    ui.press(first, "Clear my files")
    assert kept.is_empty and not any(folder.exists() for folder in folders)
    for app in (first, ui.run(second), ui.open_page("crop", IN_CODE)):
        assert (ui.link(app).keys(), ui.link(app)["set"]) == ({"set", "sample", "tab.open"}, "photos")
        assert recipe_of(app) == RECIPE.initial


def test_undo_in_one_tab_does_not_take_what_another_has_uploaded(browser):
    first = ui.upload(ui.open_page("crop", IN_CODE), CATS)
    ui.upload(ui.open_page("crop", IN_CODE), DOGS)
    assert len(ui.press(first, "Undo").session_state["visit"].uploads.dataset) == 4


def test_an_event_counts_once_whichever_way_brings_it_first():
    app = ui.open_page("grid-mask", IN_CODE)
    events = [{"number": at, "to": "GridMask", "changes": {"grid_mask": {"ratio": at / 10}}} for at in (1, 2)]
    call(ui.shown(app, "page")["address"], {"events": events})
    assert ui.in_view(app).work.step.ratio == 0.2
    late = call(ui.shown(app, "controls")["address"], {"events": events[:1]})
    again = ui.shown(ui.run(app))
    assert late["panel"]["received"] == 2
    assert json.loads(json.dumps(late["viewer"]["panes"])) == again["panes"]


def test_a_gesture_on_an_image_that_is_gone_does_nothing():
    app = ui.open_page("crop", IN_CODE)
    earlier = subject(app)
    ui.send(ui.press(app, "Next sample"), "viewer", subject=earlier, pane=0, xyxy=[1, 2, 30, 40])
    assert "edits.boxes" not in ui.link(app)


def test_a_click_that_still_holds_the_widgets_from_before_an_upload_does_not_bring_their_values_back():
    app = ui.open_page("recipe", IN_CODE)
    from_before = app._tree.get_widget_states()
    ui.upload(app, CATS)._run(from_before)
    assert subject(app) == "uploads/a.jpg"


def test_a_filter_goes_with_its_data():
    app = ui.choose(ui.upload(ui.upload(ui.open_page("data"), CATS), DOGS), "Class", "cat")
    link = ui.link(app)
    with acting(app):
        own_files.remove(app.session_state["visit"].uploads.value[0])
    assert ("filter.label" in link, "filter.label" in ui.link(ui.run(app))) == (True, False)
    assert "filter.label" not in ui.link(ui.open_page("data", link))
    assert ui.link(ui.open_page("data", {"set": "photos", "filter.label": "1"}))["filter.label"] == "1"


def test_a_drag_is_one_step_and_the_next_is_another():
    app = ui.open_page("grid-mask", IN_CODE)
    for ratio, gesture in ((0.1, "first"), (0.2, "first"), (0.3, "second"), (0.4, "second")):
        ui.slide(app, {"grid_mask": {"ratio": ratio}}, gesture)
        ui.run(app)
    assert [ui.link(ui.press(app, "Undo")).get("grid_mask.ratio") for _ in range(2)] == ["0.2", None]


def test_undo_goes_to_the_page_whose_setting_it_changes():
    app = ui.go_to(ui.edit(ui.open_page("grid-mask", IN_CODE), "grid_mask", ratio=0.1), "data")
    ui.press(app, "Undo")
    assert (ui.shown(app, "controls")["name"], ui.in_view(app).work.step.ratio) == ("GridMask", 0.5)


def test_undo_and_redo_of_an_upload_show_what_was_in_view():
    app = ui.upload(ui.open_page("crop", IN_CODE | {"sample": "images/dogs.jpg"}), CATS)
    seen = [subject(ui.press(app, button)) for button in ("Undo", "Redo", "Undo")]
    assert seen == ["photos/images/dogs.jpg", "uploads/a.jpg", "photos/images/dogs.jpg"]


def test_a_link_is_followed_within_a_visit_and_costs_no_work():
    app = ui.edit(ui.open_page("grid-mask", IN_CODE), "grid_mask", ratio=0.1, tile=20)
    with acting(app):
        open_link("Crop", {"set": "nuclei", "grid_mask.ratio": "0.9"} | IN_CODE)
    assert (ui.shown(ui.run(app), "controls")["name"], subject(app)[:7]) == ("Crop", "nuclei/")
    assert (ui.link(app)["grid_mask.ratio"], "grid_mask.tile" in ui.link(app)) == ("0.9", False)
    assert ui.link(ui.press(app, "Undo"))["grid_mask.ratio"] == "0.1"


def test_the_fields_images_outlive_a_reload_and_their_suggestion_opens_as_the_recipe(browser):
    def night(at):
        return f"{at}.png", ui.png(np.random.default_rng(at).integers(0, 30, (64, 64, 3), np.uint8))

    first = ui.upload(ui.open_page("suggest"), *map(night, range(4)), label="A few dozen")
    again = ui.finish_jobs(ui.open_page("suggest", ui.link(first)))
    assert "4 samples from 4 uploads." in [each.value for each in again.caption]
    assert again.session_state["visit"].uploads.value == ()
    ui.press(again, "Open the recipe")
    assert again.session_state["visit"].page == "Recipe"
    assert recipe_of(again) != RECIPE.initial
    browser.append("another")
    assert not ui.open_page("suggest", ui.link(first)).session_state["visit"].jobs


def test_a_volumes_patch_size_leaves_the_link_with_the_volume_and_the_photos_open_on_the_pages_own():
    app = ui.go_to(ui.open_page("mask-pixel", IN_CODE | {"set": "volume"}), "crop")
    assert "foreground_crop.size" in ui.link(app)
    assert ui.link(ui.choose(app, "Dataset", "photos")) == {"set": "photos", "sample": "images/coffee.jpg"}
