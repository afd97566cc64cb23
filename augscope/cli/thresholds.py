"""`augscope thresholds`: the NMS settings that suit a detector, scored on images that did not choose them."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from augscope.cli import options, recipe_options
from augscope.cli.reports import ReportOption, save_report
from augscope.core.errors import AugscopeError

if TYPE_CHECKING:
    from augscope.statistics.scoring.threshold_choice import ThresholdChoice

_MOST_FINDINGS = 10


def thresholds(
    path: options.SetPath,
    precision: Annotated[float | None, typer.Option(min=0, max=1, help="Require this precision.")] = None,
    recall: Annotated[float | None, typer.Option(min=0, max=1, help="Require this recall.")] = None,
    recipe: Annotated[Path | None, typer.Option(help="A recipe with an nms step.", show_default="hard NMS")] = None,
    out: Annotated[Path | None, typer.Option(help="Save the result as this new recipe file.")] = None,
    as_json: options.JsonOption = False,
    report: ReportOption = None,
    labels: options.LabelsOption = None,
    detections: options.DetectionsOption = None,
    box_format: options.BoxFormatOption = None,
    normalized: options.NormalizedOption = None,
    split: options.SplitOption = None,
) -> None:
    """Choose the overlap threshold and each class's score threshold on a part of PATH, and score them on the rest.

    The exit status is 1 if the detections are in the wrong convention, or some samples could not be scored.
    """
    from augscope.drawing.reports.thresholds import thresholds_report
    from augscope.recipe import Recipe
    from augscope.statistics.thresholds import tune_thresholds

    if out and out.exists():
        raise AugscopeError(f"{out} exists. Choose another name: nothing is overwritten.")
    start = Recipe.load(recipe) if recipe else None
    dataset = options.open_set(path, labels, None, detections, box_format, normalized)
    with options.progress_bar() as progress:
        choice = tune_thresholds(
            dataset, start, precision=precision, recall=recall, split=split and split.value, progress=progress
        )
    if out and choice.mix_up:
        options.say([f"{out} is not written, since these thresholds would mean nothing."], err=True)
    elif out:
        out.parent.mkdir(parents=True, exist_ok=True)
        choice.recipe.save(out)
    if as_json:
        typer.echo(json.dumps(choice.to_dict()))
    else:
        options.say(_lines(choice))
    if report:
        save_report(report, thresholds_report(choice, dataset))
    recipe_options.report_failures([*dataset.unread, *choice.failures])
    if choice.mix_up:
        raise typer.Exit(1)


def _lines(choice: ThresholdChoice) -> Iterator[str]:
    from augscope.drawing.reports.thresholds import threshold_table

    yield choice.verdict
    if choice.mix_up:
        yield choice.mix_up.cause
        return
    yield ""
    yield f"{choice.parts.description} With no score threshold, AP is {choice.ap:.3f} and AP50 {choice.ap50:.3f} there."
    yield from threshold_table(choice).lines()
    yield ""
    for finding in choice.input_findings[:_MOST_FINDINGS]:
        yield f"{finding.sample}: {finding.message}" if finding.sample else finding.message
    for finding in choice.shortfalls():
        yield finding.message
    yield ""
    yield from choice.recipe.to_json().splitlines()
