"""What a visitor does with the pointer and the keyboard."""

import io

import numpy as np
from PIL import Image
from playwright.sync_api import TimeoutError as PlaywrightTimeout

from benchmarks.browsing import wait_until_idle
from tests.formats.making import as_bytes

VIEWER = ".st-key-viewer .as-viewer"


def upload(page, files):
    given = [
        {"name": name, "mimeType": "application/octet-stream", "buffer": as_bytes(each)} for name, each in files.items()
    ]
    page.locator(".st-key-quick-upload input").set_input_files(given)
    page.wait_for_function(f"document.querySelector('{VIEWER}')?.viewer?.data.subject.startsWith('uploads/')")
    wait_until_idle(page)


def picture(page):
    return np.asarray(Image.open(io.BytesIO(page.locator(f"{VIEWER} .as-stage").screenshot())).convert("RGB"))


def on_screen(page, x, y, pane=0):
    """Where a place of a pane's image is in the window."""
    script = """(root, [pane, x, y]) => {
      const cell = root.viewer.cells[pane], view = root.viewer.viewAt(pane);
      const box = root.viewer.stage.getBoundingClientRect();
      return [x, y].map((value, axis) => [box.x, box.y][axis] + cell[axis]
        + (value - view[axis]) / (view[axis + 2] - view[axis]) * (cell[axis + 2] - cell[axis]));
    }"""
    return page.locator(VIEWER).evaluate(script, [pane, x, y])


def drag(page, start, end):
    page.mouse.move(*start)
    page.mouse.down()
    page.mouse.move(*end, steps=5)
    page.mouse.up()
    wait_until_idle(page)


def type_value(page, label, value):
    page.get_by_label(f"{label} value", exact=True).fill(str(value))
    page.keyboard.press("Enter")
    wait_until_idle(page)


def drop(page, *paths):
    """Drag files or folders from the disk, and let them go over the middle of the page, as the desktop does."""
    browser = page.context.new_cdp_session(page)
    data = {"items": [], "files": list(map(str, paths)), "dragOperationsMask": 1}
    for phase in ("dragEnter", "dragOver", "drop"):
        browser.send("Input.dispatchDragEvent", {"type": phase, "x": 400, "y": 500, "data": data})
    browser.detach()


def go_to(page, title):
    page.get_by_test_id("stHeader").get_by_role("link", name=title, exact=True).click()
    page.locator(".st-key-toolbar").get_by_role("heading", name=title, exact=True).wait_for()
    wait_until_idle(page, 250)


def press(page, name):
    page.get_by_role("button", name=name).locator("visible=true").first.click()
    wait_until_idle(page, 250)


def press_key(page, key):
    """Press the button of that Streamlit key."""
    page.locator(f".st-key-{key} button").locator("visible=true").click()
    wait_until_idle(page, 250)


def select(page, key, option):
    """A list closes when the page scrolls or is drawn again under it, and is then opened again."""
    choice = page.get_by_role("option", name=option)
    for tries_left in reversed(range(5)):
        page.locator(f".st-key-{key} input").click()
        try:
            choice.click(timeout=5000)
            break
        except PlaywrightTimeout:
            if not tries_left:
                raise
            page.keyboard.press("Escape")
    wait_until_idle(page, 250)


def downloaded(page, name, **options):
    with page.expect_download() as download:
        page.get_by_role("button", name=name, **options).click()
    return download.value.path()


def viewed(page):
    """What the viewer was last given."""
    return page.locator(VIEWER).evaluate("root => root.viewer.data")


def headline(page, label):
    return next(each["value"] for each in viewed(page)["headlines"] if each["label"] == label)
