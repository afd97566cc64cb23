"""Every page in the system's Firefox. ``make test-matrix`` runs this, with ``-m firefox``."""

import pytest

from app import PAGES
from benchmarks.browsing import firefox, visit, wait_until_idle

pytestmark = pytest.mark.firefox


@pytest.fixture(scope="module")
def window():
    with firefox() as browser:
        page, errors = browser.new_page(viewport={"width": 1280, "height": 720}), []
        page.set_default_timeout(120_000)
        page.on("pageerror", errors.append)
        yield page, errors


@pytest.mark.parametrize("name", PAGES)
def test_a_page_opens_and_its_first_slider_changes_the_view(window, server, name):
    page, errors = window
    errors.clear()
    visit(page, f"{server.url}/{'' if name == 'home' else name.replace('_', '-')}")
    viewer, sliders = page.locator(".st-key-viewer .as-viewer"), page.locator(".as-controls").get_by_role("slider")
    if viewer.count() and sliders.count():
        before = viewer.get_attribute("data-version")
        sliders.first.press("ArrowRight")
        wait_until_idle(page)
        assert viewer.get_attribute("data-version") != before
    assert page.get_by_role("heading").count()
    assert (errors, page.get_by_test_id("stException").all_inner_texts()) == ([], [])
