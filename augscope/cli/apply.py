"""`augscope apply`: write an augmented dataset."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from augscope.cli import options, recipe_options
from augscope.core.errors import DataError


class LabelFormat(StrEnum):
    """How the output's labels are written."""

    coco = "coco"
    yolo = "yolo"


class Task(StrEnum):
    """What YOLO's rows hold."""

    detect = "detect"
    segment = "segment"
    pose = "pose"
    obb = "obb"


def apply(
    recipe: recipe_options.RecipeArgument,
    path: options.SetPath,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A new or empty folder.", show_default=False)],
    draws: recipe_options.DrawsOption = 1,
    label_format: Annotated[LabelFormat, typer.Option("--format", help="How labels are written.")] = LabelFormat.coco,
    task: Annotated[
        Task | None, typer.Option("--task", help="What YOLO's rows hold.", show_default="what the labels have")
    ] = None,
    split: options.SplitOption = None,
    augment: Annotated[
        list[str] | None,
        typer.Option(
            "--augment",
            metavar="SPLIT",
            help="A split to augment; give it once for each. The others are carried over unchanged.",
            show_default="train",
        ),
    ] = None,
    lossless: Annotated[bool, typer.Option("--lossless", help="Write PNG where the source is a JPEG too.")] = False,
    device: recipe_options.DeviceOption = recipe_options.DeviceChoice.auto,
    workers: recipe_options.WorkersOption = None,
    scheduler: recipe_options.SchedulerOption = None,
    labels: options.LabelsOption = None,
    masks: options.MasksOption = None,
    detections: options.DetectionsOption = None,
    box_format: options.BoxFormatOption = None,
    normalized: options.NormalizedOption = None,
    ignore_label: options.IgnoreLabelOption = "auto",
) -> None:
    """Write RECIPE's draws of PATH to OUT, or resume that. The exit status is 1 if some samples failed."""
    from augscope.batch import apply_recipe
    from augscope.core.findings import counted

    steps = recipe_options.read_recipe(recipe)
    dataset = options.open_set(path, labels, masks, detections, box_format, normalized, ignore_label)
    recipe_options.check_suits(steps, dataset)
    with options.progress_bar() as progress:
        applied = apply_recipe(
            steps,
            dataset,
            out,
            draws=draws,
            format="yolo" if label_format is LabelFormat.yolo else "coco",
            task=task.value if task else None,
            split=split.value if split else None,
            augment=augment or None,
            lossless=lossless,
            device=device.value,
            workers=workers,
            scheduler=scheduler,
            progress=lambda done, total: progress(done, total, "Writing"),
            notify=lambda notice: options.say([notice], err=True),
        )
    if not applied.written + applied.resumed:
        raise DataError(f"No sample could be written. {applied.failures[0].message}")
    earlier = f", beside {applied.resumed:,} from an earlier run" if applied.resumed else ""
    noun = "draw" if list(dataset.members) == [None] else "image"
    options.say([f"Wrote {counted(applied.written, noun)} to {out}{earlier}."])
    recipe_options.report_failures([*dataset.unread, *applied.failures])
