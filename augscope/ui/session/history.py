"""Undo and redo."""

from __future__ import annotations

import time
from collections import deque
from dataclasses import dataclass, field
from typing import Any, Protocol

_MOST_STEPS = 200
_ONE_MOVE = 0.7
"""Seconds within which further changes of one control belong to the same drag."""


class Undoable(Protocol):
    """A part of a visitor's state, whose values never change in place."""

    @property
    def value(self) -> Any:
        """The present value."""

    def restore(self, value: Any) -> None:
        """Put a value in place without making that a step to undo."""

    def describe(self, before: Any, after: Any) -> str:
        """Say in a few words what differs between two values."""


@dataclass(eq=False)
class UndoStep:
    """One step to undo: what each part was before it, what it changed, and the dataset and sample that were in view."""

    before: dict[Undoable, Any] = field(default_factory=dict)
    words: str = ""
    place: tuple[str | None, str | None] = (None, None)
    moved_at: float | None = None


class History:
    """What a visitor has done, and what they have undone."""

    def __init__(self) -> None:
        self.done: deque[UndoStep] = deque(maxlen=_MOST_STEPS)
        self.undone: deque[UndoStep] = deque()
        self._open = UndoStep()

    def note(self, part: Undoable, place: tuple[str | None, str | None]) -> None:
        """Remember a part's value, which is about to change."""
        self._open.before.setdefault(part, part.value)
        self._open.place = place

    def close(self, *, moving: bool = False) -> None:
        """Make the noted changes one step. While a control is `moving`, they join those that it has just made."""
        action, self._open = self._open, UndoStep()
        action.before = {part: value for part, value in action.before.items() if value != part.value}
        if not action.before:
            return
        action.words = ", ".join(dict.fromkeys(part.describe(old, part.value) for part, old in action.before.items()))
        now, last = time.monotonic(), self.done[-1] if self.done and not self.undone else UndoStep()
        same = moving and (last.words, last.before.keys()) == (action.words, action.before.keys())
        if not (same and last.moved_at is not None and now - last.moved_at < _ONE_MOVE):
            self.done.append(action)
        self.done[-1].moved_at = now if moving else None
        self.undone.clear()

    def step(self, *, back: bool) -> UndoStep | None:
        """Undo the last step, or with `back` off redo one. Return it, or None if there is none."""
        self.close()
        source, target = (self.done, self.undone) if back else (self.undone, self.done)
        if not source:
            return None
        action = source[-1]
        reverse = UndoStep({part: part.value for part in action.before}, action.words, action.place)
        for part, value in action.before.items():  # Reading files again may fail, and the step must then remain.
            part.restore(value)
        target.append(reverse)
        return source.pop()

    def drop(self, *parts: Undoable) -> None:
        """Forget every step that changed one of these parts."""
        self.close()
        for actions in (self.done, self.undone):
            for action in [action for action in actions if action.before.keys() & set(parts)]:
                actions.remove(action)
