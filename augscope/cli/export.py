"""`augscope export`."""

from enum import StrEnum
from typing import Annotated

import typer

from augscope.cli.recipe_options import RecipeArgument, read_recipe


class Target(StrEnum):
    """The libraries that code is written for."""

    python = "python"
    albumentations = "albumentations"
    dali = "dali"
    tensorflow = "tensorflow"
    torchvision = "torchvision"
    ultralytics = "ultralytics"


def export(
    recipe: RecipeArgument,
    to: Annotated[Target, typer.Option("--to", help="The library that the code uses.")] = Target.python,
) -> None:
    """Print a recipe as code or settings. What the target lacks, or does differently, goes to standard error."""
    from augscope.export import export_code

    code = export_code(read_recipe(recipe), to.value)
    typer.echo(code.text, nl=False)
    if not code.complete:
        typer.echo("Warning: this code is incomplete. --to python expresses every step.", err=True)
    for note in code.notes:
        typer.echo(f"- {note}", err=True)
