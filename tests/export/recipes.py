"""Recipes that between them reach every branch of the code generators, and ways to run their code."""

import hashlib
import importlib.util
import runpy
import sys

import numpy as np

from augscope import Boxes, Sample
from augscope.recipe import PRESETS, Recipe

GRID = {"op": "grid_mask", "tile": 23, "ratio": 0.4, "angle": 0.7, "shift_x": 3.0, "shift_y": -5.0}
CROP = {"op": "distorted_crop", "min_object_covered": 0.5, "area_range": [0.1, 0.8]}
REGIONS = [
    {"source": 0, "in_anchor": [5, 7], "shape": [20, 500], "out_anchor": [2, 3]},
    {"source": 1, "in_anchor": [0.1, 0.53], "shape": [0.6, 0.3], "out_anchor": [0.25, 0.5], "relative": True},
    {"source": 0, "in_anchor": [30, 40], "out_anchor": [31, 1]},
    {"source": 0, "in_anchor": [900, 0], "shape": [5, 5]},
]

_STEPS = {
    "nothing": [],
    "grid": [GRID],
    "drawn grid": [{"op": "grid_mask", "tile": [8, 11], "ratio": [0.2, 0.6], "angle": [1, 1], "p": [0.5, 0.9]}],
    "grid on the mask": [GRID | {"blank_mask": True, "p": 0.5}, GRID | {"enabled": False}],
    "crop": [CROP],
    "drawn crop": [CROP | {"min_object_covered": [0.1, 0.9], "max_attempts": [5, 50], "p": 0.5}],
    "patch": [{"op": "foreground_crop", "size": [16, 24], "threshold": [0.5, 1.5], "foreground_share": [0, 1]}],
    "patch of a label": [{"op": "foreground_crop", "size": 999, "value": [1, 2], "p": 0.5}],
    "cube": [{"op": "foreground_crop", "size": [4, 16, 16], "p": 0.9}, {"op": "resize", "size": [8, 9]}, GRID],
    "mixes": [{"op": "cutmix", "alpha": [0.5, 2], "p": 0.5}, {"op": "mosaic", "fit": False, "centre": 0.5, "p": 0.5}],
    "paste": [{"op": "paste", "regions": REGIONS, "size": [50, 70], "dtype": "float32", "p": 0.5}],
    "black canvas": [{"op": "paste", "regions": []}, {"op": "resize", "p": 0.5}],
    "paste by name": [{"op": "paste", "regions": [{"source": "dogs.jpg"}]}],
    "nms": [{"op": "nms"}],
    "drawn nms": [
        {"op": "nms", "iou_threshold": [0.3, 0.6], "max_output_size": [1, 9], "score_threshold": [0, 0.2], "p": [0, 1]},
    ],
    "every nms": [
        {"op": "nms", "method": "gaussian", "per_class": False},
        {"op": "nms", "method": "linear"},
        {"op": "nms", "metric": "diou"},
        {"op": "nms", "metric": "ios", "per_class": False},
    ],
    "crop and nms": [CROP, {"op": "nms", "per_class": False, "score_threshold": 1e-5}],
}  # fmt: skip

RECIPES = {**PRESETS, **{name: Recipe(steps=steps, seed=-7) for name, steps in _STEPS.items()}}


def imported(code, folder):
    """Save exported code and import it, as a user would."""
    path = folder / f"exported_{hashlib.sha1(code.text.encode()).hexdigest()}.py"
    path.write_text(code.text, encoding="utf-8")
    spec = importlib.util.spec_from_file_location(path.stem, path)
    sys.modules[path.stem] = module = importlib.util.module_from_spec(spec)
    spec.loader.exec_module(module)
    return module


def run_as_script(code, folder):
    """Run exported code as ``python file.py`` does, and return its globals."""
    path = folder / "exported.py"
    path.write_text(code.text, encoding="utf-8")
    return runpy.run_path(str(path), run_name="__main__")


def made_up_sample(seed, size=(60, 80), boxes=5, detections=0):
    """A picture of noise with labels 1, 2 and 255 in its mask. Some boxes reach outside it, and scores tie."""
    rng = np.random.default_rng(seed)
    mask = np.zeros(size, np.uint8)
    mask[5:25, 10:40], mask[40:44, 50:54], mask[50:, :20] = 1, 2, 255

    def corners(count):
        start = rng.integers(-5, min(size) - 10, (count, 2))
        return np.hstack([start, start + rng.integers(8, 40, (count, 2))])

    found = corners(detections).astype(float)
    found[::7] = found[::7, [2, 3, 0, 1]]
    return Sample(
        f"folder/é {seed}.jpg",
        rng.integers(1, 256, (*size, 3), np.uint8),
        mask,
        Boxes.of(
            corners(boxes) + rng.random((boxes, 4)).round(1), rng.integers(0, 3, boxes), crowd=rng.random(boxes) < 0.2
        ),
        Boxes.of(found, rng.integers(0, 3, detections), rng.random(detections).round(2)),
        ignore_label=255,
    )
