"""Running a detector over a dataset, for its raw candidates. See docs/models.md.

Only the command line and a Python caller name a model. No recipe file, link or upload can.
"""

from __future__ import annotations

import os
from pathlib import Path

from augscope.interop.detectors.base import SCORE_THRESHOLD, Detector, ModelError, ModelOutput
from augscope.interop.detectors.classes import MatchedModel
from augscope.interop.detectors.function import FunctionDetector
from augscope.interop.detectors.onnx_model import OnnxDetector
from augscope.interop.detectors.results import Detected, write_candidates
from augscope.interop.user_code import Reference

__all__ = [
    "SCORE_THRESHOLD",
    "Detected",
    "Detector",
    "MatchedModel",
    "ModelOutput",
    "load_detector",
    "write_candidates",
]


def load_detector(
    model: str | os.PathLike[str],
    *,
    score_threshold: float = SCORE_THRESHOLD,
    size: int | None = None,
    masks: bool = False,
) -> Detector:
    """Open an ONNX file, or ``FILE.py:NAME``.

    Only candidates that score above `score_threshold` are kept. `size` is for an ONNX model that takes any size, and
    `masks` for one that segments.
    """
    if reference := Reference.parse(model):
        if size:
            raise ModelError(f"--size is for an ONNX model. {reference} gets each image in its own size.")
        return FunctionDetector(reference, score_threshold)
    return OnnxDetector(Path(model), score_threshold, size, masks)
