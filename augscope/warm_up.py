"""Small work that reaches the CPU kernels of the pages and the commands, so that they are ready when asked for.

Numba compiles a kernel for each combination of array types, so the work is real: it runs on the bundled samples.
"""

from __future__ import annotations

from collections.abc import Callable, Iterator
from contextlib import suppress
from functools import partial
from typing import Any

import numpy as np

import augscope_ops as ops
from augscope.cache import freeze
from augscope.formats import load_dataset
from augscope.recipe import Recipe
from augscope.sample import Sample
from augscope.served import APP_FOLDER, BUNDLED
from augscope.statistics import judge, measure
from augscope.steps import STEPS
from augscope_ops import compiling, explain

_TURN = {"op": "affine", "degrees": 10}
_VARIANTS: list[list[dict[str, Any]]] = [
    [{"op": "affine", "scale": 0.8}],
    [_TURN | {"perspective": 0.0001}],
    [{"op": "color", "hue": 0.1, "contrast": 1.2}],
    [{"op": "grid_mask", "angle": 0.3, "blank_mask": True}, _TURN],
    [{"op": "erase"}, {"op": "distorted_crop"}, {"op": "resize"}],
    [{"op": "foreground_crop", "foreground_share": 0.5, "balance": True, "pad": True}],
    [{"op": "yolo_mosaic"}, _TURN, {"op": "cutmix"}, {"op": "flip"}],
    [{"op": "nms", "method": "gaussian"}],
]
"""Settings that take other kernels than a step's defaults."""


def exercises() -> Iterator[Callable[[], object]]:
    """Yield each piece of work."""
    recipes = [Recipe(steps=steps) for steps in ([{"op": op}] for op in STEPS)]
    recipes += [Recipe(steps=steps) for steps in _VARIANTS]
    recipes += [Recipe(steps=[_TURN, {"op": "grid_mask"}], visible_by="mask", box_from="outline")]
    for name in BUNDLED:
        dataset = load_dataset(APP_FOLDER / "sample_data" / name)
        samples = [_small(sample) for sample in dataset[:2]]
        for recipe in recipes:
            yield partial(_draw, recipe, samples)
        if len(samples[0].detections):
            yield partial(_suppress, samples[0])
        yield partial(_explain, samples[0])
        for recipe in recipes:
            yield partial(measure, recipe, samples, draws=2)


def load() -> None:
    """Bring the kernels that have been compiled into memory, which takes some seconds, and compile none."""
    for exercise in exercises():
        with suppress(compiling.NotCompiled), compiling.on_compile(compiling.refuse):
            exercise()


def _small(sample: Sample) -> Sample:
    """A few frames have the types of all. The app holds its samples read-only."""
    if sample.kind != "image":
        middle = slice(len(sample.image) // 2, len(sample.image) // 2 + 2)
        sample = sample.but(image=sample.image[middle], mask=None if sample.mask is None else sample.mask[middle])
    return freeze(sample)


def _draw(recipe: Recipe, samples: list[Sample]) -> object:
    return list(recipe.trace(samples[0], dataset=samples).stages)


def _suppress(sample: Sample) -> None:
    found = sample.detections
    judge(sample.boxes, found[:1], found)
    boxes, scores = found.xyxy, found.scores
    scattered = np.arange(4000.0).reshape(-1, 4)
    ops.nms(scattered, scattered[:, 0])
    explain.suppressors(boxes, scores)
    explain.decayed_scores(boxes, scores, [0])
    explain.matrix_suppressors(explain.box_overlaps(boxes, boxes), scores)
    explain.fusion(boxes, scores)
    corners = boxes[:, [[0, 1], [2, 1], [2, 3], [0, 3]]]
    explain.rotated_suppressors(corners, scores)
    explain.rotated_overlaps(corners[:1], corners[:1])


def _explain(sample: Sample) -> None:
    explain.crop_attempts((*sample.size, 3), np.float32([[[0, 0, 1, 1]]]), seed=0)
    if sample.mask is not None:
        explain.pixel_draw(sample.mask, foreground=True, seed=0)
