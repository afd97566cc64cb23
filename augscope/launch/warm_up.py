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
from augscope.core.boxes import Boxes
from augscope.core.cache import freeze
from augscope.core.errors import AugscopeError
from augscope.core.parameters import Choice, parameters
from augscope.core.sample import Sample
from augscope.core.settings import Settings
from augscope.core.shapes import Polygons, rings_of
from augscope.formats import load_dataset
from augscope.launch.served import APP_FOLDER, BUNDLED
from augscope.recipe import Recipe
from augscope.statistics import judge, measure
from augscope.steps import STEPS
from augscope_ops import explain

_TURN = {"op": "affine", "degrees": 10}
_VARIANTS: list[list[dict[str, Any]]] = [
    [{"op": "affine", "scale": 0.8}],
    [_TURN | {"perspective": 0.0001}],
    [{"op": "color", "hue": 0.1, "contrast": 1.2}],
    [{"op": "color", "brightness": 0.1, "red": 1.1}, {"op": "gamma", "gamma": 1.2}],
    [{"op": "downscale", "scale": 0.3}, {"op": "blur", "sigma": 20}],
    [{"op": "resize", "size": 64}, {"op": "downscale", "scale": 0.5}],
    [{"op": "grid_mask", "angle": 0.3, "blank_mask": True}, _TURN],
    [{"op": "erase"}, {"op": "distorted_crop"}, {"op": "resize"}],
    [{"op": "foreground_crop", "foreground_share": 0.5, "balance": True, "pad": True}],
    [{"op": "yolo_mosaic", "size": 64}, _TURN, {"op": "cutmix"}, _TURN, {"op": "flip"}],
]
"""Settings that take other kernels than a step's defaults."""


def exercises() -> Iterator[Callable[[], object]]:
    """Yield each piece of work, in the order in which a new visitor is likely to need it."""
    usual = [Recipe(steps=[{"op": op}]) for op in STEPS]
    variants = [Recipe(steps=steps) for steps in _VARIANTS]
    choices = [Recipe(steps=[{"op": op} | choice]) for op, step in STEPS.items() for choice in _choices(step)]
    choices += [Recipe(steps=[{"op": "cutmix"}, _TURN, {"op": "grid_mask"}], **choice) for choice in _choices(Recipe)]
    photos = _samples_of("photos")
    yield partial(_explain, photos[0])
    for recipes in (usual, variants, choices):
        yield from (partial(draw, recipe, photos) for recipe in recipes)
        yield from (partial(_measure, recipe, photos) for recipe in recipes)
        if recipes is usual:
            yield partial(_suppress, photos[0])
    for name in [name for name in BUNDLED if name != "photos"]:
        samples = _samples_of(name)
        yield from (partial(draw, recipe, samples) for recipe in usual + variants)
        yield partial(_explain, samples[0])
    yield partial(_draw_polygons, (8, 8))
    labelled = [_with_every_label("a"), _with_every_label("b")]
    for recipe in usual + variants + choices:
        yield partial(draw, recipe, labelled)
        yield partial(_measure, recipe, labelled)


def _samples_of(name: str) -> list[Sample]:
    return [_small(sample) for sample in load_dataset(APP_FOLDER / "sample_data" / name)[:2]]


def _choices(settings: type[Settings]) -> Iterator[dict[str, Any]]:
    """Each option of each parameter that has a few."""
    for name, kind in parameters(settings).items():
        if isinstance(kind, Choice):
            yield from ({name: option} for option in kind.options if option != settings.model_fields[name].default)


def _small(sample: Sample) -> Sample:
    """A few frames and detections have the types of all. The app holds its samples read-only."""
    if sample.kind != "image":
        middle = slice(len(sample.image) // 2, len(sample.image) // 2 + 2)
        sample = sample.but(image=sample.image[middle], mask=None if sample.mask is None else sample.mask[middle])
    return freeze(sample.but(detections=sample.detections[:20]))


def _with_every_label(name: str) -> Sample:
    """No bundled sample has keypoints or rotated boxes. Like the commands' samples, this one is writable."""
    diamond = np.array([[[16.0, 0], [32, 16], [16, 32], [0, 16]]])
    shapes: dict[str, Any] = {"corners": diamond, "outlines": [diamond], "keypoints": [[[16, 16, 2]]]}
    boxes, found = (Boxes.of([[0, 0, 32, 32]], scores=scores, **shapes) for scores in (None, [0.5]))
    return Sample(name, np.zeros((32, 32, 3), np.uint8), np.eye(32, dtype=np.uint8), boxes, found)


def draw(recipe: Recipe, samples: list[Sample]) -> Sample | None:
    """Make a draw as a page does, and return its result; None where the steps do not suit the sample."""
    try:
        trace = recipe.trace(samples[0], dataset=samples)
        list(trace.stages)
        list(map(rings_of, trace.tracked.boxes.segments))
    except AugscopeError:
        return None
    return trace.result


def _draw_polygons(size: tuple[int, int]) -> None:
    """Label files of polygons have kernels of their own. The sample photos' masks are files."""
    points = np.array([0, 0, 8, 0, 0, 8, np.nan, np.nan], np.float32)
    Polygons(points.tobytes(), size).patch()


def _measure(recipe: Recipe, samples: list[Sample]) -> None:
    with suppress(AugscopeError):
        measure(recipe, samples, draws=2, indices=[0])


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
    explain.crop_attempts((*sample.size, 3), np.array([[[0, 0, 1, 1]]], np.float32), seed=0)
    if sample.mask is not None:
        explain.pixel_draw(sample.mask, foreground=True, seed=0)
