"""`augscope apply`: write an augmented set."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from augscope.cli import options, running
from augscope.errors import DataError


class LabelFormat(StrEnum):
    """How the output's boxes are written."""

    coco = "coco"
    yolo = "yolo"


def apply(
    recipe: running.RecipeArgument,
    path: options.SetPath,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A new or empty folder.", show_default=False)],
    draws: running.DrawsOption = 1,
    label_format: Annotated[LabelFormat, typer.Option("--format", help="How boxes are written.")] = LabelFormat.coco,
    lossless: Annotated[bool, typer.Option("--lossless", help="Write PNG where the source is a JPEG too.")] = False,
    device: running.DeviceOption = running.DeviceChoice.auto,
    workers: running.WorkersOption = None,
    scheduler: running.SchedulerOption = None,
    labels: options.LabelsOption = None,
    masks: options.MasksOption = None,
    detections: options.DetectionsOption = None,
    box_format: options.BoxFormatOption = None,
    normalized: options.NormalizedOption = None,
    ignore_label: options.IgnoreLabelOption = "auto",
) -> None:
    """Write RECIPE's draws of PATH to OUT, or resume that. The exit status is 1 if some samples failed."""
    from augscope.batch import apply_recipe
    from augscope.formats.findings import counted
    from augscope.recipe import Recipe

    steps = Recipe.load(recipe)
    dataset = options.open_set(path, labels, masks, detections, box_format, normalized, ignore_label)
    running.check_suits(steps, dataset)
    with options.progress_bar() as progress:
        applied = apply_recipe(
            steps,
            dataset,
            out,
            draws=draws,
            format="yolo" if label_format is LabelFormat.yolo else "coco",
            lossless=lossless,
            device=device.value,
            workers=workers,
            scheduler=scheduler,
            progress=lambda done, total: progress(done, total, "Writing"),
        )
    if not applied.written + applied.resumed:
        raise DataError(f"No sample could be written. {applied.failures[0].message}")
    earlier = f", beside {applied.resumed:,} from an earlier run" if applied.resumed else ""
    options.say([f"Wrote {counted(applied.written, 'draw')} to {out}{earlier}."])
    if label_format is LabelFormat.yolo and dataset.box_table().crowd.any():
        options.say(["YOLO has no crowd regions, so they are left out. --format coco keeps them."], err=True)
    running.report_failures([*dataset.unread, *applied.failures])
