"""A server with a small cap on its memory."""

from playwright.sync_api import expect

from benchmarks.browsing import serving, visit


def test_work_and_uploads_past_the_cap_are_refused_with_the_reason(tab, tmp_path):
    page, large = tab[0], tmp_path / "large.zip"
    with large.open("wb") as file:
        file.truncate(170 << 20)
    with serving("--max-memory", "0.8") as server:
        visit(page, f"{server.url}/paste?paste_view.mode=mosaic&mosaic.size=16000&tab.open=Code")
        expect(page.get_by_text("This draw needs about")).to_be_visible()
        page.locator(".st-key-quick-upload input").set_input_files(large)
        expect(page.locator(".st-key-messages")).to_contain_text("of the 819 MiB that all its visitors share")
        page.get_by_role("radio", name="CutMix").click()
        expect(page.get_by_text("This draw needs about")).to_be_hidden()
        expect(page.get_by_text("Canvas, ")).to_be_visible()
        page.goto("about:blank")
