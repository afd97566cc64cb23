"""Makes the README's picture from the sample data: ``python -m benchmarks.screenshot FILE``."""

import io
import sys

from PIL import Image

from benchmarks.browsing import chromium, serving, visit, wait_until_idle

_VIEW = "crop?sample=images/citrus.jpg&distorted_crop.area_range=[0.2,0.6]&at.draw=2"


def main() -> None:
    """Save the Crop page, down to its first charts."""
    with serving() as server, chromium() as browser:
        page = browser.new_page(viewport={"width": 1280, "height": 960})
        page.set_default_timeout(120_000)
        visit(page, f"{server.url}/{_VIEW}")
        page.get_by_text("What gets seen").wait_for()
        wait_until_idle(page, 1000)
        Image.open(io.BytesIO(page.screenshot())).convert("RGB").save(sys.argv[1], quality=90, subsampling=0)


if __name__ == "__main__":
    main()
