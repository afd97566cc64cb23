"""Recipes that between them reach every branch of the code generators, and ways to run their code."""

import hashlib
import importlib.util
import runpy
import sys

import numpy as np
import pytest

from augscope import Boxes, Sample, load_dataset
from augscope.launch.served import APP_FOLDER
from augscope.recipe import PRESETS, Recipe

GRID = {"op": "grid_mask", "tile": 23, "ratio": 0.4, "angle": 0.7, "shift_x": 3.0, "shift_y": -5.0}
CROP = {"op": "distorted_crop", "min_object_covered": 0.5, "area_range": [0.1, 0.8]}
REGIONS = [
    {"source": 0, "in_anchor": [5, 7], "shape": [20, 500], "out_anchor": [2, 3]},
    {"source": 1, "in_anchor": [0.1, 0.53], "shape": [0.6, 0.3], "out_anchor": [0.25, 0.5], "relative": True},
    {"source": 0, "in_anchor": [30, 40], "out_anchor": [31, 1]},
    {"source": 0, "in_anchor": [900, 0], "shape": [5, 5]},
]

TURN = {"op": "affine", "degrees": 25, "scale": 1.2, "translate_x": 0.1, "translate_y": -0.05, "shear_x": 8, "fill": 9}
FIXED_MOVES = [
    {"op": "flip"},
    {"op": "flip", "axis": "vertical"},
    {"op": "affine", "scale": 0.7, "translate_x": 0.3, "size": [70, 64], "fill": 114},
    TURN,
    TURN | {"shear_y": -5, "perspective": 0.002, "size": [90, 50]},
    {"op": "letterbox", "size": [96, 64], "fill": None},
    {"op": "letterbox", "size": 50, "fit": "cover", "scale": 1.5, "fill": 3},
    {"op": "letterbox", "size": 90, "fit": "cover", "longest": 100, "pad": False},
]
DRAWN_STEPS = [
    {"op": "flip", "p": 0.3},
    {"op": "rotate90", "turns": [1, 3]},
    {"op": "affine", "degrees": [-30, 90], "scale": [0.4, 1.2], "translate_x": [0, 0.4], "p": 0.8},
    {"op": "letterbox", "size": 70, "scale": [0.3, 2], "place": "random", "fill": 0},
    {"op": "color", "value": [0.2, 1.1]},
    {"op": "erase", "area_range": [0.02, 0.1], "aspect_ratio_range": [0.5, 3], "count": 2},
]

FIXED_PAINTS = [
    {"op": "blur", "sigma": 1.5},
    {"op": "blur", "sigma": 0},
    {"op": "jpeg", "quality": 30},
    {"op": "downscale", "scale": 0.25},
    {"op": "gamma", "gamma": 1.8},
    {"op": "color", "brightness": -0.1},
    {"op": "color", "red": 1.3, "blue": 0.6, "brightness": 0.05},
]
DRAWN_PAINTS = [
    {"op": "blur", "sigma": [0, 2], "p": 0.8},
    {"op": "noise", "sigma": [0.01, 0.2]},
    {"op": "noise", "sigma": 0.1, "p": 0.5},
    {"op": "jpeg", "quality": [1, 40]},
    {"op": "gamma", "gamma": [0.5, 2]},
    {"op": "color", "red": [0.5, 1.5], "green": 0.8, "brightness": [-0.2, 0.2]},
]
BILINEAR = {"op": "resize", "size": [19, 25], "interpolation": "linear"}
QUARTER_TURNS = [{"op": "rotate90", "turns": turns} for turns in (0, 1, 2, -1)]
ELASTIC = {"op": "elastic", "strength": 2, "smoothness": 8}

_STEPS = {
    "fixed paints": [*FIXED_PAINTS, {"op": "motion_blur"}, {"op": "motion_blur", "length": 1}, {"op": "color"}],
    "drawn paints": [*DRAWN_PAINTS, {"op": "motion_blur", "length": [2, 12], "degrees": [-200, 200], "p": 0.5},
                     {"op": "downscale", "scale": [0.2, 1]}, {"op": "color", "hue": 0.1, "blue": [1, 2], "p": 0.5}],
    "turns and bends": [*QUARTER_TURNS, {"op": "rotate90", "turns": [0, 3]},
                        {"op": "rotate90", "turns": [1, 2], "p": 0.5},
                        ELASTIC | {"strength": [0, 5], "smoothness": [8, 40], "p": 0.9}],
    "fixed moves": [*FIXED_MOVES, BILINEAR, {"op": "color", "hue": [0, 0.7], "contrast": 1.2}],
    "drawn steps": [*DRAWN_STEPS, {"op": "erase", "count": [0, 3], "blank_mask": True, "fill": [0, 9]}],
    "blends": [{"op": "yolo_mosaic", "size": 64, "centre": 0.5}, {"op": "mixup", "p": 0.5}, {"op": "copy_paste"}],
    "nothing": [],
    "grid": [GRID],
    "drawn grid": [{"op": "grid_mask", "tile": [8, 11], "ratio": [0.2, 0.6], "angle": [1, 1], "p": [0.5, 0.9]}],
    "grid on the mask": [GRID | {"blank_mask": True, "p": 0.5}, GRID | {"enabled": False}],
    "crop": [CROP],
    "drawn crop": [CROP | {"min_object_covered": [0.1, 0.9], "max_attempts": [5, 50], "p": 0.5}],
    "patch": [{"op": "foreground_crop", "size": [16, 24], "threshold": [0.5, 1.5], "foreground_share": [0, 1]}],
    "patch of a label": [{"op": "foreground_crop", "size": 999, "value": [1, 2], "p": 0.5}],
    "cube": [{"op": "foreground_crop", "size": [4, 16, 16], "p": 0.9}, {"op": "resize", "size": [8, 9]}, GRID,
             {"op": "flip", "axis": "depth"}, {"op": "flip", "p": 0.5}],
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
    """An image of noise with labels 1, 2 and 255 in its mask. Some boxes reach outside it, and scores tie."""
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


def smooth_sample(seed=0):
    """A made-up sample whose image is a ramp in each channel, so that filters agree on it, and has no crowd."""
    sample, (y, x) = made_up_sample(seed, boxes=8), np.mgrid[:60, :80]
    image = np.stack([3 * x + 10, 3 * y + 40, 200 - x - y], axis=2).astype(np.uint8)
    return sample.but(image=image, boxes=Boxes.of(sample.boxes.xyxy.clip(0, [80, 60, 80, 60]), np.arange(8)))


def assert_close(image, mask, ours):
    """Libraries differ by rounding, and in how they treat the edge of the padding."""
    assert (image.shape, image.dtype) == (ours.image.shape, ours.image.dtype)
    assert np.mean(np.abs(image.astype(int) - ours.image) <= 2) > 0.94
    assert np.mean(mask == ours.mask) > 0.96


def textured_sample():
    """A part of a bundled photograph, with made-up labels."""
    image = load_dataset(APP_FOLDER / "sample_data" / "photos")[0].image[200:320:2, 200:360:2]
    return smooth_sample().but(image=np.ascontiguousarray(image))


def assert_painted_alike(image, recipe, sample, share=0.25):
    """What another library makes of an image must differ from ours by only a `share` of what ours changed."""
    ours = recipe(sample).image
    assert (image.shape, image.dtype) == (ours.shape, ours.dtype)
    assert np.abs(image - ours.astype(float)).mean() <= share * np.abs(sample.image - ours.astype(float)).mean()


def assert_changed_alike(images, recipe, sample):
    """Compare how far some results lie from the sample with how far as many of augscope's do."""
    ours = [recipe(sample, draw=draw).image for draw in range(len(images))]
    changes = [[np.std(image - sample.image.astype(float)) // 2 for image in each] for each in (images, ours)]
    assert_same_distribution(*changes)


def coordinate_sample():
    """Floats whose first two channels are each pixel's x and y in hundreds, so that a bend can be read off."""
    y, x = np.mgrid[:60, :80] / 100
    return smooth_sample().but(image=np.float32(np.stack([x, y, x * 0], axis=2)))


def assert_bent_by(image, strength):
    shifts = (image - coordinate_sample().image)[..., :2] * 100
    assert np.sqrt(np.mean(np.sum(shifts**2, axis=2))) == pytest.approx(strength, rel=0.02)


def assert_same_distribution(theirs, ours):
    """The two-sample Kolmogorov-Smirnov test, at a level of 1e-4."""
    points = np.concatenate([theirs, ours])
    below = [np.searchsorted(np.sort(values), points, "right") / len(values) for values in (theirs, ours)]
    assert np.abs(below[0] - below[1]).max() < 2.23 * np.sqrt(1 / len(theirs) + 1 / len(ours))


def assert_drawn_alike(images, recipe, sample):
    """Compare the brightness of the left third of some results with that of as many of augscope's."""
    ours = [recipe(sample, draw=draw).image for draw in range(len(images))]
    assert_same_distribution(*([image[:, :26].mean().round() for image in each] for each in (images, ours)))
