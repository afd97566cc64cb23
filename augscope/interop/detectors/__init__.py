"""Running a detector over a dataset, for its raw candidates. See docs/models.md.

Only the command line and a Python caller name a model. No recipe file, link or upload can.
"""

from __future__ import annotations

import os
from collections.abc import Callable
from pathlib import Path
from typing import Any

from augscope.interop.detectors.base import SCORE_THRESHOLD, Detector, ModelError, ModelOutput
from augscope.interop.detectors.classes import CLASSES_BY_NUMBER, MODEL_CLASS_UNKNOWN, MatchedModel
from augscope.interop.detectors.function import MODEL_BOXES, FunctionDetector
from augscope.interop.detectors.onnx_model import load_onnx
from augscope.interop.detectors.results import Detected, write_candidates
from augscope.interop.user_code import Reference

__all__ = [
    "MISREADINGS",
    "SCORE_THRESHOLD",
    "Detected",
    "Detector",
    "MatchedModel",
    "ModelOutput",
    "load_detector",
    "write_candidates",
]

MISREADINGS = (MODEL_BOXES.key, CLASSES_BY_NUMBER.key, MODEL_CLASS_UNKNOWN.key)
"""The kinds of finding that can explain why a model scores next to nothing."""


def load_detector(
    model: str | os.PathLike[str] | Callable[..., Any],
    *,
    score_threshold: float = SCORE_THRESHOLD,
    size: int | None = None,
    masks: bool = False,
) -> Detector:
    """Open an ONNX file, ``FILE.py:NAME`` or a function of an image. A `Detector` is returned as it is.

    Only candidates that score above `score_threshold` are kept. `size` is for an ONNX model that takes any size, and
    `masks` for one that segments.
    """
    if isinstance(model, Detector):
        return model
    function = model if callable(model) else Reference.parse(model)
    if function is None:
        return load_onnx(Path(str(model)), score_threshold, size, masks)
    if size:
        raise ModelError("--size is for an ONNX model. A function gets each image in its own size.")
    return FunctionDetector(function, score_threshold)
