"""One server and one Chromium tab for the browser tests. Every test is a new visitor, on a 1280 x 720 screen."""

import pytest
from playwright.sync_api import expect

from benchmarks.browsing import chromium, serving

expect.set_options(timeout=60_000)


def pytest_collection_modifyitems(items):
    for item in items:
        if item.path.parent.name == "browser":
            item.add_marker(pytest.mark.browser)
            item.add_marker(pytest.mark.xdist_group("browser"))


@pytest.fixture(scope="package")
def server():
    with serving() as running:
        yield running


@pytest.fixture(scope="package")
def tab():
    """A tab, and the problems seen in it. It keeps its compiled scripts, so it loads twice as fast as a new one."""
    with chromium() as browser:
        page, problems = browser.new_context(viewport={"width": 1280, "height": 720}).new_page(), []
        page.set_default_timeout(90_000)
        page.on("pageerror", lambda error: problems.append(f"script error: {error}"))
        local = ("http://127.0.0.1:", "blob:", "data:")
        page.on("request", lambda request: request.url.startswith(local) or problems.append(f"request: {request.url}"))
        yield page, problems


@pytest.fixture
def page(tab, server):
    """A page that fails its test on a script error, a traceback, or a request to another host."""
    page, problems = tab
    logged = len(server.log.read_text())
    problems.clear()
    yield page
    found = problems + page.get_by_test_id("stException").all_inner_texts()
    page.goto("about:blank")
    page.mouse.up()
    page.context.clear_cookies()
    assert not found, server.log.read_text()[logged:]
