"""A bounded sample of each set's images, brought to one size, type and number of channels."""

from __future__ import annotations

from collections.abc import Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError, Failure
from augscope.core.progress import Progress
from augscope.core.sample import Dataset, Sample
from augscope.statistics.pixels import spread

Image = NDArray[Any]

_BAND = 128
_MOST_BANDS = 6
_PREVIEW_SIDE = 320
_SAME_SIZE = (0.75, 1.34)
"""An image within these factors of the usual size is not resized, since that would smooth its noise and its blocks."""


@dataclass(frozen=True)
class ValueRange:
    """The values that count as black and as white. Twelve bits in a 16-bit type have their white at 4,095."""

    black: float
    white: float
    share: float
    """How much of the range of the images' type lies between the two."""

    @classmethod
    def of(cls, images: Sequence[Image]) -> ValueRange:
        """Find the levels of some images of one type."""
        dtype = images[0].dtype
        if dtype == np.uint8:
            return cls(0, 255, 1)
        black = min(0, *(float(image.min()) for image in images))
        white = max(float(image.max()) for image in images)
        if dtype.kind == "f":
            return cls(black, max(white, 1), 1)
        span = 2 ** max(int(white - black), 1).bit_length() - 1
        return cls(black, black + span, span / 2 ** (8 * dtype.itemsize))

    def shares(self, image: Image) -> NDArray[np.float32]:
        """Return values from 0 for black to 1 for white."""
        values = image.astype(np.float32)
        values -= self.black
        values /= self.white - self.black
        return values


def frames_of(
    dataset: Dataset, indices: Sequence[int], most: int, failures: list[Failure], progress: Progress, what: str
) -> Iterator[Sample]:
    """Yield up to `most` images, evenly spread. A clip or a volume gives several, if there are few samples."""
    if len(indices) > most:  # At random, so that no rhythm in the files' order can bias the sample.
        indices = [indices[at] for at in sorted(np.random.default_rng(0).choice(len(indices), most, replace=False))]
    for done, index in enumerate(indices):
        progress(done, len(indices), what)
        try:
            sample = dataset.read(index)
        except DataError as error:
            failures.append(Failure(dataset.names[index], str(error)))
            continue
        if sample.kind == "image":
            yield sample
        else:
            for frame in spread(len(sample.image), most // len(indices)):
                yield sample.frame(frame).but(name=f"{sample.name}, frame {frame + 1}")


def colours_only(image: Image) -> Image:
    """Return one channel or three, in a type that OpenCV can resize, and with no value that is not a number."""
    image = image[..., :3] if image.shape[-1] >= 3 else image[..., :1]
    if image.dtype in (np.uint8, np.uint16, np.int16):
        return image
    return np.nan_to_num(image.astype(np.float32), posinf=0, neginf=0)


def like(image: Image, example: Image, levels: ValueRange) -> Image:
    """Return an image in the type and with the channels of an `example`, whose set has those `levels`."""
    if image.dtype != example.dtype:
        values = ValueRange.of([image]).shares(image) * (levels.white - levels.black) + levels.black
        image = (values if example.dtype.kind == "f" else np.rint(values)).astype(example.dtype)
    if image.shape[-1] < example.shape[-1]:
        return image.repeat(3, -1)
    if image.shape[-1] > example.shape[-1]:
        return image.mean(-1, np.float32, keepdims=True).astype(image.dtype)
    return image


def resized(image: Image, height: int, width: int) -> Image:
    """Resize by area when shrinking, and else bilinearly."""
    method = cv2.INTER_AREA if height * width < image.shape[0] * image.shape[1] else cv2.INTER_LINEAR
    return cv2.resize(np.ascontiguousarray(image), (width, height), interpolation=method).reshape(height, width, -1)


def at_side(image: Image, side: float) -> Image:
    """Bring an image to about that long side, as a model's loader would."""
    height, width = image.shape[:2]
    factor = side / max(height, width)
    if _SAME_SIZE[0] <= factor <= _SAME_SIZE[1]:
        return image
    return resized(image, max(round(height * factor), 1), max(round(width * factor), 1))


def bounded(image: Image) -> Image:
    """Cut a large image down to evenly spread bands of its rows and columns, whose pixels stay as they are."""
    for axis in (0, 1):
        bands = image.shape[axis] // _BAND
        if bands > _MOST_BANDS:
            starts = np.array(spread(bands, _MOST_BANDS)) * _BAND
            image = image.take((starts[:, None] + np.arange(_BAND)).ravel(), axis)
    return np.ascontiguousarray(image)


def preview(image: Image) -> Image:
    """Return a small copy to look at."""
    return at_side(image, min(_PREVIEW_SIDE, max(image.shape[:2]))).copy()
