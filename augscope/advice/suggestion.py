"""The result of `suggest`, and its words."""

from __future__ import annotations

from collections.abc import Collection, Iterator, Sequence
from dataclasses import dataclass
from typing import Any

import numpy as np

from augscope.advice.costs import RobustnessCurve
from augscope.advice.gaps import ENOUGH, Gap
from augscope.advice.images import ValueRange
from augscope.advice.likeness import ContentComparison, MatchedImage
from augscope.advice.shift import STRENGTH_LIMITED
from augscope.advice.terms import CodeChange
from augscope.core.findings import Finding, FindingKind, counted, some
from augscope.recipe import Recipe

OTHER_CONTENT = FindingKind(
    "other_content",
    "the field shows other things, or from another viewpoint",
    fault=False,
    cause="No augmentation makes new content. Label some of these images, and train on them.",
)
GAP_LEFT = FindingKind("gap_left", "a difference that the steps do not close", fault=False)
FEW_IMAGES = FindingKind("few_images", "there are too few images to be sure", fault=False)

_ENOUGH_IMAGES = 20
_MOST_NAMED = 3


@dataclass(frozen=True, eq=False, repr=False)
class Suggestion:
    """Which steps to add so that training covers the field.

    Attributes
    ----------
    recipe : Recipe
        The recipe that was started from, with the new steps at its end. For a pipeline, it has the new steps alone.
    changes : tuple of str
        The names of the steps that were added, and of Ultralytics' keys that were changed.
    lines : CodeChange
        The `text` to add or change, in the terms of the `library` that was started from.
    gaps : tuple of Gap
        Every property, with those that differ first: by their cost to the model, or else the widest first.
    findings : tuple of Finding
    matches : tuple of MatchedImage
        The field's images, each beside its most similar augmented image. The least like the training set comes first.
    curves : tuple of RobustnessCurve
        With a model, its score against the strength of each step.
    """

    recipe: Recipe
    changes: tuple[str, ...]
    lines: CodeChange
    gaps: tuple[Gap, ...]
    findings: tuple[Finding, ...]
    matches: tuple[MatchedImage, ...]
    curves: tuple[RobustnessCurve, ...]
    levels: ValueRange
    train_images: int

    @property
    def verdict(self) -> str:
        """At most three sentences on what differs and what to change."""
        differing = [gap for gap in self.gaps if gap.differs]
        kinds = {finding.kind for finding in self.findings}
        difference = _difference([gap for gap in differing if not gap.side_effect])
        sentences = [difference, self._advice(differing)]
        if OTHER_CONTENT.key in kinds:
            sentences = ["The field shows other content or viewpoints, which no step can make: label some of it."]
            if self.changes:
                sentences += [difference, self._advice(differing)]
        elif FEW_IMAGES.key in kinds:
            fewest = min(self.train_images, len(self.matches))
            which = "training" if self.train_images < len(self.matches) else "field"
            sentences.append(f"With only {counted(fewest, f'{which} image')}, this is unsure.")
        elif self.curves:
            worst = max(self.curves, key=lambda curve: curve.cost)
            before = worst.scores[0]
            sentences.append(
                f"The model suffers most from {worst.op} at the field's strength, which takes its score "
                f"({worst.metric}) from {before:.2f} to {before - worst.cost:.2f}."
            )
        return " ".join(sentences)

    def _advice(self, differing: Sequence[Gap]) -> str:
        if not differing:
            return "There is nothing to add."
        worst = min(differing, key=lambda gap: gap.covered_before)
        limits = [finding.facts for finding in self.findings if finding.kind == STRENGTH_LIMITED.key]
        if limits:
            use = f"Use the suggested {_listed(self.changes)}, and" if self.changes else "Add nothing, but"
            reason = f"{limits[0]['op']} at the field's strength would wipe out the class {limits[0]['class']}"
            return f"{use} check that the field's images can be labelled at all: {reason}."
        if self.changes:
            helped = max(differing, key=lambda gap: gap.covered_after - gap.covered_before - gap.side_effect)
            if helped.covered_after <= helped.covered_before:
                return f"Use the suggested {_listed(self.changes)}, so that such images are no longer rare in training."
            return (
                f"Use the suggested {_listed(self.changes)}: training then covers {helped.covered_after:.0%} of the "
                f"field in {helped.property.replace('_', ' ')}, up from {helped.covered_before:.0%}."
            )
        if worst.covered_before >= ENOUGH:
            return "Your augmentation covers that already, so there is nothing to add."
        return "No step can make that difference, so there is nothing to add."

    def to_dict(self) -> dict[str, Any]:
        """Return what ``augscope suggest --json`` prints."""
        return {
            "verdict": self.verdict,
            "recipe": self.recipe.to_dict(),
            "lines": self.lines._asdict(),
            "gaps": [gap.to_dict() for gap in self.gaps],
            "curves": [vars(curve) for curve in self.curves],
            "images": {"train": self.train_images, "field": len(self.matches)},
            "findings": [finding.to_dict() for finding in self.findings],
        }

    def table(self) -> list[list[str]]:
        """Return the gaps as rows of text, under a header."""
        rows = [["Property", "Training", "Field", "Covered before", "Covered after", "The field is"]]
        for gap in self.gaps:
            figures = [f"{gap.train:.3g}", f"{gap.field:.3g}", f"{gap.covered_before:.0%}", f"{gap.covered_after:.0%}"]
            rows.append([gap.property, *figures, gap.in_words() if gap.differs else ""])
        if self.curves:
            rows[0].append(f"Cost in {self.curves[0].metric}")
            for row, gap in zip(rows[1:], self.gaps, strict=True):
                row.append("" if gap.cost is None else f"{gap.cost:.3f}")
        return rows

    def __repr__(self) -> str:
        return f"{self.verdict}\n{self.lines.text}".rstrip()


def _difference(differing: Sequence[Gap]) -> str:
    if not differing:
        return "The field does not differ from the training images beyond chance."
    return f"The field's images are {_listed([gap.in_words() for gap in differing[:_MOST_NAMED]])}."


def _listed(words: Sequence[str]) -> str:
    return f"{', '.join(words[:-1])} and {words[-1]}" if len(words) > 1 else words[0]


def findings_on(
    gaps: Sequence[Gap], held_back: Collection[str], names: Sequence[str], content: ContentComparison, train_images: int
) -> Iterator[Finding]:
    """Say what the steps cannot make, and how unsure the comparison is. Gaps that are `held_back` have a finding."""
    if content.differs:
        least_like = [names[at] for at in np.argsort(-content.strangeness, kind="stable")[:_MOST_NAMED]]
        message = f"The field shows other content or viewpoints. Least like the training images are {some(least_like)}."
        yield OTHER_CONTENT(message, facts={"images": least_like})
    for gap in () if content.differs else gaps:
        if gap.differs and not gap.side_effect and gap.covered_after < 0.75 and gap.property not in held_back:
            message = f"The field is {gap.in_words()}, and training covers only {gap.covered_after:.0%} of it in that."
            cause = "No step makes this difference. Images from the field among the training images would."
            yield GAP_LEFT(message, cause=cause, facts={"property": gap.property})
    fewest = min(len(names), train_images)
    if fewest < _ENOUGH_IMAGES:
        doubt = min(1 / fewest**0.5, 1)
        message = (
            f"The field has {counted(len(names), 'image')} and the training set {train_images}, so each covered share "
            f"may be off by {doubt * 100:.0f} points, and a small difference goes unseen. Use 30 or more of each."
        )
        yield FEW_IMAGES(message, facts={"margin": doubt})
