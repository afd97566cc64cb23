"""A model that is a Python function of the user's."""

from __future__ import annotations

import os
import re
import sys
from array import array
from collections.abc import Callable, Iterator, Mapping, Sequence
from contextlib import redirect_stdout, suppress
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes
from augscope.core.findings import Finding, FindingKind
from augscope.formats.labels.segments import RunLengths
from augscope.interop.detectors.base import Detector, ModelOutput
from augscope.interop.user_code import CodeError, Reference, blamed

MODEL_BOXES = FindingKind("model_boxes", "a model's boxes do not look like corners in pixels", fault=False)

_BOX_KEYS = ("boxes", "scores", "labels", "corners", "masks")
_CLASS_KEY = re.compile("label|class|cls|categor|name", re.IGNORECASE)
_WEIGHTS = re.compile(rb"""["']([^"'\n]+\.(?:pt|pth|ckpt|safetensors|onnx|h5|keras))["']""")
_FIRST_NAMED = 1 << 40  # Labels given as text get numbers that no label given as a number has.
_EXPECTED = (
    "a dict of boxes, scores and labels, those as a tuple, rows of x1, y1, x2, y2, score and label, "
    "a mask of the image's size, or a class"
)


class FunctionDetector(Detector):
    """Calls ``NAME(image)``, which returns one of the things that `_EXPECTED` lists."""

    def __init__(self, given: Reference | Callable[..., Any], score_threshold: float) -> None:
        self._reference = given if isinstance(given, Reference) else None
        self._function = given.load() if isinstance(given, Reference) else given
        name = getattr(given, "__name__", type(given).__name__)
        super().__init__(str(self._reference or name))
        self._threshold = score_threshold
        if not callable(self._function):
            raise CodeError(f"{self.name} must be a function of an image, got {type(self._function).__name__}")
        names = getattr(self._function, "names", None) or {}
        pairs = names.items() if isinstance(names, Mapping) else enumerate(names)
        self.classes = {int(label): str(name) for label, name in pairs}
        self._numbers = {name: label for label, name in self.classes.items()}

    def fingerprint(self) -> str | None:
        if self._reference is None:
            return None
        weights = list(_weight_stamps(self._reference.path))
        return f"{self._reference} {self._reference.digest()} {weights} {self._threshold}"

    def predict(self, image: NDArray[Any]) -> ModelOutput:
        with blamed(self.name), redirect_stdout(sys.stderr):
            answer = self._function(np.array(image))
        size = image.shape[:-1]
        try:
            parts = _named_parts(answer, size)
            is_detector = not parts.keys().isdisjoint(_BOX_KEYS)
            return ModelOutput(
                self._detections(parts, size) if is_detector else None,
                _as_mask(parts["mask"], size) if "mask" in parts else None,
                self._image_label(parts["class"]) if "class" in parts else None,
            )
        except (TypeError, ValueError, RuntimeError) as error:
            raise CodeError(f"{self.name} returned an answer that cannot be used: {error}") from error

    def _detections(self, parts: dict[str, NDArray[Any]], size: tuple[int, ...]) -> Boxes:
        corners = parts["corners"].reshape(-1, 4, 2) if "corners" in parts else None
        xyxy = parts.get("boxes") if corners is None else np.hstack([corners.min(1), corners.max(1)])
        if xyxy is None or "scores" not in parts:
            raise ValueError(f"it needs boxes (or corners) and scores, got {', '.join(parts)}")
        labels = parts.get("labels")
        if labels is not None and labels.dtype.kind in "UO":
            labels = np.array([self._number(str(name)) for name in labels.tolist()])
        elif labels is not None and (labels % 1 != 0).any():
            raise ValueError("labels must be whole numbers or names. Do scores and labels stand the wrong way round?")
        segments = [_run_lengths(mask, size) for mask in parts["masks"]] if "masks" in parts else None
        found = Boxes.of(xyxy, labels, parts["scores"], segments=segments, corners=corners)
        found = found[found.scores > np.float32(self._threshold)]
        self.findings += [finding for finding in self._doubts(found.xyxy) if finding not in self.findings]
        return found

    def _doubts(self, xyxy: NDArray[np.float64]) -> Iterator[Finding]:
        """Say where one image's boxes do not look like pixel corners."""
        if len(xyxy) and np.abs(xyxy).max() <= 2:
            yield MODEL_BOXES(
                f"{self.name} gave boxes that all lie within 0 to 2. Multiply them by the image's width and height."
            )
        if (xyxy[:, 2:] < xyxy[:, :2]).any():
            yield MODEL_BOXES(
                f"{self.name} gave boxes whose second corner lies before the first. They must be x1, y1, x2, y2."
            )

    def _image_label(self, answer: NDArray[Any]) -> int:
        """Read a class's name, its number, or a score for each class."""
        answer = answer.squeeze()
        if answer.ndim == 0 and answer.dtype.kind in "UO":
            return self._number(str(answer.item()))
        if answer.ndim == 0 and answer.item() % 1 == 0:
            return int(answer.item())
        if answer.ndim != 1 or answer.dtype.kind in "UO" or not answer.size:
            raise ValueError("a class must be a name, a whole number, or a row with a score for each class")
        self.class_count = len(answer)
        return int(answer.argmax())

    def _number(self, name: str) -> int:
        label = self._numbers.setdefault(name, _FIRST_NAMED + len(self._numbers))
        self.classes[label] = name
        return label


def _weight_stamps(source: Path) -> Iterator[tuple[int, int]]:
    """Yield the size and the time of each file of weights that a source file names, since retraining replaces those."""
    for name in _WEIGHTS.findall(source.read_bytes()):
        for folder in (Path(), source.parent):
            with suppress(OSError):
                status = (folder / os.fsdecode(name)).stat()
                yield status.st_size, status.st_mtime_ns


def _named_parts(answer: Any, size: tuple[int, ...]) -> dict[str, NDArray[Any]]:
    """Return any form of answer as arrays under `_BOX_KEYS`, "mask" and "class"."""
    if isinstance(answer, Sequence) and len(answer) == 1 and isinstance(answer[0], Mapping):
        answer = answer[0]  # torchvision's models answer for a batch.
    is_columns = isinstance(answer, list) and [np.ndim(each) for each in answer[:2]] == [2, 1]
    if (isinstance(answer, tuple) or is_columns) and len(answer) in (2, 3):
        answer = dict(zip(_BOX_KEYS, answer, strict=False))
    if isinstance(answer, Mapping):
        return _dictionary_parts(answer)
    if answer is None:
        raise ValueError(f"expected {_EXPECTED}; got None")
    values = _as_array(answer)
    if _has_size(values, size):
        return {"mask": values}
    if not values.size or values.shape[1:] == (6,):
        rows = values.reshape(-1, 6)
        return {"boxes": rows[:, :4], "scores": rows[:, 4], "labels": rows[:, 5]}
    if values.ndim < 2 or (values.shape == (1, values.size) and values.dtype.kind == "f"):
        return {"class": values}
    raise ValueError(f"expected {_EXPECTED}; got {type(answer).__name__} of shape {values.shape}")


def _dictionary_parts(answer: Mapping[Any, Any]) -> dict[str, NDArray[Any]]:
    if "boxes" in answer or "corners" in answer:
        others = [key for key in answer if _CLASS_KEY.search(str(key))]
        if others and "labels" not in answer:
            raise ValueError(f"its classes must be named 'labels', not {others[0]!r}")
        return {key: _as_array(answer[key]) for key in (*_BOX_KEYS, "mask") if answer.get(key) is not None}
    parts = {"mask": answer.get("mask"), "class": answer.get("class", answer.get("label"))}
    if all(value is None for value in parts.values()):
        raise ValueError(f"it needs boxes and scores, a mask or a class, got {', '.join(map(str, answer)) or 'none'}")
    return {key: _as_array(value) for key, value in parts.items() if value is not None}


def _as_array(value: Any) -> NDArray[Any]:
    return np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)


def _without_ones(shape: tuple[int, ...]) -> tuple[int, ...]:
    return tuple(extent for extent in shape if extent != 1)


def _has_size(values: NDArray[Any], size: tuple[int, ...]) -> bool:
    """Whether an array has one value for each pixel, or several on its first or last axis."""
    shape = _without_ones(values.shape)
    return _without_ones(size) in (shape, shape[1:], shape[:-1])


def _as_mask(values: NDArray[Any], size: tuple[int, ...]) -> NDArray[Any]:
    """Read labels, the foreground's probabilities or logits, or a channel for each label."""
    if not _has_size(values, size):
        raise ValueError(f"its mask must have the image's shape {size}, got {values.shape}")
    values = values.squeeze()
    if values.shape != _without_ones(size):
        class_axis = 0 if values.shape[1:] == _without_ones(size) else -1
        return values.argmax(class_axis).astype(np.int32).reshape(size)
    values = values.reshape(size)
    if values.dtype.kind != "f":
        return values
    if values.min() >= 0 and (values % 1 == 0).all():
        return values.astype(np.int32)
    is_logits = values.min() < 0 or values.max() > 1
    return values > (0 if is_logits else 0.5)


def _run_lengths(mask: NDArray[Any], size: tuple[int, ...]) -> RunLengths:
    if mask.shape not in (size, (1, *size)):
        raise ValueError(f"each of masks must have the image's shape {size}, got {mask.shape}")
    changes = np.flatnonzero(np.diff((mask.reshape(size) > 0.5).ravel("F"), prepend=False))
    return RunLengths(array("q", np.diff(changes, prepend=0, append=mask.size).tolist()), (size[0], size[1]))
