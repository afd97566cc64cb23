"""A recipe as code for training: for augscope itself or for another library, or as Ultralytics' settings."""

from __future__ import annotations

from augscope.core.errors import AugscopeError
from augscope.core.sample import Kind
from augscope.core.settings import unknown
from augscope.export import albumentations, dali, python, tensorflow, torchvision, ultralytics
from augscope.export.entries import PipelineLines, pipeline_lines
from augscope.export.overlaps import export_overlaps_code
from augscope.export.script import Code, Shown
from augscope.recipe import Augmenter, Recipe

__all__ = ["TARGETS", "Code", "PipelineLines", "export_code", "export_overlaps_code", "pipeline_lines", "targets_for"]

_WRITERS = {
    "python": python,
    "albumentations": albumentations,
    "dali": dali,
    "tensorflow": tensorflow,
    "torchvision": torchvision,
    "ultralytics": ultralytics,
}

TARGETS: dict[str, str] = {name: writer.TITLE for name, writer in _WRITERS.items()}
"""Each target's caption, by its name."""


def export_code(
    recipe: Augmenter,
    target: str,
    *,
    sample_name: str | None = None,
    draw: int = 0,
    kind: Kind = "image",
    ignore_label: int | None = None,
) -> Code:
    """Write a recipe as a Python file that runs as it stands, or as a file of settings.

    Parameters
    ----------
    recipe : Recipe
    target : "python", "albumentations", "dali", "tensorflow", "torchvision" or "ultralytics"
    sample_name, draw : optional
        The draw that the file's example makes. augscope's and TensorFlow's code derive their seeds from these.
    kind, ignore_label : optional
        Those of the samples that the code is meant for.

    Returns
    -------
    Code
    """
    if not isinstance(recipe, Recipe):
        raise AugscopeError("A pipeline is code already. Only a recipe can be exported.")
    if target not in _WRITERS:
        raise AugscopeError(unknown("target", target, _WRITERS))
    shown = Shown("example.jpg" if sample_name is None else sample_name, int(draw), kind, ignore_label)
    return _WRITERS[target].write(recipe, shown)


def targets_for(recipe: Augmenter) -> list[str]:
    """Return the targets that can express at least one of the recipe's steps. "python" always can."""
    return [
        name
        for name, writer in _WRITERS.items()
        if writer is python or any(writer.obstacle(step) is None for step in recipe.active_steps)
    ]
