"""A MONAI transform, given the image and the label as MONAI's own loader would give them."""

from __future__ import annotations

import copy
import re
from collections.abc import Sequence
from dataclasses import replace
from importlib import import_module
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.sample import Sample
from augscope.interop.pipelines.adapter import LibraryAdapter, mask_or_blank, nested
from augscope.interop.pipelines.returned import Returned, as_array

_LABEL_KEY = re.compile(r"label|lbl|lab$|seg|mask|msk|target|annot|truth|(^|_)(gt|y)($|_)", re.IGNORECASE)
_LOADING = ("LoadImage", "LoadImaged", "EnsureChannelFirst", "EnsureChannelFirstd")
_READ_AS_STORED = (".nii", ".nii.gz", ".npy")
"""MONAI keeps the axes of these files. Of all others it puts x first, and the slices last."""


class Monai(LibraryAdapter):
    """Both are float32 MetaTensors, channels first, under the keys that the transforms name."""

    package = "monai"
    prefix = "transforms."
    chaining_alters = True

    def __init__(self, code: Any) -> None:
        self._library = import_module("monai.transforms")
        self._tensor = import_module("monai.data").MetaTensor
        compose = self._library.Compose
        super().__init__(code if type(code) is compose else compose([code]))
        self.transforms = list(self.code.transforms)
        every = [each for each in nested(self.code) if not isinstance(each, compose)]
        self._is_keyed = not all(map(self._takes_arrays, every)) or not every
        self._image_keys, self._label_keys = _keys([each for each in every if hasattr(each, "key_iterator")])
        self.takes = frozenset({"mask"} if self._is_keyed else ())

    def _takes_arrays(self, transform: Any) -> bool:
        return type(transform).__module__.startswith("monai") and not isinstance(transform, self._library.MapTransform)

    def chained(self, transforms: Sequence[Any]) -> Any:
        return self._without_loading(self.code, transforms).set_random_state(0)

    def _without_loading(self, compose: Any, transforms: Sequence[Any]) -> Any:
        chain, kept = copy.copy(compose), []
        for each in transforms:
            if type(each) is self._library.Compose:
                kept.append(self._without_loading(each, each.transforms))
            elif each is not None and not any(base.__name__ in _LOADING for base in type(each).__mro__):
                kept.append(each)
        chain.transforms = tuple(kept)
        return chain

    def call(self, chain: Any, sample: Sample, partners: Sequence[Sample]) -> Returned:
        axes = sample.image.ndim - 1
        as_stored = sample.name.lower().endswith(_READ_AS_STORED)
        order = (axes, *(range(axes) if as_stored else reversed(range(axes))))
        # A sample's affine takes the column first.
        columns = [*reversed(range(axes)), *range(axes, 4)] if as_stored else list(range(4))
        affine = np.eye(4) if sample.affine is None else sample.affine[:, columns]

        def tensor(array: NDArray[Any]) -> Any:
            return self._tensor(np.array(array.transpose(order), np.float32, order="C"), affine=affine.copy())

        if self._is_keyed:
            images = [sample.image] * len(self._image_keys)
            if sample.image.shape[-1] == len(images):  # Such as one key for each sequence of an MRI.
                images = np.split(sample.image, len(images), -1)
            given = {key: tensor(image) for key, image in zip(self._image_keys, images, strict=True)}
            result = chain(given | {key: tensor(mask_or_blank(sample)[..., None]) for key in self._label_keys})
        else:
            result = chain(tensor(sample.image))
        while isinstance(result, list | tuple):  # Several patches of one draw: the first stands for them.
            result = result[0]
        image, label = self._outputs(result)
        moved = getattr(image, "affine", None) if sample.affine is not None else None
        label = None if label is None or sample.mask is None else _in_our_order(label, order)
        returned = Returned(_in_our_order(image, order))
        if label is not None:
            returned = returned.with_mask_planes(np.moveaxis(label, -1, 0))
        return returned if moved is None else replace(returned, affine=as_array(moved)[:, columns])

    def _outputs(self, result: Any) -> tuple[Any, Any]:
        if not self._is_keyed:
            return result, None
        image_key = next((key for key in ("image", *self._image_keys) if key in result), self._image_keys[0])
        return result[image_key], result[self._label_keys[0]]


def _keys(transforms: Sequence[Any]) -> tuple[list[str], list[str]]:
    """Return the keys of the images and those of the labels that some transforms read."""
    made = set()
    for each in transforms:
        made |= {*getattr(each, "names", ()), getattr(each, "name", None)}
    loading = [each for each in transforms if type(each).__name__ == "LoadImaged"]
    keys = [key for each in loading or transforms for key in each.keys if loading or key not in made]
    keys = list(dict.fromkeys(keys))
    labels = [key for key in keys if _LABEL_KEY.search(str(key))]
    if not labels and len(keys) == 2:  # The one whose intensities nothing changes.
        painted = {key for each in transforms if ".intensity." in type(each).__module__ for key in each.keys}
        labels = [key for key in keys if key not in painted][-1:]
    return [key for key in keys if key not in labels] or ["image"], labels or ["label"]


def _in_our_order(tensor: Any, order: Sequence[int]) -> NDArray[Any]:
    array = as_array(tensor)
    if array.ndim < len(order):
        array = array[None]
    if array.ndim != len(order):
        raise ValueError(f"expected {len(order)} axes back, got the shape {array.shape}")
    return array.transpose(np.argsort(order))
