"""MONAI's dictionary transforms for the steps on pixel values, and for scaling. They go into a pipeline that exists."""

from __future__ import annotations

from collections.abc import Callable
from typing import Any

import numpy as np

from augscope.export.script import Script, call, is_built_in, is_set, literal, span

TITLE = "MONAI"
IMPORTS = [["from monai import transforms as mt"]]

TransformValues = tuple[str, dict[str, Any]]
"""A class, and its arguments but for ``prob``."""


def obstacle(step: Any) -> str | None:
    """Say why no transform of MONAI's is written for a step; None if one is."""
    if not is_built_in(step) or step.op not in _TRANSFORMS:
        return "there is no such transform for MONAI"
    if step.op == "affine" and is_set(
        step, "degrees", "translate_x", "translate_y", "shear_x", "shear_y", "perspective", "size"
    ):
        return "only its scale can be written for MONAI"
    return None


def applied(script: Script, step: Any) -> list[str]:
    """Write a step's transforms."""
    script.differs('MONAI\'s transforms expect "image" to lie between 0 and 1, and do not clip it.')
    transforms, chance = _TRANSFORMS[step.op](script, step), float(np.mean(step.p))
    if len(transforms) > 1 and chance < 1:
        script.differs(f"Each transform of {step.op} decides by itself whether it runs.")
    return [
        call(
            f"mt.{name}", **{key: literal(value) for key, value in {"keys": "image", **options, "prob": chance}.items()}
        )
        for name, options in transforms
    ]


def _is_volume(script: Script) -> bool:
    return script.shown is not None and script.shown.kind == "volume"


def _zoom(script: Script, step: Any) -> list[TransformValues]:
    script.differs('RandZoomd scales every axis of "image" and "label". Add the keys of any other masks.')
    low, high = span(step.scale)
    options = {"keys": ("image", "label"), "min_zoom": low, "max_zoom": high, "padding_mode": "constant"}
    modes = ("trilinear" if _is_volume(script) else "bilinear", "nearest-exact")
    return [("RandZoomd", options | {"mode": modes, "allow_missing_keys": True})]


def _color(script: Script, step: Any) -> list[TransformValues]:
    def changes(factors: Any) -> tuple[float, ...]:
        return tuple(round(end - 1, 12) for end in span(factors))

    transforms: list[TransformValues] = []
    if is_set(step, "hue", "saturation"):
        script.differs("MONAI changes neither hue nor saturation, so those are left out.")
    if is_set(step, "value"):
        transforms.append(("RandScaleIntensityd", {"factors": changes(step.value)}))
    if is_set(step, "contrast"):
        transforms.append(("RandScaleIntensityFixedMeand", {"factors": changes(step.contrast)}))
    if is_set(step, "red", "green", "blue"):
        script.differs("MONAI draws the gains of all channels from one range, which spans those of the recipe.")
        gains = [end for factors in (step.red, step.green, step.blue) for end in span(factors)]
        transforms.append(("RandScaleIntensityd", {"factors": changes((min(gains), max(gains))), "channel_wise": True}))
    if is_set(step, "brightness"):
        transforms.append(("RandShiftIntensityd", {"offsets": span(step.brightness)}))
    return transforms


def _gamma(script: Script, step: Any) -> list[TransformValues]:
    script.differs("RandAdjustContrastd takes shares of the range between an image's own least and greatest values.")
    return [("RandAdjustContrastd", {"gamma": span(step.gamma)})]


def _blur(script: Script, step: Any) -> list[TransformValues]:
    script.differs("RandGaussianSmoothd draws a sigma for each axis, and darkens the edges.")
    return [("RandGaussianSmoothd", {"sigma_x": span(step.sigma), "sigma_y": span(step.sigma), "sigma_z": (0.0, 0.0)})]


def _noise(script: Script, step: Any) -> list[TransformValues]:
    low, high = span(step.sigma)
    if 0 < low < high:
        script.differs("RandGaussianNoised draws its sigma from 0 upwards.")
    return [("RandGaussianNoised", {"std": high, "sample_std": low < high})]


def _downscale(script: Script, step: Any) -> list[TransformValues]:
    if _is_volume(script):
        script.differs("RandSimulateLowResolutiond lowers the resolution of all three axes.")
    modes = {"downsample_mode": "area", "upsample_mode": "trilinear" if _is_volume(script) else "bilinear"}
    return [("RandSimulateLowResolutiond", {"zoom_range": span(step.scale), **modes})]


_TRANSFORMS: dict[str, Callable[[Script, Any], list[TransformValues]]] = {
    "affine": _zoom,
    "color": _color,
    "gamma": _gamma,
    "blur": _blur,
    "noise": _noise,
    "downscale": _downscale,
}
