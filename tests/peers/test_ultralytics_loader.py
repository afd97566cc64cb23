"""Ultralytics' settings as recipes, beside its real training loader."""

import random

import cv2
import numpy as np
import pytest
import yaml

from augscope import Recipe, load_dataset
from augscope.batch import apply_recipe
from augscope.export import export_code
from augscope.recipe import PRESETS
from augscope.recipe.ultralytics import DEFAULTS
from augscope.statistics import measure
from benchmarks.ultralytics_loader import DEFAULT_CFG_DICT, DEFAULT_CFG_PATH, get_cfg, loader
from tests.export.recipes import RECIPES
from tests.formats.making import SAMPLE_DATA

pytestmark = pytest.mark.peers

SIDE = 160
_OUTLINED = {"task": "segment", "mosaic": 0.0, "scale": 0.3}
SETTINGS = {
    "defaults": {},
    "little scaling": {"scale": 0.2, "translate": 0.3, "flipud": 0.5},
    "some mosaic, and mixup": {"mosaic": 0.5, "mixup": 0.4, "scale": 0.9},
    "cutmix": {"cutmix": 1.0, "mosaic": 0.0},
    "turned": {"degrees": 45.0, "shear": 10.0, "perspective": 0.001},
    "no mosaic": {"mosaic": 0.0, "scale": [0.3, 2.5]},
    "turned outlines": _OUTLINED | {"degrees": 45.0, "translate": 0.3},
    "pasted mirror images": _OUTLINED | {"copy_paste": 0.5},
    "pasted partners": _OUTLINED | {"copy_paste": 0.7, "copy_paste_mode": "mixup"},
}


@pytest.mark.parametrize("name", SETTINGS)
def test_objects_and_their_sizes_agree_within_three_percent(name, tmp_path):
    """The noise is about 1%, and a mosaic needs many draws for that. Sizes are the square roots of the boxes' areas."""
    settings, small = SETTINGS[name] | {"imgsz": SIDE}, {"op": "letterbox", "size": 200, "pad": False}
    photos, task = load_dataset(SAMPLE_DATA / "photos"), settings.get("task", "detect")
    # Ultralytics may pair an image with itself, which pastes little. Among copies, augscope does so as often.
    copies = 10 if "copy_paste_mode" in settings else 1
    apply_recipe(Recipe(steps=[small]), photos, tmp_path, draws=copies, format="yolo", task=task, notify=lambda _: None)
    random.seed(0), np.random.seed(0), cv2.setNumThreads(1)
    dataset = loader(tmp_path / "data.yaml", "train", cache="ram", **settings)
    epochs = 1200 if settings.get("mosaic", 1) else 200 // copies
    theirs = [dataset[at]["bboxes"][:, 2:].numpy() * SIDE for at in list(range(len(dataset))) * epochs]
    (tmp_path / "args.yaml").write_text(yaml.safe_dump(DEFAULT_CFG_DICT | settings))
    draws = epochs if "copy_paste" in settings else 4000
    ours = measure(Recipe.load(tmp_path / "args.yaml"), load_dataset(tmp_path), draws=draws)
    sizes = np.sqrt(np.concatenate(theirs).prod(axis=1))
    ratios = ours["objects_per_image"] / (len(sizes) / len(theirs)), ours["median_size"] / np.median(sizes)
    print(f"{name}: objects {ratios[0] - 1:+.1%}, median size {ratios[1] - 1:+.1%}")
    assert ratios == pytest.approx((1, 1), abs=0.03)


def test_its_own_file_of_defaults_is_the_preset_and_every_key_is_known():
    recipe, notes = Recipe.from_file("default.yaml", DEFAULT_CFG_PATH.read_bytes())
    assert (recipe, [note.split(":")[0] for note in notes]) == (PRESETS["YOLO's default"], ["close_mosaic"])
    assert {name: DEFAULT_CFG_DICT[name] for name in DEFAULTS} == DEFAULTS


@pytest.mark.parametrize("name", RECIPES)
def test_it_takes_what_is_exported(name):
    settings = yaml.safe_load(export_code(RECIPES[name], "ultralytics").text)
    assert vars(get_cfg(overrides=settings)).items() >= settings.items()
