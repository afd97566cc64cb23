"""What every kind of detector offers."""

from __future__ import annotations

import threading
from abc import ABC, abstractmethod
from typing import Any

from numpy.typing import NDArray

from augscope.core.boxes import Boxes
from augscope.core.errors import AugscopeError

SCORE_THRESHOLD = 0.001
"""Low enough for average precision, and the default of Ultralytics' validation."""


class ModelError(AugscopeError):
    """A model that cannot be run, or whose output cannot be understood. The message names it."""


class Detector(ABC):
    """Finds candidates in one image.

    Attributes
    ----------
    name : str
        Its file's name, without the folder.
    classes : dict
        The names of its own labels, as far as they are known by now.
    class_count : int or None
        How many classes it has, counted from 0, where that is known.
    notices : list of str
        What the user should know of its results.
    lock : Lock
        Held for each call, where several threads share the detector.
    """

    def __init__(self, name: str) -> None:
        self.name, self.lock = name, threading.Lock()
        self.classes: dict[int, str] = {}
        self.class_count: int | None = None
        self.notices: list[str] = []

    @property
    def file_name(self) -> str:
        """A name for the file of its candidates."""
        return f"{self.name.removesuffix('.onnx').replace('.py:', '_')}_candidates.json"

    @abstractmethod
    def __call__(self, image: NDArray[Any]) -> Boxes:
        """Return the candidates in an ``(H, W, C)`` image, in its pixels and not clipped, with the model's labels.

        A `DataError` says that this image does not suit the model.
        """
