"""What one recipe's statistics come to, in at most three sentences."""

from __future__ import annotations

import math
from collections.abc import Sequence

from augscope.core.findings import counted
from augscope.core.metrics import Metric
from augscope.interop.detectors import MISREADINGS
from augscope.statistics.counting.plans import DETECTIONS_OUTDATED
from augscope.statistics.measurements import Measurements
from augscope.statistics.measuring import RecipeMeasurements
from augscope.statistics.metrics import METRICS, PIXEL_VALUES, TARGET_SHARE
from augscope.statistics.verdicts.harms import Harm, is_common
from augscope.statistics.verdicts.remedies import Remedy

HOLDS_UP = 0.9
"""A model holds up where it keeps this share of its score."""

_NEXT_TO_NOTHING = 0.02
_MOST_SENTENCES = 3

_NOTICEABLE_CHANGE = 0.1
"""A verdict mentions a metric of pixels from this `change_of` on."""

_PIXEL_PHRASES = {"clipped": "share of clipped values"}


def sentence(clause: str) -> str:
    """Make a sentence of a clause."""
    return f"{clause[0].upper()}{clause[1:]}."


def harm_sentence(harm: Harm, found: RecipeMeasurements, remedy: Remedy | None) -> str:
    """Say what is seen, and what a change would make of it."""
    if remedy is None or found.recipe is None:
        return sentence(harm.clause)
    value = harm.metric.text(remedy.value)
    change = remedy.axis.setting_text(found.recipe, remedy.setting)
    return sentence(f"{harm.clause}; `{change}` brings that to {value if remedy.is_exact else f'about {value}'}")


def verdict_of(found: RecipeMeasurements, harms: Sequence[str]) -> str:
    """Lead with a model's score, go on with the sentences on `harms`, and then with what the model sees."""
    if misread := misread_model(found):
        return misread
    sentences = [*_on_model(found), *_on_suppression(found), *harms]
    if seen := _on_what_is_seen(found):
        sentences.append(seen)
    if not harms and found.applicable and not _only_suppresses(found):
        has_labels = found.objects or found.classes(TARGET_SHARE.key) or found.has(METRICS["mask_share"])
        if not has_labels:
            sentences.append("There are no labels here, so nothing can be said of what happens to them.")
        else:
            sentences.append("No class comes to harm, so the labels call for no change.")
    return " ".join(sentences[:_MOST_SENTENCES])


def hardest_hit(metric: Metric, after: Measurements, before: Measurements, before_metric: Metric) -> str:
    """Name the class whose score falls most, as the end of a sentence. With one class there is nothing to say."""
    classes = after.classes(metric.key)
    scores = zip(classes, before.values(before_metric, classes), after.values(metric, classes), strict=True)
    falls = {name: (was, now) for name, was, now in scores if now < HOLDS_UP * was}
    if len(classes) < 2 or not falls:
        return ""
    name = max(falls, key=lambda name: (is_common(after, name), falls[name][0] - falls[name][1]))
    was, now = falls[name]
    return f"; the class {name} falls most, from {metric.text(was)} to {metric.text(now)}"


def misread_model(found: RecipeMeasurements) -> str:
    """Say so if a model scores next to nothing on the samples as they are. Its answers are then likely misread."""
    metric = found.score
    if found.model is None or metric is None or metric.before is None:
        return ""
    before = found[metric.before.key]
    if not before < _NEXT_TO_NOTHING or found[metric.key] >= _NEXT_TO_NOTHING:
        return ""
    scored = f"{found.model} has {metric.caption} {metric.text(before)} even without augmentation"
    causes = [finding.message for finding in found.remarks if finding.kind in MISREADINGS]
    usual = "Check that it takes RGB, and that its classes are named or numbered as the dataset's are."
    return f"{scored}, so its scores say nothing of the recipe. {causes[0] if causes else usual}"


def _only_suppresses(found: RecipeMeasurements) -> bool:
    return found.recipe is not None and bool(found.recipe.suppressions) and not found.recipe.augmentations


def _on_model(found: RecipeMeasurements) -> list[str]:
    metric = found.score
    if found.model is None or metric is None or metric.before is None:
        return []
    now = found[metric.key]
    before = found[metric.before.key]
    clause = f"{found.model} has {metric.caption} {metric.text(now)} on the augmented images"
    if math.isnan(before):
        return [f"{clause}."]
    hit = hardest_hit(metric, found, found, metric.before)
    scores = f"{clause}, against {metric.text(before)} without augmentation{hit}."
    if now < HOLDS_UP * before:
        return [scores, "If the model will meet such images, train with this augmentation."]
    return [scores]


def _on_suppression(found: RecipeMeasurements) -> list[str]:
    metric = found.score
    if found.model is not None or not found.has(METRICS["kept"]):
        return []
    kept = f"NMS keeps {counted(round(found.detections), 'stored detection')}"
    if metric is None:
        outdated = [finding.message for finding in found.remarks if finding.kind == DETECTIONS_OUTDATED.key]
        return outdated or [f"{kept}, which are not scored, since there are no labelled objects."]
    removed, duplicates = (METRICS[key].text(found[key]) for key in ("removed", "duplicates"))
    return [
        f"{kept}, with AP {metric.text(found[metric.key])}.",
        f"It costs {removed} of the objects their fitting candidate, and leaves {duplicates} duplicates an image.",
    ]


def _on_what_is_seen(found: RecipeMeasurements) -> str:
    parts = [part for part in (_seen_labels(found), _seen_pixels(found)) if part]
    return sentence(f"the model sees {', and '.join(parts)}") if parts else ""


def _seen_labels(found: RecipeMeasurements) -> str:
    if found.has(METRICS["median_size"]):
        count = _beside_before(found, "objects_per_image", " objects an image")
        return f"{count}, with a median size of {_beside_before(found, 'median_size', ' pixels')}"
    if found.has(METRICS["mask_share"]):
        return f"foreground in {_beside_before(found, 'mask_share', ' of the pixels')}"
    if classes := found.classes(TARGET_SHARE.key):
        _, rarest = min(zip(found.values(TARGET_SHARE, classes), classes, strict=True))
        share = _beside_before(found, TARGET_SHARE.of_class(rarest).key, " of the targets")
        return f"{counted(len(classes), 'class')}, of which the rarest, {rarest}, makes up {share}"
    return ""


def _seen_pixels(found: RecipeMeasurements) -> str:
    """Name the metric of pixels that changes most. Any resampling lowers the noise, so only its rise counts."""
    changes = {metric: change_of(found, metric) for metric in PIXEL_VALUES if metric.before and found.has(metric)}
    if changes and found["noise"] < found["noise_before"]:
        del changes[METRICS["noise"]]
    metric = max(changes, key=changes.__getitem__, default=None)
    if metric is None or changes[metric] < _NOTICEABLE_CHANGE:
        return ""
    return f"images whose {_PIXEL_PHRASES.get(metric.name, metric.name)} is {_beside_before(found, metric.key)}"


def _beside_before(found: Measurements, key: str, words: str = "") -> str:
    """Write a value and the `words` after it, and then its value without augmentation if that differs."""
    metric = found.metric(key)
    now = metric.text(found[key])
    if metric.before is None or metric.class_name not in (None, *found.classes(metric.before.key)):
        return f"{now}{words}"
    before = found[metric.before.key]
    if math.isnan(before) or metric.text(before) == now:
        return f"{now}{words}"
    return f"{now}{words} ({metric.text(before)} before)"


def change_of(found: Measurements, metric: Metric) -> float:
    """Return how far augmentation moves a metric, from 0 to about 1: a share by its difference, others relatively."""
    assert metric.before is not None
    before, after = found[metric.before.key], found[metric.key]
    # The floor keeps a trace of noise, which may halve or double, from outweighing everything else.
    scale = 1 if metric.unit.is_share else max(abs(before), abs(after), 0.02)
    change = abs(after - before) / scale
    return 0.0 if math.isnan(change) else change
