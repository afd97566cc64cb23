"""Registers the browser-side components, whose scripts and styles are in ``web/``."""

from __future__ import annotations

import itertools
import time
from pathlib import Path
from typing import Any

import streamlit as st

WEB = Path(__file__).parents[1] / "web"

_versions = itertools.count(time.time_ns() // 1000)  # an open page may outlive the server


def component(name: str, *helpers: str) -> Any:
    """Return the component whose entry point is ``web/NAME.js``. The scripts named in `helpers` are put before it."""
    script = "\n".join((WEB / f"{part}.js").read_text(encoding="utf-8") for part in ("dom", "outbox", *helpers, name))
    return st.components.v2.component(
        f"augscope_{name}", html=f'<div class="as-{name}"></div>', js=script, isolate_styles=False
    )


def nothing() -> None:
    """The callback of an event that is only read afterwards. A component reports just the events that have one."""


def next_version() -> int:
    """Return a number above all earlier ones, by which a script tells the newer of two answers."""
    return next(_versions)
