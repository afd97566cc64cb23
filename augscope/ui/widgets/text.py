"""Keeping users' text inert, and showing errors as plain messages."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from contextlib import contextmanager

import streamlit as st

from augscope.core.errors import AugscopeError, MemoryFull
from augscope.core.parameters import parameters
from augscope.core.settings import Settings
from augscope.steps import STEPS

USER_ERRORS = (AugscopeError, OSError, MemoryError)
"""What a file or a setting can cause. These get a message in the page; anything else is a bug."""


def plain(text: str) -> str:
    """Escape text for any Streamlit element that reads Markdown, which includes alerts, labels and captions."""
    return _escaped(" ".join(text.split()))


def _escaped(text: str) -> str:
    # Links, e-mail addresses, icons and colours are recognised after unescaping, so a word joiner breaks them up.
    text = re.sub(r"(:(?=\S)|@|www)", "\\1\u2060", text, flags=re.IGNORECASE)
    return re.sub(r"([!-/:-@\[-`{-~])", r"\\\1", text)


def with_code(text: str) -> str:
    """Escape text as `plain` does, but show as code what stands in backticks, such as the setting in a verdict."""
    parts = " ".join(text.split()).split("`")
    if len(parts) % 2 == 0 or not all(parts[1::2]) or not all(parts[2:-1:2]):
        return plain(text)
    return "`".join(part if at % 2 else _escaped(part) for at, part in enumerate(parts))


def message_of(error: BaseException) -> str:
    """Return the plain text that tells a user about one of `USER_ERRORS`."""
    if isinstance(error, MemoryError) and not isinstance(error, MemoryFull):
        return "The server has too little memory for this. Try a smaller image or size."
    text = str(error)
    if (found := re.match(r"step (\d+) \((\w+)\)", text)) and found[2] in STEPS:
        step = STEPS[found[2]]
        return f"Step {found[1]} ({step.title})" + in_labels(text[found.end() :], step)
    return text


def in_labels(text: str, *owners: type[Settings]) -> str:
    """Reword an error about some settings, so that it calls each field what its control is called."""
    labels = {name: kind.label for owner in owners for name, kind in parameters(owner).items() if kind.label}

    def label(word: re.Match[str]) -> str:
        # A plain word such as "size" names a field only where it opens a clause.
        is_field = "_" in word[0] or word.start() == 0 or text[: word.start()].endswith((": ", "; "))
        return labels.get(word[0], word[0]) if is_field else word[0]

    return re.sub(r"(?<![\w'./-])[a-z_]+(?![\w'/-]|\.\w)", label, text).replace("got null", "got nothing")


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


def base_names(names: Sequence[str]) -> list[str]:
    """Return names without their folders, unless those tell them apart."""
    short = list(map(base_name, names))
    return short if len(set(short)) == len(short) else list(names)


def ending(name: str, most: int) -> str:
    """Shorten a name from the front, since its end is what tells it from others."""
    return name if len(name) <= most else f"…{name[1 - most :]}"
