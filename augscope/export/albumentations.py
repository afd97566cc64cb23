"""Albumentations code: its own transforms where it has them, and small subclasses for the other steps on one image."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from augscope.export.script import (
    AFFINE_ARGUMENTS,
    GAIN_ARGUMENTS,
    JITTER_ARGUMENTS,
    Code,
    Script,
    Shown,
    block,
    call,
    constants,
    ends,
    given,
    indent,
    is_built_in,
    is_set,
    jitter_ranges,
    literal,
    span,
    turns,
)
from augscope.recipe import Recipe
from augscope.steps import Nms, RecipeEntry, Step
from augscope.steps.grid_mask import GRID_ARGUMENTS

TITLE = "Albumentations"

IMPORTS = [["import math", "import sys"], ["import albumentations as A", "import cv2", "import numpy as np"]]
_NEAREST = "cv2.INTER_NEAREST_EXACT"
_MASK_FILL = "IGNORE_LABEL or 0"

_MAIN = """\
image, mask = np.zeros((480, 640, 3), np.uint8), np.zeros((480, 640), np.uint8)
mask[100:300, 200:400] = 1
boxes = [[200, 100, 400, 300]]
result = transform(image=image, mask=mask, bboxes=boxes, labels=[1])
print(result["image"].shape, result["bboxes"])"""

TransformCall = tuple[str, dict[str, str]]
"""A class, and the code of its arguments but for ``p``."""


def obstacle(step: Any) -> str | None:
    """Say why Albumentations cannot express a step; None if it can."""
    if isinstance(step, Nms):
        return "Albumentations does not suppress detections"
    if not is_built_in(step) or step.op not in _TRANSFORMS:
        return "a transform sees one sample at a time" if step.traits.partners else "it has no such transform"
    if step.op in ("flip", "foreground_crop") and step.traits.uses_depth:
        return "this pipeline is for flat images"
    return None


def write(recipe: Recipe, shown: Shown) -> Code:
    """Write `transform`, a ``Compose`` over an image, its mask, boxes and keypoints."""
    script = Script(TITLE, shown)
    lines = [
        indent(heading if step is None else heading + "".join(f"\n{each}," for each in applied(script, step)))
        for _, step, heading in script.steps(recipe, obstacle)
    ]
    if all(isinstance(step, Step) and step.traits.effect == "paints" for step in script.written):
        lines.append(indent("A.NoOp(),  # passes the labels on"))
    script.note_labels(recipe)
    if shown.kind != "image":
        script.differs("This pipeline takes single images, not whole clips or volumes.")
    compose = call(
        "Compose",
        "\n".join(["[", *lines, "]"]),
        "# Leave this out where there are no boxes.\nbbox_params=" + _box_rules(script, recipe),
        keypoint_params='A.KeypointParams("xy", remove_invisible=False)',
        seed="SEED",
    )
    head = constants(SEED=recipe.seed % 2**32)
    return script.code("albumentations", IMPORTS, head, [f"transform = {compose}"], _MAIN)


def _box_rules(script: Script, recipe: Recipe) -> str:
    limits = {
        "min_visibility": recipe.min_visible,
        "min_width": recipe.min_size,
        "min_height": recipe.min_size,
        "max_accept_ratio": recipe.max_aspect_ratio,
    }
    options = {name: literal(limit) for name, limit in limits.items() if limit}
    if options:
        script.differs("Boxes are filtered after each transform, and by what that one leaves; augscope filters once.")
    if any(map(turns, script.written)):
        script.differs("A turned box is enclosed first and cut to the image then, and grows with each turn.")
    fixed = {"label_fields": '["labels"]', "clip": "True", "filter_invalid_bboxes": "True"}
    return call("A.BboxParams", '"pascal_voc"', **fixed, **options)


def applied(script: Script, step: RecipeEntry) -> list[str]:
    """Write a step's transforms, under one chance of running."""
    if step.is_random:
        script.differs("Ranges and p use Albumentations' random numbers: the same distribution, but other draws.")
    transforms, chance = _TRANSFORMS[step.op](script, step), literal(float(np.mean(step.p)))
    if len(transforms) == 1 or ends(step.p) == (1,):
        return [call(name, **options, p=chance) for name, options in transforms]
    members = [call(name, **options, p="1.0") for name, options in transforms]
    return [call("A.Sequential", block("[", members, "]"), p=chance)]


def _fills(script: Script, step: Any) -> dict[str, str]:
    return {"fill": script.fill(step), "fill_mask": _MASK_FILL}


def _resamples(script: Script) -> None:
    script.differs("OpenCV resamples in its own way, so pixels and the edges in masks differ a little.")


def _needs_common_types(script: Script) -> None:
    script.differs("Albumentations changes pixel values only in uint8 images, and in float32 ones from 0 to 1.")


def _resize(script: Script, step: Any) -> list[TransformCall]:
    _resamples(script)
    height, width = map(literal, step.size)
    options = {"height": height, "width": width, "mask_interpolation": _NEAREST}
    if step.interpolation == "area":
        options["area_for_downscale"] = '"image"'
    return [("A.Resize", options)]


def _letterbox(script: Script, step: Any) -> list[TransformCall]:
    _resamples(script)
    if is_set(step, "scale", "fit", "longest", "place"):
        place = literal(step.place if step.pad else None)
        return [
            ("Letterbox", given(step, "size", "fit", "longest", "scale") | {"place": place, "fill": script.fill(step)})
        ]
    height, width = map(literal, step.size)
    fitted = ("A.LongestMaxSize", {"max_size_hw": literal(step.size), "mask_interpolation": _NEAREST})
    padded = ("A.PadIfNeeded", {"min_height": height, "min_width": width, **_fills(script, step)})
    return [fitted, padded] if step.pad else [fitted]


def _affine(script: Script, step: Any) -> list[TransformCall]:
    _resamples(script)
    if is_set(step, "size", "perspective"):
        return [("Affine", given(step, "size", *AFFINE_ARGUMENTS, "perspective") | {"fill": script.fill(step)})]
    if is_set(step, "translate_x", "translate_y"):
        script.differs("A.Affine moves by whole pixels.")
    shears = {"x": span(step.shear_x, factor=-1), "y": span(step.shear_y, factor=-1)}
    options = {
        "rotate": span(step.degrees),
        "scale": span(step.scale),
        "keep_ratio": True,
        "translate_percent": {"x": span(step.translate_x), "y": span(step.translate_y)},
        "shear": shears,
    }
    return [("A.Affine", {name: literal(value) for name, value in options.items()} | _fills(script, step))]


def _rotate90(script: Script, step: Any) -> list[TransformCall]:
    low, high = span(step.turns)
    return [("A.RandomRotate90", {})] if (high - low) % 4 == 3 else [("QuarterTurns", given(step, "turns"))]


def _elastic(script: Script, step: Any) -> list[TransformCall]:
    script.note_elastic()
    return [("Elastic", given(step, "strength", "smoothness"))]


def _distorted_crop(script: Script, step: Any) -> list[TransformCall]:
    script.differs("A crop is drawn by TensorFlow's rules, but for rounding, and crowd regions steer it too.")
    return [("DistortedCrop", given(step, "min_object_covered", "area_range", "aspect_ratio_range", "max_attempts"))]


def _foreground_crop(script: Script, step: Any) -> list[TransformCall]:
    size = literal((step.size, step.size) if isinstance(step.size, int) else step.size)
    return [
        ("ForegroundCrop", {"size": size} | given(step, "foreground_share", "threshold", "value", "balance", "pad"))
    ]


def _erase(script: Script, step: Any) -> list[TransformCall]:
    script.differs("A.Erasing draws the aspect ratio uniformly, not its logarithm.")
    script.differs("An object is dropped by how much of its box is blanked, not of its own pixels.")
    options = {"scale": literal(step.area_range), "ratio": literal(step.aspect_ratio_range)}
    options |= {"fill": script.fill(step), "fill_mask": _MASK_FILL if step.blank_mask else "None"}
    return [("A.Erasing", options)] if step.count == 1 else [("Erasings", given(step, "count") | options)]


def _grid_mask(script: Script, step: Any) -> list[TransformCall]:
    script.differs("Objects that the grid hides keep their labels; augscope drops them.")
    return [("GridMask", given(step, *GRID_ARGUMENTS, "blank_mask"))]


def _color(script: Script, step: Any) -> list[TransformCall]:
    _needs_common_types(script)
    transforms: list[TransformCall] = []
    if is_set(step, *JITTER_ARGUMENTS):
        transforms.append(("A.ColorJitter", jitter_ranges(script, step)))
    if is_set(step, "red", "green", "blue"):
        transforms.append(("ChannelGains", given(step, *GAIN_ARGUMENTS)))
    elif is_set(step, "brightness") or not transforms:
        limits = {"brightness_limit": literal(span(step.brightness)), "contrast_limit": "(0, 0)"}
        transforms.append(("A.RandomBrightnessContrast", limits))
    return transforms


def _gamma(script: Script, step: Any) -> list[TransformCall]:
    _needs_common_types(script)
    return [("A.RandomGamma", {"gamma_limit": literal(span(step.gamma, factor=100))})]


def _blur(script: Script, step: Any) -> list[TransformCall]:
    return [("A.GaussianBlur", {"sigma_limit": literal(span(step.sigma, least=0.01))})]


def _motion_blur(script: Script, step: Any) -> list[TransformCall]:
    if span(step.length)[1] <= 1:
        return [("A.NoOp", {})]
    script.differs("A.MotionBlur draws a line of whole pixels, whose length is odd and at least 3.")
    lengths = tuple(int(end) // 2 * 2 + 1 for end in span(step.length, least=3))
    low, high = span(step.degrees, factor=-1)  # Its angles run clockwise, and a line repeats after half a turn.
    angles = (low % 180, low % 180 + min(high - low, 180))
    options = {"blur_limit": lengths, "angle_range": angles, "direction_range": (0, 0), "allow_shifted": False}
    return [("A.MotionBlur", {name: literal(value) for name, value in options.items()})]


def _noise(script: Script, step: Any) -> list[TransformCall]:
    _needs_common_types(script)
    return [("A.GaussNoise", {"std_range": literal(span(step.sigma))})]


def _jpeg(script: Script, step: Any) -> list[TransformCall]:
    _needs_common_types(script)
    script.differs("A.ImageCompression takes RGB for BGR, so its errors in red and blue are a little different.")
    return [("A.ImageCompression", {"quality_range": literal(span(step.quality))})]


def _downscale(script: Script, step: Any) -> list[TransformCall]:
    _needs_common_types(script)
    filters = block("{", ['"downscale": cv2.INTER_AREA', '"upscale": cv2.INTER_LINEAR'], "}")
    return [("A.Downscale", {"scale_range": literal(span(step.scale)), "interpolation_pair": filters})]


_TRANSFORMS: dict[str, Callable[[Script, Any], list[TransformCall]]] = {
    "flip": lambda script, step: [(f"A.{step.axis.title()}Flip", {})],
    "resize": _resize,
    "letterbox": _letterbox,
    "affine": _affine,
    "rotate90": _rotate90,
    "elastic": _elastic,
    "distorted_crop": _distorted_crop,
    "foreground_crop": _foreground_crop,
    "erase": _erase,
    "grid_mask": _grid_mask,
    "color": _color,
    "gamma": _gamma,
    "blur": _blur,
    "motion_blur": _motion_blur,
    "noise": _noise,
    "jpeg": _jpeg,
    "downscale": _downscale,
}
