"""What is kept for one tab of a browser. It outlives page switches, and no other visitor shares any of it.

What every page needs is a field of `Visit`. A module keeps anything else in a `Stored` setting, which links hold, or
in a `Local` value, which they do not. What outlives the tab is in the browser's `Locker`.
"""

from __future__ import annotations

import secrets
import threading
from collections.abc import Callable, Hashable, Iterable, Iterator, Mapping
from contextlib import contextmanager
from contextvars import ContextVar
from dataclasses import dataclass, field
from typing import Any, ClassVar, Generic, NamedTuple, Protocol, TypeVar
from urllib.parse import urlencode
from weakref import WeakSet

import streamlit as st

from augscope.launch.served import SERVED, UPLOADS
from augscope.ui.runtime.channel import Answer, Channel
from augscope.ui.runtime.server import session_visit
from augscope.ui.runtime.socket_gate import browser_secret
from augscope.ui.session.history import History, Undoable, Whereabouts
from augscope.ui.session.job import BackgroundJob
from augscope.ui.session.locker import Locker, locker_of
from augscope.ui.session.upload import Upload
from augscope.ui.session.uploads import Uploads

T = TypeVar("T")

PageEvent = Mapping[str, Any]
"""Something done in the browser. It has a rising ``number``, the name of the receiver that it is ``to``, and perhaps
the ``gesture`` that it is a part of."""

_LONGEST_LINK = 30_000
"""Characters; servers refuse much longer request lines."""

_acting: ContextVar[Visit | None] = ContextVar("acting", default=None)


class LinkedSetting(Undoable, Protocol):
    """What a visit needs to know of a `Stored` setting."""

    @property
    def lasting(self) -> bool:
        """Whether it outlives the page that it was set on."""

    @property
    def undoable(self) -> bool:
        """Whether it is work of the visitor's, and not merely where they are looking."""

    def link_parts(self, value: Any) -> dict[str, str | None]:
        """Return what a link needs to restore a value."""


class DataInView(NamedTuple):
    """Tells one dataset from another. The visitor's own is another one whenever its `files` are."""

    set_name: str
    files: tuple[Upload, ...]


@dataclass(eq=False)
class Visit:
    """One tab's state.

    Attributes
    ----------
    browser : str
        The secret of the browser that the tab is in.
    unread : dict
        The parts of the link that no page has asked for yet. They stay in the link.
    linked_data, linked_page
        The dataset that the link was for, and the page; None if the address had no link.
    wanted_page : str or None
        The title of a page to go to.
    subjects : dict
        What some fields of a setting were chosen for, by the setting's name and theirs.
    notices, errors, toasts : list of str
        For the next page that is drawn.
    messages : dict
        Those that are at the top of the page now, each with whether it is an error.
    refusal : str
        Why the server turned an upload away. It stays on the page until it is dismissed.
    scrolls, scrolls_to
        How often the page has been asked to scroll, and last to the container of which key; with None, to its top.
    received : int
        The number of the last event that has been acted on.
    lock : RLock
        Is held while an event is acted on, files are read or the image is worked out.
    """

    present: ClassVar[WeakSet[Visit]] = WeakSet()

    browser: str = field(default_factory=secrets.token_urlsafe)
    unread: dict[str, str] = field(default_factory=dict)
    linked_data: DataInView | None = None
    linked_page: str | None = None
    set_name: str = ""
    sample_name: str | None = None
    has_chosen: bool = False
    page: str | None = None
    wanted_page: str | None = None
    settings: dict[str, tuple[LinkedSetting, Any]] = field(default_factory=dict)
    subjects: dict[tuple[str, ...], Hashable] = field(default_factory=dict)
    locals: dict[tuple[Local[Any], DataInView | None], Any] = field(default_factory=dict)
    notices: list[str] = field(default_factory=list)
    errors: list[str] = field(default_factory=list)
    toasts: list[str] = field(default_factory=list)
    messages: dict[str, bool] = field(default_factory=dict)
    refusal: str = ""
    shown: Any = None
    scrolls: int = 0
    scrolls_to: str | None = None
    clearings: int = 0
    is_gone: bool = False
    jobs: dict[str, BackgroundJob[Any]] = field(default_factory=dict)
    history: History = field(default_factory=History)
    channel: Channel = field(default_factory=Channel)
    receivers: dict[str, Callable[[PageEvent], None]] = field(default_factory=dict)
    received: int = 0
    lock: threading.RLock = field(default_factory=threading.RLock)

    def __post_init__(self) -> None:
        self.present.add(self)
        self.set_name = self.set_name or (UPLOADS if self.uploads.has_samples else first_set())
        self.clearings = self.locker.clearings

    @property
    def locker(self) -> Locker:
        """What is kept for the tab's browser."""
        return locker_of(self.browser)

    @property
    def uploads(self) -> Uploads:
        """The visitor's own files."""
        return self.locker.uploads

    @property
    def data(self) -> DataInView:
        """Stays equal for as long as the same data is in view."""
        return DataInView(self.set_name, self.uploads.inputs if self.set_name == UPLOADS else ())

    @property
    def whereabouts(self) -> Whereabouts:
        """Where the visitor is."""
        return Whereabouts(self.page, self.set_name, self.sample_name)

    def forget(self) -> None:
        """Stop the tab's background work, and let go of all that is large. Its settings stay, in case it comes back."""
        self.is_gone = True
        self.end_jobs()
        self.locals = {}
        self.receivers = {}
        self.channel.answers.clear()
        self.shown = None

    def forget_locals_of(self, name: str) -> None:
        """Let go of what was kept for one dataset."""
        self.locals = {key: value for key, value in self.locals.items() if not (key[1] and key[1].set_name == name)}

    def end_jobs(self) -> None:
        """Cancel all background work, and drop its results."""
        for job in list(self.jobs.values()):
            job.cancel()
        self.jobs = {}

    def read_link(self, link: Mapping[str, str]) -> None:
        """Go to the view that a link's parts describe. Each setting takes its own when a page first asks for it."""
        if "set" in link or "sample" in link:
            self.set_name = link.get("set") or first_set()
            self.sample_name = link.get("sample")
            self.has_chosen = "sample" in link
        self.unread |= {name: text for name, text in link.items() if "." in name}
        self.linked_data = self.data if link else None

    def enter(self, page: str) -> None:
        """Note which page is running. On another than the last, the messages and settings about that one go."""
        if self.page is None and self.linked_data:
            self.linked_page = page
        if self.page not in (None, page):
            self.messages.clear()
            self.settings = {name: kept for name, kept in self.settings.items() if kept[0].lasting}
        self.page = page
        self.is_gone = False

    def scroll_to(self, key: str | None) -> None:
        """Have the next page that is drawn scroll to the container of that key, or with None to its top."""
        self.scrolls += 1
        self.scrolls_to = key

    def pause(self) -> None:
        """Hold the visitor's background work until a page asks for it again."""
        for job in list(self.jobs.values()):
            job.wanted.clear()

    def note(self, part: Undoable) -> None:
        """Let the coming change of a part of the visitor's state be undone."""
        self.history.note(part, self.whereabouts)

    def end_step(self, gesture: str | None = None) -> None:
        """Make all that has changed since the last call one step to undo."""
        self.history.close(self.whereabouts, gesture)

    def offer(self, name: str, answer: Answer) -> dict[str, str]:
        """Let the visitor's browser call `answer`, which must not call Streamlit. Return the address to post to."""

        def as_visitor(message: Any) -> Any:
            with acting_for(self):
                return answer(message)

        return self.channel.offer(name, as_visitor)

    def receive(self, events: Iterable[PageEvent]) -> None:
        """Act on each event once, and in order.

        The browser sends all that it has no answer to yet, by the channel and with a rerun, and either may come first.
        """
        with self.lock:
            for event in events:
                if event["number"] <= self.received:
                    continue
                self.end_step()
                try:
                    if receiver := self.receivers.get(event["to"]):
                        receiver(event)
                finally:
                    self.received = event["number"]
                    self.end_step(event.get("gesture"))

    def query(self) -> str:
        """Return the query string that restores this view."""
        parts = {"set": self.set_name, "sample": self.sample_name}
        for stored, _ in list(self.settings.values()):
            parts |= stored.link_parts(stored.value)
        for (name, *fields), subject in list(self.subjects.items()):
            if isinstance(subject, DataInView) and subject != self.data:  # The link would apply them to this data.
                parts |= {f"{name}.{each}": None for each in fields}
        return _encoded(within_a_link(parts | self.unread))


def first_set() -> str:
    """Return the name of the dataset that a visitor without files of their own starts on."""
    return next(iter(SERVED), "photos")


def within_a_link(parts: Mapping[str, str | None]) -> dict[str, str]:
    """Return those of a link's parts that it has room for."""
    fitting = {name: text for name, text in parts.items() if text is not None}
    while len(_encoded(fitting)) > _LONGEST_LINK:
        del fitting[max(fitting, key=lambda name: len(name) + len(fitting[name]))]
    return fitting


def _encoded(parts: Mapping[str, str]) -> str:
    return urlencode(parts, safe="/,[]:", errors="replace")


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

    def _key(self) -> tuple[Local[T], DataInView | None]:
        return self, visit().data if self.per_set else None


def visit() -> Visit:
    """Return the present visitor's state. The first call reads the link that they came by."""
    return _acting.get() or session_visit(_arrival)


def _arrival() -> Visit:
    state = Visit(browser_secret())
    state.read_link(st.query_params.to_dict())
    return state


@contextmanager
def acting_for(state: Visit) -> Iterator[None]:
    """Make a visitor the present one, outside any run of a page."""
    before = _acting.set(state)
    try:
        yield
    finally:
        _acting.reset(before)
