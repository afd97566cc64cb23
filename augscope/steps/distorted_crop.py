"""TensorFlow's box-aware random crop, for a whole sample."""

from __future__ import annotations

from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

import augscope_ops
from augscope.core.device import Device
from augscope.core.dice import Dice
from augscope.core.parameters import Drawn, DrawnWhole, Flag, Interval, Number
from augscope.core.sample import Sample
from augscope.plan import Evaluator, Node, window
from augscope.plan.polygons import kernel
from augscope.steps.base import DrawnValues, Mark, Outcome, PlanContext, Planned, Traits, WindowStep, groups
from augscope.steps.fields import FELL_BACK
from augscope.steps.metrics import AREA, ASPECT, ATTEMPTS, FALLBACK, Windows


class DistortedCrop(WindowStep):
    """Crop at random, keeping enough of at least one object."""

    op = "distorted_crop"
    title = "Crop"
    metrics = (FALLBACK, AREA, ASPECT, ATTEMPTS)

    min_object_covered: Annotated[
        Drawn,
        Number(
            label="Least object cover",
            help="A crop is accepted if it holds this share of any one object. The others may be lost.",
            low=0,
            high=1,
        ),
    ] = 0.1
    area_range: Annotated[
        tuple[float, float],
        Interval(label="Area", help="The crop's share of the image.", low=1e-6, high=1, usual=(0.01, 1)),
    ] = (0.05, 1.0)
    aspect_ratio_range: Annotated[
        tuple[float, float],
        Interval(
            label="Aspect ratio",
            help="The crop's width over its height.",
            low=1e-3,
            high=1e3,
            usual=(0.2, 4),
            rising=False,
        ),
    ] = (0.75, 1.33)
    max_attempts: Annotated[
        DrawnWhole,
        Number(
            label="Attempts",
            help="After this many rejected crops, the whole image is returned.",
            low=1,
            high=10_000,
            usual=(1, 200),
            step=1,
            integer=True,
        ),
    ] = 100
    use_image_if_no_bounding_boxes: Annotated[
        bool,
        Flag(
            label="Allow images without objects",
            help="The whole image then counts as the one box. When this is off, such an image is an error.",
            main=False,
        ),
    ] = True

    @property
    def traits(self) -> Traits:
        return Traits(reads="boxes")

    @staticmethod
    def steering_rows(sample: Sample) -> NDArray[np.intp]:
        """The boxes that a crop is judged by: objects that earlier steps have not lost."""
        boxes = sample.boxes
        return _steering(boxes.whole, boxes.visible, boxes.crowd)

    @classmethod
    def operator_boxes(cls, sample: Sample) -> NDArray[np.float32]:
        """Those boxes as the operator takes them: ``(1, N, 4)``, normalised, y before x."""
        return _normalised(sample.boxes.xyxy.take(cls.steering_rows(sample), 0), *sample.size)

    def choose(self, sample: Sample, dice: Dice, device: Device) -> DrawnValues:
        """Adds each draw's stateless ``seed``, its ``begin`` and ``size`` as y, x, ``attempts`` and ``fell_back``."""
        choices = super().choose(sample, dice, device)
        seeds = np.empty((dice.count, 2), np.int64)
        seeds[:, 0], seeds[:, 1] = dice.key, dice.draws
        covered, boxes = choices["min_object_covered"], self.operator_boxes(sample)
        for attempts, rows in groups(choices["max_attempts"], dice.count):
            crops = device.run(
                augscope_ops.sample_distorted_bounding_box,
                (*sample.size, 3),
                boxes,
                min_object_covered=covered[rows] if isinstance(covered, np.ndarray) else covered,
                aspect_ratio_range=self.aspect_ratio_range,
                area_range=self.area_range,
                max_attempts=attempts,
                use_image_if_no_bounding_boxes=self.use_image_if_no_bounding_boxes,
                seed=seeds[rows],
            )
            found = {
                "begin": crops.begin[:, :2],
                "size": crops.size[:, :2],
                "attempts": crops.attempts,
                "fell_back": crops.fell_back,
            }
            if isinstance(rows, slice):
                return choices | found | {"seed": seeds}
            for name, values in found.items():
                choices.setdefault(name, np.empty((dice.count, *values.shape[1:]), values.dtype))[rows] = values
        return choices | {"seed": seeds}

    def plan(self, source: Node, choices: DrawnValues, context: PlanContext) -> Node:
        return window(source, choices["begin"], choices["size"])

    def facts(self, planned: Planned, evaluator: Evaluator) -> dict[str, NDArray[Any]]:
        (height, width), (rows, columns) = planned.after.size.T, planned.before.size.T
        own = {name: planned.choices[name] for name in ("fell_back", "attempts")}
        return own | {"area": height * width / (rows * columns), "aspect": width / height}

    def windows(self, planned: Planned) -> Windows:
        return Windows("seen", planned.choices["begin"], planned.after.size)

    def describe(self, planned: Planned, choice: DrawnValues, outcome: Outcome) -> Outcome:
        (y, x), (height, width) = choice["begin"], choice["size"]
        gave_up = (
            f"No crop was accepted in {choice['max_attempts']} attempts, so this is the whole image. "
            "TensorFlow does the same without saying so."
        )
        return replace(
            outcome,
            marks=[Mark("region", np.array([[x, y, x + width, y + height]]), name="crop")],
            findings=[FELL_BACK(gave_up)] if choice["fell_back"] else [],
        )


@kernel
def _steering(whole: NDArray[np.float64], visible: NDArray[np.float64], crowd: NDArray[np.bool_]) -> NDArray[np.intp]:
    rows, count = np.empty(len(whole), np.intp), 0
    for row in range(len(whole)):
        has_area = whole[row, 2] > whole[row, 0] and whole[row, 3] > whole[row, 1]
        if has_area and visible[row] > 0 and not crowd[row]:
            rows[count] = row
            count += 1
    return rows[:count]


@kernel
def _normalised(xyxy: NDArray[np.float64], height: int, width: int) -> NDArray[np.float32]:
    result = np.empty((1, len(xyxy), 4), np.float32)
    for row in range(len(xyxy)):
        for at in range(4):
            result[0, row, at ^ 1] = min(max(xyxy[row, at] / (height if at % 2 else width), 0.0), 1.0)
    return result
