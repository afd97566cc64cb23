"""The elastic step's part of the Warp page's lesson: how a field of small moves bends an image."""

from __future__ import annotations

import numpy as np
from numpy.typing import NDArray

from augscope.drawing import palette
from augscope.drawing.draw_scenes import in_view, stage_pane
from augscope.drawing.layers import pane_of
from augscope.drawing.raster import levels_of
from augscope.drawing.scene import Lines, Scene
from augscope.recipe import Trace
from augscope.steps import Elastic
from augscope.ui.session.compute import ComputedDraw
from augscope.ui.tabs.lesson import LessonPreset, StepThrough

_ARROWS_A_LINE = 24


def grids_of(trace: Trace) -> list[NDArray[np.float64]]:
    """Return the straight grid and the bent one, each as (lines, points, 2)."""
    return [mark.coordinates for mark in trace.stages[-1].outcome.marks if mark.role == "line"]


def _stretches(trace: Trace) -> NDArray[np.float64]:
    """The length of each piece of the bent grid over its length before."""
    straight, bent = (np.linalg.norm(np.diff(grid, axis=1), axis=2) for grid in grids_of(trace))
    return bent / np.maximum(straight, 1e-9)


def bend_walk(work: ComputedDraw) -> StepThrough:
    """Go from a straight grid to the bent image."""
    trace, frame = work.trace, work.chosen.frame
    straight, bent = grids_of(trace)
    before, after = in_view(trace, work.sample, frame), in_view(trace, trace.result, frame)
    levels = levels_of(work.sample.image)
    every = max(1, straight.shape[1] // _ARROWS_A_LINE)
    moves = np.stack([straight[:, ::every], bent[:, ::every]], axis=2).reshape(-1, 2, 2)
    longest = np.linalg.norm(bent - straight, axis=2).max()
    stretches = _stretches(trace)
    frames = [
        (before, [Lines(straight, palette.WHITE)], "Think of a straight grid that is printed on the image."),
        (
            before,
            [Lines(straight, palette.WHITE, "faint"), Lines(moves, palette.YELLOW, "bold")],
            f"Each point gets a random move, much like that of its neighbours. The longest is {longest:.1f} pixels.",
        ),
        (
            after,
            [Lines(bent, palette.WHITE)],
            f"The image bends with the grid, whose pieces are now {stretches.min():.2f} to {stretches.max():.2f} times "
            "as long. No line crosses its neighbour, so nothing is folded away.",
        ),
    ]
    scenes = [Scene([pane_of("", each, layers, levels=levels)], remark=words) for each, layers, words in frames]
    last = "This is the result. Masks, outlines, boxes and keypoints have made the same moves."
    scenes.append(Scene([stage_pane("", trace, trace.result, at=frame)], remark=last))
    return StepThrough(len(scenes), scenes.__getitem__)


def bend_explanation(work: ComputedDraw) -> list[str]:
    """Explain the two parameters, with this draw's values."""
    strength, smoothness = work.choice["strength"], work.choice["smoothness"]
    return [
        r"The result at $p$ shows what lay at $p + d(p)$. The field $d$ is random noise that has been smoothed.",
        f"*Strength* is the root mean square of $d$, here {strength:.3g} pixels. *Smoothness* is about how far "
        f"neighbours move together, here {smoothness:.3g} pixels.",
        "An image would fold where $d$ changes faster than $p$ does, so a strong bend is made wider.",
    ]


def bend_presets() -> list[LessonPreset]:
    """Return the settings that show what each parameter does."""
    return [
        LessonPreset(
            "Ripples",
            "Narrow bends change the shape of edges, although no point moves far.",
            Elastic(strength=2, smoothness=6),
            lambda trace: _stretches(trace).max() > 1.15,
            "a larger image",
        ),
        LessonPreset(
            "A slow wave",
            "A wide bend moves objects further, and hardly changes their shapes.",
            Elastic(strength=5, smoothness=128),
            lambda trace: _stretches(trace).max() < 1.15,
            "an image that is several times as wide as the bend",
        ),
    ]
