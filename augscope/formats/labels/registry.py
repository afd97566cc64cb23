"""The one list of label formats."""

from __future__ import annotations

from collections.abc import Callable
from importlib import import_module
from typing import cast

from augscope.formats.labels.protocol import LabelFormat
from augscope.formats.writing.patching.edits import FileEdits

# The richest first: where files of several formats label one image, the earliest format is taken.
_MODULES = (
    "coco",
    "cvat",
    "labelme",
    "labelstudio",
    "via",
    "supervisely",
    "qupath",
    "bdd100k",
    "run_length_table",
    "voc",
    "dota",
    "yolo",
    "table",
    "kitti",
    "visdrone",
    "mot",
    "wider_face",
    "crowdhuman",
    "imagefolder",
    "createml",
    "keras",
    "named_boxes",
    "npz",
    "class_table",
    "class_map",
)
FORMATS = tuple(cast(LabelFormat, import_module(f"{__package__}.{module}")) for module in _MODULES)

# These take any file with one of their extensions, and find out as they read whether it holds labels.
_ASKED_LAST = ("table of classes", "COCO", "YOLO")


def formats_for(suffix: str) -> list[LabelFormat]:
    """Return the formats that a file with this extension may be in, in the order in which to ask them."""
    fitting = [each for each in FORMATS if suffix in each.SUFFIXES]
    last = [each for name in _ASKED_LAST for each in fitting if name == each.NAME]
    return [*(each for each in fitting if each not in last), *last]


WRITERS: dict[str, Callable[[str, FileEdits], str]] = {
    each.NAME: each.write for each in FORMATS if hasattr(each, "write")
}
"""The `write` of each format that has one, by the format's name."""

AMODAL = frozenset(each.NAME for each in FORMATS if getattr(each, "IS_AMODAL", False))
"""The names of the formats whose boxes are meant to reach past the image's edge."""
