"""A detector that is a Python function of the user's."""

from __future__ import annotations

import re
import sys
from array import array
from collections.abc import Iterator, Mapping, Sequence
from contextlib import redirect_stdout
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes
from augscope.formats.labels.segments import RunLengths
from augscope.interop.detectors.base import Detector
from augscope.interop.user_code import CodeError, Reference, blamed

_KEYS = ("boxes", "scores", "labels", "corners", "masks")
_CLASS_KEY = re.compile("label|class|cls|categor|name", re.IGNORECASE)
_FIRST_NAMED = 1 << 40  # Labels given as text get numbers that no label given as a number has.


class FunctionDetector(Detector):
    """Calls ``NAME(image)``, which returns a dict with some of `_KEYS`, those as a tuple, or rows of six numbers."""

    def __init__(self, reference: Reference, score_threshold: float) -> None:
        super().__init__(Path(str(reference)).name)
        self._reference, self._function, self._threshold = reference, reference.load(), score_threshold
        if not callable(self._function):
            raise CodeError(f"{reference} must be a function of an image, got {type(self._function).__name__}")
        names = getattr(self._function, "names", None) or {}
        self.classes = {
            label: str(name) for label, name in (names.items() if isinstance(names, Mapping) else enumerate(names))
        }
        self._numbers = {name: label for label, name in self.classes.items()}

    def __call__(self, image: NDArray[Any]) -> Boxes:
        with blamed(self._reference), redirect_stdout(sys.stderr):
            answer = self._function(np.array(image))
        try:
            found = self._as_boxes(_as_columns(answer), image.shape[:2])
        except (TypeError, ValueError, RuntimeError) as error:
            raise CodeError(f"{self._reference} returned detections that cannot be used: {error}") from error
        found = found[found.scores > np.float32(self._threshold)]
        self.notices += [notice for notice in self._doubts(found.xyxy) if notice not in self.notices]
        return found

    def _doubts(self, xyxy: NDArray[np.float64]) -> Iterator[str]:
        """Say where one image's boxes do not look like pixel corners."""
        if len(xyxy) and np.abs(xyxy).max() <= 2:
            yield f"{self.name} gave boxes that all lie within 0 to 2. Multiply them by the image's width and height."
        if (xyxy[:, 2:] < xyxy[:, :2]).any():
            yield f"{self.name} gave boxes whose second corner lies before the first. They must be x1, y1, x2, y2."

    def _as_boxes(self, columns: dict[str, NDArray[Any]], size: tuple[int, ...]) -> Boxes:
        corners = columns["corners"].reshape(-1, 4, 2) if "corners" in columns else None
        xyxy = columns.get("boxes") if corners is None else np.hstack([corners.min(1), corners.max(1)])
        if xyxy is None or "scores" not in columns:
            raise ValueError(f"it needs boxes (or corners) and scores, got {', '.join(columns) or 'none of them'}")
        labels = columns.get("labels")
        if labels is not None and labels.dtype.kind in "UO":
            labels = np.array([self._number(str(name)) for name in labels.tolist()])
        elif labels is not None and (labels % 1 != 0).any():
            raise ValueError("labels must be whole numbers or names. Do scores and labels stand the wrong way round?")
        segments = [_run_lengths(mask, size) for mask in columns["masks"]] if "masks" in columns else None
        return Boxes.of(xyxy, labels, columns["scores"], segments=segments, corners=corners)

    def _number(self, name: str) -> int:
        label = self._numbers.setdefault(name, _FIRST_NAMED + len(self._numbers))
        self.classes[label] = name
        return label


def _as_columns(answer: Any) -> dict[str, NDArray[Any]]:
    if isinstance(answer, Sequence) and len(answer) == 1 and isinstance(answer[0], Mapping):
        answer = answer[0]  # torchvision's models answer for a batch.
    is_columns = isinstance(answer, list) and [np.ndim(each) for each in answer[:2]] == [2, 1]
    if (isinstance(answer, tuple) or is_columns) and len(answer) in (2, 3):
        answer = dict(zip(_KEYS, answer, strict=False))
    if isinstance(answer, Mapping):
        if "labels" not in answer and (others := [key for key in answer if _CLASS_KEY.search(str(key))]):
            raise ValueError(f"its classes must be named 'labels', not {others[0]!r}")
        return {key: _as_array(answer[key]) for key in _KEYS if answer.get(key) is not None}
    rows = _as_array(answer)
    if rows.size and rows.shape[1:] != (6,):
        expected = "a dict of boxes, scores and labels, those as a tuple, or rows of x1, y1, x2, y2, score and label"
        raise ValueError(f"expected {expected}; got {type(answer).__name__} of shape {rows.shape}")
    rows = rows.reshape(-1, 6)
    return {"boxes": rows[:, :4], "scores": rows[:, 4], "labels": rows[:, 5]}


def _as_array(value: Any) -> NDArray[Any]:
    return np.asarray(value.detach().cpu() if hasattr(value, "detach") else value)


def _run_lengths(mask: NDArray[Any], size: tuple[int, ...]) -> RunLengths:
    if mask.shape not in (size, (1, *size)):
        raise ValueError(f"each of masks must have the image's shape {size}, got {mask.shape}")
    changes = np.flatnonzero(np.diff((mask.reshape(size) > 0.5).ravel("F"), prepend=False))
    return RunLengths(array("q", np.diff(changes, prepend=0, append=mask.size).tolist()), (size[0], size[1]))
