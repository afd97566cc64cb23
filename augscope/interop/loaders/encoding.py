"""Writing other pixels as a sample's image files hold theirs."""

from __future__ import annotations

import gzip
import io
from collections.abc import Callable
from pathlib import Path
from typing import Any

import cv2
import nibabel
import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image

Encoder = Callable[[NDArray[Any]], bytes]

_ORIENTATION = 0x0112
_TURNS = Image.Transpose
_AS_STORED = {
    2: _TURNS.FLIP_LEFT_RIGHT,
    3: _TURNS.ROTATE_180,
    4: _TURNS.FLIP_TOP_BOTTOM,
    5: _TURNS.TRANSPOSE,
    6: _TURNS.ROTATE_90,
    7: _TURNS.TRANSVERSE,
    8: _TURNS.ROTATE_270,
}
"""What takes an upright image to the pixels that a file stores under each EXIF orientation."""

_OPTIONS: dict[str, dict[str, Any]] = {
    "JPEG": {"quality": 97, "subsampling": 0},
    "PNG": {"compress_level": 1},
    "WEBP": {"lossless": True, "method": 0},
    "BMP": {},
    "PPM": {},
    "GIF": {},
}


def encoder_like(path: Path, like: NDArray[Any]) -> Encoder | None:
    """Return what writes an image of the shape and type of `like` as that file is written. None for other formats."""
    name = path.name.lower()
    if name.endswith((".nii", ".nii.gz")):
        return _nifti(path)
    if name.endswith(".npy"):
        return _array(np.load(path, mmap_mode="r").shape, like, _npy)
    if name.endswith((".tif", ".tiff")):
        with tifffile.TiffFile(path) as file:
            shape = file.series[0].shape
        colours = "rgb" if shape[-1] in (3, 4) else "minisblack"
        return _array(shape, like, lambda stream, pixels: tifffile.imwrite(stream, pixels, photometric=colours))
    try:
        with Image.open(path) as image:
            kind, orientation = image.format, image.getexif().get(_ORIENTATION, 1)
    except OSError:
        return None
    kind = "JPEG" if kind == "MPO" else kind
    if kind not in _OPTIONS or like.ndim != 3:
        return None
    return _deep_png if like.dtype != np.uint8 else lambda pixels: _common(pixels, kind, orientation)


def _opaque(pixels: NDArray[Any]) -> NDArray[Any]:
    if pixels.shape[-1] == 4:
        pixels = pixels.copy()
        pixels[..., 3] = np.iinfo(pixels.dtype).max
    return pixels


def _common(pixels: NDArray[Any], kind: str, orientation: int) -> bytes:
    image = Image.fromarray(pixels[..., 0] if pixels.shape[-1] == 1 else _opaque(pixels))
    stream, options = io.BytesIO(), dict(_OPTIONS[kind])
    if orientation in _AS_STORED:  # Code that ignores the tag must go wrong on a probe too.
        image = image.transpose(_AS_STORED[orientation])
        options["exif"] = Image.Exif()
        options["exif"][_ORIENTATION] = orientation
    image.save(stream, kind, **options)
    return stream.getvalue()


def _deep_png(pixels: NDArray[Any]) -> bytes:
    order = [2, 1, 0, 3][: pixels.shape[-1]] if pixels.shape[-1] > 2 else [0]
    return cv2.imencode(".png", _opaque(pixels)[..., order])[1].tobytes()


def _npy(stream: io.BytesIO, pixels: NDArray[Any]) -> None:
    np.save(stream, pixels)


def _array(shape: tuple[int, ...], like: NDArray[Any], write: Callable[..., object]) -> Encoder | None:
    """The file may have its channels first."""
    extents = [side for side in shape if side > 1]
    layouts = (-1, 0)
    axis = next((at for at in layouts if [n for n in np.moveaxis(like, -1, at).shape if n > 1] == extents), None)
    if axis is None:
        return None

    def encode(pixels: NDArray[Any]) -> bytes:
        stream = io.BytesIO()
        write(stream, np.ascontiguousarray(np.moveaxis(pixels, -1, axis)).reshape(shape))
        return stream.getvalue()

    return encode


def _nifti(path: Path) -> Encoder:
    original: Any = nibabel.load(path)

    def encode(pixels: NDArray[Any]) -> bytes:
        volume = type(original)(pixels.reshape(original.shape), original.affine, original.header, dtype=pixels.dtype)
        content: bytes = volume.to_bytes()
        return gzip.compress(content, 1) if path.suffix.lower() == ".gz" else content

    return encode
