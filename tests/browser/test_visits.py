"""What a browser keeps and who else can see it, over a connection that is slow or breaks."""

import os
import signal

import psutil
from playwright.sync_api import expect

from benchmarks.browsing import serving, visit, wait_until_idle
from tests.browser.hands import VIEWER, drop, headline, press, type_value, upload, viewed
from tests.formats.making import JPEG, MASK, PNG, folder

NOTE_SOCKETS = """
  window.sockets = [];
  window.WebSocket = class extends WebSocket {
    constructor(...given) { super(...given); sockets.push(this); }
  };
"""


def wait_for_subject(page, start):
    page.wait_for_function(f"document.querySelector('{VIEWER}')?.viewer?.data.subject.startsWith('{start}')")
    wait_until_idle(page, 250)


def test_files_and_recipe_outlive_a_reload_a_broken_connection_and_their_tab_and_no_link_leads_to_them(server, page):
    visit(page, f"{server.url}/grid-mask?tab.open=Code&grid_mask.ratio=0.3")
    upload(page, {"a.png": PNG, "a_mask.png": MASK})
    press(page, "Add to recipe")
    page.add_init_script(NOTE_SOCKETS)
    page.reload()
    wait_for_subject(page, "uploads/a.png")

    page.evaluate("sockets[0].close()")
    type_value(page, "Ratio", 1)
    page.wait_for_function("sockets.at(-1).readyState === WebSocket.OPEN")
    press(page, "Draw again")
    assert (viewed(page)["subject"], headline(page, "Blanked")) == ("uploads/a.png", "100.0%")

    with page.context.browser.new_context() as another:
        stranger = another.new_page()
        visit(stranger, page.url)
        expect(stranger.get_by_text("This link is for an uploaded file")).to_be_visible()
        assert viewed(stranger)["subject"].startswith("photos/")

    with page.context.new_page() as second:
        visit(second, f"{server.url}/recipe")
        assert viewed(second)["subject"] == "uploads/a.png"
        assert second.get_by_label("Ratio value", exact=True).input_value() == "0.3"
        press(second, "Your files")
        press(second, "Clear my files")
    wait_for_subject(page, "photos/")
    assert "recipe." not in page.url


def test_on_a_slow_server_clicks_right_after_a_drop_leave_the_upload_in_view(server, page, tmp_path):
    visit(page, f"{server.url}/recipe?tab.open=Code")
    process = psutil.Process(server.pid)
    drop(page, folder(tmp_path, {"a.jpg": JPEG}) / "a.jpg")
    for tab in ("JSON", "Code") * 3:
        process.suspend()
        try:
            page.get_by_role("tab", name=tab).dispatch_event("click")
            page.wait_for_timeout(100)
        finally:
            process.resume()
        page.wait_for_timeout(50)
    wait_for_subject(page, "uploads/a.jpg")
    press(page, "Draw again")
    assert viewed(page)["subject"] == "uploads/a.jpg"


def test_a_visitors_files_go_when_the_server_stops(page, tmp_path):
    with serving(environment={"TMPDIR": str(tmp_path)}) as server:
        visit(page, f"{server.url}/data")
        upload(page, {"a.png": PNG})
        assert list(tmp_path.rglob("a.png"))
        os.kill(server.pid, signal.SIGTERM)
        psutil.Process(server.pid).wait(60)
        assert list(tmp_path.glob("augscope-*")) == []
