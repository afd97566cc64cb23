"""The ways in which an augmentation can harm a class, and how far each has gone."""

from __future__ import annotations

import math
from collections.abc import Callable, Iterator, Sequence
from dataclasses import dataclass

from augscope.core.findings import Finding, FindingKind, counted
from augscope.core.metrics import Metric
from augscope.statistics.measurements import Measurements
from augscope.statistics.metrics import METRICS

Excess = Callable[[float, float, Measurements], float]
"""Takes a metric's value, its value without augmentation, and all the measurements."""


def is_common(found: Measurements, name: str) -> bool:
    """Tell whether a class has enough objects for a verdict to name it. In a rarer one, an odd object would decide."""
    return found.objects_of(name) >= min(max(found.objects // 20, 3), 10)


@dataclass(frozen=True)
class HarmKind:
    """One way to do harm.

    Attributes
    ----------
    finding : FindingKind
    metric : Metric
        What shows it.
    excess, limit
        It matters from where the first reaches the second.
    sentence : str
        What is seen, with places for the class's ``name`` and the metric's ``value``.
    by_class : bool
    """

    finding: FindingKind
    metric: Metric
    excess: Excess
    limit: float
    sentence: str
    by_class: bool = True

    def severity(self, found: Measurements, name: str | None) -> float:
        """Return how far a class is harmed: 0 for not at all, and 1 where it starts to matter."""
        return self._severities(found, [name])[name]

    def _severities(self, found: Measurements, names: Sequence[str | None]) -> dict[str | None, float]:
        before = found.values(self.metric.before, names) if self.metric.before else [0.0] * len(names)
        rows = zip(names, found.values(self.metric, names), before, strict=True)
        return {name: self._severity_at(value, was, found) for name, value, was in rows}

    def _severity_at(self, value: float, before: float, found: Measurements) -> float:
        severity = self.excess(value, before, found) / self.limit
        return severity if severity > 0 else 0.0

    def worst(self, found: Measurements, only: str | None = None) -> Harm | None:
        """Return the harm to the class that suffers most, or to that one `only`; None where it does not apply."""
        if self.metric not in found.applicable:
            return None
        names: list[str | None] = [None]
        if self.by_class:
            every = [name for name in found.classes(self.metric.key) if only in (None, name)]
            names = [name for name in every if is_common(found, name)] or [*every]
        if not names:
            return None
        severities = self._severities(found, names)
        name = max(severities, key=severities.__getitem__)
        metric = self.metric.of_class(name)
        estimate = found.estimate(metric.key)
        if math.isnan(estimate.value):
            return None
        before = found[metric.before.key] if metric.before else math.nan
        # Too few draws can look like harm. It counts only if the whole interval shows some.
        at_ends = [self._severity_at(end, before if metric.before else 0.0, found) for end in estimate.ends or ()]
        severity = severities[name] if all(at_ends) or not found.random else min(severities[name], 0.99)
        others = sum(each >= 1 for other, each in severities.items() if other != name)
        return Harm(self, metric, estimate.value, before, severity, others)


@dataclass(frozen=True, eq=False)
class Harm:
    """How far one kind of harm has gone for the class of `metric`, and how many `others` it matters for too."""

    kind: HarmKind
    metric: Metric
    value: float
    before: float
    severity: float
    others: int

    @property
    def matters(self) -> bool:
        """Whether it is past its limit."""
        return self.severity >= 1

    @property
    def clause(self) -> str:
        """What is seen, as a part of a sentence."""
        asides = []
        if not math.isnan(self.before):
            asides.append(f"{self.metric.text(self.before)} without augmentation")
        if self.others:
            asides.append(f"likewise {counted(self.others, 'other class')}")
        seen = self.kind.sentence.format(name=self.metric.class_name, value=self.metric.text(self.value))
        return f"{seen} ({'; '.join(asides)})" if asides else seen

    def finding(self, message: str, **facts: object) -> Finding:
        """Report it."""
        before = None if math.isnan(self.before) else self.before
        known = {"metric": self.metric.name, "class": self.metric.class_name, "value": self.value, "before": before}
        return self.kind.finding(message, facts=known | facts)


def _rise(value: float, before: float, found: Measurements) -> float:
    return value - before


def _relative_fall(value: float, before: float, found: Measurements) -> float:
    return 1 - value / before if before else 0.0


def _shortfall(value: float, before: float, found: Measurements) -> float:
    return 1 - value


def _gone_for_good(value: float, before: float, found: Measurements) -> float:
    """Where images are mixed, partners bring the label back. Where there are objects, their count tells more."""
    return 0.0 if found.objects or found["weight"] < 1 else value


def _newly_clipped(value: float, before: float, found: Measurements) -> float:
    """Black padding and blanking lie at the end of the range too, and have lost nothing by that."""
    filled = (found[key] for key in ("padding", "blanked"))
    return value - before - sum(share for share in filled if share > 0)


def _noise_over_contrast(value: float, before: float, found: Measurements) -> float:
    contrast = found["contrast_before"]
    return math.sqrt(max(value**2 - before**2, 0)) / contrast if contrast > 0 else 0.0


def _notice(key: str, meaning: str) -> FindingKind:
    return FindingKind(key, meaning, fault=False)


_OBJECTS_FADED = _notice("objects_faded", "objects of a class fade into their surroundings")

HARM_KINDS = (
    HarmKind(
        _notice("objects_tiny", "objects of a class become too small to learn from"),
        METRICS["under_16"],
        _rise,
        0.1,
        "objects of the class {name} shrink below 16 pixels in {value} of cases",
    ),
    HarmKind(
        _notice("objects_scarce", "the model sees far fewer objects of a class"),
        METRICS["objects_per_image"],
        _relative_fall,
        0.25,
        "the average draw has only {value} objects of the class {name}",
    ),
    HarmKind(
        _notice("objects_unlabelled", "objects stay in view without their labels"),
        METRICS["unlabelled"],
        _rise,
        0.1,
        "objects of the class {name} stay in view without a label in {value} of cases",
    ),
    HarmKind(
        _OBJECTS_FADED,
        METRICS["contrast_kept"],
        _shortfall,
        0.2,
        "objects of the class {name} keep only {value} of their contrast",
    ),
    HarmKind(
        _OBJECTS_FADED,
        METRICS["faded"],
        _rise,
        0.1,
        "objects of the class {name} lose more than half of their contrast in {value} of cases",
    ),
    HarmKind(
        _notice("label_vanishes", "a mask label is often missing from the results"),
        METRICS["vanished"],
        _gone_for_good,
        0.25,
        "the mask label {name} vanishes in {value} of the draws of images that have it",
    ),
    HarmKind(
        _notice("values_clipped", "many pixel values are cut off at an end of the range"),
        METRICS["clipped"],
        _newly_clipped,
        0.2,
        "the share of pixel values at either end of the range is {value}",
        by_class=False,
    ),
    HarmKind(
        _notice("noise_drowns", "the added noise is stronger than the images' own contrast"),
        METRICS["noise"],
        _noise_over_contrast,
        1.0,
        "noise of {value} drowns the images' own contrast",
        by_class=False,
    ),
    HarmKind(
        _notice("often_falls_back", "a step gives up in many draws"),
        METRICS["fallback"],
        _rise,
        0.25,
        "a step gives up and does something plainer in {value} of the draws",
        by_class=False,
    ),
)
"""A lost object is not among them: in a mosaic, partners bring others. What counts is what the model sees."""


def harms_of(found: Measurements, only: str | None = None) -> list[Harm]:
    """Return each kind of harm that applies, for its worst class or for that one `only`; the most severe first."""
    every: Iterator[Harm | None] = (kind.worst(found, only) for kind in HARM_KINDS)
    harms: dict[FindingKind, Harm] = {}
    for harm in sorted(filter(None, every), key=lambda harm: -harm.severity):
        harms.setdefault(harm.kind.finding, harm)
    return list(harms.values())
