"""The settings that shape a recipe, under Ultralytics' own keys and with its defaults."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from typing import Annotated, Any

from augscope.core.parameters import Choice, Drawn, Flag, Number, parameters
from augscope.core.settings import Settings

STRIDE = 32

_TASKS = ("detect", "segment", "pose", "obb", "semantic", "depth", "classify")
_WARPING = ("task", ("detect", "segment", "pose", "obb", "semantic", "depth"))
_MIXING = ("task", ("detect", "segment", "pose", "obb", "semantic"))


@dataclass(frozen=True, kw_only=True)
class _KeyNumber(Number):
    """One number, by default a probability or a share."""

    low: float = 0
    high: float = 1
    drawn: bool = False


@dataclass(frozen=True, kw_only=True)
class _Side(_KeyNumber):
    """Training takes the longer of two sides."""

    def _check(self, value: Any) -> Drawn:
        sides = value if isinstance(value, list | tuple) and value else [value]
        return max(map(self.one, sides))


@dataclass(frozen=True, kw_only=True)
class _Gain(_KeyNumber):
    """One number that reaches either way from a factor of 1, or the two ends of the factor."""

    def _check(self, value: Any) -> Drawn:
        return self.pair(value) if isinstance(value, list | tuple) else self.one(value)


class UltralyticsKeys(Settings):
    """Ultralytics' settings of augmentation. Each control is labelled with its key."""

    imgsz: Annotated[
        int,
        _Side(
            label="imgsz",
            help="The side of the training images, rounded up to a multiple of 32.",
            low=1,
            high=32_000,
            usual=(160, 1600),
            step=STRIDE,
            integer=True,
        ),
    ] = 640
    scale: Annotated[
        Drawn, _Gain(label="scale", help="Images are scaled by 1 - scale to 1 + scale.", high=100, usual=(0, 0.9))
    ] = 0.5
    mosaic: Annotated[float, _KeyNumber(label="mosaic", help="The chance of joining four images.", needs=_MIXING)] = 1.0
    translate: Annotated[
        float,
        _KeyNumber(
            label="translate", help="The largest shift, as a share of imgsz.", high=100, usual=(0, 0.9), needs=_WARPING
        ),
    ] = 0.1
    degrees: Annotated[
        float,
        _KeyNumber(
            label="degrees", help="The largest turn either way.", high=3600, usual=(0, 180), step=1, needs=_WARPING
        ),
    ] = 0.0
    shear: Annotated[
        float,
        _KeyNumber(
            label="shear", help="The largest shear, in degrees.", high=89, usual=(0, 20), step=0.5, needs=_WARPING
        ),
    ] = 0.0
    perspective: Annotated[
        float,
        _KeyNumber(
            label="perspective", help="The largest tilt.", high=0.1, usual=(0, 0.001), step=1e-5, needs=_WARPING
        ),
    ] = 0.0
    fliplr: Annotated[float, _KeyNumber(label="fliplr", help="The chance of mirroring left and right.")] = 0.5
    flipud: Annotated[float, _KeyNumber(label="flipud", help="The chance of mirroring top and bottom.")] = 0.0
    hsv_h: Annotated[
        float, _KeyNumber(label="hsv_h", help="The largest change of hue, in turns.", usual=(0, 0.1), step=0.001)
    ] = 0.015
    hsv_s: Annotated[float, _KeyNumber(label="hsv_s", help="The largest relative change of saturation.")] = 0.7
    hsv_v: Annotated[float, _KeyNumber(label="hsv_v", help="The largest relative change of brightness.")] = 0.4
    mixup: Annotated[float, _KeyNumber(label="mixup", help="The chance of blending two images.", needs=_MIXING)] = 0.0
    cutmix: Annotated[
        float, _KeyNumber(label="cutmix", help="The chance of pasting a part of another image.", needs=_MIXING)
    ] = 0.0
    copy_paste: Annotated[
        float, _KeyNumber(label="copy_paste", help="The share of outlined objects that are pasted.", needs=_MIXING)
    ] = 0.0
    copy_paste_mode: Annotated[
        str,
        Choice(
            label="copy_paste_mode",
            help="Whether pasted objects come from the mirror image or from another image.",
            options={"flip": "flip", "mixup": "mixup"},
            needs=_MIXING,
            main=False,
        ),
    ] = "flip"
    erasing: Annotated[
        float, _KeyNumber(label="erasing", help="The chance of erasing a rectangle.", needs=("task", ("classify",)))
    ] = 0.4
    rect: Annotated[
        bool, Flag(label="rect", help="Keep the images' shapes, with no mixing.", needs=_WARPING, main=False)
    ] = False
    task: Annotated[
        str, Choice(label="task", help="What the model predicts.", options={task: task for task in _TASKS}, main=False)
    ] = "detect"
    seed: Annotated[
        int,
        _KeyNumber(label="seed", help="Fixes every draw.", low=-(2**63), high=2**64, step=1, integer=True, main=False),
    ] = 0


DEFAULTS: Mapping[str, Any] = {**dict(UltralyticsKeys()), "auto_augment": "randaugment"}
"""The settings that shape a recipe, with the values that Ultralytics gives those that a file leaves out."""


def keys_in(given: Mapping[str, Any]) -> UltralyticsKeys:
    """Pick the keys of augmentation from a file's settings, and check them. One that is empty has its default."""
    values = {name: given[name] for name in parameters(UltralyticsKeys) if given.get(name) is not None}
    if values.get("task") == "classify":
        values.setdefault("imgsz", 224)
    return UltralyticsKeys(**values)


def in_effect(given: Mapping[str, Any]) -> dict[str, Any]:
    """Return all settings as the training loader has them, once the task and ``rect`` have overruled some."""
    settings = {**DEFAULTS, **given, **dict(keys_in(given))}
    settings["imgsz"] = math.ceil(settings["imgsz"] / STRIDE) * STRIDE
    if settings["rect"] or settings["task"] in ("depth", "classify"):
        settings.update(mosaic=0, mixup=0, cutmix=0)
    if settings["task"] == "depth":
        settings["copy_paste"] = 0
    return settings
