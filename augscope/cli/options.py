"""What several commands share: the options that name a dataset, the progress bar, and printing."""

from __future__ import annotations

from collections.abc import Iterable, Iterator
from contextlib import contextmanager
from enum import StrEnum
from pathlib import Path
from typing import TYPE_CHECKING, Annotated, Literal

import typer

if TYPE_CHECKING:
    from augscope.core.progress import Progress
    from augscope.formats import FileDataset


class BoxFormatChoice(StrEnum):
    """What the four numbers of a box in a table mean."""

    xyxy = "xyxy"
    xywh = "xywh"
    cxcywh = "cxcywh"


class SplitName(StrEnum):
    """A part of a dataset."""

    train = "train"
    val = "val"
    test = "test"


_DATA = "Reading the dataset"

SetPath = Annotated[Path, typer.Argument(metavar="PATH", help="A folder, a zip or one file.", show_default=False)]
_REPEATS = "It may be given several times."
LabelsOption = Annotated[
    list[Path] | None,
    typer.Option("--labels", help=f"A label file or folder, if not found by itself. {_REPEATS}", rich_help_panel=_DATA),
]
MasksOption = Annotated[
    list[Path] | None,
    typer.Option("--masks", help=f"A mask file or folder, if not found by itself. {_REPEATS}", rich_help_panel=_DATA),
]
DetectionsOption = Annotated[
    list[Path] | None,
    typer.Option("--detections", help=f"A detector's boxes, with scores. {_REPEATS}", rich_help_panel=_DATA),
]
BoxFormatOption = Annotated[
    BoxFormatChoice | None,
    typer.Option("--box-format", help="What a table's four numbers mean.", rich_help_panel=_DATA),
]
NormalizedOption = Annotated[
    bool | None,
    typer.Option(
        "--normalized/--no-normalized", help="Whether a table's boxes run from 0 to 1.", rich_help_panel=_DATA
    ),
]
IgnoreLabelOption = Annotated[
    str,
    typer.Option(
        "--ignore-label",
        metavar="auto|none|N",
        help="The mask label that is neither foreground nor background.",
        rich_help_panel=_DATA,
    ),
]
SplitOption = Annotated[SplitName | None, typer.Option("--split", help="Take only this split.", rich_help_panel=_DATA)]
JsonOption = Annotated[bool, typer.Option("--json", help="Print one JSON object instead of text.")]


@contextmanager
def progress_bar() -> Iterator[Progress]:
    """Yield a ``progress(done, total, what)`` callback that draws on standard error, if that is a terminal."""
    from rich import progress as bars
    from rich.console import Console

    console = Console(stderr=True)
    columns = (
        bars.TextColumn("{task.description}", markup=False),
        bars.BarColumn(),
        bars.TaskProgressColumn(),
        bars.TimeRemainingColumn(),
    )
    hidden = not console.is_terminal
    with bars.Progress(*columns, console=console, transient=True, redirect_stdout=False, disable=hidden) as bar:
        tasks: dict[str, bars.TaskID] = {}

        def report(done: int, total: int, what: str) -> None:
            if what not in tasks:
                while tasks:
                    bar.remove_task(tasks.popitem()[1])
                tasks[what] = bar.add_task(what, total=None)
            bar.update(tasks[what], completed=done, total=total or None)

        yield report


def parse_ignore_label(text: str) -> Literal["auto"] | int | None:
    """Return the value of ``--ignore-label`` as `load_dataset` takes it."""
    word = text.strip().lower()
    if word == "auto":
        return "auto"
    if word == "none":
        return None
    if not word.removeprefix("-").isdecimal():
        raise typer.BadParameter(f"expected auto, none or a number, got {text}", param_hint="--ignore-label")
    return int(word)


def open_set(
    path: Path,
    labels: list[Path] | None = None,
    masks: list[Path] | None = None,
    detections: list[Path] | None = None,
    box_format: BoxFormatChoice | None = None,
    normalized: bool | None = None,
    ignore_label: str = "auto",
    split: SplitName | None = None,
    *,
    quiet: bool = False,
) -> FileDataset:
    """Open the dataset that the shared options name, under a progress bar. Unless `quiet`, say what is not read."""
    from augscope.core.findings import counted
    from augscope.formats import load_dataset

    with progress_bar() as progress:
        dataset = load_dataset(
            path,
            labels=labels,
            masks=masks,
            detections=detections,
            box_format=box_format.value if box_format else None,
            normalized=normalized,
            ignore_label=parse_ignore_label(ignore_label),
            progress=progress,
        ).only(split and split.value)
    losses = [] if quiet else [each for each in dataset.findings if each.left_out and each.kind != "no_object"]
    if losses:
        count = counted(sum(each.left_out for each in losses), "shape")
        say(
            [f"augscope: Left out {count} of the label files; `augscope check` says which. {losses[0].message}"],
            err=True,
        )
    return dataset


def say(lines: Iterable[str], *, err: bool = False) -> None:
    """Print lines, and keep control characters in users' names from acting on the terminal."""
    for line in lines:
        typer.echo("".join(char if char.isprintable() else ascii(char)[1:-1] for char in line), err=err)
