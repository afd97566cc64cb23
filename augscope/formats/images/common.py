"""JPEG, PNG, WebP, AVIF, BMP, GIF and their like, through Pillow."""

from __future__ import annotations

import contextlib
from typing import IO, Any

import imagecodecs
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageSequence, UnidentifiedImageError

from augscope.core.errors import DataError
from augscope.core.limits import MAX_CLIP_PIXELS, MAX_PIXELS
from augscope.formats.images.header import Header, check_size, upright, upright_size

# Pillow's own guard would refuse images that are within our limit.
if Image.MAX_IMAGE_PIXELS is not None:
    Image.MAX_IMAGE_PIXELS = max(Image.MAX_IMAGE_PIXELS, MAX_PIXELS)

# Named one by one, since some of Pillow's other formats start outside programs.
_FORMATS = ("JPEG", "PNG", "BMP", "GIF", "PPM", "WEBP", "AVIF")
_ORIENTATION = 0x0112


def header(stream: IO[bytes], name: str) -> Header:
    """Read an image's header."""
    return _open(stream, name)[1]


def decode(stream: IO[bytes], name: str, *, labels: bool = False, at_least: int | None = None) -> NDArray[Any]:
    """Decode an image.

    With `labels`, a palette's indices are kept instead of its colours. With `at_least`, a JPEG may come back
    reduced, to no less than that on either side.
    """
    picture, head = _open(stream, name)
    if head.kind == "clip":
        clip = np.empty((*head.extents, 3), np.uint8)
        for target, frame in zip(clip, ImageSequence.Iterator(picture), strict=False):
            target[...] = np.asarray(frame.convert("RGB"))
        return clip
    pixels: NDArray[Any]
    if head.dtype == np.uint16 and picture.mode in ("RGB", "RGBA"):
        stream.seek(0)
        pixels = imagecodecs.png_decode(stream.read())  # Pillow would drop the low byte.
        pixels = pixels[..., :1] if pixels.shape[-1] == 2 else pixels
    elif picture.format == "JPEG" and picture.mode == "RGB" and not at_least and (whole := _whole_jpeg(stream)):
        pixels = imagecodecs.jpeg8_decode(whole, outcolorspace="RGB")  # Pillow's pixels, without its two copies.
    else:
        if at_least:
            picture.draft(None, (at_least, at_least))
        pixels = np.asarray(_plain(picture, labels)).astype(head.dtype, copy=False)
    return upright(np.atleast_3d(pixels), head.orientation)


def _whole_jpeg(stream: IO[bytes]) -> bytes | None:
    """Return a JPEG that ends as it should. Any other is left to Pillow, which never fills in what is missing."""
    stream.seek(0)
    content = stream.read()
    return content if content.endswith(b"\xff\xd9") else None


def _plain(picture: Image.Image, labels: bool) -> Image.Image:
    if labels and picture.mode in ("P", "1"):
        return picture
    if picture.mode in ("P", "PA", "LA"):
        return picture.convert("RGBA" if picture.has_transparency_data else "RGB")
    if picture.mode in ("CMYK", "YCbCr"):
        return picture.convert("RGB")
    return picture.convert("L") if picture.mode == "1" else picture


def _open(stream: IO[bytes], name: str) -> tuple[Image.Image, Header]:
    start = stream.read(32)
    stream.seek(0)
    try:
        picture = Image.open(stream, formats=_FORMATS)
    except UnidentifiedImageError as error:
        raise DataError(f"{name} is not an image of a known format, or its header is damaged.") from error
    except Image.DecompressionBombError as error:
        raise DataError(f"{name} claims more pixels than the limit of {MAX_PIXELS:,}.") from error
    width, height = picture.size
    deep = picture.mode.startswith("I") or (picture.format == "PNG" and start[24] == 16)
    whole_type = np.uint16 if deep else np.uint8
    dtype = np.dtype(np.float32 if picture.mode == "F" else whole_type)
    check_size(name, (height, width), dtype.itemsize * len(picture.getbands()))
    # A phone's JPEG with a second image inside is no animation.
    if picture.format != "MPO" and getattr(picture, "is_animated", False):
        kept, note = frames_kept(picture.n_frames, height, width)  # type: ignore[attr-defined]
        return picture, Header((kept, height, width), np.dtype(np.uint8), "clip", note=note)
    orientation = _orientation(picture)
    lossy = picture.format in ("JPEG", "MPO", "AVIF") or start[8:16] == b"WEBPVP8 "
    size = upright_size(height, width, orientation)
    head = Header(size, dtype, "image", orientation, lossy, stored_channels=len(picture.getbands()))
    return picture, head._replace(has_grey_palette=_has_grey_palette(picture))


def _has_grey_palette(picture: Image.Image) -> bool:
    if picture.mode != "P" or picture.palette is None:
        return False
    entries = bytes(picture.palette.palette)
    return entries[0::3] == entries[1::3] == entries[2::3]


def _orientation(picture: Image.Image) -> int:
    # Not `getexif`, which decodes a whole PNG to look for tags behind its pixels.
    if "exif" not in picture.info:
        return 1
    tags = Image.Exif()
    with contextlib.suppress(Exception):  # Damaged tags leave the image itself good.
        tags.load(picture.info["exif"])
        if tags.get(_ORIENTATION) in range(1, 9):
            return int(tags[_ORIENTATION])
    return 1


def frames_kept(frames: int, height: int, width: int) -> tuple[int, str]:
    """Return how many frames of a clip fit the limit, and a note if that is not all."""
    kept = min(frames, max(1, MAX_CLIP_PIXELS // (height * width)))
    return kept, f"Only its first {kept:,} frames are read." if kept < frames else ""
