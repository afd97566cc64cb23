"""Undo and redo."""

from __future__ import annotations

from collections import deque
from dataclasses import dataclass, field
from typing import Any, NamedTuple, Protocol

_MOST_STEPS = 200


class Undoable(Protocol):
    """A part of a visitor's state, whose values never change in place."""

    @property
    def value(self) -> Any:
        """The present value."""

    def restore(self, value: Any) -> None:
        """Put a value in place without making that a step to undo."""

    def describe(self, before: Any, after: Any) -> str:
        """Say in a few words what differs between two values."""


class Whereabouts(NamedTuple):
    """The page, the dataset and the sample that a visitor is looking at."""

    page: str | None
    set_name: str
    sample_name: str | None


@dataclass(eq=False)
class UndoStep:
    """One step to undo, or to redo.

    Attributes
    ----------
    before : dict
        The value that each part gets.
    leads_to, comes_from : Whereabouts
        Where the visitor was while the parts had those values, and where they were afterwards.
    gesture : str or None
        The movement of a control that made it.
    """

    leads_to: Whereabouts
    comes_from: Whereabouts
    before: dict[Undoable, Any] = field(default_factory=dict)
    words: str = ""
    gesture: str | None = None


class History:
    """What a visitor has done, and what they have undone."""

    def __init__(self) -> None:
        self.done: deque[UndoStep] = deque(maxlen=_MOST_STEPS)
        self.undone: deque[UndoStep] = deque()
        self._open: UndoStep | None = None

    def note(self, part: Undoable, here: Whereabouts) -> None:
        """Remember a part's value, which is about to change."""
        self._open = step = self._open or UndoStep(here, here)
        step.before.setdefault(part, part.value)

    def close(self, here: Whereabouts, gesture: str | None = None) -> None:
        """Make the noted changes one step. They join those of the same `gesture`, however long it has paused."""
        step = self._open
        self._open = None
        if step is None:
            return
        if gesture is not None and self.done and not self.undone and self.done[-1].gesture == gesture:
            step.before |= self.done.pop().before
        step.before = {part: value for part, value in step.before.items() if value != part.value}
        if not step.before:
            return
        step.words = ", ".join(dict.fromkeys(part.describe(old, part.value) for part, old in step.before.items()))
        step.comes_from = here
        step.gesture = gesture
        self.done.append(step)
        self.undone.clear()

    def next_step(self, *, back: bool) -> UndoStep | None:
        """Return what would be undone, or with `back` off redone."""
        steps = self.done if back else self.undone
        return steps[-1] if steps else None

    def take_step(self, *, back: bool) -> None:
        """Undo or redo that step."""
        source, target = (self.done, self.undone) if back else (self.undone, self.done)
        step = source[-1]
        reverse = UndoStep(step.comes_from, step.leads_to, {part: part.value for part in step.before}, step.words)
        for part, value in step.before.items():  # Reading files again may fail, and the step must then remain.
            part.restore(value)
        target.append(reverse)
        source.pop()

    def drop(self, *parts: Undoable) -> None:
        """Forget every step that changed one of these parts."""
        for steps in (self.done, self.undone):
            for step in [step for step in steps if step.before.keys() & set(parts)]:
                steps.remove(step)
        if self._open and self._open.before.keys() & set(parts):
            self._open = None
