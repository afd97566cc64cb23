"""What a worse camera, or a harder compression, does to an image."""

from __future__ import annotations

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

import augscope_ops
from augscope.core.parameters import Drawn, DrawnWhole, Number
from augscope.core.sample import Kind
from augscope.steps.painting import PixelStep


class Blur(PixelStep):
    """Blur with a Gaussian, as a lens that is out of focus does."""

    on_gpu = "gains"

    sigma: Annotated[
        Drawn,
        Number(label="Sigma", help="The standard deviation, in pixels.", low=0, high=100, usual=(0, 10), step=0.1),
    ] = 1.5

    def paint(self, image: NDArray[Any], sigma: float) -> Any:
        """Blur each frame by itself, with reflected edges."""
        return augscope_ops.gaussian_blur(image, sigma)


class MotionBlur(PixelStep):
    """Smear along a line, as a camera that moves does."""

    on_gpu = "gains"

    length: Annotated[
        Drawn,
        Number(label="Length", help="The line's length, in pixels.", low=0, high=500, usual=(1, 50), step=0.5),
    ] = 9.0
    degrees: Annotated[
        Drawn,
        Number(
            label="Degrees",
            help="The line's direction, counter-clockwise from the horizontal.",
            low=-3600,
            high=3600,
            usual=(-180, 180),
            step=1,
        ),
    ] = 0.0

    def paint(self, image: NDArray[Any], length: float, degrees: float) -> Any:
        """The line is centred on each pixel, so labels stay where they are."""
        return augscope_ops.motion_blur(image, length, degrees)


class Noise(PixelStep):
    """Add Gaussian noise to each pixel and channel."""

    on_gpu = "gains"

    sigma: Annotated[
        Drawn,
        Number(
            label="Sigma",
            help="The standard deviation, as a share of the range from black to white.",
            low=0,
            high=1,
            usual=(0, 0.3),
            step=0.005,
        ),
    ] = 0.05

    def paint(self, image: NDArray[Any], sigma: float, seed: int, kind: Kind) -> Any:
        """Each frame gets noise of its own. The fourth channel of a volume is no alpha."""
        return augscope_ops.add_noise(image, sigma, seed=seed, keep_alpha=kind != "volume")


class Jpeg(PixelStep):
    """Compress as a JPEG file does."""

    title = "JPEG"

    quality: Annotated[
        DrawnWhole,
        Number(label="Quality", help="Lower gives coarser blocks.", low=1, high=100, step=1, integer=True),
    ] = 50

    def paint(self, image: NDArray[Any], quality: int, kind: Kind) -> Any:
        """The channels of a volume are no colours, so each is compressed by itself."""
        if kind == "volume" and image.shape[-1] > 1:
            channels = np.split(image, image.shape[-1], axis=-1)
            return np.concatenate([augscope_ops.compress_jpeg(channel, quality) for channel in channels], axis=-1)
        return augscope_ops.compress_jpeg(image, quality)


class Downscale(PixelStep):
    """Lower the resolution: shrink by area, and enlarge again."""

    on_gpu = "gains"

    scale: Annotated[
        Drawn,
        Number(label="Scale", help="The share of each side that is kept.", low=0.001, high=1, usual=(0.05, 1)),
    ] = 0.5

    def paint(self, image: NDArray[Any], scale: float) -> Any:
        """The result has the image's size."""
        return augscope_ops.downscale(image, scale)
