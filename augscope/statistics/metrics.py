"""Every metric that can be reported or plotted, declared once, in groups that apply together."""

from __future__ import annotations

import math
from collections.abc import Iterable, Mapping

from augscope.core.errors import AugscopeError
from augscope.core.metrics import (
    OF_DRAWS,
    OF_OBJECTS,
    OF_THE_IMAGE,
    PER_IMAGE,
    PIXELS,
    SCORE,
    AveragePrecision,
    Bins,
    Formula,
    MeanOfClasses,
    MedianSize,
    Metric,
    Unit,
)
from augscope.core.settings import unknown
from augscope.recipe import Augmenter
from augscope.statistics import recipes
from augscope.steps import STEPS, Step

SIZES = {"small": 32**2, "medium": 96**2, "large": math.inf}
"""COCO's sizes, each with the area in pixels below which a box has it. A table by size is called ``TABLE_SIZE``."""

_OF_DETECTIONS = Unit.share_of("detections")
_OF_THE_RANGE = Unit("of the range", 3)


def _with_before(*metrics: Metric) -> tuple[Metric, ...]:
    return tuple(each for metric in metrics for each in (metric, metric.before) if each is not None)


def _fate(name: str, caption: str, help: str, better: bool | None, bins: Bins | None = None) -> Metric:
    return Metric(name, caption, help, OF_OBJECTS, better, Formula("objects", name), bins)


def _lost(size: str, help: str) -> Metric:
    formula = Formula(f"objects_{size}", "lost")
    return Metric(f"lost_{size}", f"{size.title()} objects lost", help, OF_OBJECTS, False, formula)


FATES = (
    _fate("lost", "Objects lost", "Nothing of the object is left to see.", False),
    _fate("cut", "Objects cut", "Some of the object is left, but not all.", None),
    _fate("whole", "Objects whole", "All of the object is left.", True),
    _fate("dropped", "Objects dropped", "Not lost, but too little is left for the label to be kept.", False),
    _fate("unlabelled", "In view, unlabelled", "Dropped, though more than a quarter of the object is left.", False),
    _fate("visible", "Visible share", "The mean share of an object that is left.", True, Bins()),
    _lost("small", "Boxes under 32² pixels that are lost."),
    _lost("medium", "Boxes from 32² to 96² pixels that are lost."),
    _lost("large", "Boxes from 96² pixels that are lost."),
    Metric("empty", "No own object left", "An image keeps none of its objects. Partners' may show.", OF_DRAWS, False),
    Metric(
        "keypoints_lost",
        "Keypoints lost",
        "Labelled keypoints that leave the image or their label.",
        Unit.share_of("keypoints"),
        False,
    ),
)
"""What becomes of an image's own objects."""

PADDING = Metric("padding", "Padding", "The mean area that no source fills.", OF_THE_IMAGE, False, bins=Bins())


def _under(side: int) -> Metric:
    help = "Objects of the results that are smaller than that."
    formula = Formula("seen", f"under_{side}", "objects")
    return Metric(f"under_{side}", f"Under {side} pixels", help, OF_OBJECTS, False, formula, has_before=True)


SEEN = _with_before(
    Metric(
        "objects_per_image",
        "Objects per image",
        "The objects in a result, partners' too.",
        PER_IMAGE,
        formula=Formula("seen", "objects", "draws", below_all=True),
        has_before=True,
    ),
    Metric(
        "median_size",
        "Median size",
        "The square root of the upright box's area, in the results.",
        PIXELS,
        formula=MedianSize("seen", below="objects"),
        has_before=True,
    ),
    _under(32),
    _under(16),
    Metric(
        "present",
        "Images with objects",
        "The result has an object; by class, one of that class.",
        OF_DRAWS,
        True,
        Formula("seen", "present", "draws", below_all=True),
    ),
)
"""The objects that the results hold."""

TARGET_SHARE = Metric(
    "target_share",
    "Share of the targets",
    "The mean weight of a whole-image class in the targets, with mixing weights as soft targets.",
    Unit.share_of("targets"),
    formula=Formula("target_share", below_all=True),
    only_by_class=True,
    has_before=True,
)
TARGETS = _with_before(TARGET_SHARE)

MASK_SHARES = _with_before(
    Metric(
        "mask_share",
        "Mask share",
        "The mean share of the pixels that are foreground; by class, that have that label.",
        OF_THE_IMAGE,
        formula=Formula("mask_share", below_all=True),
        has_before=True,
    )
)
MASKS = (
    *MASK_SHARES,
    Metric("vanished", "Mask label vanishes", "A label of the sample's mask has no pixel left.", OF_DRAWS, False),
)


def _pixels(name: str, help: str, unit: Unit, better: bool | None = None) -> Metric:
    return Metric(name, name.title(), help, unit, better, has_before=True)


PIXEL_VALUES = _with_before(
    _pixels("brightness", "The mean grey level.", _OF_THE_RANGE),
    _pixels("contrast", "The standard deviation of the grey level.", _OF_THE_RANGE),
    _pixels("sharpness", "How much neighbouring pixels differ: 0 if flat, and 1 for pure noise.", Unit("", 3)),
    _pixels("noise", "The estimated standard deviation of the noise.", Unit("of the range", 4)),
    _pixels("clipped", "Values at either end of the range.", Unit.share_of("values"), False),
)
"""One for each field of `PixelMeasures`."""

OBJECT_CONTRAST = (
    Metric(
        "contrast_kept",
        "Contrast kept",
        "Objects' contrast against their surroundings, over what it is with their pixels unchanged.",
        Unit("of their contrast", 1, as_percent=True),
        True,
        Formula("object_contrast", "after", "before"),
    ),
    Metric(
        "faded",
        "Objects faded",
        "Objects that keep less than half of their contrast against their surroundings.",
        OF_OBJECTS,
        False,
        Formula("object_contrast", "faded", "distinct"),
    ),
)

RENDERED = (*PIXEL_VALUES, *OBJECT_CONTRAST, *MASKS)
"""These need rendered draws, and so are counted on a bounded number."""


def _average_precision(name: str, caption: str, overlap: str) -> Metric:
    help = f"COCO's average precision {overlap}, over classes, with 100 detections of a class in an image."
    return Metric(name, caption, help, SCORE, True, AveragePrecision("ap", name), has_before=True)


AP = _average_precision("ap", "AP", "at IoUs from 0.5 to 0.95")
AP50 = _average_precision("ap50", "AP50", "at an IoU of 0.5")
DICE = Metric(
    "dice",
    "Dice",
    "Twice the agreed pixels over the labelled and the predicted ones; the mean of the classes but the background.",
    SCORE,
    True,
    MeanOfClasses("dice"),
    has_before=True,
)
ACCURACY = Metric(
    "accuracy", "Accuracy", "The model names a class of the image.", Unit.share_of("images"), True, has_before=True
)
SCORES = _with_before(AP, AP50, DICE, ACCURACY)
"""How well a model does."""

MAIN_SCORES = (AP, DICE, ACCURACY)
"""A model is judged by the first of these that it has."""


def _judged(name: str, caption: str, help: str, unit: Unit, better: bool, above: str, below: str) -> Metric:
    return Metric(name, caption, help, unit, better, Formula("judged", above, below, below_all=below == "count"))


KEPT = Metric(
    "kept", "Detections kept", "What the suppression leaves.", PER_IMAGE, formula=Formula("kept", below_all=True)
)
SUPPRESSION = (
    _judged(
        "f1",
        "F1",
        "The harmonic mean of precision and recall.",
        Unit("", 3, is_share=True),
        True,
        "twice_hits",
        "judged_and_objects",
    ),
    _judged("precision", "Precision", "Kept detections that find an object.", _OF_DETECTIONS, True, "hits", "judged"),
    _judged("recall", "Recall", "Objects that a kept detection finds.", OF_OBJECTS, True, "hits", "objects"),
    _judged(
        "removed",
        "Removed by NMS",
        "Missed, though a dropped candidate fitted.",
        OF_OBJECTS,
        False,
        "removed",
        "objects",
    ),
    _judged(
        "no_candidate",
        "No candidate",
        "Missed, and no dropped candidate fitted.",
        OF_OBJECTS,
        False,
        "no_candidate",
        "objects",
    ),
    KEPT,
    _judged(
        "duplicates",
        "Duplicates",
        "Kept on an object that a better detection found.",
        PER_IMAGE,
        False,
        "duplicates",
        "count",
    ),
    _judged(
        "false_alarms", "False alarms", "Kept on no object of their class.", PER_IMAGE, False, "false_alarms", "count"
    ),
)
"""Kept detections against the labels, at an IoU of 0.5."""

_OF_STEPS = [metric for step in STEPS.values() if issubclass(step, Step) for metric in step.metrics]

METRICS: dict[str, Metric] = {
    metric.name: metric for metric in (*SCORES, *SUPPRESSION, *FATES, *_OF_STEPS, *SEEN, *TARGETS, PADDING, *RENDERED)
}
"""Every metric, by key, the most telling first."""


def metric_named(key: str, known: Mapping[str, Metric] = METRICS) -> Metric:
    """Look up a key that a user has given, or say which was probably meant. "lost[cat]" is "lost" for cats."""
    name, bracket, rest = key.partition("[")
    if name not in known or (bracket and not rest.endswith("]")):
        raise AugscopeError(unknown("metric", key, known))
    return known[name].of_class(rest[:-1] if bracket else None)


def in_order(metrics: Iterable[Metric]) -> list[Metric]:
    """Return metrics once each, as `METRICS` has them, and then those of a user's own steps."""
    places = {name: place for place, name in enumerate(METRICS)}
    return sorted(dict.fromkeys(metrics), key=lambda metric: places.get(metric.name, len(places)))


def metrics_for(recipe: Augmenter) -> list[Metric]:
    """Return the metrics that say something about a recipe or a pipeline, the most telling first."""
    found = recipes.step_metrics(recipe)
    if recipe.suppressions:
        found += [AP, AP50, *SUPPRESSION]
    if recipe.executed().augmentations:
        found += [metric for metric in FATES if recipe.has_filters or metric.name not in ("dropped", "unlabelled")]
        found += [*SEEN, *TARGETS, PADDING, *MASKS]
    elif not recipe.suppressions:
        found += [*SEEN, *TARGETS]
    if recipe.executed().changes_pixels:
        found += [*PIXEL_VALUES, *OBJECT_CONTRAST]
    return in_order(found)
