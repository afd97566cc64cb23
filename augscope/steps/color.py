"""Colour jitter, and gamma."""

from __future__ import annotations

from typing import Annotated, Any

from numpy.typing import NDArray

import augscope_ops
from augscope.core.findings import Finding, FindingKind
from augscope.core.parameters import Drawn, Number
from augscope.core.sample import Kind, Sample
from augscope.steps.painting import PixelStep

NOT_RGB = FindingKind("not_rgb", "settings for colour meet an image that is not RGB", fault=False)

_RGB_ONLY = ("hue", "saturation", "red", "green", "blue")


def _factor(label: str, help: str, *, main: bool = True) -> Number:
    return Number(label=label, help=help, low=0, high=100, usual=(0, 2), main=main)


class Color(PixelStep):
    """Shift the hue, scale saturation, value, contrast and each channel, and add brightness."""

    title = "Colour"
    on_gpu = "gains"

    hue: Annotated[
        Drawn,
        Number(
            label="Hue",
            help="Added to the hue, in turns of the colour wheel.",
            low=-1,
            high=1,
            usual=(-0.5, 0.5),
            step=0.005,
        ),
    ] = 0.0
    saturation: Annotated[Drawn, _factor("Saturation", "A factor: 0 gives grey.")] = 1.0
    value: Annotated[Drawn, _factor("Value", "A factor on all channels: 0 gives black.")] = 1.0
    contrast: Annotated[Drawn, _factor("Contrast", "A factor on each pixel's distance from the mean grey.")] = 1.0

    brightness: Annotated[
        Drawn,
        Number(
            label="Brightness",
            help="Added to every channel, as a share of the range from black to white.",
            low=-1,
            high=1,
            usual=(-0.5, 0.5),
        ),
    ] = 0.0
    red: Annotated[Drawn, _factor("Red", "A factor on the red channel.", main=False)] = 1.0
    green: Annotated[Drawn, _factor("Green", "A factor on the green channel.", main=False)] = 1.0
    blue: Annotated[Drawn, _factor("Blue", "A factor on the blue channel.", main=False)] = 1.0

    def paint(self, image: NDArray[Any], kind: Kind, **settings: float) -> Any:
        """All frames are taken as one tall image, so that they have one mean and one range."""
        tall = image.reshape(-1, *image.shape[-2:])
        result = augscope_ops.adjust_color(tall, **settings, keep_alpha=kind != "volume")
        return result.reshape(image.shape) if image.ndim == 4 else result

    def findings(self, sample: Sample) -> list[Finding]:
        channels = sample.image.shape[-1]
        if channels in (0, 3) or (channels == 4 and sample.kind != "volume"):
            return []
        idle = [name for name in _RGB_ONLY if getattr(self, name) != Color.model_fields[name].default]
        if not idle:
            return []
        return [NOT_RGB(f"This image is not RGB, so these settings change nothing: {', '.join(idle)}.")]


class Gamma(PixelStep):
    """Darken or brighten the middle tones."""

    on_gpu = "can"

    gamma: Annotated[
        Drawn,
        Number(
            label="Gamma",
            help="Each value's share of white is raised to this power. Above 1 darkens.",
            low=0.01,
            high=100,
            usual=(0.2, 3),
        ),
    ] = 1.0

    def paint(self, image: NDArray[Any], gamma: float, kind: Kind) -> Any:
        """Black and white stay as they are."""
        return augscope_ops.adjust_gamma(image, gamma, keep_alpha=kind != "volume")
