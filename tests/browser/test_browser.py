"""What only a real browser shows."""

import io

import numpy as np
from PIL import Image

from benchmarks.browsing import visit, wait_until_idle
from tests.browser.hands import VIEWER, drag, go_to, headline, on_screen, picture, press_key, type_value, upload
from tests.formats.making import coco, encoded, results, square

PHOTO = np.random.default_rng(0).integers(30, 256, (300, 400, 3), np.uint8)


SLIDERS = {
    "GridMask": "Ratio",
    "Mask pixel": "Patch size",
    "Paste": "Alpha",
    "Crop": "Area",
    "Warp": "Degrees",
    "Pixels": "Sigma",
    "NMS": "Overlap threshold",
    "Recipe": "Area",
    "Data": "Mask opacity",
}


def test_a_deep_link_an_upload_and_a_slider_of_each_page(server, page):
    """The server has never seen its home page."""
    visit(page, f"{server.url}/grid-mask?tab.open=Code")
    found = [results(1)[0] | {"bbox": [50 + 30 * at, 50, 200, 200], "score": 0.9 - at / 10} for at in range(2)]
    upload(page, {"a.png": PHOTO, "a_mask.png": square().repeat(4, 0).repeat(4, 1)[:300], "found.json": found})
    for title, slider in SLIDERS.items():
        go_to(page, title)
        stage = page.locator(f"{VIEWER} .as-stage").bounding_box()
        assert stage["y"] + stage["height"] <= 720, title
        before = picture(page)
        page.get_by_role("slider", name=slider, exact=True).press("End")
        wait_until_idle(page, 100)
        after = picture(page)
        assert before.shape != after.shape or (before != after).mean() > 0.001, title


def test_the_picture_follows_a_slider_before_it_is_let_go_and_the_drag_is_one_step_to_undo(server, page):
    visit(page, f"{server.url}/grid-mask?tab.open=Code")
    box, seen = page.get_by_role("slider", name="Ratio", exact=True).bounding_box(), set()
    start = headline(page, "Blanked")
    page.mouse.move(box["x"] + box["width"] / 2, box["y"] + box["height"] / 2)
    page.mouse.down()
    for share in (0.6, 0.7, 0.8):
        page.mouse.move(box["x"] + box["width"] * share, box["y"] + box["height"] / 2)
        wait_until_idle(page, 100)
        seen.add(headline(page, "Blanked"))
    page.mouse.up()
    assert len(seen - {start}) == 3
    press_key(page, "Undo")
    assert headline(page, "Blanked") == start


def test_a_redraw_leaves_nothing_of_the_picture_before(server, page):
    """Only the panes that have changed are painted, while panes, outlines and zoomed windows come and go."""

    def assert_as_if_new():
        wait_until_idle(page, 200)
        updated = picture(page)
        page.locator(VIEWER).evaluate("({viewer}) => { viewer.panes.replaceChildren(); return viewer.draw(); }")
        assert (np.abs(picture(page) - updated.astype(int)) > 32).mean() < 1e-4

    visit(page, f"{server.url}/paste")
    for button in ("Mosaic", "Regions", "CutMix"):
        page.locator(".as-controls").get_by_text(button, exact=True).click()
        assert_as_if_new()
    for button in ("Zoom in", "Show the whole image"):
        page.get_by_role("button", name=button).click()
        assert_as_if_new()
    visit(page, f"{server.url}/nms")
    for threshold in (0.7, 1, 0.2):
        type_value(page, "Score threshold", threshold)
        assert_as_if_new()


def test_a_zoom_shows_true_pixels_in_both_panes_and_survives_a_change(server, page):
    large = np.full((4000, 6000, 3), 128, np.uint8)
    large[1990:2290, 2990:3390] = PHOTO
    visit(page, f"{server.url}/grid-mask?grid_mask.ratio=0")
    upload(page, {"large.png": encoded(large, compress_level=1)})
    for _ in range(4):
        page.mouse.move(*on_screen(page, 3100, 2100))
        page.mouse.wheel(0, -550)
        wait_until_idle(page, 200)
    view = page.locator(VIEWER).evaluate("root => root.viewer.viewAt(0)")
    x, y = int(view[0]) + 6, int(view[1]) + 6
    type_value(page, "Tile", 77)
    assert page.locator(VIEWER).evaluate("root => [0, 1].map(pane => root.viewer.viewAt(pane))") == [view, view]
    screen = np.asarray(Image.open(io.BytesIO(page.screenshot())).convert("RGB"))
    for pane, inset in np.ndindex(2, 2):
        column, row = on_screen(page, x + 0.2 + 0.6 * inset, y + 0.2 + 0.6 * inset, pane)
        assert screen[int(row), int(column)].tolist() == large[y, x].tolist() != [128] * 3
    page.mouse.move(*on_screen(page, x + 0.5, y + 0.5))
    page.get_by_text("x {}, y {} · RGB {}, {}, {}".format(x, y, *large[y, x])).wait_for()


def test_a_drag_adds_a_box_a_click_explains_it_and_a_reload_restores_it(server, page):
    visit(page, f"{server.url}/nms?sample=images/mountain.jpg&nms.score_threshold=0.8")
    for top in (100, 130):
        drag(page, on_screen(page, 100, top), on_screen(page, 300, top + 200))
    assert "suppressed by" in page.locator(".as-remark").inner_text()
    page.mouse.click(*on_screen(page, 200, 100))
    page.get_by_text("is kept, and suppressed 1 box").wait_for()
    type_value(page, "Overlap threshold", 0.9)
    before = page.locator(".as-headlines").inner_text()
    page.reload()
    wait_until_idle(page)
    assert page.locator(".as-headlines").inner_text() == before
    assert page.get_by_label("Overlap threshold value", exact=True).input_value() == "0.9"


def test_stepping_playing_and_pausing(server, page):
    visit(page, f"{server.url}/nms")
    page.get_by_role("tab", name="How it works").click()
    page.get_by_role("button", name="Forward").click()
    page.get_by_text("Keep the best that waits").wait_for()
    page.get_by_role("button", name="Play").click()
    page.wait_for_url("**nms_lesson.step=3*")
    page.get_by_role("button", name="Pause").click()
    wait_until_idle(page)
    step = page.get_by_label("Step value").input_value()
    page.wait_for_timeout(1500)
    assert page.get_by_label("Step value").input_value() == step


def test_a_click_on_a_sweep_adopts_its_setting(server, page):
    visit(page, f"{server.url}/crop?study.view=sweep&study.draws=20")
    point = page.locator(".js-plotly-plot .scatterlayer .trace:has(.point)").first.locator(".point").nth(7)
    point.scroll_into_view_if_needed()
    wait_until_idle(page)
    point.click(force=True)
    page.wait_for_url("**min_object_covered=0.7*")


def test_names_stay_text(server, page):
    name = "![x](http://example.invalid/x) <a href='x'>y</a>"
    labels = coco("**b** [c](d).png", size=(300, 400), category=(7, name), bbox=(300, 20, 200, 40))
    visit(page, f"{server.url}/data")
    upload(page, {"**b** [c](d).png": PHOTO, "x.json": labels})
    page.get_by_text("Objects by class").wait_for()
    main = page.get_by_test_id("stMain")
    assert name in main.inner_text().replace("\u2060", "")
    assert main.locator("a[href], a[*|href], img[alt=x]").count() == 0
