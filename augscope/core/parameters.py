"""The kinds of parameter that a step can declare.

A step annotates each field with a kind, which holds its range and its help. Validation, sliders, links, recipe files,
their JSON Schema and sweeps all read that one declaration.
"""

from __future__ import annotations

import math
import reprlib
from collections.abc import Mapping
from dataclasses import dataclass, replace
from functools import cache, lru_cache
from numbers import Real
from typing import Annotated, Any, Literal

import numpy as np
from pydantic import BaseModel, Field, GetJsonSchemaHandler, TypeAdapter
from pydantic_core import CoreSchema, core_schema

from augscope.core import limits

Drawn = float | tuple[float, float]
"""A number, or a pair between which it is drawn uniformly."""

DrawnWhole = int | tuple[int, int]
"""A whole number, or a pair between which it is drawn, both ends included."""


@dataclass(frozen=True, kw_only=True)
class Kind:
    """What every parameter declares.

    Attributes
    ----------
    label, help : str
        The control's caption and tooltip. Without a caption, the field's name stands in.
    unset : str or None
        What ``null`` stands for, such as "no limit". None where a value is required.
    needs : (name, values) or None
        The parameter has an effect only while that other one has one of those values.
    main : bool
        Whether its control is in view from the start.
    """

    label: str = ""
    help: str = ""
    unset: str | None = None
    needs: tuple[str, tuple[Any, ...]] | None = None
    main: bool = True

    @property
    def accepts(self) -> Any:
        """The type of its values in a file, with pydantic's constraints."""
        return Any

    def check(self, value: Any) -> Any:
        """Return the value in its stored form, or raise a ValueError whose message follows the field's name."""
        if value is None and self.unset is not None:
            return None
        return self._check(value.tolist() if isinstance(value, np.ndarray | np.generic) else value)

    def _check(self, value: Any) -> Any:
        raise NotImplementedError

    def applies(self, values: Mapping[str, Any]) -> bool:
        """Tell whether the parameter has an effect, given its step's other values."""
        return self.needs is None or values[self.needs[0]] in self.needs[1]

    def __get_pydantic_core_schema__(self, *_: Any) -> CoreSchema:
        return core_schema.no_info_plain_validator_function(self.check)

    def __get_pydantic_json_schema__(self, _: CoreSchema, handler: GetJsonSchemaHandler) -> dict[str, Any]:
        accepted = TypeAdapter(self.accepts if self.unset is None else self.accepts | None)
        description = self.help if self.unset is None else f"{self.help} null stands for: {self.unset}."
        return handler(accepted.core_schema) | {"title": self.label, "description": description}


def ranged(kind: type, low: float, high: float) -> Any:
    """Return the type of the ints or the floats from `low` to `high`."""
    return Annotated[kind, Field(ge=kind(low), le=kind(high))]


def listed(item: Any, **lengths: Any) -> Any:
    """Return the type of a list of such items, with pydantic's ``min_length`` and ``max_length``."""
    return Annotated[list[item], Field(**lengths)]


@lru_cache(maxsize=1024)
def _range_checker(low: float, high: float) -> TypeAdapter[float]:
    return TypeAdapter(ranged(float, low, high))


def mistake(expected: str, value: Any) -> ValueError:
    """Build the error of a value that is not what was expected."""
    return ValueError(f"must be {expected}, got {'null' if value is None else reprlib.repr(value)}")


@dataclass(frozen=True, kw_only=True)
class Bounded(Kind):
    """Made of numbers between `low` and `high`. A slider spans `usual`, where that is given, in steps of `step`."""

    low: float = -1e30
    high: float = 1e30
    usual: tuple[float, float] | None = None
    step: float = 0.01
    integer: bool = False

    @property
    def span(self) -> tuple[float, float]:
        """The ends of the slider."""
        return self.usual or (self.low, self.high)

    @property
    def single(self) -> Any:
        """The type of one of its numbers."""
        return ranged(int if self.integer else float, self.low, self.high)

    @property
    def accepts(self) -> Any:
        return listed(self.single, min_length=2, max_length=2)

    def one(self, value: Any) -> float:
        """Check a single number."""
        noun = "a whole number" if self.integer else "a number"
        if isinstance(value, bool) or not isinstance(value, Real):
            raise mistake(noun, value)
        number: Any = value
        if not _range_checker(self.low, self.high).validator.isinstance_python(number):
            ends = (f"{end:,.0f}" if self.integer else f"{end:g}" for end in (self.low, self.high))
            raise mistake("{} from {} to {}".format(noun, *ends), value)
        if self.integer and number != int(number):
            raise mistake(noun, value)
        return int(number) if self.integer else float(number)

    def pair(self, value: Any, *, rising: bool = True) -> tuple[float, float]:
        """Check two numbers."""
        if not isinstance(value, list | tuple) or len(value) != 2:
            raise mistake("a pair [low, high]", value)
        low, high = self.one(value[0]), self.one(value[1])
        if rising and low > high:
            raise mistake("a pair with the lower end first", value)
        return low, high


@dataclass(frozen=True, kw_only=True)
class Number(Bounded):
    """A number, or a pair to draw it from."""

    drawn: bool = True

    @property
    def accepts(self) -> Any:
        return self.single | super().accepts if self.drawn else self.single

    def _check(self, value: Any) -> Drawn:
        return self.pair(value) if self.drawn and isinstance(value, list | tuple) else self.one(value)


@dataclass(frozen=True, kw_only=True)
class Interval(Bounded):
    """Two numbers that the operator takes as they are."""

    rising: bool = True

    def _check(self, value: Any) -> tuple[float, float]:
        return self.pair(value, rising=self.rising)


@dataclass(frozen=True, kw_only=True)
class Size(Bounded):
    """Extents in pixels: one for every axis, ``[height, width]``, or with `depth` also ``[depth, height, width]``."""

    low: float = 1
    high: float = 65_500  # the longest side that a JPEG can have
    usual: tuple[float, float] | None = (16, 1024)
    step: float = 1
    integer: bool = True
    depth: bool = False

    @property
    def accepts(self) -> Any:
        return self.single | listed(self.single, min_length=2, max_length=2 + self.depth)

    def _check(self, value: Any) -> Any:
        if not isinstance(value, list | tuple):
            side = self._check([value, value])
            return side[0] if self.depth else side
        if len(value) != 2 and not (self.depth and len(value) == 3):
            raise mistake("[height, width]" + " or [depth, height, width]" * self.depth, value)
        extents = tuple(self.one(extent) for extent in value)
        if math.prod(extents) > limits.MAX_PIXELS:
            raise mistake(f"within the limit of {limits.MAX_PIXELS:,} pixels", value)
        return extents


@dataclass(frozen=True, kw_only=True)
class Flag(Kind):
    """On or off."""

    @property
    def accepts(self) -> Any:
        return bool

    def _check(self, value: Any) -> bool:
        if value not in (True, False):
            raise mistake("true or false", value)
        return bool(value)


@dataclass(frozen=True, kw_only=True, eq=False)
class Choice(Kind):
    """One of a few words; `options` maps each to its caption."""

    options: Mapping[str, str]

    @property
    def accepts(self) -> Any:
        return Literal[tuple(self.options)]

    def _check(self, value: Any) -> str:
        if not isinstance(value, str) or value not in self.options:
            raise mistake("one of " + ", ".join(self.options), value)
        return value


class NumbersByClass(dict[str, float]):
    """A number for each of some classes. It hashes, since the step that holds it is frozen."""

    def __hash__(self) -> int:  # type: ignore[override]
        return hash(frozenset(self.items()))


@dataclass(frozen=True, kw_only=True)
class ByClass(Kind):
    """A number for each of some classes, by the class's name or number."""

    @property
    def accepts(self) -> Any:
        return dict[str, float]

    def _check(self, value: Any) -> NumbersByClass:
        if not isinstance(value, Mapping) or not all(isinstance(key, str | int) for key in value):
            raise mistake('an object such as {"dog": 0.4}', value)
        return NumbersByClass({str(key): Bounded().one(number) for key, number in value.items()})


@dataclass(frozen=True, kw_only=True)
class Weights(Kind):
    """A list of numbers that are not negative, and not all 0."""

    @property
    def accepts(self) -> Any:
        return listed(ranged(float, 0, Bounded.high), min_length=1)

    def _check(self, value: Any) -> tuple[float, ...]:
        if not isinstance(value, list | tuple) or not any(value):
            raise mistake("a list of numbers, not all 0", value)
        return tuple(map(Bounded(low=0).one, value))


@cache
def parameters(model: type[BaseModel]) -> Mapping[str, Kind]:
    """Return a model's parameters by name, its own before those that it inherits."""
    found = {}
    for name, field in model.model_fields.items():
        for kind in field.metadata:
            if isinstance(kind, Kind):
                found[name] = kind if kind.label else replace(kind, label=name.replace("_", " ").capitalize())
    return dict(sorted(found.items(), key=lambda item: item[0] not in model.__annotations__))
