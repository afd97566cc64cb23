"""What one visitor has chosen. It outlives page switches, and it is what a link holds.

A link has ``set`` and ``sample``, and ``NAME.FIELD`` with a JSON value for each field of a `Stored` setting that
differs from its initial value. Links are kept by users, so neither the names nor the initial values may change.
"""

from __future__ import annotations

import json
import secrets
from collections.abc import AsyncIterator, Iterator, Mapping, Sequence
from contextlib import asynccontextmanager, contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, NoReturn, TypeVar
from urllib.parse import urlencode
from weakref import WeakValueDictionary

import streamlit as st

from augscope.errors import RecipeError
from augscope.settings import Settings
from augscope.ui.runtime.components import component, next_version
from augscope.ui.widgets.controls import Section

S = TypeVar("S", bound=Settings)

_LONGEST_LINK = 30_000
"""Characters; servers refuse much longer request lines."""

_mount_link = component("link")
_acting: ContextVar[Visit | None] = ContextVar("acting", default=None)


@dataclass(eq=False)
class Visit:
    """One visitor's state. Nothing in it is shared with another.

    Attributes
    ----------
    unread : dict
        The parts of the link that no page has asked for yet. They stay in the link.
    notices, errors : list of str
        For the top of the next page that is drawn.
    kept : dict
        What other modules keep for this visitor, each under its own key; never part of a link.
    token : str
        The secret by which their browser is known outside a run of the page.
    """

    by_token: ClassVar[WeakValueDictionary[str, Visit]] = WeakValueDictionary()

    unread: dict[str, str]
    set_name: str | None = None
    sample_name: str | None = None
    settings: dict[str, tuple[Stored[Any], Any]] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    kept: dict[str, Any] = field(default_factory=dict)
    token: str = field(default_factory=secrets.token_urlsafe)

    def __post_init__(self) -> None:
        self.by_token[self.token] = self

    def forget(self) -> None:
        """Stop the visitor's background work, delete their files, and let go of all that was kept for them."""
        for job in self.kept.get("jobs", {}).values():
            job.cancel()
        for uploads in list(self.kept.get("folders", ())):
            uploads.folder.cleanup()
        self.kept.clear()

    def query(self) -> str:
        """Return the query string that restores this view."""
        parts = {"set": self.set_name, "sample": self.sample_name}
        for stored, value in self.settings.values():
            parts |= stored.link_parts(value)
        parts = {name: text for name, text in (parts | self.unread).items() if text is not None}
        while len(query := urlencode(parts, safe="/,[]:", errors="replace")) > _LONGEST_LINK:
            del parts[max(parts, key=lambda name: len(name) + len(parts[name] or ""))]
        return query


def visit() -> Visit:
    """Return the present visitor's state. The first call reads the link that they came by."""
    if acting := _acting.get():
        return acting
    if "visit" not in st.session_state:
        link = st.query_params.to_dict()
        named = {"set_name": link.pop("set", None), "sample_name": link.pop("sample", None)}
        st.session_state["visit"] = Visit({name: text for name, text in link.items() if "." in name}, **named)  # type: ignore[arg-type]
    return st.session_state["visit"]


@contextmanager
def acting_for(state: Visit) -> Iterator[None]:
    """Make a visitor the present one, outside any run of a page."""
    before = _acting.set(state)
    try:
        yield
    finally:
        _acting.reset(before)


@asynccontextmanager
async def lifespan(_: object) -> AsyncIterator[None]:
    """Delete every visitor's files when the server stops. After a signal, Python's own clean-up does not run."""
    try:
        yield
    finally:
        for state in list(Visit.by_token.values()):
            state.forget()


def write_link(key: str = "link") -> None:
    """Put the visitor's settings in the address bar. Call it last, in each fragment that changes any."""
    _mount_link(key=key, data=link_data())


def link_data() -> dict[str, Any]:
    """Return what the address bar's script needs."""
    return {"version": next_version(), "query": visit().query(), "lifts": visit().kept.get("lifts", 0)}


def lift() -> NoReturn:
    """Run the whole page again and scroll to its picture, which something further down has changed."""
    visit().kept["lifts"] = visit().kept.get("lifts", 0) + 1
    st.rerun()


@dataclass(frozen=True, eq=False)
class Stored(Generic[S]):
    """Settings that each visitor has their own value of, under a name that is part of links."""

    name: str
    initial: S

    @property
    def value(self) -> S:
        """The present visitor's value."""
        state = visit()
        if self.name not in state.settings:
            state.settings[self.name] = self, self._from_link(state)
        return state.settings[self.name][1]

    def set(self, value: S) -> None:
        """Replace the whole value."""
        _ = self.value  # takes this setting's parts out of the link
        visit().settings[self.name] = self, value

    def update(self, **changes: Any) -> None:
        """Change some fields, or raise a RecipeError and change none."""
        self.set(self.value.adjusted(**changes))

    def section(self, fields: Sequence[str] | None = None, **tweaks: Mapping[str, Any]) -> Section:
        """Return controls for these settings; `Section` explains the arguments."""
        return Section(self.name, self.value, self.update, fields, tweaks)

    def link_parts(self, value: S) -> dict[str, str | None]:
        """Return what a link needs to restore a value."""
        if value is self.initial:
            return {}
        before = self.initial.to_dict()
        return {
            f"{self.name}.{name}": json.dumps(now, separators=(",", ":"), ensure_ascii=False)
            for name, now in value.to_dict().items()
            if now != before[name]
        }

    def _from_link(self, state: Visit) -> S:
        value = self.initial
        for part in [part for part in state.unread if part.rpartition(".")[0] == self.name]:
            try:
                value = value.adjusted(**{part.rpartition(".")[2]: _parsed(state.unread.pop(part))})
            except RecipeError as error:
                state.notices.append(f"Part of this link is malformed, so the default is used for {self.name}: {error}")
        return value


def _parsed(text: str) -> Any:
    """Read a link's value as JSON. A bare word, as a person would type one, is that word."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
