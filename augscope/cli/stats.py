"""`augscope stats`: what a recipe does to a dataset's labels."""

from __future__ import annotations

import json

import typer

from augscope.cli import options, recipe_options


def stats(
    recipe: recipe_options.RecipeArgument,
    path: options.SetPath,
    draws: recipe_options.DrawsOption = 100,
    as_json: options.JsonOption = False,
    device: recipe_options.DeviceOption = recipe_options.DeviceChoice.auto,
    workers: recipe_options.WorkersOption = None,
    scheduler: recipe_options.SchedulerOption = None,
    labels: options.LabelsOption = None,
    masks: options.MasksOption = None,
    detections: options.DetectionsOption = None,
    box_format: options.BoxFormatOption = None,
    normalized: options.NormalizedOption = None,
    ignore_label: options.IgnoreLabelOption = "auto",
    split: options.SplitOption = None,
) -> None:
    """Say what RECIPE does to the labels of PATH. The exit status is 1 if some samples failed."""
    from augscope.statistics import measure
    from augscope.statistics.tables import report_lines

    steps = recipe_options.read_recipe(recipe)
    dataset = options.open_set(path, labels, masks, detections, box_format, normalized, ignore_label, split)
    recipe_options.check_suits(steps, dataset)
    with options.progress_bar() as progress:
        found = measure(
            steps,
            dataset,
            draws=draws,
            device=device.value,
            workers=workers,
            scheduler=scheduler,
            progress=lambda done, total: progress(done, total, "Drawing"),
        )
    if as_json:
        typer.echo(json.dumps(found.to_dict()))
    else:
        options.say(report_lines(found))
    recipe_options.report_failures([*dataset.unread, *found.failures])
