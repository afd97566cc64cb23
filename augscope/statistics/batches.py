"""Many draws at once, for recipes of the common shape: resizes, a crop, resizes, then grids and a CutMix."""

from __future__ import annotations

import re
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from typing import Any

import numpy as np
from numpy.typing import NDArray

import augscope_ops
from augscope.boxes import area, clip
from augscope.device import Device
from augscope.dice import Dice
from augscope.errors import RecipeError
from augscope.geometry import resized
from augscope.geometry.resizing import check_canvas
from augscope.recipe import Recipe
from augscope.sample import Sample
from augscope.statistics.draws import Draws, Floats
from augscope.statistics.kernels import uncovered_shares, window_shares
from augscope.steps import Choices, CutMix, ForegroundCrop, Resize
from augscope.steps.grid_mask import GRID_ARGUMENTS

_PIXELS_AT_ONCE = 1 << 21
_NOTHING_BLANKED = np.empty((0, 0, 0), np.bool_)
_LETTERS = {"resize": "r", "distorted_crop": "c", "foreground_crop": "c", "grid_mask": "g", "cutmix": "x"}
# R is a resize that always runs. A resize after a grid would resample its squares, which only a trace follows.
_SHAPE = re.compile(r"(R*)(c?)([Rr]*)(g*x?g*|x[Rr]+)")


@dataclass(frozen=True)
class Plan:
    """The numbers of a recipe's steps, by their part in the shape."""

    recipe: Recipe
    before: list[int]
    crop: list[int]
    resizes: list[int]
    covers: list[int]

    @classmethod
    def of(cls, recipe: Recipe, set_size: int) -> Plan | None:
        """Return the plan, or None if the recipe has to be traced."""
        numbers = [index for index, step in enumerate(recipe.steps) if step.enabled and step.changes_picture]
        steps = [recipe.steps[index] for index in numbers]
        letters = "".join("R" if step.op == "resize" and step.p == 1 else _LETTERS.get(step.op, "?") for step in steps)
        match = _SHAPE.fullmatch(letters)
        if match is None or (recipe.visible_by == "mask" and steps):
            return None
        # CutMix's partner matters if it is the sample itself, or if padding leaves part of its rectangle unfilled.
        if "x" in letters and (set_size == 1 or any(isinstance(step, ForegroundCrop) and step.pad for step in steps)):
            return None
        before, crop, resizes, covers = (numbers[slice(*match.span(part))] for part in range(1, 5))
        return cls(recipe, before, crop, resizes, [index for index in covers if recipe.steps[index].op != "resize"])

    def fill(self, sample: Sample, objects: NDArray[np.intp], draws: Draws, device: Device) -> None:
        """Fill `draws` for a sample whose tracking has begun."""
        for index in self.before:
            with self._blamed(index, sample):
                sample = resized(sample, self._size(index), device)
        boxes, windows = sample.boxes.whole[objects], self._windows(sample, draws, device)
        draws.shares = window_shares(boxes, windows)
        if not self.covers:
            return
        moved, sizes = boxes - windows[[1, 0, 1, 0]].T[:, None], windows[2:].T.astype(np.int64)
        for index in self.resizes:
            new = np.array(self._size(index))
            rows = self.recipe.steps[index].runs(self._dice(index, sample, draws)) & (sizes != new).any(1)
            moved[rows] = moved[rows] * new[[1, 0, 1, 0]] / sizes[rows][:, None, [1, 0, 1, 0]]
            sizes[rows] = new
        self._cover(sample, moved, sizes, draws, device)

    def _windows(self, sample: Sample, draws: Draws, device: Device) -> Floats:
        """Each draw's window as y, x, height and width: the whole picture where no crop runs."""
        draws.facts["fallback"] = np.zeros(draws.count)
        rows: Any = slice(0)
        places = np.empty((4, 0))
        for index in self.crop:
            step, dice = self.recipe.steps[index], self._dice(index, sample, draws)
            runs = step.runs(dice)
            if not runs.any():
                continue
            rows = slice(None) if runs.all() else np.flatnonzero(runs)
            with self._blamed(index, sample):
                if isinstance(step, ForegroundCrop):
                    check_canvas(sample, step.extents(sample))
                choices = _some(step.choose(sample, dice, device), rows)
            draws.facts["fallback"][rows] = choices["fell_back"]
            places = draws.note_crops(step, sample, choices, rows)
        if places.shape[1] == draws.count:
            return places
        windows = np.repeat(np.array([0, 0, *sample.size], np.float64)[:, None], draws.count, 1)
        windows[:, rows] = places
        return windows

    def _cover(self, sample: Sample, boxes: Floats, sizes: NDArray[np.int64], draws: Draws, device: Device) -> None:
        """Work out the shares again for the draws in which a grid or a CutMix covers part of the picture."""
        rectangles = np.zeros((draws.count, 1, 4))
        rectangles[:, 0, 2:] = sizes[:, ::-1]
        grids, gridded, mixed = [], np.zeros(draws.count, np.bool_), np.zeros(draws.count, np.bool_)
        for index in self.covers:
            step, dice = self.recipe.steps[index], self._dice(index, sample, draws)
            runs = step.runs(dice)
            if isinstance(step, CutMix):
                begin, end = step.rectangles(sizes, step.choose(sample, dice, device)["lam"], dice)
                holes = np.hstack([begin[:, ::-1], end[:, ::-1]]) * runs[:, None]
                rectangles, mixed = _around(rectangles, holes), runs
                draws.note("weight", slice(None), area(rectangles).sum(1) / sizes.prod(1))
            else:
                grids.append((runs, step.choose(sample, dice, device)))
                gridded |= runs
        plain = np.flatnonzero(mixed & ~gridded)
        draws.shares[:, plain] = uncovered_shares(boxes[plain], rectangles[plain], _NOTHING_BLANKED)
        for size, rows in _by_size(sizes, np.flatnonzero(gridded)):
            planes = [_blanked(size, choices, rows, runs[rows], device) for runs, choices in grids]
            shares = np.array([np.count_nonzero(plane) / plane.size for plane in planes[0]])
            draws.note("blanked", rows, np.where(grids[0][0][rows], shares, np.nan))
            for other in planes[1:]:
                planes[0] |= other
            draws.shares[:, rows] = uncovered_shares(boxes[rows], rectangles[rows], planes[0])

    def _dice(self, index: int, sample: Sample, draws: Draws) -> Dice:
        return self.recipe.dice(index, sample.name, draws.first, draws.count)

    def _size(self, index: int) -> tuple[int, int]:
        step = self.recipe.steps[index]
        assert isinstance(step, Resize)
        return step.size

    @contextmanager
    def _blamed(self, index: int, sample: Sample) -> Iterator[None]:
        try:
            yield
        except (ValueError, TypeError) as error:
            raise RecipeError(f"step {index + 1} ({self.recipe.steps[index].op}) on {sample.name}: {error}") from error


def _some(choices: Choices, rows: Any) -> Choices:
    return {name: value[rows] if isinstance(value, np.ndarray) else value for name, value in choices.items()}


def _around(pictures: Floats, holes: NDArray[np.int64]) -> Floats:
    """What is left of pictures (draws, 1, 4) above, below, left and right of a hole in each."""
    x1, y1, x2, y2 = (holes * (area(holes) > 0)[:, None]).T
    far = np.full(len(holes), np.inf)
    sides = np.array([[-far, -far, far, y1], [-far, y2, far, far], [-far, y1, x1, y2], [x2, y1, far, y2]])
    return np.ascontiguousarray(clip(pictures, sides.transpose(2, 0, 1)))


def _by_size(sizes: NDArray[np.int64], rows: NDArray[np.intp]) -> Iterator[tuple[tuple[int, int], NDArray[np.intp]]]:
    """Split draws into those of one size, few enough for their planes to stay in the cache."""
    found: dict[tuple[int, int], list[int]] = {}
    for row, (height, width) in zip(rows.tolist(), sizes[rows].tolist(), strict=True):
        found.setdefault((height, width), []).append(row)
    for size, alike in found.items():
        at_once = max(_PIXELS_AT_ONCE // (size[0] * size[1]), 1)
        for start in range(0, len(alike), at_once):
            yield size, np.array(alike[start : start + at_once])


def _blanked(
    size: tuple[int, int], choices: Choices, rows: NDArray[np.intp], runs: NDArray[np.bool_], device: Device
) -> NDArray[np.bool_]:
    """The pixels that a grid blanks in each of those draws, by running the operator on planes of ones."""
    grid = _some({name: choices[name] for name in GRID_ARGUMENTS}, rows)
    kept = device.run(augscope_ops.grid_mask, np.ones((len(rows), *size, 1), np.bool_), **grid).reshape(-1, *size)
    kept[~runs] = True
    return np.logical_not(kept, out=kept)
