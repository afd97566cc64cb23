"""A recipe's rules for labels, as a plan follows them."""

from __future__ import annotations

from collections.abc import Mapping
from dataclasses import dataclass, replace

import numpy as np

from augscope.core.errors import RecipeError
from augscope.core.sample import Sample
from augscope.core.shapes import Skeleton
from augscope.core.sides import class_swaps

KeypointPairs = tuple[tuple[int | str, int | str], ...]


@dataclass(frozen=True)
class LabelRules:
    """The fields of a recipe that say how labels follow a plan. `RecipeDefinition` describes them."""

    box_from: str = "shape"
    visible_by: str = "mask"
    swap_classes: bool = True
    keypoint_pairs: KeypointPairs | None = None

    def swaps(self, names: Mapping[int, str]) -> dict[int, int]:
        """Return what a mirror makes of each sided class."""
        return class_swaps(names) if self.swap_classes else {}

    def paired(self, sample: Sample) -> Sample:
        """Return a sample whose skeletons have `keypoint_pairs` in their ``flip_idx``."""
        if self.keypoint_pairs is None:
            return sample
        skeletons = dict.fromkeys(_classes_with_keypoints(sample), Skeleton()) | dict(sample.skeletons)
        keypoints = sample.boxes.keypoints
        counts = {
            label: len(skeleton.mirrored) or (0 if keypoints is None else keypoints.shape[1])
            for label, skeleton in skeletons.items()
        }
        orders = {label: list(skeletons[label].mirrored or range(count)) for label, count in counts.items()}
        for pair in self.keypoint_pairs:
            places = {label: [_place(each, skeletons[label], counts[label]) for each in pair] for label in skeletons}
            found = {label: both for label, both in places.items() if min(both) >= 0}
            if not found and any(counts.values()):
                raise RecipeError(f"keypoint_pairs has {list(pair)}, but no class of {sample.name} has those keypoints")
            for label, (first, second) in found.items():
                _pair_up(orders[label], first, second)
        return sample.but(
            skeletons={label: replace(skeletons[label], flip_idx=tuple(orders[label])) for label in orders}
        )

    def unpaired(self, sample: Sample) -> list[int]:
        """Return the classes of a sample's objects whose keypoints a mirror could not put in their places."""
        labels = _classes_with_keypoints(sample)
        if not labels or self.keypoint_pairs is not None:
            return []
        # A left hand has no left and right of its own: it becomes a right hand.
        sided = self.swaps(sample.classes)
        return [
            label for label in labels if label not in sided and not sample.skeletons.get(label, Skeleton()).can_mirror
        ]


def _classes_with_keypoints(sample: Sample) -> list[int]:
    keypoints = sample.boxes.keypoints
    if keypoints is None or keypoints.shape[1] < 2:
        return []
    return np.unique(sample.boxes.labels[(keypoints[..., 2] > 0).any(1)]).tolist()


def _place(keypoint: int | str, skeleton: Skeleton, count: int) -> int:
    """The number of a keypoint in a skeleton, or -1."""
    if isinstance(keypoint, str):
        return skeleton.names.index(keypoint) if keypoint in skeleton.names else -1
    return keypoint if keypoint < count else -1


def _pair_up(order: list[int], first: int, second: int) -> None:
    """Make two keypoints a pair, in place. Their earlier partners are left without one."""
    for earlier in (order[first], order[second]):
        order[earlier] = earlier
    order[first], order[second] = second, first
