"""What is wrong in one draw, and which of such complaints are enough for a finding."""

from __future__ import annotations

from collections import Counter
from collections.abc import Hashable, Iterable, Mapping, Sequence
from dataclasses import dataclass, field
from typing import Any, Literal, NamedTuple

from augscope.core.findings import Finding, FindingKind

Trait = Literal["turns", "copies", "blends", "adds", "normalises", "keeps", "rgb"]
"""Something that code was seen to do, and that explains what would otherwise be a fault, or makes it one.

It turns or bends objects; shows one more than once, as mosaics and reflected borders do; blends images; adds boxes for
objects that it was not given; takes black well below 0; returns as many keypoints as it was given; or keeps red in the
first channel.
"""

TRAIT_DRAWS = 2
"""Draws that must show a trait."""

OFTEN = 0.3
"""The share of draws from which something counts that sound code does now and then."""

_COMMON = 0.1
"""The share of draws from which a complaint needs no confirming."""


@dataclass(frozen=True)
class Complaint:
    """One thing seen in one draw.

    Attributes
    ----------
    kind : FindingKind
        The kind of finding that it speaks for.
    detail, cause : str
        What exactly was seen, and the likely mistake, if what was seen points to one.
    severity : float
        Picks the worst draw.
    exact : bool
        It was counted, not measured in an image, so that one draw proves it.
    least : float
        The share of draws in which it must be seen. At 0, a rare one counts once it is seen again on other probes.
    excused_by : traits
        It does not count against code with any of these.
    doubted_by : traits
        Against code with any of these it counts only if it is seen often.
    needs : trait or None
        It counts only against code with this one.
    is_notice : bool
        It may be meant, whatever its kind.
    label : int or None
        The class of the object concerned.
    """

    kind: FindingKind
    detail: str = ""
    cause: str = ""
    severity: float = 0.0
    exact: bool = False
    least: float = 0.0
    excused_by: tuple[Trait, ...] = ()
    doubted_by: tuple[Trait, ...] = ()
    needs: Trait | None = None
    is_notice: bool = False
    label: int | None = None

    def least_for(self, traits: set[Trait]) -> float:
        """Return the share of draws in which it must be seen, given what the code does."""
        if traits.intersection(self.excused_by) or (self.needs and self.needs not in traits):
            return float("inf")
        return max(self.least, OFTEN if traits.intersection(self.doubted_by) else 0)


class ClassPair(NamedTuple):
    """Something of the dataset's class `label` came back with the class `returned`.

    In a mirror it is of the class `opposite`. `mirrored` is None where it is not known whether the draw is one.
    Sided classes of volumes are compared only among draws of one `pose`.
    """

    of: Literal["object", "mask", "image"]
    label: Hashable
    name: str
    returned: Hashable
    opposite: Hashable
    mirrored: bool | None = None
    pose: Hashable = None


@dataclass
class DrawObservation:
    """All that was seen in one draw."""

    complaints: list[Complaint] = field(default_factory=list)
    traits: set[Trait] = field(default_factory=set)
    pairs: list[ClassPair] = field(default_factory=list)

    def add(self, complaint: Complaint | None) -> None:
        """Record a complaint, if there is one."""
        if complaint:
            self.complaints.append(complaint)

    def has(self, kind: FindingKind) -> bool:
        """Tell whether it has a complaint of a kind."""
        return any(each.kind == kind for each in self.complaints)


class DrawComplaint(NamedTuple):
    """A complaint, with the draw that it was made of."""

    trial: Any
    complaint: Complaint


def traits_of(observations: Iterable[DrawObservation]) -> set[Trait]:
    """Return what the code does, by all its draws."""
    counts = Counter(trait for observation in observations for trait in observation.traits)
    return {trait for trait, count in counts.items() if count >= TRAIT_DRAWS}


def hits_of(kind: FindingKind, observations: Mapping[Any, DrawObservation], traits: set[Trait]) -> list[DrawComplaint]:
    """Return the complaints of a kind that can count, the worst last."""
    every = (
        DrawComplaint(trial, each) for trial, observation in observations.items() for each in observation.complaints
    )
    hits = [hit for hit in every if hit.complaint.kind == kind and hit.complaint.least_for(traits) <= 1]
    return sorted(hits, key=lambda hit: hit.complaint.severity)


def one_a_draw(hits: Iterable[DrawComplaint]) -> list[DrawComplaint]:
    """Keep the last hit of each draw."""
    return list({hit.trial: hit for hit in hits}.values())


def upheld(hits: Sequence[DrawComplaint], draws: int, traits: set[Trait]) -> list[DrawComplaint]:
    """Return a hit for each draw that shows it, if those are enough among so many `draws`. Else return none."""
    for least in sorted({hit.complaint.least_for(traits) for hit in hits}, reverse=True):
        found = one_a_draw(hit for hit in hits if hit.complaint.least_for(traits) <= least)
        if len(found) >= max((least or _COMMON) * draws, 2):
            return found
    return one_a_draw(hit for hit in hits if hit.complaint.exact)


def worst_of(hits: Sequence[DrawComplaint]) -> tuple[DrawComplaint, str]:
    """Return the worst typical hit, and the cause that the hits point to, unless they disagree."""
    causes = Counter(hit.complaint.cause for hit in hits if hit.complaint.cause)
    cause, count = causes.most_common(1)[0] if causes else ("", 0)
    if count < len(hits) / 3 or count <= causes.total() / 2:
        cause = ""
    typical = [hit for hit in hits if hit.complaint.cause == cause] or hits
    return max(reversed(typical), key=lambda hit: hit.complaint.severity), cause


def finding_of(hits: Sequence[DrawComplaint], draws: int, of_what: str = "", **fields: Any) -> Finding:
    """Word the hits of one kind, of which each draw has one."""
    worst, cause = worst_of(hits)
    kind = worst.complaint.kind
    message = f"In {len(hits)} of {draws} draws{of_what}, {kind.meaning}. {worst.complaint.detail}".strip()
    fault = kind.fault and sum(hit.complaint.is_notice for hit in hits) <= 0.75 * len(hits)
    return kind(message, **{"cause": cause, "fault": fault, "count": len(hits), "draws": draws, **fields})
