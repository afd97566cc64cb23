"""The arguments and options of the commands that run a recipe."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from augscope import limits


class DeviceChoice(StrEnum):
    """Where the operators run."""

    auto = "auto"
    cpu = "cpu"
    gpu = "gpu"


RecipeArgument = Annotated[
    Path, typer.Argument(metavar="RECIPE", help="A recipe file, as the Recipe page saves it.", show_default=False)
]
DrawsOption = Annotated[int, typer.Option("--draws", min=1, max=limits.MAX_DRAWS, help="Draws per sample.")]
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
