"""What the code generators share: literals, calls, and putting a file together.

Each target has a file in ``parts/`` with the functions that its code may need. A generator writes only the calls, with
the recipe's values, and the functions that those reach are copied in. Lines fit in 88 columns, and what may be long is
written an item a line, so that the result is as a formatter would leave it.
"""

from __future__ import annotations

import ast
import textwrap
from collections.abc import Callable, Iterator, Mapping, Sequence
from dataclasses import dataclass, field
from importlib.resources import files
from typing import Any, NamedTuple

import numpy as np

from augscope.core.sample import Kind
from augscope.recipe import Recipe
from augscope.steps import Affine, ForegroundCrop, Step

_WIDTH = 88
AFFINE_ARGUMENTS = ("degrees", "scale", "translate_x", "translate_y", "shear_x", "shear_y")
COLOR_ARGUMENTS = ("hue", "saturation", "value", "contrast")
NO_THRESHOLD = 'float("-inf")'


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


def turns(step: Step) -> bool:
    """Tell whether a step can leave a box other than upright."""
    return isinstance(step, Affine) and any(
        ends(value) != (0,) for value in (step.degrees, step.shear_x, step.shear_y, step.perspective)
    )


@dataclass
class Script:
    """One file in the making, for the target called `title`."""

    title: str
    omissions: list[str] = field(default_factory=list)
    differences: list[str] = field(default_factory=list)

    def differs(self, note: str) -> None:
        """Note a way in which the target's result is not augscope's."""
        if note not in self.differences:
            self.differences.append(note)

    def fill(self, step: Any) -> str:
        """Write a step's fill, which the targets' operators take as one number."""
        if len(ends(step.fill)) > 1:
            self.differs(f"The fill of {step.op} is not drawn, but lies in the middle of its range.")
        return literal(float(np.mean(step.fill)))

    def steps(self, recipe: Recipe, obstacle: Callable[[Step], str | None]) -> Iterator[tuple[int, Step | None, str]]:
        """Yield each active step's index, the step, and a heading. A step that meets an obstacle is noted, and None."""
        for index, step in enumerate(recipe.steps):
            if not step.enabled:
                continue
            if reason := obstacle(step):
                self.omissions.append(f"Step {index + 1} ({step.op}) is left out: {reason}.")
                yield index, None, _wrapped(self.omissions[-1], "# ", "# ", _WIDTH - 8)
            else:
                yield index, step, f"# Step {index + 1}: {step.op}"

    def code(
        self, parts: str, imports: Sequence[Sequence[str]], head: str, functions: Sequence[str], main: str
    ) -> Code:
        """Put the file together, with those of the `imports` and of the functions in `parts` that it uses."""
        tail = [*functions, f'if __name__ == "__main__":\n{indent(main)}']
        body = "\n\n\n".join([*reached(parts, "\n".join(tail)), *tail])
        used = _names(f"{head}\n{body}")
        groups = ["\n".join(filter(None, (_trimmed(line, used) for line in group))) for group in imports]
        opening = [self._docstring(), *groups, head]
        text = "\n\n".join(filter(None, opening)) + f"\n\n\n{body}\n"
        return Code(text, (*self.omissions, *self.differences), not self.omissions)

    def commented(self, heading: str, text: str) -> Code:
        """Put the notes above a YAML file."""
        comment = "\n\n".join([heading, *self._sections(_WIDTH - 2)])
        lines = (f"# {line}".rstrip() for line in comment.split("\n"))
        return Code("\n".join([*lines, "", text]), (*self.omissions, *self.differences), not self.omissions, "yaml")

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


def reached(parts: str, code: str) -> list[str]:
    """Return the functions and classes of a parts file that `code` leads to. There, each stands above its users."""
    found: list[str] = []
    used = _names(code)
    text = (files(__package__) / "parts" / f"{parts}.py.in").read_text(encoding="utf-8")
    for part in reversed(text.strip().split("\n\n\n")):
        if part.partition("(")[0].split()[-1] in used:
            found.insert(0, part)
            used |= _names(part)
    return found
