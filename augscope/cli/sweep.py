"""`augscope sweep`: a recipe's statistics at each of several settings."""

from __future__ import annotations

import json
from typing import Annotated

import typer

from augscope.cli import options, recipe_options
from augscope.cli.reports import ReportOption, save_report

VaryOption = Annotated[
    list[str],
    typer.Option(
        "--vary",
        metavar="STEP.FIELD=A,B,C",
        help="A parameter and the values to try. STEP is a step's op, or its number from 1. Ultralytics' settings "
        "are varied by their keys: 'scale=0.2,0.5'. A range is written as in a recipe: "
        "'affine.scale=[0.5,1.5],[0.8,1.2]'. Give it twice for a grid.",
        show_default=False,
    ),
]
MetricOption = Annotated[
    list[str] | None,
    typer.Option(
        "--metric",
        metavar="KEY",
        help="A metric to print, such as lost or under_32. It may be given several times.",
        show_default="the first few that differ",
    ),
]
ClassOption = Annotated[
    str | None, typer.Option("--class", metavar="NAME", help="Give the metrics for this class or mask label alone.")
]


def sweep(
    recipe: recipe_options.RecipeArgument,
    path: options.SetPath,
    vary: VaryOption,
    keys: MetricOption = None,
    class_name: ClassOption = None,
    draws: recipe_options.MeasuredDrawsOption = None,
    model: recipe_options.ModelOption = None,
    as_json: options.JsonOption = False,
    report: ReportOption = None,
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
    """Measure RECIPE on PATH at each of several settings, on the same draws. The exit status is 1 if samples failed."""
    from augscope import statistics
    from augscope.statistics.metrics import metric_named

    steps = recipe_options.read_recipe(recipe)
    axes = [statistics.Axis.parse(text, steps) for text in vary]
    chosen = [metric_named(key).of_class(class_name) for key in keys or ()]
    for value in axes[0].values if len(axes) == 1 else ():
        axes[0].applied(steps, value)
    dataset = options.open_set(path, labels, masks, detections, box_format, normalized, ignore_label, split)
    steps = recipe_options.for_labels(steps, dataset)
    if model is None:
        recipe_options.check_suits(steps, dataset)
    with options.progress_bar() as progress:
        found = statistics.sweep(
            steps,
            dataset,
            axes,
            draws=draws,
            model=model,
            device=device.value,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
        ).complete(progress)
    found.metrics_of(class_name)  # A class that the dataset lacks is an error.
    if as_json:
        typer.echo(json.dumps(found.to_dict(class_name)))
    else:
        options.say(found.lines(class_name, chosen))
    if report:
        from augscope.drawing.reports.sweep import sweep_report

        save_report(report, sweep_report(found, class_name, chosen))
    recipe_options.report_failures([*dataset.unread, *found.failures])
