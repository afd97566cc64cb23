"""The base of steps and recipes: frozen, checked when built, and with mistakes put in plain words."""

from __future__ import annotations

import difflib
import reprlib
from collections.abc import Iterable
from typing import Any, Self

from pydantic import BaseModel, ConfigDict, ValidationError

from augscope.core.errors import RecipeError


class Settings(BaseModel):
    """Fields declared with the kinds of `augscope.core.parameters`. A wrong one raises a RecipeError that names it."""

    model_config = ConfigDict(frozen=True, extra="forbid")

    def __init__(self, /, **values: Any) -> None:
        try:
            super().__init__(**values)
        except ValidationError as error:
            raise RecipeError("; ".join(map(self._describe, error.errors()[:3]))) from None

    @classmethod
    def _describe(cls, problem: Any) -> str:
        name = ".".join(map(str, problem["loc"]))
        if problem["type"] == "extra_forbidden":
            return unknown("field", name, cls.model_fields)
        if problem["type"] == "missing":
            return f"{name} is missing"
        cause = problem.get("ctx", {}).get("error", problem["msg"])
        return str(cause) if isinstance(cause, RecipeError) else f"{name} {cause}".strip()

    def but(self, **changes: Any) -> Self:
        """Return a copy with some fields replaced, checked as a new one is."""
        return type(self)(**{**dict(self), **changes})

    def adjusted(self, **changes: Any) -> Self:
        """Like `but`, for a person at the controls: a field that a change rules out gives way."""
        return self.but(**changes)

    def to_dict(self) -> dict[str, Any]:
        """Return the fields as plain JSON values."""
        return self.model_dump(mode="json")


def unknown(what: str, name: Any, known: Iterable[str]) -> str:
    """Say that a name is unknown, and what may have been meant."""
    known = list(known)
    close = difflib.get_close_matches(str(name)[:80], known, n=1)
    hint = f"did you mean {close[0]!r}?" if close else "expected one of " + ", ".join(known)
    return f"unknown {what} {reprlib.repr(name)} ({hint})"
