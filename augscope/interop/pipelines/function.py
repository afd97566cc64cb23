"""A plain function, which says by its arguments' names what it takes."""

from __future__ import annotations

from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np

from augscope.core.sample import Sample
from augscope.interop.pipelines.adapter import LABELS, LibraryAdapter, arguments_of, mask_or_blank
from augscope.interop.pipelines.object_masks import corners_of, object_planes
from augscope.interop.pipelines.returned import Returned

_NAMES = "image, mask, boxes, labels, keypoints, masks, corners"


class PlainFunction(LibraryAdapter):
    """``def augment(image, boxes, labels): ...``, or any callable of that form."""

    def __init__(self, code: Any) -> None:
        super().__init__(code)
        arguments = arguments_of(code)
        self._names = [name for name in arguments if name == "image" or name in LABELS]
        strange = [name for name, each in arguments.items() if name not in self._names and each.default is each.empty]
        if strange == ["root"]:
            raise ValueError("this makes a loader, which only `audit`, `stats` and `show` take")
        if strange or "image" not in arguments:
            problem = f"takes {strange[0]!r}" if strange else "has no argument named 'image'"
            raise ValueError(f"the function {problem}; its arguments may be {_NAMES}, and others with a default")
        self.takes = LABELS & set(arguments)
        self.transforms = [code]

    @classmethod
    def recognises(cls, code: Any) -> bool:
        return callable(code)

    def chained(self, transforms: Sequence[Any]) -> Any:
        return transforms[0] or (lambda **given: given)

    def call(self, chain: Any, sample: Sample, partners: Sequence[Sample]) -> Returned:
        boxes = sample.boxes
        makers = {
            "image": lambda: np.array(sample.image, order="C"),
            "mask": lambda: mask_or_blank(sample),
            "boxes": lambda: boxes.xyxy.astype(np.float32),
            "labels": boxes.labels.copy,
            "keypoints": lambda: _keypoints(sample).astype(np.float32),
            "masks": lambda: object_planes(boxes, sample.size).view(np.uint8),
            "corners": lambda: corners_of(boxes).astype(np.float32),
        }
        result = chain(**{name: makers[name]() for name in self._names})
        if isinstance(result, tuple) and len(result) == len(self._names):
            result = dict(zip(self._names, result, strict=True))
        elif self._names == ["image"] and not isinstance(result, Mapping):
            result = {"image": result}
        if not isinstance(result, Mapping):
            raise ValueError(
                f"the function returned {type(result).__name__}; expected a dict of {', '.join(self._names)}"
            )
        absent = {"mask": sample.mask is None, "keypoints": boxes.keypoints is None}
        wanted = [name for name in self._names if not absent.get(name)]
        if missing := [name for name in wanted if result.get(name) is None]:
            raise ValueError(f"the function takes {missing[0]!r}, and did not return it")
        return Returned.of(sample, **{name: result[name] for name in wanted})


def _keypoints(sample: Sample) -> Any:
    if sample.boxes.keypoints is not None:
        return sample.boxes.keypoints
    count = max((max(len(each.names), len(each.flip_idx)) for each in sample.skeletons.values()), default=0)
    return np.zeros((len(sample.boxes), count, 3))
