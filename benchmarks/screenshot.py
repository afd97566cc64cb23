"""Takes the manual's screenshots: ``python -m benchmarks.screenshot [NAME ...]``, from the root of a clone."""

import io
import subprocess
import sys
import tempfile
from pathlib import Path
from typing import NamedTuple

from PIL import Image

from benchmarks.browsing import chromium, serving, visit, wait_until_idle

_ROOT = Path(__file__).parents[1]
_WIDTH = 1280


class Screenshot(NamedTuple):
    """A view of the app, which is complete once `awaited` shows.

    It is a strip `height` pixels high, of a window `window` pixels high. With `tab`, it starts at the row of tabs.
    """

    link: str
    awaited: str
    window: int
    height: int
    tab: bool = False


_CROP = "crop?set=photos&sample=images/citrus.jpg&at.draw=2"
_SWEEP = 'sweep.crop.first="0.distorted_crop.area_range.low"&sweep.crop.limits={"lost":20}'
_NMS = "nms?set=photos&sample=images/coins.jpg"
SCREENSHOTS = {
    "crop": Screenshot("crop?set=photos&sample=images/coffee.jpg", "Try it", 960, 825),
    "faults": Screenshot("data?set=faulty&sample=images/train/dogs.jpg", "4 faults", 800, 765),
    "sweep": Screenshot(f'{_CROP}&study.view="sweep"&{_SWEEP}', "Best tried", 2000, 755, tab=True),
    "nms": Screenshot(f'{_NMS}&nms.iou_threshold=0.7&nms_view.colour="labels"', "Many draws", 800, 710),
    "thresholds": Screenshot(f'{_NMS}&tab.open="Thresholds"', "Where chosen", 2000, 490, tab=True),
}


def main() -> None:
    """Save the screenshots that are named, or all of them, in docs/images."""
    with tempfile.TemporaryDirectory() as folder:
        faulty = Path(folder, "faulty")
        subprocess.run([sys.executable, _ROOT / "examples/faulty_dataset.py", faulty], check=True)
        with serving(faulty) as server, chromium() as browser:
            for name in sys.argv[1:] or SCREENSHOTS:
                shot = SCREENSHOTS[name]
                page = browser.new_page(viewport={"width": _WIDTH, "height": shot.window})
                page.set_default_timeout(180_000)
                visit(page, f"{server.url}/{shot.link}")
                page.get_by_text(shot.awaited).locator("visible=true").first.wait_for()
                wait_until_idle(page, 2000)
                tabs = page.get_by_role("tablist").first.bounding_box() if shot.tab else None
                png = page.screenshot(
                    clip={"x": 0, "y": tabs["y"] if tabs else 0, "width": _WIDTH, "height": shot.height}
                )
                Image.open(io.BytesIO(png)).convert("RGB").save(
                    _ROOT / f"docs/images/{name}.jpg", quality=78, optimize=True
                )
                page.close()


if __name__ == "__main__":
    main()
