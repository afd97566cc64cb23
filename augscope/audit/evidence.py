"""A draw fit to be looked at: what went in, and what came out, however wrong."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from augscope.audit import kinds
from augscope.core.boxes import Boxes
from augscope.core.findings import FindingKind
from augscope.core.sample import Sample
from augscope.interop.loaders.results import sample_of
from augscope.interop.pipelines import Returned
from augscope.interop.pipelines.normalising import shown

_OF_MASKS = (kinds.MASK_MISPLACED, kinds.MASK_NEW_LABELS, kinds.MASK_NOT_SWAPPED, kinds.MASK_RENUMBERED)
_OF_PIXELS = (kinds.PIXELS_DAMAGED, kinds.CHANNELS_SWAPPED)


def evidence_of(kind: FindingKind, given: Sample, returned: Returned) -> tuple[Sample, Sample]:
    """Return both with only the labels that a kind of finding concerns, as a probe's mask and boxes look alike."""
    result = as_it_came(returned, given)
    if kind in _OF_PIXELS:
        return given.but(mask=None, boxes=Boxes.of()), result.but(mask=None, boxes=Boxes.of())
    if result.mask is not None and (kind in (*_OF_MASKS, kinds.PADDING_LABELLED) or not len(result.boxes)):
        return given.but(boxes=Boxes.of()), result.but(boxes=Boxes.of())
    return given.but(mask=None), result.but(mask=None)


def as_it_came(returned: Returned, given: Sample) -> Sample:
    """Make a sample of a result, with the names of the given one's classes."""
    if returned.labels is None and len(given.boxes):
        returned = replace(returned, labels=given.boxes.labels if returned.columns() else None)
    result = sample_of(replace(returned, image=shown(returned.image, given.image)), given.name, None)
    return result.but(classes=given.classes, mask_classes=given.mask_classes, skeletons=given.skeletons)


def with_every_level(sample: Sample, value_range: tuple[float, float]) -> Sample:
    """Give an image a strip of every level, since it may have none of those that are damaged."""
    image = sample.image.copy()
    height = image.shape[-3]
    image[..., height * 7 // 16 : height * 9 // 16, :, :] = np.linspace(*value_range, image.shape[-2])[:, None]
    return sample.but(image=image)
