"""A patch around a random mask pixel."""

from __future__ import annotations

from collections.abc import Iterator
from dataclasses import replace
from typing import Annotated, Any, Self

import numpy as np
from numpy.typing import NDArray
from pydantic import model_validator

import augscope_ops
from augscope.core.device import Device
from augscope.core.dice import Dice
from augscope.core.parameters import Drawn, DrawnWhole, Flag, Number, Size
from augscope.core.sample import Sample
from augscope.plan import Evaluator, Node, window
from augscope.plan.nodes import check_canvas
from augscope.steps.base import DrawnValues, Mark, Outcome, PlanContext, Planned, Traits, WindowStep, groups
from augscope.steps.fields import CUT_TO_FIT, FELL_BACK
from augscope.steps.metrics import BACKGROUND, CONTAINS, FALLBACK, FOREGROUND, HIT, Windows
from augscope.steps.patches import MaskRuns


def is_foreground(labels: NDArray[Any], threshold: Any, value: Any, ignore_label: int | None) -> NDArray[np.bool_]:
    """Tell which mask values are foreground: those equal to `value`, else those above `threshold` and not ignored."""
    if value is not None:
        return labels == value
    above = labels > (0 if threshold is None else np.float32(threshold))
    return above if ignore_label is None else above & (labels != ignore_label)


def operator_input(sample: Sample, threshold: Any, value: Any, device: Device) -> tuple[NDArray[Any], dict[str, Any]]:
    """Return the mask and the keywords with which `random_mask_pixel` finds that foreground."""
    mask, ignored = sample.mask, sample.ignore_label
    if mask is None:
        return np.zeros(sample.image.shape[:-1], np.uint8), {}
    if value is not None or ignored is None:
        return mask, {"threshold": threshold, "value": value}
    key = ("foreground", threshold, ignored)
    return device.derived(mask, key, lambda: is_foreground(mask, threshold, None, ignored)), {}


class ForegroundCrop(WindowStep):
    """Cut a patch around a random pixel, which is foreground in a chosen share of draws."""

    op = "foreground_crop"
    title = "Mask pixel"
    metrics = (FALLBACK, HIT, FOREGROUND, BACKGROUND, CONTAINS)

    size: Annotated[
        int | tuple[int, ...],
        Size(label="Patch size", help="The window around the pixel. In a volume, one number is a cube.", depth=True),
    ] = 128
    foreground_share: Annotated[
        Drawn,
        Number(
            label="Forced foreground",
            help="The share of draws that must centre on foreground. The others take any pixel.",
            low=0,
            high=1,
        ),
    ] = 1.0
    threshold: Annotated[
        Drawn | None,
        Number(
            label="Foreground above",
            help="Mask values strictly above this are foreground. The ignore label never is.",
            usual=(0, 255),
            step=0.5,
            unset="above 0",
        ),
    ] = None
    value: Annotated[
        DrawnWhole | None,
        Number(
            label="Foreground label",
            help="Only this mask value is foreground.",
            low=-(2**31),
            high=2**31 - 1,
            usual=(0, 255),
            step=1,
            integer=True,
            unset="any label",
        ),
    ] = None
    balance: Annotated[
        bool,
        Flag(
            label="Balance the classes",
            help="Pick one of the mask's labels first, then a pixel of it, so that small classes come up as often.",
        ),
    ] = False
    pad: Annotated[
        bool,
        Flag(
            label="Pad at the edge",
            help="Keep the pixel in the centre, and pad the image with 0 and the mask with its ignore label."
            " When this is off, the window is moved inside.",
        ),
    ] = False

    @model_validator(mode="after")
    def _one_rule(self) -> Self:
        if self.threshold is not None and self.value is not None:
            raise ValueError("threshold and value cannot both be given")
        return self

    def adjusted(self, **changes: Any) -> Self:
        chosen = changes.get("threshold") is not None or changes.get("value") is not None
        return self.but(**{"threshold": None, "value": None} | changes if chosen else changes)

    @property
    def traits(self) -> Traits:
        return Traits(reads="mask", uses_depth=isinstance(self.size, tuple) and len(self.size) == 3)

    def _asked(self, sample: Sample) -> tuple[int, ...]:
        """The size on the last axes. A clip's frames, and a volume's slices under a flat size, are all kept."""
        return (self.size,) * (3 if sample.kind == "volume" else 2) if isinstance(self.size, int) else self.size

    def extents(self, sample: Sample) -> tuple[int, ...]:
        """The patch's extent on each axis of the sample's mask."""
        shape = sample.image.shape[:-1]
        asked = self._asked(sample)
        if len(asked) > len(shape):
            raise ValueError(f"size {list(asked)} has a depth, but this is a flat image")
        size = (*shape[: -len(asked)], *asked)
        return size if self.pad else tuple(map(min, size, shape))

    def choose(self, sample: Sample, dice: Dice, device: Device) -> DrawnValues:
        """Adds ``forced``, the ``position`` drawn, its ``label``, ``hit``, ``fell_back`` and the window's ``begin``.

        ``sought`` is the one label that a draw looked for, or NaN, and ``seed`` is the operator's. ``window`` has the
        corner and the extents on three axes, whatever the kind of sample.
        """
        choices = super().choose(sample, dice, device)
        shape, extents = sample.image.shape[:-1], np.array(self.extents(sample))
        check_canvas(extents.tolist())
        forced = dice.chance("forced", choices["foreground_share"])
        position, sought = np.empty((dice.count, len(shape)), np.int64), np.full(dice.count, np.nan)
        for rows, foreground, threshold, value in self._searches(sample, choices, forced, dice, device):
            if not len(rows):
                continue
            mask, rule = operator_input(sample, threshold, value, device)
            first, count = dice.first + int(rows[0]), int(rows[-1] - rows[0]) + 1
            found = device.run(
                augscope_ops.random_mask_pixel,
                mask,
                foreground=foreground,
                seed=dice.key,
                first=first,
                count=count,
                **rule,
            )
            position[rows] = found[rows - rows[0]]
            sought[rows] = np.nan if value is None else value
        begin = position - extents // 2
        begin[:, : -len(self._asked(sample))] = 0
        label = np.zeros(dice.count, np.int64) if sample.mask is None else sample.mask[tuple(position.T)]
        hit = is_foreground(label, choices["threshold"], choices["value"], sample.ignore_label)
        begin = begin if self.pad else begin.clip(0, shape - extents)
        place = np.zeros((dice.count, 2, 3), np.int64)
        place[:, 0, -len(shape) :], place[:, 1, -len(shape) :] = begin, extents
        return choices | {
            "seed": dice.key,
            "forced": forced,
            "sought": sought,
            "position": position,
            "label": label,
            "hit": hit & (sample.mask is not None),
            "fell_back": forced & (~hit | (sample.mask is None)),
            "begin": begin,
            "window": place,
        }

    def _searches(
        self, sample: Sample, choices: DrawnValues, forced: NDArray[np.bool_], dice: Dice, device: Device
    ) -> Iterator[tuple[NDArray[np.intp], bool, Any, Any]]:
        """Sort the draws into calls of the operator: (rows, foreground, threshold, value)."""
        yield np.flatnonzero(~forced), False, None, None
        mask, everything = sample.mask, np.arange(dice.count)
        by_value = self.value is not None
        for rule, group in groups(choices["value" if by_value else "threshold"], dice.count):
            rows = everything[group][forced[group]]
            labels: NDArray[Any] = np.empty(0)
            if self.balance and not by_value and mask is not None:
                labels = device.derived(mask, "labels", lambda: np.unique(mask))
                labels = labels[is_foreground(labels, rule, None, sample.ignore_label)]
            if len(labels):
                picked = labels[(dice.uniform("class")[rows] * len(labels)).astype(np.intp)]
                yield from ((rows[some], True, None, int(label)) for label, some in groups(picked, len(rows)))
            else:
                yield (rows, True, None, rule) if by_value else (rows, True, rule, None)

    def plan(self, source: Node, choices: DrawnValues, context: PlanContext) -> Node:
        corner, extents = choices["window"].transpose(1, 0, 2)
        slices = np.stack([corner[:, 0], extents[:, 0], np.ones(len(source), np.int64)], 1)
        return window(source, corner[:, 1:], extents[:, 1:], slices=slices)

    def facts(self, planned: Planned, evaluator: Evaluator) -> dict[str, NDArray[Any]]:
        choices, shares = planned.choices, np.zeros(len(planned.runs))
        for rows, sample in planned.inputs:
            if sample.mask is not None:
                rule = choices["threshold" if self.value is None else "value"]
                rules = np.broadcast_to(0 if rule is None else rule, len(shares))[rows]
                runs = MaskRuns(sample.mask, choices["window"][rows])
                shares[rows] = runs.foreground(rules, self.value is not None, sample.ignore_label)
        own = {name: choices[name] for name in ("fell_back", "forced", "hit", "label")}
        return own | {"foreground": shares, "background": shares == 0}

    def windows(self, planned: Planned) -> Windows:
        choices, contents = planned.choices, dict[int, NDArray[np.bool_]]()
        masked = [(rows, sample.mask) for rows, sample in planned.inputs if sample.mask is not None]
        for rows, mask in masked:
            for label, found in MaskRuns(mask, choices["window"][rows]).contents():
                contents.setdefault(label, np.zeros(len(planned.runs), np.bool_))[rows] = found
        corner, pixels, labels = (
            choices["begin"][:, -2:],
            choices["position"][:, -2:],
            choices["label"] if masked else None,
        )
        return Windows("patches", corner, planned.after.size, pixels, labels, list(contents.items()))

    def describe(self, planned: Planned, choice: DrawnValues, outcome: Outcome) -> Outcome:
        sample = outcome.sources[0]
        y, x = choice["begin"][-2:]
        findings = []
        *_, height, width = extents = self.extents(sample)
        if choice["fell_back"]:
            cause = "This sample has no mask" if sample.mask is None else "The mask has no foreground under this rule"
            findings.append(FELL_BACK(f"{cause}, so any pixel may be drawn. DALI does the same without saying so."))
        if extents[-len(self._asked(sample)) :] != self._asked(sample):
            message = "The patch is larger than the image, so it is cut to fit. Pad to keep its size."
            findings.append(CUT_TO_FIT(message))
        point = np.array([choice["position"][:-3:-1]])
        marks = [
            Mark("region", np.array([[x, y, x + width, y + height]]), name="patch"),
            Mark("point", point, name="drawn pixel"),
            Mark("point", point - [x, y], source=None, name="drawn pixel"),
        ]
        return replace(outcome, marks=marks, findings=findings)
