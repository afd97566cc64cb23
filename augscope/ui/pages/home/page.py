"""The home page: the four questions, then the operators. Its pictures are ready-made, so it waits for no kernel."""

from __future__ import annotations

from collections.abc import Mapping
from functools import partial
from typing import NamedTuple

import streamlit as st

from augscope.launch.served import APP_FOLDER, BUNDLED, UPLOADS
from augscope.ui.pages.exercises import EXERCISES
from augscope.ui.session.links import open_link
from augscope.ui.session.visit import first_set, visit
from augscope.ui.widgets import chrome
from augscope.ui.widgets.file_list import file_list, files_menu
from augscope.ui.widgets.link import write_link
from augscope.ui.widgets.uploader import ANYTHING, data_input

COVERS = APP_FOLDER / "sample_data" / "covers"


class Question(NamedTuple):
    """What people come to ask, and the `page` and the `tab` that answer it. `example` has the parts of a link."""

    cover: str
    words: str
    answer: str
    page: str
    tab: str | None
    example: Mapping[str, str]


QUESTIONS = (
    Question(
        "labels",
        "Are my labels right?",
        "Get the faults in your boxes, masks and splits, and a mended copy.",
        "Data",
        None,
        {"set": "mistakes", "sample": "images/train/dogs.jpg"},
    ),
    Question(
        "code",
        "Does my training code keep them right?",
        "Get the transform that moves labels off their objects, and a picture of it.",
        "Recipe",
        "Audit",
        {"set": "photos", "audit.example": "true"},
    ),
    Question(
        "augmentation",
        "Which augmentation, and how strong?",
        "Give images from where the model must work, and get a recipe that covers them.",
        "Suggest",
        None,
        {"set": "photos", "field.source": "example"},
    ),
    Question(
        "thresholds",
        "Which NMS thresholds?",
        "Get thresholds for your detector, scored on images that were held out.",
        "NMS",
        "Thresholds",
        {"set": "photos", "sample": "images/dogs.jpg"},
    ),
)

OPERATORS = {
    "Mask pixel": "Cut patches around a mask's foreground.",
    "GridMask": "Blank a grid of squares.",
    "Paste": "Mix images by CutMix or a mosaic.",
    "Crop": "Draw TensorFlow's box-aware crop.",
    "Warp": "Turn, scale, flip or bend.",
    "Pixels": "Blur, add noise or change colours.",
    "NMS": "Suppress duplicate detections.",
}
"""A few words on each, by the title of its page."""


def cover_name(title: str) -> str:
    """Return the name, in `COVERS`, of the picture of a question or an operator."""
    return f"{title.lower().replace(' ', '_')}.jpg"


def show() -> None:
    """Draw the page."""
    chrome.begin("")
    words, upload = st.columns([3, 2], gap="large", vertical_alignment="center")
    with words:
        st.subheader("What do you want to know?", anchor=False)
        st.markdown("Try each question on the sample data, or drop your own images and labels anywhere on this page.")
    with upload, st.container(key="home-upload", horizontal=True, vertical_alignment="center", wrap=False):
        data_input("home upload", "Open your data", help=ANYTHING, label_visibility="collapsed")
        files_menu("Open a folder")
    pending = st.container()
    cards = st.grid(len(QUESTIONS), min_column_width=250, border=True)
    for question in QUESTIONS:
        with cards.cell():
            _question(question)
    st.markdown("**Or see what one operator does to labels**")
    cards = st.grid(len(OPERATORS), min_column_width=150)
    for title, summary in OPERATORS.items():
        with cards.cell():
            _operator(title, summary)
    file_list("home")
    with pending:
        chrome.messages()
    write_link()


def _question(question: Question) -> None:
    tab = {} if question.tab is None else {"tab.open": question.tab}
    scroll_to = "tabs-area" if tab else None
    own = _own_data()
    with st.container(key=f"question-{question.cover}", gap="xsmall"):
        st.image(COVERS / cover_name(question.cover), width="stretch")
        st.markdown(f"**{question.words}**")
        st.caption(question.answer)
        with st.container(horizontal=True, gap="xsmall", wrap=False):
            st.button(
                "See an example",
                key=f"example {question.cover}",
                type="primary" if own is None else "secondary",
                on_click=partial(open_link, scroll_to=scroll_to),
                args=(question.page, {**question.example, **tab}),
                width="stretch",
            )
            st.button(
                "Open the page" if own is None else "Ask of my data",
                key=f"ask {question.cover}",
                type="secondary" if own is None else "primary",
                on_click=partial(open_link, scroll_to=scroll_to),
                args=(question.page, {**(own or {}), **tab}),
                width="stretch",
            )


def _own_data() -> dict[str, str] | None:
    """Return the parts of a link to the visitor's own dataset, if they have one. An example may have led away."""
    state = visit()
    if state.set_name not in BUNDLED:
        return {}
    own = UPLOADS if state.uploads.has_samples else first_set()
    return None if own in BUNDLED else {"set": own}


def _operator(title: str, summary: str) -> None:
    with st.container(gap=None):
        with st.container(key=f"card-other-{title}", gap=None):
            st.image(COVERS / cover_name(title), width="stretch")
            st.button(f"**{title}**", key=f"open {title}", type="tertiary", on_click=open_link, args=(title, {}))
        st.container(key=f"summary-{title}").caption(summary)
        st.button(
            "Exercise",
            key=f"exercise {title}",
            icon=":material/school:",
            type="tertiary",
            on_click=open_link,
            args=(title, EXERCISES[title].link_parts(title)),
        )
