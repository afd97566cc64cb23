"""Keeping users' text inert, and showing errors as plain messages."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager

import streamlit as st

from augscope.errors import AugscopeError

USER_ERRORS = (AugscopeError, OSError, MemoryError)
"""What a file or a setting can cause. These get a message in the page; anything else is a bug."""


def plain(text: str) -> str:
    """Escape text for any Streamlit element that reads Markdown, which includes alerts, labels and captions."""
    # Links, e-mail addresses, icons and colours are recognised after unescaping, so a word joiner breaks them up.
    text = re.sub(r"(:(?=\S)|@|www)", "\\1\u2060", " ".join(text.split()), flags=re.IGNORECASE)
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)


def message_of(error: BaseException) -> str:
    """Return the plain text that tells a user about one of `USER_ERRORS`."""
    if isinstance(error, MemoryError):
        return "The server has too little memory for this. Try a smaller picture or size."
    text = str(error)
    return text[0].upper() + text[1:] if text.startswith("step ") else text


@contextmanager
def guarded() -> Iterator[None]:
    """Turn a bad file or setting into a message, and go on with the rest of the page."""
    try:
        yield
    except USER_ERRORS as error:
        st.error(plain(message_of(error)), icon=":material/error:")


def base_name(name: str) -> str:
    """Return a sample's name without its folders."""
    return name.rpartition("/")[2]
