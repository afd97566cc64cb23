"""The wipe, and that the browser and a still picture draw one scene alike."""

import io

import cv2
import numpy as np
from PIL import Image

from benchmarks.browsing import visit
from tests.browser.hands import VIEWER, downloaded, drag, on_screen, picture, press, upload, viewed
from tests.formats.making import coco

GREY = np.full((300, 400, 3), 128, np.uint8)


def on_stage(page, x, y, pane=0):
    stage = page.locator(f"{VIEWER} .as-stage").bounding_box()
    return np.rint(np.subtract(on_screen(page, x, y, pane), (stage["x"], stage["y"]))).astype(int)


def test_the_wipe_shows_before_on_its_left_and_after_on_its_right(server, page):
    def levels():
        seen = picture(page)
        return [seen[y, x, 0] for x, y in (on_stage(page, across, 40) for across in (50, 150, 350))]

    visit(page, f"{server.url}/pixels?pixels_view.mode=gamma")
    upload(page, {"a.png": GREY})
    assert levels() == [128, 128, 64]
    drag(page, on_screen(page, 200, 60), on_screen(page, 100, 60))
    assert levels() == [128, 64, 64]
    page.get_by_role("slider", name="Wipe").press("End")
    assert levels() == [128, 128, 128]
    press(page, "Zoom to single pixels")
    assert np.subtract(on_screen(page, 201, 150), on_screen(page, 200, 150)).round().tolist() == [12, 0]
    assert viewed(page)["panes"][1]["images"][1]["source"].startswith("data:image/png")


def test_a_saved_overlay_looks_like_the_canvas(server, page):
    labels = coco("a.png")
    labels["images"][0] |= {"width": 400, "height": 300}
    boxes = ([150, 110, 100, 80], [8, 30, 30, 30], [300, 60, 80, 170])
    labels["annotations"] = [labels["annotations"][0] | {"id": at, "bbox": box} for at, box in enumerate(boxes, 1)]
    visit(page, f"{server.url}/warp?affine.scale=1.5&tab.open=Code")
    upload(page, {"a.png": GREY, "labels.json": labels})
    (left, top), (right, bottom) = on_stage(page, 0, 0), on_stage(page, 400, 300)
    canvas = cv2.resize(picture(page)[top:bottom, left:right], (400, 300), interpolation=cv2.INTER_AREA)
    press(page, "Save")
    still = np.asarray(Image.open(io.BytesIO(downloaded(page, "Overlay (PNG)").read_bytes())))[:, :400]
    ours, theirs = (cv2.GaussianBlur(each, (0, 0), 2).astype(int) for each in (still, canvas))
    assert np.abs(theirs - GREY).mean() > 20
    assert np.abs(ours - theirs).mean() < 2
