"""From a slider's input to painted pixels, in Chromium, as a multiple of a bare Streamlit page's rerun."""

from __future__ import annotations

import json
import statistics
import sys
import tempfile
from pathlib import Path
from urllib.parse import urlencode

import psutil
from playwright.sync_api import Page

from augscope.recipe import PRESETS
from benchmarks.browsing import chromium, serving, visit, wait_until_idle
from benchmarks.sets import enlarged
from benchmarks.timing import duration, processor, ratio, table, verdict

_YOLO = {f"recipe.{name}": json.dumps(value) for name, value in PRESETS["YOLO's default"].to_dict().items()}
del _YOLO["recipe.version"]

SLIDERS = {
    "Mask pixel": ("mask-pixel?", "Patch size", 100, 4),
    "GridMask": ("grid-mask?", "Ratio", 0.3, 0.01),
    "Paste": ("paste?", "Alpha", 1, 0.05),
    "Crop": ("crop?", "Area", 0.3, 0.01),
    "Warp": ("warp?", "Degrees", 5, 1),
    "Pixels": ("pixels?", "Sigma", 1, 0.1),
    "NMS": ("nms?nms.score_threshold=null", "Overlap threshold", 0.3, 0.01),
    "Recipe": ("recipe?", "Area", 0.3, 0.01),
    "Recipe, YOLO's default": (f"recipe?recipe_view.step=2&{urlencode(_YOLO)}", "Scale", 0.5, 0.01),
    "Data": ("data?", "Mask opacity", 0.2, 0.01),
}
"""For each page: its address, a slider, a value to start from, and the step to take."""

_MOVES, _DRAG_SECONDS = 9, 1.5
_BARE = """
import streamlit as st
st.session_state["runs"] = st.session_state.get("runs", 0) + 1
st.button("Again")
st.text(st.session_state["runs"])
"""
_STREAMLIT = (sys.executable, "-m", "streamlit", "run", "--server.headless=true", "--server.address=127.0.0.1")
_QUIET = ("--browser.gatherUsageStats=false", "--runner.postScriptGC=false", "--server.port")

# Both pages are timed alike: until the change is in the document, and a frame has been drawn.
_TIMED = """async ([selector, value, changing]) => {
  const control = document.querySelector(selector), watched = () => document.querySelector(changing);
  const state = () => watched()?.dataset.version ?? watched()?.textContent, before = state(), start = performance.now();
  const changed = new Promise(done => {
    const observer = new MutationObserver(() => (state() ?? before) === before || done(observer.disconnect()));
    observer.observe(document.body, {attributeFilter: ["data-version"],
      childList: true, characterData: true, subtree: true});
  });
  if (value === null) control.click();
  else Object.assign(control, {value}).dispatchEvent(new Event("input"));
  await changed;
  await new Promise(done => requestAnimationFrame(() => requestAnimationFrame(done)));
  return (performance.now() - start) / 1000;
}"""
_DRAGGED = """async ([selector, first, step, seconds]) => {
  const control = document.querySelector(selector), versions = new Set(), start = performance.now();
  for (let tick = 0; performance.now() - start < 1000 * seconds; tick++) {
    Object.assign(control, {value: first + step * (tick % 37)}).dispatchEvent(new Event("input"));
    await new Promise(requestAnimationFrame);
    versions.add(document.querySelector(".as-viewer").dataset.version);
  }
  return (versions.size - 1) / seconds;
}"""


def _open(page: Page, url: str, path: str, data: str) -> tuple[str, float, float]:
    address, label, first, step = SLIDERS[path]
    visit(page, f"{url}/{address}&set={data}&study.draws=20")
    page.wait_for_function("!document.querySelector('[data-testid=stProgress]')")
    wait_until_idle(page)
    return f"input[type=range][aria-label='{label}']", first, step


def _latency(page: Page, bare: Page, url: str, path: str, data: str) -> tuple[float, float]:
    """The median seconds of a move and of the bare page's rerun, which take turns."""
    selector, first, step = _open(page, url, path, data)
    ours, floor = [], []
    for move in range(_MOVES):
        ours.append(page.evaluate(_TIMED, [selector, first + step * (move + 1), ".as-viewer"]))
        page.wait_for_timeout(40 + 2 * move)
        floor.append(bare.evaluate(_TIMED, [".stButton button", None, "[data-testid=stText]"]))
        page.wait_for_timeout(40 + 2 * move)
    return statistics.median(ours), statistics.median(floor)


def main() -> None:
    """Print the table."""
    rows = []
    with tempfile.TemporaryDirectory() as name:
        folder = Path(name)
        (folder / "bare.py").write_text(_BARE)
        sets = enlarged(folder / "hd", (1080, 1920), 4), enlarged(folder / "large", (4000, 6000), 1)
        crowded = enlarged(folder / "crowded", (1080, 1920), candidates=10_000)
        with (
            serving(*sets, crowded, environment={"CUDA_VISIBLE_DEVICES": ""}) as server,
            serving(folder / "bare.py", command=(*_STREAMLIT, *_QUIET)) as plain,
            chromium() as browser,
        ):
            page, bare = (browser.new_page(viewport={"width": 1280, "height": 720}) for _ in range(2))
            page.set_default_timeout(300_000)
            bare.goto(plain.url)
            bare.get_by_test_id("stText").wait_for()

            while psutil.Process(server.pid).cpu_percent(0.3) > 20:  # The server is loading its kernels.
                pass

            def cell(path: str, data: str, target: float) -> str:
                ours, floor = _latency(page, bare, server.url, path, data)
                floors.append(floor)
                return f"{duration(ours)}, {ratio(ours / floor)}, {verdict(ours <= target * floor)}"

            floors: list[float] = []
            for path in SLIDERS:
                latency = cell(path, "hd", 2)
                rate = page.evaluate(_DRAGGED, [*_open(page, server.url, path, "photos"), _DRAG_SECONDS])
                rows.append([path, latency, f"{rate:.0f}, {verdict(rate >= 30)}"])
            large, many = cell("GridMask", "large", 5), cell("NMS", "crowded", 4)
    print(f"Pages, on {processor()}. The bare page reruns in {duration(statistics.median(floors))}.\n")
    print(table(["Page", "1080p (at most 2x)", "Updates a second in a drag on the sample photos (30)"], rows))
    print(f"\nGridMask on 24 megapixels (5x): {large}\nNMS on 10,000 candidates (4x): {many}")


if __name__ == "__main__":
    main()
