"""Every page in the system's Firefox. ``make test-matrix`` runs this, with ``-m firefox``.

Playwright drives only a Firefox of its own making, so this uses Mozilla's Marionette.
"""

import shutil
import socket

import pytest
from marionette_driver import Wait
from marionette_driver.keys import Keys
from marionette_driver.marionette import Marionette

from app import PAGES
from benchmarks.browsing import IS_IDLE

pytestmark = pytest.mark.firefox

RECORD_ERRORS = """
window.errors = [];
addEventListener("error", event => errors.push(event.message));
addEventListener("unhandledrejection", event => errors.push(String(event.reason)));
"""


@pytest.fixture(scope="module")
def firefox(tmp_path_factory):
    """It can look up no host."""
    with socket.create_server(("127.0.0.1", 0)) as free:
        port = free.getsockname()[1]
    log, settings = tmp_path_factory.mktemp("firefox") / "log", {"network.dns.disabled": True, "network.proxy.type": 0}
    program = shutil.which("firefox-esr") or shutil.which("firefox")
    browser = Marionette(app="fxdesktop", bin=program, port=port, headless=True, gecko_log=str(log), prefs=settings)
    try:
        browser.start_session()
        browser.set_window_rect(width=1280, height=800)
        yield browser
    finally:
        browser.cleanup()


def run(firefox, script):
    return firefox.execute_script(script, sandbox=None)


def wait_until(firefox, condition):
    Wait(firefox, timeout=120, interval=0.2).until(lambda _: run(firefox, f"return Boolean({condition})"))


@pytest.mark.parametrize("name", PAGES)
def test_a_page_opens_and_its_first_slider_changes_the_view(firefox, server, name):
    firefox.navigate(f"{server.url}/{'' if name == 'home' else name.replace('_', '-')}")
    run(firefox, RECORD_ERRORS)
    wait_until(firefox, f"({IS_IDLE})(300)")
    if name not in ("home", "data"):
        version = "document.querySelector('.st-key-viewer .as-viewer').dataset.version"
        before = run(firefox, f"return {version}")
        sliders = firefox.find_elements("css selector", ".as-controls :is([role=slider], [type=range])")
        next(slider for slider in sliders if slider.is_displayed()).send_keys(Keys.ARROW_RIGHT)
        wait_until(firefox, f"{version} !== '{before}' && ({IS_IDLE})(300)")
    assert [each.text for each in firefox.find_elements("css selector", "[data-testid=stException]")] == []
    assert run(firefox, "return window.errors") == []
