"""The steps that blank pixels, and among them random erasing."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, Any, ClassVar

import numpy as np
from numpy.typing import NDArray

from augscope.core.device import Device
from augscope.core.dice import Dice
from augscope.core.findings import Finding, FindingKind
from augscope.core.parameters import DrawnWhole, Flag, Interval, Number
from augscope.core.sample import Sample
from augscope.plan import Evaluator, Node, Pixels, per_draw
from augscope.plan.pasting import erased, fill_value
from augscope.steps.base import DrawnValues, Mark, Outcome, PlanContext, Planned, Step, Traits
from augscope.steps.fields import Fill, fill_findings
from augscope.steps.metrics import BLANKED

OBJECTS_HIDDEN = FindingKind("objects_hidden", "a step blanks whole objects", fault=False)

BlanksMask = Annotated[
    bool,
    Flag(
        label="Blank the mask too",
        help="Blanked pixels become the mask's ignore label, or else background. Usually the mask stays as it is.",
        main=False,
    ),
]


class Blanking(Step):
    """A step whose plan is one `Pixels` node with holes. `cover` says what hides an object."""

    metrics = (BLANKED,)
    cover: ClassVar[str]

    @property
    def traits(self) -> Traits:
        return Traits(effect="blanks")

    def facts(self, planned: Planned, evaluator: Evaluator) -> dict[str, NDArray[Any]]:
        node, device = planned.after, evaluator.renderer.device
        assert isinstance(node, Pixels)
        shares = [node.blanked_share(row, device) if runs else 0 for row, runs in enumerate(planned.runs.tolist())]
        return {"blanked": np.array(shares)}

    def describe(self, planned: Planned, choice: DrawnValues, outcome: Outcome) -> Outcome:
        hidden = _objects_in_view(outcome.sources[0]) - _objects_in_view(outcome.sample)
        if not hidden:
            return outcome
        message = f"{hidden} labelled {'object is' if hidden == 1 else 'objects are'} fully hidden by {self.cover}."
        return replace(outcome, findings=[OBJECTS_HIDDEN(message, facts={"objects": hidden})])


def _objects_in_view(sample: Sample) -> int:
    return int(np.count_nonzero(sample.boxes.is_object & (sample.boxes.visible > 0)))


class Erase(Blanking):
    """Blank rectangles at random places, as Random Erasing and Cutout do."""

    op = "erase"
    title = "Erase"
    cover = "what is erased"

    area_range: Annotated[
        tuple[float, float], Interval(label="Area", help="Each rectangle's share of the image.", low=0, high=1)
    ] = (0.02, 0.33)
    count: Annotated[
        DrawnWhole,
        Number(
            label="Rectangles",
            help="How many are erased. They may overlap.",
            low=0,
            high=256,
            usual=(0, 16),
            step=1,
            integer=True,
        ),
    ] = 1
    aspect_ratio_range: Annotated[
        tuple[float, float],
        Interval(
            label="Aspect ratio",
            help="A rectangle's width over its height, as far as one of that area fits the image.",
            low=1e-3,
            high=1e3,
            usual=(0.2, 4),
        ),
    ] = (0.3, 3.3)
    fill: Fill = 0.0
    blank_mask: BlanksMask = False

    def choose(self, sample: Any, dice: Dice, device: Device) -> DrawnValues:
        """Adds the ``rectangles`` as (draws, most, 4) ``xyxy``. Those beyond a draw's count are empty."""
        choices, most = super().choose(sample, dice, device), int(np.max(self.count))
        size = per_draw(sample.size, dice.count, 2)[:, None, ::-1]
        areas, ratios, *places = (dice.uniforms(purpose, most) for purpose in ("area", "aspect", "x", "y"))
        pixels = np.interp(areas, (0, 1), self.area_range) * size.prod(2)
        width = np.sqrt(pixels * np.exp(np.interp(ratios, (0, 1), np.log(self.aspect_ratio_range))))
        width = np.rint(width.clip(pixels / size[..., 1], size[..., 0]))
        shape = np.minimum(np.stack([width, np.rint(pixels / np.maximum(width, 1))], 2).astype(np.int64), size)
        corner = (np.stack(places, 2) * (size - shape + 1)).astype(np.int64)
        used = np.arange(most) < per_draw(choices["count"], dice.count)[:, None]
        return choices | {"rectangles": np.concatenate([corner, corner + shape], 2) * used[..., None]}

    def findings(self, sample: Sample) -> list[Finding]:
        return fill_findings(self.fill, sample)

    def plan(self, source: Node, choices: DrawnValues, context: PlanContext) -> Node:
        fill = per_draw(choices["fill"], len(source), dtype=np.float64)

        def paint(image: NDArray[Any], row: int, device: Device) -> NDArray[Any]:
            return erased(image, choices["rectangles"][row].tolist(), fill_value(fill[row], image.dtype))

        def holes(row: int, device: Device) -> NDArray[np.bool_]:
            return erased(np.zeros((*source.size_at(row), 1), np.bool_), choices["rectangles"][row].tolist(), 1)[..., 0]

        return Pixels(
            source,
            paint,
            holes,
            self.blank_mask,
            on_gpu="can",
            op=self.op,
        )

    def describe(self, planned: Planned, choice: DrawnValues, outcome: Outcome) -> Outcome:
        rectangles = planned.choices["rectangles"][0, : choice["count"]]
        return replace(super().describe(planned, choice, outcome), marks=[Mark("region", rectangles, None, "erased")])
