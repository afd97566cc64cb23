"""A recipe from Ultralytics' settings, shown and saved by those settings' own keys."""

from __future__ import annotations

from typing import Any

import streamlit as st

from augscope.export import export_code
from augscope.recipe.ultralytics.keys import added_steps, keys_of, variable_keys, with_keys
from augscope.ui.session.recipe import RECIPE
from augscope.ui.session.stored import Section
from augscope.ui.session.visit import acting_for, visit


def described_steps() -> range:
    """Return the indices of the steps that the keys stand for. Another recipe has none."""
    return range(added_steps(RECIPE.value).start)


def key_sections() -> list[Section]:
    """Return a control for each key that has an effect."""
    keys = keys_of(RECIPE.value)

    def save(**changes: Any) -> None:
        RECIPE.set(with_keys(RECIPE.value, **changes))

    return [] if keys is None else [Section("ultralytics", keys, save, variable_keys(keys))]


def save_settings_button() -> None:
    """Offer the visitor's own settings file, with only the changed keys changed."""
    state = visit()

    def content() -> str:
        with acting_for(state):
            return export_code(RECIPE.value, "ultralytics").text

    if RECIPE.value.settings_file is not None:
        st.download_button(
            "Save as args.yaml",
            content,
            "args.yaml",
            "application/yaml",
            help="Your settings file with the keys that you have changed. The Code tab says what it cannot hold.",
            icon=":material/save:",
            on_click="ignore",
            width="stretch",
        )
