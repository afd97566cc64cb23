"""A MONAI dictionary transform, given ``image`` and ``label`` as its own loader would give them."""

from __future__ import annotations

import copy
from collections.abc import Sequence
from importlib import import_module
from typing import Any

import numpy as np

from augscope.core.sample import Sample
from augscope.interop.pipelines.adapter import Adapter, mask_or_blank
from augscope.interop.pipelines.returned import Returned, as_array


class Monai(Adapter):
    """Both are float32 MetaTensors, channels first. A volume's axes are its file's, with the file's affine."""

    package, prefix, chaining_alters = "monai", "transforms.", True

    def __init__(self, code: Any) -> None:
        self._library, self._tensor = import_module("monai.transforms"), import_module("monai.data").MetaTensor
        compose = self._library.Compose
        super().__init__(code if type(code) is compose else compose([code]))
        self.takes, self.transforms = frozenset({"mask"}), list(self.code.transforms)

    def chained(self, transforms: Sequence[Any]) -> Any:
        done = (self._library.LoadImaged, self._library.EnsureChannelFirstd, type(None))
        chain = copy.copy(self.code)
        chain.transforms = tuple(each for each in transforms if not isinstance(each, done))
        return chain.set_random_state(0)

    def call(self, chain: Any, sample: Sample) -> Returned:
        order = (2, 0, 1) if sample.kind == "image" else (3, 2, 1, 0)
        affine = np.eye(4) if sample.affine is None else sample.affine
        given = {"image": sample.image, "label": mask_or_blank(sample)[..., None]}
        result = chain(
            {
                key: self._tensor(np.array(array.transpose(order), np.float32, order="C"), affine=affine.copy())
                for key, array in given.items()
            }
        )
        while isinstance(result, list | tuple):  # Several patches of one draw: the first stands for them.
            result = result[0]
        image, label = (as_array(result[key]) for key in given)
        image, label = (each[None] if each.ndim < len(order) else each for each in (image, label))
        if image.ndim != len(order) or label.ndim != len(order):
            raise ValueError(f"expected {len(order)} axes back, got shapes {image.shape} and {label.shape}")
        moved = getattr(result["image"], "affine", None) if sample.affine is not None else None
        label = label.transpose(0, *range(len(order) - 1, 0, -1)) if sample.kind == "volume" else label
        planes = Returned.of(sample, image[0], label, affine=moved)
        return Returned(image.transpose(np.argsort(order)), planes.mask, affine=planes.affine)
