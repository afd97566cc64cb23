"""What the commands that run a recipe share."""

from __future__ import annotations

from collections.abc import Sequence
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from augscope.cli import options
from augscope.core import limits
from augscope.core.errors import DataError, Failure

if TYPE_CHECKING:
    from augscope.formats import FileDataset
    from augscope.recipe import Augmenter

_MOST_FAILURES = 20


class DeviceChoice(StrEnum):
    """Where the operators run."""

    auto = "auto"
    cpu = "cpu"
    gpu = "gpu"


RecipeArgument = Annotated[
    Path,
    typer.Argument(
        metavar="RECIPE",
        help="A recipe file, an Ultralytics settings file, or your own pipeline as FILE.py:NAME.",
        show_default=False,
    ),
]
DrawsOption = Annotated[int, typer.Option("--draws", min=1, max=limits.MAX_DRAWS, help="Draws per sample.")]
MeasuredDrawsOption = Annotated[
    int | None,
    typer.Option(
        "--draws", min=1, max=limits.MAX_DRAWS, help="Draws per sample.", show_default="100, of which a model sees 4"
    ),
]
ModelOption = Annotated[
    str | None,
    typer.Option(
        "--model", metavar="MODEL", help="Score this model on the augmented images: an ONNX file, or FILE.py:NAME."
    ),
]
DeviceOption = Annotated[
    DeviceChoice, typer.Option("--device", help="Where the operators run. The result is the same on either.")
]
WorkersOption = Annotated[
    int | None, typer.Option("--workers", min=1, help="Local workers.", show_default="one a core")
]
SchedulerOption = Annotated[
    str | None,
    typer.Option(
        "--scheduler", metavar="ADDRESS", help="Run on this Dask cluster, whose workers see the same files and paths."
    ),
]


def read_recipe(path: Path) -> Augmenter:
    """Read or load whatever RECIPE names."""
    from augscope.interop.pipelines import as_recipe

    return as_recipe(path)


def check_suits(recipe: Augmenter, dataset: FileDataset) -> None:
    """Refuse a dataset that gives a recipe nothing to act on."""
    if recipe.suppressions and not recipe.augmentations and not dataset.has_detections:
        reasons = [failure.message for failure in dataset.unread[:3]] or ["Name their file with --detections."]
        raise DataError(" ".join(["The recipe suppresses detections, and this dataset has none.", *reasons]))


def for_labels(recipe: Augmenter, dataset: FileDataset) -> Augmenter:
    """Read Ultralytics' settings as it does on this dataset: if every YOLO row is a polygon, boxes follow those."""
    from augscope.formats.labels import yolo
    from augscope.recipe.ultralytics.keys import keys_of
    from augscope.recipe.ultralytics.translation import OUTLINE_RULES

    keys = keys_of(recipe)
    if keys is None or keys.task != "detect":
        return recipe
    is_yolo = {origin.format for origin in dataset.origins} == {yolo.NAME}
    shapes = dataset.rows().extras.shapes
    if is_yolo and len(shapes) and all(shape is not None for shape in shapes):
        return recipe.but(**OUTLINE_RULES)
    return recipe


def report_failures(failures: Sequence[Failure]) -> None:
    """Name what was left out, and exit with 1 if anything was."""
    name_failures(failures)
    if failures:
        raise typer.Exit(1)


def name_failures(failures: Sequence[Failure]) -> None:
    """Name what was left out, on standard error."""
    lines = list(dict.fromkeys(text if name in text else f"{name}: {text}" for name, text in failures))
    options.say((f"Left out: {line}" for line in lines[:_MOST_FAILURES]), err=True)
    if len(lines) > _MOST_FAILURES:
        options.say([f"and {len(lines) - _MOST_FAILURES:,} more"], err=True)
