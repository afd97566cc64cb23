"""`augscope thresholds`: the NMS settings that suit a detector, scored on images that did not choose them."""

from __future__ import annotations

import json
import math
from collections.abc import Iterator
from pathlib import Path
from typing import TYPE_CHECKING, Annotated

import typer

from augscope.cli import options, recipe_options
from augscope.core.errors import AugscopeError, DataError

if TYPE_CHECKING:
    from augscope.statistics.curves import Counts
    from augscope.statistics.thresholds import Tuning


def thresholds(
    path: options.SetPath,
    precision: Annotated[float | None, typer.Option(min=0, max=1, help="Require this precision.")] = None,
    recall: Annotated[float | None, typer.Option(min=0, max=1, help="Require this recall.")] = None,
    recipe: Annotated[Path | None, typer.Option(help="A recipe with an nms step.", show_default="hard NMS")] = None,
    out: Annotated[Path | None, typer.Option(help="Save the result as this new recipe file.")] = None,
    as_json: options.JsonOption = False,
    labels: options.LabelsOption = None,
    detections: options.DetectionsOption = None,
    box_format: options.BoxFormatOption = None,
    normalized: options.NormalizedOption = None,
    split: options.SplitOption = None,
) -> None:
    """Choose the overlap threshold and each class's score threshold on a part of PATH, and score them on the rest."""
    from augscope.recipe import Recipe
    from augscope.statistics.thresholds import Goal, choose_thresholds, usable
    from augscope.steps import Nms

    if precision is not None and recall is not None:
        raise AugscopeError("Give --precision or --recall, not both: a threshold trades one for the other.")
    if out and out.exists():
        raise AugscopeError(f"{out} exists. Choose another name: nothing is overwritten.")
    goal = (
        Goal("precision", precision) if precision is not None else Goal() if recall is None else Goal("recall", recall)
    )
    dataset = options.open_set(path, labels, None, detections, box_format, normalized)
    if not dataset.has_detections:
        raise DataError(
            "This dataset has no detections. Name their file with --detections, or make it with augscope detect."
        )
    first = dataset.read(int(dataset.box_table(detections=True).sample[0]), image=False, mask=False).detections
    start = (
        Recipe.load(recipe) if recipe else Recipe(steps=[Nms(overlap="box" if first.corners is None else "rotated")])
    )
    indices = usable(dataset, dataset.indices_of(split and split.value))
    with options.progress_bar() as progress:
        tuning = choose_thresholds(start, dataset, goal, indices=indices, progress=progress)
    if out:
        out.parent.mkdir(parents=True, exist_ok=True)
        tuning.recipe.save(out)
    if as_json:
        typer.echo(json.dumps(tuning.to_dict()))
    else:
        options.say(_lines(tuning))
    recipe_options.report_failures([*dataset.unread, *tuning.failures])


def _lines(tuning: Tuning) -> Iterator[str]:
    def cells(counts: Counts) -> list[str]:
        ratios = (f"{ratio:.3f}".replace("nan", "–") for ratio in (counts.precision, counts.recall, counts.f1))
        return [f"{counts.objects:,}", *ratios]

    yield f"For {tuning.goal}: {tuning.overlap_in_words}. {tuning.parts.description}"
    rows = [
        [each.name, f"{each.threshold:g}" + " (shared)" * (not each.is_own), *cells(each.held_out)]
        for each in tuning.classes
        if each.is_own or not math.isnan(each.held_out.f1)
    ]
    rows += [["All, held out", "", *cells(tuning.held_out)], ["All, where chosen", "", *cells(tuning.chosen_on)]]
    yield from options.table([["Class", "Score above", "Objects", "Precision", "Recall", "F1"], *rows])
    yield from ("", *tuning.notices, "", *tuning.recipe.to_json().splitlines())
