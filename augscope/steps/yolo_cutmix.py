"""CutMix as Ultralytics does it for detection."""

from __future__ import annotations

from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.boxes import Boxes, area, clip
from augscope.core.device import Device
from augscope.core.dice import Dice
from augscope.core.parameters import Drawn, Number
from augscope.plan import Evaluator, Node, Original, Source, Stack, resized
from augscope.plan.nodes import Integers
from augscope.steps.base import DrawnValues, PlanContext, Planned, Traits, choice_of
from augscope.steps.metrics import FALLBACK, WEIGHT
from augscope.steps.mixing import CutMix, Mixing

_TRIES = 3


class YoloCutMix(Mixing):
    """Copy a rectangle from another sample to a place where this one has no object, as YOLO does."""

    op = "yolo_cutmix"
    title = "YOLO CutMix"
    metrics = (FALLBACK, WEIGHT)

    min_share: Annotated[
        Drawn,
        Number(
            label="Least share",
            help="A partner's object is taken if this share of its box lies in the rectangle. With no such object and "
            "no mask, nothing is pasted.",
            low=0,
            high=1,
        ),
    ] = 0.1

    @property
    def traits(self) -> Traits:
        return Traits(effect="mixes", partners=1, layers=2, holds_pixels=True)

    def choose(self, sample: Any, dice: Dice, device: Device) -> DrawnValues:
        """Adds three ``rectangles`` as ``xyxy``, and ``pick``, which chooses among those that touch no box."""
        size = np.array(sample.size)
        corners = [CutMix.rectangles(size, dice.uniform(f"lam {at}"), dice, f"centre {at}") for at in range(_TRIES)]
        rectangles = np.stack([np.hstack([begin[:, ::-1], end[:, ::-1]]) for begin, end in corners], 1)
        drawn = {"rectangles": rectangles, "pick": dice.uniform("pick"), "partners": dice.uniforms("partner", 1)}
        return super().choose(sample, dice, device) | drawn

    def plan(self, source: Node, choices: DrawnValues, context: PlanContext) -> Node:
        partner = resized(context.partners(choices["partners"])[0], source.size)
        layers = np.zeros((len(source), 2, 3, 2), np.int64)
        layers[:, 0, 1] = source.size
        originals = []
        for row in np.flatnonzero(context.runs).tolist():
            choice = choice_of(choices, row)
            own = context.evaluator.sample(source, row, image=False, mask=False).boxes
            other = context.evaluator.sample(partner, row)
            rectangle = _free_rectangle(choices["rectangles"][row], own, choice["pick"])
            boxes = other.boxes[other.boxes.visible > 0]
            taken = boxes[area(clip(boxes.xyxy, rectangle)) >= choice["min_share"] * area(boxes.xyxy)]
            if len(taken) or other.mask is not None:
                x1, y1, x2, y2 = rectangle
                layers[row, 1] = (y1, x1), (y2 - y1, x2 - x1), (y1, x1)
            originals.append(Original(other.but(boxes=taken), resumed=True))
        pasted_from = Source(originals, np.maximum(np.cumsum(context.runs) - 1, 0))
        return Stack([source, pasted_from], source.size, (0, 1), layers)

    def facts(self, planned: Planned, evaluator: Evaluator) -> dict[str, NDArray[Any]]:
        assert isinstance(planned.after, Stack)
        return {"fell_back": np.any(planned.after.layers[:, 1, 1] == 0, axis=1)}


def _free_rectangle(rectangles: Integers, boxes: Boxes, pick: float) -> Integers:
    """One of the rectangles that touch no box, or an empty one."""
    touched = area(clip(boxes.xyxy[boxes.visible > 0][:, None], rectangles)).any(0)
    free = rectangles[~touched]
    return free[int(pick * len(free))] if len(free) else np.zeros(4, np.int64)
