"""Ultralytics' settings as the steps of a recipe."""

from __future__ import annotations

import math
from collections.abc import Iterator, Mapping
from typing import Any

from augscope.core.errors import RecipeError
from augscope.recipe.ultralytics.settings import in_effect

Entry = dict[str, Any]

OUTLINE_RULES: Entry = {"box_from": "outline", "min_visible": 0.01}
"""How boxes move and are dropped where the label files hold polygons."""

_BOX_RULES: Entry = {"box_from": "corners", "min_visible": 0.1}
_SMALLEST_SCALE = 1e-3


def recipe_document(given: Mapping[str, Any]) -> Entry:
    """Return the recipe that does to a sample what Ultralytics' training loader does with some settings."""
    settings = in_effect(given)
    if settings["task"] == "classify":
        return {"seed": settings["seed"], "steps": list(_classifying(settings))}
    return {
        "seed": settings["seed"],
        **_rules(settings),
        "visible_by": "bounds",
        "min_size": 2,
        "max_aspect_ratio": 100,
        "unpaired_keypoints": "skip",
        "steps": [*_placing(settings), *_colouring(settings), *_flipping(settings)],
    }


def _rules(settings: Entry) -> Entry:
    return OUTLINE_RULES if settings["task"] in ("segment", "obb") else _BOX_RULES


def _scale_range(scale: float | tuple[float, float]) -> float | list[float]:
    if isinstance(scale, tuple):
        return [max(end, _SMALLEST_SCALE) for end in scale]
    return _around(1, scale, _SMALLEST_SCALE)


def _around(middle: float, reach: float, least: float = -math.inf) -> float | list[float]:
    return [max(round(middle - reach, 12), least), round(middle + reach, 12)] if reach else middle


def _placing(settings: Entry) -> Iterator[Entry]:
    size = [settings["imgsz"]] * 2
    share = settings["copy_paste"]
    fitted = {"size": size, "fit": "cover" if settings["task"] == "semantic" else "inside"}
    pasting = {"op": "copy_paste", "share": share, "max_overlap": 0.3}
    yield {"op": "letterbox", **fitted, "pad": False}
    if settings["mosaic"]:
        yield {"op": "yolo_mosaic", **fitted, "p": settings["mosaic"]}
    if share and settings["copy_paste_mode"] == "flip":
        yield pasting | {"source": "mirror"}
    yield {
        "op": "affine",
        "size": None if settings["rect"] else size,
        "fill": None,
        "scale": _scale_range(settings["scale"]),
        **{name: _around(0, settings[name]) for name in ("degrees", "perspective")},
        **{f"{name}_{axis}": _around(0, settings[name]) for name in ("translate", "shear") for axis in "xy"},
    }
    if share and settings["copy_paste_mode"] == "mixup":
        yield pasting | {"p": share, "skip_empty": True}
    if settings["mixup"]:
        yield {"op": "mixup", "alpha": 32, "p": settings["mixup"]}
    if settings["cutmix"]:
        yield {"op": "yolo_cutmix", "min_share": _rules(settings)["min_visible"], "p": settings["cutmix"]}


def _colouring(settings: Entry) -> Iterator[Entry]:
    hue, saturation, value = (settings[f"hsv_{name}"] for name in "hsv")
    if hue or saturation or value:
        yield {"op": "color", "hue": _around(0, hue), "saturation": _around(1, saturation), "value": _around(1, value)}


def _flipping(settings: Entry) -> Iterator[Entry]:
    for name, axis in (("flipud", "vertical"), ("fliplr", "horizontal")):
        if settings[name]:
            yield {"op": "flip", "axis": axis, "p": settings[name]}


def _classifying(settings: Entry) -> Iterator[Entry]:
    if isinstance(settings["scale"], tuple) or settings["scale"] > 1:
        raise RecipeError("scale must be one number from 0 to 1 for the task classify")
    areas = [max(round(1 - settings["scale"], 12), 1e-6), 1]
    yield {"op": "distorted_crop", "min_object_covered": 0, "area_range": areas, "aspect_ratio_range": [3 / 4, 4 / 3]}
    yield {"op": "resize", "size": [settings["imgsz"]] * 2}
    yield from _flipping(settings)
    if not settings["auto_augment"]:
        yield from (step | {"contrast": step["value"]} for step in _colouring(settings))
    if settings["erasing"]:
        yield {"op": "erase", "p": settings["erasing"]}
