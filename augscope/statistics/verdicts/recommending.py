"""Choosing among settings that were measured on the same draws, for sweeps and comparisons alike."""

from __future__ import annotations

import math
from collections import defaultdict
from collections.abc import Mapping
from typing import NamedTuple

import numpy as np

from augscope.core.findings import counted, some
from augscope.core.metrics import Metric
from augscope.statistics.counting.worst import DrawScore
from augscope.statistics.intervals import Estimate, Over
from augscope.statistics.measurements import Measurements
from augscope.statistics.measuring import RecipeMeasurements
from augscope.statistics.metrics import MAIN_SCORES
from augscope.statistics.recipes import with_one_picture
from augscope.statistics.verdicts.harms import HARM_KINDS, Harm
from augscope.statistics.verdicts.sentences import HOLDS_UP, change_of, hardest_hit, misread_model, sentence

MeasuredSettings = Mapping[str, RecipeMeasurements]
"""The measurements of each setting, under the name that a sentence calls it."""

_FAILS = 0.5
"""An image fails where it keeps less than this share of its score."""

_NOTICEABLE = 0.03
"""Two values of a metric are alike if they differ by less than this share of the larger."""


class Recommendation(NamedTuple):
    """The name of the `setting` to take, or None where they cannot be told apart; and the `verdict` that says why."""

    setting: str | None
    verdict: str


class FailingImage(NamedTuple):
    """An image on which a model fails first at `setting`, where its `score` is the worst of its draws."""

    setting: str
    score: DrawScore
    before: float

    @property
    def text(self) -> str:
        """What happens to its score."""
        return self.score.text(self.before)


def paired_over(found: Measurements) -> Over:
    """What settings are compared over: the images, or the draws if there is only one image."""
    return "pictures" if found.samples > 1 else "draws"


def paired_change(a: Measurements, b: Measurements, key: str, over: Over) -> Estimate:
    """Return a metric under `b` less that under `a`, with the 95% interval of the paired difference.

    The interval holds no change that would take the metric past the values that it can have.
    """
    gap = b.jackknife(key, over) - a.jackknife(key, over)
    if gap.over == "draws" and not (a.random or b.random):
        return gap.exact()[0]
    lowest = -a[key] if a[key] >= 0 and b[key] >= 0 else -math.inf
    return gap.estimates(lowest, 1 - a[key] if a.metric(key).unit.is_share else math.inf)[0]


def shared_score(settings: MeasuredSettings, class_name: str | None = None) -> Metric | None:
    """Return the metric that scores a model at the settings, or stored detections at every one of them."""
    for metric in MAIN_SCORES:
        key = metric.of_class(class_name).key
        known = [found.has(metric) and not math.isnan(found[key]) for found in settings.values()]
        if all(known) or (any(known) and next(iter(settings.values())).model):
            return metric.of_class(class_name)
    return None


def recommend(settings: MeasuredSettings, class_name: str | None = None) -> Recommendation:
    """Choose by a model's score where there is one, and else by the harm to each class, or to that one class."""
    metric = shared_score(settings, class_name)
    return _by_harm(settings, class_name) if metric is None else _by_score(settings, metric)


def first_to_fail(settings: MeasuredSettings, class_name: str | None = None) -> list[FailingImage]:
    """List the images on which a model fails, from the setting that suits it best to the one that suits it least."""
    metric = shared_score(settings, class_name)
    if metric is None:
        return []
    ranked = _ranked(settings, metric)
    best = settings[ranked[0]]
    reference = _by_image(best.draw_scores(class_name)) | _by_image(best.draw_scores(class_name, before=True))
    failing: dict[int, FailingImage] = {}
    for name in ranked:
        here = []
        for position, scores in _by_image(settings[name].draw_scores(class_name)).items():
            before = _mean_of(reference.get(position, scores))
            if position not in failing and _mean_of(scores) < _FAILS * before:
                here.append(FailingImage(name, min(scores, key=lambda score: score.value), before))
        here.sort(key=lambda image: image.score.value - image.before)
        failing |= {image.score.position: image for image in here}
    return list(failing.values())


def _by_image(scores: list[DrawScore]) -> dict[int, list[DrawScore]]:
    found = defaultdict(list)
    for score in scores:
        found[score.position].append(score)
    return dict(found)


def _mean_of(scores: list[DrawScore]) -> float:
    return float(np.mean([score.value for score in scores]))


def _ranked(settings: MeasuredSettings, metric: Metric) -> list[str]:
    """The settings that have a score, the best first."""
    scores = {name: found[metric.key] for name, found in settings.items()}
    return sorted((name for name in scores if not math.isnan(scores[name])), key=lambda name: -scores[name])


def _by_score(settings: MeasuredSettings, metric: Metric) -> Recommendation:
    ranked = _ranked(settings, metric)
    best, worst = settings[ranked[0]], settings[ranked[-1]]
    if misread := misread_model(best):
        return Recommendation(None, misread)
    top, bottom = metric.text(best[metric.key]), metric.text(worst[metric.key])
    over = paired_over(best)
    behind = [name for name in ranked[1:] if paired_change(best, settings[name], metric.key, over).excludes_zero]
    if not behind:
        spread = f"{metric.title} is {top} at each" if top == bottom else f"{metric.title} runs from {bottom} to {top}"
        doubt = "" if top == bottom else f", which with {counted(best.samples, 'image')} could be chance"
        return Recommendation(None, f"The settings cannot be told apart: {spread}{doubt}.")

    fall = f"{metric.title} falls from {top} at {ranked[0]} to {bottom} at {ranked[-1]}"
    if metric.class_name is None:
        fall += hardest_hit(metric, worst, best, metric)
    measured = [found.recipe for found in settings.values() if found.recipe is not None]
    if best.model is None or len(with_one_picture(measured)) == 1:
        rivals = len(ranked) - 1 - len(behind)
        doubt = (
            f", though the dataset is too small to tell it from {counted(rivals, 'other setting')}" if rivals else ""
        )
        return Recommendation(ranked[0], f"{fall}. Use {ranked[0]}{doubt}.")

    sentences = [f"{fall}."]
    if failing := first_to_fail(settings, metric.class_name):
        first = [image.score.name for image in failing if image.setting == failing[0].setting]
        sentences.append(f"The first to fail, at {failing[0].setting}: {some(first)}.")
    costly = [name for name in behind if settings[name][metric.key] < HOLDS_UP * best[metric.key]]
    if not costly:
        sentences.append(f"The model keeps nine tenths of its score throughout, and does best at {ranked[0]}.")
        return Recommendation(ranked[0], " ".join(sentences))
    score = metric.text(settings[costly[0]][metric.key])
    sentences.append(
        f"If the model will meet such images, train with {costly[0]}, the mildest setting that clearly costs it more "
        f"than a tenth ({score})."
    )
    return Recommendation(costly[0], " ".join(sentences))


def _by_harm(settings: MeasuredSettings, class_name: str | None) -> Recommendation:
    harms = _harms_that_vary(settings, class_name)

    def severity(name: str) -> float:
        return harms[name].severity if name in harms else 0.0

    harmless = [name for name in settings if severity(name) < 1]
    harmful = sorted((name for name in settings if severity(name) >= 1), key=severity)
    if not harmless:
        least, most = harmful[0], harmful[-1]
        harm = harms[least]
        elsewhere = harm.metric.text(settings[most][harm.metric.key])
        verdict = f"At every setting tried a class is harmed. Use {least}, which does least harm: there {harm.clause}"
        return Recommendation(least, f"{verdict}, against {elsewhere} at {most}.")

    boldest = max(harmless, key=lambda name: (round(severity(name), 1), _strength(settings[name])))
    if harmful:
        harm = harms[harmful[0]]
        there = harm.metric.text(settings[boldest][harm.metric.key])
        advice = f"Use {boldest}, which brings that to {there} and goes furthest without harm."
        return Recommendation(boldest, f"{sentence(f'at {harmful[0]}, {harm.clause}')} {advice}")

    for other in sorted(settings.keys() - {boldest}, key=lambda name: (_strength(settings[name]), name)):
        if metric := _most_different(settings[boldest], settings[other], class_name):
            ours, theirs = (metric.text(settings[name][metric.key]) for name in (boldest, other))
            difference = f"{metric.title.lower()} is {ours} there, and {theirs} at {other}"
            advice = f"Use {boldest}, which changes the images most: {difference}."
            return Recommendation(boldest, f"No setting tried harms a class more than the others do. {advice}")
    return Recommendation(None, "The settings cannot be told apart by what the model sees.")


def _harms_that_vary(settings: MeasuredSettings, class_name: str | None) -> dict[str, Harm]:
    """Return each setting's worst harm, of the kinds that the settings have a bearing on."""
    worst: dict[str, Harm] = {}
    for kind in HARM_KINDS:
        harms = {name: kind.worst(found, class_name) for name, found in settings.items()}
        severities = [harm.severity if harm else 0.0 for harm in harms.values()]
        if max(severities) - min(severities) <= 0.1 * max(*severities, 1):
            continue
        for name, harm in harms.items():
            if harm and (name not in worst or harm.severity > worst[name].severity):
                worst[name] = harm
    return worst


def _strength(found: Measurements) -> float:
    """How far the results are from the samples. It serves only to rank settings."""
    changes = [change_of(found, metric) for metric in found.applicable if metric.before and not metric.only_by_class]
    changes += [1 - found["visible"], 1 - found["weight"], 1 - found["area"], found["blanked"], found["padding"]]
    return float(np.nansum(changes))


def _most_different(a: Measurements, b: Measurements, class_name: str | None) -> Metric | None:
    """Return the metric in which two settings differ most on these images, if any does beyond doubt."""
    over: Over = "pictures" if a.draws == 1 and (a.random or b.random) else "draws"
    gaps = {}
    for metric in a.metrics:
        if metric.is_before or not b.has(metric):
            continue
        if class_name is not None and class_name in a.classes(metric.key):
            metric = metric.of_class(class_name)
        change = paired_change(a, b, metric.key, over)
        ours, theirs = a[metric.key], b[metric.key]
        gap = abs(change.value) / max(abs(ours), abs(theirs), 0.1 if metric.unit.is_share else 1e-9)
        # Many metrics are looked at, so the usual margin is doubled.
        if (
            abs(change.value) > change.high - change.low
            and gap > _NOTICEABLE
            and metric.text(ours) != metric.text(theirs)
        ):
            gaps[metric] = gap
    return max(gaps, key=gaps.__getitem__, default=None)
