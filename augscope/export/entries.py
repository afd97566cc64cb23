"""A recipe's steps as entries for a ``Compose`` that the user already has."""

from __future__ import annotations

import re
from typing import NamedTuple

from augscope.core.errors import AugscopeError
from augscope.core.sample import Kind
from augscope.core.settings import unknown
from augscope.export import albumentations, monai, torchvision
from augscope.export.script import Script, Shown
from augscope.recipe import Recipe

_LIBRARIES = {"albumentations": albumentations, "torchvision": torchvision, "monai": monai}


class PipelineLines(NamedTuple):
    """What to paste.

    Attributes
    ----------
    definitions : str
        The imports, constants and classes that the entries use, to stand above the ``Compose``.
    entries : list of str
        A line for each transform, with a comma at its end. A step that the library lacks is a comment that says so.
    notes : tuple of str
        What is left out, then where the library differs from augscope.
    """

    definitions: str
    entries: list[str]
    notes: tuple[str, ...]


def pipeline_lines(
    recipe: Recipe, library: str, *, kind: Kind = "image", ignore_label: int | None = None
) -> PipelineLines:
    """Write a recipe's augmentations for "albumentations", "torchvision" or "monai", and samples of that `kind`."""
    if library not in _LIBRARIES:
        raise AugscopeError(unknown("library", library, _LIBRARIES))
    writer = _LIBRARIES[library]
    script, entries = Script(writer.TITLE, Shown("", 0, kind, ignore_label)), []
    for _, step, _ in script.steps(recipe.but(steps=recipe.augmentations), writer.obstacle):
        if step is None:
            entries.append(f"# {script.omissions[-1]}")
        else:
            entries += [f"{_on_one_line(each)}," for each in writer.applied(script, step)]
    script.note_mirrors()
    parts = None if writer is monai else library
    definitions = script.definitions(parts, writer.IMPORTS, "", "\n".join(["[", *entries, "]"]))
    return PipelineLines(definitions, entries, (*script.omissions, *script.differences))


def _on_one_line(code: str) -> str:
    """Undo `script.block`, which writes an item a line."""
    return re.sub(r"\n *", "", re.sub(r",\n *(?=[^ ])", ", ", re.sub(r",\n *(?=[)\]}])", "", code)))
