"""Following a link without loading the page again."""

from __future__ import annotations

from collections.abc import Mapping

from augscope.ui.session.visit import visit


def open_link(page: str, parts: Mapping[str, str], *, scroll_to: str | None = None) -> None:
    """Go to the page of that title, as a link with those parts would. It suits a button's ``on_click``.

    The visitor keeps their work on settings that the link does not name, and can undo the loss of the rest.
    The page scrolls to the container whose key is `scroll_to`, such as "tabs-area", or else to its top.
    """
    state = visit()
    named = {part.rpartition(".")[0] for part in parts}
    with state.lock:
        for name, (stored, _) in list(state.settings.items()):
            if name in named and stored.undoable:
                state.note(stored)
            if name in named or not stored.undoable:
                del state.settings[name]
        state.subjects = {key: subject for key, subject in state.subjects.items() if key[0] in state.settings}
        state.unread = {part: text for part, text in state.unread.items() if part.rpartition(".")[0] not in named}
        state.read_link(parts)
        state.messages.clear()
        state.wanted_page = page
        state.scroll_to(scroll_to)
