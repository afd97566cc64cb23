"""The home page: what this is, the operators on the visitor's own sample, and the way to their data."""

from __future__ import annotations

from collections.abc import Mapping
from pathlib import Path

import streamlit as st

from augscope.drawing.flat import thumbnail
from augscope.ui.pages.operator import OperatorPage
from augscope.ui.session import library
from augscope.ui.widgets import chrome
from augscope.ui.widgets.file_list import file_list, files_menu
from augscope.ui.widgets.link import write_link
from augscope.ui.widgets.picker import sample_picker
from augscope.ui.widgets.text import guarded
from augscope.ui.widgets.uploader import ANYTHING, data_input


def show(pages: Path, operators: Mapping[str, OperatorPage]) -> None:
    """Draw the page. `operators` has each operator's page by the name of its script in the folder `pages`."""
    chrome.begin("")
    words, upload = st.columns([3, 2], gap="large", vertical_alignment="center")
    with words:
        st.header("See what a setting does to your labels", anchor=False)
        st.markdown(
            "Move a slider and watch an augmentation or a suppression act on **your own** images, masks and boxes. "
            "What you tune here exports as code for training."
        )
    with upload, st.container(key="home-upload"):
        data_input("home upload", "Open your data", help=ANYTHING)
    with st.container(horizontal=True, vertical_alignment="center", gap="xsmall"):
        sample_picker()
        st.space("stretch")
        files_menu("Open a folder")
        st.page_link(pages / "data.py", label="Check the labels", icon=":material/fact_check:")
        st.page_link(pages / "recipe.py", label="Build a recipe", icon=":material/list_alt:")
    pending = st.container()
    cards = st.grid(len(operators), min_column_width=180, border=True)
    places = []
    for script, page in operators.items():
        with cards.cell():
            places.append(st.container(key=f"thumbnail {page.title}"))
            st.page_link(
                pages / script, label=f"**{page.title}**", icon=":material/arrow_forward:", icon_position="right"
            )
            st.caption(page.summary)
    # The links come first, so that nobody has to wait for an operator that they are not going to.
    for place, page in zip(places, operators.values(), strict=True):
        with place, guarded():
            scene = page.scene(page.work(library.chosen()))
            st.image(thumbnail(scene.panes[page.cover], 440, 330), width="stretch")
    file_list("home")
    with pending:
        chrome.messages()
    write_link()
