"""`augscope schema`: the JSON Schema of recipe files."""

from __future__ import annotations

import json

import typer


def schema() -> None:
    """Print the JSON Schema of recipe files, with which an editor completes and checks them."""
    from augscope.recipe import Recipe

    typer.echo(json.dumps(Recipe.json_schema()))
