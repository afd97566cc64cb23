"""The report of `augscope check`."""

from __future__ import annotations

from collections import defaultdict
from collections.abc import Sequence
from contextlib import suppress
from dataclasses import replace

import numpy as np
from numpy.typing import NDArray

from augscope.checks.verdict import verdict
from augscope.core.boxes import clip, ordered
from augscope.core.errors import DataError
from augscope.core.findings import Finding
from augscope.core.sample import Sample
from augscope.core.text_tables import TextTable
from augscope.drawing import palette
from augscope.drawing.charts import BarChart, Bars
from augscope.drawing.draw_scenes import labelled_pane
from augscope.drawing.report import HtmlReport, ReportPictures, ReportSection
from augscope.drawing.scene import Layer, Outlines, Points
from augscope.formats import FileDataset

_SHOWN_OF_A_KIND, _MOST_SHOWN = 3, 24
_SOUND_SHOWN = 4
_MOST_CLASSES = 30
_FAINTEST = 0.005
"""A box that is thinner than this share of the image is easily overlooked."""


def check_report(dataset: FileDataset, findings: Sequence[Finding]) -> HtmlReport:
    """Describe a check: its verdict, the first findings of each kind as pictures, and how the dataset was read."""
    sections = [
        ReportSection("The findings in their images", _pictures(dataset, findings)),
        ReportSection("Some samples with their labels", _examples(dataset)),
        ReportSection("Classes", _class_chart(dataset)),
        ReportSection("How it was read", [TextTable(["What", "How"], list(dataset.summary.items()))]),
    ]
    return HtmlReport("Check of labels", verdict(findings, len(dataset)), findings, sections)


def shown_sample(dataset: FileDataset, index: int) -> Sample:
    """Return a sample as one flat image, and without its mask where that does not fit or cannot be read."""
    sample = dataset.read(index, mask=False)
    with suppress(DataError):  # The findings say why.
        mask = dataset.read_mask(index, sample.boxes)
        if mask is not None and mask.labels.shape == sample.image.shape[:-1]:
            sample = sample.but(mask=mask.labels, mask_classes=mask.classes, ignore_label=mask.ignore_label)
    return sample.frame(len(sample.image) // 2)


def marks(sample: Sample, xyxy: NDArray[np.float64], colour: str) -> list[Layer]:
    """Outline some boxes boldly. One that is too thin or lies outside gets a ring, as near to it as can be."""
    seen = clip(ordered(xyxy), sample.bounds)
    unseen = (seen[:, 2:] - seen[:, :2]).min(axis=1) < _FAINTEST * max(sample.size)
    centres = (seen[unseen, :2] + seen[unseen, 2:]) / 2
    return [Outlines(ordered(xyxy), colour, "bold"), Points(centres - 0.5, colour, ringed=True)]


def _pictures(dataset: FileDataset, findings: Sequence[Finding]) -> list[ReportPictures]:
    by_kind: dict[str, list[ReportPictures]] = defaultdict(list)
    for finding in sorted(findings, key=lambda each: not each.fault):
        if sum(map(len, by_kind.values())) == _MOST_SHOWN:
            break
        if finding.sample in dataset.positions and len(by_kind[finding.kind]) < _SHOWN_OF_A_KIND:
            with suppress(DataError):  # An image that cannot be read is a finding itself.
                by_kind[finding.kind].append(_picture(dataset, finding))
    return [picture for pictures in by_kind.values() for picture in pictures]


def _picture(dataset: FileDataset, finding: Finding) -> ReportPictures:
    sample = shown_sample(dataset, dataset.positions[finding.sample or ""])
    pane = labelled_pane(sample.name, sample)
    layers = list(pane.layers)
    if finding.rows:  # The other boxes' tags would hide a small mark.
        layers = [replace(layer, tagged=False) if isinstance(layer, Outlines) else layer for layer in layers]
    layers += marks(sample, sample.boxes.xyxy[list(finding.rows)], palette.RED)
    if finding.seen:
        layers.append(Outlines(np.array([finding.seen]), palette.RED, "dashed", lambda _: finding.seen_as))
    panes = [replace(pane, layers=layers)]
    for name in finding.facts.get("copies", ())[:1]:
        panes.append(labelled_pane(name, shown_sample(dataset, dataset.positions[name])))
    return ReportPictures(panes, finding.message)


def _examples(dataset: FileDataset) -> list[ReportPictures]:
    panes = []
    for index in range(0, len(dataset), len(dataset) // _SOUND_SHOWN + 1):
        with suppress(DataError):
            panes.append(labelled_pane(dataset.names[index], shown_sample(dataset, index)))
    return [ReportPictures(panes, side=320)] if panes else []


def _class_chart(dataset: FileDataset) -> list[BarChart]:
    """Count the objects of the commonest classes in each split, or else the images."""
    table = dataset.rows().table
    samples, labels = table.sample[~table.crowd], table.labels[~table.crowd]
    title = "Objects of each class"
    if not len(labels):
        pairs = [(index, label) for index, own in enumerate(dataset.image_labels) for label in own]
        samples, labels = np.array(pairs, np.int64).reshape(-1, 2).T
        title = "Images of each class"
    classes, counts = np.unique(labels, return_counts=True)
    shown = classes[np.argsort(-counts, kind="stable")[:_MOST_CLASSES]].tolist()
    series = []
    for split, indices in dataset.members.items():
        own = labels[np.isin(samples, indices)]
        series.append(Bars(split or "no split", [int(np.sum(own == label)) for label in shown]))
    names = [dataset.classes.get(label, str(label)) for label in shown]
    return [BarChart(title, names, series, format=",.0f")] if shown else []
