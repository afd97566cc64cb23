"""What a recipe consists of: its steps, its seed, and its rules for labels."""

from __future__ import annotations

import math
from collections.abc import Mapping
from dataclasses import dataclass
from functools import reduce
from operator import or_
from typing import Annotated, Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

from augscope.core import limits
from augscope.core.boxes import Boxes
from augscope.core.device import Device
from augscope.core.dice import Dice
from augscope.core.errors import RecipeError
from augscope.core.findings import Finding, FindingKind
from augscope.core.parameters import Choice, Flag, Kind, Number, listed, mistake
from augscope.core.sample import Sample
from augscope.core.settings import Settings, unknown
from augscope.plan.polygons import kernel
from augscope.plan.rules import KeypointPairs, LabelRules
from augscope.recipe.mirrors import Pairs, mirror_findings
from augscope.steps import STEPS, Nms, RecipeEntry, Step, Traits, choice_of

OUTLINES_UNUSED = FindingKind("outlines_unused", "boxes move by their corners though there are outlines", fault=False)


def step_from_dict(values: Mapping[str, Any]) -> RecipeEntry:
    """Build a step from its entry in a recipe file."""
    op = values.get("op")
    if op is None:
        raise RecipeError("op is missing")
    if not isinstance(op, str) or op not in STEPS:
        raise RecipeError(unknown("op", op, STEPS))
    return STEPS[op](**{str(name): value for name, value in values.items() if name != "op"})


@dataclass(frozen=True, kw_only=True)
class _Steps(Kind):
    @property
    def accepts(self) -> Any:
        return listed(reduce(or_, STEPS.values()), max_length=limits.MAX_STEPS)

    def _check(self, value: Any) -> tuple[RecipeEntry, ...]:
        if not isinstance(value, list | tuple) or len(value) > limits.MAX_STEPS:
            raise mistake(f"a list of at most {limits.MAX_STEPS} steps", value)
        steps = []
        for number, step in enumerate(value, 1):
            if not isinstance(step, RecipeEntry | Mapping):
                raise RecipeError(f"step {number} {mistake('an object with an op', step)}")
            try:
                steps.append(step if isinstance(step, RecipeEntry) else step_from_dict(step))
            except RecipeError as error:
                op = next((f" ({op})" for op in STEPS if op == dict(step).get("op")), "")
                raise RecipeError(f"step {number}{op}: {error}") from None
        return tuple(steps)


class PreparedStep(NamedTuple):
    """A step that is on, with its place in the recipe. `earlier` steps have its op. A suppression has no `traits`."""

    place: int
    step: RecipeEntry
    earlier: int
    traits: Traits | None


class PreparedRecipe(NamedTuple):
    """What every draw asks of a recipe."""

    steps: tuple[PreparedStep, ...]
    rules: LabelRules
    augments: bool


class RecipeDefinition(Settings):
    """The fields of an `Augmenter`, which are all that planning and tracing need of it."""

    __slots__ = ("_prepared",)  # Unlike a cached property, a slot is not copied, compared or pickled with the fields.

    steps: Annotated[tuple[RecipeEntry, ...], _Steps(label="Steps", help="Applied in order.")] = ()
    seed: Annotated[
        int,
        Number(label="Seed", help="Fixes every draw.", low=-(2**63), high=2**64, step=1, integer=True, drawn=False),
    ] = 0
    min_visible: Annotated[
        float,
        Number(
            label="Drop objects visible up to",
            help="An object whose visible share is at or below this is dropped from the labels.",
            low=0,
            high=1,
            drawn=False,
        ),
    ] = 0.0
    visible_by: Annotated[
        str,
        Choice(
            label="Measure visible share by",
            help="The object's box; its own mask, where the labels have one; or, as YOLO does, the area of its new "
            "upright box, in which a turned box is cut to the image after it is enclosed.",
            options={"box": "Box", "mask": "Own mask", "bounds": "New box"},
        ),
    ] = "mask"
    min_size: Annotated[
        float,
        Number(
            label="Drop objects thinner than",
            help="An object whose box is narrower or lower than this many pixels is dropped from the labels.",
            low=0,
            high=1e6,
            usual=(0, 32),
            step=1,
            drawn=False,
        ),
    ] = 0.0
    box_from: Annotated[
        str,
        Choice(
            label="A moved box encloses",
            help="What is left of its object's outline, bitmap or rotated box; its own moved corners, which loosens a "
            "turned box; or, as in YOLO, its outline's outer edge, even where nothing has moved.",
            options={"shape": "What is left", "corners": "Its corners", "outline": "YOLO's outline"},
        ),
    ] = "shape"
    max_aspect_ratio: Annotated[
        float | None,
        Number(
            label="Drop objects as long as",
            help="An object whose box is this many times as long as it is wide, or more, is dropped from the labels.",
            low=1,
            high=1e6,
            usual=(2, 200),
            step=1,
            drawn=False,
            unset="no limit",
            main=False,
        ),
    ] = None
    swap_classes: Annotated[
        bool,
        Flag(
            label="Mirrors swap classes",
            help="In a mirror, classes such as left_eye and right_eye change places, in boxes and in masks.",
            main=False,
        ),
    ] = True
    keypoint_pairs: Annotated[
        KeypointPairs | None,
        Pairs(
            label="Keypoint pairs",
            help="Further keypoints that change places in a mirror, by name or by number from 0. With an empty list, "
            "there are no others.",
            unset="as the labels say",
            main=False,
        ),
    ] = None
    unpaired_keypoints: Annotated[
        str,
        Choice(
            label="Keypoints without pairs",
            help="Where nothing says which keypoints are left and right, a mirror is an error, or is left out.",
            options={"refuse": "Refuse", "skip": "Do not flip"},
            main=False,
        ),
    ] = "refuse"

    @model_validator(mode="after")
    def _few_enough_sources(self) -> Self:
        sources = math.prod(1 + step.traits.partners for step in self.augmentations)
        if sources > limits.MAX_SOURCES:
            raise ValueError(f"steps would read {sources:,} images a draw, past the limit of {limits.MAX_SOURCES}")
        return self

    @property
    def prepared(self) -> PreparedRecipe:
        """What does not change between draws, worked out once."""
        if not hasattr(self, "_prepared"):
            steps = tuple(
                PreparedStep(place, step, self._earlier(place), step.traits if isinstance(step, Step) else None)
                for place, step in enumerate(self.steps)
                if step.enabled
            )
            rules = LabelRules(self.box_from, self.visible_by, self.swap_classes, self.keypoint_pairs)
            object.__setattr__(self, "_prepared", PreparedRecipe(steps, rules, bool(self.augmentations)))
        return self._prepared  # type: ignore[attr-defined]

    @property
    def active_steps(self) -> list[RecipeEntry]:
        """The steps that are switched on."""
        return [step for step in self.steps if step.enabled]

    @property
    def augmentations(self) -> list[Step]:
        """Those of them that make the picture."""
        return [step for step in self.steps if step.enabled and isinstance(step, Step)]

    @property
    def suppressions(self) -> list[Nms]:
        """Those of them that act on the detections."""
        return [step for step in self.steps if step.enabled and isinstance(step, Nms)]

    @property
    def changes_pixels(self) -> bool:
        """Whether a step can change the values of pixels, beyond moving, blanking or mixing them."""
        return any(step.traits.effect in ("paints", "unknown") for step in self.augmentations)

    @property
    def reads(self) -> dict[str, bool]:
        """What planning needs of a sample beside its labels, as keywords for `Dataset.read`."""
        traits = [step.traits for step in self.augmentations]
        image = any(each.reads == "pixels" or each.effect == "unknown" for each in traits)
        return {"image": image, "mask": image or any(each.reads == "mask" for each in traits)}

    @property
    def rules(self) -> LabelRules:
        """How labels follow a plan."""
        return self.prepared.rules

    @property
    def has_filters(self) -> bool:
        """Whether it drops objects of which something is left."""
        return bool(self.min_visible or self.min_size or self.max_aspect_ratio)

    def paired(self, sample: Sample) -> Sample:
        """Return a sample whose skeletons have `keypoint_pairs` in their ``flip_idx``."""
        return self.rules.paired(sample)

    def forbids_mirrors(self, sample: Sample) -> bool:
        """Tell whether a sample's keypoints cannot be paired. YOLO then flips no image of their dataset."""
        if sample.boxes.keypoints is not None and self.rules.unpaired(sample):
            return True
        as_yolo = self.unpaired_keypoints == "skip" and self.keypoint_pairs is None
        return as_yolo and not all(skeleton.can_mirror for skeleton in sample.skeletons.values())

    @property
    def is_random(self) -> bool:
        """Whether two draws can differ."""
        return any(step.is_random for step in self.active_steps)

    def findings(self, sample: Sample) -> list[Finding]:
        """Return what the steps that can run cannot do as expected with a sample, which may come without pixels."""
        found = [finding for step in self.active_steps if step.p for finding in step.findings(sample)]
        if any(step.p and step.traits.mirrors not in (None, "depth") for step in self.augmentations):
            found += mirror_findings(sample, self.rules, skips=self.unpaired_keypoints == "skip")
        if (self.visible_by, self.box_from) == ("bounds", "corners") and any(sample.boxes.segments):
            message = (
                "Boxes are moved by their corners, as YOLO does with rows of boxes. Where its label files hold these "
                "outlines it moves those, even for detection: to see that, write task: segment in its settings."
            )
            found.append(OUTLINES_UNUSED(message))
        return list(dict.fromkeys(found))

    def cautions(self, sample: Sample) -> set[str]:
        """Return the messages of those findings."""
        return {finding.message for finding in self.findings(sample)}

    def suppressed(self, sample: Sample, draw: int, device: Device) -> Boxes:
        """Return what the `suppressions` alone keep of a sample's detections in one draw."""
        for index, step in enumerate(self.steps):
            dice = self.dice(index, sample.name, draw)
            if isinstance(step, Nms) and step.runs(dice)[0]:
                choice = choice_of(step.choose(sample, dice, device), 0)
                sample = sample.but(detections=step.suppress(sample, choice, device)[1])
        return sample.detections

    def up_to(self, count: int) -> Self:
        """Return the recipe with only its first `count` steps on. They make the same draws as before."""
        return self.but(steps=[*self.steps[:count], *(step.but(enabled=False) for step in self.steps[count:])])

    def keeps(self, xyxy: NDArray[np.float64], visible: NDArray[np.float64]) -> NDArray[np.bool_]:
        """Tell which objects keep their labels, from their boxes and visible shares."""
        return _kept(xyxy, visible, self.min_visible, self.min_size, self.max_aspect_ratio or 0.0)

    def result_of(self, original: Sample, tracked: Sample) -> Sample:
        """Return what a draw gives, from the sample that still has its lost objects."""
        if not (self.prepared.augments or self.min_size or self.max_aspect_ratio):
            return original.but(detections=tracked.detections)
        boxes = tracked.boxes
        kept = self.keeps(boxes.xyxy, boxes.visible)
        if np.count_nonzero(boxes.crowd):
            kept = np.where(boxes.crowd, boxes.visible > 0, kept)
        rows = kept.nonzero()[0]
        return tracked if len(rows) == len(kept) else tracked.but(boxes=boxes.take(rows))

    def dice(self, index: int, name: str, first: int = 0, count: int = 1) -> Dice:
        """Return the randomness of step `index` on the sample `name`.

        It is keyed by how many steps of the same kind come before, not by `index`, so that adding, moving or switching
        off other steps leaves this one's draws alone.
        """
        return Dice.of(self.seed, name, self.steps[index].op, self._earlier(index), first=first, count=count)

    def _earlier(self, index: int) -> int:
        return sum(step.op == self.steps[index].op for step in self.steps[:index])


@kernel
def _kept(
    xyxy: NDArray[np.float64], visible: NDArray[np.float64], least_share: float, least_side: float, most_ratio: float
) -> NDArray[np.bool_]:
    """A side or a ratio of 0 is no limit."""
    kept = np.empty(len(visible), np.bool_)
    for row in range(len(visible)):
        width, height = xyxy[row, 2] - xyxy[row, 0], xyxy[row, 3] - xyxy[row, 1]
        shorter = min(width, height)
        is_wide_enough = not least_side or shorter >= least_side - 1e-9
        is_short_enough = not most_ratio or max(width, height) < most_ratio * shorter
        kept[row] = visible[row] > least_share and is_wide_enough and is_short_enough
    return kept
