"""The first start on a machine: from the command to Home, and from a click there to a page's first picture.

Each page gets a new server and an empty cache of kernels. Name some pages to time only those.
"""

from __future__ import annotations

import statistics
import sys
import tempfile
import time

from playwright.sync_api import Browser

from benchmarks.browsing import chromium, serving
from benchmarks.timing import duration, processor, table, verdict

PAGES = "Data", "Mask pixel", "GridMask", "Paste", "Crop", "Warp", "Pixels", "NMS", "Recipe"
_HOME_SECONDS, _PICTURE_SECONDS = 5, 10
_PICTURE = ".st-key-viewer .as-viewer[data-version]"


def _first_visit(browser: Browser, title: str) -> tuple[float, float, float]:
    """Return the seconds until Home, until the page's picture, and until that has followed a slider."""
    page = browser.new_page(viewport={"width": 1600, "height": 900})
    page.set_default_timeout(300_000)
    with tempfile.TemporaryDirectory() as cache:
        started = time.perf_counter()
        with serving(environment={"NUMBA_CACHE_DIR": cache, "CUDA_VISIBLE_DEVICES": ""}) as server:
            page.goto(server.url, wait_until="commit")
            page.wait_for_selector(".as-link", state="attached")
            asked = time.perf_counter()
            page.get_by_test_id("stHeader").get_by_role("link", name=title, exact=True).click()
            version = page.locator(_PICTURE).get_attribute("data-version")
            drawn = time.perf_counter()
            slider = page.locator(".st-key-controls input[type=range]:visible").first
            slider.focus()
            moved = time.perf_counter()
            page.keyboard.press("ArrowRight")
            page.wait_for_selector(f"{_PICTURE}:not([data-version='{version}'])")
            followed = time.perf_counter()
            page.close()
    return asked - started, drawn - asked, followed - moved


def main() -> None:
    """Print the table."""
    with chromium() as browser:
        times = {title: _first_visit(browser, title) for title in sys.argv[1:] or PAGES}
    home = statistics.median(each[0] for each in times.values())
    print(f"From an empty cache, on {processor()}\n")
    print(f"Home, after the command ({_HOME_SECONDS} s): {duration(home)}, {verdict(home <= _HOME_SECONDS)}\n")
    rows = [
        [title, f"{duration(picture)}, {verdict(picture <= _PICTURE_SECONDS)}", duration(move)]
        for title, (_, picture, move) in times.items()
    ]
    print(table(["Page", f"First picture ({_PICTURE_SECONDS} s)", "First move, while the rest compiles"], rows))


if __name__ == "__main__":
    main()
