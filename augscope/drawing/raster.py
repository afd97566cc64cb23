"""Turning any window of a pane into 8-bit RGB of a bounded size."""

from __future__ import annotations

import base64
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.core.cache import ByteCache
from augscope.drawing.canvas import ArrayCanvas
from augscope.drawing.looks import Window, dots_of, is_dense, strokes_of
from augscope.drawing.scene import Pane, Tint
from augscope_ops import resize

RgbImage = NDArray[Any]
"""8-bit RGB."""

PREVIEWS = ByteCache(256 << 20)


def levels_of(image: NDArray[Any]) -> tuple[float, float] | None:
    """Return the values to show as black and white, or None for 8-bit images, which are shown as they are."""
    if image.dtype == np.uint8:
        return None

    def find() -> tuple[float, float]:
        stride = max(1, round((image[..., 0].size / 250_000) ** (1 / (image.ndim - 1))))
        values = image[(slice(None, None, stride),) * (image.ndim - 1)][..., :3].astype(np.float64)
        values = values[np.isfinite(values)]
        if not values.size:
            return 0.0, 1.0
        low, high = np.percentile(values, (0.1, 99.9))
        if low == high:
            low, high = min(values.min(), 0), values.max()
        return float(low), float(high if high > low else low + 1)

    return PREVIEWS.derived(image, "levels", find)


def fitted(window: Window, side: int) -> tuple[int, int]:
    """The height and width of a window, reduced until neither is past `side`."""
    height, width = window[3] - window[1], window[2] - window[0]
    scale = min(1.0, side / max(height, width))
    return max(1, round(height * scale)), max(1, round(width * scale))


def _reduced(image: NDArray[Any], size: tuple[int, int]) -> NDArray[Any]:
    """Shrink in a time set by the result: sample at twice its size, then average."""
    if image.shape[:2] == size:
        return image
    double = 2 * size[0], 2 * size[1]
    if image.dtype != np.uint8:
        image = resize(image, double, interpolation="nearest").astype(np.float32)
    elif image.shape[0] < double[0]:
        return cv2.resize(image, size[::-1]).reshape(*size, -1)
    elif image.shape[:2] != double:
        image = cv2.resize(image, double[::-1]).reshape(*double, -1)
    return resize(image, size)


def _photo(pane: Pane, window: Window, size: tuple[int, int]) -> RgbImage:
    x1, y1, x2, y2 = window
    channels = pane.image.shape[2]
    shown = pane.image[y1:y2, x1:x2, : channels if channels in (3, 4) else 1 if channels < 3 else 3]
    small = _reduced(shown, size)
    colour = small[..., :3]
    if levels := pane.levels or levels_of(pane.image):
        with np.errstate(all="ignore"):
            stretched = (colour.astype(np.float32) - levels[0]) * np.float32(255 / (levels[1] - levels[0]))
        colour = np.nan_to_num(stretched + 0.5).clip(0, 255).astype(np.uint8)
    if channels == 4 and pane.image.dtype == np.uint8:
        rows, columns = np.ogrid[: size[0], : size[1]]
        board = np.where((rows // 8 + columns // 8) % 2, np.uint8(110), np.uint8(140))[..., None].repeat(3, 2)
        alpha = small[..., 3].astype(np.float32) / 255
        return cv2.blendLinear(np.ascontiguousarray(colour), board, alpha, 1 - alpha)
    return cv2.cvtColor(colour, cv2.COLOR_GRAY2RGB) if colour.shape[2] == 1 else np.array(colour, order="C")


def _tinted(picture: RgbImage, tint: Tint, pane: Pane, window: Window) -> RgbImage:
    labels = tint.plane
    for axis in (0, 1):
        start, end, count = window[1 - axis], window[3 - axis], picture.shape[axis]
        centres = start + (np.arange(count) + 0.5) * (end - start) / count
        labels = labels.take((centres * tint.plane.shape[axis] / pane.image.shape[axis]).astype(np.intp), axis)
    codes = tint.code(labels)
    table = np.zeros((256, 1, 3), np.uint8)
    table[1 : len(tint.colours) + 1, 0] = np.frombuffer(
        bytes.fromhex("".join(tint.colours).replace("#", "")), np.uint8
    ).reshape(-1, 3)
    colours = cv2.applyColorMap(codes, table)
    result = cv2.copyTo(cv2.addWeighted(picture, 1 - tint.opacity, colours, tint.opacity, 0), codes, picture.copy())
    if tint.edges:
        down, across = labels[1:] != labels[:-1], labels[:, 1:] != labels[:, :-1]
        edge = np.zeros(codes.shape, np.bool_)
        edge[1:] |= down
        edge[:-1] |= down
        edge[:, 1:] |= across
        edge[:, :-1] |= across
        cv2.copyTo(colours, codes * edge, result)
    return result


def paint_dense(picture: RgbImage, pane: Pane, window: Window, weight: int = 1) -> None:
    """Draw a pane's dense layers into a picture of `window`. `weight` multiplies the width of their lines."""
    layers = [layer for layer in pane.layers if is_dense(layer)]
    canvas = ArrayCanvas(picture, window, weight)
    canvas.strokes(list(strokes_of(pane, layers)))
    canvas.dots(list(dots_of(pane, layers)))


def backdrop(pane: Pane, window: Window, side: int) -> RgbImage:
    """Return a window's pixels with the tints laid over them. The result may be shared: copy it before drawing."""
    size = fitted(window, side)
    picture = PREVIEWS.derived(pane.image, ("photo", window, size, pane.levels), lambda: _photo(pane, window, size))
    for tint in pane.coloured_tints:
        picture = _tinted(picture, tint, pane, window)
    return picture


def data_uri(picture: RgbImage, *, exact: bool = False) -> str:
    """Encode an image for the browser: as JPEG, or as PNG where every pixel must be true."""
    kind, options = ("png", []) if exact else ("jpeg", [cv2.IMWRITE_JPEG_QUALITY, 88])
    content = cv2.imencode(f".{kind}", cv2.cvtColor(picture, cv2.COLOR_RGB2BGR), options)[1]
    return f"data:image/{kind};base64,{base64.b64encode(content.data).decode()}"


def encoded(pane: Pane, window: Window, side: int, *, exact: bool = False) -> str:
    """Return what the browser shows under the outlines: the window, its tints and its dense layers."""
    dense = any(map(is_dense, pane.layers))

    def make() -> str:
        picture = backdrop(pane, window, side)
        if not dense:
            return data_uri(picture, exact=exact)
        # Magnified pixels are enlarged first, or a painted line would be as wide as one of them.
        times = max(1, side // max(picture.shape[:2]))
        picture = cv2.resize(picture, None, fx=times, fy=times, interpolation=cv2.INTER_NEAREST)
        paint_dense(picture, pane, window)
        return data_uri(picture, exact=exact and times > 2)

    coloured = pane.coloured_tints
    if dense or any(tint.key is None or tint.plane.flags.writeable for tint in coloured):
        return make()
    tints = tuple((PREVIEWS.token(tint.plane), tint.key, tint.opacity, tint.edges) for tint in coloured)
    return PREVIEWS.derived(pane.image, ("encoded", window, side, exact, pane.levels, tints), make)
