"""GridMask: one tile, its repetition, its rotation and its shift."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import augscope_ops
from augscope.core.boxes import area
from augscope.drawing import palette
from augscope.drawing.layers import pane_of
from augscope.drawing.numbers import exact
from augscope.drawing.raster import levels_of
from augscope.drawing.scene import Lines, Scene
from augscope.recipe import Trace
from augscope.steps import GridMask, RecipeEntry
from augscope.steps.grid_mask import GRID_ARGUMENTS
from augscope.ui.pages.grid_mask.page import GRID_MASK
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.tabs.lesson import Lesson, LessonPreset, StepThrough

_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])


def tile_outline(grid: dict[str, Any], size: tuple[int, int], side: float = 1) -> NDArray[np.float64]:
    """Return the x, y corners of the tile under an image's centre, or of the part of it up to `side`."""
    cos, sin, shift = math.cos(grid["angle"]), math.sin(grid["angle"]), np.array([grid["shift_x"], grid["shift_y"]])
    turn = np.array([[cos, sin], [-sin, cos]])
    cell = np.floor((np.array(size[::-1]) / 2 @ turn - shift) / grid["tile"])
    return ((cell + _SQUARE * side) * grid["tile"] + shift) @ turn.T


class GridMaskLesson(Lesson):
    name = "grid_mask"

    def walk(self, work: ComputedDraw) -> StepThrough:
        sample, final = work.sample, {name: work.choice[name] for name in GRID_ARGUMENTS}
        tile, ratio, angle, shift_x, shift_y = final.values()
        shown = _as_printed(ratio)
        turned = final | {"shift_x": 0, "shift_y": 0}
        straight = turned | {"angle": 0}
        degrees = math.degrees(round(angle, 3))
        turn = f"The grid turns by {angle:.3f} radians ({degrees:.0f}°) about the top left pixel."
        move = f"It moves by {shift_x:.4g} and {shift_y:.4g} pixels along its own two axes."
        frames = [
            (
                straight,
                f"One tile is {tile} pixels wide. A square of "
                f"{tile} × {exact(shown)} = {exact(tile * shown)} is set to 0.",
            ),
            (straight, f"The tile repeats. The paper's r is the share of its side that is kept: {exact(1 - shown)}."),
            (turned, turn if angle else "The grid would now turn about the top left pixel, but the angle is 0."),
            (final, (move if shift_x or shift_y else "The shift is 0, so it stays put.") + " This is the result."),
        ]

        def frame(number: int) -> Scene:
            grid, words = frames[number]
            image = augscope_ops.grid_mask(sample.image, **grid)
            outline = tile_outline(grid, sample.size)
            if number == 0:
                (left, top), masked, image = outline[0].astype(int), image, sample.image.copy()
                image[top : top + tile, left : left + tile] = masked[top : top + tile, left : left + tile]
            square = tile_outline(grid, sample.size, ratio)
            layers = [Lines(outline[None], palette.YELLOW, "bold"), Lines(square[None], palette.CYAN)]
            pane = pane_of("", sample.but(image=image), layers, levels=levels_of(sample.image))
            return Scene([pane], legend=[(palette.YELLOW, "one tile"), (palette.CYAN, "its square")], remark=words)

        return StepThrough(len(frames), frame)

    def explanation(self, work: ComputedDraw) -> Sequence[str]:
        tile, ratio, angle, shift_x, shift_y = (work.choice[name] for name in GRID_ARGUMENTS)
        cos, sin, ratio = math.cos(angle), math.sin(angle), _as_printed(ratio)
        return [
            "Each pixel $(x, y)$ has a place on the turned and shifted grid, counted in tiles:",
            rf"$u = ({cos:.4f}\,x {-sin:+.4f}\,y {-shift_x:+.4g}) \,/\, {tile}$"
            + "  \n"
            + rf"$v = ({sin:.4f}\,x {cos:+.4f}\,y {-shift_y:+.4g}) \,/\, {tile}$",
            f"It is set to 0 when the fractional parts of both are below the ratio, {exact(ratio)}. That blanks about "
            rf"${exact(ratio)}^2 = {exact(100 * ratio**2)}\%$ of an image, "
            f"and {work.outcome.facts['blanked']:.1%} of this one.",
            f"The GridMask paper's $r$ is what is *kept*:  \n$r = 1 - {exact(ratio)} = {exact(1 - ratio)}$",
        ]

    def presets(self, work: ComputedDraw) -> Sequence[LessonPreset]:
        boxes, side = work.sample.boxes, min(work.sample.size)
        objects = boxes.xyxy[boxes.is_object].clip(0, 1e5)
        x1, y1, x2, y2 = objects[area(objects).argmin()] if len(objects) else (0, 0, side / 4, side / 4)
        hiding = {
            "tile": max(math.ceil(2 * max(x2 - x1, y2 - y1)) + 8, side // 3),
            "shift_x": math.floor(x1) - 1,
            "shift_y": math.floor(y1) - 1,
        }
        paper = {"tile": max(5, side // 5), "angle": 0.6}
        return [
            LessonPreset(
                "Too fine",
                "Small tiles blank as much, but hide no object: it is just noise.",
                GridMask(tile=max(4, side // 80 * 2)),
                lambda trace: _blanks_about(trace, 0.25) and (trace.shares[trace.original.boxes.is_object] > 0.5).all(),
                "objects that are several tiles wide",
            ),
            LessonPreset(
                "Hides an object",
                "A square larger than an object can hide all of it. The object is lost, and its label is dropped.",
                GridMask(**hiding),
                lambda trace: (trace.shares[trace.original.boxes.is_object] == 0).any(),
                "a labelled object, which you can add with a drag",
            ),
            LessonPreset(
                "The paper's r = 0.6",
                "r = 0.6 is a ratio of 0.4, and blanks about 16%.",
                GridMask(ratio=0.4, **paper),
                lambda trace: _blanks_about(trace, 0.16),
                "an image that is several tiles wide",
            ),
            LessonPreset(
                "r taken for ratio",
                "A ratio of 0.6 blanks about 36%: over twice the paper's.",
                GridMask(ratio=0.6, **paper),
                lambda trace: _blanks_about(trace, 0.36),
                "an image that is several tiles wide",
            ),
        ]

    def adopt(self, step: RecipeEntry) -> None:
        GRID_MASK.set(GridMask(**dict(step)))


def _blanks_about(trace: Trace, share: float) -> bool:
    return abs(trace.stages[0].outcome.facts["blanked"] - share) < 0.025


def _as_printed(ratio: float) -> float:
    """The ratio that the sums start from. One that was drawn from a range has too many digits to print."""
    return float(f"{ratio:.4g}")
