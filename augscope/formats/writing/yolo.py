"""Boxes as YOLO's text files."""

from __future__ import annotations

from collections.abc import Mapping

import numpy as np
import yaml

from augscope.boxes import Boxes, ordered

_MOST_UNNAMED = 10_000


def numbering(classes: Mapping[int, str]) -> dict[int, int]:
    """Give each label its YOLO number. Those count from 0 with no gap; labels that have no names keep their numbers."""
    unnamed = all(name == str(label) and 0 <= label < _MOST_UNNAMED for label, name in classes.items())
    return {label: label if unnamed else number for number, label in enumerate(sorted(classes))}


def rows(boxes: Boxes, size: tuple[int, int], numbers: Mapping[int, int], *, scored: bool = False) -> str:
    """Return one image's file. YOLO has no crowd regions, so they are left out."""
    boxes = boxes[~boxes.crowd]
    shares = ordered(boxes.xyxy) / (size[::-1] * 2)
    table = np.hstack([(shares[:, :2] + shares[:, 2:]) / 2, shares[:, 2:] - shares[:, :2]]).tolist()
    return "".join(
        "{} {:.8f} {:.8f} {:.8f} {:.8f}".format(numbers[label], *row) + (f" {score!s}\n" if scored else "\n")
        for label, row, score in zip(boxes.labels.tolist(), table, boxes.scores, strict=True)
    )


def data_yaml(classes: Mapping[int, str]) -> str:
    """Return the file that names a set's classes and its folder of images."""
    named = {number: classes[label] for label, number in numbering(classes).items()}
    names = {number: named.get(number, str(number)) for number in range(max(named, default=-1) + 1)}
    return yaml.safe_dump({"train": "images", "val": "images", "names": names}, allow_unicode=True, sort_keys=False)
