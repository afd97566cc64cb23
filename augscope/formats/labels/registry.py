"""The one list of label formats."""

from __future__ import annotations

from augscope.formats.labels import (
    bdd100k,
    class_map,
    class_table,
    coco,
    createml,
    crowdhuman,
    cvat,
    dota,
    imagefolder,
    keras,
    kitti,
    labelme,
    labelstudio,
    mot,
    named_boxes,
    npz,
    qupath,
    run_length_table,
    supervisely,
    table,
    via,
    visdrone,
    voc,
    wider_face,
    yolo,
)
from augscope.formats.labels.protocol import LabelFormat

FORMATS: tuple[LabelFormat, ...] = (
    coco,
    cvat,
    labelme,
    labelstudio,
    via,
    supervisely,
    qupath,
    bdd100k,
    run_length_table,
    voc,
    dota,
    yolo,
    table,
    kitti,
    visdrone,
    mot,
    wider_face,
    crowdhuman,
    imagefolder,
    createml,
    keras,
    named_boxes,
    npz,
    class_table,
    class_map,
)
"""The richest first: where files of several formats label one image, the earliest format is taken."""

# These take any file with one of their extensions, and find out as they read whether it holds labels.
_ASKED_LAST = (coco, yolo)


def formats_for(suffix: str) -> list[LabelFormat]:
    """Return the formats that a file with this extension may be in, in the order in which to ask them."""
    fitting = [each for each in FORMATS if suffix in each.SUFFIXES]
    return sorted(fitting, key=lambda each: each in _ASKED_LAST)


def format_named(name: str) -> LabelFormat | None:
    """Return the format that a sheet's `format` names."""
    return next((each for each in FORMATS if name == each.NAME), None)
