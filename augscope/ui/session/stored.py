"""Settings that each visitor has their own value of, and that links hold.

A link has ``NAME.FIELD`` with a JSON value for each field of a `Stored` setting that differs from its initial value.
Links are kept by users, so neither the names nor the initial values may change.
"""

from __future__ import annotations

import json
from collections.abc import Callable, Collection, Hashable, Mapping, Sequence
from dataclasses import dataclass, field, replace
from functools import cache
from typing import Any, Generic, TypeVar, cast

from augscope.core.errors import RecipeError
from augscope.core.parameters import Number, parameters
from augscope.core.settings import Settings
from augscope.ui.session.visit import Visit, visit, within_a_link

S = TypeVar("S", bound=Settings)

_KEPT_NAMES: set[str] = set()


@dataclass(frozen=True, kw_only=True)
class Position(Number):
    """A place in a sequence, with buttons to step and to play at `pace` places a second."""

    low: float = 0
    high: float = 1e9
    step: float = 1
    integer: bool = True
    drawn: bool = False
    pace: float = 1.5
    loops: bool = False


@dataclass(frozen=True)
class Section:
    """Controls for some settings.

    Attributes
    ----------
    name : str
        Tells the sections of one panel apart.
    save : callable
        Takes the changed fields as keywords. It may raise a RecipeError, which is shown in the panel.
    fields : sequence of str, or None
        The parameters to show, in order; by default, all.
    tweaks : mapping
        For a field, attributes of its kind to replace, such as ``{"tile": {"usual": (4, 2000)}}``.
    locked : collection of str
        The fields that are shown, and cannot be changed.
    """

    name: str
    settings: Settings
    save: Callable[..., None]
    fields: Sequence[str] | None = None
    tweaks: Mapping[str, Mapping[str, Any]] = field(default_factory=dict)
    locked: Collection[str] = ()


@dataclass(frozen=True, eq=False)
class Stored(Generic[S]):
    """Settings that each visitor has their own value of, under a name that is part of links.

    Attributes
    ----------
    undoable : bool
        Is off for settings that only say where the visitor is looking.
    lasting : bool
        If off, they go back to their initial value when the visitor opens another page.
    of_data : tuple of str
        The fields that name something in the dataset, such as a class. They go back to their initial value when other
        data is in view.
    kept_for : str or None
        The title of the page that shows them, for settings that the browser's locker keeps for its other tabs.
    """

    name: str
    initial: S
    undoable: bool = True
    lasting: bool = True
    of_data: tuple[str, ...] = ()
    kept_for: str | None = None

    def __post_init__(self) -> None:
        if self.kept_for:
            _KEPT_NAMES.add(self.name)

    @property
    def value(self) -> S:
        """The present visitor's value."""
        state = visit()
        if self.name not in state.settings:
            state.settings[self.name] = self, self._from_locker(state) or self._from_link(state)
            if self.of_data:
                state.subjects[self.name, *self.of_data] = state.linked_data or state.data
        if self.of_data and state.subjects[self.name, *self.of_data] != state.data:
            state.subjects[self.name, *self.of_data] = state.data
            usual = {name: getattr(self.initial, name) for name in self.of_data}
            state.settings[self.name] = self, state.settings[self.name][1].but(**usual)
        return state.settings[self.name][1]

    @property
    def is_tied(self) -> bool:
        """Whether any of the visitor's values was chosen for particular data."""
        return any(key[0] == self.name for key in visit().subjects)

    def tie(self, subject: Hashable, **usual: Any) -> None:
        """Give some fields their `usual` values whenever `subject` is another than last time. A link's values stay."""
        subjects, key = visit().subjects, (self.name, *usual)
        if key not in subjects:
            linked = [name for name in usual if getattr(self.value, name) != getattr(self.initial, name)]
            usual = {name: value for name, value in usual.items() if name not in linked}
        elif subjects[key] == subject:
            return
        subjects[key] = subject
        self.restore(self.value.but(**usual))

    def set(self, value: S) -> None:
        """Replace the whole value."""
        if self.undoable:
            visit().note(self)
        self.restore(value)

    def restore(self, value: S) -> None:
        """Replace the whole value with one that the visitor did not choose, so that there is nothing to undo."""
        _ = self.value  # takes this setting's parts out of the link
        state = visit()
        state.settings[self.name] = self, value
        if self.kept_for:
            state.locker.kept[self.name] = value

    def update(self, **changes: Any) -> None:
        """Change some fields, or raise a RecipeError and change none."""
        self.set(self.value.adjusted(**changes))

    def describe(self, before: S, after: S) -> str:
        """Name the controls in which two values differ."""
        return ", ".join(_changed_labels(before, after))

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

    def _from_locker(self, state: Visit) -> S | None:
        """Return the browser's latest value, unless the link means another. It has what a link leaves out."""
        kept = cast("S | None", state.locker.kept.get(self.name))
        if kept is None:
            return None
        linked = {part: text for part, text in state.unread.items() if part.rpartition(".")[0] == self.name}
        is_meant = linked or state.linked_page == self.kept_for
        if is_meant and linked != within_a_link(self.link_parts(kept)):
            return None
        for part in linked:
            del state.unread[part]
        return kept

    def _from_link(self, state: Visit) -> S:
        value = self.initial
        for part in [part for part in state.unread if part.rpartition(".")[0] == self.name]:
            try:
                value = value.adjusted(**{part.rpartition(".")[2]: _parsed(state.unread.pop(part))})
            except RecipeError as error:
                state.notices.append(f"Part of this link is malformed, so the default is used for {self.name}: {error}")
        return value


def forget_kept_settings() -> None:
    """Start afresh with the settings that lockers keep. Undo brings them back."""
    state = visit()
    for name, (stored, _) in list(state.settings.items()):
        if isinstance(stored, Stored) and stored.kept_for:
            state.note(stored)
            del state.settings[name]
    state.unread = {part: text for part, text in state.unread.items() if part.rpartition(".")[0] not in _KEPT_NAMES}


@cache
def of_page(stored: Stored[S], title: str) -> Stored[S]:
    """Return one page's own copy of some settings. Links call it ``NAME.PAGE``."""
    return replace(stored, name=f"{stored.name}.{title.lower().replace(' ', '_')}")


def _changed_labels(before: Settings, after: Settings) -> list[str]:
    labels = []
    for name, kind in parameters(type(before)).items():
        old, new = getattr(before, name), getattr(after, name)
        if one := _one_changed(old, new):
            labels += _changed_labels(*one)
        elif old != new:
            labels.append(kind.label)
    return labels


def _one_changed(old: Any, new: Any) -> tuple[Settings, Settings] | None:
    """The one step of a recipe whose settings differ, if that is all that does."""
    if not (isinstance(old, tuple) and isinstance(new, tuple) and list(map(type, old)) == list(map(type, new))):
        return None
    pairs = [pair for pair in zip(old, new, strict=True) if pair[0] != pair[1]]
    return pairs[0] if len(pairs) == 1 and isinstance(pairs[0][0], Settings) else None


def _parsed(text: str) -> Any:
    """Read a link's value as JSON. A bare word, as a person would type one, is that word."""
    try:
        return json.loads(text)
    except (ValueError, RecursionError):
        return text
