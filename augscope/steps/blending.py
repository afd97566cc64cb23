"""The steps that lay one sample over another: MixUp and Copy-Paste."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes
from augscope.core.device import Device
from augscope.core.dice import Dice
from augscope.core.findings import Finding, FindingKind
from augscope.core.parameters import Choice, Drawn, Flag, Number
from augscope.core.sample import Sample
from augscope.plan import Blend, Evaluator, Node, Original, Source, mirrored, per_draw, resized
from augscope.plan.polygons import Floats, kernel
from augscope.steps.base import DrawnValues, Mark, Outcome, PlanContext, Planned, Step, Traits, choice_of
from augscope.steps.fields import FELL_BACK, Alpha
from augscope.steps.metrics import FALLBACK, WEIGHT

NO_OUTLINE = FindingKind("no_outline", "objects without an outline cannot be cut out", fault=False)


def _weighed(outcome: Outcome) -> Outcome:
    return replace(outcome, facts={**outcome.facts, "weight": outcome.sample.weights[outcome.sample.name]})


class MixUp(Step):
    """Blend the image with another, stretched to its size. The objects of both stay, and the heavier one's mask."""

    op = "mixup"
    title = "MixUp"
    metrics = (WEIGHT,)

    alpha: Alpha = 1.0

    @property
    def traits(self) -> Traits:
        return Traits(effect="mixes", partners=1, layers=2)

    def choose(self, sample: Any, dice: Dice, device: Device) -> DrawnValues:
        """Adds the sample's own weight, ``lam``."""
        choices = super().choose(sample, dice, device)
        return choices | {"lam": dice.beta("lam", choices["alpha"]), "partners": dice.uniforms("partner", 1)}

    def plan(self, source: Node, choices: DrawnValues, context: PlanContext) -> Node:
        partner = resized(context.partners(choices["partners"])[0], source.size)
        return Blend([source, partner], 1 - per_draw(choices["lam"], len(source), dtype=np.float64))

    def describe(self, planned: Planned, choice: DrawnValues, outcome: Outcome) -> Outcome:
        return _weighed(outcome)


class CopyPaste(Step):
    """Cut some objects of another sample out by their outlines, and paste them where they were."""

    op = "copy_paste"
    title = "Copy-Paste"
    metrics = (FALLBACK, WEIGHT)

    share: Annotated[
        Drawn,
        Number(
            label="Share of objects",
            help="Of the partner's objects that have an outline, this share is pasted.",
            low=0,
            high=1,
        ),
    ] = 0.5
    source: Annotated[
        str,
        Choice(
            label="Objects from",
            help="Another sample, stretched to this one's size, or this one's own mirror image.",
            options={"partner": "Another sample", "mirror": "Mirror image"},
        ),
    ] = "partner"
    max_overlap: Annotated[
        Drawn | None,
        Number(
            label="Overlap below",
            help="Only objects whose box covers less than this share of every box already there are taken, "
            "those that cover least first.",
            low=0,
            high=1,
            unset="any",
            main=False,
        ),
    ] = None
    skip_empty: Annotated[
        bool, Flag(label="Skip backgrounds", help="Nothing is pasted on an image that has no object.", main=False)
    ] = False

    @property
    def traits(self) -> Traits:
        if self.source == "mirror":
            return Traits(effect="mixes", layers=2, mirrors="horizontal", holds_pixels=True)
        return Traits(effect="mixes", layers=2, partners=1, holds_pixels=True)

    def choose(self, sample: Any, dice: Dice, device: Device) -> DrawnValues:
        """Adds ``pick``, which seeds the choice of objects."""
        picks = {"pick": dice.seeds("pick"), "partners": dice.uniforms("partner", 1)}
        return super().choose(sample, dice, device) | picks

    def findings(self, sample: Sample) -> list[Finding]:
        if (sample.boxes.is_object & ~sample.boxes.segments.astype(np.bool_)).any():
            return [NO_OUTLINE("Copy-Paste passes over the objects that have no outline.")]
        return []

    def plan(self, source: Node, choices: DrawnValues, context: PlanContext) -> Node:
        if self.source == "mirror":
            partner: Node = mirrored(source, "horizontal")
        else:
            partner = resized(context.partners(choices["partners"])[0], source.size)
        originals, bitmaps, evaluator = [], [], context.evaluator
        for row in range(len(source)):
            other, choice = evaluator.sample(partner, row), choice_of(choices, row)
            own = evaluator.sample(source, row, image=False, mask=False).boxes
            runs = context.runs[row] and (own.visible.any() or not self.skip_empty)
            boxes = _taken(other.boxes, None if self.max_overlap is None else own, choice) if runs else other.boxes[:0]
            bitmap = np.zeros(other.size, np.bool_)
            for segment in boxes.segments:
                patch, (x1, y1, x2, y2) = segment.patch()
                covered = bitmap[int(y1) : int(y2), int(x1) : int(x2)]
                covered |= patch[: covered.shape[0], : covered.shape[1]]
            originals.append(Original(other.but(boxes=boxes, detections=Boxes.of()), resumed=True))
            bitmaps.append(bitmap)
        return Blend([source, Source(originals, np.arange(len(source)))], bitmaps=bitmaps)

    def facts(self, planned: Planned, evaluator: Evaluator) -> dict[str, NDArray[Any]]:
        partner = planned.sources[1]
        assert isinstance(partner, Source)
        pasted = np.array([len(original.xyxy) for original in partner.originals])
        return {"pasted": pasted, "fell_back": (pasted == 0) & (np.asarray(planned.choices["share"]) > 0)}

    def describe(self, planned: Planned, choice: DrawnValues, outcome: Outcome) -> Outcome:
        taken: Sample = outcome.sources[1]
        marks = [Mark("region", taken.boxes.xyxy, source, "pasted") for source in (1, None)]
        nothing = (
            f"Nothing was pasted in this draw: only objects with an outline can be, and none of {taken.name} was taken."
        )
        findings = [FELL_BACK(nothing)] if outcome.facts["fell_back"] else []
        return replace(_weighed(outcome), marks=marks, findings=findings)


def _taken(boxes: Boxes, own: Boxes | None, choice: DrawnValues) -> Boxes:
    """Pick a share of the objects that can be cut out. A fraction of an object is taken with that chance."""
    boxes = boxes[boxes.is_object & (boxes.visible > 0) & boxes.segments.astype(np.bool_)]
    luck = Dice(choice["pick"], count=len(boxes) + 1).uniform("objects")
    if own is None:
        return boxes[np.sort(np.argsort(luck[1:])[: int(choice["share"] * len(boxes) + luck[0])])]
    covered = _greatest_cover(boxes.xyxy, own.xyxy[own.visible > 0])
    order = np.argsort(covered, kind="stable")[: np.count_nonzero(covered < choice["max_overlap"])]
    return boxes[np.sort(order[: round(choice["share"] * len(order))])]


@kernel
def _greatest_cover(boxes: Floats, others: Floats) -> Floats:
    """Return for each box the greatest share that it covers of any of the others."""
    shares = np.zeros(len(boxes))
    for row in range(len(boxes)):
        for at in range(len(others)):
            width = min(boxes[row, 2], others[at, 2]) - max(boxes[row, 0], others[at, 0])
            height = min(boxes[row, 3], others[at, 3]) - max(boxes[row, 1], others[at, 1])
            if width > 0 and height > 0:
                whole = (others[at, 2] - others[at, 0]) * (others[at, 3] - others[at, 1])
                shares[row] = max(shares[row], width * height / whole)
    return shares
