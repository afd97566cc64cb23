"""Recipes that spell out their rules keep their draws, for each of the 16 steps that version 1 began with.

`pinned_draws.jsonl` was recorded from release 219af74, and must never be rewritten.
"""

import hashlib
import json
import random
from pathlib import Path

import cv2
import numpy as np
import pytest

from augscope import Boxes, Recipe, Sample, Skeleton

SIZE = 60, 80
STEPS = [
    {"op": "distorted_crop", "min_object_covered": 0.3, "area_range": [0.2, 1]},
    {"op": "foreground_crop", "size": [40, 50], "foreground_share": 0.6, "pad": True, "balance": True},
    {"op": "resize", "size": [45, 100]},
    {"op": "letterbox", "size": [70, 64], "scale": [0.6, 1.6], "place": "random", "fill": 114},
    {"op": "flip"},
    {"op": "affine", "degrees": [-60, 60], "scale": [0.7, 1.5], "shear_x": [-9, 9], "perspective": [-0.001, 0.001]},
    {"op": "color", "hue": [-0.2, 0.2], "saturation": [0.5, 1.5], "value": [0.5, 1.5], "contrast": [0.7, 1.3]},
    {"op": "grid_mask", "tile": [8, 30], "ratio": [0.2, 0.7], "angle": [0, 6], "blank_mask": True},
    {"op": "erase", "count": [1, 3], "fill": [0, 255]},
    {"op": "cutmix", "alpha": 2},
    {"op": "mosaic", "size": [90, 110]},
    {"op": "yolo_mosaic", "size": 48, "fill": 114},
    {"op": "paste"},
    {"op": "mixup", "alpha": 4},
    {"op": "copy_paste", "share": [0.4, 1]},
    {"op": "nms", "iou_threshold": [0.1, 0.5]},
]
RULES = [(box_from, by) for box_from in ("corners", "outline") for by in ("box", "mask", "bounds")]


def labelled(number):
    """Noise with three turned rectangles. All have keypoints, two have an outline, and one is a rotated box."""
    rng = np.random.default_rng(number)
    turned = [(rng.uniform(15, 45, 2) * (1.3, 1), rng.uniform(8, 24, 2), rng.uniform(0, 90)) for _ in range(3)]
    corners = np.array([cv2.boxPoints((list(centre), list(sides), angle)) for centre, sides, angle in turned]).round(2)
    xyxy, mask = np.hstack([corners.min(1), corners.max(1)]), np.zeros(SIZE, np.uint8)
    for label, (x1, y1, x2, y2) in enumerate(xyxy.clip(0).astype(int), 1):
        mask[y1:y2, x1:x2] = label
    keypoints = np.dstack([corners[:, :3], np.full((3, 3), 2)])
    rotated = np.where(np.array([True, False, False])[:, None, None], corners, np.nan)
    boxes = Boxes.of(xyxy, [0, 1, 2], keypoints=keypoints, corners=rotated, outlines=[None, *corners[1:, None]])
    detections = Boxes.of(xyxy.repeat(3, 0) + rng.normal(0, 2, (9, 4)), np.arange(9) // 3, rng.random(9))
    skeletons = dict.fromkeys(range(3), Skeleton(flip_idx=(0, 2, 1)))
    image = rng.integers(0, 256, (*SIZE, 3), np.uint8)
    return Sample(f"{number}.png", image, mask, boxes, detections, skeletons=skeletons)


def _weighted(values):
    """One number that changes with each value and with their order."""
    values = np.nan_to_num(np.ravel(values))
    return round(float(values @ np.sqrt(np.arange(1, values.size + 1))), 5)


def described_draws():
    """Yield for each draw a digest of what is exact, the image's mean, and a number for each array of reals."""
    dataset = [labelled(number) for number in range(5)]
    for number in range(2 * len(STEPS) * len(RULES)):
        rng = random.Random(number)
        box_from, visible_by = RULES[number // len(STEPS) % len(RULES)]
        steps = [STEPS[number % len(STEPS)]]
        if number >= len(STEPS) * len(RULES):
            steps += [step | {"p": 0.8} for step in rng.sample(STEPS, 2)]
        recipe = Recipe(seed=number, steps=steps, box_from=box_from, visible_by=visible_by)
        result = recipe(dataset[number % 5], draw=number % 7, dataset=dataset)
        boxes = result.boxes
        exact = result.image.shape, result.mask, result.blanked, boxes.labels, boxes.rows, result.detections.labels
        digest = hashlib.sha256(b"|".join(b"" if each is None else np.array(each, "<i4").tobytes() for each in exact))
        reals = boxes.xyxy, boxes.visible, boxes.keypoints, boxes.corners, result.detections.xyxy
        reals += (list(result.weights.values()),)
        yield [digest.hexdigest()[:10], round(float(result.image.mean()), 2), *map(_weighted, reals)]


def test_every_step_gives_its_recorded_draws():
    recorded = map(json.loads, Path(__file__).with_name("pinned_draws.jsonl").read_text().splitlines())
    for number, (found, (digest, brightness, *reals)) in enumerate(zip(described_draws(), recorded, strict=True)):
        assert found[:2] == [digest, pytest.approx(brightness, abs=0.1)], number
        assert found[2:] == pytest.approx(reals, abs=2e-5), number
