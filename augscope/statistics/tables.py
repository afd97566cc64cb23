"""Measurements as tables and lines of text."""

from __future__ import annotations

import math
from collections.abc import Iterable, Iterator, Sequence

from augscope.core.errors import Failure
from augscope.core.findings import counted
from augscope.core.metrics import Metric
from augscope.core.text_tables import TextTable, aligned
from augscope.statistics.counting.worst import Worst
from augscope.statistics.intervals import Estimate
from augscope.statistics.measurements import GroupEstimate
from augscope.statistics.measuring import RecipeMeasurements
from augscope.statistics.metrics import FATES, METRICS, PADDING, RENDERED, TARGET_SHARE

_MOST_ROWS = 15
_MOST_DRAWS = 5

_BY_SIZE = ("ap", "ap50", "dice", "lost", "cut", "whole")
_BY_CLASS = (
    ("ap_before", "ap", "ap50"),
    ("objects_per_image", "median_size_before", "median_size", "under_32", "contrast_kept"),
    ("lost", "cut", "whole"),
)
_BY_MASK_LABEL = ("dice_before", "dice", "mask_share_before", "mask_share", "vanished", "contrast_kept")
_BY_IMAGE_CLASS = (
    ("accuracy_before", "accuracy", "target_share_before", "target_share", "weight", "area", "blanked", "padding"),
    ("brightness", "contrast", "sharpness", "noise", "clipped"),
)


def scope_lines(found: RecipeMeasurements) -> Iterator[str]:
    """Say what was counted, and what was not."""
    if found.recipe is None:
        yield f"{counted(found.samples, 'result')} of the loader, beside the dataset's files as they are."
    else:
        each = f"{counted(found.draws, 'draw')} each" if found.random else "nothing random"
        objects = f" with {counted(found.objects, 'object')}" if found.objects else ""
        yield f"{counted(found.samples, 'sample')}{objects}, {each}."
    if found.model is not None and (score := found.score):
        yield f"{found.model} was run on {counted(found.draws_behind(score.key)[1], 'draw')} of each."
    if rendered := next((metric for metric in RENDERED if not metric.is_before and found.has(metric)), None):
        images, draws = found.draws_behind(rendered.key)
        if images * draws < found.samples * found.draws:
            part = f"Pixels and masks are measured on {counted(draws, 'draw')} each of {counted(images, 'sample')}"
            differs = found.estimate(rendered.key).over != found.over
            yield f"{part}, with intervals for other images." if differs else f"{part}."


def interval_words(found: RecipeMeasurements) -> str:
    """Say what the intervals are about."""
    return "more draws on these images" if found.over == "draws" else "other images like these"


def remark_lines(measured: Iterable[RecipeMeasurements], said: str) -> Iterator[str]:
    """Yield the notices of some settings once each, unless they have been `said`, and count what was left out."""
    measured = list(measured)
    notices = dict.fromkeys(notice for found in measured for notice in found.notices)
    yield from (notice for notice in notices if notice not in said)
    yield from failure_lines(measured[0].failures)


def failure_lines(failures: Sequence[Failure]) -> Iterator[str]:
    """Count the samples that were left out, if any were."""
    if failures:
        yield f"{counted(len(failures), 'sample')} could not be measured, such as {': '.join(failures[0])}"


def telling_metrics(found: RecipeMeasurements, name: str | None = None) -> list[Metric]:
    """Return the metrics that are worth a row, for one class or for all.

    Padding and fates are not, where nothing is ever padded or cut.
    """
    idle = [] if found["padding"] > 0 else [PADDING]
    if found["whole"] == 1 and not found["dropped"] > 0:
        idle += FATES
    metrics = found.metrics if name is None else [each for each in found.applicable if name in found.classes(each.key)]
    return [metric.of_class(name) for metric in metrics if not metric.is_before and metric not in idle]


def summary_table(found: RecipeMeasurements, name: str | None = None) -> TextTable:
    """Return a row for each metric, with its value without augmentation where it has one."""
    rows = []
    for metric in telling_metrics(found, name):
        before = found[metric.before.key] if metric.before else math.nan
        was = "" if math.isnan(before) else f"{metric.text(before)} before"
        rows.append([metric.caption, metric.text(found.estimate(metric.key)), metric.unit.words, was])
    return TextTable(["Metric", "Value (95% interval)", "Unit", "Without augmentation"], rows)


def split_tables(found: RecipeMeasurements) -> Iterator[TextTable]:
    """Yield the tables by size, class, mask label and whole-image class that have something to say."""
    telling = {metric.name for metric in telling_metrics(found)}
    usable = {metric.name for metric in found.class_metrics if metric.name in telling or metric not in FATES}
    usable -= {"padding"} - telling

    def by_class(keys: Sequence[str], names: Sequence[str]) -> dict[str, list[GroupEstimate]]:
        wanted = set(names)
        columns = {key: [part for part in found.by_class(key) if part.name in wanted] for key in keys if key in usable}
        return {key: parts for key, parts in columns.items() if parts}

    sizes = {key: found.by_size(key) for key in _BY_SIZE if key in telling}
    tables = [_split_table("Size", "Objects" if "lost" in telling else None, sizes, found)]
    for keys in _BY_CLASS:
        tables.append(_split_table("Class", "Objects", by_class(keys, found.classes("objects_per_image")), found))
    labels = [*found.classes("mask_share"), *found.classes("dice")]
    of_masks = [key for key in _BY_MASK_LABEL if key != "contrast_kept" or not found.objects]
    tables.append(_split_table("Mask label", None, by_class(of_masks, labels), found))
    for of_images in _BY_IMAGE_CLASS:
        columns = by_class(of_images, found.classes(TARGET_SHARE.key))
        tables.append(_split_table("Image class", "Images", columns, found))
    if rates := found.hit_rates():
        rows = [[rate.name, f"{rate.pixels:.1%}", METRICS["hit"].text(rate.estimate)] for rate in rates]
        tables.append(TextTable(["Mask label", "Of the pixels", "Of the draws"], rows))
    yield from (table for table in tables if table.rows)


def _split_table(
    heading: str, count: str | None, columns: dict[str, list[GroupEstimate]], found: RecipeMeasurements
) -> TextTable:
    parts = {part.name: part for column in columns.values() for part in column}
    estimates = {key: {part.name: part.estimate for part in column} for key, column in columns.items()}
    if not any(part.objects or found.images_of(name) for name, part in parts.items()):
        count = None
    rows = []
    for name, part in parts.items():
        row = [name]
        if count is not None:
            row.append(f"{found.images_of(name) if count == 'Images' else part.objects:,}")
        for key, named in estimates.items():
            row.append(_cell(METRICS[key], named.get(name)))
        rows.append(row)
    return TextTable([heading, *filter(None, [count]), *(METRICS[key].caption for key in columns)], rows)


def _cell(metric: Metric, estimate: Estimate | None) -> str:
    if estimate is None:
        return metric.text(math.nan)
    return metric.text(estimate.value if metric.is_before else estimate)


def worst_lists(found: RecipeMeasurements, name: str | None = None) -> list[list[Worst]]:
    """Return the worst draws to show, for one class or for all: the usual list, and that by contrast if it differs."""
    usual = found.worst(name=name)
    faded = found.worst("contrast_kept", name) if found.has(METRICS["contrast_kept"]) else []
    return [draws for draws in (usual, [] if faded == usual else faded) if draws]


def summary_lines(found: RecipeMeasurements, verdict: str) -> Iterator[str]:
    """Yield the verdict, what was counted, and a line for each metric."""
    table = summary_table(found)
    yield from (verdict, "")
    yield from scope_lines(found)
    yield from remark_lines([found], verdict)
    if table.rows:
        yield f"In brackets: the 95% interval for {interval_words(found)}."
        yield from aligned(table.rows)


def detail_lines(found: RecipeMeasurements) -> Iterator[str]:
    """Yield the sizes, the commonest classes and the worst draws."""
    if found.has(METRICS["kept"]):
        yield from ("", f"Detections kept in all: {found.detections:,.0f}")
    for header, rows in split_tables(found):
        yield from aligned([header, *rows[:_MOST_ROWS]])
        if len(rows) > _MOST_ROWS:
            yield f"and {len(rows) - _MOST_ROWS:,} more, which --json lists"
    for draws in worst_lists(found):
        rows = [[one.name, str(one.draw), one.text] for one in draws[:_MOST_DRAWS]]
        heading = "Most faded" if draws[0].key == "contrast_kept" else "Worst draws"
        yield from aligned([[heading, "Draw", ""], *rows])
