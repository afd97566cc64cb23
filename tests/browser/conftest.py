"""One server and one Chromium for the browser tests. Every test is a new visitor, on a 1280 x 720 screen."""

import pytest

from benchmarks.browsing import chromium, serving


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
def browser():
    with chromium() as running:
        yield running


@pytest.fixture
def page(browser, server):
    """A page that fails its test on a script error, a traceback, or a request to another host."""
    logged = len(server.log.read_text())
    context = browser.new_context(viewport={"width": 1280, "height": 720})
    page, problems = context.new_page(), []
    page.set_default_timeout(90_000)
    page.on("pageerror", lambda error: problems.append(f"script error: {error}"))
    local = ("http://127.0.0.1:", "blob:", "data:")
    page.on("request", lambda request: request.url.startswith(local) or problems.append(f"request: {request.url}"))
    yield page
    problems += page.get_by_test_id("stException").all_inner_texts()
    context.close()
    assert not problems, server.log.read_text()[logged:]
