"""A model's class numbers, turned into a dataset's."""

from __future__ import annotations

import re
from collections.abc import Iterator, Mapping
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.findings import Finding, FindingKind, some
from augscope.formats.labels.names import are_placeholders
from augscope.formats.pairing.paths import folded
from augscope.formats.storage.files import File
from augscope.interop.detectors.base import Detector, ModelOutput

CLASSES_BY_NUMBER = FindingKind("classes_by_number", "a model's classes could not be matched by name", fault=False)
MODEL_CLASS_UNKNOWN = FindingKind("model_class_unknown", "a model has a class that the dataset lacks", fault=False)


class ClassMatching:
    """Gives each of a model's labels the number that the dataset has for its name, or else a new one.

    Attributes
    ----------
    new : dict
        The names of the numbers that the dataset lacks, as far as they have been given out.
    """

    def __init__(self, model: Detector, known: Mapping[int, str]) -> None:
        self._model = model
        self._known = known
        self._by_name = {_key(name): label for label, name in known.items() if not _is_placeholder(label, name)}
        self._exact = {name: label for label, name in known.items()}
        self._numbers: dict[int, int] = {}
        self._has_numbered = False
        self.new: dict[int, str] = {}

    def of(self, labels: NDArray[Any]) -> NDArray[np.int64]:
        """Return the dataset's number for each of the model's labels."""
        own, places = np.unique(labels, return_inverse=True)
        return np.array([self.number(label) for label in own.tolist()], np.int64)[places].reshape(labels.shape)

    def number(self, label: int) -> int:
        """Return the dataset's number for one of the model's labels."""
        if label not in self._numbers:
            self._numbers[label] = self._find(label, self._model.classes.get(label))
        return self._numbers[label]

    def _find(self, label: int, name: str | None) -> int:
        count = self._model.class_count
        for given, given_name in self.new.items():  # An interrupted run may have given it out.
            if name == given_name and given not in self._numbers.values():
                return given
        if name is not None and (self._by_name or name in self._exact):
            number = self._exact.get(name, self._by_name.get(_key(name)))
            if number is not None:
                return number
            if _is_placeholder(label, name):
                name = None
        if name is None or (not self._by_name and label < (count or len(self._model.classes))):
            self._has_numbered = True
            # A model counts from 0, and COCO from 1 with gaps.
            number = sorted(self._known)[label] if count == len(self._known) else label
        else:
            number = max([*self._known, *self.new, -1]) + 1
        if name is not None and number not in self._known:
            self.new[number] = name
        return number

    def findings(self) -> Iterator[Finding]:
        """Say where names did not settle a class."""
        if self._has_numbered and self._known:
            lacking = "model" if self._by_name else "dataset"
            rule = "order" if self._model.class_count == len(self._known) else "numbers"
            yield CLASSES_BY_NUMBER(f"The {lacking} has no class names, so classes are matched by their {rule}.")
        if self.new and self._known:
            names = list(self.new.values())
            message = f"The dataset has no class named {some(names, 8)}. They are kept, under new numbers."
            yield MODEL_CLASS_UNKNOWN(message, facts={"classes": names})


def _key(name: str) -> str:
    return " ".join(re.split(r"[-_\s]+", folded(name).strip()))


def _is_placeholder(label: int, name: str) -> bool:
    """Whether a name is only what tools make up where they have none."""
    return name == str(label) or are_placeholders({label: name})


class MatchedModel:
    """A model that answers in a dataset's class numbers. Several threads may call it.

    `classes` names the dataset's boxes and whole images, and `mask_classes` its masks' labels. A mask that only tells
    the foreground from the background has the label `foreground`.
    """

    def __init__(
        self, model: Detector, classes: Mapping[int, str], mask_classes: Mapping[int, str], foreground: int = 1
    ) -> None:
        self.model = model
        self._classes = ClassMatching(model, classes)
        self._mask_classes = ClassMatching(model, {0: "background", **mask_classes})
        self._has_mask_names = bool(mask_classes.keys() - {0})
        self._foreground = foreground

    @property
    def findings(self) -> list[Finding]:
        """What the user should know of the answers so far."""
        return [*self.model.findings, *self._classes.findings(), *self._mask_classes.findings()]

    def __call__(self, image: NDArray[Any], file: File | None = None) -> ModelOutput:
        """Run the model on an image. The `file` that it was made from tells the order of its bands."""
        image = self.model.in_trained_order(image, file)
        with self.model.lock:
            output = self.model.predict(image)
            detections, image_label = output.detections, output.image_label
            if detections is not None:
                detections = detections.but(labels=self._classes.of(detections.labels))
            if image_label is not None:
                image_label = self._classes.number(image_label)
            return ModelOutput(detections, None if output.mask is None else self._renumbered(output.mask), image_label)

    def _renumbered(self, mask: NDArray[Any]) -> NDArray[Any]:
        if mask.dtype == np.bool_:
            return mask * np.int32(self._foreground)
        if self._has_mask_names and self.model.classes:
            return self._mask_classes.of(mask)
        return mask if self._foreground == 1 else np.where(mask == 1, np.int32(self._foreground), mask)
