"""The scale at which the training objects have the size of the field's."""

from __future__ import annotations

from collections.abc import Sequence
from typing import NamedTuple

import numpy as np
from scipy import stats

from augscope.advice.dials import StepEntry
from augscope.advice.gaps import SIGNIFICANCE, Values, differs
from augscope.advice.properties import OBJECT_SIZE
from augscope.advice.sets import ImageSets
from augscope.advice.shift import CHANCE, STRENGTH_LIMITED
from augscope.core.findings import Finding

_SMALLEST_PIXELS = 4
"""A class whose typical object is smaller than this has vanished."""


class ObjectSizes(NamedTuple):
    """The typical size of each image's objects as a share of its long side, with the mix of classes evened out."""

    train: Values
    field: Values
    class_ratios: Values
    """For each class that both sets have, its typical size in the field over that in training."""

    def differ(self) -> bool:
        """Tell whether the images differ in it, or else most classes alike, which shows even in a few varied images."""
        if differs(OBJECT_SIZE, self.field, self.train):
            return True
        changes = np.log(self.class_ratios)
        if abs(np.median(changes) if len(changes) else 0) < 3 * OBJECT_SIZE.least:
            return False
        return bool(stats.wilcoxon(changes).pvalue < SIGNIFICANCE)


def object_sizes(sets: ImageSets) -> ObjectSizes | None:
    """Compare the classes that both sets have, or else all objects. Return None if a set has no labels."""
    usual = _class_sizes(sets.train.sizes)
    in_field = _class_sizes(sets.field.sizes)
    if not usual or not in_field:
        return None
    shared = usual.keys() & in_field.keys()
    overall = float(np.median([usual[name] for name in shared or usual]))
    factors = {name: overall / usual[name] for name in shared} or dict.fromkeys(usual | in_field, 1.0)

    def of_images(sizes: Sequence[dict[str, float]]) -> Values:
        evened = ([size * factors[name] for name, size in image.items() if name in factors] for image in sizes)
        return np.array([np.median(each) for each in evened if each])

    ratios = np.array([in_field[name] / usual[name] for name in shared])
    return ObjectSizes(of_images(sets.train.sizes), of_images(sets.field.sizes), ratios)


def _class_sizes(sizes: Sequence[dict[str, float]]) -> dict[str, float]:
    names = dict.fromkeys(name for image in sizes for name in image)
    return {name: float(np.median([image[name] for image in sizes if name in image])) for name in names}


def scale_step(sizes: ObjectSizes, sets: ImageSets) -> tuple[StepEntry, list[Finding]]:
    """Return the step that brings the objects to the field's sizes, as far as every class stays visible."""
    low, high = _scale_range(sizes)
    least, name = _smallest_scale(sets)
    findings = []
    if low < least:
        message = f"The scale stops at {least:g}, since the class {name} would vanish below that."
        facts = {"op": "affine", "class": name, "properties": [OBJECT_SIZE.key]}
        findings.append(STRENGTH_LIMITED(message, facts=facts))
    return {"op": "affine", "scale": [max(low, least), max(high, least)], "p": CHANCE}, findings


def _scale_range(sizes: ObjectSizes) -> tuple[float, float]:
    """Return the factors that take the smallest and the largest training objects past the field's."""
    factors = np.quantile(sizes.field, [0.1, 0.5, 0.9]) / np.quantile(sizes.train, [0.1, 0.5, 0.9])
    low, high = float(factors.min()), float(factors.max())
    return round(min(low * 0.85, 16), 2), round(min(high * 1.15, 16), 2)


def _smallest_scale(sets: ImageSets) -> tuple[float, str]:
    """Return the lowest factor that leaves every class visible, with the class that sets it."""
    usual = _class_sizes(sets.train.sizes)
    name = min(usual, key=usual.__getitem__)
    return round(min(max(_SMALLEST_PIXELS / (usual[name] * sets.side), 0.01), 1), 2), name
