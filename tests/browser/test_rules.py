"""The app's five rules, as a visitor meets them."""

import json
import re
import subprocess
import sys
import time

import numpy as np
import psutil
from PIL import Image
from playwright.sync_api import expect
from pycocotools.coco import COCO

from augscope import Recipe, load_dataset
from augscope.statistics import measure
from benchmarks.browsing import visit, wait_until_idle
from tests.browser.hands import (
    downloaded,
    drag,
    drop,
    go_to,
    headline,
    on_screen,
    press,
    press_key,
    select,
    type_value,
    upload,
    viewed,
)
from tests.formats.making import MASK, PNG, SAMPLE_DATA, coco, encoded, folder, zipped

PHOTOS = [encoded(each, "JPEG") for each in np.random.default_rng(1).integers(0, 256, (6, 80, 100, 3), np.uint8)]


def test_an_upload_only_adds(server, page, tmp_path):
    visit(page, f"{server.url}/")
    first = folder(tmp_path / "first", {"photo.png": PNG, "phone.heic": b"heic"})
    drop(page, first / "photo.png", first / "phone.heic")
    expect(page.locator(".st-key-messages")).to_contain_text("phone.heic is not an image")
    go_to(page, "Data")
    inside = {"a.jpg": PHOTOS[2], "b.jpg": PHOTOS[0], "t.csv": "file,x,y,w,h\na.jpg,30,30,20,10"}
    later = {"set.zip": zipped(inside), "cut.zip": zipped(inside)[:99], "photo.png": MASK, "pets/c.jpg": PHOTOS[1]}
    drop(page, *(folder(tmp_path, later) / name.partition("/")[0] for name in later))
    expect(page.get_by_text("Which boxes are right?")).to_be_visible()
    press_key(page, "cancel-question")
    expect(page.get_by_text("3 faults were found in 4 samples")).to_be_visible()
    rows = page.locator("[class*=st-key-file-data]")
    assert [text.split("\n")[0].replace("\u2060", "") for text in rows.all_inner_texts()] == [
        "phone.heic · not used",
        "set.zip · 2 images",
        "cut.zip · not used",
        "photo.png · image",
        "pets/ · 1 image",
        "photo.png · mask of photo.png",
    ]
    press(page, "Change")
    press(page, "cxcywh")
    assert viewed(page)["subject"] == "uploads/a.jpg"
    assert [shape["boxes"] for shape in viewed(page)["panes"][0]["shapes"]] == [[[20, 25, 40, 35]]]
    rows.first.get_by_role("button").last.dblclick(delay=150)
    expect(page.get_by_text("2 faults were found in 4")).to_be_visible()  # cut.zip, and b.jpg has no labels
    press(page, "Clear my files")
    assert (rows.count(), viewed(page)["subject"][:7]) == (0, "photos/")


def test_what_leaves_is_what_is_on_the_screen(server, page, tmp_path):
    def type_only(label, value):
        page.get_by_label(f"{label} value", exact=True).fill(str(value))

    visit(page, f"{server.url}/grid-mask?sample=images/dogs.jpg&grid_mask.tile=[20,40]&at.draw=3")
    page.get_by_role("tab", name="Code").click()
    expect(page.get_by_role("button", name="augment_python.py")).to_be_visible()
    type_only("Ratio", 0.2)
    page.get_by_role("button", name="Save").click()
    saved = np.asarray(Image.open(downloaded(page, "Result", exact=True)))
    photos = load_dataset(SAMPLE_DATA / "photos")
    typed = Recipe(steps=[{"op": "grid_mask", "tile": [20, 40], "ratio": 0.2}])
    expected = typed(photos[photos.positions["images/dogs.jpg"]], draw=3)
    np.testing.assert_array_equal(saved, expected.image)
    assert headline(page, "Blanked") == f"{expected.blanked.mean():.1%}"
    page.keyboard.press("Escape")
    type_only("Ratio", 0.7)
    code = downloaded(page, "augment_python.py").read_text()
    script = code + "    print(f'{result.blanked.mean():.1%}', result.name)\n"
    printed = subprocess.run([sys.executable, "-c", script], cwd=tmp_path, capture_output=True, text=True, check=True)
    assert printed.stdout.split()[-2:] == [headline(page, "Blanked"), "images/dogs.jpg"]

    go_to(page, "NMS")
    type_only("Overlap threshold", 0.3)
    page.get_by_role("button", name="Save").click()
    results = json.loads(downloaded(page, "All 10 samples").read_text())
    found = COCO(SAMPLE_DATA / "photos/instances.json").loadRes(results)
    recipe = Recipe(steps=[{"op": "nms", "iou_threshold": 0.3, "score_threshold": 0.05}])
    assert [len(found.imgToAnns[each]) for each in photos.image_ids] == [len(recipe(s).detections) for s in photos]


def test_every_number_is_true(server, page):
    visit(page, f"{server.url}/crop?study.draws=20&study.unfolded=[%22charts%22]")
    chart = page.locator(".js-plotly-plot", has_text="Objects by class")
    expect(chart).to_be_visible()
    names, lost = chart.evaluate("plot => [plot.layout.yaxis.ticktext, Array.from(plot._fullData[0].x)]")
    parts = measure(Recipe(steps=[{"op": "distorted_crop"}]), load_dataset(SAMPLE_DATA / "photos"), draws=20).by_class()
    assert dict(zip(names, lost, strict=True)) == {f"{p.name} ({p.objects})": p.estimate.value for p in parts}
    assert (len(names), lost) == (25, sorted(lost, reverse=True))
    page.get_by_role("tab", name="How it works").click()
    press(page, "Shapes that cannot fit")
    expect(page.get_by_text("every attempt fails")).to_be_visible()
    assert headline(page, "Attempts") == "10, gave up"


def test_no_slip_costs_work(server, page):
    visit(page, f"{server.url}/nms?sample=images/citrus.jpg&tab.open=Code")
    x, y = on_screen(page, 300, 300)
    drag(page, (x, y), (x + 5, y + 5))
    assert (headline(page, "Candidates"), "edits" in page.url) == ("625", False)
    drag(page, (x, y), (x + 90, y + 60))
    assert viewed(page)["notices"] == ["You have edited this sample: 1 detection added."]
    type_value(page, "Overlap threshold", 0.9)
    for keys, now in (("Control+z", ("0.5", "626")), ("Control+z", ("0.5", "625")), ("Control+y", ("0.5", "626"))):
        page.keyboard.press(keys)
        wait_until_idle(page)
        assert (
            page.get_by_label("Overlap threshold value", exact=True).input_value(),
            headline(page, "Candidates"),
        ) == now

    visit(
        page, f"{server.url}/mask-pixel?sample=images/citrus.jpg&foreground_crop.value=2&foreground_crop.size=[8,40,50]"
    )
    assert viewed(page)["panes"][1]["size"] == [50, 40]
    press(page, "Zoom in")
    page.mouse.dblclick(*on_screen(page, 400, 260), delay=60)
    wait_until_idle(page, 700)
    assert (viewed(page)["zooms"], "foreground_crop.value=2" in page.url) == ({}, True)

    visit(page, f"{server.url}/recipe")
    box = page.locator(".st-key-Remove-0 button").locator("visible=true").bounding_box()
    page.mouse.move(box["x"] + 9, box["y"] + 9)
    for count in (1, 2):
        page.mouse.down(click_count=count)
        page.mouse.up(click_count=count)
        wait_until_idle(page, 250)
    assert page.locator("[class*=st-key-choose-]").count() == 2
    press_key(page, "Undo")
    assert page.locator("[class*=st-key-choose-]").count() == 3


def test_real_datasets_are_usable(server, page):
    long = "a_long_name_that_every_picture_of_this_camera_shares"
    names = [f"{'val' if at > 3 else 'train'}/{long}_{at}.jpg" for at in range(6)]
    labels = coco(*names, "lost_1.jpg", category=(1, "cat"))
    labels["categories"].append({"id": 12, "name": "dog"})
    for at, bbox in ((1, [50, 5, 9, 9]), (3, [300, 5, 9, 9]), (5, [50, 5, 9, 9])):
        labels["annotations"].append(labels["annotations"][at] | {"id": 100 + at, "category_id": 12, "bbox": bbox})
    visit(page, f"{server.url}/data")
    upload(page, {"set.zip": zipped({**dict(zip(names, PHOTOS, strict=True)), "all.json": labels})})
    select(page, "gallery-label", "dog")
    box = page.locator(".st-key-sample input")
    assert box.input_value().endswith("_1.jpg") and box.evaluate("input => input.scrollWidth <= input.clientWidth")
    assert len({tag["colour"] for tag in viewed(page)["panes"][0]["tags"]}) == 2
    press_key(page, "Next-sample")
    assert "box 2 lies beyond this edge" in [tag["text"] for tag in viewed(page)["panes"][0]["tags"]]
    assert not re.search("no sample named|--[a-z]", page.get_by_test_id("stMain").inner_text())
    go_to(page, "Crop")
    press_key(page, "Next-sample")
    assert viewed(page)["subject"] == f"uploads/{names[5]}"
    select(page, "split", "train")
    assert viewed(page)["subject"] == f"uploads/{names[1]}"


def test_a_link_keeps_the_tab_and_the_zoom(server, page):
    visit(page, f"{server.url}/crop")
    page.get_by_role("tab", name="Code").click()
    wait_until_idle(page)
    press(page, "Zoom in")
    zooms, corner = viewed(page)["zooms"], on_screen(page, 300, 200)[0]
    visit(page, page.url)
    assert zooms and (viewed(page)["zooms"], on_screen(page, 300, 200)[0]) == (zooms, corner)
    expect(page.get_by_role("tab", name="Code")).to_have_attribute("aria-selected", "true")
    press(page, "Show the whole")
    assert "zoom" not in page.url


def test_long_work_stops_when_its_visitor_leaves(server, page):
    def load():
        start = sum(psutil.Process(server.pid).cpu_times()[:2])
        time.sleep(0.5)
        return sum(psutil.Process(server.pid).cpu_times()[:2]) - start

    page.goto(f"{server.url}/paste?paste_view.mode=mosaic&study.draws=1000000")
    expect(page.get_by_text("Measuring…")).to_be_visible()
    busy = load()
    page.goto("about:blank")
    assert any(load() < busy / 4 for _ in range(20))


def test_the_dataset_s_dice_follows_the_probability_threshold(server, page):
    truth, chances = np.zeros((80, 100), np.uint8), np.zeros((80, 100), np.uint8)
    truth[:, :40], chances[:, :20], chances[:, 20:40] = 1, 230, 80
    visit(page, f"{server.url}/data")
    upload(page, {"a.jpg": PHOTOS[0], "a_mask.png": encoded(truth, "PNG")})
    press(page, "Compare predicted masks")
    given = {"name": "a_prob.png", "mimeType": "image/png", "buffer": encoded(chances, "PNG")}
    page.locator("[class*=st-key-predictions-] input[type=file]").set_input_files(given)
    expect(page.get_by_text(re.compile(r"0\.667 · a"))).to_be_attached()
    page.keyboard.press("Escape")
    type_value(page, "Probability threshold", 0.2)
    page.get_by_text("Worst class first").scroll_into_view_if_needed()
    expect(page.get_by_text(re.compile(r"1\.000 · a"))).to_be_visible()
