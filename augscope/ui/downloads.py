"""The menu that saves what a page shows."""

import streamlit as st


def download_menu() -> None:
    with st.popover("Save", icon=":material/download:"):
        pass
