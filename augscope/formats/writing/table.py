"""Boxes and class names as CSV tables."""

from __future__ import annotations

import csv
import io
from collections.abc import Mapping

from augscope.core.boxes import Boxes
from augscope.core.sample import Sample


def rows(sample: Sample, boxes: Boxes, image: str, *, scored: bool = False) -> str:
    """Return a table of a sample's boxes or, `scored`, of its detections. `image` is what to call its file."""
    text = io.StringIO()
    writer = csv.writer(text)
    writer.writerow(
        ["image", "class", "xmin", "ymin", "xmax", "ymax", *(["score"] if scored else ["iscrowd", "visible"])]
    )
    for row, (label, corners) in enumerate(zip(boxes.labels.tolist(), boxes.xyxy.round(4).tolist(), strict=True)):
        rest = [boxes.scores[row]] if scored else [int(boxes.crowd[row]), boxes.visible[row].round(4)]
        writer.writerow(
            [_inert(image), _inert(sample.classes[label]) if label in sample.classes else label, *corners, *rest]
        )
    return text.getvalue()


def mask_classes(names: Mapping[int, str]) -> str:
    """Return the table that names the labels of a folder of masks, as Roboflow lays it out."""
    text = io.StringIO()
    csv.writer(text).writerows([("Pixel Value", "Class"), *((label, _inert(names[label])) for label in sorted(names))])
    return text.getvalue()


def _inert(text: str) -> str:
    """Keep a spreadsheet from taking a name for a formula."""
    return f"'{text}" if text.lstrip().startswith(("=", "+", "-", "@")) or text.startswith(("\t", "\r")) else text
