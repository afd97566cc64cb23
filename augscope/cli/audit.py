"""`augscope audit`: whether a pipeline's labels follow its pixels."""

from __future__ import annotations

import json
from pathlib import Path
from typing import Annotated

import typer

from augscope.cli import options, recipe_options
from augscope.core import limits


def audit(
    recipe: recipe_options.RecipeArgument,
    path: options.SetPath,
    runs: Annotated[
        int,
        typer.Option(min=limits.LEAST_AUDIT_RUNS, help="The most calls of the pipeline. More find rarer faults."),
    ] = limits.AUDIT_RUNS,
    images: Annotated[
        Path | None, typer.Option(metavar="FOLDER", help="Write each finding's worst draw there, as KIND.png.")
    ] = None,
    as_json: options.JsonOption = False,
    split: options.SplitOption = None,
    labels: options.LabelsOption = None,
    masks: options.MasksOption = None,
    detections: options.DetectionsOption = None,
    box_format: options.BoxFormatOption = None,
    normalized: options.NormalizedOption = None,
    ignore_label: options.IgnoreLabelOption = "auto",
) -> None:
    """Find out whether RECIPE's labels follow its pixels, on samples like those of PATH. A fault is exit status 1."""
    from augscope.audit import audit as run_audit
    from augscope.drawing.notebook import show

    pipeline = recipe_options.read_recipe(recipe)
    dataset = options.open_set(path, labels, masks, detections, box_format, normalized, ignore_label, split)
    with options.progress_bar() as progress:
        findings = run_audit(
            pipeline, dataset, runs=runs, progress=lambda done, total: progress(done, total, "Auditing")
        )
    shown = [finding for finding in findings if finding.evidence]
    if images and shown:
        images.mkdir(parents=True, exist_ok=True)
        for finding in shown:
            show(finding).save(images / f"{finding.kind}.png")
    if as_json:
        typer.echo(json.dumps(findings.to_dict()))
    else:
        options.say(findings.lines())
        if shown:
            options.say([f"The worst draws are in {images}." if images else "--images FOLDER saves the worst draws."])
    if findings.faults:
        raise typer.Exit(1)
