"""The two columns that every page and tab lines up with."""

from __future__ import annotations

from collections.abc import Sequence
from typing import Any

import streamlit as st


def columns() -> Sequence[Any]:
    """Return a wide column for what is shown, and a narrow one for its controls. They line up down the page."""
    return st.columns([1000, 365], gap="medium")
