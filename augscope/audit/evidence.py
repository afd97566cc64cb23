"""A draw fit to be looked at: what went in, and what came out, however wrong."""

from __future__ import annotations

from dataclasses import replace

import numpy as np

from augscope.audit.trials import Bench, Trial
from augscope.core.boxes import Boxes, ordered
from augscope.core.sample import Sample
from augscope.interop.pipelines import Returned
from augscope.interop.pipelines.samples import as_sample


def evidence_of(bench: Bench, trial: Trial, kind: str) -> tuple[Sample, Sample]:
    """Run a trial's draw once more. A probe's objects are laid over the real image, which shows how it was moved."""
    given = bench.survey.samples[trial.index]
    if trial.form == "probe":
        given = bench.probe(trial).over_image()
    elif trial.form == "chart":
        given = _spread(given, bench.survey.value_ranges[trial.index])
    return _about(kind, given), _about(kind, _as_it_came(bench.run(given, trial.draw), given))


def _about(kind: str, sample: Sample) -> Sample:
    """Leave out the labels that a kind of finding does not concern, as a probe's mask and boxes look alike."""
    if kind.startswith(("mask", "padding")):
        return sample.but(boxes=Boxes.of())
    return sample.but(mask=None, boxes=Boxes.of() if kind == "pixels_damaged" else sample.boxes)


def _spread(sample: Sample, value_range: tuple[float, float]) -> Sample:
    """Give an image a strip of every level, since it may have none of those that are damaged."""
    image = sample.image.copy()
    height = image.shape[-3]
    image[..., height * 7 // 16 : height * 9 // 16, :, :] = np.linspace(*value_range, image.shape[-2])[:, None]
    return sample.but(image=image)


def _as_it_came(returned: Returned, given: Sample) -> Sample:
    """Force parts that disagree into one sample, as a training loop that indexes them side by side would."""
    mask, shape = returned.mask, returned.image.shape[:-1]
    if mask is not None and mask.shape != shape:
        shared = tuple(slice(min(pair)) for pair in zip(mask.shape, shape, strict=True))
        mask = np.zeros_like(mask, shape=shape)
        mask[shared] = returned.mask[shared]  # type: ignore[index]
    sample = as_sample(replace(returned, mask=mask, boxes=None, keypoints=None), given)
    boxes, points = returned.boxes, returned.keypoints
    count = len(boxes) if boxes is not None else 0 if points is None else len(points)
    labels = given.boxes.labels if returned.labels is None else returned.labels
    xyxy = np.zeros((count, 4)) if boxes is None else ordered(np.nan_to_num(boxes))
    points = None if points is None else np.resize(points, (count, *points.shape[1:]))
    return sample.but(boxes=Boxes.of(xyxy, np.resize(labels, count), keypoints=points))
