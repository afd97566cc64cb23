"""`augscope suggest`: the steps that make the training images cover those of the field."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from augscope.cli import options, recipe_options
from augscope.cli.reports import ReportOption, save_report
from augscope.core.errors import AugscopeError
from augscope.core.text_tables import aligned

if TYPE_CHECKING:
    from augscope.advice import Suggestion

_LIKE = "Images from where the model must work: a folder, a zip, a clip, or a split of PATH. They need no labels."
_START = "The recipe, Ultralytics settings file or FILE.py:NAME to start from."


def suggest(
    path: options.SetPath,
    like: Annotated[str, typer.Option(metavar="FIELD", help=_LIKE, show_default=False)],
    recipe: Annotated[Path | None, typer.Option(metavar="START", help=_START)] = None,
    model: recipe_options.ModelOption = None,
    out: Annotated[Path | None, typer.Option(help="Save the result as this new recipe file.")] = None,
    as_json: options.JsonOption = False,
    report: ReportOption = None,
    labels: options.LabelsOption = None,
    masks: options.MasksOption = None,
    box_format: options.BoxFormatOption = None,
    normalized: options.NormalizedOption = None,
    ignore_label: options.IgnoreLabelOption = "auto",
) -> None:
    """Say which augmentation to add, and how strongly, so that the images of PATH cover those of FIELD.

    The exit status is 1 if some images could not be read.
    """
    from augscope import advice
    from augscope.drawing.reports.suggest import suggestion_report

    if out and out.exists():
        raise AugscopeError(f"{out} exists. Choose another name: nothing is overwritten.")
    if out and out.suffix.lower() in (".yaml", ".yml", ".py"):
        raise AugscopeError(f"--out saves a recipe file, which is JSON. Name it {out.with_suffix('.json')}.")
    start = recipe_options.read_recipe(recipe) if recipe else None
    dataset = options.open_set(path, labels, masks, None, box_format, normalized, ignore_label)
    with options.progress_bar() as progress:
        suggestion = advice.suggest(dataset, like, recipe=start, model=model, progress=progress)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        suggestion.recipe.save(out)
    if as_json:
        typer.echo(json.dumps(suggestion.to_dict()))
    else:
        options.say(_lines(suggestion))
    if report:
        save_report(report, suggestion_report(suggestion))
    if any(finding.fault for finding in suggestion.findings):
        raise typer.Exit(1)


def _lines(suggestion: Suggestion) -> Iterator[str]:
    yield suggestion.verdict
    if suggestion.changes:
        yield from ["", suggestion.lines.heading, *suggestion.lines.text.splitlines()]
    yield from aligned(suggestion.table())
    for finding in suggestion.findings:
        yield from ["", f"{finding.message} {finding.cause}".strip()]
