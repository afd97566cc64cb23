"""A stage of a foreign pipeline as a step, with parameters made from its own arguments."""

from __future__ import annotations

import re
from collections.abc import Mapping
from enum import Enum
from functools import partial
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import ValidationError, create_model, model_validator

from augscope.interop.pipelines.calls import ArgumentPath, ConstructorCall
from augscope.interop.pipelines.controls import CHANCES, control_for
from augscope.steps import Step
from augscope.steps.base import Traits

_PLUMBING = {"allow_missing_keys", "lazy", "inplace", "track_meta", "allow_smaller", "cache_grid"}
"""Arguments that change how a transform works, and not what it gives."""

_TAKEN = ("op", "title", "call", "places", "originals", "changes")
_IN_VIEW = 6


class Transform(Step):
    """Holds one stage's settings. It never runs alone: stages hand each other the library's own objects."""

    call: ClassVar[ConstructorCall]
    places: ClassVar[Mapping[str, ArgumentPath]]
    originals: ClassVar[Mapping[str, Any]]

    @property
    def traits(self) -> Traits:
        return Traits(effect="unknown")

    @property
    def changes(self) -> dict[ArgumentPath, Any]:
        """The arguments that differ from the user's code."""
        values = {name: getattr(self, name) for name in self.places}
        return {
            self.places[name]: type(self.originals[name])[value] if isinstance(value, str) else value
            for name, value in values.items()
            if value != type(self).model_fields[name].default
        }

    @property
    def has_chance(self) -> bool:
        """Whether it has a probability below 1, so that it does nothing in some draws."""
        chances = [getattr(self, name) for name, place in self.places.items() if place[-1] in CHANCES]
        return any(chance != 1 for chance in chances or [getattr(self.call.original, "p", 1)])

    @model_validator(mode="after")
    def _accepted(self) -> Self:
        try:
            self.call.made(self.changes)
        except Exception as error:  # The constructor is foreign code.
            raise ValueError(f"{self.title} refuses that: {_reason(error)}") from None
        return self


def _reason(error: BaseException) -> str:
    """Word a constructor's refusal. That of Albumentations wraps an error of pydantic, which has the plain words."""
    cause = error.__cause__ or error.__context__
    if not isinstance(error, ValidationError) and isinstance(cause, ValidationError):
        error = cause
    if not isinstance(error, ValidationError):
        return " ".join(str(error).split())[:300]
    first = error.errors()[0]
    return ": ".join([*map(str, first["loc"][:1]), str(first.get("ctx", {}).get("error", first["msg"]))])


def _accepts(call: ConstructorCall, place: ArgumentPath, value: Any) -> bool:
    try:
        call.made({place: value})
    except Exception:  # The constructor is foreign code, and any refusal means the same.
        return False
    return True


def transform_of(call: ConstructorCall) -> Transform:
    """Make a step's class for one transform, and return it with the user's own values."""
    fields: dict[str, Any] = {"p": (Literal[1], 1)}
    places, originals = {}, {}
    values = [(place, value) for place, value in call.values() if not _PLUMBING & set(place)]
    for at, (place, value) in enumerate(values):
        words = _words(call, place)
        name = re.sub(r"\W+", "_", "_".join(words)).strip("_")
        while name in places or (name != "p" and (hasattr(Step, name) or name in (*Step.model_fields, *_TAKEN))):
            name += "_"
        kind = control_for(" ".join(words), _argument(place), value, partial(_accepts, call, place), at < _IN_VIEW)
        fields[name] = (Annotated[Any, kind], kind.check(value.name if isinstance(value, Enum) else value))
        places[name], originals[name] = place, value
    model = create_model(call.name, __base__=Transform, **fields)
    model.op = model.title = call.name
    model.call, model.places, model.originals = call, places, originals
    return model()


def _argument(place: ArgumentPath) -> str:
    return next(part for part in reversed(place) if isinstance(part, str))


def _words(call: ConstructorCall, place: ArgumentPath) -> list[str]:
    """Name a value by its argument, after the inner transforms that it belongs to, as in "Blur blur_limit"."""
    words: list[str] = []
    holder: Any = call
    for key in place:
        parts: Any = holder.arguments if isinstance(holder, ConstructorCall) else holder
        holder = parts[key]
        words = [
            *(word for word in words if word != "transforms"),
            holder.name if isinstance(holder, ConstructorCall) else str(key),
        ]
    return words
