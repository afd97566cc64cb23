"""A smooth random bend of the image."""

from __future__ import annotations

import math
from dataclasses import replace
from typing import Annotated, Any

import numpy as np
from numpy.typing import NDArray

from augscope.core.device import Device
from augscope.core.dice import Dice
from augscope.core.parameters import Drawn, Number
from augscope.core.sample import Sample
from augscope.plan import Bend, Displacement, Evaluator, Node
from augscope.plan.nodes import Floats, originals_of
from augscope.steps.base import DrawnValues, PlanContext, Planned, Step, Traits, choice_of
from augscope.steps.fields import FELL_BACK
from augscope.steps.metrics import FALLBACK
from augscope.steps.outcomes import Mark, Outcome

_STEEPEST = 0.9
"""The greatest slope of a displacement. At 1 the image could fold."""

_MOST_NODES = 20_000_000
_GRID_CELLS = 12


class Elastic(Step):
    """Bend the image smoothly, as if it were printed on rubber. It never folds, and its edges stay where they are."""

    op = "elastic"
    title = "Elastic"
    metrics = (FALLBACK,)

    strength: Annotated[
        Drawn,
        Number(
            label="Strength",
            help="How far pixels move, as the root mean square in pixels.",
            low=0,
            high=10_000,
            usual=(0, 30),
            step=0.5,
        ),
    ] = 4.0
    smoothness: Annotated[
        Drawn,
        Number(
            label="Smoothness",
            help="The width of a bend in pixels, as the sigma of a Gaussian. Strong bends are made wider, so that they "
            "cannot fold.",
            low=1,
            high=100_000,
            usual=(4, 128),
            step=1,
        ),
    ] = 32.0

    @property
    def traits(self) -> Traits:
        return Traits(uses_depth=True, holds_pixels=True)

    def choose(self, sample: Any, dice: Dice, device: Device) -> DrawnValues:
        """Adds the ``seed`` of the displacement."""
        return super().choose(sample, dice, device) | {"seed": dice.seeds("field")}

    def plan(self, source: Node, choices: DrawnValues, context: PlanContext) -> Node:
        displacements, kept_shares = {}, np.ones(len(source))
        for row in np.flatnonzero(context.runs).tolist():
            samples = [original.sample for original in originals_of(source, row)]
            extents: tuple[int, ...] = source.size_at(row)
            if samples[0].kind == "volume":
                _refuse_flat_labels(samples)
                extents = source.extents(row)
            choice = choice_of(choices, row)
            displacements[row], kept_shares[row] = random_displacement(
                extents, choice["strength"], choice["smoothness"], choice["seed"]
            )
        choices["share_of_strength"] = kept_shares
        return Bend(source, displacements)

    def facts(self, planned: Planned, evaluator: Evaluator) -> dict[str, NDArray[Any]]:
        return {"fell_back": planned.choices["share_of_strength"] < 0.9}

    def describe(self, planned: Planned, choice: DrawnValues, outcome: Outcome) -> Outcome:
        bend = planned.after
        assert isinstance(bend, Bend)
        straight = _grid_lines(*outcome.sample.size)
        bent = bend.moved(straight.reshape(-1, 2), 0).reshape(straight.shape)
        marks = [Mark("line", straight, 0, "grid"), Mark("line", bent, None, "grid")]
        if not outcome.facts["fell_back"]:
            return replace(outcome, marks=marks)
        strength = choice["strength"] * choice["share_of_strength"]
        message = (
            f"An image of this size would fold at a strength of {choice['strength']:.3g}, so it is {strength:.3g}."
        )
        return replace(outcome, marks=marks, findings=[FELL_BACK(message, facts={"strength": strength})])


def random_displacement(
    extents: tuple[int, ...], strength: float, smoothness: float, seed: int
) -> tuple[Displacement, float]:
    """Return Gaussian-smoothed noise as a displacement, and the share of `strength` that it has without folding.

    It is a sum of waves. Each axis's component has sines along that axis, so that nothing crosses the image's edges.
    """
    sigmas = [min(math.hypot(smoothness, 3 * strength), extent / 4) for extent in extents]
    spacing = tuple(max(int(sigma / 3), 1) for sigma in sigmas)
    counts = [(extent - 1) // step + 1 for extent, step in zip(extents, spacing, strict=True)]
    if math.prod(counts) > _MOST_NODES:
        raise ValueError(f"smoothness {smoothness:g} is too small for an image of {' × '.join(map(str, extents))}")

    lattice = np.empty((*counts, len(extents)))
    for axis, name in enumerate("zyx"[-len(extents) :]):
        waves = [_waves(counts[at], sigmas[at] / spacing[at], sines=at == axis) for at in range(len(extents))]
        field = Dice(seed).table(name, [len(each) for each in waves]) - 0.5
        for each in waves:  # Not a matrix product, whose last digits depend on the number of threads.
            field = np.einsum("k...,kn->...n", field, each)
        # A thin axis has narrow bends, and moves less in proportion.
        lattice[..., -1 - axis] = field * (sigmas[axis] / (_root_mean_square(field) or 1))

    lattice *= strength / (_root_mean_square(lattice) * math.sqrt(len(extents)) or 1)
    share = _STEEPEST / max(_slope(lattice, spacing), _STEEPEST)
    return Displacement((lattice * share).astype(np.float32), spacing), share


def _waves(count: int, sigma: float, *, sines: bool) -> Floats:
    """The waves over `count` nodes that a Gaussian of `sigma` nodes lets through, each as strong as it leaves them."""
    length = max(count - 1, 1)
    frequencies = np.arange(min(math.ceil(length / sigma), length - 1) + 1) * (math.pi / length)
    phases = frequencies[:, None] * np.arange(count)
    waves = np.sin(phases) if sines else np.cos(phases)
    if sines:
        waves[:, -1] = 0  # and not a rounding error
    return waves * np.exp(-0.5 * (sigma * frequencies[:, None]) ** 2)


def _root_mean_square(values: Floats) -> float:
    return math.sqrt(np.mean(values**2))


def _slope(lattice: Floats, spacing: tuple[int, ...]) -> float:
    """A bound on how fast a displacement changes: the greatest Frobenius norm of its Jacobian at a cell's corner."""
    total = np.zeros(lattice.shape[:-1])
    for axis, step in enumerate(spacing):
        changes = np.diff(lattice, axis=axis).swapaxes(0, axis)
        squares = np.einsum("...k,...k->...", changes, changes) / step**2
        steeper = np.zeros((len(squares) + 1, *squares.shape[1:]))
        steeper[:-1] = squares
        np.maximum(steeper[1:], squares, out=steeper[1:])
        total += steeper.swapaxes(0, axis)
    return math.sqrt(total.max())


def _refuse_flat_labels(samples: list[Sample]) -> None:
    for boxes in (each for sample in samples for each in (sample.boxes, sample.detections) if len(each)):
        if boxes.keypoints is not None or boxes.corners is not None or any(boxes.segments):
            raise ValueError(
                "each slice of a volume is bent in its own way, which outlines, rotated boxes and keypoints that hold "
                "for all slices cannot follow. Use a mask or plain boxes"
            )


def _grid_lines(height: int, width: int) -> Floats:
    """The lines of a square grid, as (lines, points, 2)."""
    side = max(height, width) / _GRID_CELLS
    across = [((0, y), (width, y)) for y in np.arange(side, height - 1, side)]
    down = [((x, 0), (x, height)) for x in np.arange(side, width - 1, side)]
    ends = np.array(across + down, np.float64).reshape(-1, 2, 2)
    return np.linspace(ends[:, 0], ends[:, 1], 8 * _GRID_CELLS + 1, axis=1)
