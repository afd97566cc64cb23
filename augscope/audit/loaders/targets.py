"""Judging the classes of a whole image against the samples that show in it."""

from __future__ import annotations

from collections import Counter
from collections.abc import Mapping, Sequence
from itertools import zip_longest

from augscope.audit.complaints import ClassPair, Complaint, DrawObservation
from augscope.audit.kinds import LABELS_MISALIGNED
from augscope.audit.loaders.sources import DrawSources
from augscope.core.sample import Sample

_CUT, _BLENDED = 0.07, 0.18
"""How far a class's weight may be from its share of the image. Changes of contrast blur the shares of a blend."""

_NOT_MIXED = "The images are mixed and their classes are not. Mix the targets with the same weights."
_WRONG_AREA = "The weight is not the share that was pasted. Work it out from the box after that is cut to the image."


def judge_target(
    target: Mapping[int, float], sources: DrawSources, samples: Sequence[Sample], observation: DrawObservation
) -> None:
    """Note which class each came back as, and complain of weights that are not the classes' shares of the image."""
    shown = [samples[number] for number in sources.weights]
    if not shown or not all(each.image_labels for each in shown):
        return
    if len(shown[0].image_labels) > 1 or sum(target.values()) > 1.05:
        if len(shown) == 1 and len(target) > 1:
            labels, name = shown[0].image_labels, ", ".join(map(shown[0].class_name, shown[0].image_labels))
            observation.pairs.append(ClassPair("image", labels, name, tuple(sorted(target)), labels))
        return
    shares: Counter[int] = Counter()
    for sample, weight in zip(shown, sources.weights.values(), strict=True):
        shares[sample.image_labels[0]] += weight  # type: ignore[assignment]
    seen, given = shares.most_common(), Counter(target).most_common()
    is_blend = sources.blended > 0.4
    tolerance = _BLENDED if is_blend else _CUT + sources.void / 2
    ranked = list(zip_longest(seen, given, fillvalue=(-1, 0.0)))
    off = max(abs(share - weight) for (_, share), (_, weight) in ranked)
    if len(shown) > 1 and off > tolerance:
        detail = f"One shows its classes in shares of {_listed(seen)}, and its target has {_listed(given)}."
        cause = _NOT_MIXED if len(given) == 1 and len(seen) > 1 else "" if is_blend else _WRONG_AREA
        observation.add(Complaint(LABELS_MISALIGNED, detail, cause, off, least=0.25))
    elif len(seen) == 1 or seen[0][1] - seen[1][1] > 2 * tolerance:
        for (label, share), (returned, weight) in ranked[:2]:
            if min(share, weight) > 0.1:
                observation.pairs.append(ClassPair("image", label, shown[0].class_name(label), returned, label))


def _listed(weights: Sequence[tuple[int, float]]) -> str:
    return " and ".join(f"{weight:.2f}" for _, weight in weights[:4]) or "none"
