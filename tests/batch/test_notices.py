"""What a step or a format cannot do with a dataset is said without the app too."""

import numpy as np
import pytest
import yaml

from augscope import Recipe, load_dataset
from augscope.batch import apply_recipe, preview_notices
from augscope.core.errors import RecipeError
from augscope.statistics import measure
from tests.formats.making import JPEG, PIXELS, YOLO_ROW, folder, nifti

TRIANGLE = "0 .1 .1 .5 .1 .5 .6"
BOXES = {"a.jpg": JPEG, "a.txt": YOLO_ROW}
POSES = {"a.jpg": JPEG, "a.txt": "0 .5 .5 .4 .4 .4 .4 2 .6 .6 2", "data.yaml": "names: [cat]\nkpt_shape: [2, 3]"}
PAIRED = POSES | {"data.yaml": POSES["data.yaml"] + "\nflip_idx: [1, 0]"}
VOLUME = {"a.nii": nifti(np.ones((4, 8, 8), np.int16))}


@pytest.mark.parametrize(
    ("files", "step", "words", "harmless"),
    [
        (BOXES, {"op": "copy_paste"}, "have no outline", {"enabled": False}),
        (BOXES, {"op": "erase", "fill": -1024}, "0 to 255", {"fill": [0, 255]}),
        (VOLUME, {"op": "affine", "perspective": [0, 0.001]}, "loses its geometry", {"perspective": 0}),
    ],
)
def test_the_app_stats_and_apply_all_caution(files, step, words, harmless, tmp_path):
    dataset = load_dataset(folder(tmp_path, files))
    for recipe, expected in ((Recipe(steps=[step]), 1), (Recipe(steps=[step | harmless]), 0)):
        shown = recipe.trace(dataset[0], dataset=dataset).notices
        for notices in (shown, measure(recipe, dataset, draws=1).notices, preview_notices(recipe, dataset)):
            assert sum(words in notice for notice in notices) == expected


@pytest.mark.parametrize("step", [{"op": "flip", "p": 0.01}, {"op": "copy_paste", "source": "mirror"}])
def test_a_mirror_of_unpaired_keypoints_is_refused_before_anything_is_written(step, tmp_path):
    recipe, out = Recipe(steps=[step]), tmp_path / "out"
    with pytest.raises(RecipeError, match="keypoint_pairs"):
        apply_recipe(recipe, load_dataset(folder(tmp_path / "unpaired", POSES)), out)
    assert not out.exists()
    assert apply_recipe(recipe, load_dataset(folder(tmp_path / "paired", PAIRED)), out) == (1, 0, [])


@pytest.mark.parametrize(
    ("row", "task", "said"), [(TRIANGLE, "detect", True), (TRIANGLE, "segment", False), (YOLO_ROW, "detect", False)]
)
def test_yolo_moves_outlines_even_for_detection(row, task, said, tmp_path):
    recipe, _ = Recipe.from_file("args.yaml", f"task: {task}".encode())
    cautions = recipe.cautions(load_dataset(folder(tmp_path, BOXES | {"a.txt": row}))[0])
    assert ["task: segment" in each for each in cautions] == [True] * said


@pytest.mark.parametrize(("stored", "declared"), [(4, None), (4, 4), (1, None), (1, 1)])
def test_data_yaml_has_channels_where_the_input_had_and_not_for_alpha(stored, declared, tmp_path):
    pixels = np.dstack([PIXELS, PIXELS[..., 0]]) if stored == 4 else PIXELS[..., 0]
    files = {"a.png": pixels, "a.txt": YOLO_ROW, "data.yaml": f"names: [cat]\nchannels: {declared or ''}"}
    apply_recipe(Recipe(), load_dataset(folder(tmp_path / "set", files)), tmp_path / "out", format="yolo")
    assert yaml.safe_load((tmp_path / "out/data.yaml").read_text()).get("channels") == declared
