"""`augscope apply`: write an augmented dataset."""

from enum import StrEnum
from pathlib import Path
from typing import Annotated

import typer

from augscope.cli import options, recipe_options
from augscope.core.errors import DataError

_MOST_FAILURES = 50


class FormatChoice(StrEnum):
    """How the output's labels are written."""

    coco = "coco"
    yolo = "yolo"
    folders = "folders"


class TaskChoice(StrEnum):
    """What YOLO's labels hold."""

    detect = "detect"
    segment = "segment"
    pose = "pose"
    obb = "obb"
    semantic = "semantic"


def apply(
    recipe: recipe_options.RecipeArgument,
    path: options.SetPath,
    out: Annotated[Path, typer.Argument(metavar="OUT", help="A new or empty folder.", show_default=False)],
    draws: recipe_options.DrawsOption = 1,
    label_format: Annotated[FormatChoice, typer.Option("--format", help="How labels are written.")] = FormatChoice.coco,
    task: Annotated[
        TaskChoice | None, typer.Option("--task", help="What YOLO's labels hold.", show_default="what the labels have")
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
    val_share: Annotated[
        float | None,
        typer.Option("--val-share", metavar="SHARE", help="Hold this share of the images out as val, unaugmented."),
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
    """Write RECIPE's draws of PATH to OUT, or resume that. The exit status is 1 if a fault changed the output."""
    from augscope.batch import apply_recipe
    from augscope.batch.applying import FAULTS_FILE
    from augscope.core.findings import counted

    steps = recipe_options.read_recipe(recipe)
    dataset = options.open_set(path, labels, masks, detections, box_format, normalized, ignore_label)
    steps = recipe_options.for_labels(steps, dataset)
    recipe_options.check_suits(steps, dataset)
    with options.progress_bar() as progress:
        applied = apply_recipe(
            steps,
            dataset,
            out,
            draws=draws,
            format=label_format.value,
            task=task.value if task else None,
            split=split.value if split else None,
            augment=augment or None,
            val_share=val_share,
            lossless=lossless,
            device=device.value,
            workers=workers,
            scheduler=scheduler,
            progress=progress,
            notify=lambda notice: options.say([notice], err=True),
        )
    faults = list(dict.fromkeys(text if name in text else f"{name}: {text}" for name, text in applied.failures))
    if not applied.written + applied.resumed:
        raise DataError(" ".join(["No sample could be written.", *faults[:1]]))
    earlier = f", beside {applied.resumed:,} from an earlier run" if applied.resumed else ""
    noun = "draw" if list(dataset.members) == [None] and val_share is None else "image"
    options.say([f"Wrote {counted(applied.written, noun)} to {out}{earlier}."])
    options.say((f"Fault: {line}" for line in faults[:_MOST_FAILURES]), err=True)
    if more := len(faults[_MOST_FAILURES:]):
        options.say([f"and {more:,} more. {out / FAULTS_FILE} lists them all."], err=True)
    if faults:
        raise typer.Exit(1)
