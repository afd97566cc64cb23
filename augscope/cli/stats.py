"""`augscope stats`: what a recipe does to a dataset's labels and pixels."""

from __future__ import annotations

import json

import typer

from augscope.cli import options, recipe_options
from augscope.cli.audit import ReturnsOption
from augscope.cli.reports import ReportOption, save_report


def stats(
    recipe: recipe_options.RecipeArgument,
    path: options.SetPath,
    draws: recipe_options.MeasuredDrawsOption = None,
    model: recipe_options.ModelOption = None,
    as_json: options.JsonOption = False,
    report: ReportOption = None,
    returns: ReturnsOption = None,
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
    """Say what RECIPE does to the labels and pixels of PATH. The exit status is 1 if some samples failed.

    RECIPE may also be your loader, as FILE.py:NAME. --draws is then its number of epochs.
    """
    from augscope.interop.loaders import is_loader
    from augscope.statistics import measure
    from augscope.statistics.tables import detail_lines, summary_lines

    part = split and split.value
    steps = None if is_loader(recipe) else recipe_options.read_recipe(recipe)
    dataset = options.open_set(path, labels, masks, detections, box_format, normalized, ignore_label)
    if steps is not None:  # A loader gets the whole folder, and makes its own splits.
        dataset = dataset.only(part)
        steps = recipe_options.for_labels(steps, dataset)
        if model is None:
            recipe_options.check_suits(steps, dataset)
    with options.progress_bar() as progress:
        found = measure(
            recipe if steps is None else steps,
            dataset,
            split=part if steps is None else None,
            returns=returns and returns.value,
            draws=draws,
            model=model,
            device=device.value,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        ).complete(progress)
    if as_json:
        typer.echo(json.dumps(found.to_dict()))
    else:
        options.say([*summary_lines(found, found.verdict), *detail_lines(found)])
    if report:
        from augscope.drawing.reports.stats import stats_report

        save_report(report, stats_report(found))
    recipe_options.report_failures([*dataset.unread, *found.failures])
