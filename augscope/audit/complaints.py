"""What is wrong in one draw, and which of such complaints are enough for a finding."""

from __future__ import annotations

from collections import Counter
from collections.abc import Sequence
from dataclasses import dataclass, field
from typing import Literal

Trait = Literal["turns", "copies", "blends", "adds"]
"""Something that a pipeline was seen to do, and that explains what would otherwise be a fault.

It turns or bends objects; shows one more than once, as mosaics and reflected borders do; blends images; or adds boxes
for objects that it was not given.
"""

TRAIT_DRAWS = 2
"""Draws that must show a trait."""

OFTEN = 0.3
"""The share of draws from which something counts that a sound pipeline does now and then."""


@dataclass(frozen=True)
class Complaint:
    """One thing seen in one draw.

    Attributes
    ----------
    kind : str
        The kind of finding that it speaks for.
    detail, cause : str
        What exactly was seen, and the likely mistake.
    severity : float
        Picks the worst draw.
    exact : bool
        It was counted, not measured in an image, so that one draw proves it.
    least : float
        The share of draws in which it must be seen. At 0, a rare one counts once it is seen again on other probes.
    excused_by : traits
        It does not count against a pipeline with any of these.
    doubted_by : traits
        Against a pipeline with any of these it counts only if it is seen often.
    """

    kind: str
    detail: str = ""
    cause: str = ""
    severity: float = 0.0
    exact: bool = False
    least: float = 0.0
    excused_by: tuple[Trait, ...] = ()
    doubted_by: tuple[Trait, ...] = ()

    def least_for(self, traits: set[Trait]) -> float:
        """Return the share of draws in which it must be seen, given what the pipeline does."""
        if traits.intersection(self.excused_by):
            return float("inf")
        return max(self.least, OFTEN if traits.intersection(self.doubted_by) else 0)


@dataclass
class Verdict:
    """All that was seen in one draw."""

    complaints: list[Complaint] = field(default_factory=list)
    traits: set[Trait] = field(default_factory=set)

    def add(self, complaint: Complaint | None) -> None:
        """Record a complaint, if there is one."""
        self.complaints += [complaint] if complaint else []


def traits_of(verdicts: Sequence[Verdict]) -> set[Trait]:
    """Return what the pipeline does, by all its draws."""
    counts = Counter(trait for verdict in verdicts for trait in verdict.traits)
    return {trait for trait, count in counts.items() if count >= TRAIT_DRAWS}
