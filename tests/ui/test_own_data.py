"""A visitor's own files: opening them, finding their faults, saving results, and keeping them apart."""

import io
import json
import zipfile
from contextlib import contextmanager
from pathlib import Path

import numpy as np
import pytest
import streamlit as st

from augscope import load_dataset
from augscope.ui.session.library import Filter
from augscope.ui.widgets.downloads import offered
from augscope.ui.widgets.picker import passing
from augscope.ui.widgets.text import plain, with_code
from tests.formats.making import (
    BOX,
    JPEG,
    MASK,
    PIXELS,
    PNG,
    as_bytes,
    coco,
    encoded,
    faults,
    folder,
    square,
    written,
    zipped,
)
from tests.ui import driving as ui

RESULTS = as_bytes(
    [
        {"image_id": 42, "category_id": 1, "bbox": bbox, "score": score}
        for bbox, score in (([10, 20, 20, 40], 0.9), ([10, 30, 20, 40], 0.8), ([60, 5, 9, 9], 0.7))
    ]
)


def test_an_image_a_mask_and_detections_join_and_a_bad_file_loses_nothing():
    app = ui.open_page("nms")
    for file in (("photo.png", PNG), ("mask.png", MASK), ("found.json", RESULTS)):
        ui.upload(app, file)
    assert (ui.headlines(app)["Kept"], ui.alerts(app)) == ("2", [])
    for name in ("broken.png", "broken.json"):
        assert name in " ".join(ui.alerts(ui.upload(app, (name, PNG[:20]))))
        assert ui.headlines(app)["Kept"] == "2"
    sample = ui.in_view(ui.go_to(app, "mask-pixel"))[0].sample
    np.testing.assert_equal((sample.image, sample.mask), (PIXELS, square()))


def test_an_upload_outlasts_a_run_that_is_cut_short_and_is_taken_once(monkeypatch):
    """The visitor's next click ends a run wherever it is, as `st.rerun` does here."""
    app, calls, spinner = ui.open_page("grid-mask"), [], st.spinner

    @contextmanager
    def interrupted(text, **options):
        calls.append(text)
        if len(calls) == 1:
            st.rerun()
        with spinner(text, **options):
            yield
        if len(calls) == 2:
            st.rerun()

    monkeypatch.setattr(st, "spinner", interrupted)
    ui.run(ui.upload(app, ("photo.png", PNG)))
    assert (ui.in_view(app)[0].sample.name, calls.count("Reading your files…"), ui.alerts(app)) == ("photo.png", 2, [])


def test_boxes_say_why_and_a_matrix_takes_over():
    app = ui.upload(ui.open_page("nms"), ("photo.png", PNG), ("found.json", RESULTS))
    assert "suppressed by 1: 0.90: IoU 0.600 > 0.5" in ui.shown(ui.gesture(app, "click", pane=0, x=20, y=70))["remark"]
    assert "suppressed 1 box" in ui.shown(ui.gesture(app, "click", pane=0, x=20, y=20))["remark"]
    assert ui.headlines(ui.gesture(app, "drag", pane=0, xyxy=[70, 50, 90, 70]))["Kept"] == "3"
    assert "shape (4, 4)" in ui.alerts(ui.upload(app, ("m.npy", written(np.save, np.ones((3, 3)))), label="An N"))[0]
    assert ui.headlines(ui.upload(app, ("m.npy", written(np.save, np.ones((4, 4)))), label="An N"))["Kept"] == "1"


@pytest.mark.parametrize(("answer", "boxes"), [("readings 1", [[10, 20, 40, 65]]), ("Leave it out", [])])
def test_an_ambiguous_table_is_asked_about(answer, boxes):
    app = ui.upload(ui.open_page("data"), ("a.jpg", JPEG), ("t.csv", b"a.jpg,10,20,30,45"))
    assert any("xywh" in button.label for button in app.button)
    sample = ui.in_view(ui.press(app, answer))[0].sample
    assert (sample.name, sample.boxes.xyxy.tolist()) == ("a.jpg", boxes)


def test_a_finding_leads_to_its_picture_and_filters_the_gallery():
    labels = coco("a.jpg", "b.jpg", "c.jpg")
    labels["annotations"][1] |= {"bbox": [90, 20, 50, 40], "category_id": 8}
    labels["categories"].append({"id": 8, "name": "dog"})
    files = {"a.jpg": JPEG, "b.jpg": JPEG, "c.jpg": JPEG, "x.json": labels}
    app = ui.finish_jobs(ui.upload(ui.open_page("data"), ("set.zip", zipped(files))))
    assert [alert.partition(".")[0] for alert in ui.alerts(app)] == ["1 fault was found in 3 samples"]
    work, scene = ui.in_view(ui.press(app, "finding box_outside 0"))
    assert (work.sample.name, "Outside the image" in scene.notices[0]) == ("b.jpg", True)
    wanted = [(7, None), (None, "box_outside"), (7, "box_outside")]
    assert [list(passing(work.chosen.visitor_dataset, Filter(label=a, finding=b))) for a, b in wanted] == [
        [0, 2],
        [1],
        [],
    ]
    assert ui.in_view(ui.press(ui.choose(app, "Class", 7), "gallery 1"))[0].sample.name == "c.jpg"


def test_the_gallery_filters_by_the_class_of_the_whole_image():
    files = {"cat/1.jpg": JPEG, "dog/2.jpg": encoded(PIXELS + 1, "JPEG"), "dog/3.jpg": encoded(PIXELS + 9, "JPEG")}
    app = ui.choose(ui.upload(ui.open_page("data"), ("pets.zip", zipped(files))), "Class", 1)
    assert [button.label for button in app.button if str(button.key).startswith("gallery ")] == [
        plain("2.jpg · dog"),
        plain("3.jpg · dog"),
    ]
    assert ui.headlines(app)["Class"] == "dog"
    ui.edit(ui.go_to(app, "paste"), "partner", name="cat/1.jpg")
    assert {"cat", "dog"} < set(ui.headlines(app)["Soft target"].split())
    ui.open_tab(ui.go_to(app, "recipe"), "Recipe", "Apply to the dataset")
    assert app.code[0].value == "augscope apply recipe.json pets.zip OUT --draws 1"


def test_ignore_is_switchable_and_classes_can_be_hidden():
    mask = square(3)
    mask[0] = 255
    app = ui.upload(ui.open_page("data"), ("a.png", PNG), ("a_mask.png", ui.png(mask)))
    assert app.toggle(key="ignore").value
    app.toggle(key="ignore").set_value(False)
    ui.run(app).pills(key="classes").set_value(["mask 255"])
    picture = ui.pixels(ui.shown(ui.run(app))["panes"][0]["images"][0]["source"])
    np.testing.assert_array_equal((picture != PIXELS).any(axis=2), mask == 255)
    assert ui.in_view(ui.go_to(app, "mask-pixel"))[0].sample.ignore_label is None


def test_downloads_reopen_and_names_stay_text(tmp_path):
    labels = coco("a.png", category=(7, "=cmd()"))
    app = ui.upload(ui.open_page("grid-mask"), ("a.png", PNG), ("a_mask.png", MASK), ("x.json", as_bytes(labels)))
    work, scene = ui.in_view(ui.edit(app, "grid_mask", tile=9))
    files = {name: make() for name, make in offered(work, scene).values()}
    assert files.pop("a_overlay.png").startswith(b"\x89PNG")
    assert ",'=cmd()," in files.pop("a_labels.csv")
    dataset = load_dataset(folder(tmp_path, files))
    np.testing.assert_equal((dataset[0].image, dataset[0].mask), (work.trace.result.image, square()))
    assert (dataset[0].boxes.xyxy.tolist(), dataset.classes, faults(dataset)) == ([BOX], {7: "=cmd()"}, [])


def test_save_leaves_out_an_object_whose_outline_is_gone():
    labels = coco("a.png", segmentation=[[10, 20, 30, 20, 20, 45]])
    app = ui.upload(ui.open_page("grid-mask"), ("a.png", PNG), ("x.json", as_bytes(labels)))
    for ratio, count in ((0.3, 1), (0.5, 0)):
        work, scene = ui.in_view(ui.edit(app, "grid_mask", tile=100, ratio=ratio, angle=0.0, shift_x=0.0, shift_y=0.0))
        saved = json.loads(offered(work, scene)["Labels (COCO)"].make())
        assert (len(work.trace.result.boxes), len(saved["annotations"])) == (count, count)


def test_the_zip_is_what_apply_writes():
    app = ui.upload(ui.open_page("recipe"), ("a.png", PNG), ("x.json", as_bytes(coco("a.png"))))
    ui.finish_jobs(ui.press(ui.open_tab(app, "Recipe", "Apply to the dataset"), "Make the zip"))
    archive = zipfile.ZipFile(io.BytesIO(app.session_state["visit"].jobs["zip"].future.result()[0]))
    assert archive.namelist() == ["annotations.json", "recipe.json", "sources.jsonl", "images/a.png"]
    assert json.loads(archive.read("annotations.json"))["images"][0]["width"] == 512


def test_visitors_are_kept_apart_and_their_files_go_with_them():
    first, second = (ui.upload(ui.open_page("grid-mask"), ("../a.png", content)) for content in (PNG, MASK))
    ui.edit(first, "grid_mask", ratio=0.9)
    third = ui.open_page("grid-mask", ui.link(second))
    works = [ui.in_view(ui.run(app))[0] for app in (first, second, third)]
    assert [work.sample.image.shape for work in works] == [(80, 100, 3), (80, 100, 1), (527, 800, 3)]
    assert [work.choice["ratio"] for work in works] == [0.9, 0.5, 0.5]
    folders = [Path(app.session_state["visit"].uploads.folder.name) for app in (first, second)]
    assert [path.name for path in folders[0].rglob("*.*")] == ["a.png"]
    ui.press(second, "Clear my files")
    assert [path.exists() for path in folders] == [True, False]


@pytest.mark.parametrize("text", ["![x](http://a.b/c)", "**a** `b` $c$", ":red[x] :material/home:", "<b>www.a.b</b>"])
def test_markdown_is_escaped(text):
    escaped = plain(text)
    assert escaped.replace("\\", "").replace("\u2060", "") == text
    assert all(escaped[at - 1] == "\\" for at, char in enumerate(escaped) if char in "![]()*`$:<>")


@pytest.mark.parametrize(
    ("text", "shown"),
    [("Use `a_b: 1` *now*", r"Use `a_b: 1` \*now\*"), ("a ` *b*", r"a \` \*b\*"), ("`a``*b*`", r"\`a\`\`\*b\*\`")],
)
def test_only_what_stands_between_single_backticks_is_code(text, shown):
    assert with_code(text) == shown


def test_a_message_ends_with_an_undo_or_on_another_page():
    app = ui.open_page("crop", {"tab.open": "Code"})
    assert ui.alerts(ui.upload(app, ("a.zip", b"cut")))
    assert not ui.alerts(ui.send(app, "history", back=True))
    assert ui.alerts(ui.upload(app, ("b.zip", b"cut short")))
    assert not ui.alerts(ui.go_to(app, ""))
