"""The server's memory over 1,000 reruns, in which a visitor keeps uploading new images."""

from __future__ import annotations

import cv2
import numpy as np
import psutil
from playwright.sync_api import FilePayload

from benchmarks.browsing import chromium, serving, visit, wait_until_idle
from benchmarks.timing import table

_UPLOADS, _MOVES_EACH = 250, 3


def main() -> None:
    """Print the table."""
    rng, seen = np.random.default_rng(0), {}
    with serving() as server, chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 720})
        visit(page, f"{server.url}/grid-mask")
        for number in range(1, _UPLOADS + 1):
            pixels = cv2.resize(rng.integers(0, 256, (54, 96, 3), np.uint8), (1920 + number % 7, 1080))
            file = FilePayload(
                name=f"{number}.jpg", mimeType="image/jpeg", buffer=cv2.imencode(".jpg", pixels)[1].tobytes()
            )
            page.locator(".st-key-quick-upload input").set_input_files(file)
            page.wait_for_function(
                f"document.querySelector('.as-viewer')?.viewer?.data.subject === 'uploads/{file['name']}'"
            )
            for _ in range(_MOVES_EACH):
                page.get_by_role("slider", name="Angle", exact=True).press("ArrowRight")
                wait_until_idle(page, 0)
            if number % (_UPLOADS // 5) == 0:
                seen[f"{number * (1 + _MOVES_EACH):,}"] = f"{psutil.Process(server.pid).memory_info().rss >> 20:,} MiB"
    print(table(["Reruns", *seen], [["Resident memory", *seen.values()]]))


if __name__ == "__main__":
    main()
