"""An ONNX file as ONNX Runtime runs it: its stated facts, and images as its input."""

from __future__ import annotations

import ast
import math
import os
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
from numpy.typing import NDArray

from augscope.core.errors import DataError
from augscope.core.limits import MAX_PIXELS
from augscope.interop.detectors.base import ModelError

OTHERWISE = "A Python function, given as FILE.py:NAME, can serve any model."

_PADDING = 114
_USUAL_SIZE = 640
_USUAL_STRIDE = 32
_ONLY_FATAL = 4
_TYPES = {"tensor(float)": np.float32, "tensor(float16)": np.float16, "tensor(uint8)": np.uint8}


class Letterboxed(NamedTuple):
    """An image in a model's input. The x, y of its `start` and its `extent` say where it lies on the `canvas`."""

    canvas: NDArray[np.uint8]
    start: NDArray[np.int64]
    extent: NDArray[np.int64]


class OnnxNetwork:
    """A network that takes one batch of images.

    Attributes
    ----------
    facts : dict
        What its exporter wrote about it.
    size : int array
        The height and width of its input.
    """

    def __init__(self, path: Path, size: int | None = None) -> None:
        self.path = path
        self._session = _open(path)
        self.facts = {key: _literal(text) for key, text in self._session.get_modelmeta().custom_metadata_map.items()}
        self._read_input(size)
        self._input_room: NDArray[Any] = np.zeros(0)

    @property
    def classes(self) -> dict[int, str]:
        """The names that the file gives its classes."""
        names = self.facts.get("names")
        if isinstance(names, list):
            names = dict(enumerate(names))
        if not isinstance(names, dict):
            return {}
        return {int(label): str(name) for label, name in names.items() if str(label).isdecimal()}

    def _read_input(self, size: int | None) -> None:
        name, inputs = self.path.name, self._session.get_inputs()
        if len(inputs) != 1 or len(inputs[0].shape) != 4 or inputs[0].type not in _TYPES:
            told = ", ".join(f"{each.name} {tuple(each.shape)} of {each.type}" for each in inputs)
            raise ModelError(f"{name} must take one batch of images, but takes {told}. {OTHERWISE}")
        self._input = inputs[0].name
        self._dtype = _TYPES[inputs[0].type]
        batch, *extents = (extent if isinstance(extent, int) and extent > 0 else 0 for extent in inputs[0].shape)
        self._channels_last = extents[2] in (1, 3) and extents[0] not in (1, 3)
        channels, *fixed = extents[2:] + extents[:2] if self._channels_last else extents
        self.batch = batch or 1
        self.channels = channels or 3
        self._is_dynamic = not any(fixed)
        if size and all(fixed) and fixed != [size, size]:
            raise ModelError(f"{name} takes only {fixed[1]} × {fixed[0]} pixels, so --size cannot be {size}.")
        try:
            self._stride = max(int(self.facts.get("stride", _USUAL_STRIDE)), 1)
            wanted = np.broadcast_to(np.array(size or self.facts.get("imgsz", _USUAL_SIZE), np.int64), 2).clip(1)
        except (TypeError, ValueError, OverflowError) as error:
            raise ModelError(f"{name} has an imgsz or a stride that is no size: {error}") from None
        self.size = np.where(fixed, fixed, -(-wanted // self._stride) * self._stride)
        if self.batch * math.prod(self.size.tolist()) > MAX_PIXELS:
            raise ModelError(f"The input of {name} would pass the limit of {MAX_PIXELS:,} pixels.")

    def blank(self) -> NDArray[np.uint8]:
        """Return an input that is all padding."""
        return np.full((*self.size, self.channels), _PADDING, np.uint8)

    def letterboxed(self, image: NDArray[Any], *, stretch: bool = False) -> Letterboxed:
        """Fit an image into the input as Ultralytics does, or with `stretch` fill the input with it."""
        size = np.array(image.shape[:2])
        fitted = self.size if stretch else np.maximum(np.rint(size * (self.size / size).min()), 1).astype(int)
        spare = self.size - fitted
        if self._is_dynamic:
            spare %= self._stride
        top, left = spare // 2
        canvas = np.full((*(fitted + spare), self.channels), _PADDING, np.uint8)
        resized = cv2.resize(self.as_bytes(image), fitted[::-1].tolist(), interpolation=cv2.INTER_LINEAR)
        canvas[top : top + fitted[0], left : left + fitted[1]] = resized.reshape(*fitted, -1)
        return Letterboxed(canvas, np.array([left, top]), fitted[::-1])

    def as_bytes(self, image: NDArray[Any]) -> NDArray[np.uint8]:
        """Return an image in 8 bits, with the input's channels or with one."""
        if image.ndim != 3:
            raise DataError("It is a clip or a volume, and the model takes single images.")
        if image.dtype == np.uint16:
            image = (image >> 8).astype(np.uint8)
        elif image.dtype.kind == "f" and 0 <= image.min() <= image.max() <= 1:
            image = np.rint(image * 255).astype(np.uint8)
        elif image.dtype != np.uint8:
            raise DataError(f"Its {image.dtype} values have no usual white level for the model. {OTHERWISE}")
        channels = image.shape[2]
        if channels == self.channels or (channels, self.channels) == (1, 3):
            return image
        if channels in (3, 4) and self.channels == 3:
            return image[..., :3]
        if channels in (3, 4) and self.channels == 1:
            return np.asarray(cv2.cvtColor(image, cv2.COLOR_RGB2GRAY), np.uint8)[..., None]
        raise DataError(f"It has {channels} channels, and the model takes {self.channels}.")

    def run(self, canvas: NDArray[np.uint8]) -> list[NDArray[Any]]:
        """Return each output for a batch whose first image is `canvas`."""
        shape = (self.batch, *(canvas.shape if self._channels_last else np.roll(canvas.shape, 1).tolist()))
        if self._input_room.shape != shape:  # Fresh memory for each image would cost more than filling it.
            self._input_room = np.zeros(shape, self._dtype)
        batch = self._input_room
        planes = np.moveaxis(batch[0], -1, 0) if self._channels_last else batch[0]
        for plane, values in zip(planes, cv2.split(canvas), strict=True):
            np.divide(values, 1 if self._dtype == np.uint8 else 255, out=plane, dtype=np.float32, casting="unsafe")
        try:
            return list(map(np.asarray, self._session.run(None, {self._input: batch})))
        except Exception as error:  # ONNX Runtime's errors share no base class.
            raise ModelError(f"{self.path.name} failed on an input of shape {batch.shape}: {error}") from error


def _open(path: Path) -> Any:
    if not path.is_file():
        raise ModelError(f"{path} is not a file.")
    if path.suffix in (".pt", ".pth"):
        raise ModelError(f"{path.name} is a PyTorch file. Export it: yolo export model={path.name} format=onnx")
    try:
        import onnxruntime
    except ImportError:
        raise ModelError('Running an ONNX model needs ONNX Runtime: pip install "augscope[detect]"') from None
    onnxruntime.disable_telemetry_events()
    threads = os.environ.get("AUGSCOPE_THREADS", "")
    options = onnxruntime.SessionOptions()
    options.intra_op_num_threads = int(threads) if threads.isdecimal() else 0
    options.log_severity_level = _ONLY_FATAL
    providers = [
        each
        for each in ("CUDAExecutionProvider", "CPUExecutionProvider")
        if each in onnxruntime.get_available_providers()
    ]
    try:
        return onnxruntime.InferenceSession(str(path), options, providers=providers)
    except Exception as error:
        raise ModelError(f"{path.name} cannot be read as an ONNX model: {error}") from error


def _literal(text: str) -> Any:
    """Exporters store each fact as Python prints it."""
    try:
        return ast.literal_eval(text)
    except (ValueError, SyntaxError, TypeError, RecursionError, MemoryError):
        return text
