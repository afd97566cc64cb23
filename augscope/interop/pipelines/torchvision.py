"""A torchvision v2 transform, given ``(image, target)`` as ``tv_tensors``."""

from __future__ import annotations

import re
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.sample import Sample
from augscope.interop.pipelines.adapter import LABELS, Adapter, hidden_outside
from augscope.interop.pipelines.returned import Returned, as_array


class Torchvision(Adapter):
    """The target is a dict of ``boxes`` and ``labels``, with ``masks`` and ``keypoints`` where the sample has them."""

    package, prefix = "torchvision", "v2."

    def __init__(self, code: Any) -> None:
        super().__init__(code)
        self._torch, self._tensors, self._v2 = map(
            import_module, ("torch", "torchvision.tv_tensors", "torchvision.transforms.v2")
        )
        if not isinstance(code, self._v2.Transform):
            raise ValueError("this is a transform of torchvision's first version: use v2, or call it in a function")
        self.takes = LABELS if hasattr(self._tensors, "KeyPoints") else LABELS - {"keypoints"}
        self.transforms = list(code.transforms) if type(code) is self._v2.Compose else [code]
        own = all(type(each).__module__.startswith(self.package) for each in self.transforms)
        self._needs_boxes = not own or bool(re.search("BoundingBox|IoUCrop|Lambda", repr(code)))

    def chained(self, transforms: Sequence[Any]) -> Any:
        return transforms

    def call(self, chain: Any, sample: Sample) -> Returned:
        image, target = self._given(sample)
        generator, rows, form = self._torch.default_generator, np.arange(len(sample.boxes)), "XYXY"
        seed = generator.initial_seed()
        for number, transform in enumerate(chain):
            if transform is not None:
                # The generator keeps only the low bits of a seed.
                generator.manual_seed((seed + number * 0x9E3779B1) % 2**32)
                before = target["boxes"]
                if len(before) or self._needs_boxes:
                    image, target = transform(image, target)
                else:  # Some transforms refuse boxes, even none.
                    image, rest = transform(image, {key: target[key] for key in target if key != "boxes"})
                    target |= rest
                form = getattr(target["boxes"], "format", form)
                if rows is not None and len(target["boxes"]) != len(before):
                    rows = _survivors(rows, as_array(before), as_array(target["boxes"]))
        boxes = target["boxes"].as_subclass(self._torch.Tensor)
        if getattr(form, "name", form) != "XYXY":
            boxes = self._v2.functional.convert_bounding_box_format(boxes, form, self._tensors.BoundingBoxFormat.XYXY)
        if hasattr(image, "movedim"):
            image = as_array(image)
            image = np.moveaxis(image, -3, -1) if image.ndim > 2 else image
        returned = Returned.of(sample, image, target.get("masks"), boxes=boxes, labels=target["labels"], rows=rows)
        if "keypoints" not in target or sample.boxes.keypoints is None:
            return returned
        # Dropping a box leaves its keypoints behind, so they are chosen here.
        places, seen = as_array(target["keypoints"]), sample.boxes.keypoints[..., 2]
        if rows is not None:
            places, seen = places[rows] if len(places) == len(seen) else places, seen[rows]
        points = np.dstack([places, seen if len(seen) == len(places) else np.full(places.shape[:2], 2)])
        return replace(returned, keypoints=hidden_outside(points.astype(np.float64), returned.image.shape[-3:-1]))

    def _given(self, sample: Sample) -> tuple[Any, dict[str, Any]]:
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
        # Channels last in memory, as a tensor made from a PIL image is.
        image = tensor(np.array(sample.image, order="C")).movedim(-1, -3)
        return (kinds.Image if sample.kind == "image" else kinds.Video)(image), target


def _survivors(rows: NDArray[np.int64], before: NDArray[Any], after: NDArray[Any]) -> Any:
    """Follow the boxes through a stage that drops some and moves none. None where it did something else."""
    remaining = zip(rows.tolist(), before.tolist(), strict=True)
    kept = [next((row for row, old in remaining if old == box), -1) for box in after.tolist()]
    return None if -1 in kept else np.array(kept, np.int64)
