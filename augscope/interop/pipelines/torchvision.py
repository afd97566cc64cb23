"""A torchvision transform, given ``(image, target)`` as ``tv_tensors``."""

from __future__ import annotations

import re
from collections.abc import Iterator, Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray
from PIL import Image

from augscope.core.sample import Sample
from augscope.interop.pipelines.adapter import LibraryAdapter, arguments_of, hidden_outside, library_of, nested
from augscope.interop.pipelines.returned import Returned, as_array

_IMAGE_ONLY = ("AutoAugment", "RandAugment", "TrivialAugmentWide", "AugMix")
"""Transforms that refuse every label."""


class Torchvision(LibraryAdapter):
    """The target is a dict of ``boxes`` and ``labels``, with ``masks`` and ``keypoints`` where the sample has them.

    A pipeline with a transform that takes no labels, as none of the first version does, is given the image alone.
    """

    package = "torchvision"

    def __init__(self, code: Any) -> None:
        super().__init__(code)
        self._torch = import_module("torch")
        self._tensors = import_module("torchvision.tv_tensors")
        self._v2 = import_module("torchvision.transforms.v2")
        chains = (self._v2.Compose, import_module("torchvision.transforms").Compose, self._torch.nn.Sequential)
        self.transforms = list(getattr(code, "transforms", code)) if type(code) in chains else [code]
        # These two hand on one argument, and a Compose of the second version unpacks it.
        self._is_packed = type(code) in chains[1:]
        every = [each for each in nested(code) if type(each) not in chains]
        self._names = [type(each).__name__ for each in every]
        self.prefix = "v2." if any(isinstance(each, self._v2.Transform) for each in every) else "transforms."
        self.takes = frozenset()
        if all(map(self._takes_labels, every)):
            keypoints = {"keypoints"} if hasattr(self._tensors, "KeyPoints") else set()
            self.takes = frozenset({"mask", "boxes", "labels", *keypoints})
        own = all(type(each).__module__.startswith(self.package) for each in self.transforms)
        self._needs_boxes = not own or bool(re.search("BoundingBox|IoUCrop|Lambda", repr(code)))

    @classmethod
    def recognises(cls, code: Any) -> bool:
        is_sequential = type(code).__name__ == "Sequential" and type(code).__module__.startswith("torch.")
        return any(library_of(each) == cls.package for each in (nested(code) if is_sequential else [code]))

    def _takes_labels(self, transform: Any) -> bool:
        if library_of(transform):
            return isinstance(transform, self._v2.Transform) and type(transform).__name__ not in _IMAGE_ONLY
        return self._is_packed or len(arguments_of(transform)) != 1

    def chained(self, transforms: Sequence[Any]) -> Any:
        return transforms

    def _seeded(self, chain: Sequence[Any]) -> Iterator[Any]:
        """Yield the stages that are on, each with a seed of its own, so that the others do not change its draws."""
        generator = self._torch.default_generator
        seed = generator.initial_seed()
        for number, transform in enumerate(chain):
            if transform is not None:
                # The generator keeps only the low bits of a seed.
                generator.manual_seed((seed + number * 0x9E3779B1) % 2**32)
                yield transform

    def call(self, chain: Any, sample: Sample, partners: Sequence[Sample]) -> Returned:
        if not self.takes:
            image = self._image(sample)
            for transform in self._seeded(chain):
                image = transform(image)
            return Returned.of(sample, _channels_last(image))
        image, target = self._image(sample), self._target(sample)
        rows, form = np.arange(len(sample.boxes)), "XYXY"
        for transform in self._seeded(chain):
            before = target["boxes"]
            # Some transforms refuse boxes, even none.
            given = (
                target if len(before) or self._needs_boxes else {key: target[key] for key in target if key != "boxes"}
            )
            image, moved = transform((image, given)) if self._is_packed else transform(image, given)
            target = target | moved
            form = getattr(target["boxes"], "format", form)
            if rows is not None and len(target["boxes"]) != len(before):
                rows = _survivors(rows, as_array(before), as_array(target["boxes"]))
        boxes = target["boxes"].as_subclass(self._torch.Tensor)
        if getattr(form, "name", form) != "XYXY":
            boxes = self._v2.functional.convert_bounding_box_format(boxes, form, self._tensors.BoundingBoxFormat.XYXY)
        image = _channels_last(image)
        returned = Returned.of(sample, image, target.get("masks"), boxes=boxes, labels=target["labels"], rows=rows)
        if "keypoints" not in target or sample.boxes.keypoints is None:
            return returned
        # Dropping a box leaves its keypoints behind, so they are chosen here.
        places, seen = as_array(target["keypoints"]), sample.boxes.keypoints[..., 2]
        if rows is not None:
            places, seen = places[rows] if len(places) == len(seen) else places, seen[rows]
        points = np.dstack([places, seen if len(seen) == len(places) else np.full(places.shape[:2], 2)])
        return replace(returned, keypoints=hidden_outside(points.astype(np.float64), returned.image.shape[-3:-1]))

    def _target(self, sample: Sample) -> dict[str, Any]:
        tensor, kinds, boxes = self._torch.from_numpy, self._tensors, sample.boxes
        corners = tensor(boxes.xyxy.astype(np.float32))
        target = {
            "boxes": kinds.BoundingBoxes(corners, format="XYXY", canvas_size=sample.size),
            "labels": tensor(boxes.labels.copy()),
        }
        if sample.mask is not None:
            target["masks"] = kinds.Mask(
                tensor(sample.mask.astype(np.uint8 if sample.mask.itemsize == 1 else np.int64))
            )
        if boxes.keypoints is not None and "keypoints" in self.takes:
            places = tensor(boxes.keypoints[..., :2].astype(np.float32))
            target["keypoints"] = kinds.KeyPoints(places, canvas_size=sample.size)
        return target

    def _image(self, sample: Sample) -> Any:
        """Return the image in the form that the first conversion among the transforms expects."""
        pixels = np.array(sample.image, order="C")
        conversions = ("ToPILImage", "ToTensor", "PILToTensor", "ToImage", "ToDtype", "ConvertImageDtype", "Normalize")
        first = next((name for name in self._names if name in conversions), None)
        if first in ("ToTensor", "PILToTensor") and sample.kind == "image":
            suits_pil = pixels.dtype == np.uint8 and pixels.shape[-1] <= 4
            return Image.fromarray(pixels.squeeze(-1) if pixels.shape[-1] == 1 else pixels) if suits_pil else pixels
        # Channels last in memory, as a tensor made from a PIL image is.
        image = self._torch.from_numpy(pixels).movedim(-1, -3)
        if first == "Normalize":
            image = self._v2.functional.to_dtype(image, self._torch.float32, scale=True)
        return (self._tensors.Image if sample.kind == "image" else self._tensors.Video)(image)


def _channels_last(image: Any) -> Any:
    if not hasattr(image, "movedim"):
        return image
    return np.moveaxis(as_array(image), -3, -1) if image.ndim > 2 else image


def _survivors(rows: NDArray[np.int64], before: NDArray[Any], after: NDArray[Any]) -> Any:
    """Follow the boxes through a stage that drops some and moves none. None where it did something else."""
    remaining = zip(rows.tolist(), before.tolist(), strict=True)
    kept = [next((row for row, old in remaining if old == box), -1) for box in after.tolist()]
    return None if -1 in kept else np.array(kept, np.int64)
