"""What a recipe is told, and tells, about the keypoints that change places in a mirror."""

from __future__ import annotations

from dataclasses import dataclass
from typing import Any

from augscope.core.findings import Finding, FindingKind, some
from augscope.core.parameters import Kind, listed, mistake, ranged
from augscope.core.sample import Sample
from augscope.plan.rules import KeypointPairs, LabelRules

UNPAIRED_KEYPOINTS = FindingKind("unpaired_keypoints", "nothing says which keypoints are left and right", fault=False)
PAIRS_AGAINST_NAMES = FindingKind(
    "pairs_against_names", "flip_idx parts keypoints that are named as a pair", fault=False
)

_MOST_KEYPOINTS = 100_000


@dataclass(frozen=True, kw_only=True)
class Pairs(Kind):
    """Pairs of keypoints, each by its name or its number."""

    @property
    def accepts(self) -> Any:
        return listed(listed(ranged(int, 0, _MOST_KEYPOINTS) | str, min_length=2, max_length=2))

    def _check(self, value: Any) -> KeypointPairs:
        if not isinstance(value, list | tuple) or not all(map(_is_pair, value)):
            raise mistake('a list of pairs such as [["left_eye", "right_eye"], [3, 4]]', value)
        keypoints = [keypoint for pair in value for keypoint in pair]
        if len(set(keypoints)) < len(keypoints):
            raise mistake("pairs in which no keypoint stands twice", value)
        return tuple((first, second) for first, second in value)


def _is_pair(value: Any) -> bool:
    if not isinstance(value, list | tuple) or len(value) != 2:
        return False
    return all(isinstance(each, str) or (type(each) is int and 0 <= each <= _MOST_KEYPOINTS) for each in value)


def unpaired_message(sample: Sample, rules: LabelRules) -> str:
    """Say whose keypoints cannot be paired, and how to mend that."""
    names = some([sample.class_name(label) for label in rules.unpaired(sample)])
    return (
        f"the keypoints of {names} cannot be mirrored, since neither flip_idx nor their names pair every left one with "
        'a right one. Give flip_idx in data.yaml, or "keypoint_pairs": [[1, 2], [3, 4]] in the recipe. If they have no '
        'sides, write "keypoint_pairs": []'
    )


def mirror_findings(sample: Sample, rules: LabelRules, *, skips: bool) -> list[Finding]:
    """Say where a mirror is refused, or by a recipe that `skips` left out, and where flip_idx goes against names."""
    if sample.boxes.keypoints is None:
        return []
    found = []
    if rules.unpaired(sample):
        start = "Nothing is flipped" if skips else "The recipe cannot run"
        found.append(UNPAIRED_KEYPOINTS(f"{start}: {unpaired_message(sample, rules)}.", fault=not skips))
    for label, skeleton in rules.paired(sample).skeletons.items():
        if skeleton.contradicts_names and label in sample.boxes.labels:
            message = (
                f"The keypoints of {sample.class_name(label)} follow flip_idx in a flip, which does not pair left with "
                "right as their names do."
            )
            found.append(PAIRS_AGAINST_NAMES(message, facts={"class": sample.class_name(label)}))
    return found
