"""Reads the image of a sample, which may be one file, a file for each channel or slice, or a blank canvas."""

from __future__ import annotations

from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError
from augscope.core.limits import MAX_CHANNELS
from augscope.formats.images import read_header, read_pixels, series
from augscope.formats.images.header import Header, check_size
from augscope.formats.index import Index
from augscope.formats.pairing.paths import folder_of
from augscope.formats.storage.files import File

_CANVAS_GREY = 128


class ImageReader:
    """Decodes the images of an index, and remembers their headers."""

    def __init__(self, index: Index) -> None:
        self._index = index
        self._headers: dict[int, Header] = {}

    def __reduce__(self) -> tuple[Any, ...]:
        return ImageReader, (self._index,)

    def files(self, at: int) -> tuple[File, ...]:
        """Return all the files of an image."""
        file = self._index.images[at]
        return self._index.channel_files.get(at) or self._index.slice_files.get(at) or ((file,) if file else ())

    def stated_header(self, at: int) -> Header:
        """Return what the labels say of an image."""
        return Header(tuple(self._index.stated[at].tolist()), np.dtype(np.uint8))

    def header(self, at: int) -> Header:
        """Return what an image's file says of itself."""
        if at not in self._headers:
            self._headers[at] = self._read_header(at)
        return self._headers[at]

    def declared_channels(self, at: int) -> int:
        """Return how many channels data.yaml or dataset.json says that an image has; 0 where none does."""
        file = self._index.images[at]
        return self._index.bands.get(folder_of(file.name), 0) if file else 0

    def pixels(self, at: int, at_least: int | None = None) -> NDArray[Any]:
        """Decode an image. `at_least` is as for `read_pixels`."""
        files = self.files(at)
        if at in self._index.slice_files:
            return series.read_pixels(files)
        if at in self._index.channel_files:
            return self._joined_channels(at, files)
        if not files:
            extents = self.header(at).extents
            check_size(self._index.names[at], extents)
            return np.full((*extents, 3), _CANVAS_GREY, np.uint8)
        pixels = read_pixels(files[0], at_least=at_least)
        axis = self._band_axis(at, pixels.shape[:-1])
        if axis is not None and self.header(at).kind == "image":
            return np.ascontiguousarray(np.moveaxis(pixels, axis, 2)).reshape(*self.header(at).extents, -1)
        return pixels

    def _joined_channels(self, at: int, files: tuple[File, ...]) -> NDArray[Any]:
        header = self.header(at)
        check_size(files[0].name, header.extents, len(files) * header.dtype.itemsize)
        for file in files[1:]:
            if read_header(file).extents != header.extents:
                raise DataError(f"{file.name} has another size than {files[0].name}, a channel of the same image.")
        return np.concatenate([read_pixels(file) for file in files], axis=-1)

    def _read_header(self, at: int) -> Header:
        file = self._index.images[at]
        if file is None:
            return self.stated_header(at)
        if at in self._index.slice_files:
            return series.read_header(self._index.slice_files[at])
        header = read_header(file)
        axis = self._band_axis(at, header.extents)
        if axis is None or header.kind != "volume":
            return header
        bands = header.extents[axis]
        guess = ""
        if bands != self.declared_channels(at):
            guess = f"Its {bands} planes are read as the channels of one image, since its mask is flat."
        extents = header.extents[1:] if axis == 0 else header.extents[:2]
        return header._replace(extents=extents, kind="image", affine=None, guess=guess)

    def _band_axis(self, at: int, extents: tuple[int, ...]) -> int | None:
        """Return the axis of what looks like a volume that is channels: as declared, or as a flat mask shows."""
        if len(extents) != 3:
            return None
        declared = self.declared_channels(at)
        if declared in (extents[0], extents[2]):
            return 0 if extents[0] == declared else 2
        file, masks = self._index.images[at], self._index.masks.get(at)
        if not (file and masks and file.suffix in (".tif", ".tiff", ".npy")):
            return None
        try:
            flat = read_header(masks[0]).extents
        except DataError:  # Reading the mask reports it.
            return None
        for axis, others in ((0, extents[1:]), (2, extents[:2])):
            if flat == others and extents[axis] <= MAX_CHANNELS:
                return axis
        return None
