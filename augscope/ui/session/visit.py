"""What is kept for one visitor. It outlives page switches, and none of it is shared with another.

What every page needs is a field of `Visit`. A module keeps anything else in a `Stored` setting, which links hold, or
in a `Local` value, which they do not.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import TYPE_CHECKING, Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar
from urllib.parse import urlencode
from weakref import WeakSet

import streamlit as st

from augscope.ui.runtime.channel import Answer, Line
from augscope.ui.session.history import History, Undoable
from augscope.ui.session.job import Job
from augscope.ui.session.uploads import Uploads

if TYPE_CHECKING:
    from augscope.drawing.scene import Scene
    from augscope.ui.session.compute import ComputedDraw

T = TypeVar("T")

_LONGEST_LINK = 30_000
"""Characters; servers refuse much longer request lines."""

_acting: ContextVar[Visit | None] = ContextVar("acting", default=None)


class LinkedSetting(Protocol):
    """What a visit needs to know of a `Stored` setting."""

    @property
    def lasting(self) -> bool:
        """Whether it outlives the page that it was set on."""

    def link_parts(self, value: Any) -> dict[str, str | None]:
        """Return what a link needs to restore a value."""


class Shown(NamedTuple):
    """The draw on the screen, and its image."""

    work: ComputedDraw
    scene: Scene


@dataclass(eq=False)
class Visit:
    """One visitor's state.

    Attributes
    ----------
    unread : dict
        The parts of the link that no page has asked for yet. They stay in the link.
    notices, errors : list of str
        For the top of the next page that is drawn.
    messages : dict
        Those that are at the top of the page now, each with whether it is an error.
    refusal : str
        Why the server turned an upload away. It stays on the page until it is dismissed.
    shown : Shown or None
        For the tabs and the downloads, which run at other times than the image.
    lifts : int
        How often the page has been asked to scroll up to its image.
    """

    present: ClassVar[WeakSet[Visit]] = WeakSet()

    unread: dict[str, str]
    set_name: str | None = None
    sample_name: str | None = None
    page: str | None = None
    settings: dict[str, tuple[LinkedSetting, Any]] = field(default_factory=dict)
    locals: dict[tuple[Local[Any], str | None], Any] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    messages: dict[str, bool] = field(default_factory=dict)
    refusal: str = ""
    shown: Shown | None = None
    lifts: int = 0
    is_gone: bool = False
    jobs: dict[str, Job[Any]] = field(default_factory=dict)
    uploads: Uploads = field(default_factory=Uploads)
    history: History = field(default_factory=History)
    line: Line = field(default_factory=Line)

    def __post_init__(self) -> None:
        self.present.add(self)

    def forget(self) -> None:
        """Stop the visitor's background work, delete their files, and let go of all that is large."""
        self.is_gone = True
        for job in self.jobs.values():
            job.cancel()
        self.uploads.delete()
        self.jobs = {}
        self.locals = {}
        self.history = History()
        self.line = Line()
        self.shown = None

    def forget_set(self, name: str) -> None:
        """Let go of what was kept for one dataset, and of all background work, which may be about it."""
        for job in self.jobs.values():
            job.cancel()
        self.jobs, self.shown = {}, None
        self.locals = {key: value for key, value in self.locals.items() if key[1] != name}

    def enter(self, page: str) -> None:
        """Note which page is running. On another than the last, the settings that were about that one go."""
        if self.page not in (None, page):
            self.settings = {name: kept for name, kept in self.settings.items() if kept[0].lasting}
        self.page, self.is_gone = page, False

    def pause(self) -> None:
        """Hold the visitor's background work until a page asks for it again."""
        for job in list(self.jobs.values()):
            job.wanted.clear()

    def note(self, part: Undoable) -> None:
        """Let the coming change of a part of the visitor's state be undone."""
        self.history.note(part, (self.set_name, self.sample_name))

    def offer(self, name: str, answer: Answer) -> dict[str, str]:
        """Let the visitor's browser call `answer`, which must not call Streamlit. Return the address to post to."""

        def as_visitor(message: Any) -> Any:
            with acting_for(self):
                return answer(message)

        return self.line.offer(name, as_visitor)

    def query(self) -> str:
        """Return the query string that restores this view."""
        parts = {"set": self.set_name, "sample": self.sample_name}
        for stored, value in self.settings.values():
            parts |= stored.link_parts(value)
        parts = {name: text for name, text in (parts | self.unread).items() if text is not None}
        while len(query := urlencode(parts, safe="/,[]:", errors="replace")) > _LONGEST_LINK:
            del parts[max(parts, key=lambda name: len(name) + len(parts[name] or ""))]
        return query


@dataclass(frozen=True, eq=False)
class Local(Generic[T]):
    """A value that each visitor has their own of, and that no link holds. Declare one at the top of a module.

    `make` gives the first value. With `per_set` there is one for each dataset, which goes when the dataset does.
    """

    make: Callable[[], T]
    per_set: bool = False

    @property
    def value(self) -> T:
        """The present visitor's value."""
        values, key = visit().locals, self._key()
        if key not in values:
            values[key] = self.make()
        return values[key]

    def set(self, value: T) -> None:
        """Replace the value."""
        visit().locals[self._key()] = value

    def reset(self) -> None:
        """Go back to the first value."""
        visit().locals.pop(self._key(), None)

    def _key(self) -> tuple[Local[T], str | None]:
        return self, visit().set_name if self.per_set else None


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
