"""GridMask: one tile, its repetition, its rotation and its shift."""

from __future__ import annotations

import math
from collections.abc import Sequence
from typing import Any

import numpy as np
from numpy.typing import NDArray

import augscope_ops
from augscope.boxes import area
from augscope.steps import GridMask
from augscope.steps.grid_mask import GRID_ARGUMENTS
from augscope.ui.pages.grid_mask.page import GRID_MASK
from augscope.ui.session.compute import Work
from augscope.ui.tabs.lesson import Lesson, Preset, Walk
from augscope.ui.viewer import palette
from augscope.ui.viewer.layers import pane_of
from augscope.ui.viewer.raster import levels_of
from augscope.ui.viewer.scene import Lines, Scene

_SQUARE = np.array([[0, 0], [1, 0], [1, 1], [0, 1], [0, 0]])


def tile_outline(grid: dict[str, Any], size: tuple[int, int], side: float = 1) -> NDArray[np.float64]:
    """Return the x, y corners of the tile under a picture's centre, or of the part of it up to `side`."""
    cos, sin, shift = math.cos(grid["angle"]), math.sin(grid["angle"]), np.array([grid["shift_x"], grid["shift_y"]])
    turn = np.array([[cos, sin], [-sin, cos]])
    cell = np.floor((np.array(size[::-1]) / 2 @ turn - shift) / grid["tile"])
    return ((cell + _SQUARE * side) * grid["tile"] + shift) @ turn.T


class GridMaskLesson(Lesson):
    name = "grid_mask"

    def walk(self, work: Work) -> Walk:
        sample, final = work.sample, {name: work.choice[name] for name in GRID_ARGUMENTS}
        tile, ratio, angle, shift_x, shift_y = final.values()
        turned = final | {"shift_x": 0, "shift_y": 0}
        straight = turned | {"angle": 0}
        turn = f"The grid turns by {angle:.2f} radians ({math.degrees(angle):.0f}°) about the top left pixel."
        move = f"It moves by {shift_x:.4g} and {shift_y:.4g} pixels along its own two axes."
        frames = [
            (
                straight,
                f"One tile is {tile} pixels wide. A square of {tile} × {ratio:.2f} = {tile * ratio:.4g} is set to 0.",
            ),
            (straight, f"The tile repeats. The paper's r is the share of its side that is kept: {1 - ratio:.2f}."),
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
            layers = [Lines(outline[None], palette.YELLOW, "bold"), Lines(square[None], palette.SKY)]
            pane = pane_of("", sample.but(image=image), layers, levels=levels_of(sample.image))
            return Scene([pane], legend=[(palette.YELLOW, "one tile"), (palette.SKY, "its square")], remark=words)

        return Walk(len(frames), frame)

    def explanation(self, work: Work) -> Sequence[str]:
        tile, ratio, angle, shift_x, shift_y = (work.choice[name] for name in GRID_ARGUMENTS)
        cos, sin = math.cos(angle), math.sin(angle)
        return [
            "Each pixel $(x, y)$ has a place on the turned and shifted grid, counted in tiles:",
            rf"$u = ({cos:.2f}\,x {-sin:+.2f}\,y {-shift_x:+.4g}) \,/\, {tile}$"
            + "  \n"
            + rf"$v = ({sin:.2f}\,x {cos:+.2f}\,y {-shift_y:+.4g}) \,/\, {tile}$",
            f"It is set to 0 when the fractional parts of both are below the ratio, {ratio:.2f}. That blanks about "
            rf"${ratio:.2f}^2 = {100 * ratio**2:.1f}\%$ of a picture, "
            f"and {work.outcome.facts['blanked']:.1%} of this one.",
            f"The GridMask paper's $r$ is what is *kept*:  \n$r = 1 - {ratio:.2f} = {1 - ratio:.2f}$",
        ]

    def presets(self, work: Work) -> Sequence[Preset]:
        boxes, side = work.sample.boxes, min(work.sample.size)
        objects = boxes.xyxy[boxes.is_object].clip(0, 1e5)
        x1, y1, x2, y2 = objects[area(objects).argmin()] if len(objects) else (0, 0, side / 4, side / 4)
        hiding = {
            "tile": max(math.ceil(2 * max(x2 - x1, y2 - y1)) + 8, side // 3),
            "shift_x": x1 - 1,
            "shift_y": y1 - 1,
        }
        paper = {"tile": max(1, side * 160 // 224), "ratio": 0.4, "angle": 0.6}
        return [
            Preset(
                "Too fine",
                "Small tiles blank as much, but hide nothing: it is just noise.",
                {"tile": max(4, side // 40)},
            ),
            Preset(
                "Hides an object", "A square larger than an object can hide all of it, while its label stays.", hiding
            ),
            Preset("The paper's r = 0.6", "r = 0.6 is a ratio of 0.4, and blanks about 16%.", paper),
            Preset(
                "r taken for ratio", "A ratio of 0.6 blanks about 36%: over twice the paper's.", paper | {"ratio": 0.6}
            ),
        ]

    def adopt(self, preset: Preset) -> None:
        GRID_MASK.set(GridMask(**preset.fields))
