"""What every kind of model offers."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from dataclasses import dataclass
from typing import Any

from numpy.typing import NDArray

from augscope.core.boxes import Boxes
from augscope.core.errors import AugscopeError
from augscope.core.findings import Finding
from augscope.formats.storage.files import File

SCORE_THRESHOLD = 0.001
"""Low enough for average precision, and the default of Ultralytics' validation."""


class ModelError(AugscopeError):
    """A model that cannot be run, or whose output cannot be understood. The message names it."""


class NoDetector(ModelError):
    """A model that was asked for boxes, and gives a mask or a class."""


@dataclass(frozen=True, eq=False)
class ModelOutput:
    """What a model says of one image. Whatever it is not made for is None.

    Attributes
    ----------
    detections : Boxes or None
        Candidates, in the image's pixels and not clipped.
    mask : array like ``image[..., 0]``, or None
        A label for each pixel.
    image_label : int or None
        The class of the whole image.
    """

    detections: Boxes | None = None
    mask: NDArray[Any] | None = None
    image_label: int | None = None


class Detector(ABC):
    """A model that finds candidates in one image, or else its mask or its class.

    Attributes
    ----------
    name : str
        Its file's name, without the folder.
    classes : dict
        The names of its own labels, as far as they are known by now.
    class_count : int or None
        How many classes it has, counted from 0, where that is known.
    is_final : bool
        False where its boxes are known to be raw candidates, which need suppressing before they are scored.
    findings : list of Finding
        What the user should know of its results.
    lock : Lock
        Held for each call, where several threads share the detector.
    """

    def __init__(self, name: str) -> None:
        self.name = name
        self.lock = threading.Lock()
        self.classes: dict[int, str] = {}
        self.class_count: int | None = None
        self.is_final = True
        self.findings: list[Finding] = []

    @property
    def file_name(self) -> str:
        """A name for the file of its candidates."""
        return f"{self.name.removesuffix('.onnx').replace('.py:', '_')}_candidates.json"

    def fingerprint(self) -> str | None:
        """Return what changes with the model and its options, or None where that cannot be told."""
        return None

    def in_trained_order(self, image: NDArray[Any], file: File | None) -> NDArray[Any]:
        """Return an image, which came from `file`, with its bands in the order that the model was trained on."""
        return image

    @abstractmethod
    def predict(self, image: NDArray[Any]) -> ModelOutput:
        """Return what the model says of an ``(H, W, C)`` image, with the model's own labels.

        A `DataError` says that this image does not suit the model.
        """

    def __call__(self, image: NDArray[Any]) -> Boxes:
        """Return the candidates in an image, or refuse if the model gives none."""
        output = self.predict(image)
        if output.detections is None:
            given = "a class" if output.mask is None else "a mask"
            raise NoDetector(f"{self.name} gives {given} and no boxes. To score it, use augscope stats --model.")
        return output.detections
