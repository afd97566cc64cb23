"""`augscope compare`: predicted masks against the labels."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from augscope.cli import options, recipe_options
from augscope.cli.reports import ReportOption, save_report

if TYPE_CHECKING:
    from augscope.statistics.segmentation import MaskComparison


def compare(
    path: options.SetPath,
    predictions: Annotated[
        Path,
        typer.Option(
            metavar="MASKS", help="A folder, a zip or one file of masks or probability maps.", show_default=False
        ),
    ],
    threshold: Annotated[
        float | None, typer.Option(min=0, max=1, help="For probability maps.", show_default="the likeliest class")
    ] = None,
    as_json: options.JsonOption = False,
    report: ReportOption = None,
    labels: options.LabelsOption = None,
    masks: options.MasksOption = None,
    ignore_label: options.IgnoreLabelOption = "auto",
    split: options.SplitOption = None,
) -> None:
    """Compare predicted masks with the labels of PATH. The exit status is 1 if some could not be compared."""
    from augscope.drawing.reports.masks import masks_report
    from augscope.statistics.segmentation import NOT_COMPARED, score_masks

    dataset = options.open_set(path, labels, masks, ignore_label=ignore_label)
    with options.progress_bar() as progress:
        found = score_masks(dataset, predictions, threshold=threshold, split=split and split.value, progress=progress)
    if as_json:
        typer.echo(json.dumps(found.to_dict()))
    else:
        options.say(_lines(found))
    notices = [each for each in found.findings if each is not found.mix_up and each.kind != NOT_COMPARED.key]
    options.say((finding.message for finding in notices), err=True)
    if report:
        save_report(report, masks_report(found))
    recipe_options.report_failures(found.failures)


def _lines(found: MaskComparison) -> Iterator[str]:
    from augscope.core.findings import counted
    from augscope.drawing.reports.masks import class_table, worst_table

    yield found.verdict
    yield ""
    yield f"{counted(len(found.images), 'sample')} compared. Each metric is over all their pixels."
    for table in (class_table(found), worst_table(found)):
        if table.rows:
            yield from table.lines()
