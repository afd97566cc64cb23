"""A real server and a real browser, for the benchmarks, the README's image and the browser tests."""

from __future__ import annotations

import os
import shutil
import socket
import subprocess
import sys
import tempfile
import time
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

from playwright.sync_api import Browser, Page, sync_playwright

AUGSCOPE = (sys.executable, "-m", "augscope", "--no-browser", "--port")
_FLAGS = ["--disable-background-networking", "--host-resolver-rules=MAP * ~NOTFOUND, EXCLUDE 127.0.0.1"]


@dataclass(frozen=True)
class Server:
    """A running app. All that it prints goes to `log`."""

    url: str
    pid: int
    log: Path


@contextmanager
def serving(
    *arguments: str | Path, command: Sequence[str] = AUGSCOPE, environment: Mapping[str, str] | None = None
) -> Iterator[Server]:
    """Start a server in an empty folder. `command` is followed by a free port, then by `arguments`."""
    with socket.create_server(("127.0.0.1", 0)) as probe:
        port = probe.getsockname()[1]
    with tempfile.TemporaryDirectory() as folder, (log := Path(folder, "log")).open("wb") as output:
        words = [*command, str(port), *map(str, arguments)]
        process = subprocess.Popen(
            words, cwd=folder, stdout=output, stderr=output, env={**os.environ, **(environment or {})}
        )
        try:
            while not _listening(port):
                if process.poll() is not None:
                    raise RuntimeError(f"The server stopped:\n{log.read_text()}")
                time.sleep(0.1)
            yield Server(f"http://127.0.0.1:{port}", process.pid, log)
        finally:
            process.kill()
            process.wait()


def _listening(port: int) -> bool:
    with socket.socket() as probe:
        return probe.connect_ex(("127.0.0.1", port)) == 0


@contextmanager
def chromium() -> Iterator[Browser]:
    """Start the system's Chromium, or else Playwright's own. It can reach no other host."""
    found = next(filter(None, map(shutil.which, ("chromium", "chromium-browser", "google-chrome"))), None)
    with sync_playwright() as playwright:
        browser = playwright.chromium.launch(executable_path=found, args=_FLAGS)
        try:
            yield browser
        finally:
            browser.close()


IS_IDLE = """quiet => {
  if (document.querySelector('[data-testid=stException]')) throw Error('The page shows a traceback.');
  const idle = document.querySelector('[data-testid=stApp][data-test-script-state=notRunning] .as-link')
    && [...document.querySelectorAll('.as-viewer')]
      .every(({dataset, viewer}) => +dataset.version === viewer?.data.version && viewer.isSharp())
    && [...document.querySelectorAll('.as-controls')].every(root => root.panel && !root.panel.sent)
    && window.augscopeOutbox?.events.length === 0;
  window.idleSince = idle ? window.idleSince ?? performance.now() : null;
  return idle && performance.now() - window.idleSince >= quiet;
}"""


def wait_until_idle(page: Page, quiet: int = 450) -> None:
    """Wait until the app has not run for `quiet` milliseconds, and every viewer has drawn what it was last sent."""
    page.evaluate("window.idleSince = null")
    page.wait_for_function(IS_IDLE, arg=quiet, polling=20)


def visit(page: Page, url: str) -> None:
    """Open an address, and wait for its image."""
    page.goto(url)
    wait_until_idle(page, 300)
