"""A stage of a foreign pipeline as a step, with parameters made from its own arguments."""

from __future__ import annotations

import math
import re
from collections.abc import Mapping
from enum import Enum
from typing import Annotated, Any, ClassVar, Literal, Self

from pydantic import create_model, model_validator

from augscope.core.parameters import Choice, Flag, Interval, Kind, Number
from augscope.interop.pipelines.calls import ArgumentPath, Call
from augscope.steps import Step
from augscope.steps.base import Traits

_PLUMBING = {"allow_missing_keys", "lazy", "inplace", "track_meta", "allow_smaller", "cache_grid"}
"""Arguments that change how a transform works, and not what it gives."""

_CHANCES = ("p", "prob", "probability")
_CODES = re.compile(r"interpolation|border_mode|pad_mode|axis|axes")
_ANGLES = re.compile(r"^(rotate|shear|degrees|angle)(_limit| [xy])?$")
_IN_VIEW = 6


class Transform(Step):
    """Holds one stage's settings. It never runs alone: stages hand each other the library's own objects."""

    call: ClassVar[Call]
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
        chances = [getattr(self, name) for name, place in self.places.items() if place[-1] in _CHANCES]
        return any(chance != 1 for chance in chances or [getattr(self.call.original, "p", 1)])

    @model_validator(mode="after")
    def _accepted(self) -> Self:
        try:
            self.call.made(self.changes)
        except Exception as error:  # The constructor is foreign code.
            reason = re.sub(r"\[type=.*?\]|For further information visit \S+", "", str(error), flags=re.DOTALL)
            raise ValueError(f"{self.title} refuses that: {' '.join(reason.split())[:300]}") from None
        return self


def transform_of(call: Call) -> Transform:
    """Make a step's class for one transform, and return it with the user's own values."""
    fields: dict[str, Any] = {"p": (Literal[1], 1)}
    places, originals = {}, {}
    values = [(place, value) for place, value in call.values() if not _PLUMBING & set(place)]
    for at, (place, value) in enumerate(values):
        words = _words(call, place)
        name = re.sub(r"\W+", "_", "_".join(words)).strip("_")
        while name in places or (name != "p" and (hasattr(Step, name) or name in (*Step.model_fields, *_TAKEN))):
            name += "_"
        kind = _kind(" ".join(words), words[-1] if len(words) == 1 else _argument(place), value, at < _IN_VIEW)
        fields[name] = (Annotated[Any, kind], kind.check(value.name if isinstance(value, Enum) else value))
        places[name], originals[name] = place, value
    model = create_model(call.name, __base__=Transform, **fields)
    model.op = model.title = call.name
    model.call, model.places, model.originals = call, places, originals
    return model()


_TAKEN = ("op", "title", "call", "places", "originals", "changes")


def _argument(place: ArgumentPath) -> str:
    return next(part for part in reversed(place) if isinstance(part, str))


def _words(call: Call, place: ArgumentPath) -> list[str]:
    """Name a value by its argument, after the inner transforms that it belongs to, as in "Blur blur_limit"."""
    words: list[str] = []
    holder: Any = call
    for key in place:
        parts: Any = holder.arguments if isinstance(holder, Call) else holder
        holder = parts[key]
        words = [
            *(word for word in words if word != "transforms"),
            holder.name if isinstance(holder, Call) else str(key),
        ]
    return words


def _kind(label: str, argument: str, value: Any, main: bool) -> Kind:
    about: dict[str, Any] = {"label": label, "help": f"In your code: {getattr(value, 'name', value)}"}
    if isinstance(value, bool):
        return Flag(**about, main=False)
    if isinstance(value, Enum):
        return Choice(**about, main=False, options={name: name for name in type(value).__members__})
    numbers = value if isinstance(value, tuple) else (value,)
    if argument in _CHANCES and len(numbers) == 1 and 0 <= value <= 1:
        return Number(**about, low=0, high=1, drawn=False)
    integer, largest = all(isinstance(number, int) for number in numbers), max(map(abs, numbers))
    is_code = bool(_CODES.search(argument)) and integer
    reach = (
        255 if "fill" in argument and largest <= 255 else 4 if is_code and largest <= 4 else _reach(largest, integer)
    )
    if not largest and _ANGLES.search(label):
        reach = 45
    about |= {
        "usual": (-reach if min(numbers) < 0 or value == (0, 0) else 0, reach),
        "step": 1 if integer else 10 ** math.floor(math.log10(reach / 50)),
        "integer": integer,
        "main": main and not is_code and "fill" not in argument,
    }
    if len(numbers) == 2 and (numbers[0] > numbers[1] or (integer and re.search("size|shape|axes", argument))):
        return Interval(**about, rising=False)
    return Number(**about, drawn=len(numbers) == 2)


def _reach(largest: float, integer: bool) -> float:
    """A round end for a slider, which leaves room to double the value."""
    if not largest:
        return 10 if integer else 1
    unit = 10 ** math.floor(math.log10(2 * largest))
    return max(math.ceil(2 * largest / unit) * unit, 10 if integer else 0)
