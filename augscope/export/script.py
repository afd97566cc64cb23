"""What the code generators share: literals, calls, and putting a file together.

Each target has a file in ``parts/`` with the functions that its code may need. A generator writes only the calls, with
the recipe's values, and the functions that those reach are copied in. Lines fit in 88 columns, and what may be long is
written an item a line, so that the result is as a formatter would leave it.
"""

from __future__ import annotations

import ast
import math
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from functools import cache
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from augscope.core.sample import Kind
from augscope.recipe import Recipe
from augscope.steps import STEPS, Affine, ForegroundCrop, RecipeEntry, Step

_WIDTH = 88
AFFINE_ARGUMENTS = ("degrees", "scale", "translate_x", "translate_y", "shear_x", "shear_y")
JITTER_ARGUMENTS = ("hue", "saturation", "value", "contrast")
GAIN_ARGUMENTS = ("red", "green", "blue", "brightness")
NO_THRESHOLD = 'float("-inf")'
_KEEP_BOXES_TIGHT = ("flip", "resize", "rotate90")


class Code(NamedTuple):
    """Exported code.

    Attributes
    ----------
    text : str
        A whole file.
    notes : tuple of str
        What the target cannot express, then where it differs from augscope. They stand in `text` too.
    complete : bool
        Whether every step that is switched on is in the code.
    language : "python" or "yaml"
    """

    text: str
    notes: tuple[str, ...]
    complete: bool
    language: str = "python"


class Shown(NamedTuple):
    """The sample and the draw that the user is looking at."""

    name: str
    draw: int
    kind: Kind
    ignore_label: int | None

    def has_depth(self, recipe: Recipe) -> bool:
        """Tell whether the recipe cuts patches along three axes."""
        sizes = [step.size for step in recipe.active_steps if isinstance(step, ForegroundCrop)]
        return any(self.kind == "volume" if isinstance(size, int) else len(size) == 3 for size in sizes)


def literal(value: Any) -> str:
    """Write a value as Python. This is the only way by which a user's text gets into code."""
    if isinstance(value, str):
        text = ascii(value)
        return text if '"' in value or "'" in value else f'"{text[1:-1]}"'
    if isinstance(value, Mapping):
        return block("{", [f"{literal(key)}: {literal(item)}" for key, item in value.items()], "}")
    if isinstance(value, list | tuple):
        items, (opening, closing) = [literal(item) for item in value], "[]" if isinstance(value, list) else "()"
        short = 1 < len(items) <= 3 and all(isinstance(item, int | float) for item in value)
        return opening + ", ".join(items) + closing if short else block(opening, items, closing)
    return repr(value).replace("e+", "e")


def block(opening: str, items: Sequence[str], closing: str) -> str:
    """Write a bracketed list, an item a line."""
    return opening + "".join(f"\n{indent(item)}," for item in items) + "\n" * bool(items) + closing


def call(function: str, *arguments: str, **keywords: str) -> str:
    """Write a call, an argument a line."""
    return block(f"{function}(", [*arguments, *(f"{name}={value}" for name, value in keywords.items())], ")")


def indent(text: str) -> str:
    """Indent code by one level."""
    return textwrap.indent(text, "    ")


def constants(**values: Any) -> str:
    """Write an assignment a line."""
    return "\n".join(f"{name} = {literal(value)}" for name, value in values.items())


def ends(value: Any) -> tuple[Any, ...]:
    """Return the two ends that a parameter is drawn between, or its one value. Targets refuse an empty range."""
    if not isinstance(value, tuple):
        return (value,)
    low, high = value
    return (low,) if low == high or (isinstance(low, float) and np.float32(low) == np.float32(high)) else value


def span(value: Any, *, factor: float = 1, least: float = -math.inf) -> tuple[Any, Any]:
    """Return a parameter as the (low, high) that other libraries take: times `factor`, and no lower than `least`."""
    scaled = [max(round(end * factor, 12) + 0, least) for end in ends(value)]
    return min(scaled), max(scaled)


def given(step: RecipeEntry, *names: str) -> dict[str, str]:
    """Write some of a step's parameters, as they are."""
    return {name: literal(getattr(step, name)) for name in names}


def is_set(step: RecipeEntry, *names: str) -> bool:
    """Tell whether any of these parameters is not at its default."""
    return any(ends(getattr(step, name)) != ends(type(step).model_fields[name].default) for name in names)


def is_built_in(step: RecipeEntry) -> bool:
    """Tell whether a step is one of augscope's. A user's own may have the same name."""
    return type(step).__module__.startswith("augscope.") and type(step) is STEPS.get(step.op)


def jitter_ranges(script: Script, step: Any) -> dict[str, str]:
    """Write the arguments of torchvision's ColorJitter, which Albumentations shares."""
    script.differs(
        "ColorJitter takes its four changes in a random order, and saturates by mixing with grey, not in HSV."
    )
    if max(map(abs, ends(step.hue))) > 0.5:
        script.differs("ColorJitter turns the hue by at most a half, so the range is cut to that.")
    hue = tuple(min(max(end, -0.5), 0.5) for end in span(step.hue))
    ranges = {"brightness": step.value, "contrast": step.contrast, "saturation": step.saturation, "hue": hue}
    return {name: literal(span(value)) for name, value in ranges.items()}


def turns(step: RecipeEntry) -> bool:
    """Tell whether a step can leave a box other than upright."""
    return isinstance(step, Affine) and any(
        ends(value) != (0,) for value in (step.degrees, step.shear_x, step.shear_y, step.perspective)
    )


@dataclass
class Script:
    """One file in the making, for the target called `title`. `written` has the steps that it holds so far."""

    title: str
    shown: Shown | None = None
    written: list[RecipeEntry] = field(default_factory=list)
    omissions: list[str] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)

    def differs(self, note: str) -> None:
        """Note a way in which the target's result is not augscope's."""
        if note not in self.differences:
            self.differences.append(note)

    def note_mirrors(self) -> None:
        """Note that the code does not know which labels have sides."""
        if any(isinstance(step, Step) and step.traits.mirrors for step in self.written):
            self.differs(
                "A flip does not exchange left and right keypoints or classes, such as left_eye and right_eye. "
                "If your labels have sides, exchange them yourself or take the flip out."
            )

    def note_labels(self, recipe: Recipe) -> None:
        """Note where the written steps treat labels by simpler rules than augscope's, which know names and shapes."""
        self.note_mirrors()
        steps = [step for step in self.written if isinstance(step, Step)]
        cuts = any(step.traits.effect == "moves" and step.op not in _KEEP_BOXES_TIGHT for step in steps)
        if cuts and (recipe.box_from != "corners" or recipe.visible_by == "mask"):
            self.differs(
                "A box follows its own corners. Where an object has an outline, a bitmap or a rotated box, augscope "
                "fits the box to what is left of that shape, and measures the shape's visible share."
            )

    def note_elastic(self) -> None:
        """Note how the exported bends differ."""
        self.differs("An elastic bend is drawn as in augscope, but is not weakened where a small image would fold.")

    def fill(self, step: Any, grey: str = "114 * WHITE / 255") -> str:
        """Write a step's fill, which the targets' operators take as one number. `grey` stands for none."""
        if step.fill is None:
            return grey
        if len(ends(step.fill)) > 1:
            self.differs(f"The fill of {step.op} is not drawn, but lies in the middle of its range.")
        return literal(float(np.mean(step.fill)))

    def steps(self, recipe: Recipe, obstacle: Callable[[Any], str | None]) -> Iterator[tuple[int, Any, str]]:
        """Yield each active step's index, the step, and a heading. A step that meets an obstacle is noted, and None."""
        for index, step in enumerate(recipe.steps):
            if not step.enabled:
                continue
            if reason := obstacle(step):
                self.omissions.append(f"Step {index + 1} ({step.op}) is left out: {reason}.")
                yield index, None, _wrapped(self.omissions[-1], "# ", "# ", _WIDTH - 8)
            else:
                self.written.append(step)
                yield index, step, f"# Step {index + 1}: {step.op}"

    def code(
        self, parts: str, imports: Sequence[Sequence[str]], head: str, functions: Sequence[str], main: str
    ) -> Code:
        """Put the file together, with those of the `imports` and of the functions in `parts` that it uses."""
        tail = "\n\n\n".join([*functions, f'if __name__ == "__main__":\n{indent(main)}'])
        text = f"{self._docstring()}\n\n{self.definitions(parts, imports, head, tail)}\n\n\n{tail}\n"
        return Code(text, (*self.omissions, *self.differences), not self.omissions)

    def definitions(self, parts: str | None, imports: Sequence[Sequence[str]], head: str, code: str) -> str:
        """Write what must stand above `code`: the imports that it needs, `head`, and what it uses of `parts`."""
        functions = [] if parts is None else _reached(parts, code)
        used = _names("\n".join([head, *functions, code]))
        groups = ["\n".join(filter(None, (_trimmed(line, used) for line in group))) for group in imports]
        settings = "\n".join(filter(None, [head, *self._settings(used)]))
        return "\n\n\n".join(["\n\n".join(filter(None, [*groups, settings])), *functions])

    def commented(self, heading: str, text: str) -> Code:
        """Put the notes above a YAML file."""
        comment = "\n\n".join([heading, *self._sections(_WIDTH - 2)])
        lines = (f"# {line}".rstrip() for line in comment.split("\n"))
        return Code("\n".join([*lines, "", text]), (*self.omissions, *self.differences), not self.omissions, "yaml")

    def _settings(self, used: set[str]) -> Iterator[str]:
        """Write those facts about the data that the code needs."""
        if "IGNORE_LABEL" in used:
            label = None if self.shown is None else self.shown.ignore_label
            yield f"{constants(IGNORE_LABEL=label)}  # pads masks. Set it if yours have one, or 0 is used."
        if "WHITE" in used:
            yield "WHITE = 255  # 65535 for 16-bit images, and 1.0 for floats"

    def _docstring(self) -> str:
        sections = [f'"""An augscope recipe, as {self.title} code.', *self._sections(_WIDTH)]
        return "\n\n".join(sections) + "\n" * (len(sections) > 1) + '"""'

    def _sections(self, width: int) -> Iterator[str]:
        for heading, notes in (("INCOMPLETE:", self.omissions), ("Differences from augscope:", self.differences)):
            if notes:
                yield "\n".join([heading, *(_wrapped(note, "- ", "  ", width) for note in notes)])


def _wrapped(text: str, first: str, later: str, width: int) -> str:
    return textwrap.fill(text, width, initial_indent=first, subsequent_indent=later, break_on_hyphens=False)


def _names(code: str) -> set[str]:
    """Return the names that code looks up."""
    return {node.id for node in ast.walk(ast.parse(code)) if isinstance(node, ast.Name)}


def _trimmed(statement: str, used: set[str]) -> str:
    """Cut an import down to the names that are used; to nothing if none is."""
    start, _, listed = statement.rpartition("import ")
    names = [name for name in listed.split(", ") if name.split()[-1] in used]
    return f"{start}import {', '.join(names)}" if names else ""


def _reached(parts: str, code: str) -> list[str]:
    """Return the functions and classes of a parts file that `code` leads to. There, each stands above its users."""
    found: list[str] = []
    used = _names(code)
    for part, needed in reversed(_parts(parts)):
        if part.partition("(")[0].split()[-1] in used:
            found.insert(0, part)
            used |= needed
    return found


@cache
def _parts(name: str) -> list[tuple[str, set[str]]]:
    """Each function and class of a parts file, with the names that it looks up."""
    text = (files(__package__) / "parts" / f"{name}.py.in").read_text(encoding="utf-8")
    return [(part, _names(part)) for part in text.strip().split("\n\n\n")]
