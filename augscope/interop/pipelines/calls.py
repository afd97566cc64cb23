"""Recovering the constructor call that made a transform, so that it can be made again with other arguments."""

from __future__ import annotations

import inspect
import math
import warnings
from collections import deque
from collections.abc import Callable, Iterator, Mapping
from dataclasses import dataclass
from enum import Enum
from functools import partial
from numbers import Real
from typing import Any

import numpy as np

from augscope.interop.pipelines.adapter import LABELS, arguments_of, library_of
from augscope.interop.pipelines.albumentations import compose_options

ArgumentPath = tuple[str | int, ...]
"""Where a value stands in a call: an argument's name, then keys, indices and names within it."""

_ABSENT = object()
_RUNNING_STATE = {"R", "params", "seed", "processors", "check_each_transform", "_additional_targets", "_key2func"}
_RUNNING_STATE |= {"_available_keys", "invalid_args", "_do_transform", "main_compose", "is_check_args"}
_RUNNING_STATE |= {"_rng_initialized", "_rng_epoch", "_rng_process_id", "_rng_source_thread_id", "_rng_context"}
"""Attributes that a Compose or a draw sets, and no constructor."""


@dataclass(frozen=True, eq=False)
class ConstructorCall:
    """A transform, and the arguments that make it. They are None where it cannot be made again as it is.

    An argument that is a transform is a ConstructorCall in its turn.
    """

    original: Any
    maker: Callable[..., Any]
    arguments: Mapping[str, Any] | None

    @classmethod
    def of(cls, transform: Any) -> ConstructorCall:
        """Read the arguments from the transform's attributes, and check that they give the same transform again."""
        if inspect.isroutine(transform) or isinstance(transform, partial):
            return cls.of_function(transform)
        found = {name: _attribute(transform, name) for name in list(arguments_of(type(transform).__init__))[1:]}
        if library_of(transform) == "albumentations" and hasattr(transform, "is_check_shapes"):
            found |= {name: value for name, value in compose_options(transform).items() if name in found}
        arguments = {name: _described(value) for name, value in found.items() if value is not _ABSENT}
        if library_of(transform) == "albumentations" and isinstance(arguments.get("scale_limit"), tuple):
            # This one is kept as a factor, and given as that factor's distance from 1.
            shifted = arguments | {"scale_limit": tuple(round(end - 1, 12) for end in arguments["scale_limit"])}
            arguments = shifted if cls(transform, type(transform), None)._is_same(shifted) else arguments
        call = cls(transform, type(transform), arguments)
        return call if call._is_same(arguments) else cls(transform, type(transform), None)

    @classmethod
    def of_function(cls, function: Any) -> ConstructorCall:
        """Take a function's own defaults as its arguments."""
        try:
            arguments = arguments_of(function)
        except ValueError:
            arguments = {}
        defaults = {name: each.default for name, each in arguments.items() if each.default is not each.empty}
        own = {name: value for name, value in defaults.items() if name not in LABELS}
        return cls(function, partial(partial, function), own)

    @property
    def name(self) -> str:
        """The name of the class or function."""
        thing = getattr(self.original, "func", self.original) if isinstance(self.original, partial) else self.original
        return getattr(thing, "__name__", type(thing).__name__)

    def _is_same(self, arguments: Mapping[str, Any]) -> bool:
        try:
            with warnings.catch_warnings(action="ignore"):
                return bool(_state(self.maker(**_built(dict(arguments), {}))) == _state(self.original))
        except Exception:  # The constructor is foreign code, and any refusal means the same.
            return False

    def needed(self, changes: Mapping[ArgumentPath, Any]) -> dict[str, Any]:
        """Return the arguments that a person would write: those that are changed, or differ from their defaults."""
        kept, changed = dict(self.arguments or {}), {place[0] for place in changes}
        for name in [name for name in kept if name not in changed]:
            rest = {other: value for other, value in kept.items() if other != name}
            if not isinstance(self.maker, type) or self._is_same(rest):
                kept = rest
        return kept

    def values(self) -> Iterator[tuple[ArgumentPath, Any]]:
        """Yield each value that a control could set: numbers, pairs of them, flags and members of enumerations."""
        return _leaves(self, ())

    def made(self, changes: Mapping[ArgumentPath, Any]) -> Any:
        """Return the transform with some values replaced; with no change, the user's own object."""
        if not changes:
            return self.original
        with warnings.catch_warnings(action="ignore"):
            return self.maker(**_built(dict(self.arguments or {}), changes))


def within(changes: Mapping[ArgumentPath, Any], key: str | int) -> dict[ArgumentPath, Any]:
    """Return the changes that concern one part of a value, by their places within that part."""
    return {place[1:]: value for place, value in changes.items() if place[:1] == (key,)}


def _attribute(transform: Any, name: str) -> Any:
    """Find an argument where a transform keeps it, or else in the nearest transform that it hands its work to."""
    queue = deque([transform])
    while queue:
        holder = queue.popleft()
        value = getattr(holder, name, _ABSENT)
        if value is not _ABSENT and not (inspect.ismethod(value) and value.__self__ is holder):
            return value
        queue.extend(inner for inner in vars(holder).values() if library_of(inner) == "monai" and inner is not holder)
    return _ABSENT


def _described(value: Any) -> Any:
    if library_of(value):
        return ConstructorCall.of(value)
    if type(value) in (list, tuple):
        return type(value)(map(_described, value))
    return value.item() if isinstance(value, np.generic) else value


def _built(value: Any, changes: Mapping[ArgumentPath, Any]) -> Any:
    if () in changes:
        return changes[()]
    if isinstance(value, ConstructorCall):
        return value.made(changes)
    if type(value) is dict:
        return {key: _built(item, within(changes, key)) for key, item in value.items()}
    if type(value) in (list, tuple):
        return type(value)(_built(item, within(changes, at)) for at, item in enumerate(value))
    return value


def _is_number(value: Any) -> bool:
    return isinstance(value, Real) and not isinstance(value, bool | Enum) and abs(float(value)) < 1e12


def _leaves(value: Any, place: ArgumentPath) -> Iterator[tuple[ArgumentPath, Any]]:
    sequence = type(value) in (list, tuple)
    if isinstance(value, bool | Enum) or _is_number(value):
        yield place, value
    elif sequence and len(value) == 2 and all(map(_is_number, value)):
        yield place, tuple(value)
    elif isinstance(value, ConstructorCall):
        yield from _leaves(dict(value.arguments or {}), place)
    elif type(value) is dict or (sequence and (len(value) <= 4 or isinstance(value[0], ConstructorCall))):
        for key, item in enumerate(value) if sequence else value.items():
            if isinstance(key, str | int):
                yield from _leaves(item, (*place, key))


def _state(thing: Any, depth: int = 0) -> Any:
    """Reduce a transform to the plain values that it holds, for comparing."""
    if isinstance(thing, float):
        return "nan" if math.isnan(thing) else round(thing, 10)
    if isinstance(thing, str | int | Enum | None):
        return thing
    if hasattr(thing, "tolist") and not isinstance(thing, type):
        return _state(thing.tolist(), depth)
    if isinstance(thing, list | tuple):
        return [_state(item, depth) for item in thing]
    if isinstance(thing, dict):
        return {key: _state(item, depth) for key, item in thing.items() if key not in _RUNNING_STATE}
    if inspect.isroutine(thing) or isinstance(thing, type):
        return getattr(thing, "__qualname__", None)
    if callable(thing) and hasattr(thing, "__dict__") and depth < 8:
        return type(thing), _state(vars(thing), depth + 1)
    return str(thing) if "dtype" in type(thing).__name__.lower() else type(thing)
