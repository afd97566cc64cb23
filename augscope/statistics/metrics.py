"""Every metric that can be reported or plotted, declared once."""

from __future__ import annotations

import math
from dataclasses import dataclass, replace

from augscope.core.errors import AugscopeError
from augscope.core.settings import unknown
from augscope.recipe import Recipe
from augscope.statistics.intervals import Estimate
from augscope.statistics.sizes import OCTAVES
from augscope.steps import STEPS, StepMetric

Row = tuple[str, str | None]
"""Where sums are kept: what is counted, and for which class or mask label; None for all."""

SIZES = {"small": 32**2, "medium": 96**2, "large": math.inf}
"""COCO's sizes, each with the area in pixels below which a box has it."""

OBJECT_COLUMNS = ("count", "lost", "cut", "whole", "dropped", "visible")
SEEN_COLUMNS = ("draws", "present", "objects", *(f"under_{size:.0f}" for size in OCTAVES))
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
class Metric:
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
        It is the ratio of these two columns of that row of sums. AP and the medians are no ratios.
    has_classes : bool
        Whether it can be had for one class: see `of_class`.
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
    has_classes: bool = True

    def of_class(self, name: str) -> Metric:
        """Return the metric for one class or mask label. Its key is like "lost[cat]"."""
        if not self.has_classes:
            raise AugscopeError(f"{self.key} describes whole images, so it has no value for one class")
        key = f"{self.key.partition('[')[0]}[{name}]"
        return replace(self, key=key, caption=f"{self.caption} ({name})", row=(self.row[0], name), has_classes=False)

    @property
    def before(self) -> Metric | None:
        """The same metric of the samples as they are, where there is one."""
        name, bracket, rest = self.key.partition("[")
        return metric_named(f"{name}_before{bracket}{rest}") if f"{name}_before" in METRICS else None

    @property
    def is_before(self) -> bool:
        """Whether it describes the samples as they are, so that no setting changes it."""
        return self.row[0] == "before"

    @property
    def is_per_draw(self) -> bool:
        """Whether it is counted against all draws, even for one class."""
        return self.unit in ("of draws", "per image", "per image")

    @property
    def is_share(self) -> bool:
        """Whether it lies from 0 to 1."""
        return self.format not in (".1f", ".2f")

    def text(self, value: float | Estimate) -> str:
        """Write a value as "37.4%", or an estimate as "37.4% (36.9% to 37.9%)"."""
        if not isinstance(value, Estimate):
            return "–" if math.isnan(value) else format(value, self.format)
        ends = f" ({self.text(value.low)} to {self.text(value.high)})" if value.low < value.high else ""
        return self.text(value.value) + ends


_MOVING = tuple(op for op, step in STEPS.items() if step.changes_picture)
_ANY = tuple(STEPS)


def _objects(column: str, caption: str, help: str, better: bool | None, size: str = "") -> Metric:
    key = f"{column}_{size}" if size else column
    return Metric(
        key, caption, help, "of objects", better, _MOVING, (size or "objects", None), OBJECT_COLUMNS.index(column)
    )


def _seen(key: str, caption: str, help: str, unit: str, above: str = "objects", better: bool | None = None) -> Metric:
    row, style = ("before" if key.endswith("_before") else "seen", None), {"pixels": ".1f", "per image": ".2f"}
    columns = SEEN_COLUMNS.index(above), SEEN_COLUMNS.index("draws" if unit in ("of draws", "per image") else "objects")
    return Metric(key, caption, help, unit, better, _ANY, row, *columns, style.get(unit, ".1%"))


def _fact(metric: StepMetric, ops: tuple[str, ...]) -> Metric:
    texts, style = (metric.caption, metric.help, metric.unit), ".1%" if metric.unit.startswith("of") else ".2f"
    return Metric(metric.key, *texts, metric.higher_is_better, ops, (metric.key, None), 1, 0, style, metric.has_classes)


def _of_steps() -> list[Metric]:
    metrics = dict.fromkeys(metric for step in STEPS.values() for metric in step.metrics)
    return [_fact(each, tuple(op for op, step in STEPS.items() if each in step.metrics)) for each in metrics]


def _nms(key: str, caption: str, help: str, better: bool | None, above: str, below: str) -> Metric:
    units = {"count": ("per image", ".2f"), "judged": ("of detections", ".1%"), "objects": ("of objects", ".1%")}
    unit, style = units.get(below, ("", ".3f"))
    columns = NMS_COLUMNS.index(above), NMS_COLUMNS.index(below)
    return Metric(key, caption, help, unit, better, ("nms",), ("nms", None), *columns, style)


def _average_precision(key: str, caption: str, overlap: str) -> Metric:
    help = f"COCO's average precision {overlap}, over classes, with 100 detections of a class in an image."
    return Metric(key, caption, help, "", True, ("nms",), ("ap", None), format=".4f")


_ALL = (
    _objects("lost", "Objects lost", "Nothing of the object is left to see.", False),
    _objects("cut", "Objects cut", "Some of the object is left, but not all.", None),
    _objects("whole", "Objects whole", "All of the object is left.", True),
    _objects("dropped", "Objects dropped", "Not lost, but too little is left for the label to be kept.", False),
    _objects("visible", "Visible share", "The mean share of an object that is left.", True),
    _objects("lost", "Small objects lost", "Boxes under 32² pixels that are lost.", False, "small"),
    _objects("lost", "Medium objects lost", "Boxes from 32² to 96² pixels that are lost.", False, "medium"),
    _objects("lost", "Large objects lost", "Boxes from 96² pixels that are lost.", False, "large"),
    _fact(
        StepMetric(
            "empty", "No own object left", "An image keeps none of its objects. Partners' may show.", "of draws", False
        ),
        _MOVING,
    ),
    *_of_steps(),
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
    _seen("objects_per_image", "Objects per image", "The objects in a result, partners' too.", "per image"),
    _seen("objects_per_image_before", "Objects per image before", "The same, in the samples as they are.", "per image"),
    _seen("median_size", "Median size", "The square root of the upright box's area, in the results.", "pixels"),
    _seen("median_size_before", "Median size before", "The same, in the samples as they are.", "pixels"),
    _seen(
        "under_32",
        "Under 32 pixels",
        "Objects of the results that are smaller than that.",
        "of objects",
        "under_32",
        False,
    ),
    _seen(
        "under_32_before", "Under 32 pixels before", "The same, in the samples as they are.", "of objects", "under_32"
    ),
    _seen(
        "under_16",
        "Under 16 pixels",
        "Objects of the results that are smaller than that.",
        "of objects",
        "under_16",
        False,
    ),
    _seen(
        "under_16_before", "Under 16 pixels before", "The same, in the samples as they are.", "of objects", "under_16"
    ),
    _seen(
        "present",
        "Images with objects",
        "The result has an object; by class, one of that class.",
        "of draws",
        "present",
        True,
    ),
    _fact(StepMetric("padding", "Padding", "The mean area that no source fills.", "of the image", False), _MOVING),
    _fact(
        StepMetric(
            "keypoints_lost",
            "Keypoints lost",
            "Labelled keypoints that leave the image or their label.",
            "of keypoints",
            False,
            has_classes=True,
        ),
        _MOVING,
    ),
)

METRICS: dict[str, Metric] = {metric.key: metric for metric in _ALL}
"""Every metric, by key."""


def metric_named(key: str) -> Metric:
    """Look a metric up, or say which was probably meant. "lost[cat]" is "lost" for the class "cat"."""
    name, bracket, rest = key.partition("[")
    if name not in METRICS or (bracket and not rest.endswith("]")):
        raise AugscopeError(unknown("figure", key, METRICS))
    return METRICS[name].of_class(rest[:-1]) if bracket else METRICS[name]


def metrics_for(recipe: Recipe) -> list[Metric]:
    """Return the metrics that say something about a recipe, the most telling first."""
    steps = recipe.executed().active_steps
    declared = {metric.key for step in steps for metric in step.metrics}
    ops, moves = {step.op for step in steps}, any(step.changes_picture for step in steps)
    general = {_MOVING: moves, _ANY: moves or not steps}
    return [
        metric
        for metric in _ALL
        if general.get(metric.ops, metric.key in declared or ops.intersection(metric.ops))
        and (metric.key != "dropped" or recipe.min_visible or recipe.min_size)
    ]
