"""What one recipe's statistics come to, in at most three sentences."""

from __future__ import annotations

import math
from collections.abc import Sequence

from augscope.core.findings import counted
from augscope.core.metrics import Metric
from augscope.statistics.counting.plans import DETECTIONS_OUTDATED
from augscope.statistics.measurements import Measurements
from augscope.statistics.measuring import RecipeMeasurements
from augscope.statistics.metrics import METRICS, PIXEL_VALUES, TARGET_SHARE
from augscope.statistics.verdicts.harms import Harm, is_common
from augscope.statistics.verdicts.remedies import Remedy

_MOST_SENTENCES = 3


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
    sentences = [*_on_scores(found), *harms]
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
    falls = {name: (was, now) for name, was, now in scores if was > now}
    if len(classes) < 2 or not falls:
        return ""
    name = max(falls, key=lambda name: (is_common(after, name), falls[name][0] - falls[name][1]))
    was, now = falls[name]
    return f"; the class {name} falls most, from {metric.text(was)} to {metric.text(now)}"


def _only_suppresses(found: RecipeMeasurements) -> bool:
    return found.recipe is not None and bool(found.recipe.suppressions) and not found.recipe.augmentations


def _on_scores(found: RecipeMeasurements) -> list[str]:
    metric = found.score
    if found.model is not None and metric is not None and metric.before is not None:
        clause = f"{found.model} has {metric.caption} {metric.text(found[metric.key])} on the augmented images"
        before = found[metric.before.key]
        if not math.isnan(before):
            clause += f", against {metric.text(before)} without augmentation"
            clause += hardest_hit(metric, found, found, metric.before)
        return [f"{clause}."]
    if not found.has(METRICS["kept"]):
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
    def beside_before(key: str) -> str:
        metric = found.metric(key)
        before = math.nan
        if metric.before and metric.class_name in (None, *found.classes(metric.before.key)):
            before = found[metric.before.key]
        was = metric.text(before)
        now = metric.text(found[key])
        if math.isnan(before) or was == now:
            return now
        return f"{now} (from {was})"

    parts = []
    if found.has(METRICS["median_size"]):
        count, size = beside_before("objects_per_image"), beside_before("median_size")
        parts.append(f"{count} objects an image, whose median size in pixels is {size}")
    elif found.has(METRICS["mask_share"]):
        parts.append(f"foreground in {beside_before('mask_share')} of the pixels")
    elif classes := found.classes(TARGET_SHARE.key):
        _, rarest = min(zip(found.values(TARGET_SHARE, classes), classes, strict=True))
        share = beside_before(TARGET_SHARE.of_class(rarest).key)
        parts.append(
            f"{counted(len(classes), 'class')}, of which the rarest, {rarest}, makes up {share} of the targets"
        )
    if changes := {metric: change_of(found, metric) for metric in PIXEL_VALUES if metric.before and found.has(metric)}:
        metric = max(changes, key=changes.__getitem__)
        parts.append(f"images whose {metric.name} is {beside_before(metric.key)}")
    return sentence(f"the model sees {', and '.join(parts)}") if parts else ""


def change_of(found: Measurements, metric: Metric) -> float:
    """Return how far augmentation moves a metric, from 0 to about 1: a share by its difference, others relatively."""
    assert metric.before is not None
    before, after = found[metric.before.key], found[metric.key]
    # The floor keeps a trace of noise, which may halve or double, from outweighing everything else.
    scale = 1 if metric.unit.is_share else max(abs(before), abs(after), 0.02)
    change = abs(after - before) / scale
    return 0.0 if math.isnan(change) else change
