"""The few samples of a dataset that an audit models its probes on."""

from __future__ import annotations

from collections.abc import Sequence
from contextlib import suppress
from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import area, clip, ordered
from augscope.core.errors import DataError
from augscope.core.sample import Dataset, Sample

_MOST_SAMPLES = 7
_MOST_TRIED = 48
_MOST_COUNTED = 400
_MOST_BYTES = 1 << 29


@dataclass(frozen=True, eq=False)
class SampleSurvey:
    """Some samples, labelled ones where there are such, and the labels that they hold. A clip stands as one frame."""

    samples: Sequence[Sample]

    @classmethod
    def of(cls, dataset: Dataset, indices: Sequence[int]) -> SampleSurvey:
        """Read samples from all over the dataset."""
        places = np.random.default_rng(0).choice(len(indices), min(len(indices), _MOST_TRIED), replace=False)
        labelled: list[Sample] = []
        bare: list[Sample] = []
        failure = "There is no sample to audit on."
        tried = _extremes_first(dataset, [indices[at] for at in places.tolist()])
        for index in dict.fromkeys([*extreme_labels(dataset, indices), *tried]):
            try:
                sample = tidied(dataset.read(index))
            except (DataError, OSError) as error:
                failure = f"No sample could be read. {error}"
                continue
            if sample.mask is not None or len(sample.boxes):
                labelled.append(sample)
            elif len(bare) < 2:
                bare.append(sample)
            if len(labelled) == _MOST_SAMPLES or sum(each.image.nbytes for each in labelled) > _MOST_BYTES:
                break
        if not labelled and not bare:
            raise DataError(failure)
        return cls(labelled or bare)

    @cached_property
    def held(self) -> frozenset[str]:
        """The kinds of label that the samples can give."""
        flat = [sample for sample in self.samples if sample.kind == "image"]
        has = dict.fromkeys(("boxes", "labels", "masks", "corners"), any(len(sample.boxes) for sample in flat))
        has |= {"mask": bool(self.mask_values), "keypoints": bool(self.keypoint_counts)}
        return frozenset(name for name, there in has.items() if there)

    @cached_property
    def classes(self) -> list[int]:
        """The boxes' labels."""
        return sorted({label for sample in self.samples for label in sample.boxes.labels.tolist()})

    @cached_property
    def mask_values(self) -> list[int]:
        """Every value of the masks."""
        masks = (sample.mask for sample in self.samples if sample.mask is not None)
        return sorted({value for mask in masks for value in values_in(mask)})

    @cached_property
    def keypoint_counts(self) -> dict[int, int]:
        """How many keypoints the objects of each class have, for the classes that have any."""
        counts: dict[int, int] = {}
        for sample in self.samples:
            if sample.boxes.keypoints is not None and sample.kind == "image":
                for row, slot in np.argwhere(sample.boxes.keypoints[..., 2] > 0).tolist():
                    label = int(sample.boxes.labels[row])
                    skeleton = sample.skeletons.get(label)
                    counts[label] = max(counts.get(label, 0), slot + 1, len(skeleton.mirrored) if skeleton else 0)
        return counts

    @cached_property
    def keypoint_slots(self) -> int:
        """The K of the keypoints' arrays."""
        shapes = [sample.boxes.keypoints.shape[1] for sample in self.samples if sample.boxes.keypoints is not None]
        return max([0, *shapes, *self.keypoint_counts.values()])

    def mirrored(self, label: int) -> tuple[int, ...]:
        """Return which keypoint takes the place of each in a mirror; nothing where the dataset does not say."""
        return next((each.skeletons[label].mirrored for each in self.samples if label in each.skeletons), ())

    @cached_property
    def box_shares(self) -> NDArray[np.float64]:
        """The heights and widths of the boxes, as shares of their images'."""
        boxes = [(sample.boxes.xyxy, sample.size) for sample in self.samples]
        return np.concatenate([np.abs(xyxy[:, :1:-1] - xyxy[:, 1::-1]) / size for xyxy, size in boxes])

    @cached_property
    def value_ranges(self) -> list[tuple[float, float]]:
        """The darkest and the brightest value that each sample's probes may have."""
        ranges = []
        for sample in self.samples:
            some = sample.image.reshape(-1)[:: max(sample.image.size // 200_000, 1) | 1].astype(np.float64)
            low, high = (0, 255) if sample.image.dtype == np.uint8 else np.nanpercentile(some, (0.05, 99.95))
            ranges.append((float(low), float(high if high > low else low + 1)))
        return ranges

    @cached_property
    def deviation(self) -> float:
        """The standard deviation of the real images' values, as a share of their range."""
        pairs = zip(self.samples, self.value_ranges, strict=True)
        return float(
            np.std(np.concatenate([(each.image.ravel()[::101] - low) / (high - low) for each, (low, high) in pairs]))
        )


def extreme_labels(dataset: Dataset, indices: Sequence[int]) -> list[int]:
    """Return the sample with the largest box, and the one with the most boxes, which filters are the first to hit."""
    places = np.random.default_rng(0).permutation(len(indices))[:_MOST_COUNTED]
    largest, counts = {}, {}
    for index in (indices[at] for at in places.tolist()):
        with suppress(DataError, OSError):
            sample = dataset.read(index, image=False, mask=False)
            boxes = clip(sample.boxes.xyxy[~sample.boxes.crowd], sample.bounds)
            if len(boxes):
                largest[index] = area(boxes).max() / area(sample.bounds)
                counts[index] = len(boxes)
    return [max(each, key=each.__getitem__) for each in (largest, counts) if each]


def _extremes_first(dataset: Dataset, indices: Sequence[int]) -> list[int]:
    """Put the widest, the tallest and the largest image in front, since many mistakes show at some sizes only."""
    sizes = {}
    for index in indices:
        with suppress(DataError, OSError):
            sizes[index] = dataset.read(index, image=False, mask=False).size
    measures = (lambda h, w: w / h, lambda h, w: h / w, lambda h, w: h * w)
    extremes = [max(sizes, key=lambda index: measure(*sizes[index])) for measure in measures if sizes]
    return list(dict.fromkeys([*extremes, *indices]))


def tidied(sample: Sample) -> Sample:
    """Give a sample the boxes that a pipeline is run with: those with an area, cut to the image."""
    sample = sample.frame(0) if sample.kind == "clip" else sample
    xyxy = ordered(clip(np.nan_to_num(sample.boxes.xyxy), sample.bounds))
    return sample.but(boxes=sample.boxes.but(xyxy=xyxy)[area(xyxy) > 0])


def values_in(mask: NDArray[np.generic]) -> list[Any]:
    """Return the distinct values of a mask, rising. Only the first pixel of each run is sorted."""
    flat = mask.reshape(-1)
    return np.unique(np.append(flat[:1], flat[1:][flat[1:] != flat[:-1]])).tolist()
