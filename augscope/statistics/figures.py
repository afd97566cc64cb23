"""Every figure that can be reported or plotted, declared once."""

from __future__ import annotations

import math
from dataclasses import dataclass

from augscope.errors import AugscopeError
from augscope.recipe import Recipe
from augscope.settings import unknown
from augscope.statistics.intervals import Estimate
from augscope.steps import STEPS
from augscope.steps.mixing import Mixing

Row = tuple[str, str]
"""Where sums are kept: what is counted, and for which size, class or label ("" for all)."""

SIZES = {"small": 32**2, "medium": 96**2, "large": math.inf}
"""COCO's sizes, each with the area in pixels below which a box has it."""

OBJECT_COLUMNS = ("count", "lost", "cut", "whole", "dropped", "visible")
FACT_COLUMNS = ("count", "total")
NMS_COLUMNS = (
    "count",
    "kept",
    "judged",
    "hits",
    "duplicates",
    "false_alarms",
    "objects",
    "removed",
    "no_candidate",
    "twice_hits",
    "judged_and_objects",
)


@dataclass(frozen=True)
class Figure:
    """One number that describes what a recipe does.

    Attributes
    ----------
    key, caption, help : str
    unit : str
        What it is a share or a mean of.
    format : str
        For Python's ``format`` and for Plotly alike.
    higher_is_better : bool or None
        None where that is a matter of taste.
    ops : tuple of str
        It applies to a recipe with one of these steps.
    row, above, below
        It is the ratio of these two columns of that row of sums. AP is no ratio, and has none.
    """

    key: str
    caption: str
    help: str
    unit: str
    higher_is_better: bool | None
    ops: tuple[str, ...]
    row: Row
    above: int = 1
    below: int = 0
    format: str = ".1%"

    @property
    def is_share(self) -> bool:
        """Whether it lies from 0 to 1."""
        return self.format != ".2f"

    def text(self, value: float | Estimate) -> str:
        """Write a value as "37.4%", or an estimate as "37.4% (36.9% to 37.9%)"."""
        if not isinstance(value, Estimate):
            return "–" if math.isnan(value) else format(value, self.format)
        ends = f" ({self.text(value.low)} to {self.text(value.high)})" if value.low < value.high else ""
        return self.text(value.value) + ends


_MOVING = tuple(op for op, step in STEPS.items() if step.changes_picture)
_MIXING = tuple(op for op, step in STEPS.items() if issubclass(step, Mixing))
_CROP, _PIXEL = ("distorted_crop",), ("foreground_crop",)


def _objects(column: str, caption: str, help: str, better: bool | None, size: str = "") -> Figure:
    key, row = (f"{column}_{size}", ("size", size)) if size else (column, ("objects", ""))
    return Figure(key, caption, help, "of objects", better, _MOVING, row, OBJECT_COLUMNS.index(column))


def _fact(key: str, caption: str, help: str, unit: str, better: bool | None, ops: tuple[str, ...]) -> Figure:
    return Figure(key, caption, help, unit, better, ops, (key, ""), format=".1%" if unit.startswith("of") else ".2f")


def _nms(key: str, caption: str, help: str, better: bool | None, above: str, below: str) -> Figure:
    units = {"count": ("per picture", ".2f"), "judged": ("of detections", ".1%"), "objects": ("of objects", ".1%")}
    unit, style = units.get(below, ("", ".3f"))
    columns = NMS_COLUMNS.index(above), NMS_COLUMNS.index(below)
    return Figure(key, caption, help, unit, better, ("nms",), ("nms", ""), *columns, style)


def _average_precision(key: str, caption: str, overlap: str) -> Figure:
    help = f"COCO's average precision {overlap}, over classes, with 100 detections of a class in a picture."
    return Figure(key, caption, help, "", True, ("nms",), ("ap", ""), format=".4f")


_ALL = (
    _objects("lost", "Objects lost", "Nothing of the object is left to see.", False),
    _objects("cut", "Objects cut", "Some of the object is left, but not all.", None),
    _objects("whole", "Objects whole", "All of the object is left.", True),
    _objects("dropped", "Objects dropped", "Not lost, but too little is left for the label to be kept.", False),
    _objects("visible", "Visible share", "The mean share of an object that is left.", True),
    _objects("lost", "Small objects lost", "Boxes under 32² pixels that are lost.", False, "small"),
    _objects("lost", "Medium objects lost", "Boxes from 32² to 96² pixels that are lost.", False, "medium"),
    _objects("lost", "Large objects lost", "Boxes from 96² pixels that are lost.", False, "large"),
    _fact("empty", "No object left", "A picture had objects, and keeps none of them.", "of draws", False, _MOVING),
    _fact("fallback", "Fallback", "A step gave up and did something plainer.", "of draws", False, _CROP + _PIXEL),
    _fact("area", "Crop area", "The mean area of the crop.", "of the picture", None, _CROP),
    _fact("aspect", "Crop aspect ratio", "The mean of the crop's width over its height.", "", None, _CROP),
    _fact("attempts", "Attempts", "The mean number of crops tried.", "per draw", False, _CROP),
    _fact("hit", "Hit rate", "The pixel drawn is foreground.", "of draws", True, _PIXEL),
    _fact("foreground", "Foreground share", "The mean foreground in a patch.", "of the patch", True, _PIXEL),
    _fact("background", "Empty patches", "The patch has no foreground at all.", "of draws", False, _PIXEL),
    _fact(
        "blanked", "Blanked share", "The mean area under the grid's squares.", "of the picture", None, ("grid_mask",)
    ),
    _fact("weight", "Own weight", "The mean mixing weight of the sample itself.", "of the picture", None, _MIXING),
    _average_precision("ap", "AP", "at IoUs from 0.5 to 0.95"),
    _average_precision("ap50", "AP50", "at an IoU of 0.5"),
    _nms("f1", "F1", "The harmonic mean of precision and recall.", True, "twice_hits", "judged_and_objects"),
    _nms("precision", "Precision", "Kept detections that find an object, at an IoU of 0.5.", True, "hits", "judged"),
    _nms("recall", "Recall", "Objects that a kept detection finds, at an IoU of 0.5.", True, "hits", "objects"),
    _nms("removed", "Removed by NMS", "Missed, though a dropped candidate fitted.", False, "removed", "objects"),
    _nms("no_candidate", "No candidate", "Missed, and no dropped candidate fitted.", False, "no_candidate", "objects"),
    _nms("kept", "Detections kept", "What the suppression leaves.", None, "kept", "count"),
    _nms("duplicates", "Duplicates", "Kept on an object that a better detection found.", False, "duplicates", "count"),
    _nms("false_alarms", "False alarms", "Kept on no object of their class.", False, "false_alarms", "count"),
)

FIGURES: dict[str, Figure] = {figure.key: figure for figure in _ALL}
"""Every figure, by key."""


def figure_named(key: str) -> Figure:
    """Look a figure up, or say which was probably meant."""
    if key not in FIGURES:
        raise AugscopeError(unknown("figure", key, FIGURES))
    return FIGURES[key]


def figures_for(recipe: Recipe) -> list[Figure]:
    """Return the figures that say something about a recipe, the most telling first."""
    ops = {step.op for step in recipe.active_steps}
    return [
        figure for figure in _ALL if ops.intersection(figure.ops) and (figure.key != "dropped" or recipe.min_visible)
    ]
