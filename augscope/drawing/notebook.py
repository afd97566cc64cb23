"""Samples, draws and findings as images, which a notebook displays."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageFont

from augscope.audit import Finding, Findings
from augscope.core.errors import AugscopeError
from augscope.core.sample import Dataset, Sample
from augscope.drawing.draw_scenes import kept_detections, labelled_pane, stage_pane
from augscope.drawing.flat import flattened
from augscope.drawing.reports.audit import evidence_panes
from augscope.drawing.scene import Pane, Scene
from augscope.interop.loaders import is_loader, loader_samples
from augscope.interop.pipelines import as_recipe

_ROW_WIDTH, _LARGEST_CELL, _COLUMNS = 1280, 720, 4
_CAPTION, _GAP = 22, 6


def show(
    subject: Any,
    on: Any = None,
    *,
    draws: int | Sequence[int] = 7,
    dataset: Sequence[Sample] | None = None,
    most: int = 12,
    columns: int | None = None,
    size: int | None = None,
    returns: str | None = None,
) -> Image.Image:
    """Draw samples with their labels, the draws of a recipe or a pipeline, a loader's items, or an audit's worst draws.

    Parameters
    ----------
    subject
        A Sample, a sequence of them, a Finding or Findings, or a Dataset or DataLoader, whose normalisation is undone.
        Or, with `on`, anything that `audit` takes.
    on : Sample or sequence of Sample
        What the pipeline is run on. A sequence gets a row for each sample. The two arguments may change places.
    draws : int or sequence of int, default 7
        How many draws follow the original, or which.
    dataset : sequence of Sample, optional
        Where steps that mix samples find their partners; by default, in `on`.
    most : int, default 12
        Of a longer sequence, only so many samples are drawn, and the last caption says so.
    columns, size : int, optional
        The images in a row, and the longer side of each in pixels.
    returns : str, optional
        How a loader writes its boxes, as `audit` takes it. By default, boxes of fractions are taken for YOLO's.

    Returns
    -------
    PIL.Image.Image
        A notebook displays it; elsewhere, use its ``save``. A clip or a volume shows one frame.

    Examples
    --------
    >>> augscope.show(dataset[0])  # doctest: +SKIP
    >>> augscope.show(augment, dataset[0], draws=11)  # doctest: +SKIP
    """
    numbers = range(draws) if isinstance(draws, int) else draws
    if min(most, columns or 1, size or 1) < 1:
        raise AugscopeError("most, columns and size must be at least 1")
    if not _has_samples(subject) and not isinstance(subject, Finding | Findings) and is_loader(subject):
        items = loader_samples(subject, on, returns=returns, most=most)
        panes, left_out = [labelled_pane(_caption(sample), sample) for sample in items], 0
    elif on is not None:
        pipeline, on = (on, subject) if _has_samples(subject) else (subject, on)
        samples, left_out = _first(on, most)
        partners = on if dataset is None and not isinstance(on, Sample) else dataset
        panes = _draws(pipeline, samples, numbers, partners)
        columns = columns or (1 + len(numbers) if len(samples) > 1 else None)
    elif isinstance(subject, Finding | Findings):
        panes, left_out, columns = _evidence([subject] if isinstance(subject, Finding) else subject), 0, columns or 2
    else:
        samples, left_out = _first(subject, most)
        panes = [labelled_pane(sample.name, sample) for sample in samples]
    columns = min(columns or _COLUMNS, len(panes))
    return _grid(panes, columns, size or min(max(_ROW_WIDTH // columns, 200), _LARGEST_CELL), left_out)


def _caption(sample: Sample) -> str:
    classes = ", ".join(map(sample.class_name, sample.image_labels))
    return f"{sample.name}: {classes}" if classes else sample.name


def _has_samples(thing: Any) -> bool:
    is_list = isinstance(thing, list | tuple) and all(isinstance(each, Sample) for each in thing)
    return is_list or isinstance(thing, Sample | Dataset)


def _first(given: Any, most: int) -> tuple[list[Sample], int]:
    """The samples to draw, and how many more there are."""
    if not _has_samples(given):
        raise AugscopeError(f"expected a Sample or a sequence of them, got {type(given).__name__}")
    given = [given] if isinstance(given, Sample) else given
    if not len(given):
        raise AugscopeError("there is no sample to show")
    return [given[index] for index in range(min(len(given), most))], max(len(given) - most, 0)


def _draws(
    pipeline: Any, samples: Sequence[Sample], numbers: Sequence[int], partners: Sequence[Sample] | None
) -> list[Pane]:
    recipe, panes = as_recipe(pipeline), []
    for sample in samples:
        panes.append(labelled_pane(sample.name, sample))
        for draw in numbers:
            trace = recipe.trace(sample, draw=draw, dataset=partners)
            panes.append(stage_pane(f"Draw {draw}", trace, trace.result, kept_detections(trace.stages, trace.result)))
    return panes


def _evidence(findings: Sequence[Finding]) -> list[Pane]:
    panes = [pane for finding in findings for pane in evidence_panes(finding, f"{finding.kind}: ")]
    if not panes:
        raise AugscopeError("there is no finding with a draw to show")
    return panes


def _grid(panes: Sequence[Pane], columns: int, side: int, left_out: int) -> Image.Image:
    cells = [Image.fromarray(flattened(pane, side, tags=True)) for pane in Scene(panes).panes]
    cells = [cell.resize(_scaled(cell.size, side), Image.Resampling.NEAREST) for cell in cells]
    captions = [pane.title for pane in panes]
    captions[-1] += f" ({left_out:,} more samples are not shown)" * bool(left_out)
    width, height = np.max([cell.size for cell in cells], 0).tolist()
    width, height = width + _GAP, height + _GAP + _CAPTION
    sheet = Image.new("RGB", (columns * width - _GAP, math.ceil(len(cells) / columns) * height - _GAP), "white")
    font = ImageFont.load_default(14)
    for place, (cell, caption) in enumerate(zip(cells, captions, strict=True)):
        row, column = divmod(place, columns)
        strip = Image.new("RGB", (width - _GAP, _CAPTION), "white")
        ImageDraw.Draw(strip).text((1, 2), caption, "black", font)
        sheet.paste(strip, (column * width, row * height))
        sheet.paste(cell, (column * width, row * height + _CAPTION))
    return sheet


def _scaled(size: tuple[int, int], side: int) -> tuple[int, int]:
    """Enlarge a small image by a whole factor, so that its pixels stay even."""
    factor = max(side // max(size), 1)
    return size[0] * factor, size[1] * factor
