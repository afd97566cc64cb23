"""`augscope compare`: predicted masks against the labels."""

from __future__ import annotations

import json
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from augscope.cli import options, recipe_options
from augscope.core.errors import DataError

if TYPE_CHECKING:
    from augscope.statistics.segmentation import MaskComparison

_MOST_IMAGES = 10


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
    labels: options.LabelsOption = None,
    masks: options.MasksOption = None,
    ignore_label: options.IgnoreLabelOption = "auto",
    split: options.SplitOption = None,
) -> None:
    """Compare predicted masks with the labels of PATH. The exit status is 1 if some could not be compared."""
    from augscope.formats.predictions import Predictions
    from augscope.statistics.segmentation import compare_masks

    dataset = options.open_set(path, labels, masks, ignore_label=ignore_label)
    with options.progress_bar() as progress:
        paired = Predictions.load(dataset, predictions, progress)
        found = compare_masks(
            paired, threshold=threshold, indices=dataset.indices_of(split and split.value), progress=progress
        )
    if not found.images:
        reasons = [": ".join(failure) for failure in found.failures[:3]] or [f"None is for the split {split}."]
        raise DataError(" ".join(["No prediction could be compared.", *reasons]))
    if as_json:
        typer.echo(json.dumps(found.to_dict()))
    else:
        options.say(_lines(found))
    options.say(found.notices, err=True)
    recipe_options.report_failures(found.failures)


def _lines(found: MaskComparison) -> Iterator[str]:
    from augscope.core.findings import counted
    from augscope.statistics.segmentation import mean_of

    yield f"{counted(len(found.images), 'sample')} compared. Each metric is over all their pixels."
    overlaps = [(found.name(label), each) for label, each in found.classes.items()]
    has_several = len(found.classes.keys() - {0}) > 1
    overlaps += [("All as one foreground", found.foreground)] * has_several
    rows = [[name, f"{each.dice:.4f}", f"{each.iou:.4f}", *(f"{count:,}" for count in each)] for name, each in overlaps]
    if has_several:
        means = (f"{mean_of(found.classes, key):.4f}" for key in ("dice", "iou"))
        rows.append(["Mean but background", *means, "", "", ""])
    yield from options.table([["Class", "Dice", "IoU", "Agreed", "Missed", "Extra"], *rows])
    if worst := found.worst()[:_MOST_IMAGES]:
        yield from options.table([["Worst first", "Mean Dice"], *([each.name, f"{each.dice():.4f}"] for each in worst)])
