"""A grid of small images, any of which can be clicked."""

from __future__ import annotations

from collections.abc import Callable, Sequence

import streamlit as st

from augscope.ui.widgets.text import plain


def gallery(key: str, cells: Sequence[tuple[str, str]], *, columns: int = 6, current: int | None = None) -> int | None:
    """Show images, each a data URI with its caption, and return the place of the one that was just clicked."""
    grid, clicked = st.grid(columns, min_column_width=150), None
    for place, (picture, caption) in enumerate(cells):
        state = "current" if place == current else "other"
        with grid.cell(), st.container(key=f"card-{state}-{key}-{place}", gap=None):
            st.image(picture, width="stretch")
            if st.button(plain(caption), key=f"{key} {place}", type="tertiary", width="stretch", wrap=True):
                clicked = place
    return clicked


def paged_gallery(key: str, count: int, cell: Callable[[int], tuple[str, str]], *, on_a_page: int = 8) -> int | None:
    """Like `gallery`, for `count` images of which `cell` makes only those on the page in view."""
    pictures, pages = st.container(), -(-count // on_a_page)
    first = on_a_page * (st.pagination(pages, key=f"{key} page of {pages}") - 1 if pages > 1 else 0)
    with pictures:
        clicked = gallery(key, [cell(place) for place in range(count)[first : first + on_a_page]], columns=4)
    return None if clicked is None else first + clicked
