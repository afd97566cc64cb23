"""Knows the images that a model is scored on, so that none of them is also trained on."""

from __future__ import annotations

import zlib
from collections import defaultdict
from collections.abc import Sequence
from concurrent.futures import ThreadPoolExecutor
from functools import partial
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError
from augscope.core.progress import Progress
from augscope.formats import FileDataset

_THREADS, _BATCH = 4, 64
_ROWS_READ = 16

_PixelKey = tuple[tuple[int, ...], int]


class ScoredImages:
    """Some of a dataset's images, by a checksum of a few of their rows."""

    def __init__(self, dataset: FileDataset, indices: Sequence[int], progress: Progress) -> None:
        self._indices: dict[_PixelKey | None, list[int]] = defaultdict(list)
        indices = [index for index in indices if dataset.image_file(index)]
        with ThreadPoolExecutor(_THREADS) as pool:
            for start in range(0, len(indices), _BATCH):
                progress(start, len(indices), "Reading the images of val and test")
                batch = indices[start : start + _BATCH]
                for index, key in zip(batch, pool.map(partial(_key_of_sample, dataset), batch), strict=True):
                    self._indices[key].append(index)

    def copy_of(self, dataset: FileDataset, pixels: NDArray[Any]) -> int | None:
        """Return the index of an image with the very same pixels, if there is one."""
        for index in self._indices.get(_key(pixels), ()):
            if np.array_equal(dataset.read(index, mask=False).image, pixels, equal_nan=True):
                return index
        return None


def _key_of_sample(dataset: FileDataset, index: int) -> _PixelKey | None:
    try:
        return _key(dataset.read(index, mask=False).image)
    except DataError:
        return None  # It is reported when its turn to be copied comes.


def _key(pixels: NDArray[Any]) -> _PixelKey:
    return pixels.shape, zlib.crc32(pixels[:: len(pixels) // _ROWS_READ + 1].tobytes())
