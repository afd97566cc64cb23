"""`augscope stats`: what a recipe does to a set's labels."""

from __future__ import annotations

import json
from collections.abc import Iterator, Sequence
from typing import TYPE_CHECKING

import typer

from augscope.cli import options, running

if TYPE_CHECKING:
    from augscope.statistics import Statistics

_MOST_CLASSES = 15
_MOST_DRAWS = 5


def stats(
    recipe: running.RecipeArgument,
    path: options.SetPath,
    draws: running.DrawsOption = 100,
    as_json: options.JsonOption = False,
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
    """Say what RECIPE does to the labels of PATH. The exit status is 1 if some samples failed."""
    from augscope.recipe import Recipe
    from augscope.statistics import measure

    steps = Recipe.load(recipe)
    dataset = options.open_set(path, labels, masks, detections, box_format, normalized, ignore_label)
    running.check_suits(steps, dataset)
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
        options.say(_lines(found))
    running.report_failures([*dataset.unread, *found.failures])


def _lines(found: Statistics) -> Iterator[str]:
    from augscope.formats.findings import counted
    from augscope.statistics import FIGURES

    each = f"{counted(found.draws, 'draw')} each" if found.random else "nothing random"
    yield f"{counted(found.samples, 'sample')} with {counted(found.objects, 'object')}, {each}."
    scope = "more draws on these pictures" if found.over == "draws" else "other pictures like these"
    yield f"In brackets: the 95% interval for {scope}."
    yield from _table(
        [figure.caption, figure.text(found.estimate(figure.key)), figure.unit] for figure in found.figures
    )
    keys = [figure.key for figure in found.figures]
    if "kept" in keys:
        yield from ("", f"Detections kept in all: {found.detections:,.0f}")
    splits = [
        ("Size", found.by_size, ("lost", "cut", "whole")),
        ("Class", found.by_class, ("lost", "cut", "whole", "ap")),
    ]
    for heading, split, wanted in splits:
        columns = {key: {part.name: part for part in split(key)} for key in wanted if key in keys}
        parts = list(next(iter(columns.values()), {}).values())
        rows = [
            [part.name, f"{part.objects:,}"]
            + [
                FIGURES[key].text(named[part.name].estimate) if part.name in named else "–"
                for key, named in columns.items()
            ]
            for part in parts[:_MOST_CLASSES]
        ]
        if rows:
            yield from _table([[heading, "Objects", *(FIGURES[key].caption for key in columns)], *rows])
        if len(parts) > len(rows):
            yield f"and {len(parts) - len(rows):,} more, which --json lists"
    if rates := found.hit_rates()[:_MOST_CLASSES]:
        rows = [[rate.name, f"{rate.pixels:.1%}", FIGURES["hit"].text(rate.estimate)] for rate in rates]
        yield from _table([["Mask label", "Of the pixels", "Of the draws"], *rows])
    if worst := found.worst()[:_MOST_DRAWS]:
        yield from _table([["Worst draws", "Draw", ""], *([one.name, str(one.draw), one.text] for one in worst)])


def _table(rows: Iterator[Sequence[str]] | Sequence[Sequence[str]]) -> Iterator[str]:
    rows = list(rows)
    widths = [max(map(len, column)) for column in zip(*rows, strict=True)]
    yield ""
    for row in rows:
        yield "  ".join(map(str.ljust, row, widths)).rstrip()
