"""What a sweep can vary, and the values that it tries unless told."""

from __future__ import annotations

import json
import re
from collections import defaultdict
from collections.abc import Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from augscope.core.errors import RecipeError
from augscope.core.parameters import Bounded, Choice, Flag, Interval, Kind, Number, Size, parameters
from augscope.core.settings import Settings, unknown
from augscope.recipe import Augmenter
from augscope.recipe.ultralytics.keys import added_steps, keys_of, variable_keys, with_keys

DEFAULT_POINTS = 10

_ENDS = ("low", "high")
_SIDES = ("height", "width")


@dataclass(frozen=True)
class Axis:
    """One parameter to vary.

    Attributes
    ----------
    step : int or None
        Its step's index in the recipe; None for the recipe's own fields, such as ``min_visible``, and for the keys of
        Ultralytics' settings, such as ``scale``.
    field : str
        Its name. One end of a pair is "area_range.low" or ".high", and one side of a size "size.height" or ".width".
    values : sequence
        What to try. With none, `filled` chooses from the parameter's usual range.
    """

    step: int | None
    field: str
    values: Sequence[Any] = ()

    @classmethod
    def parse(cls, text: str, recipe: Augmenter) -> Axis:
        """Read ``STEP.FIELD=A,B,C``. STEP is an op or a number from 1, and own fields and keys have none."""
        name, equals, listed = (part.strip() for part in text.partition("="))
        step, _, field = name.partition(".")
        values = [_value(word.strip()) for word in re.findall(r"(?:\[[^\]]*\]|[^,])+", listed)]
        if equals and not values:
            raise RecipeError(f"{name} has no values after its =")
        keys = keys_of(recipe)
        if step in parameters(type(recipe)) or (keys is not None and step in parameters(type(keys)) and not field):
            return cls(None, name, values).filled(recipe)
        found = [at for at, each in enumerate(recipe.steps) if step in (each.op, str(at + 1))]
        if not found or not field:
            steps = ", ".join(f"{at} ({each.op})" for at, each in enumerate(recipe.steps, 1)) or "none"
            others = "" if keys is None else f". Its keys are: {', '.join(variable_keys(keys))}"
            raise RecipeError(f"{name} is no STEP.FIELD of this recipe, whose steps are: {steps}{others}")
        if len(found) > 1:
            raise RecipeError(f"several steps are {step}: write {' or '.join(f'{at + 1}.{field}' for at in found)}")
        if not recipe.steps[found[0]].enabled and field != "enabled":
            raise RecipeError(f"step {found[0] + 1} ({recipe.steps[found[0]].op}) is off, so {field} changes nothing")
        return cls(found[0], field, values).filled(recipe)

    @property
    def name(self) -> str:
        """Its ``STEP.FIELD``, with steps counted from 1."""
        return self.field if self.step is None else f"{self.step + 1}.{self.field}"

    def title(self, recipe: Augmenter) -> str:
        """Return its name as ``--vary`` takes it, with the step's op where no other step has that."""
        if self.step is None:
            return self.field
        op = recipe.steps[self.step].op
        return f"{op}.{self.field}" if sum(step.op == op for step in recipe.steps) == 1 else self.name

    def setting_text(self, recipe: Augmenter, value: Any) -> str:
        """Write a setting, as "scale: 0.3"."""
        return f"{self.title(recipe)}: {value_text(value)}"

    def is_key(self, recipe: Augmenter) -> bool:
        """Tell whether it is a key of the recipe's Ultralytics settings."""
        return self.step is None and self._owner(recipe) is not recipe

    def default(self, recipe: Augmenter) -> Any:
        """Return the value that the whole parameter has unless it is given; None if it has none."""
        declared = type(self._owner(recipe)).model_fields[self.field.partition(".")[0]]
        return None if declared.is_required() else declared.get_default()

    def kind(self, recipe: Augmenter) -> Kind:
        """Return the parameter's declaration."""
        name, _, part = self.field.partition(".")
        kinds = parameters(type(self._owner(recipe)))
        if name not in kinds or (part and part not in _parts(kinds[name])):
            known = [*kinds, *(f"{name}.{part}" for name, kind in kinds.items() for part in _parts(kind))]
            raise RecipeError(unknown("field", self.field, known))
        return kinds[name]

    def caption(self, recipe: Augmenter) -> str:
        """Return what to write along the axis, such as "Area, low end"."""
        part = self.field.partition(".")[2]
        caption = self.kind(recipe).label
        if part:
            caption += f", {part} end" if part in _ENDS else f", {part}"
        if self.step is None or len(recipe.steps) == 1:
            return caption
        return f"{self.step + 1}. {recipe.steps[self.step].title}: {caption}"

    def value(self, recipe: Augmenter) -> Any:
        """Return the value that a recipe has now."""
        name, _, part = self.field.partition(".")
        kind = self.kind(recipe)
        value = getattr(self._owner(recipe), name)
        if part:
            return _spelt_out(value)[_place(part)]
        square = isinstance(kind, Size) and isinstance(value, tuple) and len(set(value)) == 1
        return value[0] if square else value

    def filled(self, recipe: Augmenter, points: int = DEFAULT_POINTS) -> Axis:
        """Return the axis with values: its own, or else up to `points` round ones across the usual range."""
        kind = self.kind(recipe)
        name, _, part = self.field.partition(".")
        if self.is_key(recipe) and (keys := keys_of(recipe)) and name not in variable_keys(keys):
            raise RecipeError(
                f"{name} cannot be varied in these settings, whose keys are: {', '.join(variable_keys(keys))}"
            )
        if len(self.values):
            return Axis(self.step, self.field, tuple(map(_plain, self.values)))
        if isinstance(kind, Flag | Choice):
            return Axis(self.step, self.field, (False, True) if isinstance(kind, Flag) else tuple(kind.options))
        if not isinstance(kind, Bounded) or (isinstance(kind, Interval) and not part):
            raise RecipeError(f"{self.field} has no usual values to try: give some, or name one of its ends")
        low, high = kind.span
        if part in _ENDS and isinstance(pair := getattr(self._owner(recipe), name), tuple):
            # Stop at the other end, unless that leaves nothing to vary.
            ends = (low, min(high, pair[1])) if part == "low" else (max(low, pair[0]), high)
            low, high = ends if ends[0] < ends[1] else (low, high)
        return Axis(self.step, self.field, round_values(kind, low, high, points))

    def applied(self, recipe: Augmenter, value: Any) -> Augmenter:
        """Return the recipe with one value in place. A RecipeError says why that is no valid setting."""
        return applied(recipe, [(self, value)])

    def _owner(self, recipe: Augmenter) -> Settings:
        if self.step is None:
            is_own = self.field.partition(".")[0] in parameters(type(recipe))
            return recipe if is_own else keys_of(recipe) or recipe
        if not 0 <= self.step < len(recipe.steps):
            raise RecipeError(f"step must be an index of the recipe's {len(recipe.steps)} steps, got {self.step}")
        return recipe.steps[self.step]


def applied(recipe: Augmenter, settings: Sequence[tuple[Axis, Any]]) -> Augmenter:
    """Put several values in place at once, so that only the outcome has to be valid."""
    changes: dict[int | None, dict[str, Any]] = defaultdict(dict)
    keys: dict[str, Any] = {}
    for axis, value in settings:
        axis.kind(recipe)
        name, _, part = axis.field.partition(".")
        own = keys if axis.is_key(recipe) else changes[axis.step]
        if part:
            pair = _spelt_out(own.get(name, getattr(axis._owner(recipe), name)))
            pair[_place(part)] = value
            value = [value if end is None else end for end in pair]
        own[name] = value
    keyed = with_keys(recipe, **keys) if keys else recipe  # type: ignore[arg-type]
    steps = list(keyed.steps)
    for index, fields in changes.items():
        if index is not None:
            place = _place_after_keys(recipe, keyed, index)
            steps[place] = steps[place].but(**fields)
    return keyed.but(**{"steps": steps, **changes[None]})


def _place_after_keys(recipe: Augmenter, keyed: Augmenter, index: int) -> int:
    """Find a step again, since a key such as ``mosaic: 0`` adds or removes others. They are counted from the end."""
    op = recipe.steps[index].op
    later = sum(step.op == op for step in recipe.steps[index:])
    places = [at for at, step in enumerate(keyed.steps) if step.op == op]
    if len(places) < later:
        raise RecipeError(f"with these keys there is no step {op}")
    return places[-later]


def axes_of(recipe: Augmenter) -> list[Axis]:
    """List the parameters that have an effect and can be swept, each with its usual values.

    Of a recipe from Ultralytics' settings, those are its keys, and the parameters of any steps that were added.
    """
    keys = keys_of(recipe)
    found = [] if keys is None else [Axis(None, name) for name in variable_keys(keys)]
    for index in range(len(recipe.steps)) if keys is None else added_steps(recipe):  # type: ignore[arg-type]
        step = recipe.steps[index]
        for name, kind in parameters(type(step)).items() if step.enabled else ():
            if name == "enabled" or not isinstance(kind, Bounded | Flag | Choice) or not kind.applies(dict(step)):
                continue
            if not isinstance(kind, Interval):
                found.append(Axis(index, name))
            if isinstance(kind, Interval | Number) and isinstance(getattr(step, name), tuple):
                found += [Axis(index, f"{name}.{end}") for end in _ENDS]
    if keys is None and recipe.executed().augmentations:
        found += [Axis(None, name) for name in ("min_visible", "min_size", "box_from")]
    return [axis.filled(recipe) for axis in found]


def value_text(value: Any) -> str:
    """Write a value as ``--vary`` takes it."""
    return value if isinstance(value, str) else json.dumps(value)


def _value(word: str) -> Any:
    """A value as a recipe file has it, but that text needs no quotes."""
    try:
        return json.loads(re.sub(r"(?<!\d)\.(?=\d)", "0.", word))
    except ValueError:
        return word


def _parts(kind: Kind) -> tuple[str, ...]:
    if isinstance(kind, Size):
        return _SIDES
    return _ENDS if isinstance(kind, Interval) or (isinstance(kind, Number) and kind.drawn) else ()


def _place(part: str) -> int:
    return -2 if part in (_ENDS[0], _SIDES[0]) else -1


def _spelt_out(value: Any) -> list[Any]:
    return list(value) if isinstance(value, list | tuple) else [value, value]


def _plain(value: Any) -> Any:
    value = value.tolist() if isinstance(value, np.generic | np.ndarray) else value
    return tuple(value) if isinstance(value, list) else value


def round_values(kind: Bounded, low: float, high: float, points: int) -> tuple[float, ...]:
    """Return both ends and round values between them; about `points` in all."""
    if points < 2:
        raise RecipeError(f"points must be at least 2, got {points}")
    gap = (high - low) / (points - 1) or kind.step
    unit = max(10 ** np.floor(np.log10(1.05 * gap)) / 2, 1 if kind.integer else 0)
    values = np.linspace(low, high, points)
    values[1:-1] = (np.round(values[1:-1] / unit) * unit).clip(low, high)
    return tuple(dict.fromkeys(round(value) if kind.integer else float(f"{value:.9g}") for value in values.tolist()))
